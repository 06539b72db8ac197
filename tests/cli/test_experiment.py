"""diag's experiment on a bridge: its frames, stalls, and what lat and bw learn from it."""
import collections
import struct

import pytest

from support import frames
from support.netns import wait_for
from support.program import Running, assert_verdict, rdmapkt

PEER = "192.0.2.2"
UD_WITH_IMMEDIATE = 0x65
TO_PEER = "oifname s1 udp dport 4791"
PAYLOAD_AT = 14 + 20 + 8 + 12 + 8 + 4

Probe = collections.namedtuple("Probe", "kind id return_port sport bytes")


def server(hosts):
    return Running("serve -d v1 -D 100", inside=hosts.far).await_text("Serving")


def read_probes(path):
    """As docs/protocol.md lays them out."""
    for frame in frames.read_pcap(path):
        if frame[PAYLOAD_AT:PAYLOAD_AT + 5] == b"rpku\1" and frame[42] == UD_WITH_IMMEDIATE:
            kind, number, _, _, return_port = struct.unpack_from("!BHIHH", frame, PAYLOAD_AT + 5)
            yield Probe(kind, number, return_port, int.from_bytes(frame[34:36]), len(frame))


def test_the_bounds_are_what_was_on_the_wire(veth, tmp_path):
    with server(veth):
        run = rdmapkt("diag --json --sport 65500 --pcap", tmp_path / "p", PEER, inside=veth.near)
    assert_verdict(run, "ok")
    bounds = run.json["verdict"]["bounds"]
    probes = list(read_probes(tmp_path / "p"))
    questions = {probe.id: probe for probe in probes if probe.kind == 1}
    answers = [probe for probe in probes if probe.kind == 2 and probe.id in questions]
    assert len(answers) == len(questions) >= bounds["probes"] + 8 * 32
    assert all((answer.sport, answer.bytes) == (questions[answer.id].return_port,
                                                questions[answer.id].bytes) for answer in answers)
    ports = {*range(65500, 65536), *range(49152, 49152 + 476)}
    for sent in questions.values(), answers:
        assert {probe.sport for probe in sent if probe.bytes == 4166} == ports
    assert (bounds["source_ports"], bounds["return_ports"], bounds["largest_frame_bytes"]) == (
        512, 512, 4166)
    assert bounds["loss_ruled_out"] == pytest.approx(1 - 0.05 ** (1 / bounds["probes"]))
    first_ports = [questions[number].sport for number in range(100)]
    assert first_ports != sorted(first_ports)


@pytest.mark.parametrize("stopped", ["server", "client"])
def test_a_host_that_stalls_loses_nothing(bridged, stopped):
    with server(bridged) as serving, bridged.switch.rules(f"{TO_PEER} counter") as counters, \
            Running("diag --json", PEER, inside=bridged.near) as client:
        wait_for(lambda: counters()[0] > 100, "the survey")
        (serving if stopped == "server" else client).pause(1)
        run = client.finish()
    assert_verdict(run, "ok", lost=0)


def test_one_lost_probe_is_repeated_and_weakens_the_bound(bridged):
    with server(bridged), bridged.switch.rules(f"{TO_PEER} numgen inc mod 99999 == 100 drop"):
        run = rdmapkt("diag --json", PEER, inside=bridged.near)
    assert_verdict(run, "ok", lost=1)
    bounds = run.json["verdict"]["bounds"]
    assert bounds["loss_ruled_out"] == pytest.approx(4.744 / bounds["probes"], rel=0.01)
    assert run.json["verdict"]["sent"] >= bounds["probes"] + 200


def test_a_single_dead_port_is_found(bridged):
    with server(bridged), bridged.switch.rules("iifname s1 udp sport 50321 drop"):
        run = rdmapkt("diag --json --sport 50000", PEER, inside=bridged.near)
    assert_verdict(run, "wire/bad-path", direction="reverse", return_ports=[50321])


@pytest.mark.soak
def test_a_dead_way_back_is_not_blamed_on_the_qp_that_it_silences(bridged):
    acks = "iifname s1 udp dport 4791 @th,64,8 0x11 drop"
    with server(bridged), bridged.switch.rules(acks, "iifname s1 udp sport & 3 == 1 drop"):
        run = rdmapkt("diag --json --sport 50000", PEER, inside=bridged.near)
    assert_verdict(run, "wire/bad-path", direction="reverse")
    assert "qp-untested" in run.topics


def test_bw_tells_why_it_resent_when_only_the_load_loses(bridged):
    middle_packets = f"{TO_PEER} @th,64,8 7 numgen inc mod 50 == 9 drop"
    with server(bridged), bridged.switch.rules(middle_packets):
        run = rdmapkt("bw --json -n 50 -s 16K -t 2 -u 17", PEER, inside=bridged.near)
    assert (run.status, run.result["resends"] > 0) == (0, True)
    assert "Looking for the cause" in run.err
    (why,) = [note["summary"] for note in run.json["notes"] if note["topic"] == "why-resends"]
    assert "The load itself" in why
