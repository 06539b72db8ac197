"""doctor on a kernel with RDMA."""
import re

import pytest

import guest
import tester as inside
from support.netns import wait_for
from support.program import assert_verdict
from support.sysfs import gid_text

SECOND_NIC = ("ip link set eth1 up; ip address add 192.0.2.33/24 dev eth1; "
              "ip route add 192.0.2.2 dev eth1")
NO_SECOND_NIC = "ip address flush dev eth1; ip link set eth1 down"


def test_a_healthy_host_as_ibv_devinfo_sees_it(tester):
    run = tester.rdmapkt("doctor --json", guest.IPV4, prefix=inside.NOBODY)
    assert_verdict(run, "ok")
    (port,) = run.json["host"]["ports"]
    theirs = tester.run("ibv_devinfo -v")
    field = dict(re.findall(r"^\s*(\w+):\s+(\S+)", theirs, re.M))
    assert (port["device"], f"PORT_{port['state']}") == (field["hca_id"], field["state"])
    assert (port["active_mtu_bytes"], port["mtu_derived"], port["gid_slots"]) == (
        int(field["active_mtu"]), False, int(field["gid_tbl_len"]))
    assert [(one["index"], gid_text(one["gid"]), one["roce_version"]) for one in port["gids"]] == [
        (int(index), gid_text(gid), int(version))
        for index, gid, version in re.findall(r"GID\[\s*(\d+)\]:\s+(\S+), RoCE v(\d)", theirs)]
    assert run.json["use"]["perftest"] == f"-d rxe0 -i 1 -x {tester.gid_index(inside.IPV4)}"


@pytest.mark.soak
def test_a_jobs_qps_and_counters_with_the_flags_that_doctor_gave(lab, tester):
    flags = tester.rdmapkt("doctor --json", guest.IPV4).json["use"]["perftest"]
    with lab.guest.server("write", "-s 64 -t 1 -D 60") as server:
        pid = tester.run(f"ib_write_bw -F {flags} -s 64 -t 1 -D 60 -u 14 -p {server.port} "
                         f"{guest.IPV4} >/tmp/job 2>&1 & echo $!").strip()
        try:
            line = wait_for(lambda: tester.run("rdma res show qp | grep 'RC state RTS' || true"),
                            "a QP")
            with lab.switch.rules("oifname tap0 udp dport 4791 numgen inc mod 20 == 7 drop"):
                run = tester.rdmapkt("doctor --json --watch 3s --pid", pid, prefix=inside.NOBODY)
        finally:
            tester.attempt(f"kill -9 {pid}")
    words = line.split()
    theirs = dict(zip(words[::2], words[1::2]))
    (qp,) = run.json["host"]["process"]["qps"]
    assert (qp["qpn"], qp["peer_qpn"], qp["state"], qp["type"], qp["receive_psn"]) == (
        int(theirs["lqpn"]), int(theirs["rqpn"]), "RTS", "RC", int(theirs["rq-psn"]))
    assert "retry" in [counter["event"] for counter in run.json["counters"]]
    assert_verdict(run, "ok")


def test_ethtools_counters_are_read_from_a_real_driver(tester):
    def watched(device):
        run = tester.rdmapkt("doctor --json --watch 10ms -d", device, prefix=inside.NOBODY)
        return run.json["host"]["counters_watched"]

    netdev = tester.run(f"cd /sys/bus/pci/devices/{inside.E1000E}/net; echo *").strip()
    with tester.changed(f"rdma link add rxe1 type rxe netdev {netdev}", "rdma link delete rxe1"):
        assert watched("rxe1") == watched("rxe0") + 1  # e1000e has rx_crc_errors, and virtio none


def test_field_case_1(tester):
    line = "lat --json -d rxe0 --source_mac 02:00:00:00:00:03 --dest_mac", guest.MAC, "--server"
    run = tester.rdmapkt(*line, prefix=inside.NOBODY)
    assert (run.status, run.causes) == (2, ["host/no-capability"])
    assert "CAP_NET_RAW" in run.out and "sudo" in run.out
    assert tester.rdmapkt(*line, "--wait 0.1").json["setup"]["device"] == "eth0"


def test_field_case_5_the_route_takes_a_nic_without_rdma(tester):
    with tester.changed(SECOND_NIC, NO_SECOND_NIC):
        run = tester.rdmapkt("doctor --json", guest.IPV4)
        status, text = tester.attempt(f"timeout 20 rping -c -a {guest.IPV4} -C 1")
    assert status and "ADDR_ERROR, error -19" in text
    assert_verdict(run, "host/route-not-rdma")
    assert "takes eth1" in run.json["verdict"]["summary"]
    assert "ip route add 192.0.2.2 dev eth0" in run.json["verdict"]["next_step"]


def test_field_case_5_two_rdma_devices_in_one_subnet(tester):
    with tester.changed(f"{SECOND_NIC}; rdma link add rxe1 type rxe netdev eth1",
                        f"rdma link delete rxe1; {NO_SECOND_NIC}"):
        run = tester.rdmapkt("doctor --json", guest.IPV4)
    assert_verdict(run, "host/shared-subnet", confidence="likely")
    assert "takes eth1" in run.json["verdict"]["summary"]


def test_a_vlan_on_a_bond(tester):
    with tester.changed("ip link add b0 type bond; ip link set eth1 master b0; ip link set b0 up; "
                        "rdma link add rxe1 type rxe netdev b0; "
                        "ip link add b0.7 link b0 up type vlan id 7; "
                        "ip address add 198.18.7.3/24 dev b0.7",
                        "rdma link delete rxe1; ip link delete b0"):
        wait_for(lambda: tester.run("cd /sys/class/infiniband/rxe1/ports/1/gid_attrs; "
                                    "grep -s b0.7 ndevs/? || true"), "a GID on the VLAN")
        run = tester.rdmapkt("doctor 198.18.7.2")
    assert run.status == 0
    assert "bond of eth1 (up)" in run.out
    assert re.search(r"> GID \d+ +v2 +198.18.7.3 +b0.7, VLAN 7", run.out)


def bound_rping(lab, tester):
    """Whether stock rping gets through from the tester's RDMA address."""
    with lab.guest.rping(guest.IPV4) as port:
        return tester.attempt(f"timeout 12 rping -c -I {inside.IPV4} -a {guest.IPV4} -p {port} "
                              "-C 1")[0] == 0


@pytest.mark.soak
def test_a_table_without_its_rule(tester):
    rule = f"ip rule add from {inside.IPV4} lookup 100"
    with tester.changed("ip link set eth1 up; ip address add 203.0.113.3/24 dev eth1; "
                        "ip route add default via 203.0.113.254; "
                        "ip route add default via 192.0.2.254 table 100",
                        f"ip route flush table 100; {NO_SECOND_NIC}"):
        run = tester.rdmapkt("doctor --json -d rxe0 198.18.0.2")
        assert_verdict(run, "host/route-not-rdma")
        assert rule in run.json["verdict"]["next_step"]
        with tester.changed(rule, rule.replace("add", "delete")):
            assert_verdict(tester.rdmapkt("doctor --json -d rxe0 198.18.0.2"), "ok")


@pytest.mark.soak
@pytest.mark.parametrize("mode, verdict", [(1, "host/shared-subnet"), (2, "ok")])
def test_rp_filter_breaks_rping_exactly_when_doctor_says_so(lab, tester, mode, verdict):
    def settings(ignore, announce, rp_filter):
        return (f"cd /proc/sys/net/ipv4/conf/all; echo {ignore} >arp_ignore; "
                f"echo {announce} >arp_announce; echo {rp_filter} >rp_filter")

    with tester.changed(f"{settings(1, 2, mode)}; {SECOND_NIC}",
                        f"{settings(0, 0, 0)}; {NO_SECOND_NIC}"):
        lab.guest.run("/usr/bin/ip neigh flush all")
        run = tester.rdmapkt("doctor --json -d rxe0", guest.IPV4)
        assert bound_rping(lab, tester) == (verdict == "ok")
    assert_verdict(run, verdict)
    assert ("rp_filter=1" in run.out) == (mode == 1)


def test_a_container_without_the_provider(tester):
    with tester.changed("mount -t tmpfs tmpfs /host/etc/libibverbs.d",
                        "umount /host/etc/libibverbs.d"):
        doctor = tester.rdmapkt("doctor --json")
        ping = tester.rdmapkt("ping --json --driver verbs", guest.IPV4)
    assert_verdict(doctor, "host/no-capability")
    assert (ping.status, ping.causes) == (2, ["host/no-capability"])
    assert "provider rxe" in doctor.out and "provider rxe" in ping.out


def test_a_pods_interface_has_the_name_of_the_rdma_interface(tester):
    ip = "chroot /host /bin/ip"
    with tester.changed(f"{ip} netns add pod; ip link add p link eth1 type vlan id 9; "
                        f"{ip} link set p netns pod; {ip} -n pod link set p name eth0; "
                        f"{ip} -n pod address add 10.244.0.5/24 dev eth0",
                        f"{ip} -n pod link delete eth0; {ip} netns delete pod"):
        run = tester.rdmapkt("doctor --json", prefix=["/usr/bin/nsenter", "--net=/run/netns/pod"])
    assert_verdict(run, "host/no-gid")
    assert "another network namespace" in run.json["verdict"]["summary"]


@pytest.mark.parametrize("driver", ["verbs", pytest.param("af_packet", marks=pytest.mark.soak)])
def test_ping_to_a_second_port_of_this_host(tester, driver):
    with tester.changed("ip link set eth1 up; ip address add 192.0.2.33/24 dev eth1; "
                        "rdma link add rxe1 type rxe netdev eth1",
                        f"rdma link delete rxe1; {NO_SECOND_NIC}"):
        run = tester.rdmapkt("ping --json -c 1 -d rxe0 --driver", driver, "192.0.2.33")
    assert "192.0.2.33 is this host's own address, on eth1" in run.out
    assert not any(cause.startswith("wire/") for cause in run.causes)


@pytest.mark.soak
def test_a_job_in_a_pod_is_judged_from_outside(tester):
    pid = tester.run("chroot /host /usr/bin/unshare --net --mount /bin/sleep 600 >/dev/null 2>&1 & "
                     "echo $!").strip()
    try:
        wait_for(lambda: tester.run(f"grep sleep /proc/{pid}/comm || true"), "the job")
        root = tester.rdmapkt("doctor --json --pid", pid)
        nobody = tester.rdmapkt("doctor --json --pid", pid, prefix=inside.NOBODY)
    finally:
        tester.attempt(f"kill -9 {pid}")
    assert_verdict(root, "host/no-gid")
    assert "another network namespace" in root.json["verdict"]["summary"]
    assert_verdict(nobody, "ok")
    assert "routes and GIDs were not judged" in str(nobody.json["verdict"]["evidence"])
