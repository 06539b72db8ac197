"""trace on fabrics of plain namespaces: the cases that every test run takes, side by side."""
import concurrent.futures
import functools

import pytest

import trace_checks as checks
import trace_rows as rows
from support import routers
from support.netns import two_hosts
from support.program import assert_verdict
from support.traceroute import traceroute
from trace_rows import Row

# The slowest comes first.
ROWS = [
    Row("healthy under ICMP limits", icmp_limits=True),
    Row("dead on the way back, as nobody", rows.TWO_TIERS, rows.DEAD, ("spine2", "leaf0"),
        as_nobody=True),
    Row("lossy", rows.MESH, rows.LOSSY, ("agg1", "spine0")),
    Row("silent MTU", rows.TWO_TIERS, rows.SILENT_MTU, ("spine1", "leaf1"), ipv6=True),
    Row("DSCP rewritten", rows.PLANES, rows.DSCP_REWRITE, ("spine3", "agg3")),
    Row("a loop", rows.TWO_TIERS, rows.LOOP, ("leaf0", "spine3")),
]
NOTHING_ON_THE_PEER = Row("nothing on the peer", rows.PLANES, verdict="qp/no-roce-stack",
                          served=False, command=f"{rows.TRACE} --confidence 99.99%")


def run_beside_traceroute():
    """Gives the Trial, and the hops that traceroute sees for the first port of each path."""
    with rows.fabric_for(NOTHING_ON_THE_PEER) as fabric:
        trial = rows.run_command(fabric, NOTHING_ON_THE_PEER)
        with routers.no_icmp_limits(fabric):
            return trial, [traceroute(*fabric.hosts, path["source_ports"][0])[:-1]
                           for path in trial.run.json["paths"]]


def run_on_a_flat_network():
    with two_hosts(9000) as (near, far), rows.serving(far, "v1"):
        return rows.run_on(near, rows.TRACE, "192.0.2.2")


def job_for(item):
    if item.function is test_row:
        return functools.partial(rows.run_trial, item.callspec.params["row"])
    return {test_the_hops_are_those_of_traceroute: run_beside_traceroute,
            test_a_flat_network_has_ports_and_no_hops: run_on_a_flat_network}[item.function]


@pytest.fixture(scope="module")
def results(request, may_make_namespaces):
    """Runs the selected cases side by side, each in a network of its own."""
    selected = [item for item in request.session.items if item.module is request.module]
    with concurrent.futures.ThreadPoolExecutor(rows.AT_ONCE) as pool:
        return {item: pool.submit(job_for(item)) for item in selected}


@pytest.fixture
def result(request, results):
    return results[request.node].result()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_row(result, row):
    checks.check(result)


def test_the_hops_are_those_of_traceroute(result):
    trial, expected = result
    checks.check(trial)
    with checks.explained(trial):
        assert [[hop["address"] for hop in path["hops"]]
                for path in trial.run.json["paths"]] == expected
        assert len(expected) == len(trial.fabric.spines)
        assert checks.has_every_link(trial, "forward")


def test_a_flat_network_has_ports_and_no_hops(result):
    assert_verdict(result, "ok")
    for direction in rows.DIRECTIONS:
        (path,) = checks.paths_of(result, direction)
        assert (path["hops"], path["end"], path["lost"]) == ([], "arrives", 0)
        assert path["source_ports"] and path["sent"] > 0
    assert checks.paths_of(result, "forward")[0]["rtt_ns"] > 0
