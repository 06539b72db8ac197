"""diag's verdicts, with faults made by the bridge, the router or the guest."""
import pytest

from guest import IPV4, IPV6
from support.program import assert_verdict, rdmapkt

TO_GUEST = "oifname tap0 udp dport 4791"
FROM_GUEST = "iifname tap0 udp dport 4791"
ONE_IN_20 = "numgen inc mod 20 == 7"


def diag(lab, options="", op="write", address=IPV4, inside=None, server_op=None):
    with lab.guest.server(server_op or op, "-n 100", address) as server:
        run = rdmapkt(f"diag --json -d v0 --peer perftest:{server.port} --peer-host {IPV4}",
                      address, f"--op {op} -n 100", options, inside=inside or lab.near)
        if run.status == 0:
            assert server.finish()[0] == 0
    return run


@pytest.mark.parametrize("address", [IPV4, IPV6])
@pytest.mark.parametrize("op", ["write", "send", "read"])
def test_a_clean_lab_is_ok(lab, op, address):
    assert_verdict(diag(lab, op=op, address=address), "ok")


@pytest.mark.parametrize("op", ["write", "read"])
@pytest.mark.parametrize("ways, direction", [
    ([TO_GUEST], "forward"), ([FROM_GUEST], "reverse"), ([TO_GUEST, FROM_GUEST], "both")])
def test_five_percent_loss(lab, ways, direction, op):
    with lab.switch.rules(*(f"{way} {ONE_IN_20} drop" for way in ways)):
        run = diag(lab, op=op)
    assert_verdict(run, "wire/loss", direction=direction, confidence="proven")


@pytest.mark.parametrize("op, address", [("write", IPV4), ("write", IPV6), ("send", IPV4)])
def test_a_switch_port_at_1500(lab, op, address):
    with lab.switch.mtu("tap0", 1500):
        run = diag(lab, op=op, address=address)
    assert_verdict(run, "mtu/path-mtu", direction="forward", largest_frame_bytes=1518,
                   roce_mtu=1024)


def test_a_small_mtu_on_the_way_back(lab):
    with lab.switch.rules("iifname tap0 meta length > 1500 drop"):
        run = diag(lab, op="read")
    assert_verdict(run, "mtu/path-mtu", direction="reverse", largest_frame_bytes=1514)


def test_probes_that_use_up_the_receives_are_not_the_peers_fault(lab):
    with lab.guest.server("send", "-n 10") as server, lab.switch.mtu("tap0", 1500):
        run = rdmapkt(f"diag --json --op send -n 10 --peer perftest:{server.port}", IPV4,
                      inside=lab.near)
    assert_verdict(run, "mtu/path-mtu")


def test_the_advised_path_mtu_cures_it(lab):
    with lab.switch.mtu("tap0", 1500):
        assert_verdict(diag(lab, "-m 1024"), "ok")


def test_a_small_mtu_and_loss_are_told_apart(lab):
    with lab.switch.mtu("tap0", 1500), lab.switch.rules(f"{TO_GUEST} {ONE_IN_20} drop"):
        run = diag(lab)
    assert run.causes == ["mtu/path-mtu", "wire/loss"]
    assert run.json["verdict"]["largest_frame_bytes"] == 1518


@pytest.mark.parametrize("op", ["write", "read"])
def test_a_wrong_rkey(lab, op):
    run = diag(lab, "--rkey 0xbad", op)
    assert_verdict(run, "qp/remote-access", confidence="proven")
    assert "0xbad" in " ".join(run.json["verdict"]["evidence"])
    assert "--rkey" in run.json["verdict"]["next_step"]


def test_an_operation_that_the_qp_does_not_allow(lab):
    assert_verdict(diag(lab, op="read", server_op="write"), "qp/invalid-request")


def test_silence_is_never_called_proven(lab):
    with lab.switch.rules(f"{TO_GUEST} drop"):
        run = diag(lab)
    assert_verdict(run, "qp/qp-silent", confidence="likely")
    assert "4791" in " ".join(run.json["verdict"]["evidence"])


def test_loss_of_large_sends_only(lab):
    with lab.switch.rules(f"{TO_GUEST} meta length > 200 numgen inc mod 10 == 7 drop"):
        assert_verdict(diag(lab, op="send"), "wire/loss", direction="forward")


def test_damaged_answers(lab):
    with lab.switch.rules(f"{FROM_GUEST} {ONE_IN_20} @th,168,24 set 0xbadbad"):
        assert_verdict(diag(lab), "wire/corruption")


def test_a_wrong_mac(lab):
    assert_verdict(diag(lab, "-E 02:00:00:00:00:99"), "wire/wrong-mac")


@pytest.mark.parametrize("address", [IPV4, IPV6])
def test_hop_limit_1_through_a_router(lab, address):
    assert_verdict(diag(lab, "-L 1", address=address, inside=lab.remote), "wire/ttl-expired")


def test_a_small_mtu_at_a_router(lab):
    lab.router.run("ip link set r0 mtu 2000")
    try:
        run = diag(lab, inside=lab.remote)
    finally:
        lab.router.run("ip link set r0 mtu 4200")
    assert_verdict(run, "mtu/path-mtu", largest_frame_bytes=2014, roce_mtu=1024)
    assert "198.51.100.254 reported a next hop with MTU 2000" in run.json["verdict"]["evidence"]


@pytest.mark.parametrize("target, verdict", [
    (IPV4, "qp/exchange-failed"), ("192.0.2.77", "wire/unreachable")])
def test_no_server_and_no_host(lab, target, verdict):
    assert_verdict(rdmapkt("diag --json -d v0 --peer perftest:9", target, inside=lab.near), verdict)


def test_gids_of_two_families(lab):
    with lab.guest.server("write", address=IPV6) as server:
        run = rdmapkt(f"diag --json --peer perftest:{server.port}", IPV4, inside=lab.near)
    assert_verdict(run, "host/gid-mismatch")
