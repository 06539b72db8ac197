"""`rdmapkt fabric` with a task on each host of a fabric of Linux routers."""
import contextlib
import signal

import pytest

from support import faults, routers
from support.cluster import FAST, Cluster, assert_names_exactly, blamed, node_named_by
from support.fabric import Fabric, Table, ThreeTierFabric
from support.program import assert_verdict

soak = pytest.mark.soak


@contextlib.contextmanager
def quick_cluster(fabric):
    with fabric, Cluster(fabric) as cluster, routers.no_icmp_limits(fabric):
        yield cluster


@pytest.fixture(scope="module")
def cluster():
    with quick_cluster(Fabric(spines=2, leaves=4, hosts_per_leaf=2)) as made:
        yield made


def check(cluster, *args, **options):
    return cluster.run("--json", FAST, *args, **options)


def only_finding(outcome):
    (finding,) = outcome.json["findings"]
    return finding


def test_a_healthy_fabric_is_mapped_whole(cluster):
    outcome = check(cluster)
    assert_verdict(outcome, "ok")
    result, fabric = outcome.json, cluster.fabric
    mapped = [(node_named_by(fabric, link["from"]), node_named_by(fabric, link["to"]))
              for link in result["links"]]
    assert sorted(mapped) == sorted((fabric.names[node], fabric.names[link.receiver.node])
                                    for node in fabric.names for link in fabric.links_from(node))
    assert len(result["routers"]) == 6
    assert [nic["host"] for nic in result["nics"]] == [f"host{rank}" for rank in range(8)]
    assert min(nic[way]["sent"] for nic in result["nics"] for way in ("in", "out")) >= 1024


def test_three_faults_of_three_kinds(cluster):
    lossy, dead, narrow = (cluster.fabric.link(*ends) for ends in
                           [("spine1", "leaf2"), ("leaf0", "spine0"), ("leaf3", "host6")])
    with faults.loss(lossy, 10), faults.dead(dead), faults.silent_mtu(narrow, 1500):
        outcome = check(cluster)
    assert_names_exactly(outcome, lossy, dead, narrow)
    by_cable = {blamed(cluster.fabric, one): one for one in outcome.json["findings"]}
    loss, hole = by_cable[frozenset({"spine1", "leaf2"})], by_cable[frozenset({"leaf3", "host6"})]
    assert (loss["link"]["from"], loss["link"]["to"]) == (lossy.sender.address(),
                                                          lossy.receiver.address())
    assert loss["confidence"] == "proven" and 0.04 < loss["lost"] / loss["sent"] < 0.2
    assert (hole["cause"], hole["roce_mtu"], hole["direction"]) == ("path-mtu", 1024, "reverse")


def test_rewrites_on_ipv6(cluster):
    remarking = cluster.fabric.link("leaf1", "spine0")
    clearing = cluster.fabric.link("host5", "leaf2")
    with faults.dscp_rewrite(remarking, 0), faults.ecn_clearing(clearing):
        outcome = check(cluster, "--ipv6 --dscp 26")
    assert_names_exactly(outcome, remarking, clearing)
    assert sorted((one["arrived_dscp"], one["arrived_ecn"]) for one in outcome.json["findings"]) \
        == [(0, 2), (26, 0)]


def test_tasks_that_never_join_or_die_are_named_and_the_rest_goes_on(cluster):
    bad = cluster.fabric.link("spine0", "leaf1")
    with faults.loss(bad, 30), \
            cluster.started("--json -d v0 --rate 1000 --wait 4", absent=[7]) as tasks:
        tasks[0].await_text("Probes ")
        tasks[4].process.kill()
        outcome = tasks[0].finish()
    *missing, wire = outcome.json["findings"]
    assert {host["rank"] for one in missing for host in one["hosts"]} == {4, 7}
    assert {one["cause"] for one in missing} == {"task-missing"}
    assert "host4" in str([one["summary"] for one in missing])
    assert blamed(cluster.fabric, wire) == {"spine0", "leaf1"}


@soak
def test_a_task_that_hangs(cluster):
    with cluster.started("--json -d v0") as tasks:
        tasks[0].await_text("Probes ")
        with tasks[3].paused():
            outcome = tasks[0].finish()
    assert_verdict(outcome, "host/task-missing", host={"rank": 3, "name": "host3"})
    assert outcome.json["hosts"][3]["state"] == "hung"


@soak
@pytest.mark.parametrize("rank", [0, 5])
def test_a_host_that_stalls_is_no_bad_link(cluster, rank):
    with cluster.started("--json -d v0") as tasks:
        tasks[0].await_text("Probes ")
        tasks[rank].pause(5)
        outcome = tasks[0].finish()
    assert {one["layer"] for one in outcome.json["findings"]} == {"host"}
    assert {one["host"]["rank"] for one in outcome.json["findings"]} == {rank}


@soak
def test_ctrl_c_gives_no_ok(cluster):
    with cluster.started("--json -d v0 --rate 20") as tasks:
        tasks[0].await_text("Probes ")
        tasks[0].process.send_signal(signal.SIGINT)
        outcome = tasks[0].finish()
        assert [task.process.wait(30) for task in tasks.values()] == [3] + 7 * [0]
    assert outcome.json["verdict"]["layer"] == "undetermined"


@soak
@pytest.mark.parametrize("ends", [("leaf0", "spine1"), ("host3", "leaf1")])
@pytest.mark.parametrize("fault", [faults.dead, lambda link: faults.loss(link, 5)])
def test_a_cable_that_is_bad_both_ways_is_one_finding(cluster, ends, fault):
    there, back = cluster.fabric.link(*ends), cluster.fabric.link(*reversed(ends))
    with fault(there), fault(back):
        outcome = check(cluster)
    assert_names_exactly(outcome, there)
    assert only_finding(outcome)["direction"] == "both"


@soak
@pytest.mark.parametrize("percent", [5, 100])
@pytest.mark.parametrize("switch", ["spine1", "leaf2"])
def test_a_bad_switch_is_one_finding(cluster, switch, percent):
    fabric = cluster.fabric
    with routers.on_each(fabric.links_from(fabric.node(switch)),
                         lambda link: faults.loss(link, percent)):
        outcome = check(cluster)
    assert blamed(fabric, only_finding(outcome)) == {switch}


@soak
def test_loss_on_every_link_blames_none(cluster):
    fabric = cluster.fabric
    with routers.on_each(fabric.hosts, lambda host: faults.loss(
            fabric.link(fabric.names[host.node], fabric.names[host.leaf]), 2)):
        outcome = check(cluster)
    assert_verdict(outcome, "wire/loss")
    assert not {"nic", "link", "switch"} & only_finding(outcome).keys()


@soak
def test_all_pairs(cluster):
    outcome = check(cluster, "--all-pairs")
    assert_verdict(outcome, "ok")
    assert len(outcome.json["matrix"]["cells"]) == 8 * 7


@soak
@pytest.mark.parametrize("percent", [10, 100])
def test_routers_that_answer_from_a_loopback(cluster, percent):
    bad = cluster.fabric.link("spine0", "leaf3")
    with routers.errors_from_loopback(cluster.fabric), faults.loss(bad, percent):
        assert_names_exactly(check(cluster), bad)


@soak
@pytest.mark.parametrize("ends", [("spine0", "leaf3"), ("leaf1", "spine1")])
def test_routers_that_answer_from_unrelated_addresses(cluster, ends):
    bad = cluster.fabric.link(*ends)
    with routers.errors_from_unrelated_addresses(cluster.fabric), faults.loss(bad, 20):
        outcome = check(cluster)
    assert_names_exactly(outcome, bad)
    assert only_finding(outcome)["confidence"] == "likely"


@soak
@pytest.mark.parametrize("percent", [3, 30, 100])
def test_silent_routers_give_the_nics_and_ports(cluster, percent):
    fabric = cluster.fabric
    bad = fabric.link("leaf0", "spine1")
    with routers.silent(fabric.routers), faults.loss(bad, percent):
        finding = only_finding(check(cluster))
    assert finding["cause"] == "bad-path" and not {"nic", "link"} & finding.keys()
    for flow in finding["flows"][:4]:
        sender, receiver = fabric.hosts[flow["from_nic"]], fabric.hosts[flow["to_nic"]]
        port = flow["source_port"]
        assert bad in fabric.links_taken(sender, receiver, [port])[port]


@soak
def test_sprayed_frames_give_the_leaf(cluster):
    fabric = cluster.fabric
    with routers.spraying(fabric), faults.loss(fabric.link("leaf2", "spine0"), 20):
        finding = only_finding(check(cluster))
    assert blamed(fabric, finding) == {"leaf2", None} and finding["confidence"] == "likely"


@soak
def test_two_leaves_cannot_tell_the_two_links_of_a_spine_apart():
    with quick_cluster(Fabric(spines=4, hosts_per_leaf=2)) as small:
        with faults.loss(small.fabric.link("spine2", "leaf1"), 20):
            outcome = check(small)
        link = only_finding(outcome)["link"]
        assert (link["from_hop"], link["to_hop"], link["confidence"]) == (1, 3, "likely")
        assert len(outcome.json["routers"]) == 6
        for ends in ("spine2", "leaf1"), ("leaf0", "spine2"):
            bad = small.fabric.link(*ends)
            for fault in faults.dead, lambda link: faults.silent_mtu(link, 1500):
                with fault(bad):
                    assert_names_exactly(check(small), bad)


@soak
def test_three_leaves_with_a_dead_cable():
    with quick_cluster(Fabric(spines=2, leaves=3, hosts_per_leaf=3)) as small:
        with faults.dead(small.fabric.links(0, 0)):
            assert_names_exactly(check(small), small.fabric.link("leaf0", "spine0"))


@soak
@pytest.mark.parametrize("ends", [("leaf1", "spine0"), ("spine1", "leaf2"), ("host2", "leaf1")])
@pytest.mark.parametrize("rule", ["drop", "meta length > 1500 drop"])
def test_a_router_that_answers_and_then_drops_what_one_port_brings(cluster, ends, rule):
    bad = cluster.fabric.link(*ends)
    with Table(bad.receiver.node, [f"iifname {bad.receiver.port} {rule}"]):
        assert_names_exactly(check(cluster), bad)


@soak
def test_few_hosts_cover_many_spines():
    with quick_cluster(Fabric(spines=24, leaves=3)) as wide:
        bad = wide.fabric.link("leaf1", "spine17")
        with faults.loss(bad, 30):
            outcome = check(wide)
        assert_names_exactly(outcome, bad)
        assert len(outcome.json["links"]) == 2 * (3 + 3 * 24)


@soak
@pytest.mark.parametrize("mesh", [False, True])
def test_three_tiers(mesh):
    with quick_cluster(ThreeTierFabric(spines=4, mesh=mesh, leaves_per_pod=3,
                                       hosts_per_leaf=2)) as tall:
        lossy, dead = tall.fabric.link("agg3", "leaf4"), tall.fabric.link("leaf1", "agg0")
        with faults.loss(lossy, 5), faults.dead(dead):
            assert_names_exactly(check(tall, "--ipv6"), lossy, dead)


@soak
def test_a_network_that_does_not_reach_the_fabric_is_another_rail(cluster):
    bad = cluster.fabric.link("leaf0", "host1")
    with faults.loss(bad, 20):
        outcome = check(cluster, devices="")
    assert_names_exactly(outcome, bad)
    rails = {(nic["netdev"], nic["rail"]) for nic in outcome.json["nics"]}
    assert rails == {("v0", 0), ("mgmt0", 1)}


@soak
@pytest.mark.parametrize("rule", ["udp sport & 1 == 0", "ip daddr != 10.0.0.0/23"])
def test_loss_on_a_link_that_no_trace_shows_is_no_fault_of_a_cable(rule):
    with quick_cluster(Fabric(spines=1, leaves=1, hosts_per_leaf=8)) as flat:
        trunk = f"ip saddr 10.0.0.0/23 {rule} numgen random mod 10 == 0 drop"
        with Table(flat.fabric.leaves[0], [trunk]):
            finding = only_finding(check(flat))
    assert finding["confidence"] == "likely" and "nic" not in finding
    assert {flow["from_nic"] for flow in finding["flows"]} <= {0, 1}


@soak
def test_heavy_loss_of_large_frames_is_no_small_mtu(cluster):
    bad = cluster.fabric.link("spine0", "leaf1")
    with faults.loss(bad, 92, above_bytes=1500):
        assert_verdict(check(cluster), "wire/bad-path", depends_on_size=True)


@soak
def test_a_small_mtu_everywhere_blames_no_switch(cluster):
    fabric = cluster.fabric
    with routers.on_each(fabric.leaves, lambda leaf: Table(leaf, ["meta length > 1500 drop"])):
        outcome = check(cluster)
    assert_verdict(outcome, "mtu/path-mtu", roce_mtu=1024)
    assert not {"nic", "link", "switch"} & only_finding(outcome).keys()


@soak
def test_leaves_that_do_not_reach_each_other_blame_no_host(cluster):
    with routers.on_each(cluster.fabric.spines,
                         lambda spine: Table(spine, ["drop"], hook="prerouting")):
        outcome = check(cluster)
    assert outcome.status == 1 and not any("nic" in one for one in outcome.json["findings"])


@soak
def test_a_blackhole_route_to_one_host_invents_no_switch(cluster):
    fabric = cluster.fabric
    with routers.added(fabric.spines[0], [f"route {{}} blackhole {fabric.hosts[5].address()}"]):
        finding = only_finding(check(cluster))
    assert "switch" not in finding and {flow["to_nic"] for flow in finding["flows"]} == {5}


@soak
def test_a_switch_that_drops_some_ports_has_no_dead_links(cluster):
    with Table(cluster.fabric.spines[1], ["udp dport 4791 udp sport & 7 == 3 drop"]):
        finding = only_finding(check(cluster))
    assert finding["confidence"] == "likely"
    assert {flow["source_port"] & 7 for flow in finding["flows"]} == {3}


@soak
def test_probes_that_wait_in_a_deep_queue_are_not_lost(cluster):
    with faults.changed_ports(cluster.fabric.links(0, 0), "tc",
                              "qdisc add dev {port} root tbf rate 15mbit burst 20k limit 50m",
                              "qdisc delete dev {port} root"):
        assert check(cluster).json["coverage"]["lost"] == 0


@soak
def test_two_hosts_with_one_address(cluster):
    host, other = cluster.fabric.hosts[2:4]
    commands = [f"address {{}} {other.address()}/32 dev twin"]
    with routers.added(host.node, ["link {} twin up type veth"]), \
            routers.added(host.node, commands):
        host.node.run("ip link set veth0 up")
        outcome = check(cluster, devices="")
    assert "wire/duplicate-address" in outcome.causes


@soak
def test_a_host_with_another_mtu(cluster):
    host = cluster.fabric.hosts[2]
    host.node.run("ip link set v0 mtu 1500")
    try:
        outcome = check(cluster)
    finally:
        host.node.run("ip link set v0 mtu 9000")
    assert_verdict(outcome, "mtu/pmtu-mismatch")
    assert only_finding(outcome)["nic"]["host"] == "host2"
    assert [one["setting"] for one in outcome.json["differences"]] == ["mtu"]
