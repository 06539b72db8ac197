"""Cuts a run of lat or bw short, and checks what must be left whatever the cause."""
from . import frames
from .netns import wait_for
from .program import Running, rdmapkt

STEADY = "-D 60 -f 0 -s 64 --rate_limit 200 --rate_units p"


def cut_short(inside, command, capture, mishap):
    with Running(command, STEADY, "--json --pcap", capture, inside=inside) as client:
        client.await_text("RoCEv2")
        wait_for(lambda: capture.stat().st_size > 4096, "some frames")
        mishap(client)
        run = client.finish(60)
    assert run.result["received"] > 0
    assert len(frames.read_pcap(capture)) >= run.result["received"]
    assert "cut off" not in rdmapkt("analyze", capture).out
    return run
