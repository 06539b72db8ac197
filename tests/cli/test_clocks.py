"""lat with the timestamps of the mock ConnectX. They show nothing about a real one."""
import json

import pytest

from support.program import Running, assert_refused, rdmapkt, stock_name

NEAR, FAR = "02:00:00:00:00:01", "02:00:00:00:00:02"
GIDS = ["fe80::ff:fe00:1", "192.0.2.1"]
RAW = f"-d mlx5_0 --timeout 10s --wait 30 -E {FAR}"
ROCE = "-d mlx5_0 -u 21 192.0.2.2"
TICK_NS = 6.4  # at the mock's usual 156.25 MHz


def connectx(hosts, roce=True):
    hosts.near.insert_card("eth0", NEAR, 9000, "192.0.2.1/24", roce=roce)
    return hosts.near.sysfs.nic("0000:03:00.0", "mlx5_0", "eth0", GIDS if roce else None)


def lat(hosts, *args, serve="", **card):
    with Running("serve -d v1 -D 170", serve, inside=hosts.far).await_text("Serving"):
        return rdmapkt("lat", *args, **hosts.near.under(**card))


def note(run, topic):
    (summary,) = [one["summary"] for one in run.json["notes"] if one["topic"] == topic]
    return summary


def assert_nic(result, samples):
    assert (result["clock"], result["nic_samples"], result["samples"]) == ("nic", samples, samples)
    assert result["nic_rtt_ns"]["mean"] + result["host_ns"]["mean"] == pytest.approx(
        result["rtt_ns"]["mean"])


def assert_software(run, *phrases):
    result = run.result
    assert (run.status, result["clock"], result["nic_samples"]) == (0, "software", 0)
    assert result["samples"] and result["rtt_ns"]["min"]
    assert {*result["nic_rtt_ns"].values(), *result["host_ns"].values()} == {None}
    assert all(phrase in note(run, "software-clock") for phrase in phrases)


def on_the_wire(host, way, length):
    """The kernel's time and the NIC's timestamp of each such frame."""
    lines = [line.split() for line in host.events("wire")]
    return [(int(ns), int(ticks)) for *kind, ns, ticks in lines if kind == [way, str(length)]]


# Lengths on the wire: of the frame that begins a round trip, and of the one that ends it.
@pytest.mark.sampled(4)
@pytest.mark.parametrize("roce, flags, clock, first, last", [
    (True, f"{RAW} -s 300", "", 296, 296),
    (True, f"{ROCE} -s 2500 -m 1024", "78125 78125 41", 1098, 62),
    (False, f"{ROCE} -s 2500 -m 1024 --op read", "1000000 1000000 48", 74, 514),
    (False, f"{RAW} -s 300 --driver af_packet", "", 296, 296),
    (True, f"{ROCE} -s 200 --op send --rate_limit 100 --rate_units p", "", 258, 62),
    (True, f"{RAW} -s 300 --rate_limit 100 --rate_units p", "", 296, 296)])
def test_the_nic_time_is_the_time_on_the_wire(carded, roce, flags, clock, first, last):
    connectx(carded, roce)
    run = lat(carded, "--json -n 20", flags, quirks="logs-wire", clock=clock)
    sent, answered = on_the_wire(carded.near, "out", first), on_the_wire(carded.near, "in", last)
    assert len(sent) == len(answered) == 20
    assert sent[0][1] > answered[0][1], "the clock must wrap within the first round trip"
    times = [end - start for (start, _), (end, _) in zip(sent, answered)]
    assert_nic(run.result, 20)
    for key, wanted in ("min", min(times)), ("max", max(times)), ("mean", sum(times) / 20):
        assert run.result["nic_rtt_ns"][key] == pytest.approx(wanted, abs=2 * TICK_NS + 1)
    assert not {"software-clock", "nic-samples"} & set(run.topics)


@pytest.mark.soak
def test_a_delay_in_the_host_and_one_in_the_network_are_told_apart(carded):
    """The mock takes 2 ms to send, and a frame of 1,000 bytes 8 ms through the shaper."""
    connectx(carded)
    carded.switch.run("tc qdisc add dev s1 root tbf rate 1mbit burst 1100 limit 100000")
    result = lat(carded, "--json -s 1000 -n 40 --burst_size 4", RAW, quirks="slow-to-send").result
    assert_nic(result, 40)
    assert result["host_ns"]["min"] >= 2e6 and result["nic_rtt_ns"]["max"] >= 4e6


@pytest.mark.sampled(3)
@pytest.mark.parametrize("flags", [
    "--timeout 20ms --rate_limit 2000 --rate_units p", "--timeout 20ms",
    "--timeout 20ms --burst_size 8 --reply_every 2"])
def test_raw_probes_are_matched_through_loss_duplicates_and_reordering(carded, flags):
    connectx(carded)
    faults = "--inject reverse-loss=5% --inject duplicate=20% --inject reorder=5%"
    run = lat(carded, "--json -n 160 -d mlx5_0 --wait 30 -E", FAR, flags, serve=faults)
    assert_nic(run.result, run.result["samples"])


@pytest.mark.soak
def test_messages_with_resends_are_left_out_and_counted(carded):
    connectx(carded)
    with carded.switch.rules("iifname s0 udp dport 4791 udp length 240 numgen inc mod 10 5 drop"):
        run = lat(carded, "--json -n 30 -s 200 -u 14 -d mlx5_0 192.0.2.2",
                  serve="--inject duplicate=20%")
    assert 0 < run.result["nic_samples"] < run.result["samples"]
    assert "needed resends" in note(run, "nic-samples")


@pytest.mark.soak
def test_the_answers_of_perftest_are_matched_by_their_order(carded):
    connectx(carded)
    with Running(["-c", PLAIN_SERVER], program="/usr/bin/python3", inside=carded.far) as far:
        far.await_text("ready")
        single, bursts, cramped = (
            rdmapkt("lat --json -n 20", RAW, flags, **carded.near.under())
            for flags in ("", "--burst_size 2 --reply_every 1", "--tcp -k 1 -K 1 " + SAME_IPS))
    assert_nic(single.result, single.result["samples"])
    assert_software(bursts, "which probe of a burst")
    assert_software(cramped, "larger -s")


SAME_IPS = "-j 192.0.2.7 -J 192.0.2.7"  # so that a frame is its own answer
PLAIN_SERVER = """import socket
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
    wire.bind(("v1", 3))
    print("ready", flush=True)
    for _ in range(1000):
        frame = wire.recv(2000)
        if frame[14:18] == b"rpk\\2":
            wire.send(frame[6:12] + frame[:6] + frame[12:14] + bytes(len(frame) - 14))
        elif frame[:6].hex() == "020000000002" and frame[23] == socket.IPPROTO_TCP:
            wire.send(frame[6:12] + frame[:6] + frame[12:])"""


def test_the_text_and_the_plot_show_both_clocks(carded, tmp_path):
    connectx(carded)
    out = lat(carded, "-n 20 --plot", tmp_path / "p.svg", RAW).out
    assert "\nNIC round trip " in out and "\nthis host's share " in out
    assert "clock of mlx5_0, at 156.25 MHz, for 20 of 20" in " ".join(out.split())
    plot = (tmp_path / "p.svg").read_text()
    assert "software and NIC clocks" in plot and "NIC's clock" in plot


@pytest.mark.soak
def test_a_sweep_has_nic_times_for_each_size(carded):
    connectx(carded)
    lines = [line.split() for line in lat(carded, "-a -n 5 --warmup 3", RAW).out.splitlines()]
    rows = [words for words in lines if words[1:3] == ["5", "0"]]
    assert len(rows) == 9 and all(len(row) == 14 and "-" not in row for row in rows)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("flags", [f"{ROCE} --load-size 1024", RAW])
def test_idle_and_loaded_probes_each_have_their_own(carded, flags):
    connectx(carded)
    result = lat(carded, "--json -n 20 --load 500 --rate_units p", flags).result
    assert_nic(result["idle"], 20)
    assert_nic(result, 20)


@pytest.mark.soak
def test_a_heavy_load_is_copied_only_on_request(carded):
    connectx(carded)
    flags = f"--json -n 20 --load 11000 --rate_units p --max-loss 100% {RAW}"
    assert_software(lat(carded, flags), "whole load", "--sniffer")
    assert carded.near.events("sniffer") == []
    assert lat(carded, flags, "--sniffer").result["idle"]["clock"] == "nic"


@pytest.mark.sampled(5)
@pytest.mark.parametrize("flags, card, phrase", [
    (ROCE, {"quirks": "real-time-only"}, "refused a queue with timestamps"),
    (RAW, {"clock": "156250 156250 0"}, "refused a queue with timestamps"),
    (ROCE, {"clock": "156250 0 63"}, "reports 0 kHz"),
    (f"{RAW} --rate_limit 10 --rate_units p", {"clock": "100000 200000 63"}, "ran slower"),
    (RAW, {"clock": "0 156250 63"}, "the same timestamp"),
    (RAW, {"clock": "1000000 1000 63"}, "longer time than the software clock"),
    (RAW, {"clock": "156250 156250 4"}, "wraps too soon"),
    (RAW, {"quirks": "sniffer-refused"}, "creating the flow failed"),
    (RAW, {"quirks": "sniffer-tx-only"}, "did not see both"),
    (f"{ROCE} --software-clock", {}, "Leave --software-clock out")])
def test_it_falls_back_to_software_and_says_why(carded, flags, card, phrase):
    connectx(carded)
    assert_software(lat(carded, "--json -n 20", flags, **card), phrase)


@pytest.mark.soak
def test_a_port_that_turns_busy_is_no_longer_copied(carded):
    connectx(carded)
    run = lat(carded, "--json -n 400", RAW, quirks="turns-busy")
    assert run.result["nic_samples"] < run.result["samples"] == 400
    assert "--sniffer" in note(run, "nic-samples")


@pytest.mark.soak
def test_a_busy_port_is_copied_only_on_request(carded):
    with carded.near.busy(connectx(carded)):
        assert_software(lat(carded, "--json -n 5", RAW), "frames a second", "--sniffer")
        assert carded.near.events("sniffer") == []
        assert_nic(lat(carded, "--json -n 5 --sniffer", RAW).result, 5)


@pytest.mark.soak
def test_a_sniffer_that_overflows_costs_only_timestamps(carded):
    connectx(carded, roce=False)
    run = lat(carded, "--json -n 2 -s 1M -m 256", ROCE)
    assert_software(run, "ran out of buffers")


@pytest.mark.soak
def test_the_sniffer_leaves_the_driver_its_locked_memory(carded):
    connectx(carded)
    first = "setpriv --bounding-set -ipc_lock prlimit --memlock=8388608".split()
    run = lat(carded, "--json -n 5 --driver af_packet", RAW, first=first)
    assert_software(run, "ulimit -l")


@pytest.mark.soak
def test_perftests_layout_copies_nothing_and_names_its_clock_on_request(carded):
    connectx(carded)
    with Running("serve -d v1 -D 170", inside=carded.far).await_text("Serving"):
        run = rdmapkt("--client -n 20 --verbose", RAW, program=stock_name("raw_ethernet_lat"),
                      **carded.near.under())
    assert "clock" not in run.out and "by the software clock" in run.err
    assert carded.near.events("sniffer") == []


def test_a_virtual_port_names_the_software_clock(tmp_path):
    assert_software(rdmapkt("lat --loopback --json -n 5 --warmup 0"), "virtual port", "ConnectX")
    run = rdmapkt("lat --loopback -n 5 --warmup 0 --plot", tmp_path / "p.svg")
    assert "All times are by the software clock." in run.out and "NIC round" not in run.out
    assert "; software clock;" in (tmp_path / "p.svg").read_text()
    assert_refused(rdmapkt("bw --loopback --sniffer"), "--sniffer")


@pytest.mark.soak
def test_a_baseline_shows_the_time_of_the_nic_without_judging_it(carded, tmp_path):
    connectx(carded)
    path = tmp_path / "before.json"
    times = {"rtt_ns": {"p50": 1e12, "p99": 1e12}, "nic_rtt_ns": {"p50": 1, "p99": 1}}
    path.write_text(json.dumps({"schema": 1, "command": "lat", "results": [{"bytes": 2, **times}]}))
    run = lat(carded, ROCE, "--json -n 5 --max-regression 10% --baseline", path)
    now = {figure["figure"]: figure["now"] for figure in run.json["baseline"]["figures"]}
    assert (run.status, now["nic_rtt_p50"]) == (0, run.result["nic_rtt_ns"]["p50"])
