"""What analyze finds in made-up traffic. tests/lab/test_captures.py has real QPs."""
import dataclasses
import xml.etree.ElementTree

import pytest

from support import packets as p
from support.captures import analyze, assert_found, assert_undetermined, verdict_of
from support.packets import MS, SECOND, US, Way
from support.traffic import Traffic, above, every, from_host, merged, nothing

ENDS = pytest.mark.parametrize("at", ["requester", "responder"])


def damage(frame):
    return p.flipped(frame, -5)


def second(sport=0xc456, **changes):
    """Another connection between the same hosts."""
    way = Way(dqpn=0x23, sport=sport, **changes)
    return {"way": way, "back": way.back(0x12), "psn": 0x4000}


def test_the_figures_of_a_connection():
    records = Traffic(size=2500, way=Way(dscp=26, ttl=63), window=1, messages=40).run()
    run = assert_found(records, "ok")
    (connection,) = run.json["connections"]
    end = connection["requester"]
    assert (connection["roce_version"], connection["gid_scope"]) == (2, "IPv4")
    assert (end["qpn"], connection["responder"]["qpn"]) == (0x11, 0x22)
    assert [end[key] for key in ("messages", "bytes", "acks", "pmtu_bytes", "dscp", "hop_limit")
            ] == [40, 100000, 40, 1024, 26, 63]
    assert end["ack_time_ns"] == {"samples": 40, "min": 101 * US, "mean": 101 * US, "max": 101 * US}
    assert end["goodput_gbps"] == pytest.approx(800000 / (records[-1][0] - records[0][0]))
    assert run.topics == []


def test_reads_take_a_psn_for_each_response():
    run = assert_found(Traffic("read", 5000, window=3).run(), "ok")  # and one half done
    end = run.json["connections"][0]["requester"]
    assert [end[key] for key in ("messages", "bytes", "gaps", "resends", "outstanding_reads")
            ] == [60, 300000, 0, 0, 4]


@ENDS
@pytest.mark.parametrize("verb", ["write", "read"])
def test_loss_and_its_direction(at, verb):
    assert_found(Traffic(verb, 3000, forward=every(17), at=at).run(), "wire/loss",
                 direction="forward")
    assert_found(Traffic(verb, 3000, reverse=every(17), at=at, window=1).run(), "wire/loss",
                 direction="unknown" if (at, verb) == ("requester", "write") else "reverse")


def test_one_loss_is_a_note():
    assert assert_found(Traffic(forward=every(50)).run(), "ok").topics == ["loss"]


def test_a_timeout_that_is_too_short_is_no_loss():
    run = assert_found(Traffic(delay=2 * MS, timeout=3 * MS, window=2).run(), "ok")
    assert run.topics == ["early-resends"]


def test_loss_in_one_class_only():
    lossy = Traffic(forward=every(17)).run()
    run = assert_found(merged(lossy, Traffic(**second(dscp=26)).run()), "wire/class-drop")
    assert "DSCP 0 are lost, and none with DSCP 26" in run.json["verdict"]["summary"]
    assert_found(merged(lossy, Traffic(**second(dscp=26), forward=every(19)).run()), "wire/loss")
    assert_found(merged(lossy, Traffic(**second(dscp=26), messages=3).run()), "wire/loss")


def test_silence_beside_a_connection_that_works():
    dead = Traffic(forward=nothing).run()
    assert_found(merged(dead, Traffic(**second(dscp=26)).run()), "wire/class-drop")
    assert_found(merged(dead, Traffic(**second()).run()), "wire/bad-path")
    assert_found(merged(dead, Traffic(**second(sport=Way().sport)).run()), "qp/qp-silent")
    assert_undetermined(analyze(dead), "a filter", "rdmapkt diag")


@ENDS
@pytest.mark.parametrize("verb, way", [("write", "forward"), ("read", "reverse")])
def test_an_mtu_hole(at, verb, way):
    records = Traffic(verb, 4400, pmtu=4096, at=at, **{way: above(1518)}).run()
    assert_found(records, "mtu/path-mtu", direction=way)


def test_the_mtu_that_reads_need_follows_from_their_responses():
    records = Traffic("read", 4400, pmtu=2048, at="responder", reverse=above(1518)).run()
    assert " 2112 " in assert_found(records, "mtu/path-mtu").json["verdict"]["next_step"]


def test_an_mtu_hole_needs_a_smaller_frame_that_passed():
    large = Traffic(size=8192, pmtu=4096, forward=above(1518), start=MS).run()
    assert_undetermined(analyze(large), "small MTU")
    assert_found(merged(large, Traffic(**second()).run()), "mtu/path-mtu", confidence="likely")
    assert_found(merged(large, Traffic(size=8192, pmtu=4096, **second()).run()), "wire/bad-path")


@pytest.mark.parametrize("way, verdict", [
    (Way(ttl=1), "wire/ttl-expired"), (Way("fe80::1", "fe80::2"), "host/gid-mismatch"),
    (Way("2001:db8::1", "2001:db8::2", rocev1=True), "host/gid-mismatch")])
def test_the_applications_own_settings(way, verdict):
    assert_found(Traffic(way=way, forward=nothing).run(), verdict, confidence="likely")
    assert len(assert_found(Traffic(way=way).run(), "ok").topics) == 1


def test_answers_with_a_hop_limit_of_1():
    records = Traffic(back=Way().back(ttl=1), reverse=nothing, at="responder").run()
    assert "answers" in assert_found(records, "wire/ttl-expired").json["verdict"]["summary"]


@pytest.mark.parametrize("kind, code, verdict, keys", [
    (11, 0, "wire/ttl-expired", {"confidence": "proven"}), (3, 1, "wire/unreachable", {}),
    (3, 13, "wire/roce-filtered", {}), (3, 3, "qp/no-roce-stack", {"confidence": "likely"}),
    (3, 4, "mtu/path-mtu", {"largest_frame_bytes": 2014, "roce_mtu": 1024})])
def test_icmp_errors(kind, code, verdict, keys):
    records = Traffic(size=4096, pmtu=4096, forward=nothing).run()
    error = (30 * US, p.icmp_error(records[0][1], kind, code, 2000))
    assert_found(merged(records, [error]), verdict, **keys)


def test_the_errors_that_a_trace_has_drawn_do_not_explain_a_stuck_qp():
    probes = [Way(ttl=ttl).cm(p.REQ, number, port=0) for number, ttl in enumerate([64, 64, 1])]
    answers = [Way().back().cm(p.REJ, number, reason=8) for number in range(2)]
    trace = p.spaced([*probes, *answers, p.icmp_error(probes[-1], 11, 0)])
    stuck = Traffic(forward=nothing, start=MS).run()
    assert_found(merged(trace, stuck), "qp/qp-silent")


@pytest.mark.parametrize("syndrome, verdict", [
    (p.INVALID, "qp/invalid-request"), (p.ACCESS, "qp/remote-access"),
    (p.OPERATION, "qp/remote-operation")])
def test_fatal_naks(syndrome, verdict):
    frames = [Way().frame(p.WRITE, 9, 64), Way().back().frame(p.ACK, 9, syndrome=syndrome)]
    run = assert_found(p.spaced(frames), verdict, frames=[1, 2])
    assert "rkey 0x1234" in run.out
    assert run.json["connections"][0]["requester"]["goodput_gbps"] == 0
    assert_found(p.spaced(frames[1:]), verdict)


def test_two_path_mtus():
    way, back = Way(), Way().back()
    sends = [way.frame(p.SEND_FIRST, 1, 1024), way.frame(p.SEND_LAST, 2, 4), back.frame(p.ACK, 2),
             back.frame(p.SEND_FIRST, 70, 4096), way.frame(p.ACK, 70, syndrome=p.INVALID)]
    assert_found(p.spaced(sends), "mtu/pmtu-mismatch", confidence="proven")
    writes = [way.frame(p.WRITE, 1, 64), back.frame(p.ACK, 1),
              way.frame(p.WRITE_FIRST, 2, 1024, length=8192), back.frame(p.ACK, 2, 0, p.INVALID)]
    assert_found(p.spaced(writes), "mtu/pmtu-mismatch", confidence="likely")
    fits_any = [way.frame(p.WRITE, 1, 0), back.frame(p.ACK, 1),
                way.frame(p.WRITE, 2, 256), back.frame(p.ACK, 2, 0, p.INVALID)]
    assert_found(p.spaced(fits_any), "qp/invalid-request")
    reads = [way.frame(p.READ, 8 * index, length=8192) for index in range(4)]
    assert_found(p.spaced(reads + [back.frame(p.RESPONSE_FIRST, 0, 4096)]), "mtu/pmtu-mismatch")


@pytest.mark.parametrize("psn, syndrome", [(0x123456, p.SEQUENCE), (0x2000, 0x1f)])
def test_a_wrong_first_psn(psn, syndrome):
    answer = (200 * US, Way().back().frame(p.ACK, psn, syndrome=syndrome))
    assert_found(merged(Traffic(forward=nothing).run(), [answer]), "qp/psn-mismatch")


def not_ready(times, messages=200):
    way, back, frames = Way(counts=False), Way(counts=False).back(), []
    for psn in range(messages):
        for _ in range(times(psn)):
            frames += [way.frame(p.SEND, psn, 64), back.frame(p.ACK, psn, syndrome=p.RNR),
                       back.frame(p.ACK, psn, syndrome=p.SEQUENCE)]
        frames += [way.frame(p.SEND, psn, 64), back.frame(p.ACK, psn)]
    return p.spaced(frames)


def test_rnr_is_a_note_until_it_is_common_or_final():
    assert assert_found(not_ready(lambda psn: psn % 50 == 9), "ok").topics == ["rnr"]
    assert_found(not_ready(lambda psn: psn % 5 == 0), "qp/rnr")
    assert_found(not_ready(lambda psn: 4, 1)[:-2], "qp/rnr")
    assert_undetermined(analyze(not_ready(lambda psn: 1, 1)[:-2]), "RNR NAK")


def test_the_connection_manager():
    way, back = Way(), Way().back()
    refused = [way.cm(p.REQ, 1, 0x11), back.cm(p.REJ, 1, reason=28)]
    assert "refused by the application" in assert_found(p.spaced(refused), "qp/cm-rejected").out
    accepted = p.spaced(refused + [way.cm(p.REQ, 2, 0x11), back.cm(p.REP, 2, 0x22)])
    assert assert_found(accepted + Traffic(start=MS).run(), "ok").topics == ["cm-rejected"]
    pings = p.spaced([way.cm(p.REQ, 1, port=0), back.cm(p.REJ, 1, reason=8)])
    assert assert_found(pings + Traffic(start=MS).run(), "ok").topics == ["ping"]
    unanswered = p.spaced([way.cm(p.REQ, 3, 0x11) for _ in range(3)], 4 * SECOND)
    assert_undetermined(analyze(unanswered), "A REQ is resent")
    assert_found(merged(unanswered, Traffic().run()), "qp/cm-unanswered")


@pytest.mark.parametrize("at, way", [("responder", "forward"), ("requester", "reverse")])
def test_scattered_bad_icrcs(at, way):
    run = assert_found(Traffic(at=at, window=1, **{way: every(13, damage)}).run(),
                       "wire/corruption", confidence="proven")
    assert "got 0x" in run.out and "wanted 0x" in run.out


def test_damage_to_the_headers_makes_no_connection_and_no_nak():
    places = iter([49, 53, 42, 51] * 9)
    records = Traffic(at="responder", forward=every(11, lambda f: p.flipped(f, next(places)))).run()
    assert len(assert_found(records, "wire/corruption").json["connections"]) == 1


def test_a_sender_whose_every_icrc_is_wrong():
    assert_found(Traffic(at="responder", forward=damage).run(), "qp/bad-icrc")
    assert_found(Traffic(reverse=damage).run(), "qp/bad-icrc")


def test_a_sender_that_leaves_the_pad_out():
    records = merged(Traffic(size=33, at="responder", forward=damage, start=MS).run(),
                     Traffic(size=32, **second()).run())
    run = assert_found(records, "qp/bad-icrc", confidence="proven")
    assert "padded" in run.json["verdict"]["summary"]


def test_congestion_is_a_note_until_it_is_heavy():
    def marked(one_in):
        return Traffic(messages=300, at="responder",
                       forward=every(one_in, lambda f: f[:15] + b"\x03" + f[16:])).run()

    def beside(count, make):
        return merged(Traffic(messages=300).run(), p.spaced([make() for _ in range(count)],
                                                            start=MS))

    assert assert_found(marked(50), "ok").topics == ["ecn"]
    assert_found(marked(3), "congestion/no-cnp")
    notifier = Way(counts=False, dscp=48, sport=0).back()
    assert assert_found(beside(5, lambda: notifier.frame(p.CNP, 0)), "ok").topics == ["cnp"]
    assert_found(beside(90, lambda: notifier.frame(p.CNP, 0)), "congestion/ecn", cnps=90)
    assert assert_found(beside(5, lambda: p.pfc(3, 99)), "ok").topics == ["pause"]
    assert assert_found(beside(90, lambda: p.pfc(3, 0)), "ok").topics == []
    assert "priority 3" in assert_found(beside(90, lambda: p.pfc(3, 99)), "congestion/pause").out


def test_one_direction_only():
    assert_undetermined(analyze(from_host(Traffic().run())), "only the requests")
    assert_undetermined(analyze(from_host(Traffic().run(), "192.0.2.2")), "only the answers")
    before, after = (Traffic(forward=every(17), at=at).run() for at in ("requester", "responder"))
    assert_undetermined(analyze(from_host(before)), "keeps going back")
    assert_found(from_host(before, "192.0.2.2"), "wire/loss", direction="forward")
    assert_found(from_host(after), "wire/loss", direction="forward")


def rewritten(records):
    """As by a mirror that puts a time stamp into the MACs and the source port."""
    return [(time, time.to_bytes(12) + frame[12:34] + (4791).to_bytes(2) + frame[36:])
            for time, frame in records]


def vendors(way):
    return p.spaced(way.frame(0x47, psn, 4096) for psn in range(9))


def unreliable():
    return p.spaced(Way().frame(p.UC | p.WRITE_MIDDLE, psn, 4096)[:243] for psn in (0, 1, 5, 6))


def overtaken():
    records = Traffic(at="responder", size=4000).run()
    return [(time, frame) for (time, _), (_, frame) in
            zip(records, [records[index] for index in (0, 2, 1)] + records[3:])]


TRAPS = {
    "gaps": (lambda: [record for index, record in enumerate(Traffic(size=4000).run())
                      if index % 7 < 3], "ok", ["capture-gaps"]),
    "rewritten": (lambda: rewritten(Traffic().run()), "ok", ["low-source-port", "bad-icrc"]),
    "damaged copies": (lambda: [(time, damage(frame) if index % 9 == 2 else frame) for index,
                                (time, frame) in enumerate(Traffic().run())], "ok", ["bad-icrc"]),
    "low ports": (lambda: Traffic(way=Way(sport=69, counts=False),
                                  back=Way(counts=False).back(sport=72)).run(),
                  "ok", ["low-source-port"]),
    "hidden cuts": (unreliable, "undetermined", ["hidden-truncation", "uc-gaps"]),
    "vendor": (lambda: rewritten(vendors(Way())), "undetermined",
               ["unknown-opcode", "low-source-port", "bad-icrc"]),
    "overtaken": (overtaken, "ok", ["reordering"]),
    "two classes": (lambda: Traffic(back=Way().back(dscp=26)).run(), "ok", ["two-classes"]),
}


@pytest.mark.parametrize("name", TRAPS)
def test_an_oddity_of_healthy_traffic_is_a_note(name):
    make, verdict, topics = TRAPS[name]
    run = analyze(make())
    assert (verdict_of(run), run.topics) == (verdict, topics)
    assert ("source port 49443" in run.out) == (name in ("rewritten", "vendor"))


def test_loss_still_shows_through_a_mirror_that_spoils_every_icrc():
    assert_found(rewritten(Traffic(forward=every(17)).run()), "wire/loss")


def many(count, faults=(), **changes):
    def one(index):
        way = Way(dqpn=0x1000 + index, sport=0xc000 + index)
        traffic = Traffic(way=way, back=way.back(0x2000 + index), psn=0, messages=2, start=index)
        return dataclasses.replace(traffic, **changes, **dict(faults).get(index, {})).run()

    return merged(*map(one, range(count)))


def test_among_thousands_the_sick_come_first():
    records = many(2000, {1500: {"forward": nothing}, 700: {"messages": 60, "forward": every(9)}})
    run = analyze(records)
    listed = run.json["connections"]
    assert run.causes == ["wire/bad-path", "wire/loss"] and len(listed) == 2000
    assert [each["responder"]["qpn"] - 0x1000 for each in listed[:3]] == [1500, 700, 0]
    assert all(each["requester"]["qpn"] - each["responder"]["qpn"] == 0x1000 for each in listed[1:])
    text = analyze(records, text=True).out
    assert text.count("Connection") == 10 and "1990 more" in text
    assert len(analyze(records, "--errors").json["connections"]) == 2


def test_requesters_that_cannot_be_told_apart_are_not_paired_by_guess():
    def one(index):
        way = Way(dqpn=0x100 + index, sport=0xc000 + index)
        back = way.back(0x200 + index, sport=0xd000)
        return Traffic(way=way, back=back, psn=0, start=index).run()

    run = assert_found(merged(*map(one, range(3))), "ok")
    assert not any(each["paired"] for each in run.json["connections"])


def test_a_qpn_that_is_used_again():
    again = Traffic(psn=0x700000, start=SECOND).run()
    run = assert_found(Traffic().run() + again, "ok")
    assert [each["requester"]["resends"] for each in run.json["connections"]] == [0, 0]


@pytest.mark.parametrize("same_port", [True, False])
def test_runs_that_all_begin_at_psn_0(same_port):
    def run(index):
        way = Way(sport=0xc000 + (0 if same_port else index))
        return Traffic(way=way, psn=0, start=3 * index * SECOND).run()

    assert assert_found(merged(*map(run, range(4))), "ok").topics == []


def test_lost_answers_with_a_long_timeout_are_no_new_run():
    assert_found(Traffic(reverse=nothing, at="responder", timeout=4 * SECOND).run(), "wire/loss")


def test_without_an_ack_it_is_never_ok():
    hole = Traffic(size=4400, pmtu=4096, forward=above(1518), window=2).run()
    assert_undetermined(analyze(hole[:5]))
    assert_undetermined(analyze([(0, frame) for _, frame in hole]))
    way = Way()
    frames = [way.frame(p.SEND, 0), way.back().frame(p.ACK, 0)]
    frames += [way.frame(p.SEND, psn) for psn in range(1, 30)]
    assert_undetermined(analyze(p.spaced(frames, 100 * MS)), "without an ACK")


def test_a_sick_qp_beside_a_healthy_one_of_the_same_host():
    healthy = Traffic(**second()).run()
    assert_found(merged(healthy, Traffic(way=Way(ttl=1), forward=nothing).run()),
                 "wire/ttl-expired")
    spoilt = Traffic(at="responder", forward=damage, start=MS).run()
    assert_found(merged(healthy, spoilt), "wire/corruption")


def test_an_icmp_error_that_the_traffic_belies_is_a_note():
    records = Traffic(size=4096, pmtu=4096, start=MS).run()
    error = (0, p.icmp_error(records[0][1], 3, 4, 1500))
    assert assert_found([error] + records, "ok").topics == ["icmp"]


def test_marks_that_only_the_second_copy_has():
    records = Traffic().run()
    marked = [(time + US, frame[:15] + b"\x03" + frame[16:]) for time, frame in from_host(records)]
    assert_found(merged(records, marked), "congestion/no-cnp")


def test_a_missed_rnr_nak_is_no_loss():
    records = not_ready(lambda psn: psn % 5 == 0)
    naks = [record for record in records if record[1][54] == p.RNR and len(record[1]) == 62]
    assert_found([record for record in records if record not in naks[::8]], "qp/rnr")


def test_beyond_the_limit_it_says_so():
    run = analyze(many(30, window=1, messages=1, delay=1, psn=0x1234), "--max-connections 10")
    assert_undetermined(run, "more connections")
    assert len(run.json["connections"]) <= 20 and "too-many-connections" in run.topics


def test_filters():
    records = merged(Traffic(forward=every(9)).run(), Traffic("read", **second()).run(),
                     Traffic("send", way=Way(dst="192.0.2.9", dqpn=0x24)).run())

    def chosen(flags):
        run = analyze(records, flags)
        return [each["responder"]["qpn"] for each in run.json["connections"]], verdict_of(run)

    assert chosen("--host 192.0.2.9") == ([0x24], "ok")
    assert chosen("--qp 0x12") == chosen("--qp 0x23") == chosen("--opcode read") == ([0x23], "ok")
    assert chosen("--errors") == chosen("--top 1") == ([0x22], "wire/loss")
    assert chosen("--qp 5") == chosen("--host 192.0.2.77") == ([], "undetermined")


def test_the_plot_marks_resends_naks_and_cnps(tmp_path):
    cnps = p.spaced([Way().back().frame(p.CNP, 0)] * 3, 2 * MS, 200 * US)
    run = analyze(merged(Traffic(forward=every(17)).run(), cnps), "--plot", tmp_path / "psn.svg")
    end = run.json["connections"][0]["requester"]
    paths = xml.etree.ElementTree.parse(tmp_path / "psn.svg").findall(".//{*}path[@class]")
    marks = {path.get("class"): path.get("d").count("M") for path in reversed(paths)}
    del marks["grid"]
    assert marks == {"request": 60, "resend": end["resends"], "NAK": end["naks"]["sequence"],
                     "CNP": 3}
