"""trace with two faults, with wrong routes, with routers that mislead, and with a plain peer."""
import contextlib
import dataclasses

import pytest

import trace_checks as checks
import trace_rows as rows
from support import faults, routers
from support.fabric import ROCE, Table
from support.program import Running, assert_verdict
from trace_rows import Fault, Row

pytestmark = [pytest.mark.soak, pytest.mark.usefixtures("may_make_namespaces")]

HEALTHY = Row("healthy")
PLAIN_PEER = Row("plain peer", served=False)


def lossy(link):
    return faults.loss(link, 30)


def trace(fabric):
    """On a fabric that is broken already, so the Trial does not know the links of the ports."""
    near, far = fabric.hosts
    with routers.no_icmp_limits(fabric):
        return rows.Trial(HEALTHY, fabric, run=rows.run_on(near.node, rows.TRACE, far.address()))


def ends_of(trial, finding):
    """The names of the routers at the two ends of its link. A silent one has None."""
    names = {address: trial.fabric.names[router] for router in trial.fabric.routers
             for address in trial.fabric.addresses(router, False)}
    return names.get(finding["link"]["from"]), names.get(finding["link"]["to"])


@pytest.mark.parametrize("first, second, expected", [
    (faults.dead, faults.dead, {("spine0", None), ("leaf0", None)}),
    (faults.dead, lossy, {("spine0", None), ("leaf0", "spine2")}),
    (lossy, lossy, {("spine0", "leaf1"), ("leaf0", "spine2")}),
], ids=["dead and dead", "dead and lossy", "lossy and lossy"])
def test_each_of_two_bad_links_has_its_finding(first, second, expected):
    with rows.fabric_for(HEALTHY) as fabric, first(fabric.link("spine0", "leaf1")), \
            second(fabric.link("leaf0", "spine2")):
        trial = trace(fabric)
    with checks.explained(trial):
        assert {ends_of(trial, finding) for finding in trial.run.json["findings"]} == expected


def test_a_cable_that_is_dead_both_ways_has_one_finding_with_both_ends():
    with rows.fabric_for(HEALTHY) as fabric, faults.dead(fabric.link("spine1", "leaf1")), \
            faults.dead(fabric.link("leaf1", "spine1")):
        trial = trace(fabric)
    with checks.explained(trial):
        (finding,) = trial.run.json["findings"]
        assert (finding["direction"], ends_of(trial, finding)) == ("both", ("spine1", None))
        assert ends_of(trial, {"link": finding["return_link"]}) == ("leaf1", None)


def test_a_missing_route_is_placed_at_its_router():
    with rows.fabric_for(HEALTHY) as fabric:
        fabric.spines[1].run("ip route del 10.1.0.0/16")
        run = trace(fabric).run
    assert_verdict(run, "wire/bad-path")
    link = run.json["verdict"]["link"]
    assert link["from"] == fabric.link("leaf0", "spine1").receiver.address()
    assert link["from_hop"] == 2


def test_a_blackhole_route_does_not_prove_the_link_before_it():
    with rows.fabric_for(HEALTHY) as fabric:
        fabric.spines[1].run("ip route add blackhole", fabric.hosts[1].address())
        run = trace(fabric).run
    assert_verdict(run, "wire/bad-path", confidence="likely")
    assert "blackhole route" in run.json["verdict"]["evidence"][0]


def test_a_router_that_rejects_the_port_is_not_taken_for_the_peer():
    reject = Fault("reject", lambda link: link.table(f"{ROCE} counter reject", hook="forward"),
                   stops_all=True)
    checks.check(rows.run_trial(Row("reject", rows.TWO_TIERS, reject, ("spine1", "leaf1"))))


@pytest.mark.parametrize("row", [HEALTHY, PLAIN_PEER], ids=lambda row: row.name)
def test_two_routers_with_one_address_are_no_loop(row):
    rule = f"{routers.IPV4_ERRORS} ip saddr set 192.0.2.8"
    with rows.fabric_for(row) as fabric, contextlib.ExitStack() as stack:
        for leaf in fabric.leaves:
            stack.enter_context(Table(leaf, [rule], hook="output"))
        run = rows.run_command(fabric, row).run
    assert_verdict(run, "ok" if row.served else "qp/no-roce-stack")
    assert {(path["end"], path["hops"][0]["address"], path["hops"][2]["address"])
            for path in run.json["paths"]} == {("arrives", "192.0.2.8", "192.0.2.8")}


@pytest.mark.parametrize("fault", [rows.MTU_WITH_ERROR, rows.DSCP_REWRITE, rows.ECN_CLEARING,
                                   rows.LOOP, rows.ACL], ids=lambda fault: fault.name)
def test_the_routers_show_a_fault_although_the_peer_answers_no_roce(fault):
    row = dataclasses.replace(PLAIN_PEER, fault=fault, link=("spine1", "leaf1"))
    trial = rows.run_trial(row)
    with checks.explained(trial):
        assert fault.verdict in trial.run.causes
        (said,) = (found["link"] for found in trial.run.json["findings"] if "link" in found)
        assert checks.contains_the_link(trial, said)


def test_a_dead_link_before_such_a_peer_is_only_a_note():
    trial = rows.run_trial(dataclasses.replace(PLAIN_PEER, fault=rows.DEAD,
                                               link=("spine1", "leaf1")))
    with checks.explained(trial):
        assert trial.run.causes == ["qp/no-roce-stack"]
        assert "path-stops" in trial.run.topics


def test_a_second_trace_from_one_address_is_refused_and_does_not_disturb_the_first():
    with rows.fabric_for(HEALTHY) as fabric:
        near, far = fabric.hosts
        with Running("trace -n", far.address(), inside=near.node) as first:
            first.await_text("QP1")
            second = rows.run_on(near.node, rows.TRACE, far.address())
            assert first.finish().status == 0
    assert (second.status, "Another trace is running" in second.err) == (2, True)
