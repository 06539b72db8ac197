"""Fabrics of Linux routers, with IPv4 and IPv6. faults.py breaks their links.

    host (v0) --- host0 [leaf 0] spine0 --- leaf0 [spine 0] leaf1 --- spine0 [leaf 1] host0 --- host
                                 spine1 --- leaf0 [spine 1] leaf1 --- spine1

A ThreeTierFabric has aggregation switches between the leaves and the spines.
Each node is a network namespace, of which it needs only `pid` and `run`. So it can be in a guest.
"""
import contextlib
import dataclasses
import ipaddress
import itertools
import json
import random

from .netns import Namespace, wait_for
from .program import ROOT

MTU = 9000
UP, DOWN = "oifname", "iifname"  # from a leaf to a spine, and back
ROCE = "udp dport 4791"

# Addresses, protocol and ports. IPv6 adds the flow label.
ROUTER = ("net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 "
          "net.ipv4.icmp_errors_use_inbound_ifaddr=1 "
          "net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0 "
          "net.ipv4.conf.all.send_redirects=0 net.ipv4.conf.default.send_redirects=0 "
          "net.ipv4.fib_multipath_hash_policy=3 net.ipv4.fib_multipath_hash_fields=0x37 "
          "net.ipv6.fib_multipath_hash_policy=3 net.ipv6.fib_multipath_hash_fields=0x3f")
SPINE_CABLES = 128  # added to a leaf's number, it gives the group of the cables to the spines
AGGREGATION_CABLES = 192  # the same for an aggregation switch
LOOPBACKS = 254
FAMILIES = False, True  # the values of `ipv6`

_table_numbers = itertools.count()


@dataclasses.dataclass
class End:
    """One end of a cable. Its addresses are 10.GROUP.CABLE.SIDE and 2001:db8:GROUP:CABLE::SIDE."""
    node: Namespace
    port: str
    group: int
    cable: int
    side: int

    @property
    def mac(self):
        return f"02:00:00:{self.group:02x}:{self.cable:02x}:{self.side:02x}"

    def address(self, ipv6=False):
        if ipv6:
            return str(ipaddress.ip_address(f"2001:db8:{self.group}:{self.cable}::{self.side}"))
        return f"10.{self.group}.{self.cable}.{self.side}"

    def set_up_commands(self):
        return [f"address add {self.address()}/24 dev {self.port}",
                f"address add {self.address(ipv6=True)}/64 dev {self.port} nodad",
                f"link set {self.port} up"]


@dataclasses.dataclass
class Host(End):
    leaf: Namespace

    def send_udp(self, address, source_ports, payload_bytes=64, traffic_class=0):
        """One datagram to the RoCE port for each item of `source_ports`."""
        self.node.run("/usr/bin/python3 -IS", ROOT / "tests/tools/send_udp.py", address,
                      payload_bytes, traffic_class, list(source_ports))


@dataclasses.dataclass
class Links:
    """Some ports of a leaf, in one direction or in both."""
    leaf: Namespace
    ports: list
    ways: tuple

    def rules(self, *rules):
        """Each of those nftables rules, limited to these links."""
        names = ", ".join(self.ports)
        return [f"{way} {{ {names} }} {rule}" for rule in rules for way in self.ways]

    def table(self, *rules, objects=()):
        return Table(self.leaf, self.rules(*rules), objects)


@dataclasses.dataclass(eq=False)
class Link:
    """One direction of one cable."""
    fabric: "Fabric"
    sender: End
    receiver: End

    def __repr__(self):
        return " -> ".join(self.fabric.names[end.node] for end in (self.sender, self.receiver))

    def table(self, *rules, objects=(), hook="postrouting"):
        """Rules for all that crosses it, including the ICMP errors that its sender makes."""
        if isinstance(self.sender, Host):
            # A host's raw frames bypass its own rules.
            rules = [f"iifname {self.receiver.port} {rule}" for rule in rules]
            return Table(self.receiver.node, rules, objects, hook="prerouting")
        rules = [f"oifname {self.sender.port} {rule}" for rule in rules]
        return Table(self.sender.node, rules, objects, hook=hook)

    def next_hop(self, ipv6):
        return f"nexthop via {self.receiver.address(ipv6)} dev {self.sender.port}"


class Table(contextlib.AbstractContextManager):
    """nftables rules in a router. `objects` declares the sets that they use."""

    def __init__(self, router, rules, objects=(), priority=0, hook="forward", kind="filter"):
        self._router = router
        self._name = f"inet table{next(_table_numbers)}"
        lines = [f"table {self._name} {{", *objects, f"chain {hook} {{",
                 f"type {kind} hook {hook} priority {priority}", *rules, "}", "}", ""]
        router.run("nft -f -", stdin="\n".join(lines))

    def __exit__(self, *_):
        self._router.run("nft delete table", self._name)

    def _listed(self, kind):
        items = json.loads(self._router.run("env TZ=UTC nft -j list table", self._name))["nftables"]
        return [item[kind] for item in items if kind in item]

    def frames(self):
        """The sum of its counters."""
        return sum(step["counter"]["packets"] for rule in self._listed("rule")
                   for step in rule["expr"] if "counter" in step)

    def elements(self, name):
        (found,) = (one for one in self._listed("set") if one["name"] == name)
        return found.get("elem", [])


class Fabric(contextlib.AbstractContextManager):
    """Every leaf has one cable to every spine. `seed` decides which flow takes which spine.

    Its nodes are named host0, leaf0, spine0 and so on.
    """

    def __init__(self, spines, leaves=2, hosts_per_leaf=1, seed=1, new_node=Namespace):
        self._build({"leaf": leaves, "spine": spines}, hosts_per_leaf, seed, new_node)

    def __exit__(self, *_):
        self._nodes.close()

    def _build(self, tiers, hosts_per_leaf, seed, new_node):
        """`tiers` has the number of routers of each kind, from the leaves upwards."""
        with contextlib.ExitStack() as stack:
            self.tiers = {kind: [stack.enter_context(new_node()) for _ in range(count)]
                          for kind, count in tiers.items()}
            self.leaves, self.spines = self.tiers["leaf"], self.tiers["spine"]
            self.routers = [router for tier in self.tiers.values() for router in tier]
            self.hosts = [Host(stack.enter_context(new_node()), "v0", group, cable, 2, leaf)
                          for group, leaf in enumerate(self.leaves)
                          for cable in range(hosts_per_leaf)]
            kinds = {**self.tiers, "host": [host.node for host in self.hosts]}
            self.names = {node: f"{kind}{number}" for kind, nodes in kinds.items()
                          for number, node in enumerate(nodes)}
            self._lay_out()
            self._set_up_routers(seed)
            self._wire_up()
            self._nodes = stack.pop_all()

    def _cable(self, lower, upper, group, number):
        return (End(lower, self.names[upper], group, number, 1),
                End(upper, self.names[lower], group, number, 2))

    def _router_cables(self):
        """Each as its lower end and its upper end."""
        return [self._cable(leaf, spine, SPINE_CABLES + group, number)
                for group, leaf in enumerate(self.leaves)
                for number, spine in enumerate(self.spines)]

    def _lay_out(self):
        self._cables = [(host, End(host.leaf, f"host{host.cable}", host.group, host.cable, 1))
                        for host in self.hosts] + self._router_cables()
        self._up = {node: [] for node in self.names}
        self._down = {node: [] for node in self.names}
        for lower, upper in self._cables:
            self._up[lower.node].append(Link(self, lower, upper))
            self._down[upper.node].append(Link(self, upper, lower))

    def _set_up_routers(self, seed):
        seeds = random.Random(seed)
        for router in self.routers:
            # Before Linux 6.11 the seed is missing, and all routers share a random one.
            router.run("sysctl -qew", ROUTER,
                       f"net.ipv4.fib_multipath_hash_seed={seeds.randrange(1, 1 << 31)}")

    def _links_down_to(self, node, target):
        return [link for link in self._down[node]
                if link.receiver.node is target or self._links_down_to(link.receiver.node, target)]

    def routes(self, node, ipv6):
        """For each prefix that is not on a cable of that node, the links that lead to it."""
        routes = {"::/0" if ipv6 else "0.0.0.0/0": self._up[node]}
        for number, leaf in enumerate(self.leaves):
            prefix = f"2001:db8:{number}::/48" if ipv6 else f"10.{number}.0.0/16"
            routes[prefix] = self._links_down_to(node, leaf)
        return {prefix: links for prefix, links in routes.items() if links}

    def route_commands(self, node):
        return [f"route replace {prefix} {' '.join(link.next_hop(ipv6) for link in links)}"
                for ipv6 in FAMILIES for prefix, links in self.routes(node, ipv6).items()]

    def _wire_up(self):
        nodes = list(self.names)
        batches = {node: [] for node in nodes}
        for cable in self._cables:
            # The node that is set up first makes the cable.
            ours, theirs = sorted(cable, key=lambda end: nodes.index(end.node))
            batches[ours.node].append(
                f"link add {ours.port} address {ours.mac} mtu {MTU} type veth peer name "
                f"{theirs.port} address {theirs.mac} mtu {MTU} netns {theirs.node.pid}")
            for end, other in (ours, theirs), (theirs, ours):
                batches[end.node] += end.set_up_commands()
                if not isinstance(end, Host):
                    batches[end.node] += permanent_neighbours(end, other)
        for node, batch in batches.items():
            run_batch(node, batch + self.route_commands(node))
        for node in nodes:
            wait_for(lambda: has_all_links_up(node), "the links of the fabric")

    def node(self, name):
        (found,) = (node for node, its_name in self.names.items() if its_name == name)
        return found

    def links_from(self, node):
        return self._up[node] + self._down[node]

    def link(self, sender, receiver):
        """By the names of its nodes, as in link("spine2", "leaf1")."""
        (found,) = (link for link in self.links_from(self.node(sender))
                    if self.names[link.receiver.node] == receiver)
        return found

    def loopback(self, router, ipv6=False):
        """The router has it only while it answers from there."""
        return End(router, "lo", LOOPBACKS, self.routers.index(router), 1).address(ipv6)

    def addresses(self, node, ipv6=False):
        """All that the node may answer from."""
        found = {link.sender.address(ipv6) for link in self.links_from(node)}
        if node in self.routers:
            found.add(self.loopback(node, ipv6))
        return found

    def _next_links(self, node, destination):
        return self._links_down_to(node, destination.node) or self._up[node]

    def links_by_hop(self, source, destination):
        """Item n has the links that a flow can take from hop n. The source is hop 0."""
        hops, nodes = [], [source.node]
        while nodes != [destination.node]:
            hops.append([link for node in nodes for link in self._next_links(node, destination)])
            nodes = list(dict.fromkeys(link.receiver.node for link in hops[-1]))
        return hops

    def links_taken(self, source, destination, source_ports, ipv6=False):
        """For each source port, the links that RoCE crosses. Their receivers are its hops.

        It sends a datagram from each port, which the routers record and the last leaf drops.
        So the fabric must have no fault meanwhile.
        """
        ports = set(source_ports)
        if not ports:
            return {}
        hops = self.links_by_hop(source, destination)
        senders = {link.sender.node for links in hops for link in links}
        choosers = {node for node in senders if len(self._next_links(node, destination)) > 1}
        seen = "set seen { type inet_service . ifname; flags dynamic; }"
        record = f"{ROCE} add @seen {{ udp sport . oifname }}"
        rules = [record, f'oifname "host*" {ROCE} drop']

        def recorded(node):
            return dict(element["concat"] for element in tables[node].elements("seen"))

        with contextlib.ExitStack() as stack:
            tables = {node: stack.enter_context(Table(node, rules, [seen], priority=-1))
                      for node in choosers | {destination.leaf}}
            source.send_udp(destination.address(ipv6), ports)
            wait_for(lambda: ports <= recorded(destination.leaf).keys(), "the datagrams")
            choices = {node: recorded(node) for node in choosers}

        def follow(port):
            taken, node = [], source.node
            for _ in hops:
                (link,) = (link for link in self._next_links(node, destination)
                           if node not in choices or choices[node][port] == link.sender.port)
                taken.append(link)
                node = link.receiver.node
            return taken

        return {port: follow(port) for port in ports}

    def links(self, leaf, spine=None, ways=(UP, DOWN)):
        """The cable from that leaf to that spine, or those to all spines."""
        spines = range(len(self.spines)) if spine is None else [spine]
        return Links(self.leaves[leaf], [f"spine{number}" for number in spines], ways)

    def spines_taken(self, source, destination, source_ports, ipv6=False):
        """For each source port, the spine that RoCE crosses from one host to the other.

        It sends a datagram from each port, which the first leaf routes, records and drops.
        """
        ports = set(source_ports)
        if not ports:
            return {}
        seen = "set seen { type inet_service . ifname; flags dynamic; }"
        rule = f'oifname "spine*" {ROCE} add @seen {{ udp sport . oifname }} drop'

        def all_seen():
            pairs = (element["concat"] for element in table.elements("seen"))
            spines = {port: int(name.removeprefix("spine")) for port, name in pairs}
            return ports <= spines.keys() and {port: spines[port] for port in ports}

        with Table(source.leaf, [rule], [seen], priority=-1) as table:
            source.send_udp(destination.address(ipv6), ports)
            return wait_for(all_seen, "the datagrams to reach the leaf")


class ThreeTierFabric(Fabric):
    """Two pods, in each of which every leaf has a cable to every aggregation switch.

    Those are named agg0 and so on, through both pods. With `mesh`, each has a cable to every
    spine. Otherwise there are planes: of `aggs` switches in a pod, spine n has number n % aggs.
    """
    PODS = 2

    def __init__(self, spines, aggs=2, mesh=False, leaves_per_pod=1, hosts_per_leaf=1, seed=1,
                 new_node=Namespace):
        assert mesh or spines >= aggs, "a plane needs a spine"
        self._aggs, self._mesh, self._leaves_per_pod = aggs, mesh, leaves_per_pod
        tiers = {"leaf": self.PODS * leaves_per_pod, "agg": self.PODS * aggs, "spine": spines}
        self._build(tiers, hosts_per_leaf, seed, new_node)

    def _router_cables(self):
        cables = []
        for index, agg in enumerate(self.tiers["agg"]):
            pod, plane = divmod(index, self._aggs)
            cables += [self._cable(leaf, agg, SPINE_CABLES + number, plane)
                       for number, leaf in enumerate(self.leaves)
                       if number // self._leaves_per_pod == pod]
            cables += [self._cable(agg, spine, AGGREGATION_CABLES + index, number)
                       for number, spine in enumerate(self.spines)
                       if self._mesh or number % self._aggs == plane]
        return cables


def run_batch(node, commands, program="ip"):
    node.run(program, "-batch -", stdin="\n".join(commands) + "\n")


def permanent_neighbours(end, other):
    """All namespaces share one limit on learnt neighbours, which large fabrics would reach."""
    return [f"neighbour add {other.address(ipv6)} lladdr {other.mac} dev {end.port}"
            for ipv6 in FAMILIES]


def has_all_links_up(node):
    links = json.loads(node.run("ip -j -brief link show type veth"))
    return all(link["operstate"] == "UP" for link in links if link)
