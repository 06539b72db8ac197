"""trace as an ordinary user, with Soft-RoCE on both hosts. It holds UDP port 4791 there."""
import contextlib
import dataclasses
import functools

import pytest

import trace_checks as checks
import trace_rows as rows
from trace_rows import Row

pytestmark = pytest.mark.soak
each_family = pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])

HEALTHY = Row("healthy", icmp_limits=True)
DEAD = Row("dead", fault=rows.DEAD, link=("spine2", "leaf1"), icmp_limits=True)
DEAD_BACK = Row("dead on the way back", fault=rows.DEAD, link=("spine1", "leaf0"), icmp_limits=True)
SILENT_MTU = Row("silent MTU", fault=rows.SILENT_MTU, link=("leaf0", "spine3"), icmp_limits=True)


def run_trial(guest, row, **changes):
    row = dataclasses.replace(row, **changes)
    with guest.fabric(spines=4, seed=row.seed) as fabric:
        near, far = fabric.hosts
        with guest.serving(far, "--driver verbs") if row.served else contextlib.nullcontext():
            start = functools.partial(guest.rdmapkt, near, "trace --json -n")
            return rows.run_in(fabric, row, start)


@each_family
@pytest.mark.parametrize("row", [HEALTHY, DEAD, DEAD_BACK, SILENT_MTU], ids=lambda row: row.name)
def test_with_serve(linux7, row, ipv6):
    checks.check(run_trial(linux7, row, ipv6=ipv6))


@each_family
def test_a_healthy_fabric_without_serve(linux7, ipv6):
    trial = run_trial(linux7, HEALTHY, ipv6=ipv6, served=False)
    checks.check(trial)
    with checks.explained(trial):
        assert "serve" in trial.run.out, "it must say what needs 'serve' to be tested"


@each_family
def test_a_dead_link_without_serve(linux7, ipv6):
    checks.check(run_trial(linux7, DEAD, ipv6=ipv6, served=False))
