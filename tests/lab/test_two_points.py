"""analyze on the captures of both taps, with unmodified perftest and a fault between them."""
import pytest

import guest
from support import process
from support.netns import wait_for
from support.program import assert_verdict, rdmapkt
from test_captures import DAMAGE, FROM, LOSE, MTU, TO, Case, record, recording

EIGHT_QPS = "-s 4400 -n 20 -q 8"
TWO_OF_EIGHT = f"{TO} @th,120,8 & 3 == 1"
# Its last packet is small, so the rule for a size has controls.
LARGE = "-s 4400 -n 5"
# The pause is that of four timeouts.
OUTAGE = f"{TO} numgen inc mod 99999 40-44 drop"


def row(name, op, flags, rule, verdict, soak=True, ipv6=False, **keys):
    stalls = verdict in (MTU, "wire/roce-filtered", "wire/bad-path")
    case = Case(name, op, flags, rule, (MTU if stalls else verdict,), ipv6=ipv6,
                stall_seconds=15 if flags == EIGHT_QPS else 3)
    return pytest.param(case, verdict, keys, id=name, marks=[pytest.mark.soak] * soak)


ROWS = [
    row("clean", "send", "-s 9000 -n 20 -q 3", "", "ok"),
    row("clean, both ways", "read", "-s 9000 -n 20 -b", "", "ok", ipv6=True),
    row("SENDs lost", "send", "-s 5000 -n 40 -t 4", f"{TO} {LOSE}", "wire/loss", ipv6=True,
        confidence="proven", direction="forward"),
    row("WRITEs lost", "write", "-s 300 -n 150", f"{TO} {LOSE}", "wire/loss",
        confidence="proven", direction="forward"),
    row("responses lost", "read", "-s 9000 -n 30", f"{FROM} {LOSE}", "wire/loss",
        confidence="proven", direction="reverse"),
    row("ACKs lost", "write", "-s 300 -n 80 -t 1", f"{FROM} {LOSE}", "wire/loss",
        direction="reverse"),
    row("large SENDs", "send", LARGE, f"{TO} meta length > 1500 drop", MTU,
        confidence="proven", direction="forward"),
    row("large responses", "read", LARGE, f"{FROM} meta length > 1500 drop", MTU,
        confidence="proven", direction="reverse"),
    row("a small MTU on two paths", "write", EIGHT_QPS, f"{TWO_OF_EIGHT} meta length > 1500 drop",
        MTU, confidence="proven"),
    row("two dead paths", "write", EIGHT_QPS, f"{TWO_OF_EIGHT} drop", "wire/bad-path"),
    row("an outage", "write", "-s 300 -n 80 -t 1", OUTAGE, "wire/outage", ended=True),
    row("filtered", "write", "-s 64 -n 5", f"{TO} drop", "wire/roce-filtered"),
    row("DSCP rewritten", "write", "-s 300 -n 20 --tclass 106", f"{TO} ip dscp set 0",
        "wire/remarked", soak=False, confidence="proven", sent_dscp=26, arrived_dscp=0),
    row("ECN cleared", "write", "-s 300 -n 20 --tclass 106", f"{FROM} ip ecn set not-ect",
        "wire/remarked", confidence="proven", direction="reverse", arrived_ecn=0),
    row("payload changed", "send", "-s 300 -n 100 -t 8", f"{TO} {DAMAGE}", "wire/corruption",
        confidence="proven", direction="forward"),
]


@pytest.mark.parametrize("case, verdict, keys", ROWS)
def test_row(lab, tester, case, verdict, keys, tmp_path):
    record(lab, tester, case, tmp_path)
    process.check("editcap -t -86400.5", tmp_path / "responder", tmp_path / "yesterday")
    for files in ("requester", "responder"), ("yesterday", "requester"):
        run = rdmapkt("analyze --json", *(tmp_path / name for name in files))
        assert_verdict(run, verdict, **keys)
        assert len(run.causes) <= 1
        assert [each["missed"] for each in run.json["captures"]] == [0, 0]


def on_vlan(host, vlan, address):
    return host.changed(f"ip link add eth0.{vlan} link eth0 up type vlan id {vlan}; "
                        f"ip address add {address}/24 dev eth0.{vlan}",
                        f"ip link delete eth0.{vlan}")


@pytest.mark.soak
def test_a_rewritten_vlan(lab, tester, tmp_path):
    near, far = "198.18.0.3", "198.18.0.2"
    flags = "-s 3000 -n 20 -u 20"
    # 0x600a is priority 3 and VLAN 10.
    rules = ["oifname tap0 vlan id 9 @ll,112,16 set 0x600a",
             "iifname tap0 vlan id 10 vlan id set 9"]
    with on_vlan(tester, 9, near), on_vlan(lab.guest, 10, far), lab.switch.rules(*rules):
        wait_for(lambda: tester.gid_index(near) and lab.guest.gid_index(far), "the VLANs' GIDs")
        with lab.guest.server("write", flags, far) as server, recording(lab.switch, tmp_path):
            tester.run(f"timeout 60 ib_write_bw -F -d rxe0 -x {tester.gid_index(near)} {flags} "
                       f"-p {server.port} {guest.IPV4}")
    for files in ("requester", "responder"), ("responder", "requester"):
        run = rdmapkt("analyze --json", *(tmp_path / name for name in files))
        assert_verdict(run, "ok")
        assert {"vlan", "priority"} <= set(run.topics)
        changes = {(flow["source"]["gid"], field, change["sent"], change["arrived"],
                    change["frames"] == flow["sent"])
                   for flow in run.json["flows"] for field, change in flow["changes"].items()}
        assert changes == {(near, "vlan", 9, 10, True), (near, "pcp", 0, 3, True),
                           (far, "vlan", 10, 9, True)}


@pytest.mark.soak
def test_gaps_in_a_capture_and_a_late_start(lab, tester, tmp_path):
    record(lab, tester, Case("", "write", "-s 9000 -n 100", "", ("ok",)), tmp_path)
    process.check("editcap", tmp_path / "responder", tmp_path / "part", "1-90 150-159 201 240-242")
    run = rdmapkt("analyze --json", tmp_path / "requester", tmp_path / "part")
    assert_verdict(run, "ok")
    assert {"missed", "overlap"} <= set(run.topics)


@pytest.mark.soak
def test_a_dropped_class_beside_one_that_passes(lab, tester, tmp_path):
    rule = f"{TO} ip dscp 26 drop"
    for tclass in 0, 104:
        (tmp_path / str(tclass)).mkdir()
        case = Case("", "write", f"-s 300 -n 100 --tclass {tclass}", rule, (MTU,))
        record(lab, tester, case, tmp_path / str(tclass))
    for point in "requester", "responder":
        process.check("mergecap -w", tmp_path / point, tmp_path / "0" / point,
                      tmp_path / "104" / point)
    assert_verdict(rdmapkt("analyze --json", tmp_path / "requester", tmp_path / "responder"),
                   "wire/class-drop")
