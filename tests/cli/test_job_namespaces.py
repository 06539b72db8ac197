"""doctor --pid judges what the job sees, and says what it could not."""
import os

import pytest

from support.program import assert_verdict, rdmapkt
from support.snapshots import note

PEER = "192.0.2.2"


@pytest.fixture
def pod(host, other):
    """It has another device and another address than the host on which doctor runs."""
    host.add_connectx("192.0.2.1/24")
    other.add_connectx("198.51.100.7/24", index=1)
    for one in host, other:
        one.sysfs.rdma_cm()
    return other


def doctor(host, job, *args):
    return rdmapkt("doctor --json --pid", job.pid, *args, **host.under())


def test_the_jobs_routes_and_files(host, pod, tmp_path):
    with pod.job() as job:
        run = doctor(host, job, PEER, "--save", tmp_path / "s")
        assert_verdict(run, "host/route-not-rdma")
        saved = rdmapkt("doctor --json --from", tmp_path / "s").json
        assert (saved["verdict"], saved["notes"]) == (run.json["verdict"], run.json["notes"])
        run = doctor(host, job, "198.51.100.2 --watch 1ms")
        assert (run.status, run.json["use"]["gid"]) == (0, "198.51.100.7")
        assert run.json["host"]["counters_watched"]
        assert "but not its libibverbs" in note(run, "namespace")
        (pod.sysfs.dev / "infiniband/uverbs0").unlink()
        (pod.sysfs.dev / "infiniband/rdma_cm").unlink()
        run = doctor(host, job)
    assert_verdict(run, "host/no-capability")
    assert run.json["verdict"]["summary"] == "The job cannot open mlx5_1."
    assert "rdma-cm" in run.topics


@pytest.mark.soak
@pytest.mark.parametrize("groups, causes", [("--clear-groups", ["host/no-capability"]),
                                            ("--groups=5,77", [])])
def test_the_jobs_user_must_have_the_right(host, pod, groups, causes):
    file = pod.sysfs.dev / "infiniband/uverbs0"
    file.unlink()
    file.touch()
    file.chmod(0o660)
    os.chown(file, 0, 77)
    with pod.job("setpriv --reuid=65534 --regid=65534 --pdeathsig KILL", groups) as job:
        run = doctor(host, job)
    assert [cause for cause in run.causes if cause != "host/memlock"] == causes


def test_an_ordinary_user_is_told_what_was_not_judged(host, pod, ordinary):
    with pod.job() as job:
        run = rdmapkt("doctor --json --pid", job.pid, program=ordinary["program"],
                      **host.under(preload=False, first=ordinary["prefix"]))
    process = run.json["host"]["process"]
    assert (process["other_network"], process["files"]) == (True, "hidden")
    assert "are not the job's" in note(run, "namespace")
    assert "device files and its libibverbs were not judged" in note(run, "namespace")


@pytest.mark.soak
def test_a_job_in_our_own_namespaces(host, pod):
    run = rdmapkt("doctor --json --pid", **host.under(first=["sh", "-c", 'exec "$@" $$', "sh"]))
    assert (run.status, run.topics) == (0, [])
