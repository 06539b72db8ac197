"""What diag sends unasked is legal for the peer. The switch stands in for a NIC that differs."""
import pytest

from guest import IPV4
from support.program import assert_verdict, rdmapkt

TO_GUEST = "oifname tap0 udp dport 4791"
LONG_TO_QP1 = f"{TO_GUEST} @th,104,24 1 meta length > 308"
WRITES = f"{TO_GUEST} @th,64,8 6-11"
SEQUENCE_NAKS = "iifname tap0 udp dport 4791 @th,64,8 17 @th,160,8 0x60"
NO_ECHOES = "icmp type echo-request drop"


def diag(lab, *args):
    return rdmapkt("diag --json -d v0", *args, IPV4, inside=lab.near)


def test_no_frame_to_qp1_is_longer_than_a_cm_message(lab):
    with lab.switch.rules(f"{LONG_TO_QP1} counter") as counters:
        unasked = diag(lab, "--dscp 26")
        assert counters() == [0]
        asked = diag(lab, "--trailers")
        assert counters()[0] > 0
    assert_verdict(unasked, "ok")
    assert "The large ones were ICMP echoes" in unasked.out
    assert "tested only on the way there" in unasked.out
    assert_verdict(asked, "ok")


def test_without_echoes_the_size_stays_untested(lab):
    with lab.switch.rules(NO_ECHOES):
        run = diag(lab)
    assert (run.status, run.causes) == (3, [])
    assert "the peer answers none" in run.out


def test_trailers_tell_the_direction(lab):
    with lab.switch.mtu("tap0", 1500):
        assert_verdict(diag(lab, "--trailers"), "mtu/path-mtu", direction="forward",
                       largest_frame_bytes=1518)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("longest, echoes, status", [
    (1000, "", 0), pytest.param(308, "", 0, marks=pytest.mark.soak), (498, NO_ECHOES, 3)])
def test_a_nic_that_drops_trailers_is_not_blamed(lab, longest, echoes, status):
    with lab.switch.rules(f"{TO_GUEST} @th,104,24 1 meta length > {longest} drop", echoes):
        run = diag(lab, "--trailers")
    assert (run.status, run.causes, "trailers" in run.topics) == (status, [], True)


@pytest.mark.soak
def test_a_qp_that_allows_only_reads_gets_no_write(lab):
    lossy = f"{TO_GUEST} numgen inc mod 200 == 7 drop"
    with lab.guest.server("read") as server, \
            lab.switch.rules(f"{WRITES} counter", lossy) as counters:
        assert_verdict(diag(lab, f"--op read --peer perftest:{server.port}"), "wire/loss")
        assert counters() == [0]


def test_a_listener_whose_key_we_lack_gets_no_write_with_a_payload(lab):
    with lab.guest.rping(IPV4) as port, \
            lab.switch.rules(f"{WRITES} meta length > 60 counter", f"{WRITES} counter") as counters:
        assert_verdict(diag(lab, f"--peer cm:{port}"), "ok")
        with_payload, in_all = counters()
    assert with_payload == 0 < in_all


@pytest.mark.soak
@pytest.mark.parametrize("op", ["write", "read"])
def test_a_peer_that_sends_no_sequence_nak_is_ok(lab, op):
    with lab.guest.server(op) as server, \
            lab.switch.rules(f"{SEQUENCE_NAKS} counter drop") as counters:
        assert_verdict(diag(lab, f"--op {op} --peer perftest:{server.port}"), "ok")
        assert counters()[0] > 0
