"""bw --search on a Linux bridge. How near it comes, and how soon, is shown by ./dev bench."""
import time

import pytest

from support.fabric import Fabric
from support.program import Running, assert_refused, rdmapkt

POLICER = 'iifname "s0" limit rate over 2000/second burst 40 packets drop'
QUICK = "bw --search -D 0.5"


@pytest.fixture
def served(bridged):
    with Running("serve -d v1 -D 170", inside=bridged.far).await_text("Serving"):
        yield bridged


@pytest.mark.parametrize("kind", ["--client -s 128", pytest.param("", marks=pytest.mark.soak)])
def test_a_policer_is_the_networks_limit(served, kind):
    with served.switch.rules(POLICER):
        run = rdmapkt(QUICK, "--json -d v0 192.0.2.2", kind, inside=served.near)
    result = run.result
    assert (run.status, run.causes, result["limit"], result["lost"]) == (0, [], "network", 0)
    assert 0 < result["lossless_mpps"] * 1e6 < 2000 + 2 * 40 / 0.5
    assert result["lossless_gbps"] == pytest.approx(
        result["lossless_mpps"] * result["bytes"] * 8 / 1e3)
    assert result["samples"] > 0 and result["rtt_ns"]["p50"] > 0
    assert not result["trials"][0]["passed"] and "steady-loss" not in run.topics


@pytest.mark.parametrize("op", ["raw", "write"])
def test_every_size_up_to_the_limit_of_the_user(served, op):
    run = rdmapkt("bw --search -D 0.1 -a -m 256 --rate_limit 1000 --rate_units p --json -u 19",
                  "-d v0 192.0.2.2 --op", op, inside=served.near)
    assert [result["bytes"] for result in run.json["results"]] == [64, 128, 256]
    for result in run.json["results"]:
        assert (result["limit"], len(result["trials"])) == ("sender", 1)
        assert 0 < result["lossless_mpps"] <= 0.00101


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["--client", "-s 64 --window 4096 -t 4096"])
def test_a_full_ring_at_the_server_is_the_receivers_limit(veth, kind):
    """The ring has 128 slots, and the server is stopped for a while in the first trial."""
    with Running("serve -D 170 --vdev net_af_packet0,iface=v1,framecnt=128",
                 inside=veth.far).await_text("Serving") as far:
        with Running("bw --search -D 2 --json -d v0 192.0.2.2 --rate_limit 5000 --rate_units p",
                     kind, inside=veth.near) as client:
            client.await_text("Peer ")
            time.sleep(0.5)
            far.pause(0.3)
            run = client.finish()
    assert run.result["limit"] == "receiver"


@pytest.mark.soak
def test_loss_at_any_rate_gives_no_rate_unless_it_is_tolerated():
    flags = "--loopback --json --inject loss=50% --rate_limit 5000 --rate_units p"
    run = rdmapkt("bw --search -D 1", flags)
    assert (run.status, run.result["lossless_mpps"], run.result["limit"]) == (1, None, None)
    assert "no-lossless-rate" in run.topics
    run = rdmapkt(QUICK, flags, "--max-loss 70%")
    assert run.status == 0 and run.result["lossless_mpps"] > 0


def test_an_mtu_hole_is_a_finding_and_no_rate(served):
    with served.switch.mtu("s1", 1500):
        run = rdmapkt(QUICK, "--json -d v0 192.0.2.2 --client -s 4000", inside=served.near)
    assert (run.causes, run.result["lossless_mpps"]) == (["mtu/path-mtu"], None)


def test_a_way_back_that_loses_everything_is_not_lossless(served):
    flags = "-b --json -d v0 192.0.2.2 --client -s 1400 --max-loss 0% --rate_limit 0.01"
    with served.switch.rules('iifname "s1" meta length > 1000 drop'):
        search = rdmapkt("bw --search -D 0.1", flags, inside=served.near)
        plain = rdmapkt("bw -n 20", flags, inside=served.near)
    assert (search.status, search.result["lossless_mpps"]) == (1, None)
    assert (plain.status, plain.json["thresholds"][0]["measured"]) == (1, 100)


@pytest.mark.soak
@pytest.mark.parametrize("queue", ["1m", "4m"])
def test_a_deep_queue_is_no_capacity_and_no_dead_peer(queue):
    """Only a router's queue does not slow the sender. This one passes 2,500 frames a second."""
    with Fabric(spines=1) as fabric:
        near, far = fabric.hosts
        port = fabric.link("leaf1", "host1").sender
        port.node.run("tc qdisc add dev", port.port, "root tbf rate 20mbit burst 20k limit", queue)
        with Running("serve -d v0 -D 170", inside=far.node).await_text("Serving"):
            run = rdmapkt("bw --search --json -d v0 --client -s 1004", far.address(),
                          inside=near.node)
    assert (run.status, run.result["limit"]) == (0, "network")
    assert run.result["lossless_mpps"] * 1e6 == pytest.approx(2500, rel=0.05)


@pytest.mark.soak
def test_large_messages_go_below_twenty_a_second(served):
    with served.switch.rules('iifname "s0" limit rate over 3000/second burst 600 packets drop'):
        run = rdmapkt("bw --search -D 1 -s 1M --json -d v0 192.0.2.2", inside=served.near)
    assert run.status == 0 and 4 < run.result["lossless_mpps"] * 1e6 < 15


def test_the_text_and_the_plot(tmp_path):
    run = rdmapkt("bw --search -D 0.1 --loopback --rate_limit 0.1 --plot", tmp_path / "p.svg")
    assert all(label in run.out for label in ("Lossless ", "Latency ", "The sender"))
    assert "lossless rate" in (tmp_path / "p.svg").read_text()


def test_it_needs_a_peer_that_counts(veth):
    run = rdmapkt(QUICK, "-d v0 --client -E 02:00:00:00:00:02 --wait 0.1", inside=veth.near)
    assert run.status == 2 and "rdmapkt serve" in run.err


@pytest.mark.parametrize("flags, phrase", [
    ("--loopback -n 5", "-n"), ("--loopback -D 1ms", "100ms"), ("-d v1 --server", "client"),
    ("--loopback --run_infinitely", "--run_infinitely"), ("--loopback --op write -b", "-b"),
    ("--vdev net_null0 --peer perftest --op send 192.0.2.2", "ib_write_bw")])
def test_what_it_cannot_do(flags, phrase):
    assert_refused(rdmapkt("bw --search", flags), "--search", phrase)
