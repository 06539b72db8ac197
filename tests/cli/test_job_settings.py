"""doctor judges what NCCL's and UCX's variables select."""
import json

import pytest

from support.program import assert_verdict, rdmapkt
from support.snapshots import SNAPSHOTS, Snapshot, judged, nccl, note, with_variables


def mixed_host():
    """mlx5_0 and mlx5_1 are good. mlx5_10 has no address, and mlx5_3 is down."""
    return Snapshot(1, 2).add(device="mlx5_10").add("198.18.3.1/24", state="DOWN")


@pytest.mark.parametrize("variables, verdict, phrase", [
    ({"NCCL_IB_HCA": "=mlx5_0,mlx5_1:1", "NCCL_IB_GID_INDEX": 3}, "ok", "mlx5_0, mlx5_1"),
    ({"NCCL_IB_HCA": "^mlx5_10", "NCCL_IB_GID_INDEX": -1}, "ok", "mlx5_0, mlx5_1"),
    ({"NCCL_IB_HCA": "^=mlx5_10,mlx5_0", "NCCL_IB_GID_INDEX": ""}, "ok", "through mlx5_1."),
    ({"NCCL_IB_HCA": "mlx5_1"}, "host/no-gid", "mlx5_10 is active"),
    ({"NCCL_IB_TC": 106}, "host/no-gid", "takes every active port"),
    ({"NCCL_IB_HCA": "mlx5_0,mlx5_3"}, "host/link-down", "NCCL_IB_HCA=mlx5_0,mlx5_3 selects"),
    ({"NCCL_IB_HCA": "rail0"}, "host/not-roce", "selects no active RDMA port"),
    ({"NCCL_IB_HCA": "mlx5_0:2"}, "host/not-roce", "mlx5_0:1"),
    ({"NCCL_IB_HCA": "^mlx5"}, "host/not-roce", "uses TCP"),
    ({"NCCL_IB_HCA": "mlx5_0", "NCCL_IB_GID_INDEX": 0}, "host/gid-mismatch", "GID_INDEX=0"),
    ({"NCCL_IB_HCA": "mlx5_0", "NCCL_IB_GID_INDEX": 2}, "host/gid-mismatch", "RoCEv1"),
    ({"NCCL_IB_HCA": "mlx5_0", "NCCL_IB_GID_INDEX": 7}, "host/no-gid", "index 3"),
    ({"UCX_NET_DEVICES": "mlx5_1:1"}, "ok", "mlx5_0, mlx5_1"),
    ({"UCX_NET_DEVICES": "all"}, "ok", "mlx5_0, mlx5_1"),
    ({"UCX_NET_DEVICES": "mlx5_0:1,mlx5_3:1"}, "host/link-down", "UCX_NET_DEVICES="),
    ({"UCX_NET_DEVICES": "mlx5_9:1"}, "host/not-roce", "not available")])
def test_what_the_variables_select(tmp_path, variables, verdict, phrase):
    run = judged(tmp_path, mixed_host(), **variables)
    assert_verdict(run, verdict)
    assert phrase in str(run.json["verdict"])
    assert nccl(run).endswith("NCCL_IB_GID_INDEX=3")
    assert "mlx5_10" not in nccl(run) and "mlx5_3" not in nccl(run)


@pytest.mark.parametrize("variables, args, phrase", [
    ({"NCCL_IB_HCA": "mlx5_0,mlx5_7"}, "", "names mlx5_7, which this host does not have"),
    ({"NCCL_IB_HCA": "mlx5_1"}, "-d mlx5_1", "also matches mlx5_10"),
    ({"NCCL_IB_HCA": "mlx5_0"}, "198.18.1.2", "leaves out mlx5_1"),
    ({"UCX_NET_DEVICES": "rail0"}, "", "uses TCP"),
    ({"UCX_NET_DEVICES": "mlx5_0"}, "", "without its port")])
def test_what_may_be_intended_is_a_note(tmp_path, variables, args, phrase):
    run = judged(tmp_path, mixed_host(), args, **variables)
    assert run.status == 0 and phrase in note(run, "job-settings")


def test_the_jobs_index_is_judged_against_the_peer(tmp_path):
    run = judged(tmp_path, Snapshot(1, 1), "198.18.0.2", NCCL_IB_GID_INDEX=1)
    assert_verdict(run, "host/gid-mismatch", confidence="proven")
    assert_verdict(judged(tmp_path, Snapshot(1, 1), "198.18.0.2 -x 3", NCCL_IB_GID_INDEX=1), "ok")


def test_a_rail_that_the_job_leaves_out_is_not_compared(tmp_path):
    far = Snapshot(2, 1).add("198.18.1.2/24", mtu=1500)
    assert_verdict(judged(tmp_path, Snapshot(1, 2), against=far, NCCL_IB_HCA="mlx5_0"), "ok")


def test_two_jobs_that_have_chosen_different_rails(host, other, tmp_path):
    for number, end in (1, host), (2, other):
        for rail in 0, 1:
            end.add_connectx(f"198.18.{rail}.{number}/24", index=rail)
    rdmapkt("doctor --save", tmp_path / "s",
            **other.under(first=with_variables(NCCL_IB_HCA="mlx5_1")))
    for ours, causes in ("mlx5_0", {"host/route-not-rdma"}), ("mlx5_1", set()):
        run = rdmapkt("doctor --json --against", tmp_path / "s",
                      **host.under(first=with_variables(NCCL_IB_HCA=ours)))
        assert set(run.causes) == causes


@pytest.mark.parametrize("pfc, trust, variables, phrase", [
    (0x08, "dscp", {"NCCL_IB_TC": 160}, "priority 5, which has no PFC. NCCL_IB_TC=106"),
    (0x20, "dscp", {"NCCL_IB_HCA": "mlx5"}, "priority 0, which has no PFC. NCCL_IB_TC=162"),
    (0x08, "pcp", {"NCCL_IB_TC": 106}, "trusts the PCP"),
    (0x08, "dscp", {"NCCL_IB_TC": 106}, None),
    (0x00, "dscp", {"NCCL_IB_TC": 160}, None),
    (0x08, "dscp", {}, None)])
def test_a_class_without_pfc(tmp_path, pfc, trust, variables, phrase):
    run = judged(tmp_path, Snapshot(1).add("198.18.0.1/24", pfc=pfc, trust=trust), **variables)
    assert run.status == 0
    assert phrase in note(run, "pfc") if phrase else not run.topics


def test_the_nics_own_map_decides_the_priority(tmp_path):
    host = Snapshot(1)
    host.data = json.loads((SNAPSHOTS / "policy-2.json").read_text())
    host.data["process"]["settings"]["NCCL_IB_TC"] = "106"
    for netdev in host.data["netdevs"]:
        netdev.update(pfc_mask=8, trust="dscp", dscp_map=[{"dscp": 26, "priority": 1}])
    assert "priority 1, which has no PFC. NCCL_IB_TC=98" in note(judged(tmp_path, host), "pfc")


def test_only_four_variables_of_a_job_are_kept(host, tmp_path):
    host.add_connectx("192.0.2.1/24")
    theirs = with_variables(NCCL_IB_GID_INDEX=0, NCCL_IB_HCA_X="hush", TOKEN="hush", NCCL_IB_TC=9)
    ours = host.under(first=with_variables(NCCL_IB_HCA="none", TOKEN="hush"))
    with host.job(theirs) as job:
        run = rdmapkt("doctor --json --pid", job.pid, "--save", tmp_path / "s", **ours)
    assert_verdict(run, "host/gid-mismatch")
    assert run.json["host"]["process"]["settings"] == {
        "unreadable": False, "NCCL_IB_HCA": "", "NCCL_IB_GID_INDEX": "0", "NCCL_IB_TC": "9",
        "UCX_NET_DEVICES": ""}
    assert "hush" not in run.out + (tmp_path / "s").read_text()
    again = rdmapkt("doctor --json --from", tmp_path / "s", prefix=with_variables(NCCL_IB_HCA="x"))
    assert again.json["verdict"] == run.json["verdict"]
    assert_verdict(rdmapkt("doctor --json", **ours), "host/not-roce")


def test_the_settings_of_another_users_job_are_said_to_be_unread(host, ordinary):
    host.add_connectx("192.0.2.1/24")
    run = rdmapkt("doctor --json --pid", host.pid, program=ordinary["program"],
                  **host.under(preload=False, first=ordinary["prefix"]))
    assert "could not be read" in note(run, "job-settings")


def test_ucx_does_not_choose_the_rails_for_nccl(tmp_path):
    far = Snapshot(2, 2).add("198.18.2.2/24", mtu=1500)
    run = judged(tmp_path, Snapshot(1, 3), against=far, UCX_NET_DEVICES="mlx5_0:1")
    assert_verdict(run, "mtu/pmtu-mismatch")
    assert nccl(run) == "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1 NCCL_IB_GID_INDEX=3"
    run = judged(tmp_path, Snapshot(1, 3), UCX_NET_DEVICES="mlx5_0:1", NCCL_IB_HCA="mlx5_2")
    assert nccl(run) == "NCCL_IB_HCA==mlx5_2:1 NCCL_IB_GID_INDEX=3"


THREE = "mlx5_0:1,mlx5_1:1,mlx5_2:1"


@pytest.mark.sampled(4)
@pytest.mark.parametrize("variable, ours, theirs, far_rails, verdict", [
    ("NCCL_IB_HCA", THREE, THREE, 2, "host/not-roce"),
    ("UCX_NET_DEVICES", THREE, THREE, 2, "host/not-roce"),
    ("NCCL_IB_HCA", THREE, "", 2, "host/route-not-rdma"),
    ("NCCL_IB_HCA", "mlx5_2", "", 2, "host/route-not-rdma"),
    ("NCCL_IB_HCA", THREE, "^mlx5_2", 3, "host/route-not-rdma"),
    ("UCX_NET_DEVICES", THREE, "mlx5_0:1,mlx5_1:1", 3, "host/route-not-rdma"),
    ("NCCL_IB_HCA", THREE + ",mlx5_9", THREE + ",mlx5_9", 3, "ok"),
    ("UCX_NET_DEVICES", "mlx5_2:1", "", 2, "ok")])
def test_a_named_rail_needs_its_other_end(tmp_path, variable, ours, theirs, far_rails, verdict):
    near = Snapshot(1, 3).with_job(**{variable: ours})
    far = Snapshot(2, far_rails).with_job(**{variable: theirs})
    for here, there in (near, far), (far, near):
        run = judged(tmp_path, here, against=there)
        assert_verdict(run, verdict)
        assert verdict == "ok" or "mlx5_2" in run.json["verdict"]["summary"]


def test_the_other_ends_class_is_judged(tmp_path):
    near, far = (Snapshot(number).add(f"10.0.0.{number}/24", pfc=8, trust="dscp")
                 .with_job(NCCL_IB_TC=tc) for number, tc in ((1, 106), (2, 160)))
    assert note(judged(tmp_path, near, against=far), "pfc").startswith(
        "At the other end (node2): With NCCL_IB_TC=160")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("variable", ["NCCL_IB_HCA", "UCX_NET_DEVICES"])
def test_a_job_on_infiniband_is_not_sent_to_the_roce_port(tmp_path, variable):
    host = Snapshot(1).add("10.9.0.1/24", netdev="front").add(fabric="InfiniBand")
    run = judged(tmp_path, host, **{variable: "mlx5_1:1"})
    assert_verdict(run, "host/not-roce")
    assert nccl(run) is None and "ibstat" in run.json["verdict"]["next_step"]
    run = judged(tmp_path, host, "-d mlx5_0", **{variable: "mlx5_1:1"})
    assert (run.status, nccl(run)) == (0, None)
    assert "runs on InfiniBand" in note(judged(tmp_path, host), "other-ports")
