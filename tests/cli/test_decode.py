"""decode, and reading a pipe or a live port."""
import os
import signal
import subprocess

import pytest

from support import frames, process
from support import packets as p
from support.captures import decode, objects
from support.netns import NEAR_MAC
from support.packets import Way
from support.program import PROGRAM, Running, assert_refused, assert_verdict, rdmapkt
from support.traffic import Traffic, every, merged

WAY, BACK = Way(), Way().back()
LINES = [
    (WAY.cm(p.REQ, qpn=0x11), "CM REQ, port 7174, QP 0x000011, path MTU 1024"),
    (BACK.cm(p.REJ, reason=8), "CM REJ, reason 8: nothing listens on that port"),
    (WAY.frame(p.WRITE_FIRST, 5, 1024, length=4000),
     "192.0.2.1 > 192.0.2.2 rc-write-first QP 0x000022 PSN 5 1024 B of 4000 ICRC ok"),
    (WAY.frame(p.WRITE_LAST, 8, 929, ecn=3), "PSN 8 929 B ackreq ECN CE ICRC ok [gap of 2]"),
    (BACK.frame(p.ACK, 6, syndrome=p.SEQUENCE), "NAK sequence (0x60)"),
    (WAY.frame(p.WRITE_MIDDLE, 6, 1024), "[resend]"),
    (BACK.frame(p.ACK, 8), "rc-ack QP 0x000011 PSN 8 ACK"),
    (BACK.frame(p.ACK, 9, syndrome=0x20), "RNR NAK, wait 655 ms"),
    (BACK.frame(p.ACK, 9, syndrome=p.ACCESS), "NAK remote-access"),
    (Way(dscp=48).back().frame(p.CNP, 0), "CNP: slow down DSCP 48"),
    (p.flipped(WAY.frame(p.READ, 9, length=64), -9), "length 64 ackreq ICRC BAD: got 0x"),
    (WAY.frame(p.SEND, 10, 900)[:100], "900 B ackreq ICRC truncated"),
    (Way("fe80::1", "fe80::2", ttl=1, rocev1=True).frame(0xe3, 0), "opcode-0xe3"),
    (p.pfc(3, 65535), "PFC priority 3: 65535 quanta"),
    (p.ethernet(bytes.fromhex("00010000").ljust(46, b"\0"), 0x8808), "pause 0 quanta (resume)"),
    (p.icmp_error(WAY.frame(p.SEND, 1), 3, 4, 1500), "too big, MTU 1500, for RoCE to 192.0.2.2"),
]
RECORDS = p.spaced(frame for frame, _ in LINES)


def numbers(records, flags):
    return [int(line.split()[0]) for line in decode(records, flags).out.splitlines()]


def test_one_line_a_frame():
    run = decode(RECORDS)
    assert (run.status, run.err) == (0, "")
    for number, (line, (_, wanted)) in enumerate(zip(run.out.splitlines(), LINES, strict=True), 1):
        assert line.split()[0] == str(number) and wanted in " ".join(line.split())


def test_json_agrees_with_tshark():
    seen = [frame for _, frame in merged(Traffic(size=2500, forward=every(9), messages=6).run(),
                                         Traffic("read", 2500, 2, way=Way("::1", "::2")).run())]
    for line, theirs in zip(objects(decode(p.spaced(seen), "--json")), frames.tshark(seen),
                            strict=True):
        assert [line["opcode"], line["dqpn"], line["psn"], line.get("syndrome"), line["icrc"]] == [
            theirs["bth.opcode"], theirs["bth.dqpn"], theirs["bth.psn"],
            theirs.get("aeth.syndrome"), "ok"]
        fields = line["fields"]
        if "reth.addr" in fields:
            fields["reth.addr"] = int(fields["reth.addr"], 16)
        assert all(fields[name] == value for name, value in theirs.items() if "atomic" not in name)


def test_json_of_every_kind_of_line():
    lines = objects(decode(RECORDS, "--json --hex"))
    assert [(line["frame"], bytes.fromhex(line["hex"])) for line in lines] == [
        (number, frame) for number, (frame, _) in enumerate(LINES, 1)]
    assert [line["icrc"] for line in lines[9:12]] == ["ok", "bad", "truncated"]
    assert (lines[1]["cm"], lines[1]["fields"]["cm.reason"]) == ("REJ", 8)
    assert lines[7]["rnr_timer_ns"] == 655360000


def test_verbose_and_hex_never_pass_the_wires_bytes_on():
    payload = b"\x1b]0;title\x07<script>" + bytes(range(256))
    run = decode(p.pcapng([(0, WAY.frame(p.WRITE, 1, payload=payload))]), "--verbose --hex")
    assert all(" " <= character <= "~" for character in run.out.replace("\n", "") + run.err)
    assert "reth.rkey=0x1234" in run.out and "bth.psn=1" in run.out and "1b 5d" in run.out


def test_filters():
    assert numbers(RECORDS, "--errors") == [2, 4, 5, 6, 8, 9, 11, 16]
    assert numbers(RECORDS, "--opcode WRITE") == numbers(RECORDS, "--opcode 6,7,0x8") == [3, 4, 6]
    assert numbers(RECORDS, "--opcode rc_read_request --opcode cnp") == [10, 11]
    assert numbers(RECORDS, "--qp 0x22") == list(range(3, 14))
    assert numbers(RECORDS, "--host fe80::2 --opcode 0xe3") == [13]
    assert numbers(RECORDS, "-c 2") == [1, 2]
    assert_refused(decode(RECORDS, "--opcode nak"), "--opcode 'nak'", "--errors")
    assert_refused(decode(RECORDS, "--qp 0x1000000"), "24 bits")


def test_pcap_keeps_what_is_shown(tmp_path):
    raw = p.pcap([(time, frame[14:]) for time, frame in RECORDS[:9]], link=101)
    for capture in RECORDS, raw:
        decode(capture, "--opcode write --pcap", tmp_path / "kept")
        assert [frame[12:] for frame in frames.read_pcap(tmp_path / "kept")] == [
            LINES[index][0][12:] for index in (2, 3, 5)]
    assert decode(RECORDS, "--pcap /dev/full").status == 2


def test_a_pipe_is_decoded_as_it_comes_and_ends_at_ctrl_c():
    child = process.start(PROGRAM, "decode -", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE)
    try:
        child.stdin.write(p.pcap(RECORDS[:2])[:-10])
        child.stdin.flush()
        assert b"CM REQ" in child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert (child.wait(30), child.stderr.read()) == (0, b"")
    finally:
        process.end(child)


def test_a_reader_that_leaves_is_no_error(tmp_path):
    (tmp_path / "long").write_bytes(p.pcap(RECORDS * 500))
    done = subprocess.run(["bash", "-c", f"set -o pipefail; {PROGRAM} decode long | head -1"],
                          cwd=tmp_path, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_file_needs_no_root(ordinary, tmp_path):
    path = ordinary["program"].parent / "job.pcap"
    path.write_bytes(p.pcap(Traffic().run()))
    os.chmod(path, 0o644)
    assert_verdict(rdmapkt("analyze --json", path, **ordinary), "ok")


def replay(host, port, records, tmp_path, times=1):
    (tmp_path / "frames").write_text("\n".join(frame.hex() for _, frame in records))
    host.run("/usr/bin/python3 -c", [
        "import socket; port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)\n"
        f"port.bind(('{port}', 0))\n"
        f"for frame in [bytes.fromhex(line) for line in open('{tmp_path}/frames')] * {times}:\n"
        "    port.send(frame)"])


LOSSY = Traffic(forward=every(17)).run()


@pytest.mark.parametrize("port", ["-d v1", "-d v1 --promiscuous"])
def test_a_live_port(veth, tmp_path, port):
    with Running("analyze --json -D 60 --pcap", tmp_path / "kept", port,
                 inside=veth.far).await_text("Listening on v1") as running:
        assert veth.far.link("v1")["promiscuity"] == ("promiscuous" in port)
        replay(veth.near, "v0", LOSSY, tmp_path)
        run = running.interrupt()
    assert_verdict(run, "wire/loss")
    assert (run.json["capture"]["roce_frames"], run.json["capture"]["dropped"]) == (len(LOSSY), 0)
    assert rdmapkt("analyze --json", tmp_path / "kept").json["verdict"] == run.json["verdict"]


def test_a_live_port_tells_what_it_dropped(veth, tmp_path):
    with Running("analyze --json -D 60 -d v1", inside=veth.far).await_text("Listening") as running:
        running.process.send_signal(signal.SIGSTOP)
        replay(veth.near, "v0", [(0, WAY.frame(p.UD_SEND, 0, 8000))], tmp_path, 12000)
        running.process.send_signal(signal.SIGCONT)
        run = running.interrupt()
    assert 1000 < run.json["capture"]["dropped"] < 12000 and "capture-drops" in run.topics


def test_a_port_of_dpdks(tmp_path):
    (tmp_path / "in").write_bytes(p.pcap(LOSSY, nano=False))
    run = rdmapkt(f"analyze --json -c {len(LOSSY)} -D 60 --vdev net_pcap0,rx_pcap={tmp_path}/in")
    assert_verdict(run, "wire/loss")


def test_a_quiet_port_and_one_that_needs_root(veth, ordinary):
    assert rdmapkt("analyze -d v1 -D 0.1", inside=veth.far).status == 3
    run = rdmapkt("analyze --json -d v1 -D 1", inside=veth.far, **ordinary)
    assert (run.status, run.causes) == (2, ["host/no-capability"])


def test_a_connectx_is_read_through_the_sniffer(carded, tmp_path):
    host = carded.near
    host.insert_card("eth0", NEAR_MAC, 9000, "192.0.2.1/24", roce=True)
    host.sysfs.nic("0000:03:00.0", "mlx5_0", "eth0", ["fe80::1", "192.0.2.1"])
    with Running("decode -d mlx5_0 -D 60 --host 192.0.2.1 --opcode write,ack",
                 **host.under()).await_text("through a sniffer") as running:
        replay(carded.far, "v1", [(0, frame[6:12] + frame[:6] + frame[12:]) for _, frame in LOSSY],
               tmp_path)
        running.await_lines(len(LOSSY))
        assert running.interrupt().out.count("ICRC ok") == len(LOSSY)
    run = rdmapkt("analyze --json -d mlx5_0 -D 1", **host.under("sniffer-refused"))
    assert (run.status, run.causes) == (2, ["host/rx-blind"])
