"""diag with READs and SENDs, and with perftest's exchange. test_matrix.py has the rest."""
import pytest

from guest import IPV4, IPV6
from support.program import assert_verdict, rdmapkt

TO_GUEST = "oifname tap0 udp dport 4791"
FROM_GUEST = "iifname tap0 udp dport 4791"
ONE_IN_20 = "numgen inc mod 20 == 7"


def diag(lab, options="", op="write", address=IPV4, reads=""):
    with lab.guest.server(op, f"-n 100 {reads}", address) as server:
        run = rdmapkt(f"diag --json -d v0 --peer perftest:{server.port} --peer-host {IPV4}",
                      address, f"--op {op} -n 100", options, inside=lab.near)
        if run.status == 0:
            assert server.finish()[0] == 0
    return run


@pytest.mark.sampled(8)
@pytest.mark.parametrize("op, address", [("write", IPV6), ("send", IPV4), ("read", IPV4)])
def test_a_clean_lab_is_ok(lab, op, address):
    assert_verdict(diag(lab, op=op, address=address), "ok")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("op, ways, direction", [
    ("read", [TO_GUEST], "forward"), ("read", [FROM_GUEST], "reverse"),
    ("write", [TO_GUEST, FROM_GUEST], "both")])
def test_five_percent_loss(lab, ways, direction, op):
    with lab.switch.rules(*(f"{way} {ONE_IN_20} drop" for way in ways)):
        run = diag(lab, op=op)
    assert_verdict(run, "wire/loss", direction=direction, confidence="proven")


@pytest.mark.soak
def test_a_qp_that_remembers_one_read_is_not_silent(lab):
    """The responses to a READ and to its control are lost, and only the control can be repeated."""
    with lab.switch.rules(f"{FROM_GUEST} numgen inc mod 400 {{ 200, 201 }} drop"):
        assert_verdict(diag(lab, op="read", reads="-o 1"), "wire/loss")


@pytest.mark.soak
def test_a_switch_port_at_1500(lab):
    with lab.switch.mtu("tap0", 1500):
        run = diag(lab, op="send")
    assert_verdict(run, "mtu/path-mtu", direction="forward", largest_frame_bytes=1518,
                   roce_mtu=1024)


@pytest.mark.soak
def test_a_small_mtu_on_the_way_back(lab):
    with lab.switch.rules("iifname tap0 meta length > 1500 drop"):
        run = diag(lab, op="read")
    assert_verdict(run, "mtu/path-mtu", direction="reverse", largest_frame_bytes=1514)


@pytest.mark.soak
def test_probes_that_use_up_the_receives_are_not_the_peers_fault(lab):
    with lab.guest.server("send", "-n 10") as server, lab.switch.mtu("tap0", 1500):
        run = rdmapkt(f"diag --json --op send -n 10 --peer perftest:{server.port}", IPV4,
                      inside=lab.near)
    assert_verdict(run, "mtu/path-mtu")


@pytest.mark.soak
def test_the_advised_path_mtu_cures_it(lab):
    with lab.switch.mtu("tap0", 1500):
        assert_verdict(diag(lab, "-m 1024"), "ok")


def test_a_wrong_rkey(lab):
    run = diag(lab, "--rkey 0xbad", "read")
    assert_verdict(run, "qp/remote-access", confidence="proven")
    assert "0xbad" in " ".join(run.json["verdict"]["evidence"])
    assert "--rkey" in run.json["verdict"]["next_step"]


@pytest.mark.soak
def test_loss_of_large_sends_only(lab):
    with lab.switch.rules(f"{TO_GUEST} meta length > 200 numgen inc mod 10 == 7 drop"):
        assert_verdict(diag(lab, op="send"), "wire/loss", direction="forward")


@pytest.mark.parametrize("target, verdict", [
    (IPV4, "qp/exchange-failed"), ("192.0.2.77", "wire/unreachable")])
def test_no_server_and_no_host(lab, target, verdict):
    assert_verdict(rdmapkt("diag --json -d v0 --peer perftest:9", target, inside=lab.near), verdict)


def test_gids_of_two_families(lab):
    with lab.guest.server("write", address=IPV6) as server:
        run = rdmapkt(f"diag --json --peer perftest:{server.port}", IPV4, inside=lab.near)
    assert_verdict(run, "host/gid-mismatch")
