"""Files as users bring them. Each gives the result of the clean one."""
import functools
import gzip
import struct
import tarfile
import zlib

import pytest

from support import packets as p
from support import process
from support.captures import analyze, assert_undetermined, decode, objects, verdict_of
from support.program import PROGRAM, Outcome, assert_refused, rdmapkt
from support.traffic import Traffic, every, merged


@functools.cache
def records(counts=True):
    way = p.Way(counts=counts)
    handshake = [way.cm(p.REQ, qpn=0x11), way.back().cm(p.REP, qpn=0x22), way.cm(p.RTU)]
    return p.spaced(handshake) + Traffic(size=2500, way=way, forward=every(41), start=p.MS).run()


def essence(outcome):
    (connection,) = outcome.json["connections"]
    keys = "gid qpn pmtu_bytes dscp packets messages bytes gaps resends acks naks".split()
    return (outcome.causes, outcome.json["verdict"]["direction"], connection["cm_port"],
            [[connection[end][key] for key in keys] for end in ("requester", "responder")])


def changed(change, **options):
    return lambda seen: p.pcap([(time, change(frame)) for time, frame in seen], **options)


def tagged(*tpids):
    tags = b"".join(struct.pack("!HH", tpid, 100 + index) for index, tpid in enumerate(tpids))
    return lambda frame: frame[:12] + tags + frame[12:]


def tunnel(protocol, header, ends=("198.51.100.1", "198.51.100.2")):
    return lambda frame: p.ethernet(p.ip_packet(*ends, protocol, header(frame)))


def gre(flags, kind, rest=b"", **options):
    return tunnel(47, lambda frame: struct.pack("!HH", flags, kind) + rest + frame, **options)


def cooked(frame):
    return struct.pack("!HHH8s", 0, 1, 6, frame[6:12]) + frame[12:]


def cooked2(frame):
    return frame[12:14] + struct.pack("!HIHBB8s", 0, 3, 1, 0, 6, frame[6:12]) + frame[14:]


def with_fcs(frame):
    return frame + struct.pack("<I", zlib.crc32(frame))


def mirrored(delay, change=lambda frame: frame):
    return lambda seen: p.pcap(merged(seen, [(at + delay, change(frame)) for at, frame in seen]))


def mixed_interfaces(seen):
    wrap = [lambda frame: frame, cooked, lambda frame: frame[14:]]
    return p.pcapng([(time, wrap[index % 3](frame), index % 3)
                     for index, (time, frame) in enumerate(seen)],
                    interfaces=[(1, 9), (113, 6), (101, 0x80 | 30)])


def two_interfaces(seen):
    return p.pcapng(merged([(*record, 0) for record in seen],
                           [(time + 3 * p.MS, frame, 1) for time, frame in seen]),
                    interfaces=[(1, 9), (1, 9)])


VXLAN = tunnel(17, lambda frame: p.udp(50000, 4789, bytes.fromhex("0800000000006400") + frame))
VARIANTS = {
    "microseconds": lambda seen: p.pcap(seen, nano=False),
    "big-endian": lambda seen: p.pcap(seen, ">"),
    "big-endian microseconds": lambda seen: p.pcap(seen, ">", nano=False),
    "pcapng": p.pcapng,
    "big-endian pcapng": lambda seen: p.pcapng(seen, ">", [(1, 6)]),
    "two sections": lambda seen: (p.pcapng(seen[:50]) + p.block(4, bytes(70000))
                                  + p.pcapng(seen[50:], ">", [(1, 6)])),
    "interfaces of three kinds": mixed_interfaces,
    "every frame on two interfaces": two_interfaces,
    "gzip": lambda seen: gzip.compress(p.pcapng(seen)),
    "gzip in two members": lambda seen: b"".join(
        gzip.compress(part) for part in (p.pcap(seen)[:999], p.pcap(seen)[999:])),
    "cooked": changed(cooked, link=113),
    "cooked v2": changed(cooked2, link=276),
    "cooked with a tag": changed(lambda frame: cooked(tagged(0x8100)(frame)), link=113),
    "raw IP": changed(lambda frame: frame[14:], link=101),
    "ERF": changed(lambda frame: bytes(8) + b"\x02" + bytes(9) + frame, link=197),
    "VLAN": changed(tagged(0x8100)),
    "QinQ": changed(tagged(0x88a8, 0x8100)),
    "ERSPAN I": changed(gre(0, 0x88be)),
    "ERSPAN II": changed(gre(0x1000, 0x88be, bytes(4) + b"\x10" + bytes(7))),
    "ERSPAN III": changed(gre(0x1000, 0x22eb, bytes(4) + b"\x20" + bytes(11))),
    "ERSPAN III with a vendor's header, over IPv6": changed(gre(
        0x1000, 0x22eb, bytes(4) + b"\x20" + bytes(10) + b"\x01" + bytes(8),
        ends=("2001:db8::1", "2001:db8::2"))),
    "VXLAN": changed(VXLAN),
    "VXLAN in ERSPAN": changed(lambda frame: gre(0, 0x88be)(VXLAN(frame))),
    "FCS": changed(with_fcs),
    "FCS, announced": changed(with_fcs, link=0x24000001),
    "snap length 128": lambda seen: p.pcap(seen, snap=128),
    "cut by a mirror": changed(lambda frame: frame[:150]),
    "seen twice": mirrored(0),
    "seen twice, a little later": mirrored(5 * p.US),
    "seen again 5 ms later": mirrored(5 * p.MS),
    "seen three times": lambda seen: p.pcap(merged(seen, seen, seen)),
    "seen before and after a router": mirrored(200 * p.US, lambda frame: p.flipped(frame, 22)),
}


@functools.cache
def clean(counts=True):
    return essence(analyze(records(counts)))


def test_the_clean_file():
    causes, direction, port, (requester, _) = clean()
    assert (causes, direction, port) == (["wire/loss"], "forward", 7174)
    assert requester[:7] == ["192.0.2.1", 0x11, 1024, 0, 180, 60, 150000]


@pytest.mark.parametrize("name", VARIANTS)
def test_variant(name):
    assert essence(analyze(VARIANTS[name](records()))) == clean()


@pytest.mark.parametrize("name", [n for n in VARIANTS if "twice" in n or "two int" in n])
def test_copies_where_resends_are_the_same_bit_for_bit(name):
    run = analyze(VARIANTS[name](records(counts=False)))
    assert essence(run) == clean(counts=False) == clean()
    assert run.json["capture"]["copies"] == len(records()) and "copies" in run.topics


@pytest.mark.parametrize("name", ["big-endian", "two sections", "interfaces of three kinds"])
def test_times(name):
    lines = objects(decode(VARIANTS[name](records()), "--json"))
    assert [round(line["time_ns"], -3) for line in lines] == [time for time, _ in records()]
    assert lines[0]["timestamp"] == "1700000000.000000000"


def test_a_snap_length_that_keeps_only_the_bth_and_one_that_does_not():
    run = analyze(p.pcap(records(), snap=58))
    assert essence(run)[3] == clean()[3] and "truncated" in run.topics
    assert_undetermined(analyze(p.pcap(records(), snap=48)), "cut too short", "snap length")


def test_an_fcs_in_the_place_of_the_icrc():
    frame = p.Way().frame(p.SEND, 1, 64)
    (line,) = objects(decode([(0, with_fcs(frame[:-2]))], "--json"))
    assert line["icrc"] == "truncated"


def test_stdin(tmp_path):
    (tmp_path / "gz").write_bytes(gzip.compress(p.pcap(records())))
    out = process.check("sh -c", [f"cat {tmp_path}/gz | {PROGRAM} analyze --json - || [ $? = 1 ]"])
    assert essence(Outcome(1, out, "")) == clean()


@pytest.mark.parametrize("whole", [p.pcap, p.pcapng, lambda seen: gzip.compress(p.pcap(seen))])
def test_a_file_that_is_cut_off(whole):
    file = whole(records())
    cut = file[:len(file) * 3 // 4]
    run, lines = analyze(cut), decode(cut)
    assert run.causes == ["wire/loss"] and "damaged-file" in run.topics
    assert len(records()) // 2 < run.json["capture"]["frames"] == len(lines.out.splitlines())
    assert lines.status == 0 and "cut off" in lines.err


def test_a_record_with_an_impossible_length():
    run = analyze(p.pcap(records()) + struct.pack("<4I", 0, 0, 2**31, 2**31) + bytes(100))
    assert essence(run) == clean() and "damaged-file" in run.topics


def test_what_the_file_says_was_dropped():
    statistics = p.block(5, bytes(12), options=[(5, struct.pack("<Q", 12))])
    run = analyze(p.pcapng(records()) + statistics)
    assert run.json["capture"]["dropped"] == 12 and "capture-drops" in run.topics


TCP = struct.pack("!HHIIBBHI", 5000, 7174, 1, 1, 0x50, 0x18, 100, 0)


@pytest.mark.parametrize("file, phrase", [
    (p.pcap([]), "no RoCE"),
    (p.pcapng([]), "no RoCE"),
    (p.pcap([(0, p.ethernet(p.ip_packet("192.0.2.1", "192.0.2.2", 6, TCP)))]), "no RoCE"),
    (p.pcap([(0, p.ethernet(p.ip_packet("192.0.2.1", "192.0.2.2", 6,
                                        TCP + b"MPA ID Req Frame\x40\x01\0\0")))]), "is iWARP"),
    (p.pcap([(0, bytes(8) + b"\x15" + bytes(60))], link=197), "native InfiniBand"),
    (p.pcap([(0, bytes(60))], link=247), "native InfiniBand"),
    (p.pcap([(0, bytes(60))], link=105), "link type"),
], ids=range(7))
def test_without_roce_it_is_never_ok(file, phrase):
    assert_undetermined(analyze(file), phrase)
    run = decode(file)
    assert run.status == 3 and phrase in run.err


@pytest.mark.parametrize("file, phrases", [
    (b"", ["is empty"]), (gzip.compress(b""), ["is empty"]),
    (b"12:00:00 IP a > b: UDP\n", ["neither pcap nor pcapng", "-w"]),
    (b"\x28\xb5\x2f\xfd" + bytes(40), ["zstd", "zstdcat"]),
    (b"TRSNIFF data    \x1a", ["Sniffer", "editcap"]),
    (p.pcap([])[:10], ["cut off"]), (b"\x1f\x8b" + bytes(30), ["gzip data is damaged"]),
    (gzip.compress(tarfile.TarInfo("frames.pcap").tobuf()), ["tar archive", "tar -xf"]),
], ids=range(8))
def test_a_file_of_another_kind(file, phrases):
    assert_refused(analyze(file), *phrases)
    assert_refused(decode(file), *phrases)


def test_no_file(tmp_path):
    assert_refused(rdmapkt("analyze", tmp_path / "none"), "Cannot open")
    assert_refused(rdmapkt("analyze", tmp_path), "Is a directory")
    assert_refused(rdmapkt("decode"), "No capture is named")
    assert_refused(rdmapkt("decode a b"), "two files")
    assert_refused(rdmapkt("decode a -d v0"), "Give only one")


@pytest.mark.parametrize("option", ["--pcap", "--plot"])
def test_the_capture_is_never_overwritten(tmp_path, option):
    path = tmp_path / "job.pcap"
    path.write_bytes(p.pcap(records()))
    (tmp_path / "link").symlink_to(path)
    assert_refused(rdmapkt("analyze", path, option, tmp_path / "link"), "would overwrite")
    assert path.read_bytes() == p.pcap(records())


def test_malformed_frames_are_counted_with_their_reasons():
    good = p.Way().frame(p.WRITE, 5, 64)

    def sealed(at):
        return p.ethernet(p.seal(p.flipped(good, at)[14:]))

    flawed = {"short-header": p.ethernet(p.ip_packet("192.0.2.1", "192.0.2.2", 17,
                                                     p.udp(1, 4791, bytes(5)))),
              "bad-header": p.flipped(good, 14), "udp-length": sealed(39),
              "bth-version": p.ethernet(p.seal(good[14:43] + b"\x01" + good[44:])),
              "ip-fragment": good[:20] + b"\x20" + good[21:]}
    seen = p.spaced(flawed.values()) + Traffic(start=p.MS).run()
    run = analyze(seen)
    assert run.json["capture"]["malformed"] == dict.fromkeys(flawed, 1)
    assert verdict_of(run) == "ok" and "malformed" in run.topics
    assert [line["reason"] for line in objects(decode(seen, "--json --errors"))] == list(flawed)
