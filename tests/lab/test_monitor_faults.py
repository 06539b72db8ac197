"""Each fault gives one start with its place, and one end. The routers limit ICMP as Linux does."""
import collections
import contextlib
import time

import pytest

from support import faults, routers
from support.cluster import cable_of
from support.fabric import Fabric, run_batch
from support.fault_events import (await_end, await_links, await_map, await_more_turns, await_start,
                                  outline, place_of)
from support.monitor import Monitor, MonitoredCluster
from support.program import Running

pytestmark = pytest.mark.soak

LATE_FINDING_TURNS = 15  # a second finding about the same flows needs 10


@pytest.fixture
def fabric():
    with Fabric(spines=4, leaves=4, hosts_per_leaf=4) as made:
        yield made


@pytest.fixture
def cluster(fabric):
    with MonitoredCluster(fabric) as made:
        yield made


def mapped(cluster, *args):
    monitor = cluster.start_all(*args)
    await_map(monitor, cluster.fabric)
    return monitor


def await_starts(monitor, count=1):
    starts = [await_start(monitor, number) for number in range(1, count + 1)]
    await_more_turns(monitor, LATE_FINDING_TURNS)
    return starts


def assert_only_these_start_and_end(monitor, starts):
    for start in starts:
        await_end(monitor, start)
    await_more_turns(monitor, LATE_FINDING_TURNS)
    print(outline(monitor))
    assert monitor.events("fault-starts") == starts
    assert len(monitor.events("fault-ends")) == len(starts)
    assert monitor.scrape().total("rdmapkt_findings_open") == 0


def assert_told_once(monitor, fabric, starts, *places):
    """A fault may change its cause while it lasts, but not its place."""
    assert_only_these_start_and_end(monitor, starts)
    found = {start["number"]: place_of(fabric, start) for start in starts}
    assert collections.Counter(found.values()) == collections.Counter(map(frozenset, places))
    for change in monitor.events("fault-changes"):
        assert place_of(fabric, change) == found[change["number"]]


def watch(monitor, fabric, fault, place):
    """Gives the finding with which the fault has started."""
    with fault:
        starts = await_starts(monitor)
    assert_told_once(monitor, fabric, starts, place)
    return starts[0]["finding"]


def five_percent(link):
    return faults.loss(link, 5)


@pytest.mark.parametrize("fault", [faults.dead, five_percent])
@pytest.mark.parametrize("ends", [("spine2", "leaf1"), ("leaf3", "spine0")], ids=["down", "up"])
def test_a_link_that_is_bad_one_way(cluster, fabric, ends, fault):
    monitor, bad = mapped(cluster), fabric.link(*ends)
    finding = watch(monitor, fabric, fault(bad), ends)
    assert (finding["cause"], finding["direction"]) == ("bad-path", "forward")
    assert (finding["link"]["from"], finding["link"]["to"]) == (bad.sender.address(),
                                                                bad.receiver.address())


def test_a_cable_that_is_dead_both_ways(cluster, fabric):
    monitor = mapped(cluster)
    finding = watch(monitor, fabric, faults.dead(fabric.links(1, 2)), {"leaf1", "spine2"})
    assert finding["direction"] == "both"


@contextlib.contextmanager
def port_down(fabric, end):
    end.node.run("ip link set", end.port, "down")
    yield
    run_batch(end.node, [f"link set {end.port} up", f"address add {end.address(True)}/64 "
                         f"dev {end.port} nodad", *fabric.route_commands(end.node)])


@pytest.mark.parametrize("ends", [("host6", "leaf1"), ("leaf1", "host6")], ids=["nic", "leaf"])
def test_a_pulled_cable_of_a_nic(cluster, fabric, ends):
    monitor = mapped(cluster)
    watch(monitor, fabric, port_down(fabric, fabric.link(*ends).sender), ends)


def test_a_small_mtu(cluster, fabric):
    monitor, bad = mapped(cluster), fabric.link("spine1", "leaf2")
    finding = watch(monitor, fabric, faults.silent_mtu(bad, 1500), cable_of(bad))
    assert (finding["cause"], finding["roce_mtu"]) == ("path-mtu", 1024)


def test_a_rewritten_dscp(cluster, fabric):
    monitor, bad = mapped(cluster, "--dscp 26"), fabric.link("leaf0", "spine3")
    finding = watch(monitor, fabric, faults.dscp_rewrite(bad, 8), cable_of(bad))
    assert (finding["cause"], finding["arrived_dscp"]) == ("remarked", 8)


def test_a_dead_spine(cluster, fabric):
    monitor = mapped(cluster)
    watch(monitor, fabric, routers.on_each(fabric.links_from(fabric.spines[1]), faults.dead),
          {"spine1"})


@pytest.mark.parametrize("seconds", [1, 2])
def test_a_short_outage(cluster, fabric, seconds):
    monitor = mapped(cluster)
    watch(monitor, fabric, faults.Outage(fabric.links(2, 0), seconds, after_frames=300),
          {"leaf2", "spine0"})


@pytest.mark.parametrize("dead_seconds, up_seconds", [(1, 2), (2, 6)])
def test_a_link_that_flaps_30_times(cluster, fabric, dead_seconds, up_seconds):
    monitor = mapped(cluster)
    for _ in range(30):
        with faults.dead(fabric.links(3, 1)):
            time.sleep(dead_seconds)
        time.sleep(up_seconds)
    assert monitor.events("fault-ends") == [], outline(monitor)
    assert_told_once(monitor, fabric, [await_start(monitor)], {"leaf3", "spine1"})


@contextlib.contextmanager
def routes_withdrawn(fabric, leaf, spine):
    """As a routing protocol does it: no leaf sends anything that would cross that cable."""
    def others(node):
        return " ".join(link.next_hop(False) for link in fabric.routes(node, False)["0.0.0.0/0"]
                        if link.receiver.node is not fabric.spines[spine])

    def detour(node):
        prefix = "10.0.0.0/8" if node is fabric.leaves[leaf] else f"10.{leaf}.0.0/16"
        return routers.added(node, [f"route {{}} {prefix} {others(node)}"])

    with routers.on_each(fabric.leaves, detour):
        yield


@pytest.mark.parametrize("seconds", [2, 9])
def test_a_dead_link_whose_routes_are_withdrawn(cluster, fabric, seconds):
    monitor = mapped(cluster)
    with faults.dead(fabric.links(1, 3)):
        time.sleep(seconds)
        with routes_withdrawn(fabric, 1, 3):
            start = await_start(monitor)
            assert_told_once(monitor, fabric, [start], {"leaf1", "spine3"})


def test_two_faults_at_once(cluster, fabric):
    monitor = mapped(cluster)
    dead, lossy = fabric.link("leaf0", "spine1"), fabric.link("spine2", "leaf3")
    with faults.dead(dead), five_percent(lossy):
        starts = await_starts(monitor, 2)
    assert_told_once(monitor, fabric, starts, cable_of(dead), cable_of(lossy))


@pytest.mark.parametrize("fault", [faults.dead, five_percent])
def test_a_fault_that_is_older_than_the_watch(cluster, fabric, fault):
    bad = fabric.link("spine0", "leaf2")
    with fault(bad):
        monitor = cluster.start_all()
        starts = await_starts(monitor)
    assert_told_once(monitor, fabric, starts, cable_of(bad))


def test_ipv6(cluster, fabric):
    monitor, bad = mapped(cluster, "--ipv6"), fabric.link("spine3", "leaf0")
    finding = watch(monitor, fabric, faults.dead(bad), cable_of(bad))
    assert finding["link"]["to"] == bad.receiver.address(ipv6=True)


@pytest.mark.parametrize("fault", [faults.dead, five_percent])
def test_routers_that_answer_from_a_loopback(cluster, fabric, fault):
    with routers.errors_from_loopback(fabric):
        monitor, bad = mapped(cluster), fabric.link("spine1", "leaf3")
        watch(monitor, fabric, fault(bad), cable_of(bad))


@pytest.fixture
def unmapped(cluster, fabric):
    with routers.silent(fabric.routers):
        monitor = cluster.start_all()
        await_more_turns(monitor, LATE_FINDING_TURNS)
        yield monitor


def test_silent_routers_leave_the_cable_of_a_nic_to_name(unmapped, fabric):
    bad = fabric.link("leaf2", "host9")
    watch(unmapped, fabric, faults.dead(bad), cable_of(bad))


def test_silent_routers_leave_the_flows_of_another_link_to_name(unmapped, fabric):
    bad = fabric.link("leaf0", "spine1")
    finding = watch(unmapped, fabric, faults.dead(bad), {None})
    unmapped.terminate()
    hosts = {host.address(): host for host in fabric.hosts}
    assert len(finding["flows"]) >= 4
    for flow in finding["flows"][:4]:
        port = flow["source_port"]
        assert bad in fabric.links_taken(hosts[flow["from"]], hosts[flow["to"]], [port])[port]


@pytest.fixture
def from_one_host(tmp_path):
    """The fabric and the monitor. `rdmapkt serve` stands in for the RoCE stack of each peer."""
    with Fabric(spines=2, leaves=3, hosts_per_leaf=2) as fabric, contextlib.ExitStack() as stack:
        own, *peers = fabric.hosts
        servers = [stack.enter_context(Running("serve -d v0", inside=peer.node)) for peer in peers]
        for server in servers:
            server.await_text("Serving")
        (tmp_path / "hosts").write_text("".join(f"{peer.address()}\n" for peer in peers))
        monitor = stack.enter_context(
            Monitor("--json -n --hosts", tmp_path / "hosts", inside=own.node))
        await_links(monitor, 6)
        yield fabric, monitor


def test_a_dead_peer_from_one_host(from_one_host):
    fabric, monitor = from_one_host
    cable = [fabric.link("leaf1", "host3"), fabric.link("host3", "leaf1")]
    watch(monitor, fabric, routers.on_each(cable, faults.dead), cable_of(cable[0]))


@pytest.mark.parametrize("ends", [("spine0", "leaf2"), ("leaf0", "spine1")], ids=["down", "up"])
def test_a_dead_link_from_one_host(from_one_host, ends):
    fabric, monitor = from_one_host
    watch(monitor, fabric, faults.dead(fabric.link(*ends)), ends)
