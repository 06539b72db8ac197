"""A requester that leaves its READs too few PSNs."""
import pytest

from support import packets as p
from support.captures import analyze, assert_found, decode, objects
from support.packets import MS, Way

ADDR = 0x7f0000001000


def responses(back, psn):
    """To a READ of 2600 bytes."""
    return [back.frame(p.RESPONSE_FIRST, psn, 1024), back.frame(p.RESPONSE_MIDDLE, psn + 1, 1024),
            back.frame(p.RESPONSE_LAST, psn + 2, 552)]


def after_a_read(step, opcode=p.SEND, psn=500, waits=True, times=1, **fields):
    """The request behind the READ has a PSN that is `step` higher."""
    way = Way()
    back = way.back()
    frames = [way.frame(p.SEND, psn - 1, 16), back.frame(p.ACK, psn - 1),
              way.frame(p.READ, psn, length=2600)]
    requests = [way.frame(opcode, psn + step, **fields) for _ in range(times)]
    answers = responses(back, psn)
    return p.spaced(frames + (answers + requests if waits else requests + answers), 10 * MS)


@pytest.mark.parametrize("waits", [True, False], ids=["in turn", "pipelined"])
@pytest.mark.parametrize("step, opcode, fields, confidence", [
    (2, p.SEND, {"size": 16}, "likely"), (1, p.WRITE, {"size": 64}, "likely"),
    (0, p.SEND, {"size": 16}, "proven"), (2, p.READ, {"length": 2600}, "likely"),
    (2, p.READ, {"length": 100, "addr": ADDR + 2600}, "likely")])
def test_a_new_request_with_a_psn_of_the_read(waits, step, opcode, fields, confidence):
    run = assert_found(after_a_read(step, opcode, waits=waits, **fields), "qp/psn-mismatch",
                       confidence=confidence)
    assert f"takes PSN {500 + step}," in run.out and "needs PSN 503" in run.out
    assert run.causes == ["qp/psn-mismatch"] and run.topics == []


def test_across_the_wrap_and_with_resends():
    run = assert_found(after_a_read(2, psn=0xffffff, times=7, size=16), "qp/psn-mismatch")
    assert "takes PSN 1," in run.out and run.causes == ["qp/psn-mismatch"]


def test_without_responses_no_path_mtu_may_fit():
    def requests(step):
        way = Way()
        return p.spaced([way.frame(p.READ, 7, length=10000), way.frame(p.SEND, 7 + step, 8)])

    assert_found(requests(2), "qp/psn-mismatch", confidence="proven")
    assert analyze(requests(3)).causes == []


@pytest.mark.parametrize("records", [
    after_a_read(3, size=16), after_a_read(3, size=16, waits=False),
    after_a_read(0, p.READ, length=2600), after_a_read(2, p.READ, length=552, addr=ADDR + 2048),
    after_a_read(1, p.READ, length=1024, addr=ADDR + 1024), after_a_read(-1, size=16),
], ids=["next", "pipelined", "again", "the rest", "a part of the rest", "further back"])
def test_requests_that_may_follow_a_read(records):
    assert analyze(records).causes == []


def test_a_damaged_psn_is_not_believed():
    records = after_a_read(2, size=16)
    records[-1] = (records[-1][0], p.flipped(records[-1][1], -1))
    assert analyze(records).causes == []


def test_decode_marks_it():
    shown = objects(decode(after_a_read(2, size=16), "--json --errors"))
    assert [(frame["psn"], frame["marks"]) for frame in shown] == [(502, ["reused"])]


def test_a_read_that_is_the_first_request():
    way = Way()
    frames = [way.frame(p.READ, 500, length=2600), *responses(way.back(), 500),
              way.frame(p.WRITE, 500, 16)]
    assert_found(p.spaced(frames, 10 * MS), "qp/psn-mismatch")


@pytest.mark.parametrize("step, length", [(0, 64), (2, 552)])
def test_a_read_of_other_memory_is_no_resend(step, length):
    assert_found(after_a_read(step, p.READ, length=length, addr=0x9000), "qp/psn-mismatch")


def after_reads(reads, requests, pause=MS):
    """Each READ takes three PSNs, from 500 on. Each of `requests` is (opcode, PSN, fields)."""
    way = Way()
    back = way.back()
    frames = [way.frame(p.READ, 500 + 3 * n, length=2600, addr=ADDR + 4096 * n)
              for n in range(reads)]
    frames += [frame for n in range(reads) for frame in responses(back, 500 + 3 * n)]
    later = [way.frame(opcode, psn, **fields) for opcode, psn, fields in requests]
    return p.spaced(frames) + p.spaced(later, 10 * MS, 10 * MS + pause)


@pytest.mark.parametrize("reads, opcode, psn, fields", [
    (2, p.SEND, 502, {"size": 8}), (16, p.WRITE, 503, {"size": 8}),
    (200, p.READ, 504, {"length": 2600, "addr": 0x9000})])
def test_a_psn_of_an_earlier_read(reads, opcode, psn, fields):
    records = after_reads(reads, [(opcode, psn, fields)] * 3)
    run = assert_found(records, "qp/psn-mismatch", confidence="proven")
    assert run.causes == ["qp/psn-mismatch"]
    assert run.json["verdict"]["frames"][:2] == [(psn - 500) // 3 + 1, 4 * reads + 1]
    shown = objects(decode(records, "--json --errors"))
    assert [frame["marks"] for frame in shown] == [["reused"], ["resend"], ["resend"]]


def test_a_psn_of_a_read_before_other_requests():
    sends = [(p.SEND, psn, {"size": 8}) for psn in (503, 504, 501)]
    assert "takes PSN 501," in assert_found(after_reads(1, sends), "qp/psn-mismatch").out


def test_going_back_over_earlier_reads_reuses_nothing():
    resends = [(p.READ, 502, {"length": 552, "addr": ADDR + 2048}),
               (p.READ, 503, {"length": 2600, "addr": ADDR + 4096}), (p.SEND, 506, {"size": 8})]
    assert "qp/psn-mismatch" not in analyze(after_reads(2, resends * 2)).causes


def test_a_new_connection_may_use_the_psns_of_old_reads():
    sends = [(p.SEND, psn, {"size": 8}) for psn in range(500, 506)]
    assert "qp/psn-mismatch" not in analyze(after_reads(2, sends, 2 * p.SECOND)).causes


def test_the_nak_for_the_rest_of_such_a_message_is_only_a_symptom():
    rest = [(p.WRITE_FIRST, 502, {"size": 1024, "length": 2048}),
            (p.WRITE_LAST, 503, {"size": 1024})]
    nak = [(p.SECOND // 10, Way().back().frame(p.ACK, 503, syndrome=p.INVALID))]
    assert analyze(after_reads(1, rest) + nak).causes == ["qp/psn-mismatch"]
