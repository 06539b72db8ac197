"""Runs that are cut short leave no QP on a Linux peer."""
import signal
import subprocess

import pytest

import guest
from support import process
from support.mishaps import STEADY, cut_short
from support.netns import wait_for
from support.program import PROGRAM, rdmapkt


def await_no_qp(lab):
    wait_for(lambda: "RC state RTS" not in lab.guest.run("rdma res show qp"), "the QP to go")


@pytest.fixture
def stock(lab):
    """A stock server, which must end by itself and take its QP along."""
    with lab.guest.server("write") as server:
        server.flags = f"--peer perftest:{server.port} {guest.IPV4}"
        yield server
        server.finish()
        await_no_qp(lab)


@pytest.mark.parametrize("command, number", [("lat", signal.SIGINT), ("bw", signal.SIGTERM)])
def test_a_signal(lab, stock, tmp_path, command, number):
    run = cut_short(lab.near, f"{command} -u 19 {stock.flags}", tmp_path / "p",
                    lambda run: run.process.send_signal(number))
    assert (run.status, run.causes, stock.finish()[0]) == (0, [], 0)


@pytest.mark.soak
def test_the_server_is_killed(lab, stock, tmp_path):
    run = cut_short(lab.near, f"bw -u 16 {stock.flags}", tmp_path / "p", lambda _: stock.kill())
    assert (run.status, run.causes) == (1, ["qp/qp-silent"])
    assert run.json["findings"][0]["confidence"] == "proven"


def test_a_full_disk(lab, stock):
    run = rdmapkt("lat --json -n 100 -u 19 --pcap /dev/full", stock.flags, inside=lab.near)
    assert (run.status, run.result["received"], stock.finish()[0]) == (2, 100, 0)


def test_a_closed_pipe_leaves_no_qp_at_a_listener(lab):
    with lab.guest.rping(guest.IPV4) as port:
        client = process.start(lab.near.enter, PROGRAM, "bw -u 19", STEADY, "-s 0 -D 600 --peer",
                               f"cm:{port}", guest.IPV4, stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT)
        try:
            assert any(b"RoCEv2" in line for line in client.stdout)
            assert "RC state RTS" in lab.guest.run("rdma res show qp")
            client.stdout.close()
            client.stdout = None
            assert client.wait(60) == 2
        finally:
            process.end(client)
        await_no_qp(lab)
