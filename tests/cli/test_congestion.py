"""bw slows down when a Linux bridge marks its packets. tests/unit has the fairness of DCQCN."""
import re
import statistics

import pytest

from support import frames
from support.program import Running, assert_refused, rdmapkt

MARK_THERE = 'iifname "s0" ip ecn != not-ect ip ecn set ce'
MARK_BACK = 'iifname "s1" ip ecn != not-ect ip ecn set ce'
TO_FAR = "-d v0 192.0.2.2 -u 19"
LEAST_GBPS = 0.1


@pytest.fixture
def served(bridged):
    with Running("serve -d v1 -D 170", inside=bridged.far).await_text("Serving"):
        yield bridged


@pytest.mark.parametrize("op, rule", [("write", MARK_THERE), ("read", MARK_BACK)])
def test_endless_marks_hold_it_at_the_least_rate(served, op, rule):
    with served.switch.rules(rule):
        run = rdmapkt("bw --json -n 300 --op", op, TO_FAR, inside=served.near)
    assert (run.status, run.json["dcqcn"], run.result["lost"]) == (0, True, 0)
    assert run.result["rate_cuts"] > 10
    assert run.result["lowest_qp_gbps"] == pytest.approx(LEAST_GBPS)
    assert run.result["goodput_gbps"] < 4 * LEAST_GBPS  # the first window goes at once


def test_marked_responses_draw_our_cnps(served, tmp_path):
    with served.switch.rules(MARK_BACK):
        rdmapkt("bw -n 20 --op read", TO_FAR, "--pcap", tmp_path / "p", inside=served.near)
    cnps = [frame for frame in frames.read_pcap(tmp_path / "p") if frame[42:43] == b"\x81"]
    assert cnps and {frame[26:30] for frame in cnps} == {bytes([192, 0, 2, 1])}


def test_a_flag_turns_it_off(served):
    with served.switch.rules(MARK_THERE):
        run = rdmapkt("bw --json -n 50 --no-dcqcn", TO_FAR, inside=served.near)
    assert (run.status, run.json["dcqcn"]) == (0, False)
    assert (run.result["rate_cuts"], run.result["lowest_qp_gbps"]) == (0, None)
    assert run.result["cnps"] == run.result["packets"]


def test_without_congestion_it_neither_slows_nor_marks(served):
    run = rdmapkt("bw --json -n 50", TO_FAR, inside=served.near)
    assert (run.result["rate_cuts"], run.json["cnp_delay_ns"]["p50"]) == (0, None)
    assert run.json["peer_received"]["ce_marks"] == 0


def test_our_own_marks_are_left_out_of_the_figures(served):
    first_seven = "meta length > 4000 numgen inc mod 100 < 7 ip ecn set ce"
    with served.switch.rules(first_seven):
        run = rdmapkt("bw --json -n 100 -s 4096", TO_FAR, inside=served.near)
    got = run.json["peer_received"]
    assert (run.result["cnps"], got["packets"], got["ce_marks"], got["ecn"]) == (7, 100, 7, 2)
    assert run.json["cnp_delay_ns"]["p50"] > 0
    assert any(note["summary"].startswith("7 CNPs") for note in run.json["notes"])


def test_the_time_until_a_cnp_includes_the_queue_on_its_way(served):
    """A CNP of 74 bytes takes 15 ms through that shaper, once its bucket is empty."""
    served.switch.run("tc qdisc add dev s0 root tbf rate 40kbit burst 400 limit 100000")
    run = rdmapkt("bw --json -n 5 -s 64 --ecn 3", TO_FAR, inside=served.near)
    assert run.json["cnp_delay_ns"]["p90"] > 1e6


def test_the_text_has_the_cuts_the_rate_over_time_and_the_delay():
    out = " ".join(rdmapkt("bw --loopback --op write -n 100 -u 19 --inject cnp=100%").out.split())
    assert re.search(r"DCQCN It cut the rate \d+ times. The lowest rate of a QP was 0.1 Gb/s", out)
    assert re.search(r"Rate In steps of [\d.]+ \w+: [\d.e-]+, ", out)
    assert "a CE mark of ours drew its CNP in" in out


def test_raw_frames_have_no_cnps():
    assert_refused(rdmapkt("bw --loopback --no-dcqcn"), "--no-dcqcn", "RoCE")


@pytest.mark.soak
def test_the_rate_falls_while_the_switch_marks_and_then_recovers(served):
    with Running("bw --json -D 6 -f 0", TO_FAR, inside=served.near) as client:
        client.await_text(" 2 s ")
        with served.switch.rules(MARK_THERE):
            client.await_text(" 4 s ")
        series = client.finish().result["rate_over_time"]

    def during(start, end):
        step = series["interval_seconds"]
        return statistics.median(series["gbps"][round(start / step):round(end / step)])

    before, marked, after = during(0.5, 2), during(2.8, 4), during(4.8, 5.9)
    print(before, marked, after)
    assert marked < 1.5 * LEAST_GBPS and before > 10 * marked and after > 0.7 * before
