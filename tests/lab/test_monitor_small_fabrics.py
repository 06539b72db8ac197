"""Faults that few paths leave hard to tell apart. The routers limit ICMP as Linux does."""
import json

import pytest

from support import faults, routers
from support.fabric import Fabric, Table
from support.fault_events import (await_end, await_map, await_more_turns, await_start, outline,
                                  place_of)
from support.monitor import Monitor, MonitoredCluster
from support.program import Running

pytestmark = pytest.mark.soak


@pytest.fixture
def fabric():
    with Fabric(spines=2, leaves=2, hosts_per_leaf=2) as made:
        yield made


def only_start(monitor):
    start = await_start(monitor)
    await_more_turns(monitor, 12)
    print(outline(monitor))
    assert monitor.events("fault-starts") == [start]
    return start


@pytest.mark.parametrize("ends", [("spine1", "leaf0"), ("leaf0", "spine1")], ids=["down", "up"])
def test_a_link_that_was_dead_before_is_not_taken_for_its_neighbour(fabric, ends):
    with MonitoredCluster(fabric) as cluster, faults.dead(fabric.link(*ends)):
        assert place_of(fabric, only_start(cluster.start_all())) == set(ends)


def test_a_watch_that_ends_before_its_fault_starts_is_not_ok(fabric):
    """The loss shows in the first turn, and a fault needs at least three to start."""
    with MonitoredCluster(fabric) as cluster, faults.dead(fabric.link("spine1", "leaf0")):
        monitor = cluster.start_all()
        monitor.await_rise("rdmapkt_inbound_probes_lost_total", by=10)
        outcome = monitor.interrupt()
        closing = json.loads(outcome.out.splitlines()[-1])
    assert (closing["result"], closing["faults"], outcome.status) == ("undetermined", 0, 3)


def test_a_nic_whose_mtu_is_lowered_gives_one_fault(fabric):
    with MonitoredCluster(fabric) as cluster:
        monitor = cluster.start_all()
        await_map(monitor, fabric)
        fabric.hosts[3].node.run("ip link set v0 mtu 1500")
        start = only_start(monitor)
    assert (start["layer"], start["host"]) == ("mtu", "host3")


def test_the_only_peer_that_dies_is_not_taken_for_a_filter(fabric):
    near, far = fabric.hosts[0], fabric.hosts[3]
    near.node.run("sysctl -w", ["net.ipv4.ping_group_range=0 0"])
    with Running("serve -d v0", inside=far.node).await_text("Serving"), \
            Monitor("--json -n", far.address(), inside=near.node) as monitor:
        await_more_turns(monitor, 6)
        with Table(fabric.leaves[1], [f"ip daddr {far.address()} drop"]):
            assert only_start(monitor)["cause"] == "unreachable"


def test_a_lossy_link_stays_open_while_its_leaf_reboots():
    with Fabric(spines=2, leaves=3, hosts_per_leaf=2) as fabric, \
            MonitoredCluster(fabric) as cluster:
        monitor = cluster.start_all()
        await_map(monitor, fabric)
        with faults.loss(fabric.link("spine0", "leaf1"), 10):
            lossy = await_start(monitor)
            with routers.on_each(fabric.links_from(fabric.leaves[1]), faults.dead):
                reboot = await_start(monitor, 2)
                await_more_turns(monitor, 20)
            await_end(monitor, reboot)
            print(outline(monitor))
            assert not monitor.events("fault-ends", number=lossy["number"])
