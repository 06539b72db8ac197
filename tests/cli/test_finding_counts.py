"""JSON gives the counts behind a finding, the peer that it is about, and the steps of diag."""
import pytest

from support.program import assert_verdict, rdmapkt


def diag(*flags):
    return rdmapkt("diag --loopback --json", *flags)


def step(run, name):
    (only,) = [one for one in run.json["steps"] if one["step"] == name]
    return only


def test_a_clean_path_passes_every_step():
    run = diag()
    assert_verdict(run, "ok", lost=0, sent=step(run, "sustained")["sent"])
    assert run.json["verdict"]["peer"] in run.json["verdict"]["summary"]
    assert {one["result"] for one in run.json["steps"]} == {"passed"}
    assert [one["step"] for one in run.json["steps"]][-4:] == [
        "size", "sustained", "bursts", "operation"]
    assert step(run, "qp")["rtt_ns"] > 0


@pytest.mark.sampled(2)
@pytest.mark.parametrize("fault", ["loss=5%", "reverse-loss=5%"])
def test_loss_has_the_counts_of_the_sustained_step(fault):
    run = diag("--inject", fault)
    stream = step(run, "sustained")
    assert_verdict(run, "wire/loss", sent=stream["sent"], lost=stream["lost"])
    assert stream["result"] == "failed"
    assert 0.01 < stream["lost"] / stream["sent"] < 0.15
    assert f"{stream['lost']} of {stream['sent']} frames" in run.json["verdict"]["evidence"][0]


def test_a_path_mtu_counts_the_frames_that_were_too_large():
    run = diag("--inject mtu=1500")
    (finding,) = run.json["findings"]
    assert_verdict(run, "mtu/path-mtu")
    assert finding["sent"] == finding["lost"] > 0
    assert f"None of {finding['sent']} frames" in finding["evidence"][0]
    assert (step(run, "size")["result"], step(run, "size")["frame_bytes"]) == ("failed", 1518)


def test_a_silent_peer_is_named_and_every_request_is_lost():
    run = diag("--inject loss=100%")
    (finding,) = run.json["findings"]
    assert_verdict(run, "wire/unreachable")
    assert finding["sent"] == finding["lost"] > 0
    assert finding["summary"] == f"Nothing comes back from {finding['peer']}."


def test_a_nak_rests_on_no_count():
    run = diag("--inject nak=remote-access")
    assert_verdict(run, "qp/remote-access", sent=None, lost=None)
    assert step(run, "operation")["result"] == "failed"
