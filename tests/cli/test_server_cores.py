"""serve and bw --server on two cores."""
import os

import pytest

from support.program import Running, rdmapkt

CORES = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
TO_FAR = "--json -d v0 192.0.2.2 -u 20"

pytestmark = pytest.mark.skipif("," not in CORES, reason="it needs two cores")


def server(hosts, command="serve -D 170", *flags):
    return Running(command, "--json -d v1 --cores", CORES, *flags, inside=hosts.far)


def frames_of(outcome):
    return [core["frames"] for core in outcome.json["cores"]]


@pytest.mark.parametrize("op", ["write", "read"])
def test_each_qp_is_on_one_core_and_every_message_is_executed_once(veth, op):
    with server(veth).await_text("Serving") as far:
        near = rdmapkt("bw -q 3 -n 200 -s 10000 --op", op, TO_FAR, inside=veth.near)
        served = far.interrupt()
    packets = 200 * (3 if op == "write" else 1)
    assert (near.status, near.result["received"], near.result["resends"]) == (0, 600, 0)
    assert near.json["peer_received"]["packets"] == 3 * packets
    assert (served.json["qp"]["messages"], served.json["qp"]["bytes"]) == (600, 6000000)
    first, second = frames_of(served)
    assert second == packets and first > 2 * packets


@pytest.mark.soak
def test_faults_and_cnps_work_on_every_core(veth):
    faults = "--inject loss=5% --inject cnp=20%"
    with server(veth, "serve -D 170", faults).await_text("Serving") as far:
        near = rdmapkt("bw -q 2 -n 100 -s 4096 --window 8 --json -d v0 192.0.2.2 -u 14",
                       inside=veth.near)
        served = far.interrupt()
    assert near.result["received"] == 200 and near.result["resends"] > 0
    assert served.json["qp"]["cnps"] >= near.result["cnps"] > 0


def test_clients_come_and_go_while_another_sends(veth):
    with server(veth).await_text("Serving") as far, \
            Running("bw -q 2 -D 100 -f 0 --rate_limit 0.2", TO_FAR, "--sgid 192.0.2.11",
                    inside=veth.near).await_text("RoCEv2") as steady:
        visits = [rdmapkt("bw -q 3 -n 20", TO_FAR, inside=veth.near) for _ in range(3)]
        last, served = steady.interrupt(), far.interrupt()
    assert [(visit.status, visit.result["received"]) for visit in visits] == [(0, 60)] * 3
    assert last.status == 0 and last.result["received"] > 0
    assert (served.json["connections"], served.json["qp"]["in_error"]) == (11, False)


@pytest.mark.parametrize("both_ways", ["", "-b"])
def test_raw_queues_are_counted_on_two_cores(veth, both_ways):
    with server(veth, "bw --server").await_text("Waiting") as far:
        near = rdmapkt("bw --json -d v0 --client 192.0.2.2 -q 2 -n 300 --cores", CORES, both_ways,
                       inside=veth.near)
        served = far.finish()
    assert (near.result["received"], served.result["received"]) == (600, 600)
    assert (served.result["sent"], near.result["lost_reverse"]) == (600, 0)
    assert min(frames_of(served)) >= 300


@pytest.mark.soak
def test_drops_of_an_earlier_client_are_not_charged_to_a_later_one(veth):
    raw = "bw --json -d v0 --client 192.0.2.2 --cores"
    with server(veth).await_text("Serving") as far:
        with Running(raw, CORES, "-D 100 -f 0", inside=veth.near).await_text(" 1 s ") as first:
            far.pause(0.5)
            assert first.interrupt().result["lost"] != 0
        later = rdmapkt(raw, CORES, "-q 2 -n 50", inside=veth.near)
    assert (later.result["lost"], later.result["peer_rx_dropped"]) == (0, 0)


@pytest.mark.soak
def test_diag_finds_nothing_wrong(veth):
    with server(veth).await_text("Serving"):
        assert rdmapkt("diag --json -d v0 192.0.2.2", inside=veth.near).causes == []


def test_a_server_takes_one_core_unless_more_are_named(veth):
    run = rdmapkt("serve --json -d v1 -D 0.1", inside=veth.far)
    assert len(run.json["setup"]["cores"]) == 1
    run = rdmapkt("serve --json -d v1 -D 0.1 --cores", CORES, inside=veth.far)
    assert len(run.json["setup"]["cores"]) == 2


def test_a_port_with_one_queue_says_so():
    run = rdmapkt("serve --json --vdev net_ring0 -D 0.1 --cores", CORES)
    assert "one-core" in run.topics
