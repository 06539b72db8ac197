"""Identities, routers, VLANs and QPs named by hand, against the real peer."""
import re

import pytest

from guest import IPV4, IPV6, MAC
from support.program import Running, assert_refused, assert_verdict, rdmapkt


def lat(lab, options, address=IPV4, inside=None):
    with lab.guest.server("write", address=address) as server:
        run = rdmapkt(f"lat --json -d v0 -n 20 -u 17 -s 5000 --peer perftest:{server.port}",
                      f"--peer-host {IPV4}", address, options, inside=inside or lab.near)
    assert (run.status, run.result["received"]) == (0, 20)
    return run.json["setup"]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("ours, theirs", [("192.0.2.50", IPV4), ("2001:db8::50", IPV6)])
def test_an_identity_of_our_own_is_resolved_by_the_peer(lab, ours, theirs):
    lat(lab, f"--sgid {ours} -B 02:00:00:00:00:50", theirs)
    assert "02:00:00:00:00:50" in lab.guest.run(f"/usr/bin/ip neighbour show {ours}")


def test_another_mac_does_not_take_over_the_kernels_address(lab):
    lat(lab, "-B 02:00:00:00:00:51")
    assert "02:00:00:00:00:01" in lab.guest.run("/usr/bin/ip neighbour show 192.0.2.1")


@pytest.mark.parametrize("taken, theirs", [("192.0.2.254", IPV4), ("2001:db8::fe", IPV6)])
def test_an_address_that_another_host_has_is_refused(lab, taken, theirs):
    run = rdmapkt("lat -d v0 --peer perftest --sgid", taken, theirs, inside=lab.near)
    assert_refused(run, taken, "02:00:00:00:00:fe")


@pytest.mark.parametrize("address", [IPV4, IPV6])
def test_a_peer_behind_a_router_is_reached_through_the_gateways_mac(lab, address):
    assert lat(lab, "", address, lab.remote)["dest_mac"] == "02:00:00:00:01:fe"


def test_an_identity_of_our_own_behind_a_router(lab):
    setup = lat(lab, "--sgid 198.51.100.50 --gateway 198.51.100.254", inside=lab.remote)
    assert (setup["sgid"], setup["dest_mac"]) == ("198.51.100.50", "02:00:00:00:01:fe")


@pytest.mark.parametrize("command", ["lat", "bw --wait 0.2"])
def test_raw_frames_cross_a_router(lab, command):
    with Running("serve -d v0", inside=lab.near) as server:
        server.await_text("Serving")
        run = rdmapkt(command, "--json --client 192.0.2.1 -n 500", inside=lab.remote)
    assert (run.status, run.result["received"]) == (0, 500)


def test_the_peer_announces_its_gid_when_ours_is_ipv6(lab):
    with lab.guest.server("write", address=IPV6) as server:
        run = rdmapkt(f"lat --json -n 5 -u 17 --sgid 2001:db8::1 --peer perftest:{server.port}",
                      IPV4, inside=lab.near)
    assert (run.status, run.json["setup"]["dgid"]) == (0, IPV6)


def test_a_vlan(lab):
    lab.guest.run("/usr/bin/ip link add link eth0 name eth0.100 up type vlan id 100 && "
                  "/usr/bin/ip address add 203.0.113.2/24 dev eth0.100 && sleep 0.5")
    try:
        setup = lat(lab, "--vlan 100 --pcp 3 --sgid 203.0.113.1", "203.0.113.2")
    finally:
        lab.guest.run("/usr/bin/ip link delete eth0.100")
    assert (setup["vlan"], setup["dest_mac"]) == (100, MAC)


def test_the_kernel_sends_no_icmp_errors_for_the_answers(lab):
    with lab.switch.rules("iifname s0 icmp type destination-unreachable counter") as counted:
        lat(lab, "")
        assert counted() == [0]


@pytest.fixture
def idle_qp(lab):
    """The flags for a real QP that a slow lat holds open, and the PSN that it expects."""
    with lab.guest.server("write") as server, \
            Running(f"lat -d v0 --peer perftest:{server.port} --psn 0x100 --sqpn 0x4242 -u 19",
                    "-n 2 --rate_limit 0.01 --rate_units p", IPV4, inside=lab.near) as holder:
        holder.await_text("RoCEv2")
        log = lab.guest.run("sleep 0.5; /usr/bin/rdma res show qp")
        qpn = re.search(r"lqpn (\d+) rqpn 16962 ", log)[1]
        yield f"-d v0 --json --force --dqpn {qpn} --sqpn 0x4242 -s 0 {IPV4}", 0x101


def test_a_qp_by_hand(lab, idle_qp):
    flags, psn = idle_qp
    run = rdmapkt("lat -n 10 -u 17", flags, "--psn", psn, inside=lab.near)
    assert (run.status, run.result["received"]) == (0, 10)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("error", [-4000, -1, 1, 4000])
def test_a_qp_by_hand_tells_its_psn(lab, idle_qp, error):
    flags, psn = idle_qp
    run = rdmapkt("diag", flags, "--psn", (psn + error) % (1 << 24), inside=lab.near)
    assert_verdict(run, "qp/psn-mismatch")
    assert f"expects PSN 0x{psn:06x}" in run.json["verdict"]["summary"]
