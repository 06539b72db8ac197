"""lat and bw against the stock perftest servers on Linux's Soft-RoCE."""
import os
import re
import time

import pytest

from guest import IPV4, IPV6
from support.program import Running, rdmapkt

OPS = ["write", "send", "read"]
MIB = 1 << 20
NO_NAKS = {"rnr": 0, "sequence": 0, "invalid-request": 0, "remote-access": 0,
           "remote-operation": 0, "other": 0}
# An emulated guest on a busy host can stall for longer than the default timeout.
PATIENT = "-u 19"


def in_soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def peer(server, address=IPV4):
    """This perftest listens on IPv4 only."""
    return f"--json -d v0 --peer perftest:{server.port} --peer-host {IPV4} {address}"


def server_row(log):
    """The bytes and iterations that a server prints as its result."""
    return tuple(map(int, re.search(r"^ (\d+) +(\d+) +[\d.]+ ", log, re.M).groups()))


SIZES = [(0, 50), (1, 50), (4096, 50), (4097, 50), (MIB, 6)]


@pytest.mark.sampled(5)
@pytest.mark.parametrize("address, size, count", [
    *((IPV4, *each) for each in SIZES),
    *((IPV6, *each) if each[0] == 4097 else in_soak(IPV6, *each) for each in SIZES)])
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("command", ["lat", "bw"])
def test_messages_complete_and_the_server_exits_cleanly(lab, command, op, address, size, count):
    packets = count * max(1, -(-size // 4096))
    with lab.guest.server(op, f"-s {max(size, 1)} -n {count}", address) as server:
        before = lab.guest.counter("rcvd_pkts")
        run = rdmapkt(command, peer(server, address), PATIENT, f"--op {op} -s {size} -n {count}",
                      inside=lab.near)
        status, log = server.finish()
    result = run.result
    assert (run.status, run.causes, status) == (0, [], 0), log
    assert (result["bytes"], result["sent"], result["received"], result["lost"]) == (
        size, count, count, 0)
    assert (result["resends"], result["timeouts"], result["cnps"]) == (0, 0, 0)
    assert result["naks"] == NO_NAKS
    assert result["packets"] == (count if op == "read" else packets)
    assert result["read_responses"] == (packets if op == "read" else 0)
    assert (result["acks"] > 0) == (op != "read")
    assert lab.guest.counter("rcvd_pkts") - before == result["packets"]
    assert server_row(log) == (max(size, 1) if op == "send" else size, count)
    assert run.json["setup"]["dgid"] == address
    if command == "lat":
        times = result["rtt_ns"]
        assert 0 < times["min"] <= times["p50"] <= times["p99"] <= times["p999"] <= times["max"]
    else:
        assert result["goodput_gbps"] == pytest.approx(count * size * 8 / result["seconds"] / 1e9)


def test_the_defaults_fit_the_servers_defaults(lab):
    lab.guest.run("(timeout 100 ib_write_bw -F >/dev/null 2>&1; echo $? >/tmp/status) &")
    lab.guest.run("for i in $(seq 300); do grep -q ':4853 ' /proc/net/tcp && break; sleep .1; done")
    run = rdmapkt("lat --peer perftest", IPV4, inside=lab.near)
    assert run.status == 0
    assert "2 bytes: 1000 sent, 0 lost" in run.out
    assert "v0 (af_packet)" in run.out and "02:00:00:00:00:02 (ARP)" in run.out
    assert lab.guest.run("sleep 1; until [ -e /tmp/status ]; do sleep .1; done; cat /tmp/status"
                         ).strip() == "0"


@pytest.mark.soak
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("address, command, size, count", [
    (IPV4, "lat", 64, 200), in_soak(IPV4, "bw", 10000, 200), in_soak(IPV4, "bw", MIB, 5),
    in_soak(IPV6, "lat", 64, 200), (IPV6, "bw", 10000, 200), in_soak(IPV6, "bw", MIB, 5)])
def test_two_percent_loss_is_recovered_and_counted(lab, command, size, count, op, address):
    lose = "udp dport 4791 numgen inc mod 50 == 20 counter drop"
    with lab.guest.server(op, f"-s {size} -n {count}", address) as server, \
            lab.switch.rules(f"oifname tap0 {lose}", f"iifname tap0 {lose}") as dropped:
        run = rdmapkt(command, peer(server, address), f"-u 15 --op {op} -s {size} -n {count}",
                      inside=lab.near)
        lost_there, lost_back = dropped()
        status, log = server.finish()
    result = run.result
    assert (result["received"], result["lost"], status) == (count, 0, 0), log
    assert (run.status, run.causes) == ((1, ["wire/loss"]) if command == "lat" else (0, []))
    assert lost_there + lost_back > 0
    # The switch has counted the probes that explain the loss as well.
    probes_lost = sum(map(int, re.findall(r"(\d+) of \d+ frames of up to", run.out)))
    assert result["resends"] >= max(lost_there - probes_lost, 1)
    assert result["packets"] - result["resends"] >= count
    assert result["timeouts"] + result["naks"]["sequence"] + result["read_gaps"] > 0
    if command == "bw":
        assert result["read_gaps" if op == "read" else "resends"] > 0
    assert "resends" in run.topics


@pytest.mark.sampled(3)
@pytest.mark.parametrize("op", OPS)
def test_the_psn_wraps(lab, op):
    with lab.guest.server(op, "-s 10000 -n 20") as server:
        run = rdmapkt("bw", peer(server), PATIENT, f"--op {op} -s 10000 -n 20 --psn 0xffffe0",
                      inside=lab.near)
    assert (run.status, run.result["received"], run.result["resends"]) == (0, 20, 0)
    assert run.json["setup"]["qp"]["psn"] == 0xffffe0


@pytest.mark.parametrize("ours, theirs", [(256, 4096), (4096, 1024)])
def test_the_smaller_path_mtu_is_used(lab, ours, theirs):
    with lab.guest.server("write", f"-m {theirs}") as server:
        run = rdmapkt("bw", peer(server), PATIENT, f"-m {ours} -s 8192 -n 5", inside=lab.near)
    assert (run.status, run.result["packets"]) == (0, 5 * 8192 // min(ours, theirs))


def test_rnr_naks_are_waited_out(lab):
    with lab.guest.server("send", "-s 64 -n 300 -r 2") as server:
        run = rdmapkt("bw", peer(server), PATIENT, "--op send -s 64 -n 300", inside=lab.near)
        status, _ = server.finish()
    assert (run.status, run.result["received"], status) == (0, 300, 0)
    assert run.result["naks"]["rnr"] > 0


def test_a_peer_that_never_posts_a_receive(lab):
    with lab.guest.server("send", "-s 64 -n 5") as server:
        run = rdmapkt("lat", peer(server), PATIENT, "--op send -s 64 -n 50", inside=lab.near)
    assert (run.status, run.causes, run.result["lost"]) == (1, ["qp/rnr"], 1)


def test_a_send_server_that_wants_more_is_pointed_out(lab):
    with lab.guest.server("send", "-s 64 -n 500") as server:
        run = rdmapkt("lat", peer(server), PATIENT, "--op send -s 64 -n 10", inside=lab.near)
    assert (run.status, run.result["received"]) == (0, 10)
    assert "server-waiting" in run.topics


def test_a_fatal_nak_is_counted_by_kind(lab):
    with lab.guest.server("write") as server:
        run = rdmapkt("lat", peer(server), PATIENT, "--rkey 0xbad", inside=lab.near)
    assert (run.status, run.causes) == (1, ["qp/remote-access"])
    assert run.result["naks"] == NO_NAKS | {"remote-access": 1}


def test_an_open_loop_is_executed_by_the_real_responder(lab):
    with lab.guest.server("write") as server:
        run = rdmapkt("bw", peer(server), PATIENT, "--open-loop -s 10000 -n 100", inside=lab.near)
    assert (run.status, run.result["received"], run.result["packets"]) == (0, 100, 300)


@pytest.mark.soak
@pytest.mark.parametrize("op", OPS)
def test_a_failed_transfer_says_why(lab, op):
    with lab.guest.server(op) as server, lab.switch.rules("meta length > 1500 drop"):
        run = rdmapkt("bw --op", op, peer(server), inside=lab.near)
    assert (run.status, run.causes, run.result["received"]) == (1, ["mtu/path-mtu"], 0)
    assert run.result["timeouts"] == 8


@pytest.mark.soak
@pytest.mark.parametrize("command", ["lat", "bw --open-loop -s 64 --rate_limit 500 --rate_units p"])
def test_a_peer_that_goes_away_is_a_result(lab, command):
    with lab.guest.server("write") as server, \
            Running(command, peer(server), "-D 4 -f 0", inside=lab.near) as running:
        running.await_text("RoCEv2")
        time.sleep(1)
        server.kill()
        run = running.finish()
    assert (run.status, run.causes) == (1, ["qp/qp-silent"])
    assert run.result["received"] > 0 and run.result["lost"] > 0


def test_ctrl_c_reports_and_releases_the_server(lab):
    with lab.guest.server("write") as server, \
            Running("bw", peer(server), PATIENT, "-s 64 -D 100 -f 0", inside=lab.near) as running:
        running.await_text("RoCEv2")
        time.sleep(1)
        run = running.interrupt()
        status, log = server.finish()
    assert (run.status, status) == (0, 0), log
    assert server_row(log) == (64, run.result["received"])
    assert run.result["received"] > 0 and "interrupted" in run.topics


@pytest.mark.sampled(3)
@pytest.mark.parametrize("op", OPS)
def test_several_qps_over_two_cores(lab, op):
    with lab.guest.server(op, "-q 3 -s 5000 -n 40") as server:
        run = rdmapkt("bw", peer(server), PATIENT, f"--op {op} -q 3 -s 5000 -n 40", inside=lab.near)
        status, log = server.finish()
    assert (run.status, status) == (0, 0), log
    assert (run.result["received"], run.result["resends"]) == (120, 0)
    assert server_row(log) == (5000, 120)
    assert len(run.json["setup"]["cores"]) == min(3, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("ours, theirs", [(3, 2), (2, 3)])
def test_a_server_with_another_number_of_qps_is_named(lab, ours, theirs):
    with lab.guest.server("write", f"-q {theirs}") as server:
        run = rdmapkt("bw", peer(server), "-q", ours, inside=lab.near)
    assert run.causes == ["qp/exchange-failed"]
    assert "-q" in run.json["findings"][0]["evidence"][0]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("queues", [1, 2])
@pytest.mark.parametrize("op", OPS)
def test_both_directions(lab, op, queues):
    """The guest's own requester completes against our responder."""
    flags = f"-b -q {queues} -s 9000 -n 60 {PATIENT}"
    with lab.guest.server(op, flags) as server:
        run = rdmapkt("bw", peer(server), f"--op {op}", flags, inside=lab.near)
        status, log = server.finish()
    assert (run.status, status) == (0, 0), log
    assert (run.result["received"], run.result["reverse_received"]) == (60 * queues, 60 * queues)


@pytest.mark.soak
@pytest.mark.parametrize("op", ["write", in_soak("send"), in_soak("read")])
def test_all_sizes(lab, op):
    with lab.guest.server(op, "-a -n 5") as server:
        run = rdmapkt("bw", peer(server), PATIENT, f"--op {op} -a -n 5", inside=lab.near)
        status, log = server.finish()
    assert (run.status, status) == (0, 0), log
    assert [(result["bytes"], result["received"]) for result in run.json["results"]] == [
        (1 << power, 5) for power in range(1, 24)]


def test_ipv6_as_perftest_asks_for_it(lab):
    with lab.guest.server("write", address=IPV6) as server:
        run = rdmapkt(f"lat --json --peer perftest -p {server.port} --ipv6 -F -c RC -n 5", PATIENT,
                      "-d v0", IPV4, inside=lab.near)
    assert (run.status, run.json["setup"]["sgid"]) == (0, "2001:db8::1")
