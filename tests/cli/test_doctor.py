"""doctor on hosts whose sysfs is laid out as the kernel does."""
import shutil

import pytest

from support.program import assert_refused, assert_verdict, rdmapkt
from support.sysfs import BROADCOM

PEER = "192.0.2.2"


@pytest.fixture(autouse=True)
def rdma_cm(host):
    host.sysfs.rdma_cm()


def doctor(host, *args, **how):
    return rdmapkt("doctor --json", *args, **host.under(**how))


def said(run, key):
    return run.json["verdict"][key]


def saved(host, tmp_path, *args):
    rdmapkt("doctor --save", tmp_path / "saved.json", *args, **host.under())
    return tmp_path / "saved.json"


def test_a_healthy_host_gets_its_table_and_flags(host):
    host.add_connectx("198.51.100.1/24")
    host.add_connectx("192.0.2.1/24", "2001:db8::1/64", index=1, mtu=9000)
    run = rdmapkt("doctor", PEER, **host.under())
    lines = [" ".join(line.split()) for line in run.out.splitlines()]
    assert run.status == 0
    for line in ("mlx5_1/1 eth1 0000:03:00.1 mlx5_core ACTIVE 9000 4096 - -",
                 "GID 2 v1 192.0.2.1 eth1", "> GID 3 v2 192.0.2.1 eth1",
                 "perftest -d mlx5_1 -i 1 -x 3", "NCCL NCCL_IB_HCA==mlx5_1:1 NCCL_IB_GID_INDEX=3"):
        assert line in lines
    assert doctor(host, "2001:db8::2").json["use"]["gid_index"] == 5
    assert doctor(host, "fe80::9 -d eth1").json["use"]["gid_index"] == 1
    for name in "mlx5_0", "eth0", "03:00.0":
        assert doctor(host, "-d", name).json["use"]["device"] == "mlx5_0"


@pytest.mark.parametrize("mtu, active", [(1119, 512), (1120, 1024), (4191, 2048), (4192, 4096)])
def test_without_verbs_the_roce_mtu_is_worked_out(host, mtu, active):
    host.add_connectx("192.0.2.1/24", mtu=mtu)
    run = doctor(host, preload=False)
    assert run.json["use"]["roce_mtu"] == active and run.json["host"]["ports"][0]["mtu_derived"]
    assert_verdict(run, "host/no-capability")
    assert "provider mlx5" in said(run, "summary")


def test_it_sends_nothing_and_starts_no_dpdk(host, tmp_path, ordinary):
    host.add_connectx("192.0.2.1/24")
    calls = tmp_path / "calls"
    under = host.under(preload=False, first=["env", "ASAN_OPTIONS=detect_leaks=0", "strace", "-fo",
                                             calls, "-e", "trace=socket,connect,openat"])
    assert "Watched" in rdmapkt("doctor --watch 0.1", PEER, **under).out
    assert not any(word in calls.read_text() for word in ("AF_PACKET", "connect(", "pmds-"))
    run = rdmapkt("doctor --json", PEER, program=ordinary["program"],
                  **host.under(preload=False, first=ordinary["prefix"]))
    assert "no-capability" in run.topics and run.json["use"]["device"] == "mlx5_0"


def test_field_case_2_the_default_device_of_a_bluefield(host):
    host.add_bluefield("enp3s0f0s0", "192.0.2.1/24")
    for name in "mlx5_0", "p0", "pf0hpf":
        run = doctor(host, "-d", name, PEER)
        assert_verdict(run, "host/representor")
        assert "the default device, has no GIDs" in said(run, "summary")
        assert "enp3s0f0s0 instead, with '-d mlx5_2 -x 3'" in said(run, "next_step")
    for args, topics in ("", ["representor", "other-ports"]), (PEER, ["representor"]):
        run = doctor(host, args)
        assert_verdict(run, "ok")
        assert (run.json["use"]["device"], run.topics) == ("mlx5_2", topics)


def test_field_case_3_the_address_is_on_the_uplink(host, other, tmp_path):
    host.add_bluefield("p1", "192.0.2.1/24")
    other.add_connectx("192.0.2.2/24")
    alone = doctor(host, PEER)
    assert_verdict(alone, "host/route-not-rdma")
    assert ("Move the address from p1 to enp3s0f1s0, and put en3f1pf1sf0 and p1 in one bridge"
            in said(alone, "next_step"))
    for near, far, peer in (host, other, ""), (host, other, PEER), (other, host, ""), (
            other, host, "192.0.2.1"):
        run = doctor(near, peer, "--against", saved(far, tmp_path))
        assert run.causes == ["host/route-not-rdma", "host/gid-mismatch"]
        assert ("At the other end" in said(run, "summary")) == (near is other)
        assert "mlx5_3" in run.json["findings"][1]["next_step"]


def test_field_case_3_once_mended_names_both_indexes(host, other, tmp_path):
    host.add_bluefield("enp3s0f1s0", "192.0.2.1/24")
    other.add_connectx("2001:db8::2/64", "192.0.2.2/24")
    run = doctor(host, "--against", saved(other, tmp_path))
    assert_verdict(run, "ok")
    assert (run.json["use"]["perftest"], run.json["use_at_other_end"]["perftest"]) == (
        "-d mlx5_3 -i 1 -x 3", "-d mlx5_0 -i 1 -x 5")
    assert doctor(host, "--against", saved(other, tmp_path, "-d mlx5_0 -x 1")).causes == [
        "host/gid-mismatch"]


@pytest.mark.parametrize("second, cause", [(True, "shared-subnet"), (False, "route-not-rdma")])
def test_field_case_5_soft_iwarp(host, second, cause):
    host.add_netdev("eth1", "192.0.2.11/24")
    host.add_netdev("eth0", "192.0.2.10/24")
    for i in range(1 + second):
        host.sysfs.rdma(None, f"siw{i}", f"eth{i}", [f"200:0:{i + 1}::"], (1,), node_type="4: RNIC")
    run = doctor(host, PEER)
    assert_verdict(run, f"host/{cause}")
    assert "takes eth1" in said(run, "summary")
    assert "iWARP is TCP, not RoCE" in str(run.json["notes"])


def test_a_shared_subnet_is_a_fault_only_where_it_can_misdirect(host):
    host.add_connectx("192.0.2.1/24")
    host.add_connectx("192.0.2.11/24", index=1)
    assert_verdict(doctor(host, PEER), "host/shared-subnet")
    assert doctor(host).topics == ["shared-subnet"]
    host.run("sysctl -qw net.ipv4.conf.all.arp_ignore=1")
    assert_verdict(doctor(host, PEER), "ok")
    assert doctor(host, PEER, "-d mlx5_1").topics == ["route"]


def test_routes_through_routers_and_tables(host, tmp_path):
    host.add_netdev("mgmt", "203.0.113.1/24")
    host.add_connectx("192.0.2.1/24")
    host.add_connectx("198.51.100.1/24", index=1)
    far = "198.18.0.2"
    assert "no route" in said(doctor(host, far), "summary")
    host.run("ip route add default via 203.0.113.254")
    assert_verdict(doctor(host, far), "host/route-not-rdma")
    assert_verdict(doctor(host, far, "-d mlx5_1"), "host/route-not-rdma")
    host.run("ip route add default via 198.51.100.254 table 7")
    assert_verdict(doctor(host, far, "-d mlx5_1"), "host/route-not-rdma")
    assert "via 198.51.100.254 dev eth1" in said(doctor(host, far), "next_step")
    host.run("ip route add 198.18.0.0/24 nexthop via 192.0.2.254 nexthop via 192.0.2.253")
    assert doctor(host, far).json["use"]["device"] == "mlx5_0"
    assert doctor(host, far, "--from", saved(host, tmp_path)).json["use"]["device"] == "mlx5_0"
    assert "router" in doctor(host, far, "-x 2").json["verdict"]["evidence"][0]
    host.run("ip rule add to", far, "table 7")
    assert doctor(host, far).json["use"]["device"] == "mlx5_1"


def test_a_gid_that_is_missing_or_unfit(host):
    host.add_connectx("192.0.2.1/24")
    host.run("ip -6 route add 2001:db8::/64 dev eth0")
    assert_verdict(doctor(host, "2001:db8::2"), "host/no-gid")
    assert_verdict(doctor(host, PEER, "-x 9"), "host/no-gid")
    run = doctor(host, PEER, "-x 0")
    assert_verdict(run, "host/gid-mismatch")
    assert "index 3" in said(run, "next_step")


def test_a_fault_counts_only_on_the_device_in_question(host):
    host.add_connectx("198.51.100.1/24", state="1: DOWN")
    host.run("ip link set xeth0 down")
    host.add_connectx("192.0.2.1/24", index=1)
    host.add_netdev("eth2", "203.0.113.1/24")
    host.sysfs.nic("0000:05:00.0", "mlx5_2", "eth2", None)
    host.sysfs.nic("0000:06:00.0", "mlx5_10", "ib0", ["fe80::1"], link_layer="InfiniBand")
    for args in "", PEER:
        assert_verdict(doctor(host, args), "ok")
    for args, cause, phrase in [
            ("-d mlx5_0", "link-down", "no carrier"), ("-d mlx5_2", "no-gid", "enable_roce"),
            ("203.0.113.2", "no-gid", "enable_roce"), ("-d mlx5_10", "not-roce", "InfiniBand"),
            ("-d xeth0", "not-roce", "Use eth1")]:
        run = doctor(host, args)
        assert_verdict(run, f"host/{cause}")
        assert phrase in str(run.json["verdict"])
    assert_refused(doctor(host, "-d mlx5_7"), "mlx5_0, mlx5_1, mlx5_2, mlx5_10")
    assert_refused(doctor(host, "-d mlx5_0 -i 2"), "port 2")


def test_a_host_without_rdma_is_told_what_to_load(host):
    assert "rdma link add" in said(doctor(host), "next_step")
    host.add_netdev("eth0", "192.0.2.1/24")
    host.sysfs.netdev(host.sysfs.pci("0000:04:00.0", "bnxt_en", BROADCOM), "eth0")
    for args in "", PEER, "-d bnxt_re0":
        run = doctor(host, args)
        assert_verdict(run, "host/not-roce")
        assert "modprobe bnxt_re" in said(run, "next_step")


def test_a_container_that_lacks_the_device_file(host):
    host.add_connectx("192.0.2.1/24")
    shutil.rmtree(host.sysfs.dev / "infiniband")
    run = doctor(host)
    assert_verdict(run, "host/no-capability")
    assert "--device /dev/infiniband/uverbs0" in said(run, "next_step")
    shutil.rmtree(host.sysfs.sys / "class/infiniband_verbs")
    assert "ib_uverbs" in said(doctor(host), "next_step")


def test_locked_memory(host):
    def limited(size):
        return ["prlimit", f"--memlock={size}", "setpriv", "--bounding-set=-ipc_lock"]

    host.add_connectx("192.0.2.1/24")
    assert_verdict(doctor(host, first=limited(65536)), "host/memlock")
    assert doctor(host, first=limited(2 << 20)).topics == ["memlock"]
    with host.job(limited(2 << 20)) as job:
        run = doctor(host, "--pid", job.pid)
    assert_verdict(run, "host/memlock")
    assert said(run, "summary") == f"cat (PID {job.pid}) may register only 2 MiB."
    assert "namespace" in run.topics
    assert_refused(doctor(host, "--pid 2147483647"), "no process")


def test_a_watch_explains_what_rose(host):
    host.add_connectx("192.0.2.1/24")
    run = doctor(host, "--watch 50ms", rising="rx_crc_errors_phy=3 tx_prio3_pause=0 rx_bytes=9")
    assert [(one["name"], one["owner"], one["delta"]) for one in run.json["counters"]] == [
        ("rx_crc_errors_phy", "eth0", 3)]
    assert "cable" in run.json["notes"][0]["summary"]


@pytest.mark.parametrize("theirs, how, cause", [
    ("2001:db8::2/64", {}, "host/gid-mismatch"),
    ("192.0.2.2/24", {"mtu": 9000}, "mtu/pmtu-mismatch"),
    ("192.0.2.2/24", {"state": "1: DOWN"}, "host/link-down"),
    ("192.0.2.2/24", {"mtu": 1600}, "ok")])
def test_two_ends_are_compared(host, other, tmp_path, theirs, how, cause):
    host.add_connectx("192.0.2.1/24")
    other.add_connectx(theirs, **how)
    assert_verdict(doctor(host, "--against", saved(other, tmp_path)), cause)


def test_two_ends_settle_on_a_version_if_they_can(host, other, tmp_path):
    host.add_connectx("192.0.2.1/24")
    other.add_connectx("192.0.2.2/24", versions=(1,))
    far = saved(other, tmp_path)
    run = doctor(host, "--against", far)
    assert (run.status, run.json["use"]["roce_version"]) == (0, 1)
    assert_verdict(doctor(host, "-x 3 --against", far), "host/gid-mismatch")
    assert_refused(doctor(host, "192.0.2.77 --against", far), "192.0.2.77 is not an address of")


def test_the_peer_is_named_by_its_management_address(host, other, tmp_path):
    for number, end in (1, host), (2, other):
        end.add_connectx(f"192.0.2.{number}/24")
    host.run("ip route add default via 192.0.2.254")
    other.add_netdev("mgmt", "203.0.113.2/24")
    run = doctor(host, "203.0.113.2 --against", saved(other, tmp_path))
    assert_verdict(run, "host/gid-mismatch")
    assert "Use 192.0.2.2" in said(run, "next_step")


def test_rails_that_differ_by_metric_and_a_blackhole(host):
    host.add_netdev("mgmt", "203.0.113.1/24")
    host.add_connectx("192.0.2.1/24")
    host.run("ip route add default via 203.0.113.254 metric 100")
    host.run("ip route add default via 192.0.2.254 metric 200")
    run = doctor(host, "198.18.0.2 -d mlx5_0")
    assert (run.status, run.topics) == (0, ["route"])
    host.run("ip route add blackhole", PEER)
    assert_verdict(doctor(host, PEER), "host/route-not-rdma")


def test_two_ends_without_a_route_between_them(host, other, tmp_path):
    host.add_connectx("192.0.2.1/24")
    other.add_connectx("198.51.100.2/24")
    assert set(doctor(host, "--against", saved(other, tmp_path)).causes) == {"host/route-not-rdma"}


def test_in_a_container_only_its_own_gids_count(host):
    port = host.sysfs.rdma(host.sysfs.pci("0000:03:00.0"), "mlx5_0", "eth0",
                           ["fe80::1", "192.0.2.1", "192.0.2.51", "192.0.2.52"], versions=(2,))
    for index in 2, 3:  # of two pods, each of which calls its macvlan net1
        (port / f"gid_attrs/ndevs/{index}").write_text("net1\n")
    host.add_netdev("eth0", "172.17.0.2/16")
    for args in "", "172.17.0.3", "-d eth0", "-d mlx5_0 172.17.0.3":
        run = doctor(host, args)
        assert_verdict(run, "host/no-gid")
        assert "another network namespace" in said(run, "summary")
    host.add_netdev("net1", "192.0.2.52/24")
    for args in "", "-d net1", "-d mlx5_0", PEER:
        assert doctor(host, args).json["use"]["gid_index"] == 3
    run = doctor(host, "-x 1")
    assert_verdict(run, "host/no-gid")
    assert "another network namespace" in str(said(run, "evidence"))
    assert run.json["use"]["gid_index"] == 3


def test_a_pod_with_one_vf_sees_the_vfs_of_other_pods(host):
    host.sysfs.rdma(host.sysfs.pci("0000:03:00.2"), "mlx5_2", "net1", ["fe80::2", "192.0.2.52"])
    (host.sysfs.dev / "infiniband/uverbs0").unlink()
    host.add_netdev("net1", "192.0.2.53/24")
    host.sysfs.nic("0000:03:00.3", "mlx5_3", "net1", ["fe80::3", "192.0.2.53"])
    for args in "", PEER, "-d net1", "-x 3":
        run = doctor(host, args)
        assert_verdict(run, "ok")
        assert run.json["use"]["nccl"] == "NCCL_IB_HCA==mlx5_3:1 NCCL_IB_GID_INDEX=3"


def test_a_container_without_rdma_cm(host):
    host.add_connectx("192.0.2.1/24")
    (host.sysfs.dev / "infiniband/rdma_cm").unlink()
    run = doctor(host)
    assert (run.status, run.topics) == (0, ["rdma-cm"])
    for command in f"ping {PEER}", f"diag {PEER}", "serve":
        run = rdmapkt(command, "--json --driver verbs", **host.under())
        assert (run.status, run.causes) == (2, ["host/no-capability"])
        assert "--device /dev/infiniband/rdma_cm" in run.out and "modprobe" not in run.out
    shutil.rmtree(host.sysfs.sys / "class/misc")
    assert "modprobe rdma_ucm" in doctor(host).out


@pytest.mark.parametrize("guid, topics", [("0000:0000:0000:0000", ["node-guid"]),
                                          ("0000:0000:0000:0100", [])])
def test_a_vf_without_a_guid(host, tmp_path, guid, topics):
    port = host.add_connectx("192.0.2.1/24")
    (port.parents[1] / "node_guid").write_text(f"{guid}\n")
    run = rdmapkt("doctor --json --from", saved(host, tmp_path))
    assert (run.status, run.topics, run.json["host"]["ports"][0]["node_guid"]) == (0, topics, guid)


def test_a_subfunction_with_roce_off_is_no_representor(host):
    host.add_bluefield("enp3s0f0s0", "192.0.2.1/24")
    host.add_netdev("enp3s0f0s9")
    subfunction = host.sysfs.subfunction(host.sysfs.sys / "devices/pci0000:00/0000:00:02.0/"
                                         "0000:03:00.0", 4, 9)
    host.sysfs.netdev(subfunction, "enp3s0f0s9")
    host.sysfs.rdma(subfunction, "mlx5_4")
    run = doctor(host, "-d mlx5_4")
    assert_verdict(run, "host/no-gid")
    assert "devlink dev reload auxiliary/mlx5_core.sf.4'" in said(run, "next_step")


def test_a_device_of_another_fabric(host):
    host.sysfs.rdma(host.sysfs.pci("0000:05:00.0", "efa", 0x1d0f), "efa_0", "none", ["fe80::1"],
                    node_type="7: unspecified", link_layer="Unknown")
    assert_verdict(doctor(host), "host/not-roce")


def test_an_interface_without_arp_shares_no_subnet(host):
    host.add_connectx("192.0.2.1/24")
    host.add_netdev("ipvs0", "192.0.2.1/32")
    host.run("ip link set ipvs0 arp off")
    assert_verdict(doctor(host, PEER), "ok")
