"""What lat and bw do beyond perftest."""
import os
import pty
import re
import subprocess
import time
from xml.etree import ElementTree

import pytest

from support import frames, process
from support.program import PROGRAM, Running, rdmapkt

TO_FAR = "-d v0 --client -E 02:00:00:00:00:02"
CORES = sorted(os.sched_getaffinity(0))
PROBES = "ether daddr 02:00:00:00:00:02 @ll,112,32 0x72706b02"
ECHOES = "@ll,112,32 0x72706b03"


def against_serve(hosts, *args):
    with Running("serve -d v1", inside=hosts.far) as far:
        far.await_text("Serving")
        return rdmapkt(*args, "--json", TO_FAR, inside=hosts.near)


def test_loss_is_placed_in_each_direction(bridged):
    with bridged.switch.rules(f"{PROBES} numgen inc mod 100 == 5 counter drop",
                              f"{ECHOES} numgen inc mod 200 == 50 counter drop") as dropped:
        run = against_serve(bridged, "lat --timeout 20ms")
        assert [run.result["lost_forward"], run.result["lost_reverse"]] == dropped() == [10, 5]
    assert (run.status, run.result["lost"], run.json["findings"][0]["direction"]) == (1, 15, "both")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("fault, key", [("duplicate=5%", "duplicated"),
                                        ("reorder=5%", "reordered")])
@pytest.mark.parametrize("command", ["lat --burst_size 32", "bw"])
def test_duplicates_and_reordering_are_counted_and_are_no_loss(command, fault, key):
    result = rdmapkt(command, "--loopback --json -n 6400 --inject", fault).result
    assert (result["received"], result["lost"]) == (6400, 0)
    assert {name for name in ("duplicated", "reordered") if result[name]} == {key}


def test_a_duplicate_that_is_echoed_counts_once():
    assert rdmapkt("lat --loopback --json --inject duplicate=100%").result["duplicated"] == 1000


def test_flows_across_the_roce_port():
    run = rdmapkt("lat --loopback --json -j 192.0.2.1 -J 192.0.2.2 -k 1 -K 4790 --flows 4 -s 256")
    assert (run.status, run.result["received"]) == (0, 1000)


def test_the_server_is_not_faster_than_its_client(veth):
    with Running("bw --json -d v1 --server", inside=veth.far) as far:
        far.await_text("Waiting")
        near = rdmapkt("bw --json -n 30", TO_FAR, inside=veth.near)
        assert 0 < far.finish().result["received_mpps"] <= near.result["offered_mpps"] * 1.000001


def test_a_server_yields_to_a_client_on_its_core(veth):
    """Otherwise each turn would cost it a whole time slice."""
    with Running("serve -d v1 --cores", CORES[0], inside=veth.far) as far:
        far.await_text("Serving")
        run = rdmapkt("lat --json --cores", CORES[0], TO_FAR, inside=veth.near)
        trace = subprocess.run(["timeout", "1", "strace", "-e", "trace=sched_yield", "-p",
                                str(far.process.pid)], capture_output=True, text=True, timeout=30)
    assert (run.result["received"], "shared-core" in run.topics) == (1000, True)
    assert "sched_yield()" in trace.stderr


def test_a_timed_run_sends_only_whole_intervals():
    run = rdmapkt("bw --loopback --json --rate_limit 100 --rate_units p -D 1 --burst_size 64")
    assert run.result["sent"] == 64


def test_a_margin_passes_no_threshold():
    with Running("lat --loopback --json -D 100 --max-rtt-p99 10s") as running:
        running.await_text("Peer")
        time.sleep(0.3)
        run = running.interrupt()
    assert (run.status, run.json["thresholds"][0]["measured"]) == (1, None)


def stalled_server(hosts, flags):
    with Running("serve -d v1", inside=hosts.far) as far:
        far.await_text("Serving")
        with Running("lat --json -D 2 -f 0", flags, TO_FAR, inside=hosts.near) as near:
            near.await_text("Peer")
            time.sleep(0.5)
            far.pause(0.5)
            return near.finish()


def test_a_late_probe_is_not_a_lost_one(veth):
    run = stalled_server(veth, "--timeout 50ms")
    assert (run.status, run.result["lost"]) == (0, 0)
    assert run.result["late"] > 0 and run.result["rtt_ns"]["max"] > 400e6


def test_a_paced_run_does_not_hide_a_stall(veth):
    """A quarter of the run is stalled, so a tenth of the probes must show it."""
    result = stalled_server(veth, "--rate_limit 1000 --rate_units p").result
    assert result["rtt_ns"]["p90"] > 100e6 and result["sent"] > 1000


def test_a_paced_run_shows_our_own_stall_too():
    with Running("lat --loopback --json --op write -D 2 -f 0 --rate_limit 1000 --rate_units p",
                 "-u 20") as running:
        running.await_text("RoCEv2")
        time.sleep(0.5)
        running.pause(0.5)
        assert running.finish().result["rtt_ns"]["p90"] > 100e6


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_the_client_may_start_first(veth, command):
    with Running(command, "--json --wait 30", TO_FAR, inside=veth.near) as near:
        near.await_text("Peer")
        time.sleep(1.2)
        far = rdmapkt(command, "--json -d v1 --server", inside=veth.far)
        for run in near.finish(), far:
            assert (run.status, run.result["sent"], run.result["received"]) == (0, 1000, 1000)


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_a_sweep_finds_the_size_that_never_returns(bridged, command):
    with bridged.switch.mtu("s1", 1500):
        run = against_serve(bridged, command, "-a -n 50")
    assert [(result["bytes"], result["received"]) for result in run.json["results"]] == [
        (64, 50), (128, 50), (256, 50), (512, 50), (1024, 50), (2048, 0)]
    assert (run.status, run.causes) == (1, ["mtu/path-mtu"])
    assert "2048 bytes vanish" in run.json["findings"][0]["summary"]
    assert "1024 bytes pass" in run.json["findings"][0]["summary"]


def test_a_timed_run_has_percentiles_and_halves():
    result = rdmapkt("lat --loopback --json -D 0.5").result
    ladder = [result["rtt_ns"][key]
              for key in "min p50 p90 p99 p999 p9999 p99999 max".split()]
    assert ladder == sorted(ladder) and result["samples"] == result["sent"] > 0
    assert result["half_rtt_ns"] == pytest.approx(
        {key: value / 2 for key, value in result["rtt_ns"].items()})


def stamps(path, kind):
    return [frame[18:22] for frame in frames.read_pcap(path) if frame[14:18] == b"rpk" + kind]


def test_the_warm_up_is_sent_and_not_counted(tmp_path):
    run = rdmapkt("lat --loopback --json -n 7 --warmup 5 --pcap", tmp_path / "p")
    assert [run == bytes(4) for run in stamps(tmp_path / "p", b"\2")] == [True] * 5 + [False] * 7
    assert (run.result["sent"], run.result["samples"]) == (7, 7)


def test_bursts_time_every_nth_frame(tmp_path):
    run = rdmapkt("lat --loopback --json -n 1000 --burst_size 100 --reply_every 10 --warmup 0",
                  "--pcap", tmp_path / "p")
    assert [len(stamps(tmp_path / "p", kind)) for kind in (b"\1", b"\2", b"\3")] == [900, 100, 100]
    assert (run.status, run.result["samples"]) == (0, 100)


def test_the_gap_is_waited_and_not_measured():
    result = rdmapkt("lat --loopback --json -n 5 --latency_gap 200000").result
    assert result["seconds"] >= 0.8 and result["rtt_ns"]["min"] < 200e6


@pytest.mark.parametrize("flags, per_second", [
    ("--rate_limit 1000 --rate_units p", 1000),
    ("--rate_limit 0.008 -s 1000", 1000),
    ("--rate_limit 2 --rate_units M -s 1024 --op write -q 2", 2048),
    ("--rate_limit 1000 --rate_units p --open-loop -s 5000 --burst_size 10", 1000),
])
def test_a_rate_limit_is_never_exceeded(flags, per_second):
    """That it is also reached is for the benchmark to show."""
    result = rdmapkt("bw --loopback --json -n 200 -u 19", flags).result
    assert result["lost"] == 0 and result["sent"] / result["seconds"] <= per_second * 1.0001


@pytest.mark.sampled(2)
@pytest.mark.parametrize("op", ["raw", "write", "send", "read"])
def test_both_directions_with_several_queues(op):
    result = rdmapkt(f"bw --loopback --json -u 19 -b -q 3 -n 500 -s 1000 --op {op}").result
    assert (result["received"], result["reverse_received"]) == (1500, 1500)


def test_queues_are_spread_over_the_cores(veth):
    cores = ",".join(map(str, CORES[:2]))
    with Running("bw --json -d v1 --server", inside=veth.far) as far:
        far.await_text("Waiting")
        near = rdmapkt("bw --json -q 3 -n 300 --cores", cores, TO_FAR, inside=veth.near)
        for run in near, far.finish():
            assert (run.status, run.result["sent"], run.result["received"]) == (0, 900, 900)
    assert near.json["setup"]["cores"] == CORES[:2]


def test_a_line_a_second_with_both_rates():
    run = rdmapkt("bw --loopback -D 2.5 -s 1000 --rate_limit 1000 --rate_units p")
    line = r"^ +(\d) s +offered +([\d.]+) Mpps.* received +([\d.]+) Mpps"
    lines = re.findall(line, run.out, re.M)
    assert [second for second, _, _ in lines] == ["1", "2"]
    assert all(offered == received and float(offered) > 0 for _, offered, received in lines)


def test_endless_runs_give_a_result_a_period():
    with Running("bw --loopback --run_infinitely -D 0.2 --output=message_rate") as running:
        running.await_lines(3)
        run = running.interrupt()
    assert run.status == 0 and len([float(line) for line in run.out.split()]) >= 3


@pytest.mark.sampled(2)
@pytest.mark.parametrize("args, met", [
    ("lat --max-rtt-p99 10s", True), ("lat --max-rtt-p99 1ns", False),
    ("lat -n 200 --timeout 5ms --inject loss=5% --max-loss 20%", True),
    ("lat -n 200 --timeout 5ms --inject loss=5% --max-loss 1%", False),
    ("bw --inject loss=5% --max-loss 20%", True), ("bw --inject loss=5% --max-loss 0", False),
    ("bw --op write -n 50 --inject loss=5% --max-loss 1%", False),
    ("bw --limit_bw 0.001", True), ("bw --limit_bw 5000 --report_gbits", False),
    ("bw --op write -n 5 -y 5000", False),
])
def test_thresholds_decide_the_status(args, met):
    run = rdmapkt(args, "--loopback --json")
    (threshold,) = run.json["thresholds"]
    assert (run.status, threshold["met"], run.causes) == (0 if met else 1, met, [])
    assert ("Passed" if met else "FAILED") in rdmapkt(args, "--loopback").out


def test_loss_that_nobody_counted_does_not_pass():
    run = rdmapkt("bw --vdev net_null0 --json --max-loss 100%")
    assert (run.status, run.json["thresholds"][0]["measured"]) == (1, None)


def test_host_noise_is_pointed_out():
    rival = process.start("taskset -c", CORES[0], "timeout 60 sh -c", ["while :; do :; done"])
    try:
        run = rdmapkt("lat --loopback --json -D 0.5 --cores", ",".join(map(str, CORES[:2])))
    finally:
        rival.terminate()
        rival.wait()
    with open("/sys/devices/system/cpu/isolated") as isolated:
        assert "not-isolated" in run.topics or isolated.read().strip()
    assert run.result["preemptions"] > 0 and "preempted" in run.topics


@pytest.mark.optimised  # a sanitizer replaces mlockall() with a call that does nothing
def test_the_loop_is_pinned_and_its_memory_locked(root):
    with Running("lat --loopback --json -D 60 -f 0 --cores", CORES[-1]) as running:
        running.await_text("Peer")
        with open(f"/proc/{running.process.pid}/status") as file:
            status = file.read()
        setup = running.interrupt().json["setup"]
    assert f"Cpus_allowed_list:\t{CORES[-1]}\n" in status
    assert setup["memory_locked"]
    assert int(re.search(r"VmLck:\s+(\d+)", status)[1]) > 0


def test_the_terminal_gets_progress_and_a_histogram():
    ours, theirs = pty.openpty()
    run = subprocess.run([PROGRAM, "lat", "--loopback", "-D", "1.5"], stdout=subprocess.PIPE,
                         stderr=theirs, text=True, timeout=60)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"Measuring 64 bytes: \d+ done, \d+%\r\033\[K", shown)
    rows = re.findall(r"^  up to +[\d.]+ +(\d+)", run.stdout, re.M)
    assert sum(map(int, rows)) == int(re.search(r"(\d+) sent", run.stdout)[1])


@pytest.mark.parametrize("args, words, curves", [
    ("lat", ["Distribution", "Tail", "99%", "round trip [us]"], 2),
    ("lat -a -n 50", ["by size", "p50", "p99", "1K"], 3),
    ("bw -D 0.3", ["over time", "Gb/s", "offered"], 2),
    ("bw -a --op read -n 5", ["Throughput", "Mpps", "2M"], 4),
    ("lat -n 1", ["Distribution"], 2),
    ("lat --inject loss=100% --wait 0", ["1 lost"], 0),
])
def test_plots(tmp_path, args, words, curves):
    rdmapkt(args, "--loopback --plot", tmp_path / "plot.svg")
    svg = ElementTree.parse(tmp_path / "plot.svg").getroot()
    text = " ".join(svg.itertext())
    assert all(word in text for word in words)
    lines = [line.get("points") for line in svg.findall("{*}polyline")]
    assert len(lines) == curves
    for x, y in (point.split(",") for line in lines for point in line.split()):
        assert 0 <= float(x) <= 1000 and 0 <= float(y) <= 460
