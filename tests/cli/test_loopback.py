"""Everything that needs neither root nor a port."""
import os
import re
import time

import pytest

from support import frames
from support.program import Running, assert_verdict, rdmapkt

OPS = ["write", "send", "read"]


def test_lat_as_an_ordinary_user(ordinary):
    run = rdmapkt("lat --loopback", **ordinary)
    assert (run.status, run.err) == (0, "")
    assert "64 bytes: 1000 sent, 0 lost" in run.out
    assert "measures software" in run.out


def test_bw_as_an_ordinary_user(ordinary):
    run = rdmapkt("bw --loopback --json -s 1000 -n 20000", **ordinary)
    result = run.result
    assert (run.status, run.json["schema"], run.causes) == (0, 1, [])
    assert (result["bytes"], result["sent"], result["received"], result["lost"]) == (
        1000, 20000, 20000, 0)
    assert result["tx_mpps"] == pytest.approx(20000 / result["seconds"] / 1e6)
    assert result["tx_gbps"] == pytest.approx(result["tx_mpps"] * 8)
    assert result["goodput_gbps"] == pytest.approx(result["tx_gbps"] * (1000 - 18) / 1000)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("size", [0, 3, 4096, 1 << 20])
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("command", ["lat", "bw"])
def test_roce_operations(command, op, size):
    run = rdmapkt(command, f"--loopback --json -u 19 --op {op} -s {size} -n 20")
    result = run.result
    assert (run.status, result["bytes"], result["received"], result["resends"]) == (0, size, 20, 0)
    assert result["read_responses" if op == "read" else "packets"] == 20 * max(1, size // 4096)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("op", OPS)
def test_loss_both_ways_is_recovered(op):
    run = rdmapkt(f"bw --loopback --json --op {op} -n 100 --inject loss=2%,reverse-loss=2%")
    assert (run.status, run.result["received"]) == (0, 100)
    assert run.result["resends"] > 0


@pytest.mark.parametrize("flags", ["--ecn 3", "--inject cnp=100%"])
def test_cnps_are_counted(flags):
    run = rdmapkt("lat --loopback --json -u 19 --op write -n 50", flags)
    assert (run.status, run.result["cnps"], run.result["acks"]) == (0, 50, 50)
    assert "ecn" in run.topics


@pytest.mark.sampled(2)
@pytest.mark.parametrize("flags, verdict, keys", [
    ("", "ok", {}),
    ("--inject loss=5%", "wire/loss", {"direction": "forward"}),
    ("--inject reverse-loss=5%", "wire/loss", {"direction": "reverse"}),
    ("--inject mtu=1500", "mtu/path-mtu", {"largest_frame_bytes": 1518, "roce_mtu": 1024}),
    ("--inject mtu=4150", "mtu/path-mtu", {"largest_frame_bytes": 4166, "roce_mtu": 2048}),
    ("--inject nak=remote-access", "qp/remote-access", {"confidence": "proven"}),
    ("--rkey 99", "qp/remote-access", {}),
    ("--inject nak=invalid-request", "qp/invalid-request", {}),
    ("--inject nak=remote-operation", "qp/remote-operation", {}),
    ("--op send --inject nak=rnr", "qp/rnr", {}),
    ("--inject loss=100%", "wire/unreachable", {"confidence": "likely"}),
    ("--inject mtu=1500 -s 64", "mtu/path-mtu", {"roce_mtu": 1024}),
    ("--inject loss=5% --op send", "wire/loss", {"confidence": "proven"}),
    ("--inject loss=30%", "wire/loss", {}),
    ("--inject duplicate=10%", "ok", {}),
    ("--inject loss=1%,duplicate=10%", "wire/loss", {"direction": "forward"}),
    ("--inject reverse-loss=2%,duplicate=10%", "wire/loss", {"direction": "reverse"}),
    ("--inject mtu=300", "mtu/path-mtu", {"roce_mtu": 0}),
])
def test_diag_as_an_ordinary_user(ordinary, flags, verdict, keys):
    assert_verdict(rdmapkt("diag --loopback --json", flags, **ordinary), verdict, **keys)


def test_ok_says_what_it_did_not_test():
    assert "tested no key" in rdmapkt("diag --loopback --json -s 0").out


def test_the_path_mtu_is_tested_whatever_the_size_of_the_message():
    assert_verdict(rdmapkt("diag --loopback --json --op send -s 0 --inject mtu=1500"),
                   "mtu/path-mtu")


def test_retries_that_run_out_within_a_message_are_loss():
    run = rdmapkt("bw --loopback --json --op write -s 1M --retry_count 0 --inject loss=2%")
    assert (run.status, run.causes) == (1, ["wire/loss"])


def test_heavy_loss_of_a_few_frames_is_no_proof_of_an_mtu():
    run = rdmapkt("bw --loopback --json -s 1000 -n 5 --inject loss=90%")
    assert (run.causes, run.result["sent"]) == ([], 5)


def test_a_far_end_that_never_answers_is_a_finding():
    run = rdmapkt("bw --loopback --json --wait 0.2 --inject loss=100%")
    assert (run.status, run.causes) == (1, ["wire/unreachable"])


def test_diag_for_people():
    run = rdmapkt("diag --loopback --inject mtu=1500")
    assert re.search(r"^Size +FAIL .*^Verdict +mtu/path-mtu \(proven\).*^Evidence .*^Next step ",
                     run.out, re.M | re.S)
    assert max(map(len, run.out.splitlines())) <= 100


def test_a_lost_probe_is_counted_and_fails_the_run():
    run = rdmapkt("lat --loopback --json -n 300 --timeout 2ms --inject loss=10%,reverse-loss=10%")
    result = run.result
    assert (run.status, run.causes, result["sent"]) == (1, ["wire/loss"], 300)
    assert result["lost_forward"] > 0 and result["lost_reverse"] > 0
    assert result["lost"] == result["lost_forward"] + result["lost_reverse"]
    assert result["received"] == 300 - result["lost"]
    assert 0 <= result["received"] - result["samples"] <= result["late"]


def test_loss_in_bw_is_a_result():
    run = rdmapkt("bw --loopback --json -n 10000 --inject loss=10%")
    assert (run.status, run.causes) == (0, [])
    assert 800 < run.result["lost"] < 1200 and "loss" in run.topics


@pytest.mark.parametrize("command", ["lat", "bw", "bw --op write", "bw --open-loop"])
def test_a_size_that_never_arrives_is_an_mtu_finding(command):
    run = rdmapkt(command, "--loopback --json -s 3000 --inject mtu=1500")
    assert (run.status, run.causes) == (1, ["mtu/path-mtu"])
    assert not run.result["received"]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("command", ["lat", "bw", "lat --op read", "bw --op write",
                                     "bw --op write --open-loop"])
def test_ctrl_c_prints_what_was_measured(command):
    with Running(command, "--loopback --json -n 1000000000000 --warmup 0 -u 19") as running:
        running.await_text("Peer")
        time.sleep(0.5)
        run = running.interrupt()
    assert (run.status, run.causes, run.result["lost"]) == (0, [], 0)
    assert run.result["received"] > 0 and "interrupted" in run.topics


def test_ctrl_c_leaves_diag_undetermined():
    with Running("diag --loopback --json --inject loss=100%") as running:
        run = running.await_text("RoCEv2").interrupt()
    assert (run.status, run.json["verdict"]["layer"], run.json["verdict"]["cause"]) == (
        3, "undetermined", None)


def test_one_core_is_enough():
    core = min(os.sched_getaffinity(0))
    run = rdmapkt("lat --loopback --json --op write -n 100 --cores", core)
    assert (run.status, run.result["received"], run.json["setup"]["cores"]) == (0, 100, [core] * 2)
    assert "shared-core" in run.topics


def test_two_instances_at_once():
    with Running("bw --loopback --json -D 1") as one, Running("lat --loopback --json -D 1") as two:
        assert [(run.status, run.result["lost"]) for run in (one.finish(), two.finish())] == [
            (0, 0), (0, 0)]


def test_eal_arguments_may_repeat_ours():
    repeated = ["--eal=--no-huge --no-pci --no-telemetry -m 200"]
    assert rdmapkt("lat --loopback -n 1", repeated).status == 0


def test_dpdk_speaks_only_when_asked():
    assert "EAL" in rdmapkt("lat --loopback -n 1 --verbose").err
    assert "EAL" not in rdmapkt("lat --loopback -n 1 --json").err


@pytest.mark.parametrize("flags, wanted", [
    ("--vlan 100 --pcp 3 --dscp 26 --ecn 1 -L 9 --sport 50000 -B 02:00:00:00:00:0a",
     {"vlan.id": 100, "vlan.pcp": 3, "ip.dscp": 26, "ip.ecn": 1, "ip.hop_limit": 9,
      "udp.sport": 50000, "eth.src": "02:00:00:00:00:0a"}),
    ("", {"ip.dscp": 0, "ip.ecn": 2, "ip.df": 1, "ip.hop_limit": 64, "vlan.id": None}),
    ("--tclass 106 --flow_label 0x12345 --sgid 2001:db8::7",
     {"ip.dscp": 26, "ip.ecn": 2, "ip.src": "2001:db8::7", "udp.sport": 0xe341}),
    ("--rocev1 --dgid fe80:0000:0000:0000:0000:0000:0000:0002",
     {"eth.type": 0x8915, "ip.dst": "fe80::2", "udp.sport": None}),
])
def test_address_options_reach_the_wire(tmp_path, flags, wanted):
    run = rdmapkt("lat --loopback --op write -n 1 -u 19 --warmup 0 --pcap", tmp_path / "p", flags)
    request, ack = frames.assert_tshark_agrees(frames.read_pcap(tmp_path / "p"))
    assert {key: request.get(key) for key in wanted} == wanted
    assert (run.status, request["icrc"], ack["bth.opcode"]) == (0, "ok", 17)
