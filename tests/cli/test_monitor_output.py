"""The events of `rdmapkt monitor` on one cable, its statuses, and what becomes of its stdout."""
import contextlib
import datetime
import fcntl
import json
import os
import re
import signal
import subprocess

import pytest

from support import process
from support.monitor import Monitor, scrape
from support.netns import wait_for
from support.program import BUILD, PROGRAM, Running, rdmapkt

soak = pytest.mark.soak
PEER = "192.0.2.2"
STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \+0530"
IN_INDIA = ["env", "TZ=IST-5:30"]


@pytest.fixture
def served(veth):
    """`rdmapkt serve` stands in for the RoCE stack of the peer."""
    with Running("serve -d v1", inside=veth.far).await_text("Serving"):
        yield veth


def time_of(event, key="time"):
    return datetime.datetime.strptime(event[key], "%Y-%m-%dT%H:%M:%S.%f%z")


def test_a_watch_without_a_probe_is_not_ok(veth):
    outcome = rdmapkt("monitor -D 1ms --dscp 26 --listen [::1]:9000", PEER, inside=veth.near,
                      prefix=IN_INDIA)
    opening, closing, *_ = outcome.out.splitlines()
    assert re.match(f"{STAMP}  Watching 1 peer .* 100 probes a second with DSCP 26", opening)
    assert "http://[::1]:9000/metrics" in opening
    assert re.match(f"{STAMP}  The watch ends", closing)
    assert "undetermined" in outcome.out and outcome.status == 3


def test_a_fault_is_printed_with_its_time_and_stays_open(veth):
    """A name that is no NIC gives a fault at once. It has an escape, as from a hostile task."""
    with Monitor("--rank 0 --ranks 1 --listen none -d", ["v9\033[2J"], inside=veth.near,
                 prefix=IN_INDIA) as text, \
            Monitor("--rank 0 --ranks 1 --json -d v9", inside=veth.far) as lines:
        start = lines.await_event("fault-starts")
        assert lines.reload()["topic"] == "reload-failed"
        stopped = lines.terminate()
        interrupted = text.await_text("Next step").interrupt()
    assert re.search(f"^{STAMP}  Fault 1 starts: host/not-roce at .*\n"
                     r"Finding +host/not-roce \(proven\): ", interrupted.out, re.M)
    assert "'v9?[2J'" in interrupted.out
    assert re.search(f"^Open +Fault 1: host/not-roce at .*, since {STAMP}", interrupted.out, re.M)
    assert "No metrics" in interrupted.out and "\033" not in interrupted.out
    assert (interrupted.status, stopped.status) == (1, 0)

    opening, _, _, closing = map(json.loads, stopped.out.splitlines())
    assert (opening["event"], opening["command"]) == ("monitor-starts", "monitor")
    assert (opening["tasks"], opening["peers"], opening["probes_per_second"]) == (1, 0, 100)
    assert opening["metrics"] == "http://127.0.0.1:9791/metrics"
    assert (start["number"], start["layer"], start["cause"]) == (1, "host", "not-roce")
    assert start["finding"]["confidence"] == "proven" and start["finding"]["next_step"]
    assert time_of(start, "first_seen") <= time_of(start)
    assert (closing["event"], closing["result"], closing["faults"]) == ("monitor-ends", "faults", 1)
    assert [fault["summary"] for fault in closing["open_faults"]] == [start["summary"]]


def test_reloads_a_pause_and_a_step_of_the_clock_lose_no_probe(served, tmp_path):
    hosts, step = tmp_path / "hosts", tmp_path / "step"
    hosts.write_text(f"{PEER}\n")
    stepping = ["env", f"LD_PRELOAD={BUILD}/tests/libclock_step.so", f"CLOCK_STEP_FILE={step}"]
    with Monitor("--json -n --hosts", hosts, inside=served.near, prefix=stepping) as monitor:
        monitor.await_probes(PEER)
        hosts.write_text("")
        note = monitor.reload()
        assert note["topic"] == "reload-failed"
        assert "names no host" in note["summary"] and "old list of 1 peer" in note["summary"]
        step.write_bytes(bytes(86400))
        monitor.pause(0.7)
        monitor.await_probes(PEER)
        hosts.write_text(f"192.0.2.1\n{PEER}\n")
        assert monitor.reload()["topic"] == "reload"
        outcome = monitor.interrupt()
        opening, *_, closing = monitor.events()
    assert time_of(closing) - time_of(opening) >= datetime.timedelta(days=1)
    assert closing["seconds"] < 3600
    assert (closing["result"], closing["lost"], outcome.status) == ("ok", 0, 0)


@contextlib.contextmanager
def writing_to(stdout, node, *args):
    task = process.start(node.enter, PROGRAM, "monitor --json -n", *args, stdout=stdout,
                         stderr=subprocess.PIPE, text=True)
    try:
        yield task
    finally:
        process.end(task)


def test_a_closed_output_stops_it_with_a_message(veth):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe, writing_to(pipe, veth.near, PEER) as task:
        assert task.wait(60) == 2
        assert "its output is closed" in task.stderr.read()


def test_a_full_disk_is_told_once(veth):
    with open("/dev/full", "w") as full, writing_to(full, veth.near, PEER, "-D 1ms") as task:
        assert task.wait(60) == 2
        assert task.stderr.read().count("No space left on device") == 1


@soak
def test_an_output_that_nobody_reads_stalls_no_probe(served):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with open(reader), open(writer) as pipe, writing_to(pipe, served.near, PEER) as task:
        wait_for(lambda: ":9791" in served.near.run("ss -Htln"), "the port of the metrics")
        wait_for(lambda: scrape(served.near).total("rdmapkt_probes_sent_total") >= 300, "probes")
        assert scrape(served.near).total("rdmapkt_probes_lost_total") == 0
        task.send_signal(signal.SIGINT)
        assert task.wait(60) == 2
        assert "nothing reads the output" in task.stderr.read()


@soak
def test_a_task_that_has_nothing_to_probe_says_so(veth):
    with Monitor("--rank 0 --ranks 1 --json -d v0", inside=veth.near) as monitor:
        assert "nothing is watched" in monitor.await_event("note", topic="idle")["summary"]
        assert monitor.interrupt().status == 3


@soak
def test_a_finding_about_several_tasks_is_printed_once(veth):
    with Monitor("--rank 0 --ranks 4 --coordinator 192.0.2.1 -d v0 -D 70s", inside=veth.near,
                 prefix=["env", "RDMAPKT_TOKEN=" + 32 * "t"]) as monitor:
        out = monitor.finish(120).out
    assert len(re.findall(r"Fault \d starts: host/task-missing at rank \d", out)) == 3
    assert out.count("Next step") == 1 and out.count("about this one too") == 2
    assert "Only the task of rank 0 is left" in out


@soak
def test_a_task_of_a_job_does_not_wait_for_rank_0_for_ever(veth):
    job = ["env", "RDMAPKT_TOKEN=" + 32 * "t", "OMPI_COMM_WORLD_RANK=1", "OMPI_COMM_WORLD_SIZE=2"]
    with Monitor("-d v0 --coordinator", PEER, inside=veth.near, prefix=job) as task:
        assert "without rank 0 for 2 minutes" in task.finish(240).err
