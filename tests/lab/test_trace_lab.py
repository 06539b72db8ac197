"""The fabrics, routers and faults that the tests of trace rely on, checked with plain UDP."""
import collections
import contextlib
import dataclasses
import socket
import struct

import pytest

from support import faults, routers
from support.fabric import Fabric, ThreeTierFabric
from support.traceroute import traceroute

PORTS = range(49152, 49152 + 200)
DSCP_26_ECT = 26 << 2 | 2
EXPIRED, TOO_BIG, PROHIBITED, NO_PORT = "expired", "too big", "prohibited", "no port"
KINDS = {False: {(11, 0): EXPIRED, (3, 4): TOO_BIG, (3, 13): PROHIBITED, (3, 3): NO_PORT},
         True: {(3, 0): EXPIRED, (2, 0): TOO_BIG, (1, 1): PROHIBITED, (1, 4): NO_PORT}}

pytestmark = pytest.mark.soak
each_family = pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
each_link = pytest.mark.parametrize("ends", [("leaf0", "agg1"), ("agg0", "spine2"),
                                             ("spine1", "agg3"), ("agg2", "leaf1")], ids="-".join)


@pytest.fixture(scope="module")
def fabric(may_make_namespaces):
    with ThreeTierFabric(spines=4, mesh=True) as made, routers.no_icmp_limits(made):
        yield made


@dataclasses.dataclass
class Error:
    source: str
    kind: str
    mtu: int
    quote: bytes


def read_error(raw, ipv6):
    data, (source, *_) = raw.recvfrom(65536)
    if not ipv6:
        assert routers.checksum(data[:20]) == routers.checksum(data[20:]) == bytes(2)
        data = data[20:]
    kind = KINDS[ipv6].get((data[0], data[1]))
    return kind and Error(source, kind, int.from_bytes(data[6:8], "big"), data[8:])


def errors(source, destination, ipv6, ports=PORTS, **datagram):
    """For each source port, the errors that its datagrams draw. The peer's is NO_PORT."""
    family, protocol = ((socket.AF_INET6, socket.IPPROTO_ICMPV6) if ipv6
                        else (socket.AF_INET, socket.IPPROTO_ICMP))
    found = collections.defaultdict(list)
    with source.node.call(lambda: socket.socket(family, socket.SOCK_RAW, protocol)) as raw:
        raw.setsockopt(socket.SOL_SOCKET, 33, 1 << 24)  # SO_RCVBUFFORCE
        raw.settimeout(0.3)
        source.send_udp(destination.address(ipv6), ports, **datagram)
        with contextlib.suppress(TimeoutError):
            while True:
                if error := read_error(raw, ipv6):
                    (port,) = struct.unpack_from("!H", error.quote, 40 if ipv6 else 20)
                    found[port].append(error)
    return found


def drawing(kind, found):
    return {port for port, drawn in found.items() if drawn[0].kind == kind}


def crossing(fabric, link, ipv6):
    taken = fabric.links_taken(*fabric.hosts, PORTS, ipv6)
    ports = {port for port in PORTS if link in taken[port]}
    assert ports
    return ports


def hops(fabric, port, ipv6, **options):
    return traceroute(*fabric.hosts, port, ipv6, **options)


@each_family
@pytest.mark.parametrize("make, paths", [
    (lambda: Fabric(4), 4), (lambda: ThreeTierFabric(16, aggs=4), 16),
    (lambda: ThreeTierFabric(3, mesh=True), 12)], ids=["two tiers", "planes", "mesh"])
def test_traceroute_sees_the_links_taken(may_make_namespaces, make, paths, ipv6):
    with make() as fabric, routers.no_icmp_limits(fabric):
        for hosts in fabric.hosts, fabric.hosts[::-1]:
            taken = fabric.links_taken(*hosts, range(49152, 49152 + 600), ipv6)
            examples = {tuple(links): port for port, links in taken.items()}
            assert len(examples) == paths
            for links, port in examples.items():
                assert (traceroute(*hosts, port, ipv6)
                        == [link.receiver.address(ipv6) for link in links])


@each_family
def test_errors_from_loopback(fabric, ipv6):
    *links, _ = fabric.links_taken(*fabric.hosts, [50000], ipv6)[50000]
    with routers.errors_from_loopback(fabric):
        assert hops(fabric, 50000, ipv6)[:-1] == [fabric.loopback(link.receiver.node, ipv6)
                                                  for link in links]


def test_errors_from_unrelated_addresses(fabric):
    taken = fabric.links_taken(*fabric.hosts, PORTS[:20])
    unrelated = 0
    with routers.errors_from_unrelated_addresses(fabric):
        for port, links in taken.items():
            for address, link in zip(hops(fabric, port, False), links, strict=True):
                assert address in fabric.addresses(link.receiver.node)
                unrelated += address != link.receiver.address()
    assert unrelated


@each_family
def test_a_silent_tier(fabric, ipv6):
    with routers.silent(fabric.spines):
        silent = [address is None for address in hops(fabric, 50000, ipv6, wait_seconds=1)]
    assert silent == [False, False, True, False, False, False]


def test_short_quotes(fabric):
    link = fabric.link("spine1", "agg3")
    ports, before = crossing(fabric, link, False), hops(fabric, 50000, False)
    with routers.short_quotes(fabric):
        assert hops(fabric, 50000, False) == before
        with faults.loop(link):
            found = errors(*fabric.hosts, False)
    assert drawing(EXPIRED, found) == ports
    assert {len(found[port][0].quote) for port in ports} == {28}


@each_family
def test_spraying(fabric, ipv6):
    links = fabric.links_by_hop(*fabric.hosts)
    with routers.spraying(fabric), routers.on_each(links[3], faults.only_counted) as tables:
        found = errors(*fabric.hosts, ipv6, [50000] * 300)
        assert all(table.frames() for table in tables)
    assert [error.kind for error in found[50000]] == [NO_PORT] * 300


@each_family
def test_icmp_is_limited_by_default(may_make_namespaces, ipv6):
    with Fabric(1) as fabric, faults.acl(fabric.link("leaf0", "spine0")):
        assert 0 < len(errors(*fabric.hosts, ipv6)) < len(PORTS) / 2


@each_family
@each_link
@pytest.mark.parametrize("fault, kind", [
    (faults.dead, None), (lambda link: faults.silent_mtu(link, 1500), None),
    (lambda link: faults.mtu_with_error(link, 1500), TOO_BIG), (faults.acl, PROHIBITED),
    (faults.loop, EXPIRED)], ids=["dead", "silent mtu", "mtu", "acl", "loop"])
def test_a_fault_stops_the_flows_of_its_link(fabric, ends, fault, kind, ipv6):
    link = fabric.link(*ends)
    ports = crossing(fabric, link, ipv6)
    with fault(link):
        found = errors(*fabric.hosts, ipv6, payload_bytes=4096)
    assert drawing(NO_PORT, found) == set(PORTS) - ports
    assert drawing(kind, found) == (ports if kind else set())
    if kind in (TOO_BIG, PROHIBITED):
        sources = {found[port][0].source for port in ports}
        assert sources <= fabric.addresses(link.sender.node, ipv6)


@each_family
@pytest.mark.parametrize("ends", [("agg0", "spine2"), ("leaf1", "host1")], ids="-".join)
@pytest.mark.parametrize("fault", [faults.silent_mtu, faults.mtu_with_error])
def test_a_small_mtu_spares_small_frames_and_the_other_direction(fabric, ends, fault, ipv6):
    near, far = fabric.hosts
    with fault(fabric.link(*ends), 1500):
        assert drawing(NO_PORT, errors(near, far, ipv6, payload_bytes=1400)) == set(PORTS)
        assert drawing(NO_PORT, errors(far, near, ipv6, payload_bytes=4096)) == set(PORTS)
        large = errors(near, far, ipv6, payload_bytes=4096)
    assert drawing(NO_PORT, large) < set(PORTS)
    assert all(large[port][0].mtu == 1500 for port in drawing(TOO_BIG, large))


@each_family
@pytest.mark.parametrize("ends, answers", [(("host0", "leaf0"), 0), (("leaf1", "host1"), 5)])
def test_a_fault_on_the_cable_of_a_host(fabric, ends, answers, ipv6):
    with faults.loss(fabric.link(*ends), 100):
        found = hops(fabric, 50000, ipv6, most_hops=answers + 1, wait_seconds=1)
    assert [address is not None for address in found] == [True] * answers + [False]


@each_family
def test_a_lossy_link(fabric, ipv6):
    link = fabric.link("leaf0", "agg1")
    ports = crossing(fabric, link, ipv6)
    with faults.loss(link, 50):
        lost = set(PORTS) - drawing(NO_PORT, errors(*fabric.hosts, ipv6))
    assert set() < lost < ports


@each_family
@pytest.mark.parametrize("fault, arrives", [
    (lambda link: faults.dscp_rewrite(link, 8), 8 << 2 | 2), (faults.ecn_clearing, 26 << 2)],
    ids=["dscp", "ecn"])
def test_a_changed_class(fabric, fault, arrives, ipv6):
    def traffic_class(quote):
        return int.from_bytes(quote[:2], "big") >> 4 & 0xff if ipv6 else quote[1]

    link = fabric.link("spine1", "agg3")
    ports = crossing(fabric, link, ipv6)
    with fault(link):
        found = errors(*fabric.hosts, ipv6, traffic_class=DSCP_26_ECT)
    assert ({port: traffic_class(found[port][0].quote) for port in PORTS}
            == {port: arrives if port in ports else DSCP_26_ECT for port in PORTS})
