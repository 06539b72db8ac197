"""doctor on hosts with several rails, alone and in pairs."""
import json
import shlex

import pytest

from support.program import assert_verdict, rdmapkt
from support.snapshots import SNAPSHOTS, Snapshot, judged, nccl, note

BOTH = "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1"


def case(name, *args):
    return rdmapkt("doctor --json --from", SNAPSHOTS / f"{name}.json", *args)


def said(run):
    return str(run.json["verdict"])


def test_a_link_local_ipv4_address_is_not_chosen():
    run = case("autoconf-address")
    assert_verdict(run, "ok")
    assert nccl(run) == "NCCL_IB_HCA==rxe1:1 NCCL_IB_GID_INDEX=1"
    assert "rxe0 has only link-local" in note(run, "other-ports")


def test_link_local_ipv4_serves_where_there_is_nothing_else(tmp_path):
    run = judged(tmp_path, Snapshot(1).add("169.254.1.1/16").add())
    assert (run.status, nccl(run)) == (0, "NCCL_IB_HCA==mlx5_0:1 NCCL_IB_GID_INDEX=3")
    run = judged(tmp_path, Snapshot(1).add("169.254.1.1/16", "2001:db8::1/64"))
    assert run.json["use"]["gid"] == "2001:db8::1"


@pytest.mark.parametrize("standby_is_first", [False, True])
@pytest.mark.parametrize("netdev", ["b0", "r1"])
def test_the_standby_member_of_a_bond(tmp_path, standby_is_first, netdev):
    host = Snapshot(1)
    host.data = json.loads((SNAPSHOTS / "bond-backup.json").read_text())
    standby = host.data["ports"][1]
    standby["netdev"] = standby["gids"][0]["netdev"] = netdev
    if standby_is_first:
        host.data["ports"].reverse()
    run = judged(tmp_path, host)
    assert_verdict(run, "host/no-gid")
    assert "standby member of the bond b0" in said(run) and "Use rxe0" in said(run)
    assert run.json["use"] is None
    host.data["question"].update(device="", peer=None)
    for args in "", "10.77.0.2", "-d b0", "-x 1":
        run = judged(tmp_path, host, args)
        assert (run.status, nccl(run)) == (0, "NCCL_IB_HCA==rxe0:1 NCCL_IB_GID_INDEX=1")


@pytest.mark.parametrize("peer", ["fd77::21", "10.77.0.21"])
def test_the_peer_is_another_port_of_this_host(peer):
    run = case("own-address", peer)
    assert_verdict(run, "ok")
    assert run.topics == ["own-address"] and "another port, rxe1" in note(run, "own-address")


def test_the_rdma_interface_is_in_a_vrf():
    run = case("vrf")
    assert_verdict(run, "host/route-not-rdma")
    assert "VRF red" in said(run) and "bind to 10.77.0.1" in said(run)
    assert "ip vrf exec red" in said(run) and "ip route add" not in said(run)
    run = case("vrf", "-d rxe0")
    assert run.status == 0 and "ip vrf exec red" in note(run, "route")
    assert "vrf red'" in said(case("vrf", "10.79.0.2"))


def test_an_index_that_is_wrong_on_one_rail():
    run = case("rail-gid-index", "-x 3")
    assert_verdict(run, "host/gid-mismatch")
    assert "On mlx5_1, index 3 is not the IPv4 RoCEv2 GID" in said(run)
    assert nccl(run) == BOTH
    assert_verdict(case("rail-gid-index", "-x 4"), "host/no-gid")
    run = case("rail-gid-index")
    assert (run.status, nccl(run), run.topics) == (0, BOTH, ["gid-index"])
    assert [rail["gid_index"] for rail in run.json["rails"]] == [3, 4]


@pytest.mark.parametrize("ours, theirs", [("rail-gid-index", "rails-good"),
                                          ("rails-good", "rail-gid-index")])
def test_an_index_that_is_wrong_on_one_rail_of_two_hosts(ours, theirs):
    against = "--against", SNAPSHOTS / f"{theirs}.json"
    assert_verdict(case(ours, "-x 3", *against), "host/gid-mismatch")
    run = case(ours, *against)
    assert run.status == 0 and "gid-index" in run.topics
    assert {nccl(run), nccl(run, "use_at_other_end")} == {BOTH, f"{BOTH} NCCL_IB_GID_INDEX=3"}


def test_an_index_of_another_family_on_one_rail(tmp_path):
    host = Snapshot(1, 1).add("2001:db8::1/64", "198.18.1.1/24")
    assert_verdict(judged(tmp_path, host, "-x 3"), "host/gid-mismatch")
    assert_verdict(judged(tmp_path, Snapshot(1, 1).add("2001:db8::1/64"), "-x 3"), "ok")


@pytest.mark.parametrize("args", ["-x 0 198.18.0.2", "-x 9 198.18.0.2", "-d mlx5_0 -x 0"])
def test_the_settings_to_copy_name_the_gid_that_works(args):
    use = case("rails-good", args).json["use"]
    assert (use["perftest"], use["nccl"]) == (
        "-d mlx5_0 -i 1 -x 3", "NCCL_IB_HCA==mlx5_0:1 NCCL_IB_GID_INDEX=3")


@pytest.mark.parametrize("name, cause", [("rail-mtu", "mtu/pmtu-mismatch"),
                                         ("rail-no-address", "host/no-gid")])
def test_a_fault_on_the_second_rail(name, cause):
    for ours, theirs in (name, "rails-good"), ("rails-good", name):
        run = case(ours, "--against", SNAPSHOTS / f"{theirs}.json")
        assert_verdict(run, cause)
        assert "mlx5_1" in run.json["verdict"]["summary"]
        assert nccl(run) == "NCCL_IB_HCA==mlx5_0:1 NCCL_IB_GID_INDEX=3"
    assert_verdict(case(name), "ok")


@pytest.mark.parametrize("addresses, how, causes", [
    (["198.18.5.2/24"], {"state": "DOWN"}, {"host/link-down"}),
    ([], {"state": "DOWN"}, {"host/link-down"}),
    (["198.18.5.2/24"], {"access": "no-file"}, {"host/no-capability"}),
    (["198.18.5.2/24"], {"mtu": 1500}, {"mtu/pmtu-mismatch"}),
    (["169.254.3.3/16"], {}, {"host/no-gid"}),
    ([], {}, {"host/no-gid"}),
    (["198.19.5.2/24"], {}, {"host/route-not-rdma"}),
    (["2001:db8::2/64"], {}, {"host/gid-mismatch"})])
def test_one_bad_rail_of_eight(tmp_path, addresses, how, causes):
    far = Snapshot(2, 5).add(*addresses, **how).add("198.18.6.2/24").add("198.18.7.2/24")
    for here, there in (Snapshot(1, 8), far), (far, Snapshot(1, 8)):
        run = judged(tmp_path, here, against=there)
        assert set(run.causes) == causes
        assert all("mlx5_5" in found["summary"] for found in run.json["findings"])
        assert [rail["device"][-1] for rail in run.json["rails"]] == list("0123467")


def test_rails_are_paired_by_subnet_before_name(tmp_path):
    far = Snapshot(2).add("198.18.1.2/24").add("198.18.0.2/24")
    run = judged(tmp_path, Snapshot(1, 2), against=far)
    assert_verdict(run, "ok")
    assert [rail["other_end"]["device"] for rail in run.json["rails"]] == ["mlx5_1", "mlx5_0"]


@pytest.mark.parametrize("names", ["mlx5_{}", "bnxt_re{}"])
@pytest.mark.parametrize("mtu, verdict", [(9000, "ok"), (1500, "mtu/pmtu-mismatch")])
def test_routed_rails(tmp_path, names, mtu, verdict):
    near, far = Snapshot(1), Snapshot(2)
    for i in range(4):
        near.add(f"10.1.{i}.1/31", gateway=f"10.1.{i}.0")
        far.add(f"10.2.{i}.1/31", gateway=f"10.2.{i}.0", device=names.format(i),
                netdev=f"ens{i}", mtu=mtu if i == 2 else 9000)
    run = judged(tmp_path, near, against=far)
    assert_verdict(run, verdict)
    assert all(rail["gid"][5] == rail["other_end"]["gid"][5] for rail in run.json["rails"])


def test_storage_and_spare_ports_leave_a_host_healthy(tmp_path):
    near = Snapshot(1).add("198.18.0.1/24", pfc=8, trust="dscp").add("198.18.1.1/24")
    near.add("2001:db8::1/64", "10.9.0.1/24", netdev="storage", mtu=1500, pfc=0, trust="pcp")
    near.add(state="DOWN")
    run = judged(tmp_path, near)
    assert_verdict(run, "ok")
    assert run.topics == ["mtu", "gid-index", "pfc", "pfc", "other-ports"]
    assert nccl(run) == f"{BOTH},mlx5_2:1"
    for far in (Snapshot(2, 2), Snapshot(2, 2).add(state="DOWN"),
                Snapshot(2, 2).add("10.8.0.2/24", netdev="front", gateway="10.8.0.254")):
        run = judged(tmp_path, near, against=far)
        assert_verdict(run, "ok")
        assert nccl(run) == f"{BOTH} NCCL_IB_GID_INDEX=3"
        assert "mlx5_2 has no partner" in note(run, "other-ports")


def test_a_fault_of_every_rail_is_told_once(tmp_path):
    host = Snapshot(1)
    for i in range(8):
        host.add(f"198.18.{i}.1/24", access="no-provider")
    run = judged(tmp_path, host)
    assert_verdict(run, "host/no-capability")
    assert "provider mlx5" in said(run) and "mlx5_7" in said(run)


def test_no_settings_are_given_for_a_port_that_is_down(tmp_path):
    run = judged(tmp_path, Snapshot(1).add("198.18.0.1/24", state="DOWN"))
    assert (run.causes, run.json["use"]) == (["host/link-down"], None)


def test_the_nccl_line_is_whole_however_long(tmp_path):
    host = Snapshot(1)
    names = [f"rocep{i}s0f0_of_a_long_name" for i in range(24)]
    for i, name in enumerate(names):
        host.add(f"198.18.{i}.1/24", device=name)
    line = f"NCCL       NCCL_IB_HCA=={':1,'.join(names)}:1 NCCL_IB_GID_INDEX=3"
    assert line in rdmapkt("doctor --from", host.save(tmp_path)).out.splitlines()


def against(tmp_path, here, there, *args):
    (tmp_path / "there.json").write_text(json.dumps(there.data))
    return judged(tmp_path, here, "--against", tmp_path / "there.json", *args)


def test_both_ends_of_a_rail_have_one_address(tmp_path):
    run = against(tmp_path, Snapshot(1, 4), Snapshot(2, 3).add("198.18.3.1/24"))
    assert_verdict(run, "wire/duplicate-address")
    assert "mlx5_3" not in nccl(run) and "macs" not in run.json["verdict"]


def test_the_index_is_in_another_subnet_at_the_other_end(tmp_path):
    there = Snapshot(2, 3).add("10.9.0.1/24", "198.18.3.2/24")
    assert against(tmp_path, Snapshot(1, 4), there).status == 0
    assert against(tmp_path, Snapshot(1, 4), there, "-x 3").status == 1


def test_a_storage_nic_is_no_partner_of_a_spare(tmp_path):
    run = against(tmp_path, Snapshot(1, 4).add("10.9.0.1/24", netdev="stor"),
                  Snapshot(2, 4).add(netdev="spare"))
    assert_verdict(run, "ok")


def test_the_nccl_line_has_one_address_family(tmp_path):
    assert nccl(judged(tmp_path, Snapshot(1, 2).add("fd00::1/64"))) == f"{BOTH} NCCL_IB_GID_INDEX=3"


def test_a_name_in_the_settings_stays_one_word_of_a_shell(tmp_path):
    host = Snapshot(1, 1)
    name = host.data["ports"][0]["device"] = "x';$(id) y"
    use = judged(tmp_path, host).json["use"]
    assert shlex.split(use["perftest"])[:2] == ["-d", name]
    assert shlex.split(use["nccl"])[0] == f"NCCL_IB_HCA=={name}:1"


def test_the_other_ends_device_does_not_narrow_the_rails(tmp_path):
    far = Snapshot(2, 3).add("198.18.3.2/24", mtu=1500).asked(device="rail0")
    assert_verdict(judged(tmp_path, Snapshot(1, 4), against=far), "mtu/pmtu-mismatch")
    far = Snapshot(2, 1).add("fd00::2/64", "198.18.1.2/24").asked(device="mlx5_1", gid_index=5)
    run = judged(tmp_path, Snapshot(1, 2), against=far)
    assert [rail["other_end"]["gid_index"] for rail in run.json["rails"]] == [3, 5]
    assert run.status == 0


def test_the_other_ends_device_counts_even_if_it_is_no_rail(tmp_path):
    far = Snapshot(2, 2).add(state="DOWN").asked(device="mlx5_2")
    run = judged(tmp_path, Snapshot(1, 2), against=far)
    assert run.causes[0] == "host/link-down" and "saved with -d" in said(run)
    assert nccl(run) == f"{BOTH} NCCL_IB_GID_INDEX=3"


def test_an_ok_names_the_rails_that_a_saved_question_left_out(tmp_path):
    run = judged(tmp_path, Snapshot(1, 3).asked(device="mlx5_1"))
    assert run.status == 0 and "not judged: mlx5_0, mlx5_2." in said(run)


def test_an_index_is_not_judged_on_a_spare_with_a_cable(tmp_path):
    run = judged(tmp_path, Snapshot(1, 2).add(), "-x 3")
    assert (run.status, nccl(run)) == (0, f"{BOTH} NCCL_IB_GID_INDEX=3")
    assert "Index 3 was not judged on mlx5_2" in note(run, "gid-index")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("rails, netdevs, mtu, variables, causes", [
    (4, ["front"], 9000, {}, set()),
    (4, ["rail4", "rail5"], 1500, {}, set()),
    (1, ["front"], 1500, {}, set()),
    (4, ["rail4"], 9000, {}, {"host/route-not-rdma"}),
    (0, ["front"], 9000, {}, {"host/route-not-rdma"}),
    (1, ["gpu0", "gpu1", "gpu2"], 9000, {}, {"host/route-not-rdma"}),
    (1, ["front"], 9000, {"NCCL_IB_HCA": "mlx5_0,mlx5_1"}, {"host/route-not-rdma"})])
def test_ports_of_one_name_without_a_route(tmp_path, rails, netdevs, mtu, variables, causes):
    near, far = Snapshot(1, rails), Snapshot(2, rails)
    for i, netdev in enumerate(netdevs):
        near.add(f"10.1.{i}.1/24", netdev=netdev, mtu=mtu)
        far.add(f"10.2.{i}.2/24", netdev=netdev, mtu=mtu)
    assert set(judged(tmp_path, near, against=far, **variables).causes) == causes


def test_the_only_lossless_port_is_a_rail_whatever_its_name(tmp_path):
    near = Snapshot(1, 1).add("10.1.0.1/24", netdev="gpu", pfc=8)
    far = Snapshot(2, 1).add("10.2.0.2/24", netdev="gpu", pfc=8)
    assert set(judged(tmp_path, near, against=far).causes) == {"host/route-not-rdma"}
