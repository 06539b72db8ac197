"""trace and diag on random fabrics, on each kind of router, and with faults on all paths."""
import dataclasses
import functools

import pytest

import trace_checks as checks
import trace_rows as rows
from support.fabric import Fabric
from trace_rows import Row

pytestmark = [pytest.mark.soak, pytest.mark.usefixtures("may_make_namespaces")]
each_family = pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])
each_fault = pytest.mark.parametrize("fault", rows.FAULTS, ids=lambda fault: fault.name)
each_behaviour = pytest.mark.parametrize("behaviour", rows.BEHAVIOURS, ids=lambda one: one.name)

ONE_PATH = functools.partial(Fabric, spines=1)


@each_fault
def test_a_fault_on_a_random_link(fault):
    checks.assert_mostly_right(rows.run_trials(rows.random_row(seed, fault)
                                               for seed in rows.fresh_seeds()))


def test_random_healthy_fabrics():
    for trial in rows.run_trials(map(rows.random_row, rows.fresh_seeds())):
        checks.check(trial)


def test_every_path_is_found_about_as_often_as_stated():
    """At 95%, more than 7 of 40 runs miss a path once in 1,400 tests."""
    trials = rows.run_trials(
        Row("healthy", functools.partial(Fabric, spines=2 + seed % 15), seed=seed, icmp_limits=True)
        for seed in rows.fresh_seeds())
    for direction in rows.DIRECTIONS:
        missed = [trial for trial in trials if not checks.has_every_link(trial, direction)]
        assert len(missed) <= 1 + len(trials) * 0.15, "\n".join(map(str, missed))


def in_each_family(row):
    families = [False, True] if row.behaviour.has_ipv6 else [False]
    return [dataclasses.replace(row, ipv6=ipv6) for ipv6 in families]


def check_what_the_routers_show(trial):
    """A hop has an address exactly where one is to be had."""
    behaviour = trial.row.behaviour
    for path in trial.run.json["paths"]:
        assert path["end"] == "arrives"
        links = trial.taken[path["direction"]][path["source_ports"][0]]
        for hop, link in zip(path["hops"], links):
            name = trial.fabric.names[link.receiver.node]
            if name.startswith(behaviour.silent):
                assert hop["address"] is None and not hop.get("addresses")
            elif behaviour.sprays and name.startswith("spine"):
                assert hop["sprayed"] and len(hop["addresses"]) > 1
            else:
                assert hop["address"] or hop["addresses"]


@each_behaviour
def test_routers_without_a_fault(behaviour):
    cases = [case for shape in (rows.TWO_TIERS, rows.PLANES) for limits in (False, True)
             for case in in_each_family(Row("healthy", shape, behaviour=behaviour,
                                            icmp_limits=limits))]
    for trial in rows.run_trials(cases):
        checks.check(trial)
        if not trial.row.icmp_limits:
            with checks.explained(trial):
                check_what_the_routers_show(trial)


@each_behaviour
@pytest.mark.parametrize("fault", [rows.DEAD, rows.LOSSY, rows.DSCP_REWRITE],
                         ids=lambda fault: fault.name)
def test_routers_with_a_fault(behaviour, fault):
    """Silent and spraying routers can hide the link, but not the fault."""
    hits_every_flow = behaviour.sprays and fault.verdict == "wire/bad-path"
    hides_link = behaviour.sprays or behaviour is rows.SILENT_TIER
    cases = [case for link in (("agg1", "spine1"), ("agg3", "spine3"))
             for case in in_each_family(Row(fault.name, rows.PLANES, fault, link,
                                            "wire/loss" if hits_every_flow else None, behaviour))]
    for trial in rows.run_trials(cases):
        checks.check(trial, must_name_link=not hides_link)


@each_behaviour
def test_no_kind_of_router_gets_a_healthy_link_proven_bad(behaviour):
    seeds = rows.fresh_seeds(min(rows.SOAK_RUNS, 2 * len(rows.FAULTS)))
    for trial in rows.run_trials(rows.random_row(seed, fault, behaviour)
                                 for seed, fault in zip(seeds, rows.FAULTS * 2)):
        with checks.explained(trial):
            assert trial.run.status != 0
            checks.check_nothing_false_is_proven(trial)


@each_family
@pytest.mark.parametrize("row", [
    Row("a loop", ONE_PATH, rows.LOOP, ("spine0", "leaf1"), "wire/ttl-expired"),
    Row("loss", ONE_PATH, rows.LOSSY, ("leaf0", "spine0"), "wire/loss"),
    Row("loss on our cable", rows.TWO_TIERS, rows.LOSSY, ("host0", "leaf0"), "wire/loss"),
    Row("loss on the peer's cable", rows.TWO_TIERS, rows.LOSSY, ("leaf1", "host1"), "wire/loss"),
    Row("an MTU on the peer's cable", rows.TWO_TIERS, rows.MTU_WITH_ERROR, ("leaf1", "host1")),
    Row("a silent MTU on our cable", rows.TWO_TIERS, rows.SILENT_MTU, ("leaf0", "host0")),
], ids=lambda row: row.name)
def test_a_fault_on_all_paths(row, ipv6):
    checks.check(rows.run_trial(dataclasses.replace(row, ipv6=ipv6)))


@each_fault
def test_diag_names_the_link(fault):
    def check(trial):
        with checks.explained(trial):
            checks.check_verdict(trial)
            checks.check_link(trial)

    cases = [case for link in (("leaf0", "spine1"), ("spine2", "leaf0"))
             for case in in_each_family(Row(fault.name, rows.TWO_TIERS, fault, link,
                                            icmp_limits=True, command="diag --json -d v0"))]
    checks.assert_mostly_right(rows.run_trials(cases), check)
