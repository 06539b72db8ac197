"""wire/ against Scapy and tshark."""
import random

import pytest
from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.contrib.roce import AETH, BTH, CNPPadding
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import (ICMPv6EchoRequest, ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptDstLLAddr,
                                ICMPv6NDOptMTU, ICMPv6NDOptSrcLLAddr, IPv6)
from scapy.layers.l2 import ARP, Dot1Q, Ether

from support import frames

A, B = "02:00:00:00:00:01", "02:00:00:00:00:02"
MACS = {"eth.src": A, "eth.dst": B}
V4 = {"ip.src": "192.0.2.1", "ip.dst": "192.0.2.2", "ip.hop_limit": 63, "ip.dscp": 26, "ip.ecn": 2,
      "ip.id": 77, "ip.df": 1}
V6 = {"ip.src": "2001:db8::1", "ip.dst": "2001:db8::2", "ip.hop_limit": 255, "ip.dscp": 26,
      "ip.ecn": 1, "ip.flow_label": 0xabcde}
ROCE = {"udp.sport": 50000, "udp.dport": 4791}
ETHER = Ether(src=A, dst=B)
IP4 = IP(src="192.0.2.1", dst="192.0.2.2", ttl=63, tos=26 << 2 | 2, id=77, flags="DF")
IP6 = IPv6(src="2001:db8::1", dst="2001:db8::2", hlim=255, tc=26 << 2 | 1, fl=0xabcde)
UDP4791 = UDP(sport=50000, dport=4791, chksum=0)

SAME_FRAMES = {
    "send with pad and tag": (
        "802.1Q IPv4 UDP BTH",
        V4 | ROCE | {"vlan.id": 100, "vlan.pcp": 3, "bth.opcode": 4, "bth.se": 1, "bth.dqpn": 17,
                     "bth.pkey": 0xffff, "bth.ackreq": 1, "bth.psn": 0xabcdef, "payload": "616263"},
        Dot1Q(vlan=100, prio=3) / IP4 / UDP4791
        / BTH(opcode=4, solicited=1, padcount=1, dqpn=17, ackreq=1, psn=0xabcdef) / b"abc\0"),
    "nak": (
        "IPv4 UDP BTH",
        V4 | ROCE | {"bth.opcode": 17, "bth.pkey": 0xffff, "bth.psn": 5, "bth.fecn": 1,
                     "aeth.syndrome": 0x62, "aeth.msn": 9},
        IP4 / UDP4791 / BTH(opcode=17, psn=5, fecn=1) / AETH(syndrome=0x62, msn=9)),
    "cnp": (
        "IPv4 UDP BTH",
        V4 | ROCE | {"bth.opcode": 0x81, "bth.pkey": 0xffff, "bth.becn": 1, "bth.dqpn": 3},
        IP4 / UDP4791 / BTH(opcode=0x81, becn=1, dqpn=3) / CNPPadding()),
    "arp": (
        "ARP", {"arp.op": 2, "arp.sender_mac": A, "arp.sender_ip": "192.0.2.1",
                "arp.target_mac": B, "arp.target_ip": "192.0.2.2"},
        ARP(op=2, hwsrc=A, psrc="192.0.2.1", hwdst=B, pdst="192.0.2.2")),
    "echo": (
        "IPv4 ICMP", V4 | {"icmp.type": 8, "icmp.rest": 0x10002, "payload": "616263"},
        IP4 / ICMP(id=1, seq=2) / b"abc"),
    "echo6": (
        "IPv6 ICMP", V6 | {"icmp.type": 128, "icmp.rest": 0x10002, "payload": "616263"},
        IP6 / ICMPv6EchoRequest(id=1, seq=2, data=b"abc")),
    "udp6": (
        "IPv6 UDP", V6 | {"udp.sport": 1, "udp.dport": 9, "payload": "616263"},
        IP6 / UDP(sport=1, dport=9) / b"abc"),
    "tcp": (
        "IPv4 TCP", V4 | {"tcp.sport": 1, "tcp.dport": 9, "tcp.sequence": 3, "tcp.ack": 4,
                          "tcp.flags": 16, "tcp.window": 8192},
        IP4 / TCP(sport=1, dport=9, seq=3, ack=4, flags="A", chksum=0)),
    "solicitation": (
        "IPv6 ICMP ND ND_option", V6 | {"icmp.type": 135, "nd.target": "2001:db8::2", "nd.mac": A},
        IP6 / ICMPv6ND_NS(tgt="2001:db8::2") / ICMPv6NDOptSrcLLAddr(lladdr=A)),
    "advertisement": (
        "IPv6 ICMP ND ND_option",
        V6 | {"icmp.type": 136, "icmp.rest": 0x60000000, "nd.target": "2001:db8::1", "nd.mac": A},
        IP6 / ICMPv6ND_NA(R=0, S=1, O=1, tgt="2001:db8::1") / ICMPv6NDOptDstLLAddr(lladdr=A)),
    "pause": ("MAC_control pause", {"pause.quanta": 500}, MACControlPause(pause_time=500)),
    "pfc": (
        "MAC_control PFC", {"pause.priorities": 0x88, "pause.quanta3": 7, "pause.quanta7": 9},
        MACControlClassBasedFlowControl(c3_enabled=1, c3_pause_time=7, c7_enabled=1,
                                        c7_pause_time=9)),
}


@pytest.mark.parametrize("name", SAME_FRAMES)
def test_we_build_and_read_the_bytes_that_scapy_builds(name):
    headers, fields, layers = SAME_FRAMES[name]
    theirs = bytes(ETHER / layers).ljust(60, b"\0")
    assert frames.build([(headers, MACS | fields)]) == [theirs]
    (read,) = frames.parse([theirs])
    assert read["result"] == "ok" and read.get("icrc", "ok") == "ok"
    assert {key: read[key] for key in fields} == fields


def test_tshark_reads_the_same_frames_alike():
    frames.assert_tshark_agrees(frames.build(
        (headers, MACS | fields) for headers, fields, _ in SAME_FRAMES.values()))


RETH = {"reth.addr": 64, "reth.rkey": 32, "reth.length": 32}
AETH_BITS = {"aeth.syndrome": 8, "aeth.msn": 24}
ATOMIC = {"atomic.addr": 64, "atomic.rkey": 32, "atomic.swap_add": 64, "atomic.compare": 64}
IMM, DETH = {"immdt.data": 32}, {"deth.qkey": 32, "deth.sqpn": 24}
SENDS_AND_WRITES = [{}, {}, {}, IMM, {}, IMM, RETH, {}, {}, IMM, RETH, RETH | IMM]
OPCODES = {
    **dict(enumerate(SENDS_AND_WRITES)), **dict(enumerate(SENDS_AND_WRITES, 0x20)),
    0x0c: RETH, 0x0d: AETH_BITS, 0x0e: {}, 0x0f: AETH_BITS, 0x10: AETH_BITS, 0x11: AETH_BITS,
    0x12: AETH_BITS | {"atomic.original": 64}, 0x13: ATOMIC, 0x14: ATOMIC,
    0x16: {"ieth.rkey": 32}, 0x17: {"ieth.rkey": 32}, 0x64: DETH, 0x65: DETH | IMM,
}
BTH_BITS = {"bth.se": 1, "bth.migreq": 1, "bth.pkey": 16, "bth.dqpn": 24, "bth.ackreq": 1,
            "bth.psn": 24}


@pytest.mark.parametrize("headers, base", [
    ("IPv4 UDP BTH", V4 | ROCE), ("802.1Q IPv6 UDP BTH", V6 | ROCE | {"vlan.id": 7}),
    ("GRH BTH", V6)], ids=["ipv4", "ipv6", "rocev1"])
def test_tshark_reads_every_opcode_with_the_fields_that_we_wrote(headers, base):
    chance = random.Random(1)
    wanted = [{"bth.opcode": opcode}
              | {name: chance.getrandbits(bits) for name, bits in (BTH_BITS | extra).items()}
              for opcode, extra in OPCODES.items()]
    built = frames.build((headers, MACS | base | fields | {"payload": "ab" * n})
                         for n, fields in enumerate(wanted))
    for fields, frame, read in zip(wanted, built, frames.tshark(built), strict=True):
        assert {name: read.get(name) for name in fields} == fields
        assert frames.icrc_is_valid(frame)


def test_flush_and_atomic_write_which_tshark_does_not_know():
    reth = {"reth.addr": 0x0102030405060708, "reth.rkey": 0x0a0b0c0d, "reth.length": 8}
    flush, write = frames.build([
        ("IPv4 UDP BTH", V4 | {"bth.opcode": 0x1c, "feth.selectivity": 1, "feth.placement": 2}
         | reth),
        ("IPv4 UDP BTH", V4 | {"bth.opcode": 0x1d} | reth | {"payload": "11" * 8})])
    assert flush[54:-4].hex() == "00000012" "0102030405060708" "0a0b0c0d" "00000008"
    assert write[54:-4].hex() == "0102030405060708" "0a0b0c0d" "00000008" + "11" * 8


def test_the_icrc_ignores_what_a_router_changes_and_nothing_else():
    good = bytes(ETHER / IP4 / UDP4791 / BTH(opcode=4) / (b"x" * 300))
    variant = {15, 22, 24, 25, 40, 41, 46}
    places = [at for at in range(15, len(good)) if at not in (16, 17, 20, 21, 23, 36, 37)]
    flipped = [good[:at] + bytes([good[at] ^ 0x40]) + good[at + 1:] for at in places]
    unnoticed = {at for at, read in zip(places, frames.parse(flipped)) if read["icrc"] == "ok"}
    assert unnoticed == variant


ACK = bytes(ETHER / IP4 / UDP4791 / BTH(opcode=17) / AETH())


@pytest.mark.parametrize("frame, wanted", [
    (ACK + b"trailer", {"result": "ok", "icrc": "ok", "payload": ""}),
    (ACK[:-1], {"result": "truncated", "bth.opcode": 17}),
    (ACK[:50], {"result": "short-header", "udp.dport": 4791}),
    (ACK[:13], {"result": "short-header"}),
    (ACK[:14] + b"\x44" + ACK[15:], {"result": "bad-header"}),
    (ETHER / IP4 / UDP4791 / BTH(opcode=4, padcount=3), {"result": "bad-header"}),
    (ETHER / IP(src="192.0.2.1", dst="192.0.2.2", options=[IPOption_NOP()] * 4)
     / UDP(sport=1, dport=9) / b"a", {"result": "ok", "udp.dport": 9, "payload": "61"}),
    (ETHER / IP(src="192.0.2.1", dst="192.0.2.2", frag=5, proto=17) / b"12345678",
     {"result": "ok", "udp.dport": None}),
    (ETHER / IP6 / ICMPv6ND_NA() / ICMPv6NDOptMTU() / ICMPv6NDOptDstLLAddr(lladdr=B),
     {"result": "ok", "nd.mac": B}),
], ids=["trailer", "cut in the icrc", "cut in the bth", "runt", "short ihl", "pad without payload",
        "ip options", "fragment", "other nd option first"])
def test_odd_frames(frame, wanted):
    (read,) = frames.parse([bytes(frame)])
    assert {key: read.get(key) for key in wanted} == wanted
