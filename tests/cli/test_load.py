"""lat --load through a Linux bridge that gives DSCP 10 a slow queue, and others a fast one."""
import pytest

from support import frames
from support.program import Running, assert_refused, rdmapkt

QUEUE_NS = 100e6  # 25,000 bytes at 2 Mbit/s
KINDS = {"raw": "--client", "roce": "--load-size 1024 --window 24 -u 20"}


@pytest.fixture
def queued(bridged):
    bridged.switch.run("tc -batch -", stdin="""
        qdisc add dev s1 root handle 1: htb default 1
        class add dev s1 parent 1: classid 1:1 htb rate 1gbit quantum 9000
        class add dev s1 parent 1: classid 1:2 htb rate 2mbit quantum 9000
        qdisc add dev s1 parent 1:2 bfifo limit 30000
        filter add dev s1 parent 1: protocol ip u32 match ip dsfield 40 0xfc flowid 1:2\n""")
    with Running("serve -d v1 -D 170", inside=bridged.far).await_text("Serving"):
        yield bridged


def measure(hosts, kind, *flags):
    return rdmapkt("lat --json -d v0 192.0.2.2 -n 9 --timeout 1s --load 0.02", KINDS[kind], *flags,
                   inside=hosts.near)


@pytest.mark.parametrize("kind", KINDS)
def test_probes_wait_only_behind_a_load_in_their_own_class(queued, kind):
    same = measure(queued, kind, "--dscp 10")
    other = measure(queued, kind, "--dscp 26 --load-dscp 10")
    assert (other.status, other.causes, same.causes) == (0, [], [])
    assert "remarked" not in other.topics
    assert same.result["rtt_ns"]["p50"] > QUEUE_NS / 2
    assert same.result["idle"]["rtt_ns"]["min"] < QUEUE_NS / 2
    assert other.result["rtt_ns"]["min"] < QUEUE_NS / 2
    assert (other.result["idle"]["samples"], other.result["samples"]) == (9, 9)
    load = other.result["load"]
    assert (load["dscp"], other.json["setup"]["dscp"]) == (10, 26)
    assert 0 < load["received_gbps"] < 0.004


@pytest.mark.parametrize("rule", ["ip dscp 20 drop", "meta length > 1000 drop"])
def test_a_load_that_does_not_arrive_fails_the_run(queued, rule):
    with queued.switch.rules(rule):
        run = measure(queued, "raw", "--load-dscp 20")
    assert (run.status, run.result["lost"]) == (1, 0) and "load-lost" in run.topics


def test_the_load_takes_the_path_of_the_probes(queued, tmp_path):
    measure(queued, "roce", "--load-dscp 20 --pcap", tmp_path / "p")
    writes = [frame for frame in frames.read_pcap(tmp_path / "p") if frame[42:43] == b"\x0a"]
    pairs = {(frame[15] >> 2, frame[34:36]) for frame in writes}
    assert {dscp for dscp, _ in pairs} == {0, 20} and len({port for _, port in pairs}) == 1


def test_the_text_and_the_plot_show_both(tmp_path):
    run = rdmapkt("lat --loopback -n 50 --load 0.1 --timeout 1s --plot", tmp_path / "p.svg")
    assert run.status == 0
    assert all(row in run.out for row in ("\nidle round trip ", "\nunder load ", "\nLoad "))
    assert all(f">{name}<" in (tmp_path / "p.svg").read_text() for name in ("idle", "under load"))


def test_a_server_for_one_client_reports_the_probes_alone(veth):
    with Running("lat --json -d v1 --server", inside=veth.far).await_text("Waiting") as far:
        near = rdmapkt("lat --json -d v0 --client 192.0.2.2 -n 20 --load 0.01 --timeout 1s",
                       inside=veth.near)
        results = far.finish().json["results"]
    assert near.result["load"]["received"] == near.result["load"]["sent"] > 0
    assert [(result["bytes"], result["received"]) for result in results] == [(64, 20)] * 2


def test_a_load_that_is_mostly_policed_or_sparse_says_so(queued):
    with queued.switch.rules("ip dscp 20 meta length > 1000 limit rate over 20/second drop"):
        assert "load-lost" in measure(queued, "raw", "--load-dscp 20").topics
    assert "load-sparse" in measure(queued, "raw", "--load 0.00001").topics


def test_a_load_that_falls_short_says_so():
    run = rdmapkt("lat --loopback --json -n 5 --load 100000 --timeout 1s")
    assert "load-short" in run.topics


@pytest.mark.parametrize("flags, phrases", [
    ("--loopback --load-dscp 3", ["--load-dscp", "--load."]),
    ("--loopback --load 10G", ["'10G'", "--rate_units"]),
    ("--loopback --load 1 --load-pcp 3", ["--load-pcp", "--vlan"]),
    ("--loopback --load 1 --load-size 20000", ["20000", "9600"]),
    ("--vdev net_ring0 --load 1", ["queue", "ring"]),
    ("--vdev net_null0 --load 1 --dqpn 5 --force 192.0.2.2", ["--dqpn", "second QP"]),
    ("-d v1 --server --load 1", ["client"])])
def test_what_it_cannot_do(flags, phrases):
    assert_refused(rdmapkt("lat", flags), *phrases)
