"""serve and its clients, connected by CM on a veth."""
import signal
import subprocess

import pytest

from support import frames, process
from support.captures import verdict_of
from support.program import PROGRAM, ROOT, Running, assert_refused, assert_verdict, rdmapkt

PEER = "192.0.2.2"


def server(hosts, *args):
    return Running("serve --json -d v1 -D 100", *args, inside=hosts.far).await_text("Serving")


def test_several_clients_at_once_each_in_its_own_memory(veth):
    steady = "lat --json -D 60 --rate_limit 100 --rate_units p -u 19"
    with server(veth) as serving, Running(steady, PEER, inside=veth.near) as first:
        first.await_text("RoCEv2")
        many = rdmapkt("bw --json -q 40 -n 5 -s 9000 -u 19 --op read", PEER, inside=veth.near)
        assert (many.status, many.result["received"]) == (0, 200)
        theirs = many.json["setup"]["qp"]
        for flags in f"--rkey {theirs['rkey']}", f"--addr {int(theirs['addr'], 16) + 4095}":
            assert rdmapkt("lat --json -u 19", PEER, flags, inside=veth.near).causes == [
                "qp/remote-access"]
        assert first.interrupt().status == 0
        served = serving.interrupt()
    assert served.json["connections"] == served.err.count("Left") == 43


def test_the_server_tells_what_arrived(bridged):
    rewrite = "oifname s1 ip dscp set 8 ip ecn set not-ect ip ttl set 9"
    with server(bridged), bridged.switch.rules(rewrite):
        run = rdmapkt("lat --json -n 30 -u 19 --dscp 26", PEER, inside=bridged.near)
    wanted = {"packets": 30, "bad_icrc": 0, "dscp": 8, "ecn": 0, "hop_limit": 9}
    assert {key: run.json["peer_received"][key] for key in wanted} == wanted
    assert (run.status, "remarked" in run.topics) == (0, True)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("command, rule, verdict", [
    ("diag", "counter", "ok"),
    ("diag", "meta length > 1500 drop", "undetermined"),
    ("bw -s 8192 -n 20 -u 13", "meta length > 1500 drop", "mtu/path-mtu")])
def test_analyze_knows_our_probes(bridged, tmp_path, command, rule, verdict):
    with server(bridged), bridged.switch.rules(f"oifname s1 {rule}"):
        rdmapkt(command, "--pcap", tmp_path / "p", PEER, inside=bridged.near)
    run = rdmapkt("analyze --json", tmp_path / "p")
    assert (verdict_of(run), "probes" in run.topics) == (verdict, True)
    assert "wire/loss" not in run.causes
    assert "[probe]" in rdmapkt("decode", tmp_path / "p").out
    assert "[probe]" not in rdmapkt("decode --errors", tmp_path / "p").out


def test_what_the_server_cannot_give(veth):
    veth.far.run("ip link set v1 mtu 1500")
    with server(veth, "-s 64K"):
        smaller = rdmapkt("lat --json -n 5 -u 19", PEER, inside=veth.near)
        assert (smaller.json["setup"]["qp"]["pmtu_bytes"], "pmtu" in smaller.topics) == (1024, True)
        assert rdmapkt("lat --json -m 4096", PEER, inside=veth.near).causes == ["mtu/pmtu-mismatch"]
        large = rdmapkt("bw --json -s 1M", PEER, inside=veth.near)
        assert large.causes == ["qp/cm-rejected"] and "-s 1048576" in large.out
        assert "room for 1024" in rdmapkt("bw --json -s 64 -q 1025", PEER, inside=veth.near).out
        assert rdmapkt("lat -n 5 -u 19", PEER, inside=veth.near).status == 0


def test_a_server_that_ends_disconnects_its_client(veth):
    line = f"lat --json -D 60 -u 12 {PEER}"
    with server(veth) as serving, Running(line, inside=veth.near) as client:
        client.await_text("RoCEv2")
        serving.interrupt()
        run = client.finish()
    assert (run.causes, run.json["findings"][0]["confidence"]) == (["qp/qp-silent"], "proven")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("command, status", [("lat -n 300", 1), ("bw -n 300 -s 2000", 0)])
def test_loss_ends_with_diags_finding(bridged, command, status):
    lose = "oifname s1 udp dport 4791 numgen inc mod 20 == 7 drop"
    with server(bridged), bridged.switch.rules(lose):
        run = rdmapkt(command, "--json -u 10", PEER, inside=bridged.near)
    assert (run.status, run.causes) == (status, ["wire/loss"] * status)
    assert "are lost on the way to the peer" in run.out


def test_an_identity_of_its_own_is_a_whole_host(veth, tmp_path):
    with server(veth, "--sgid 192.0.2.9"):
        run = rdmapkt("diag --json 192.0.2.9 --pcap", tmp_path / "p", inside=veth.near)
    assert_verdict(run, "ok")
    assert "An ICMP echo returns" in run.err
    kinds = frames.tshark_fields(tmp_path / "p", "infiniband.mad.attributeid",
                                 "infiniband.cm.req.serviceid.dport", "infiniband.cm.rep.localqpn")
    assert {int(kind, 0) for kind, _, _ in kinds if kind} == {0x10, 0x12, 0x13, 0x14, 0x15, 0x16}
    assert {int(port, 0) for _, port, _ in kinds if port} == {0, 14791, 14792}
    assert {int(qpn, 0) for _, _, qpn in kinds if qpn} == {run.json["setup"]["qp"]["dqpn"]}


def test_ping_counts_what_is_lost():
    run = rdmapkt("ping --json --loopback --inject loss=30% -c 40 -i 1ms -W 0.5")
    assert (run.status, run.causes, run.result["sent"]) == (1, ["wire/loss"], 40)
    assert run.err.count("no answer from") == run.result["lost"] > 1
    with Running("ping --loopback -c 0 -i 10ms").await_text("seq=3 ") as endless:
        assert " 0% lost" in endless.interrupt().out


@pytest.mark.parametrize("args, phrase", [
    ("ping", "no peer"), ("ping 192.0.2.2 2001:db8::2", "each kind"), ("ping -i 0 192.0.2.2", "-i"),
    ("diag --peer cm:0 192.0.2.2", "cm:PORT"), ("bw -b 192.0.2.2", "--peer perftest"),
    ("lat --driver verbs 192.0.2.2", "lat or bw"),
    ("diag --driver verbs --vlan 3 192.0.2.2", "--vlan"),
    ("serve -d v1 --perftest=x", "port")])
def test_refusals(args, phrase):
    assert_refused(rdmapkt(args), phrase)


def test_it_answers_the_last_word_of_perftests_exchange(veth):
    with Running("serve -d v1 -D 100 --perftest", inside=veth.far).await_text("Serving"):
        with veth.near.connect("192.0.2.2", 18515) as exchange:
            for message in b"6.06".ljust(16, b"\0"), bytes(4), bytes(4), b"5\0", b"done\0":
                exchange.sendall(message)
                assert exchange.recv(100) == message


def test_it_answers_while_nobody_reads_its_output(veth):
    line = [*veth.far.enter, PROGRAM, "serve", "-d", "v1", "-D", "100"]
    serving = process.start(line, stdout=subprocess.PIPE, text=True)
    try:
        assert any("Serving" in printed for printed in serving.stdout)
        for _ in range(2):  # each connection makes two lines, and these fill two pipes
            assert rdmapkt("bw -q 800 -n 5 -s 64 -u 19", PEER, inside=veth.near).status == 0
        serving.send_signal(signal.SIGINT)
        assert "Nobody read the output" in serving.communicate(timeout=60)[0]
    finally:
        process.end(serving)


@pytest.mark.soak
def test_sixty_fatal_flows_leave_one_note(veth, tmp_path):
    veth.far.run("ip link set v1 mtu 1500")
    (tmp_path / "fatal.yaml").write_text((ROOT / "flows/wrong-rkey.yaml").read_text())
    with server(veth):
        run = rdmapkt("run --json -W 20", *["fatal.yaml"] * 60, PEER, inside=veth.near,
                      cwd=tmp_path)
    assert [(flow["fatal"], flow["result"]) for flow in run.json["flows"]] == [
        (True, "passed")] * 60
    assert (run.status, run.topics.count("pmtu")) == (0, 1)
