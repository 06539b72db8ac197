"""diag --bundle, and serve --share-snapshot."""
import json
import os
import socket
import struct
import time

import pytest

from support import bundles, process
from support import packets as p
from support.background import in_background
from support.program import Running, assert_refused, rdmapkt

SECRET = b"another application's data"
IPV4, ARP = b"\x08\x00", b"\x08\x06"
EVERYTHING = bundles.ALWAYS | bundles.TRACE | {"frames.pcap", "peer.json"}


def serving(hosts, *options):
    return Running("serve -d v1", *options, inside=hosts.far).await_text("Serving")


def bundle_of(hosts, tmp_path, *options, peer="192.0.2.2"):
    run = rdmapkt("diag --bundle case.tar.gz", *options, peer, inside=hosts.near, cwd=tmp_path)
    return run, bundles.read(tmp_path / "case.tar.gz")


def frames_of_others(qpn):
    """What an application on both hosts may draw. It resembles our answers, but for one field."""
    out, back = p.Way(dqpn=0x22), p.Way().back(dqpn=qpn)
    echo_reply = struct.pack("!BBHI", 0, 0, 0, 0x5ec2e7) + SECRET
    reject = back.cm(p.REJ, transaction=0x5ec2e7)
    frames = [
        back.frame(p.SEND, 0x777777, payload=SECRET),
        back.frame(p.RESPONSE, 0x777777, payload=SECRET),
        back.frame(p.UD_SEND, 1, payload=SECRET),
        p.Way().back(dqpn=1).frame(p.UD_SEND, 1, payload=reject[62:200] + SECRET.ljust(118)),
        p.ethernet(p.ip_packet(back.src, back.dst, 17, p.udp(53, 5353, SECRET))),
        p.ethernet(p.ip_packet(back.src, back.dst, 1, echo_reply)),
        p.ethernet(p.ip_packet("192.0.2.254", back.dst, 1, struct.pack("!BBHI", 3, 4, 0, 1500)
                               + out.frame(p.WRITE, 5, payload=SECRET)[14:])),
    ]
    return [frame[6:12] + frame[:6] + frame[12:] for frame in frames]


def other_traffic(hosts, qpn=0x11):
    def send(done):
        with hosts.far.call(lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW)) as port:
            port.bind(("v1", 0))
            while not done.wait(0.02):
                for frame in frames_of_others(qpn):
                    port.send(frame)

    return in_background(send)


def test_it_has_every_part_and_only_our_own_frames(veth, tmp_path):
    veth.far.run("ip route add 198.51.100.0/24 dev v1")
    with serving(veth, "--share-snapshot --inject mtu=1500"), other_traffic(veth):
        run, files = bundle_of(veth, tmp_path, "--pcap all.pcap")
    assert run.status == 1
    assert set(files) == EVERYTHING
    assert files["verdict.txt"].decode() == run.out.split("\nBundle ")[0]
    assert all(name in run.out.split("\nBundle ")[1] for name in files)
    assert json.loads(files["verdict.json"])["verdict"]["cause"] == "path-mtu"
    assert files["command.txt"] == b"rdmapkt diag 192.0.2.2\n"
    assert {path["direction"] for path in json.loads(files["trace.json"])["paths"]} == {
        "forward", "reverse"}

    assert (tmp_path / "all.pcap").read_bytes().count(SECRET) > 100
    assert not any(SECRET in content for content in files.values())
    everything = bundles.frames({"frames.pcap": (tmp_path / "all.pcap").read_bytes()})
    ours = [frame for frame, _ in everything if frame[12:14] == IPV4 and SECRET not in frame]
    kept = [frame for frame, _ in bundles.frames(files)]
    assert [frame for frame in kept if frame[12:14] == IPV4] == ours
    assert len(kept) > 2000 and sum(frame[12:14] == ARP for frame in kept) >= 2

    for name in "host.json", "peer.json":
        (tmp_path / name).write_bytes(files[name])
    assert b"198.51.100.0" in files["peer.json"] and b"198.51.100.0" not in files["host.json"]
    assert rdmapkt("doctor --from host.json --against peer.json", cwd=tmp_path).status == 1


def test_json_goes_in_as_printed_and_the_command_can_be_pasted(tmp_path):
    names = tmp_path / "my switch's.txt"
    names.write_text("192.0.2.9 spine\n")
    options = ["--loopback", "--json", "--inject", "nak=remote-access", "--names", names.name]
    run = rdmapkt("diag", ["--bundle=a b.tar.gz"], options, cwd=tmp_path)
    files = bundles.read(tmp_path / "a b.tar.gz")
    assert files["verdict.json"].decode() == run.out
    assert b"Operation  FAIL" in files["verdict.txt"]
    assert b"Verdict    qp/remote-access (proven)" in files["verdict.txt"]
    words = process.check("bash -c", ["printf '%s\\n' " + files["command.txt"].decode()])
    assert words.splitlines() == ["rdmapkt", "diag", *options]
    (tmp_path / "frames.pcap").write_bytes(files["frames.pcap"])
    assert rdmapkt("analyze --json frames.pcap", cwd=tmp_path).causes == ["qp/remote-access"]


def test_the_peer_keeps_its_snapshot_and_its_memory_by_default(veth, tmp_path):
    veth.near.run("ip address add 2001:db8::1/64 dev v0 nodad")
    veth.far.run("ip address add 2001:db8::2/64 dev v1 nodad")
    with serving(veth):
        run, files = bundle_of(veth, tmp_path, "--op read", peer="2001:db8::2")
    assert run.status == 0
    assert set(files) == EVERYTHING - {"peer.json"}
    assert "runs there without --share-snapshot" in bundles.lacks(files)
    responses = [(len(frame), length) for frame, length in bundles.frames(files)
                 if frame[56:58] == b"\x12\xb7" and frame[62] in range(p.RESPONSE_FIRST, p.ACK)]
    assert max(length for _, length in responses) > 4096
    assert {kept for kept, length in responses if length > 100} == {78}


@pytest.mark.soak
def test_a_qp_named_by_hand_may_be_an_applications(veth, tmp_path):
    with serving(veth, "192.0.2.1 --dqpn 0x11 --rkey 5 --force"), other_traffic(veth, qpn=0x11):
        by_hand = "--dqpn 0x11 --rkey 5 --addr 0x10000000 --force"
        _, files = bundle_of(veth, tmp_path, by_hand, "--op read -s 64K")
        _, mismatch = bundle_of(veth, tmp_path, by_hand, "--psn 0x100000")
    assert any((frame[42], frame[54]) == (p.ACK, p.SEQUENCE)
               for frame, _ in bundles.frames(mismatch) if frame[47:50] == b"\0\0\x11")
    ours = [frame for frame, _ in bundles.frames(files) if frame[47:50] == b"\0\0\x11"]
    assert not any(frame[51:54] == b"\x77\x77\x77" for frame in ours)
    assert sum(frame[42] == p.RESPONSE_MIDDLE for frame in ours) >= 14


@pytest.mark.soak
def test_a_large_snapshot_crosses_a_lossy_path_and_is_taken_anew(veth, tmp_path):
    def add_routes(first):
        veth.far.run("ip -batch -", stdin="".join(
            f"route add 10.{first + index // 250}.{index % 250}.0/24 dev v1\n"
            for index in range(4000)))

    counts = []
    with serving(veth, "--share-snapshot --inject loss=20% --inject reverse-loss=20%"):
        for first in 0, 100:
            add_routes(first)
            time.sleep(6 if first else 0)  # the server keeps a snapshot for so long
            _, files = bundle_of(veth, tmp_path)
            counts.append(len(json.loads(files["peer.json"])["routes"]))
    assert counts[0] > 4000 and counts[1] == counts[0] + 4000


@pytest.mark.soak
def test_a_peer_that_is_absent_or_has_no_server(veth, tmp_path):
    run, files = bundle_of(veth, tmp_path, peer="192.0.2.3")
    assert run.status == 1 and b"wire/unreachable" in files["verdict.txt"]
    assert set(files) == bundles.ALWAYS | {"frames.pcap"}
    assert "It lacks a trace" in bundles.lacks(files)
    run, files = bundle_of(veth, tmp_path)
    assert run.status == 1 and b"qp/no-roce-stack" in files["verdict.txt"]
    assert "no 'rdmapkt serve --share-snapshot' answered" in bundles.lacks(files)


def test_without_the_right_to_send_it_keeps_that_finding(veth, ordinary, tmp_path):
    path = ordinary["program"].with_name("out")
    path.mkdir()
    path.chmod(0o777)
    run = rdmapkt("diag 192.0.2.2 --bundle", path / "a.tgz", inside=veth.near, **ordinary)
    files = bundles.read(path / "a.tgz")
    assert run.status == 2 and b"host/no-capability" in files["verdict.txt"]
    assert set(files) == bundles.ALWAYS


def test_ctrl_c_keeps_what_there_is(tmp_path):
    with Running("diag --loopback --bundle a.tgz", cwd=tmp_path).await_text("QP ") as running:
        assert running.interrupt().status == 3
    assert b"undetermined" in bundles.read(tmp_path / "a.tgz")["verdict.txt"]


@pytest.mark.parametrize("options, phrase", [
    ("--bundle /nonexistent/a.tgz", "No such file"), ("--bundle .", "Is a directory"),
    ("--bundle new/", "No such file"), ("--bundle -", "standard output"),
    ("--bundle /dev/stdout", "standard output"), ("--pcap /dev/fd/1", "standard output"),
    ("--bundle a --pcap ./a", "overwrite"), ("--bundle earlier --names ./earlier", "overwrite"),
    ("--bundle earlier --names missing", "missing"),
])
def test_a_refusal_comes_first_and_leaves_an_earlier_file(options, phrase, tmp_path):
    (tmp_path / "earlier").write_text("kept")
    assert_refused(rdmapkt("diag --loopback", options, cwd=tmp_path), phrase)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"earlier": "kept"}


def test_the_file_goes_where_a_link_points_and_keeps_its_owner(root, tmp_path):
    target, link = tmp_path / ("x" * 255), tmp_path / "link"
    link.symlink_to("nowhere/file")
    assert_refused(rdmapkt("diag --loopback --bundle", link), "No such file")
    link.unlink()
    link.symlink_to(target.name)
    rdmapkt("diag --loopback --inject nak=remote-access --bundle", link)
    os.chown(target, 65534, 65534)
    target.chmod(0o600)
    rdmapkt("diag --loopback --inject nak=invalid-request --bundle", link)
    assert b"qp/invalid-request" in bundles.read(target)["verdict.txt"]
    assert (target.stat().st_uid, target.stat().st_mode & 0o777) == (65534, 0o600)


def test_a_full_disk_does_not_cost_the_verdict():
    run = rdmapkt("diag --loopback --inject nak=remote-access --bundle /dev/full")
    assert run.status == 2 and "qp/remote-access" in run.out and "Bundle" not in run.out
    assert "/dev/full cannot be written (No space left on device)" in run.err
