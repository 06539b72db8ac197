"""`rdmapkt fabric --hosts`. On the peers, `rdmapkt serve` stands in for the kernel's RoCE stack."""
import contextlib

import pytest

from support import faults, routers
from support.cluster import assert_names_exactly, blamed
from support.fabric import Fabric
from support.program import Running, assert_refused, assert_verdict, rdmapkt

soak = pytest.mark.soak


@pytest.fixture(scope="module")
def fabric():
    with Fabric(spines=2, leaves=3, hosts_per_leaf=2) as made, routers.no_icmp_limits(made), \
            contextlib.ExitStack() as servers:
        for server in [servers.enter_context(Running("serve -d v0", inside=host.node))
                       for host in made.hosts[1:]]:
            server.await_text("Serving")
        yield made


def check(fabric, tmp_path, ipv6=False):
    """The file lists this host too, as that of a cluster does."""
    hosts = tmp_path / "rack.txt"
    hosts.write_text("".join(f"{host.address(ipv6)}\n" for host in fabric.hosts))
    return rdmapkt("fabric --json -n --rate 2000 --hosts", hosts, inside=fabric.hosts[0].node)


@soak
@pytest.mark.parametrize("ipv6", [False, True])
def test_healthy(fabric, tmp_path, ipv6):
    outcome = check(fabric, tmp_path, ipv6)
    assert_verdict(outcome, "ok")
    assert outcome.json["coverage"]["probed_nics"] == 6


@soak
@pytest.mark.parametrize("ends, percent", [(("leaf0", "spine1"), 20), (("spine0", "leaf2"), 20),
                                           (("leaf1", "host3"), 10), (("leaf1", "host3"), 100)])
def test_a_bad_cable_is_likely(fabric, tmp_path, ends, percent):
    bad = fabric.link(*ends)
    with faults.loss(bad, percent):
        outcome = check(fabric, tmp_path)
    assert_names_exactly(outcome, bad)
    assert outcome.json["verdict"]["confidence"] == "likely"


@soak
def test_the_far_end_of_a_dead_uplink_is_never_seen(fabric, tmp_path):
    with faults.dead(fabric.link("leaf0", "spine1")):
        (finding,) = check(fabric, tmp_path).json["findings"]
    assert blamed(fabric, finding) == {"leaf0", None}


@soak
def test_silent_peers_of_one_leaf_are_no_bad_links(fabric, tmp_path):
    silent = [fabric.link("leaf2", name) for name in ("host4", "host5")]
    with routers.on_each(silent, lambda link: faults.loss(link, 100)):
        assert_names_exactly(check(fabric, tmp_path), *silent)


@soak
def test_a_small_mtu_shows_in_the_echoes(fabric, tmp_path):
    with faults.silent_mtu(fabric.link("leaf2", "host4"), 1500):
        outcome = check(fabric, tmp_path)
    assert_verdict(outcome, "mtu/path-mtu", roce_mtu=1024)
    assert {flow["to"] for flow in outcome.json["verdict"]["flows"]} == {"10.2.0.2"}


def test_peers_that_do_not_answer_are_no_ok(tmp_path):
    with Fabric(spines=1) as bare, routers.no_icmp_limits(bare):
        outcome = check(bare, tmp_path)
        (tmp_path / "own.txt").write_text("10.0.0.2\n")
        alone = rdmapkt("fabric --hosts", tmp_path / "own.txt", inside=bare.hosts[0].node)
    assert outcome.status == 1 and outcome.json["verdict"]["confidence"] == "likely"
    assert_refused(alone, "is this host")
