"""rdmapkt-hardware-check, with Soft-RoCE in place of the hardware."""
import contextlib
import re

import pytest

import tester as inside
from tester import Tester
from support.netns import wait_for
from support.program import PROGRAM, ROOT, Running

IMAGE = ROOT / "build/lab"
SCRIPT = ROOT / "apps/hardware-check"
SECONDS = 900  # for the five-minute check, on a busy host
IN_TESTER = ("chroot /host /usr/bin/env --default-signal PATH=/usr/bin TMPDIR=/run "
             f"RDMAPKT=/run/rdmapkt {SCRIPT}")


def check(host, *args):
    with Running(*args, program=SCRIPT, inside=host, prefix=["env", f"RDMAPKT={PROGRAM}"]) as run:
        return run.finish(SECONDS)


def results(text):
    return {statement: outcome for outcome, statement
            in re.findall(r"^(passed|FAILED|skipped|yes|no|untested) +(.*)", text, re.MULTILINE)}


@contextlib.contextmanager
def serving(tester):
    """It ends as at Ctrl-C, which reaches the whole process group."""
    tester.run(f"rm -f /host/run/peer.txt; setsid {IN_TESTER} --serve -d rxe0 -o /run/peer.txt "
               ">/tmp/check 2>&1 & echo $! >/tmp/check.pid")
    try:
        wait_for(lambda: tester.attempt("grep -q Serving /tmp/check")[0] == 0, "serve", 120)
        assert "Version" in tester.run("cat /host/run/peer.txt")
        yield
    finally:
        tester.run("kill -INT -$(cat /tmp/check.pid)")
        wait_for(lambda: tester.attempt("pidof rdmapkt ib_write_bw ib_read_bw ib_send_bw")[0],
                 "its servers to end")


def answers(found):
    return [outcome for question, outcome in found.items() if question.endswith("?")]


@pytest.mark.soak
def test_it_runs_every_check_and_writes_one_file(lab, tester, tmp_path):
    report = tmp_path / "report"
    with serving(tester):
        run = check(lab.near, "--trailers -d v0 -o", report, inside.IPV4)
    found = results(run.out)
    assert (run.status, [*found.values()].count("passed")) == (0, 10)
    assert answers(found) == ["yes"] * 8 + ["untested"] * 3 + ["yes"]
    assert results(report.read_text().partition("\n$ ")[0]) == found
    assert '"verdict"' in report.read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["report"]


@pytest.mark.soak
def test_with_an_rdma_device_it_runs_the_steps_through_verbs(lab, tester):
    with Tester(IMAGE, lab.switch, 6) as client, serving(tester):
        client.await_boot()
        status, out = client.attempt(f"{IN_TESTER} -d rxe0 -o /run/report {inside.IPV4}", SECONDS)
    print(out)
    found = results(out)
    assert (status, [*found.values()].count("passed")) == (0, 13)
    assert found["Does this NIC resend on a QP whose timeout is 0?"] == "no"


@pytest.mark.soak
def test_a_fault_fails_the_check_and_changes_the_answers(lab, tester, tmp_path):
    no_naks = "iifname tap1 udp dport 4791 @th,64,8 17 @th,160,8 0x60 drop"
    with serving(tester), lab.switch.rules(no_naks), lab.switch.mtu("tap1", 4150):
        run = check(lab.near, "-d v0 -o", tmp_path / "report", inside.IPV4)
    found = results(run.out)
    assert (run.status, found["diag says ok against ib_write_bw."]) == (1, "FAILED")
    assert found["Does a gap in the PSNs draw a sequence NAK?"] == "no"
    assert found["Does QP1 answer a CM request with a long trailer?"] == "untested"


def test_it_overwrites_no_report(lab, tmp_path):
    (tmp_path / "report").write_text("earlier")
    run = check(lab.near, "-d v0 -o", tmp_path / "report", inside.IPV4)
    assert (run.status, "exists" in run.err) == (2, True)
    assert (tmp_path / "report").read_text() == "earlier"


def test_an_unknown_device_is_refused(lab, tmp_path):
    run = check(lab.near, "-d nosuch0 -o", tmp_path / "report", inside.IPV4)
    assert (run.status, "nosuch0" in run.err, list(tmp_path.iterdir())) == (2, True, [])
