"""`rdmapkt fabric` on hosts with two NICs, which have one leaf for each rail."""
import contextlib

import pytest

from support import faults, routers
from support.cluster import FAST, TOKEN, Cluster, assert_names_exactly
from support.fabric import Fabric, Host, Table, run_batch
from support.program import Running, assert_verdict

pytestmark = pytest.mark.soak
HOSTS = 3


class TwoRails(Fabric):
    """The hosts of the first leaf get the ports of the second as v1, with a table of its own."""

    def __init__(self):
        super().__init__(spines=2, hosts_per_leaf=HOSTS)
        for first, second in zip(self.hosts, self.hosts[HOSTS:]):
            run_batch(second.node, ["link set v0 down",
                                    f"link set v0 netns {first.node.pid} name v1"])
            moved = Host(first.node, "v1", second.group, second.cable, 2, second.leaf)
            gateway = f"10.1.{second.cable}.1"
            run_batch(first.node, [*moved.set_up_commands(),
                                   f"route add default via {gateway} dev v1 table 2",
                                   f"rule add from {moved.address()} table 2"])
            first.node.run("sysctl -qw net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.v1.rp_filter=0")
        del self.hosts[HOSTS:]


@pytest.fixture(scope="module")
def cluster():
    with TwoRails() as fabric, Cluster(fabric) as made, routers.no_icmp_limits(fabric):
        yield made


def check(cluster):
    return cluster.run("--json", FAST, devices="-d v0,v1")


def test_rails_that_meet_at_the_spines(cluster):
    outcome = check(cluster)
    assert_verdict(outcome, "ok")
    assert (outcome.json["coverage"]["rails"], outcome.json["coverage"]["routers"]) == (2, 4)


@pytest.mark.parametrize("run", range(3))
def test_a_dead_uplink_does_not_pass_for_separate_rails(cluster, run):
    with faults.dead(cluster.fabric.links(0, 0)):
        outcome = check(cluster)
    assert outcome.status == 1 and set(outcome.causes) == {"wire/bad-path"}


def test_separate_rails_are_no_fault_and_hide_none(cluster):
    with routers.on_each(cluster.fabric.spines, lambda spine: Table(spine, ["drop"])):
        assert_verdict(check(cluster), "ok")
        bad = cluster.fabric.link("host1", "leaf0")
        with faults.loss(bad, 10):
            assert_names_exactly(check(cluster), bad)


def test_a_dead_rail_blames_no_cable(cluster):
    fabric = cluster.fabric
    with Table(fabric.leaves[1], ["drop"], hook="prerouting"):
        (finding,) = check(cluster).json["findings"]
    assert finding["confidence"] == "likely" and "nic" not in finding


def test_one_task_for_each_nic(cluster):
    with contextlib.ExitStack() as stack:
        tasks = [stack.enter_context(Running(
            "fabric --json -n", FAST, f"--coordinator 198.51.100.1 --rank {rank} --ranks 6",
            f"-d v{rank % 2}", inside=cluster.fabric.hosts[rank // 2].node, prefix=["env", TOKEN]))
            for rank in range(2 * HOSTS)]
        outcome = tasks[0].finish()
    assert_verdict(outcome, "ok")
    assert outcome.json["coverage"]["rails"] == 2
