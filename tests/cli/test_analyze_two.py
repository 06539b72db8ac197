"""analyze on two captures of a model requester and responder, one from each side of a fault."""
import itertools
import random
import subprocess

import pytest

from support import packets as p
from support import process
from support.captures import analyze, assert_undetermined, verdict_of
from support.packets import MS, SECOND, US, Way
from support.program import BUILD, assert_refused, assert_verdict, rdmapkt
from support.traffic import Traffic, above, after, every, merged, nothing

IPV6 = {"src": "2001:db8::1", "dst": "2001:db8::2"}


def both_ends(make):
    """`make` gives a list of Traffic. Faults have state, so it is called once for each end."""
    def run(at):
        connections = make()
        for traffic in connections:
            traffic.at = at
        return merged(*(traffic.run() for traffic in connections))
    return run("requester"), run("responder")


def shifted(records, by=3600 * SECOND, drift=0.0):
    return [(time + by + int(time * drift), frame) for time, frame in records]


def with_pings(records):
    def ping(number, time):
        message = bytes([8, 0, 0, 0, 0, 1, 0, number])
        return [(time, p.ethernet(p.ip_packet("192.0.2.1", "192.0.2.2", 1, message)))]
    return ping(1, -SECOND) + records + ping(2, 5 * SECOND)


@pytest.fixture
def compare(tmp_path):
    def run(a, b, *args, text=False, snap=65535):
        (tmp_path / "a").write_bytes(p.pcap(a))
        (tmp_path / "b").write_bytes(p.pcap(b, snap=snap))
        return rdmapkt("analyze", tmp_path / "a", tmp_path / "b", "" if text else "--json", *args)
    return run


def requests_of(run):
    (flow,) = [flow for flow in run.json["flows"] if flow["destination"]["qpn"] == 0x22]
    return flow


def rewriting(at, change):
    return lambda frame: frame[:at] + bytes([change(frame[at])]) + frame[at + 1:]


def eight_qps(fault, hit=(2, 5), dscp=0, **settings):
    return lambda: [
        Traffic(way=Way(dqpn=0x100 + n, sport=50000 + n, dscp=dscp * (n in hit), ident=5000 * n),
                back=Way(sport=50000 + n).back(dqpn=0x200 + n), psn=100000 * n, start=n * 10**4,
                **({"forward": fault()} if n in hit else {}), **settings)
        for n in range(8)]


@pytest.mark.parametrize("by, drift", [(0, 0), (3600 * SECOND, 1e-4), (-10**8 * SECOND, -1e-4)])
def test_a_healthy_path_is_ok_whatever_the_clocks_say(compare, by, drift):
    near, far = both_ends(lambda: [Traffic()])
    run = compare(near, shifted(far, by, drift))
    assert_verdict(run, "ok")
    assert run.json["overlap"]["roce_frames"] == len(near) == 120
    assert abs(run.json["overlap"]["clock_offset_ns"] - by) < MS
    assert [(flow["from"], flow["arrived"]) for flow in run.json["flows"]] == [("B", 60), ("A", 60)]


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("verb, side, addresses", [
    ("write", "forward", {}), ("send", "forward", IPV6), ("read", "reverse", IPV6)])
def test_every_lost_frame_is_counted(compare, verb, side, addresses, swapped):
    near, far = both_ends(lambda: [Traffic(verb, 3000, way=Way(**addresses), **{side: every(97)})])
    far = shifted(far, drift=1e-4)
    run = compare(far, near) if swapped else compare(near, far)
    assert_verdict(run, "wire/loss", confidence="proven", direction=side,
                   lost=abs(len(near) - len(far)), depends_on_size=False)
    assert run.causes == ["wire/loss"]
    assert requests_of(run)["from"] == "AB"[swapped]


@pytest.mark.parametrize("verb", ["write", "read"])
@pytest.mark.parametrize("point", [0, 1])
def test_frames_that_a_capture_missed_are_not_lost(compare, point, verb):
    captures = list(both_ends(lambda: [Traffic(verb, 3000)]))
    whole = len(captures[point])
    captures[point] = [record for index, record in enumerate(captures[point])
                       if index % 7 != 3 or not 20 < index < whole - 80]
    run = compare(*captures)
    assert_verdict(run, "ok")
    assert "missed" in run.topics
    counted = [flow["missed"] + flow["missed_at_first_point"] + flow["lost_or_missed"]
               for flow in run.json["flows"]]
    counted += [each["outside_overlap"] for each in run.json["captures"]]
    assert sum(counted) == whole - len(captures[point])


def test_loss_beyond_both_points_is_not_put_between_them(compare):
    near, _ = both_ends(lambda: [Traffic(messages=400, forward=every(37))])
    gappy = [record for index, record in enumerate(near) if index % 11 != 5]
    for second in near, gappy:
        run = compare(near, shifted(second))
        assert_verdict(run, "wire/loss", confidence="likely")
        assert "between A and B, on the way" not in run.json["verdict"]["summary"]


def test_lost_frames_and_missed_frames_are_told_apart(compare):
    near, far = both_ends(lambda: [Traffic(messages=3000, forward=every(97))])
    gappy = [record for index, record in enumerate(far) if index % 151 != 70]
    run = compare(near, shifted(gappy))
    assert_verdict(run, "wire/loss", confidence="proven")
    assert 0 <= requests_of(run)["lost"] - (len(near) - len(far)) <= 3
    assert run.json["captures"][1]["missed"] >= 0.9 * (len(far) - len(gappy))


def test_a_gap_of_the_capture_during_resends_is_not_put_between_the_points(compare):
    seen = Traffic(messages=600, window=32, forward=every(150)).run()
    nak = next(index for index, (_, frame) in enumerate(seen) if frame[54] == p.SEQUENCE)
    run = compare(seen, seen[:nak - 25] + seen[nak + 5:])
    assert "between A and B, on the way" not in run.json["verdict"]["summary"]


def outage(first, end):
    numbers = itertools.count()
    return lambda frame: None if first <= next(numbers) < end else frame


FAULTS_OUTSIDE = {
    "MTU": lambda: Traffic(size=4400, pmtu=4096, window=2, forward=above(1514)),
    "MTU, large frames only": lambda: Traffic(size=16384, pmtu=4096, window=1, forward=above(1514)),
    "MTU of responses": lambda: Traffic("read", 4400, pmtu=4096, window=2, reverse=above(1514)),
    "dead path": lambda: Traffic(size=2000, window=3, forward=after(6)),
    "ignored ACKs": lambda: Traffic(window=4, reverse=after(3), at="responder"),
    "loss": lambda: Traffic(messages=40, window=16, forward=every(19)),
    "lost responses": lambda: Traffic("read", 3000, 10, reverse=every(17), at="responder"),
}


def assert_gap_changes_nothing(compare, seen, first, frames):
    gappy = seen[:first] + seen[first + frames:]
    for captures in (seen, gappy), (gappy, seen):
        run = compare(*captures)
        assert "on the way from" not in run.json["verdict"]["summary"], (first, frames)
        assert run.causes == analyze(seen).causes, (first, frames)


@pytest.mark.parametrize("name, first", [
    ("MTU", 13), ("MTU, large frames only", 2), ("MTU, large frames only", 8), ("dead path", 13),
    ("ignored ACKs", 26), ("loss", 37), ("lost responses", 27)])
def test_a_gap_that_holds_only_resent_frames(compare, name, first):
    assert_gap_changes_nothing(compare, FAULTS_OUTSIDE[name]().run(), first, 6)


@pytest.mark.soak
@pytest.mark.parametrize("name", FAULTS_OUTSIDE)
def test_no_gap_moves_a_fault_between_the_points(compare, name):
    seen = FAULTS_OUTSIDE[name]().run()
    for frames in 2, 6, 14:
        for first in range(1, len(seen) - frames):
            assert_gap_changes_nothing(compare, seen, first, frames)


def test_frames_that_were_resent_anyway_are_lost_or_missed(compare):
    seen = FAULTS_OUTSIDE["MTU"]().run()
    run = compare(seen, seen[:13] + seen[19:])
    assert_verdict(run, "mtu/path-mtu", confidence="likely")
    assert (requests_of(run)["lost"], requests_of(run)["lost_or_missed"]) == (0, 6)
    assert "resent-anyway" in run.topics


def test_a_missed_first_frame_does_not_hide_a_small_mtu(compare):
    near, far = both_ends(lambda: [Traffic(size=4400, pmtu=4096, forward=above(1514))])
    assert_verdict(compare(with_pings(near[1:]), with_pings(far)), "mtu/path-mtu",
                   confidence="proven")


def test_an_outage_of_both_directions_is_proven(compare):
    """The last requests before it pass both points, and only their ACKs are lost."""
    def make():
        traffic = Traffic()
        traffic.forward = traffic.reverse = (
            lambda frame: None if 260 * US < traffic._now < 300 * MS else frame)
        return [traffic]

    near, far = both_ends(make)
    for captures in (near, shifted(far)), (shifted(far), near):
        assert_verdict(compare(*captures), "wire/outage", confidence="proven", direction="both")


def test_one_burst_of_loss_is_proven(compare):
    run = compare(*both_ends(lambda: [Traffic(forward=outage(18, 22))]))
    assert_verdict(run, "wire/loss", confidence="proven", lost=4)


@pytest.mark.parametrize("psn", [0x100, 0x400000])
def test_reads_in_both_directions_have_unrelated_psns(compare, psn):
    def make():
        return [Traffic("read", messages=200, psn=0x10000, forward=every(41)),
                Traffic("read", messages=200, psn=psn, way=Way().back(), back=Way(ident=9000))]

    near, far = make(), make()
    near[1].at = far[0].at = "responder"
    near, far = (merged(*(traffic.run() for traffic in each)) for each in (near, far))
    assert_verdict(compare(near, far), "wire/loss", confidence="proven", lost=len(near) - len(far))


def test_a_missed_frame_whose_ack_is_late_is_not_lost(compare):
    def lag():
        numbers = itertools.count(1)
        return lambda: 80 * MS if 20 <= next(numbers) < 28 else 0

    near, far = both_ends(lambda: [Traffic(reverse_lag=lag())])
    missed = [record for record in far if record[1][29] == 1][21:24]
    run = compare(near, [record for record in far if record not in missed])
    assert (run.causes, requests_of(run)["missed"]) == ([], 3)


def test_a_job_that_runs_twice_with_the_same_numbers(compare):
    first = both_ends(lambda: [Traffic()])
    second = both_ends(lambda: [Traffic(way=Way(sport=50001), start=SECOND)])
    run = compare(first[0] + second[0], second[1])
    assert (run.causes, run.json["overlap"]["roce_frames"]) == ([], 120)


def test_a_link_that_dies_before_the_large_frames_is_no_mtu(compare):
    way = Way()
    small = p.spaced([way.frame(p.WRITE, psn, 64) for psn in range(9)])
    rounds = [way.frame(p.WRITE, 9 + n % 2, 4096 if n % 2 else 64) for n in range(16)]
    run = compare(with_pings(small + p.spaced(rounds, 30 * MS, MS)), with_pings(small))
    assert_verdict(run, "wire/outage", confidence="likely")


def test_large_datagrams_that_vanish(compare):
    way = Way()
    near = p.spaced([way.frame(p.UD_SEND, n, 2000 if n % 2 else 64) for n in range(200)], MS)
    run = compare(near, [record for record in near if len(record[1]) < 1500])
    assert_verdict(run, "mtu/path-mtu", confidence="likely")


def test_ce_marks_that_are_erased(compare):
    near, far = both_ends(lambda: [Traffic()])
    mark = rewriting(15, lambda tos: tos | 3)
    run = compare([(time, mark(frame) if frame[29] == 1 else frame) for time, frame in near], far)
    assert_verdict(run, "wire/remarked", sent_ecn=3, arrived_ecn=2)
    assert "congestion/no-cnp" not in run.causes


def test_lost_acks_are_likely_loss(compare):
    run = compare(*both_ends(lambda: [Traffic(messages=205, reverse=every(10))]))
    assert_verdict(run, "wire/loss", confidence="likely", direction="reverse")


@pytest.mark.parametrize("verb, side", [("write", "forward"), ("read", "reverse")])
def test_a_small_mtu_is_proven(compare, verb, side):
    near, far = both_ends(lambda: [Traffic(verb, 4400, pmtu=4096, **{side: above(1514)})])
    run = compare(near, shifted(far))
    assert_verdict(run, "mtu/path-mtu", confidence="proven", direction=side)
    assert run.causes == ["mtu/path-mtu"]
    assert "missed" not in run.topics


def test_pings_are_no_control_for_a_small_mtu(compare):
    """They take another path, so a dead link would give the same captures."""
    near, far = both_ends(lambda: [Traffic(size=8192, pmtu=4096, forward=above(1514))])
    run = compare(with_pings(near), with_pings(far))
    assert_verdict(run, "mtu/path-mtu", confidence="likely")
    assert "a dead link would look the same" in " ".join(run.json["verdict"]["evidence"])


def test_a_small_mtu_on_some_paths_names_their_ports(compare):
    run = compare(*both_ends(eight_qps(lambda: above(1514), size=4400, pmtu=4096, messages=9)))
    assert_verdict(run, "mtu/path-mtu", confidence="proven", source_ports=[50002, 50005])


def test_loss_of_some_large_frames_depends_on_the_size(compare):
    def fault():
        lose = every(41)
        return lambda frame: lose(frame) if len(frame) > 1500 else frame

    run = compare(*both_ends(lambda: [Traffic("write", 4400, 900, 4096, forward=fault())]))
    assert_verdict(run, "wire/loss", confidence="proven", depends_on_size=True)


@pytest.mark.parametrize("fault", [lambda: nothing, lambda: every(19)])
def test_a_bad_path_names_its_ports(compare, fault):
    near, far = map(with_pings, both_ends(eight_qps(fault, messages=150)))
    assert_verdict(compare(near, far), "wire/bad-path", source_ports=[50002, 50005])


def test_loss_on_all_paths_names_no_port(compare):
    run = compare(*both_ends(eight_qps(lambda: every(53), hit=range(8))))
    assert_verdict(run, "wire/loss", confidence="proven")
    assert "source_ports" not in run.json["verdict"]


def test_a_dropped_class(compare):
    near, far = map(with_pings, both_ends(eight_qps(lambda: nothing, dscp=26)))
    run = compare(near, far)
    assert_verdict(run, "wire/class-drop")
    assert "DSCP 26" in run.json["verdict"]["summary"]


def test_an_outage_has_its_time(compare):
    near, far = both_ends(lambda: [Traffic(forward=outage(30, 62))])
    run = compare(near, shifted(far))
    assert_verdict(run, "wire/outage", confidence="proven", ended=True, lost=32,
                   started_at="2023-11-14T22:13:20.000Z")
    assert 0.2 < run.json["verdict"]["seconds"] < 0.21


def test_a_filter_needs_other_frames_to_show_that_both_were_capturing(compare):
    near, far = both_ends(lambda: [Traffic(forward=nothing)])
    assert_verdict(compare(with_pings(near), with_pings(far)), "wire/roce-filtered",
                   confidence="likely")
    assert_undetermined(compare(near, far), "no RoCE frame in common")


def test_a_nic_that_hides_roce_from_one_capture_is_no_loss(compare):
    near, _ = both_ends(lambda: [Traffic()])
    assert_undetermined(compare(with_pings(near), with_pings([])), "keep RoCE from tcpdump")


def test_a_capture_of_one_direction_is_no_loss_of_the_other(compare):
    near, far = both_ends(lambda: [Traffic(messages=2000)])
    run = compare(near, [record for record in far if record[1][29] == 1])
    assert (run.causes, "one-point" in run.topics) == ([], True)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("tos, arrived", [(0x02, (0, 2)), (0x68, (26, 0)), (0x20, (8, 0))])
def test_a_rewritten_class_is_proven(compare, tos, arrived, swapped):
    captures = both_ends(lambda: [Traffic(way=Way(dscp=26), forward=rewriting(15, lambda _: tos))])
    run = compare(*captures[::-1 if swapped else 1])
    assert_verdict(run, "wire/remarked", confidence="proven", direction="forward", sent_dscp=26,
                   sent_ecn=2, arrived_dscp=arrived[0], arrived_ecn=arrived[1])


def test_a_switch_may_choose_a_class_and_change_the_vlan(compare):
    near, far = both_ends(lambda: [Traffic(forward=rewriting(15, lambda tos: tos | 0x68))])
    tagged = [(time, frame[:12] + bytes.fromhex("81006064") + frame[12:]) for time, frame in far]
    run = compare(near, tagged)
    assert_verdict(run, "ok")
    assert "vlan" in run.topics
    changes = requests_of(run)["changes"]
    assert changes["vlan"] == {"frames": 60, "first_frame": 1, "sent": None, "arrived": 100}
    assert (changes["dscp"]["sent"], changes["dscp"]["arrived"]) == (0, 26)


@pytest.mark.parametrize("snap", [65535, 160])
def test_a_changed_payload_is_corruption(compare, snap):
    near, far = both_ends(lambda: [Traffic(forward=every(29, lambda frame: p.flipped(frame, 99)))])
    run = compare(near, far, snap=snap)
    assert_verdict(run, "wire/corruption", confidence="proven")
    assert run.causes == ["wire/corruption"]
    assert requests_of(run)["changes"]["payload"]["first_frame"] == [
        number for number, (_, frame) in enumerate(near, 1) if frame[29] == 1][28]


def test_a_shorter_snap_length_changes_nothing(compare):
    run = compare(*both_ends(lambda: [Traffic()]), snap=96)
    assert_verdict(run, "ok")
    assert requests_of(run)["changes"] == {}


@pytest.mark.parametrize("a, b", [(slice(0, 700), slice(300, None)), (slice(None), slice(401, 650)),
                                  (slice(333, None), slice(0, 777))])
def test_captures_that_overlap_in_part(compare, a, b):
    near, far = both_ends(lambda: [Traffic(messages=500, way=Way(**IPV6))])
    run = compare(near[a], shifted(far[b], -7 * SECOND))
    assert (run.causes, "overlap" in run.topics) == ([], True)
    assert [flow["lost"] + flow["missed"] + flow["lost_or_missed"]
            for flow in run.json["flows"]] == [0, 0]


@pytest.mark.parametrize("step", [-60 * SECOND, 60 * SECOND])
def test_a_clock_that_is_set_in_mid_capture(compare, step):
    near, far = both_ends(lambda: [Traffic(messages=300, forward=every(101))])
    run = compare(near, far[:250] + shifted(far[250:], step))
    assert_verdict(run, "wire/loss", confidence="proven", lost=len(near) - len(far))


def test_a_fault_of_the_qp_is_still_found(compare):
    way = Way()
    frames = [way.frame(p.WRITE, 5, 64), way.back().frame(p.ACK, 5, syndrome=p.ACCESS)]
    run = compare(p.spaced(frames, MS), p.spaced(frames, start=SECOND))
    assert_verdict(run, "qp/remote-access")
    assert len(run.causes) == 1


def test_the_text(compare):
    near, far = both_ends(lambda: [Traffic(way=Way(dscp=26), forward=every(29))])
    lost = len(near) - len(far)
    text = " ".join(compare(near, shifted(far, 2 * SECOND), text=True).out.split())
    for phrase in ("B's clock is about 2 s ahead of A's", "QP 0x000022, source port 49443",
                   f"Lost {lost} frames of 586 bytes with DSCP 26",
                   "between A and B, on the way from 192.0.2.1 to 192.0.2.2"):
        assert phrase in text


def test_what_is_refused(compare, tmp_path):
    near, far = both_ends(lambda: [Traffic()])
    assert_refused(compare(near, far, "--plot", tmp_path / "x.svg"), "take one capture")
    assert_refused(compare(near, far, "c.pcap"), "a third file")
    assert_refused(rdmapkt("analyze - -"), "named twice")
    assert_refused(rdmapkt("analyze", tmp_path / "a", f"{tmp_path}/./a"), "the same capture")
    assert_refused(rdmapkt("analyze", tmp_path / "a", tmp_path / "none"), "Cannot open")


@pytest.mark.soak
@pytest.mark.parametrize("clock", [0, -5000])
def test_an_overlap_that_begins_beyond_the_window(tmp_path, clock):
    """With the wrong clock, the capture that began later claims to be the earlier one."""
    for name, first, frames, seconds in ("a", 0, 700000, 0), ("b", 600000, 300000, clock):
        with (tmp_path / name).open("wb") as file:
            subprocess.run(process.words(BUILD / "tests/recorder", frames, 16, 0, first, seconds),
                           stdout=file, check=True)
    run = rdmapkt("analyze --json", tmp_path / "a", tmp_path / "b")
    assert run.json["overlap"]["roce_frames"] == 100000
    assert [each["outside_overlap"] for each in run.json["captures"]] == [600000, 200000]


@pytest.mark.parametrize("seeds", [
    range(25), pytest.param(range(25, 1500), marks=pytest.mark.soak)])
def test_random_mixes_prove_nothing_wrong(compare, seeds):
    for seed in seeds:
        dice = random.Random(seed)
        rate, gaps = dice.choice([0, 0, 0.01, 0.05]), dice.choice([0, 0, 0.02, 0.2])
        verb, side = dice.choice(["write", "send", "read"]), dice.choice(["forward", "reverse"])
        size, addresses = dice.choice([64, 3000, 9000]), dice.choice([{}, IPV6])
        dropped = []

        def make():
            own = random.Random(seed)

            def fault(frame):
                return frame if own.random() >= rate else dropped.append(frame)
            return [Traffic(verb, size, 80, 4096, way=Way(**addresses), **{side: fault})]

        captures = list(both_ends(make))
        gappy = dice.randrange(2)
        captures[gappy] = [record for record in captures[gappy] if dice.random() >= gaps]
        captures[1] = shifted(captures[1], dice.randrange(-10**13, 10**13), 5e-5)
        dice.shuffle(captures)
        run = compare(*captures)
        if not dropped:
            assert run.causes == [], seed
        elif run.json["verdict"]["confidence"] == "proven" and run.causes:
            assert (verdict_of(run), run.json["verdict"]["direction"]) == ("wire/loss", side), seed
        if not gaps:
            assert sum(flow["lost"] for flow in run.json["flows"]) <= len(dropped) // 2, seed
            assert run.causes or not dropped or {"unconfirmed", "overlap"} & set(run.topics), seed
