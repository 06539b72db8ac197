"""What is left after something cuts a run short."""
import signal
import subprocess

import pytest

from support import frames, process
from support.netns import wait_for
from support.program import PROGRAM, Running, rdmapkt

PEER = "192.0.2.2"
STEADY = "-D 60 -f 0 -s 64 --rate_limit 1000 --rate_units p"


@pytest.fixture
def server(veth):
    before = veth.near.link("v0")
    with Running("serve --json -d v1 -D 100", inside=veth.far) as running:
        yield running.await_text("Serving")
    state = {"flags": 0, "operstate": 0}  # the cable may have been pulled
    assert veth.near.link("v0") | state == before | state


def cut_short(veth, command, capture, mishap, patience="-u 19"):
    with Running(command, STEADY, patience, "--json --pcap", capture, PEER,
                 inside=veth.near) as client:
        client.await_text("RoCEv2")
        wait_for(lambda: capture.stat().st_size > 8192, "some frames")
        mishap(client)
        run = client.finish(30)
    assert run.result["received"] > 0
    assert len(frames.read_pcap(capture)) >= run.result["received"]
    assert "cut off" not in rdmapkt("analyze", capture).out
    return run


@pytest.mark.parametrize("command, number", [("lat", signal.SIGTERM), ("bw", signal.SIGINT)])
def test_a_signal(veth, server, tmp_path, command, number):
    run = cut_short(veth, command, tmp_path / "p", lambda run: run.process.send_signal(number))
    assert (run.status, run.causes) == (0, [])
    server.await_text("Left")


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_the_peer_is_killed(veth, server, tmp_path, command):
    run = cut_short(veth, command, tmp_path / "p", lambda _: server.process.kill(), patience="")
    assert run.status == 1 and run.causes in (["qp/qp-silent"], ["qp/no-roce-stack"])


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_the_link_goes_down(veth, server, tmp_path, command):
    run = cut_short(veth, command, tmp_path / "p", lambda _: veth.far.run("ip link set v1 down"),
                    patience="")
    assert (run.status, run.causes) == (1, ["host/link-down"])


def test_the_disk_fills_up(veth, server, tmp_path):
    script = (f"mount -t tmpfs -o size=16k tmpfs {tmp_path}; cd {tmp_path};"
              f"{PROGRAM} lat -u 19 --pcap p {PEER}; echo status $?; {PROGRAM} decode p | wc -l")
    done = subprocess.run([*veth.near.enter, "unshare", "--mount", "sh", "-c", script],
                          capture_output=True, text=True, timeout=120)
    assert "p is incomplete" in done.stderr and "status 2" in done.stdout
    assert "1000 sent" in done.stdout and int(done.stdout.split()[-1]) > 50
    server.await_text("Left")


def test_the_reader_of_its_output_goes_away(veth, server):
    client = process.start(veth.near.enter, PROGRAM, "bw -u 19", STEADY.replace("60", "600"), PEER,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    try:
        assert any(b"RoCEv2" in line for line in client.stdout)
        client.stdout.close()
        client.stdout = None
        assert client.wait(60) in (0, 2)
    finally:
        process.end(client)
    server.await_text("Left")
