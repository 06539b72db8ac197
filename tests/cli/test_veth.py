"""Two rdmapkts in two namespaces, and what they leave of the kernel's interface."""
import time

import pytest

from support import frames
from support.program import Running, assert_refused, assert_verdict, rdmapkt

TO_FAR = "-d v0 --client -E 02:00:00:00:00:02"


def pair(hosts, command, flags, client=TO_FAR, server=""):
    with Running(command, "--json -d v1 --server", server, inside=hosts.far) as far:
        far.await_text("Waiting")
        return rdmapkt(command, "--json", client, flags, inside=hosts.near), far.finish()


@pytest.mark.sampled(3)
@pytest.mark.parametrize("size", [64, 1518, 2066, 9018])
@pytest.mark.parametrize("command", ["lat", "bw"])
def test_raw_frames_between_client_and_server(veth, command, size):
    for run in pair(veth, command, f"-s {size} -n 500"):
        result = run.result
        assert (run.status, result["bytes"]) == (0, size)
        assert (result["sent"], result["received"], result["lost"]) == (500, 500, 0)


def test_the_frames_are_as_long_as_perftests(veth, tmp_path):
    pair(veth, "lat", f"-s 100 -n 5 --pcap {tmp_path}/p")
    probes = [frame for frame in frames.read_pcap(tmp_path / "p") if frame[14:18] == b"rpk\2"]
    assert [(len(frame), frame[12:14]) for frame in probes] == [(96, b"\x00\x52")] * 5


def test_macs_of_their_own(veth):
    near, far = pair(veth, "lat", "-B 02:00:00:00:00:0a", "-d v0 --client -E 02:00:00:00:00:0b",
                     "-B 02:00:00:00:00:0b")
    assert (near.result["received"], far.result["received"]) == (1000, 1000)


def test_the_server_is_found_by_route_and_arp(veth):
    near, _ = pair(veth, "lat", "", "--client 192.0.2.2")
    assert (near.status, near.json["setup"]["dest_mac"]) == (0, "02:00:00:00:00:02")


def test_an_address_with_a_label_is_the_kernels(veth):
    veth.far.run("ip address add 192.0.2.12/24 dev v1 label v1:1")
    with Running("serve -d v1 -D 100", inside=veth.far).await_text("Serving"):
        assert rdmapkt("ping -c 1 -W 5 192.0.2.12", inside=veth.near).status == 0


def test_a_static_neighbour_entry_stands_in_for_arp(veth):
    veth.near.run("ip neighbour add 192.0.2.9 lladdr 02:00:00:00:00:02 dev v0")
    assert pair(veth, "lat", "", "--client 192.0.2.9")[0].status == 0


def test_af_xdp(veth):
    veth.near.run("ip link set v0 mtu 1500")
    veth.far.run("ip link set v1 mtu 1500")
    near, _ = pair(veth, "lat", "--driver af_xdp")
    assert (near.status, near.result["received"], near.json["setup"]["driver"]) == (
        0, 1000, "af_xdp")
    assert all(line.startswith(("Port", "Local", "Peer")) for line in near.err.splitlines() if line)
    assert "xdp" not in veth.near.link("v0")


def test_af_packet_as_a_vdev_carries_jumbo_frames(veth):
    near, _ = pair(veth, "lat", "-s 9000 -n 10",
                   "--vdev net_af_packet0,iface=v0 --client -E 02:00:00:00:00:02")
    assert near.result["received"] == 10


@pytest.mark.sampled(3)
@pytest.mark.parametrize("op", ["write", "send", "read"])
def test_roce_against_serve_with_a_qp_by_hand(veth, op):
    qp = "--force --psn 0xfffff0 --rkey 7 --addr 0x1000"
    with Running("serve --json -d v1 192.0.2.1 --dqpn 21 --sqpn 22", qp, inside=veth.far) as far:
        far.await_text("Serving")
        near = rdmapkt(f"bw --json -d v0 192.0.2.2 --dqpn 22 --sqpn 21 --op {op} -s 9999 -n 50", qp,
                       inside=veth.near)
        served = far.interrupt()
    assert (near.status, near.result["received"], served.status) == (0, 50, 0)
    assert (served.json["qp"]["messages"], served.json["qp"]["bytes"]) == (50, 50 * 9999)


@pytest.mark.parametrize("ours", ["192.0.2.60", "2001:db8::60"])
def test_the_kernel_resolves_an_identity_of_our_own(veth, ours):
    veth.far.set_up("v1", "2001:db8::2/64")
    with Running("serve -d v0 -B 02:00:00:00:00:60 --sgid", ours, inside=veth.near) as server:
        server.await_text("Serving")
        veth.far.run("bash -c", [f"for i in $(seq 100); do echo >/dev/udp/{ours}/9; sleep 0.05; "
                                 f"ip neighbour show {ours} | grep lladdr && exit; done"])
    assert "02:00:00:00:00:60" in veth.far.run("ip neighbour show", ours)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("promiscuous", ["on", "off"])
@pytest.mark.parametrize("driver, mtu", [("af_packet", 9000), ("af_xdp", 3000)])
def test_the_kernels_interface_is_left_as_it_was(veth, driver, mtu, promiscuous):
    def state():
        return veth.near.link("v0"), veth.near.run("ip neighbour show nud permanent")

    veth.far.run("ip link set v1 mtu", mtu)
    veth.near.run("ip link set v0 promisc", promiscuous, "mtu", mtu)
    veth.near.run("ip neighbour add 192.0.2.9 lladdr 02:00:00:00:00:09 dev v0")
    before = state()
    with Running("serve -d v0 -B 02:00:00:00:00:60 --driver", driver, inside=veth.near) as server:
        server.await_text("Serving")
        assert state()[0]["promiscuity"] == before[0]["promiscuity"]
        server.interrupt()
    assert state() == before


@pytest.mark.parametrize("theirs, verdict", [("--psn 5000", "qp/psn-mismatch"),
                                             ("-m 1024", "mtu/pmtu-mismatch")])
def test_reads_against_a_qp_that_disagrees(veth, theirs, verdict):
    qp = "--dqpn 17 --force --rkey 7 --addr 0x1000"
    with Running("serve -d v1 192.0.2.1", qp, theirs, inside=veth.far) as far:
        far.await_text("Serving")
        assert_verdict(rdmapkt("diag --json -d v0 --op read 192.0.2.2", qp, inside=veth.near),
                       verdict)


def test_ctrl_c_while_connecting_is_no_fault(veth):
    with Running("lat --json --verbose -d v0 --peer perftest 192.0.2.77", inside=veth.near) as near:
        run = near.await_text("af_packet").interrupt()
    assert (run.status, run.causes) == (0, [])


def test_the_address_of_another_interface_is_not_taken_over(veth):
    veth.near.run("ip link add d0 up type veth peer name d1")
    veth.near.set_up("d0", "192.0.2.9/32")
    assert_refused(rdmapkt("lat -d v0 --client 192.0.2.2 --sgid 192.0.2.9", inside=veth.near),
                   "192.0.2.9", "-d d0")


@pytest.mark.soak
def test_a_slow_client_keeps_its_server(veth):
    for run in pair(veth, "lat", "-n 2 --rate_limit 0.17 --rate_units p"):
        assert (run.status, run.result["received"]) == (0, 2)


def test_no_server_is_a_result(veth):
    run = rdmapkt("lat --json --wait 1", TO_FAR, inside=veth.near)
    assert (run.status, run.causes, run.result["received"]) == (1, ["wire/unreachable"], 0)
    assert run.result["lost"] > 0 and run.result["rtt_ns"]["p50"] is None


def test_bw_does_not_claim_what_nobody_counted(veth):
    run = rdmapkt("bw --json --wait 0.2", TO_FAR, inside=veth.near)
    assert (run.status, run.result["sent"], run.result["lost"]) == (0, 1000, None)
    assert "uncounted" in run.topics


def test_no_client_is_a_result(veth):
    run = rdmapkt("lat --json -d v1 --server --wait 0.3", inside=veth.far)
    assert (run.status, run.causes, run.json["results"]) == (1, ["wire/unreachable"], [])


@pytest.mark.sampled(6)
@pytest.mark.parametrize("victim", ["server", "client"])
@pytest.mark.parametrize("command", ["lat", "bw"])
def test_an_end_that_goes_away_is_a_result(veth, command, victim):
    with Running(command, "--json -d v1 --server", inside=veth.far) as far:
        far.await_text("Waiting")
        with Running(command, "--json -D 3 -f 0", TO_FAR, inside=veth.near) as near:
            near.await_text("Peer")
            time.sleep(1)
            killed, left = (far, near) if victim == "server" else (near, far)
            killed.process.kill()
            run = left.finish()
    assert (run.status, run.causes) == (1, ["wire/unreachable"])
    assert run.result["sent"] > 0


def test_a_link_that_goes_down_is_the_hosts_fault(veth):
    with Running("serve -d v1", inside=veth.far) as far:
        far.await_text("Serving")
        with Running("lat --json -D 60 -f 0", TO_FAR, inside=veth.near) as near:
            near.await_text("Peer")
            time.sleep(0.5)
            veth.far.run("ip link set v1 down")
            run = near.finish()
    assert (run.status, run.causes) == (1, ["host/link-down"])


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_a_smaller_mtu_at_the_other_end_of_the_cable(veth, command):
    veth.far.run("ip link set v1 mtu 1500")
    near, far = pair(veth, command, "-s 4000")
    assert (far.result["bytes"], far.result["received"], far.causes) == (4000, 0, [])
    assert (near.status, near.causes) == (1, ["mtu/path-mtu"])


def test_a_full_receive_ring_is_not_called_wire_loss(veth):
    with Running("serve -d v1", inside=veth.far) as far:
        far.await_text("Serving")
        with Running("bw --json -D 2 -f 0 -s 64", TO_FAR, inside=veth.near) as near:
            near.await_text("Peer")
            time.sleep(0.3)
            far.pause(0.7)
            run = near.finish()
    assert 0 < run.result["lost"] <= run.result["peer_rx_dropped"]
    assert "rx-overrun" in run.topics and "loss" not in run.topics


def test_a_port_that_is_down(veth):
    veth.near.run("ip link set v0 down")
    run = rdmapkt("lat --json", TO_FAR, inside=veth.near)
    assert (run.status, run.causes) == (2, ["host/link-down"])


def test_without_the_capability(veth, ordinary):
    run = rdmapkt("lat --json", TO_FAR, inside=veth.near, **ordinary)
    assert (run.status, run.causes) == (2, ["host/no-capability"])
    assert "CAP_NET_RAW" in run.json["findings"][0]["summary"]


def test_cap_net_raw_is_all_that_af_packet_needs(veth, ordinary):
    ordinary["prefix"] += ["--inh-caps=+net_raw", "--ambient-caps=+net_raw"]
    with Running("serve -d v1", inside=veth.far) as far:
        far.await_text("Serving")
        run = rdmapkt("lat --json", TO_FAR, inside=veth.near, **ordinary)
    assert (run.status, run.result["received"]) == (0, 1000)


@pytest.mark.parametrize("flags, phrases", [
    (f"lat {TO_FAR} -s 9019", ["9019", "9000", "9018"]),
    ("lat -d v0 --client", ["-E"]),
    ("lat -d v9 --server", ["'v9'", "v0"]),
    ("lat -d v0 --server --driver native", ["PCI function"]),
    ("lat -d v0 --server --driver af_xdp", ["9000", "af_packet"]),
    ("lat -d v0 --peer perftest -x 1 192.0.2.2", ["-x 1", "--sgid"]),
    ("lat -d v0 --dqpn 5 --force 192.0.2.2", ["--rkey", "--addr"]),
    ("lat -d v0 --dqpn 5 --force -s 0 --sgid 2001:db8::1 192.0.2.2", ["2001:db8::1", "192.0.2.2"]),
    ("bw --vdev net_af_packet0,iface=v0 --open-loop", ["--peer"]),
    ("lat -d v0 --peer perftest 192.0.2.1", ["192.0.2.1 is this host"]),
    ("lat --client 192.0.2.1", ["192.0.2.1 is this host"]),
    ("lat --client 198.51.100.1", ["198.51.100.1", "-d"]),
])
def test_refusals_that_need_a_port(veth, flags, phrases):
    assert_refused(rdmapkt(flags, inside=veth.near), *phrases)


def test_a_path_mtu_that_the_port_cannot_carry(veth):
    veth.near.run("ip link set v0 mtu 1500")
    flags = "-d v0 --peer perftest -m 4096 192.0.2.2"
    assert_refused(rdmapkt("bw", flags, inside=veth.near), "-m 4096", "4160", "-m 1024")
    assert_verdict(rdmapkt("diag --json", flags, inside=veth.near), "mtu/local-mtu")


def test_a_port_without_an_address_needs_one(veth):
    veth.near.run("ip address flush dev v0")
    assert_refused(rdmapkt("lat -d v0 --peer perftest 192.0.2.2", inside=veth.near), "--sgid")


def test_an_unlimited_open_loop_needs_force_where_a_wire_may_be(veth):
    veth.near.run("ip link add br0 up type bridge")
    veth.near.run("ip link set v0 master br0")
    veth.near.set_up("br0", "192.0.2.3/24")
    assert_refused(rdmapkt("bw -d br0 --open-loop --peer perftest 192.0.2.2", inside=veth.near),
                   "--rate_limit", "--force")
