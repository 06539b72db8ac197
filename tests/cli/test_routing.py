"""doctor routes as the kernel does, on the host and from a snapshot that was not asked."""
import json
import random

import pytest

from support.program import assert_verdict, rdmapkt
from support.snapshots import SNAPSHOTS, note

NEAR, FAR, FAR6 = "192.0.2.2", "198.18.0.2", "2001:db8:f::2"


@pytest.fixture
def doctor(host, tmp_path):
    """Runs it with the kernel's answers, and checks that the saved rules and tables agree."""
    def run(*args):
        rdmapkt("doctor --save", tmp_path / "s", **host.under())
        saved = rdmapkt("doctor --json --from", tmp_path / "s", *args)
        live = rdmapkt("doctor --json", *args, **host.under())
        assert not saved.json["host"]["lookups"]
        assert (saved.json["verdict"], saved.json["use"]) == (live.json["verdict"],
                                                              live.json["use"])
        return live

    return run


@pytest.fixture
def routed(host):
    """The default route takes mgmt. The RDMA interface's gateway is in table 100."""
    host.add_netdev("mgmt", "203.0.113.1/24", "2001:db8:9::1/64")
    host.add_connectx("192.0.2.1/24", "192.0.2.7/24", "2001:db8::1/64")
    for route in ("203.0.113.254", "2001:db8:9::fe", "192.0.2.254 table 100",
                  "2001:db8::fe table 100"):
        host.run("ip route add default via", route)
    return host


def said(run):
    return str(run.json["verdict"])


@pytest.mark.parametrize("peer, rule", [(FAR, "ip rule add from 192.0.2.1 lookup 100"),
                                        (FAR6, "ip -6 rule add from 2001:db8::1 lookup 100")])
def test_a_table_that_no_rule_selects(routed, doctor, peer, rule):
    for args in "", "-d mlx5_0":
        run = doctor(peer, args)
        assert_verdict(run, "host/route-not-rdma", confidence="proven")
        assert rule in run.json["verdict"]["next_step"] and run.json["use"] is None
    routed.run(rule)
    for args in "", "-d mlx5_0":
        run = doctor(peer, args)
        assert_verdict(run, "ok")
        assert "only if it binds" in note(run, "route")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("changes, gid", [
    (["rule add oif eth0 lookup 100"], "192.0.2.1"),
    (["rule add from 192.0.2.7 lookup 100"], "192.0.2.7"),
    (["rule add not from 192.0.2.1 lookup 100"], "192.0.2.7"),
    (["rule add iif eth0 lookup 100"], None),
    (["rule add fwmark 7 lookup 100"], None),
    (["rule add uidrange 1000-2000 lookup 100"], None),
    (["rule add lookup 100 suppress_prefixlength 0"], None),
    (["rule add pref 9 lookup 100", "rule add pref 5 prohibit"], None),
    (["rule add pref 9 lookup 100", "rule add pref 5 goto 32766"], None),
    (["rule add lookup 100", "route add throw 198.18.0.0/24 table 100"], None),
    (["rule add lookup 100", "route add blackhole 198.18.0.0/24 table 100"], None)])
def test_kinds_of_rule(routed, doctor, changes, gid):
    for change in changes:
        routed.run("ip", change)
    run = doctor(FAR, "-d mlx5_0")
    assert_verdict(run, "ok" if gid else "host/route-not-rdma")
    assert (run.json["use"] or {}).get("gid") == gid


def test_an_index_whose_address_has_no_rule(routed, doctor):
    routed.run("ip rule add from 192.0.2.7 lookup 100")
    run = doctor(FAR, "-d mlx5_0 -x 3")
    assert_verdict(run, "host/gid-mismatch")
    assert run.json["use"]["gid_index"] == 5


def test_ipv6_takes_the_better_route_of_another_interface(routed, doctor):
    routed.run("ip route add default via 2001:db8::fe metric 2000")
    assert_verdict(doctor(FAR6, "-d mlx5_0"), "host/route-not-rdma")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("scope", ["all", "eth1"])
def test_rp_filter_on_the_second_port_of_a_subnet(host, doctor, scope):
    host.add_connectx("192.0.2.1/24")
    host.add_connectx("192.0.2.11/24", index=1)
    host.run("sysctl -qw net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.rp_filter=0",
             f"net.ipv4.conf.eth1.rp_filter=0 net.ipv4.conf.{scope}.rp_filter=1")
    for args in f"{NEAR} -d mlx5_1", "":
        run = doctor(args)
        assert_verdict(run, "host/shared-subnet")
        assert "eth1 has rp_filter=1" in said(run)
    assert [rail["device"] for rail in run.json["rails"]] == ["mlx5_0"]
    assert_verdict(doctor(NEAR), "ok")
    host.run("ip route add 192.0.2.0/24 dev eth1 table 7")
    host.run("ip rule add from 192.0.2.11 lookup 7")
    assert_verdict(doctor(NEAR, "-d mlx5_1"), "ok")
    host.run("ip rule delete from 192.0.2.11")
    host.run("sysctl -qw net.ipv4.conf.eth1.rp_filter=2")
    assert_verdict(doctor(NEAR, "-d mlx5_1"), "ok")


def test_rp_filter_does_not_stop_a_nic_whose_gateway_passes(routed, doctor):
    routed.run("sysctl -qw net.ipv4.conf.all.rp_filter=1 net.ipv4.conf.eth0.rp_filter=1")
    routed.run("ip rule add oif eth0 lookup 100")
    run = doctor(FAR, "-d mlx5_0")
    assert run.status == 0 and "rp-filter" in run.topics
    routed.run("ip route add", FAR, "nexthop via 203.0.113.254 nexthop via 192.0.2.254")
    assert "rp-filter" not in rdmapkt("doctor --json -d mlx5_0", FAR, **routed.under()).topics


def test_the_kernels_answer_outweighs_the_saved_tables(routed, tmp_path):
    routed.run("ip rule add from 192.0.2.1 lookup 100")
    rdmapkt("doctor -d mlx5_0", FAR, "--save", tmp_path / "s", **routed.under())
    snapshot = json.loads((tmp_path / "s").read_text())
    (tmp_path / "s").write_text(json.dumps(snapshot | {"routes": []}))
    assert_verdict(rdmapkt("doctor --json --from", tmp_path / "s"), "ok")


@pytest.mark.parametrize("peer", [NEAR, "198.51.100.1", "2001:db8::2"])
def test_the_rules_lead_into_a_vrf_only_from_its_interface(peer):
    line = "doctor --json --from", SNAPSHOTS / "vrf-2.json", peer
    run = rdmapkt(*line)
    assert_verdict(run, "host/route-not-rdma")
    assert "ip vrf exec red" in said(run)
    run = rdmapkt(*line, "-d rxe0")
    assert (run.status, run.topics) == (0, ["route", "vrf"])


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(60))
def test_random_rules_give_the_kernels_answer(routed, doctor, seed):
    draw = random.Random(seed)
    ip, peer, source, prefixes, gateways = draw.choice([
        ("ip -4", FAR, "192.0.2.7", ["default", "198.18.0.0/16", "198.18.0.0/24"],
         ["192.0.2.254", "192.0.2.253", "203.0.113.254"]),
        ("ip -6", FAR6, "2001:db8::1", ["default", "2001:db8:f::/48", "2001:db8:f::/64"],
         ["2001:db8::fe", "2001:db8::fd", "2001:db8:9::fe"])])
    for metric in range(1, 7):
        kind = draw.choice(["unicast"] * 6 + ["throw", "unreachable"])
        routed.run(ip, "route add", kind, draw.choice(prefixes),
                   f"via {draw.choice(gateways)}" if kind == "unicast" else "",
                   "metric", metric, "table", draw.choice([100, 101, 254]))
    for priority in range(1, 5):
        routed.run(ip, "rule add pref", priority, draw.choice(["", "", "not"]),
                   draw.choice([f"from {source}", f"to {peer}", "oif eth0", "iif lo", "fwmark 1"]),
                   draw.choice(["lookup 100", "lookup 101", "lookup 101 suppress_prefixlength 0",
                                "goto 32766"]))
    for args in "", "-d mlx5_0":
        assert doctor(peer, args).status in (0, 1)


@pytest.mark.sampled(6)
@pytest.mark.parametrize("peer, changes, verdict", [
    (FAR, [f"ip route add {FAR} tos 0x10 via 192.0.2.254"], "host/route-not-rdma"),
    (FAR, ["ip rule add ipproto udp lookup 100"], "host/route-not-rdma"),
    (FAR, ["ip link set eth0 group 5", "ip rule add lookup 100 suppress_ifgroup 5"],
     "host/route-not-rdma"),
    (FAR, ["ip route add default via 192.0.2.254 metric 9", "ip link set xmgmt down",
           "sysctl -qw net.ipv4.conf.all.ignore_routes_with_linkdown=1"], "ok"),
    (FAR, ["sysctl -qw net.ipv4.nexthop_compat_mode=0",
           "ip nexthop add id 1 via 192.0.2.254 dev eth0", "ip nexthop add id 2 group 1",
           f"ip route add {FAR} nhid 2"], "ok"),
    (FAR6, [f"ip route add {FAR6} from 2001:db8:7::/64 via 2001:db8::fe"], "host/route-not-rdma")])
def test_kinds_of_route(routed, doctor, peer, changes, verdict):
    for change in changes:
        routed.run(change)
    assert_verdict(doctor(peer), verdict)
