"""What MACs, ARP and ND tell analyze, and the healthy networks in which they look odd."""
import ipaddress
import itertools
import struct

import pytest

from support import packets as p
from support.captures import analyze, assert_found, assert_undetermined, decode, verdict_of
from support.packets import MS, SECOND, US, Way
from support.traffic import Traffic, after, merged, nothing

A, B, C, ROUTER = (f"02:00:00:00:00:0{digit}" for digit in "abce")
ZERO, BROADCAST, VRRP = "00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff", "00:00:5e:00:01:07"
V4, V6 = ("192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2")
NEAR, PEER = V4
FAR, GATEWAY, OTHER = "198.51.100.2", "192.0.2.254", "192.0.2.9"
FAMILIES = pytest.mark.parametrize("ips", [V4, V6], ids=["IPv4", "IPv6"])
LATER = 10 * SECOND


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def packed(address):
    return ipaddress.ip_address(address).packed


def addressed(frame, src, dst):
    return mac(dst) + mac(src) + frame[12:]


def arp(op, sender, sender_mac, target, target_mac, to):
    body = (struct.pack("!HHBBH", 1, 0x800, 6, 4, op) + mac(sender_mac) + packed(sender)
            + mac(target_mac) + packed(target))
    return addressed(p.ethernet(body, 0x806), sender_mac, to)


def nd(kind, flags, src, dst, target, own_mac, to):
    body = (struct.pack("!BBHI", kind, 0, 0, flags << 29) + packed(target)
            + bytes([kind - 134, 1]) + mac(own_mac))
    return addressed(p.ethernet(p.ip_packet(src, dst, 58, body, ttl=255)), own_mac, to)


def question(ips=V4, by=A):
    if ":" in ips[0]:
        return nd(135, 0, ips[0], "ff02::1:ff00:2", ips[1], by, "33:33:ff:00:00:02")
    return arp(1, ips[0], by, ips[1], ZERO, BROADCAST)


def answer(by, ips=V4, to=A, override=True):
    if ":" in ips[0]:
        return nd(136, 2 | override, ips[1], ips[0], ips[1], by, to)
    return arp(2, ips[1], by, ips[0], to, to)


def announcement(by, address=PEER):
    if ":" in address:
        return nd(136, 1, address, "ff02::1", address, by, "33:33:00:00:00:01")
    return arp(2, address, by, address, by, BROADCAST)


def resolved(*owners, ips=V4, start=0, asker=A):
    frames = [question(ips, asker)] + [answer(owner, ips, asker) for owner in owners]
    return p.spaced(frames, 100 * US, start)


def unanswered(ips=V4, by=A, start=0, times=3):
    return p.spaced([question(ips, by)] * times, SECOND, start)


def roce(to=B, ips=V4, back=(B, A), source=A, qp=0, start=LATER, **changes):
    """A connection whose requests go to the MAC `to`, and whose answers have the MACs `back`."""
    way = Way(*ips, dqpn=0x22 + qp, sport=0xc123 + qp, ttl=changes.pop("ttl", 64))
    records = Traffic(way=way, back=way.back(0x11 + qp), messages=20, start=start,
                      psn=0x1000 * (qp + 1), **changes).run()
    at = 22 if ":" in ips[0] else 26
    return [(time, addressed(frame, source, to) if frame[at:].startswith(packed(ips[0]))
             else addressed(frame, *back)) for time, frame in records]


def dead(to=B, ips=V4, **changes):
    return roce(to, ips, forward=nothing, **changes)


def tagged(records, vlan):
    return [(time, frame[:12] + struct.pack("!HH", 0x8100, vlan) + frame[12:])
            for time, frame in records]


def cooked(records):
    return p.pcap([(time, struct.pack("!HHH8s", 0, 1, 6, frame[6:12]) + frame[12:])
                   for time, frame in records], link=113)


def assert_only(records, name, *phrases, **keys):
    run = assert_found(records, name, confidence="likely", **keys)
    assert run.causes == [name]
    for phrase in phrases:
        assert phrase in run.out


@FAMILIES
@pytest.mark.parametrize("to, phrase", [
    (ZERO, "destination MAC of zero"), (A, "equal source and destination"),
    (BROADCAST, "broadcast MAC"), ("01:00:5e:00:00:02", "multicast MAC")])
def test_a_mac_that_cannot_be_the_peers(ips, to, phrase):
    assert_only(dead(to, ips), "wire/wrong-mac", phrase)


def test_a_wrong_mac_in_other_kinds_of_frames():
    way = Way()
    requests = p.spaced([addressed(way.cm(p.REQ), A, ZERO) for _ in range(3)], SECOND)
    datagrams = p.spaced([addressed(way.frame(p.UD_SEND, psn, 8), A, ZERO) for psn in range(3)])
    one_resend = dead(ZERO, window=1)[:2]
    for records in (requests, datagrams, one_resend, tagged(dead(ZERO, verb="read"), 7)):
        assert_only(records, "wire/wrong-mac", "MAC of zero")


def test_answers_that_go_to_a_wrong_mac():
    lost = {"reverse": nothing, "at": "responder"}
    assert_only(roce(back=(B, ZERO), **lost), "wire/wrong-mac", "The answers from 192.0.2.2")
    assert_only(resolved(B) + roce(back=(B, C), **lost), "wire/wrong-mac", f"gives the MAC {A}")
    assert verdict_of(analyze(resolved(B) + roce(**lost))) == "wire/loss"
    one_nic = {"to": A, "back": (A, A)}
    beside = merged(roce(**one_nic, **lost), roce(**one_nic, qp=1, window=1, at="responder"))
    assert "wire/wrong-mac" not in analyze(beside).causes


@FAMILIES
def test_another_mac_than_arp_or_nd_gave(ips):
    assert_only(resolved(B, ips=ips) + dead(C, ips), "wire/wrong-mac", f"gives the MAC {B}")


@FAMILIES
def test_resends_to_the_mac_from_before_a_failover(ips):
    moved = [(LATER + 100 * MS, announcement(C, ips[1]))]
    for earlier in (resolved(B, ips=ips), []):
        records = merged(earlier, roce(B, ips, forward=after(10)), moved)
        assert_only(records, "wire/wrong-mac", "has moved", f"gives the MAC {C}")


def test_a_gateway_that_has_moved():
    records = merged(resolved(ROUTER, ips=(NEAR, GATEWAY)), dead(ROUTER, (NEAR, FAR)),
                     [(LATER - MS, announcement(C, GATEWAY))])
    assert_only(records, "wire/wrong-mac", f"the gateway {GATEWAY} has moved")


def test_the_peers_own_traffic_shows_its_mac():
    assert_only(merged(dead(C), roce(B, qp=1)), "wire/wrong-mac", f"Frames to the MAC {B}")
    greeting = [(0, addressed(Way().back().frame(p.UD_SEND, 1, 8), B, A))]
    assert_only(greeting + dead(C), "wire/wrong-mac", f"sends from the MAC {B}")


def stamped(records):
    """As some mirrors do it: a time stamp for the source, and the collector for the destination."""
    stamps = itertools.count()
    return [(time, mac(C) + next(stamps).to_bytes(6, "little") + frame[12:])
            for time, frame in records]


def followed_failover():
    numbers = itertools.count()
    records = roce(B, window=1, forward=lambda frame: None if 5 <= next(numbers) < 9 else frame)
    moved_at = LATER + 230 * MS
    return merged(resolved(B), [(moved_at, announcement(C))],
                  [(time, frame.replace(mac(B), mac(C)) if time > moved_at else frame)
                   for time, frame in records])


# Each takes roce or dead. The MACs are right, whether the connection works or not.
ODD_NETWORKS = {
    "loopback interface": lambda run: run(ZERO, source=ZERO, back=(ZERO, ZERO)),
    "two QPs of one address": lambda run: run(A, (NEAR, NEAR), back=(A, A)),
    "two addresses of one NIC": lambda run: [(0, announcement(A))] + run(A, back=(A, A)),
    "VRRP": lambda run: (resolved(VRRP, ips=(NEAR, GATEWAY))
                         + run(VRRP, (NEAR, FAR), back=(ROUTER, A))),
    "proxy ARP": lambda run: resolved(ROUTER) + run(ROUTER, back=(ROUTER, A)),
    "router on a stick": lambda run: (resolved(B, ips=("198.51.100.254", FAR), asker=ROUTER)
                                      + run(ROUTER, (NEAR, FAR), back=(ROUTER, A))),
    "balance-alb": lambda run: (resolved(B) + resolved(C, ips=(OTHER, PEER), start=MS, asker=ROUTER)
                                + run(B, back=(C, A))),
    "earlier failover": lambda run: resolved(C) + [(MS, announcement(B))] + run(B),
    "failover and back": lambda run: merged(
        resolved(B), [(MS, announcement(C))], resolved(C, start=SECOND),
        [(2 * SECOND, announcement(B))], resolved(B, start=3 * SECOND), run(B)),
    "replaced NIC": lambda run: resolved(C) + resolved(B, start=500 * MS) + run(B),
    "two VLANs": lambda run: merged(tagged(resolved(B) + run(B), 7), tagged(resolved(C), 8)),
    "anycast": lambda run: (p.spaced([question(V6), answer(B, V6, override=False),
                                      answer(C, V6, override=False)])[::-1] + run(B, V6)),
    "mirrored twice": lambda run: merged(resolved(B), resolved(B, start=US)) + run(B),
    "time-stamping mirror": lambda run: resolved(B) + stamped(run(B)),
    "somebody else's trouble": lambda run: merged(
        resolved(A, C, ips=(OTHER, "192.0.2.10"), asker=ROUTER),
        unanswered((OTHER, "192.0.2.11"), ROUTER), run(B)),
}


@pytest.mark.parametrize("name", ODD_NETWORKS)
def test_macs_that_only_look_odd(name):
    assert assert_found(ODD_NETWORKS[name](roce), "ok").topics == []
    assert_undetermined(analyze(ODD_NETWORKS[name](dead)))


def test_a_mac_that_works_is_never_blamed():
    assert assert_found(roce(BROADCAST), "ok").topics == ["odd-mac"]
    assert_found(roce(A, back=(A, A)), "ok")
    assert_found(resolved(B) + roce(C), "ok")
    assert_found(followed_failover(), "ok")
    assert_found(resolved(B) + roce(C, forward=after(10)), "qp/qp-silent")
    assert_found(merged(dead(A), roce(A, back=(A, A), qp=1)), "wire/bad-path")
    other_psn = addressed(Way().back().frame(p.ACK, 0x800000, syndrome=p.SEQUENCE), A, A)
    assert_found(merged(dead(A), [(LATER + MS, other_psn)]), "qp/psn-mismatch")


def test_two_next_hops_are_two_paths():
    on_an_uplink = {"source": ROUTER, "ttl": 63}
    assert_found(merged(dead(C, **on_an_uplink), roce(B, qp=1, **on_an_uplink)), "wire/bad-path")


@FAMILIES
def test_two_macs_answer_for_the_peer(ips):
    assert_only(resolved(C, B, ips=ips) + dead(C, ips), "wire/duplicate-address", macs=[C, B])
    assert assert_found(resolved(C, B, ips=ips) + roce(B, ips), "ok").topics == [
        "duplicate-address"]


def test_other_duplicates():
    turns = resolved(C) + resolved(B, start=SECOND) + resolved(C, start=2 * SECOND)
    assert_only(turns + dead(C), "wire/duplicate-address", "take turns")
    assert_only(resolved(ROUTER, C, ips=(NEAR, GATEWAY)) + dead(C, (NEAR, FAR)),
                "wire/duplicate-address", f"the gateway {GATEWAY}")
    assert_only(resolved(A, C, ips=(PEER, NEAR), asker=B) + dead(B), "wire/duplicate-address",
                f"answer for {NEAR}")
    assert_found(resolved(C, B) + roce(B, forward=after(10)), "qp/qp-silent")


def test_a_cooked_capture_has_arp_but_no_macs():
    assert verdict_of(analyze(cooked(resolved(C, B) + dead(C)))) == "wire/duplicate-address"
    assert_undetermined(analyze(cooked(resolved(B) + dead(ZERO))))


@FAMILIES
def test_a_peer_that_does_not_answer_arp_or_nd(ips):
    without_roce = analyze(unanswered(ips))
    assert (verdict_of(without_roce), without_roce.topics) == ("undetermined", ["no-neighbour"])
    assert_only(merged(dead(B, ips), unanswered(ips, start=LATER)), "wire/unreachable",
                "answers neither")
    assert_undetermined(analyze(unanswered(ips) + [(3 * SECOND, answer(B, ips))]))
    assert_undetermined(analyze(unanswered(ips, times=2)))


def test_unanswered_arp_that_explains_nothing():
    run = assert_found(unanswered((NEAR, OTHER)) + roce(), "ok")
    assert run.topics == ["no-neighbour"] and OTHER in run.out
    assert_undetermined(analyze(unanswered((OTHER, PEER), C, LATER) + dead(B)))
    assert_undetermined(analyze(unanswered(("0.0.0.0", PEER))))
    assert decode(unanswered()).status == 3


def test_host_picks_the_peers_arp_from_a_busy_network():
    records = merged(unanswered(), unanswered((GATEWAY, OTHER), ROUTER))
    assert_undetermined(analyze(records))
    (note,) = analyze(records, f"--host {PEER}").json["notes"]
    assert PEER in note["summary"] and OTHER not in note["summary"]
    assert f"ARP reply from {PEER} at {B}" in decode(resolved(B), f"--host {PEER}").out


@pytest.mark.parametrize("claims", [
    resolved(B) + p.spaced([announcement(C), announcement(B)] * 4, SECOND, SECOND),
    p.spaced([question(), answer(C), announcement(C), answer(B)]),
    p.spaced([question(), question((OTHER, PEER), ROUTER), answer(C),
              answer(C, (OTHER, PEER), ROUTER), answer(B), answer(B, (OTHER, PEER), ROUTER)]),
    resolved(C, start=-60 * SECOND) + resolved(B, start=-30 * SECOND) + resolved(C),
], ids=["announcements in turn", "an announcement between", "two askers", "slow turns"])
def test_other_signs_of_two_owners(claims):
    assert_only(merged(claims, dead(C)), "wire/duplicate-address")


def check(by, address):
    """It asks whether the address is free."""
    if ":" not in address:
        return arp(1, "0.0.0.0", by, address, ZERO, BROADCAST)
    body = struct.pack("!BBHI", 135, 0, 0, 0) + packed(address)
    packet = p.ip_packet("::", "ff02::1:ff00:2", 58, body, ttl=255)
    return addressed(p.ethernet(packet), by, "33:33:ff:00:00:02")


@FAMILIES
def test_a_host_that_takes_an_address_in_spite_of_its_owner(ips):
    objection = answer(B, ("0.0.0.0", PEER), C) if ips == V4 else announcement(B, ips[1])
    refused = p.spaced([check(C, ips[1]), objection])
    taken = resolved(C, ips=ips, start=2 * SECOND)
    assert_only(refused + taken + dead(C, ips), "wire/duplicate-address", macs=[B, C])
    assert assert_found(refused + taken + roce(C, ips), "ok").topics == ["duplicate-address"]

    gives_up = refused + resolved(B, ips=ips, start=2 * SECOND) + dead(B, ips)
    asks_again = refused + [(SECOND, check(C, ips[1]))] + taken + dead(C, ips)
    for records in gives_up, asks_again:
        run = analyze(records)
        assert verdict_of(run) == "undetermined" and "duplicate-address" not in run.topics


@FAMILIES
@pytest.mark.parametrize("tag_arp, tag_roce", [(0, 7), (7, 0)])
def test_a_nic_that_hides_the_tags_of_only_some_frames(ips, tag_arp, tag_roce):
    def capture(claims, frames):
        return (tagged(claims, tag_arp) if tag_arp else claims) + (
            tagged(frames, tag_roce) if tag_roce else frames)

    assert_only(capture(resolved(C, B, ips=ips), dead(C, ips)), "wire/duplicate-address")
    assert_only(capture(resolved(B, ips=ips), dead(C, ips)), "wire/wrong-mac", f"the MAC {B}")


def test_arp_from_another_vlan_blames_no_mac():
    for records in (tagged(resolved(B), 8) + tagged(dead(C), 7),
                    resolved(B) + tagged(resolved(C, start=MS) + dead(C), 7),
                    tagged(resolved(B), 7) + tagged(resolved(ROUTER, start=MS), 8) + dead(C)):
        assert_undetermined(analyze(records))


def test_a_mac_of_zero_is_blamed_only_if_nothing_comes_back():
    way = Way()
    back = way.back()
    sends = [addressed(way.frame(p.SEND, psn, 16), A, ZERO) for psn in range(20)]
    assert_only(p.spaced(sends, 100 * MS), "wire/wrong-mac")
    datagrams = [addressed(each.frame(p.UD_SEND, psn, 16), source, ZERO)
                 for psn in range(5) for each, source in ((way, A), (back, B))]
    assert analyze(p.spaced(datagrams)).causes == []
