"""The planner, the localiser and the judge of fabric, against the simulated tasks of cluster/."""
import json

import pytest

from support import process
from support.program import BUILD, rdmapkt

soak = pytest.mark.soak


def simulate(nics, health, count, first_seed=1, file=()):
    out = process.check(BUILD / "tests/cluster", nics, health, first_seed, count, list(file),
                        timeout=7200)
    runs = [json.loads(line) for line in out.splitlines()]
    assert len(runs) == count
    return runs


def inexact(runs):
    return [run for run in runs if run["missed"] or run["wrong"]]


@pytest.mark.parametrize("nics, count", [(256, 20), (1024, 4), pytest.param(1024, 1000, marks=soak),
                                         pytest.param(16384, 100, marks=soak)])
def test_runs_with_faults_are_exact(nics, count):
    wrong = inexact(simulate(nics, "faulty", count))
    assert len(wrong) <= count // 20, wrong


@pytest.mark.parametrize("nics, count", [(64, 40), pytest.param(1024, 2000, marks=soak),
                                         pytest.param(16384, 50, marks=soak)])
def test_healthy_runs_blame_nothing(nics, count):
    blaming = [run for run in simulate(nics, "healthy", count) if run["verdict"] != "ok"]
    assert len(blaming) < count * 0.002, blaming


def test_the_work_of_a_nic_does_not_grow_with_the_cluster():
    for nics in 256, 2048:
        (run,) = simulate(nics, "healthy", 1)
        assert 1024 <= run["most_probes"] <= 3 * 1024
        assert run["links"] == {256: 2 * 3 * 256, 2048: 2 * 3 * 2048}[nics]


def test_a_saved_result_is_shown_again(tmp_path):
    simulate(256, "faulty", 1, file=[tmp_path / "result.json"])
    outcome = rdmapkt("fabric --from", tmp_path / "result.json")
    assert outcome.status == 1 and "256 NICs" in outcome.out
