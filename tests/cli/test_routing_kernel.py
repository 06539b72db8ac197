"""doctor against 'ip route get', on random rules and tables, live and through a snapshot."""
import json
import random
import subprocess

import pytest

from support import process
from support.program import rdmapkt

IPV4 = {"ip": "ip -4", "peer": "198.18.0.2", "source": "192.0.2.1",
        "prefixes": ["default", "198.18.0.0/16", "198.18.0.0/24"],
        "gateways": ["192.0.2.254", "192.0.2.253", "203.0.113.254", "198.51.100.254"],
        "narrow": ["tos 0x10"], "protocol": "ipproto icmp"}
IPV6 = {"ip": "ip -6", "peer": "2001:db8:f::2", "source": "2001:db8::1",
        "prefixes": ["default", "2001:db8:f::/48", "2001:db8:f::/64"],
        "gateways": ["2001:db8::fe", "2001:db8::fd", "2001:db8:9::fe", "2001:db8:8::fe"],
        "narrow": ["from 2001:db8:7::/64", "from 2001:db8::/64"], "protocol": ""}


def attempt(host, *parts):
    done = subprocess.run(process.words(host.enter, *parts), capture_output=True, text=True)
    return None if done.returncode else done.stdout


def qp_has_route(host, family):
    """Without fibmatch, IPv4 would assume that the peer is on the link."""
    question = family["peer"], "from", family["source"], "oif eth0", family["protocol"]
    if not attempt(host, family["ip"], "route get fibmatch", *question):
        return False
    return json.loads(host.run(family["ip"], "-j route get", *question))[0]["dev"] == "eth0"


def random_commands(draw, family):
    ip, peer, source, gateways = (family[key] for key in ("ip", "peer", "source", "gateways"))
    for metric in range(1, 7):
        prefix, via = draw.choice(family["prefixes"]), draw.choice(gateways)
        place = f"metric {metric} table {draw.choice([100, 1000, 254, 254, 253])}"
        yield f"{ip} route add " + draw.choice([f"{prefix} {place} via {via}"] * 8 + [
            f"{prefix} {draw.choice(family['narrow'])} {place} via {via}",
            f"{prefix} {place} nexthop via {gateways[0]} nexthop via {gateways[1]}",
            f"{prefix} {place} nhid {draw.choice([1, 2, 3])}",
            f"throw {prefix} {place}", f"unreachable {prefix} {place}"])
    for priority in range(1, 5):
        selector = draw.choice([f"from {source}", f"from {source}", f"to {peer}", "oif eth0",
                                "iif lo", "oif gone", "fwmark 1", "fwmark 0/1", "uidrange 0-9",
                                "ipproto udp", "dport 4791"])
        action = draw.choice(["lookup 100", "lookup 100", "lookup 1000", "lookup 1000", "nop",
                              "lookup 1000 suppress_prefixlength 0", "goto 32766", "goto 4",
                              "lookup 100 suppress_ifgroup 5", "prohibit"])
        negation = draw.choice(["", "", "", "not"])
        yield f"{ip} rule add pref {priority} {negation} {selector} {action}"
    yield f"sysctl -qw net.ipv{ip[-1]}.conf.all.ignore_routes_with_linkdown={draw.choice([0, 1])}"
    yield f"sysctl -qw net.ipv4.conf.all.rp_filter={draw.choice([0, 1, 2])}"
    yield f"sysctl -qw net.ipv4.nexthop_compat_mode={draw.choice([0, 1])}"
    yield "ip link set xdark down"


def set_up(host, family):
    host.add_netdev("mgmt", "203.0.113.1/24", "2001:db8:9::1/64")
    host.add_netdev("dark", "198.51.100.1/24", "2001:db8:8::1/64")
    host.add_connectx("192.0.2.1/24", "2001:db8::1/64")
    host.run("ip link set mgmt group 5")
    host.run(family["ip"], "nexthop add id 1 dev eth0 via", family["gateways"][0])
    host.run(family["ip"], "nexthop add id 2 blackhole")
    host.run("ip nexthop add id 3 group 1")


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(150))
def test_random_tables(host, tmp_path, seed):
    draw = random.Random(seed)
    family = draw.choice([IPV4, IPV6])
    peer, source = family["peer"], family["source"]
    set_up(host, family)
    for command in random_commands(draw, family):
        if attempt(host, command) is not None:  # the kernel refuses some, such as a goto backwards
            print(command)
    rdmapkt("doctor --save", tmp_path / "s", **host.under())
    for args in "", "-d mlx5_0":
        live = rdmapkt("doctor --json", peer, args, **host.under())
        saved = rdmapkt("doctor --json --from", tmp_path / "s", peer, args)
        assert (saved.causes, saved.json["use"], saved.topics) == (
            live.causes, live.json["use"], live.topics)
    filter_says = "rp_filter" in str(live.json["verdict"]) or "rp-filter" in live.topics
    leads_out = qp_has_route(host, family)
    assert (live.status == 0 or filter_says) == leads_out
    if family is IPV4 and leads_out:
        senders = peer, family["gateways"][0]
        passes = [attempt(host, "ip route get", source, "from", one, "iif eth0", family["protocol"])
                  for one in senders]
        assert filter_says == (None in passes)
