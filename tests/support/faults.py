"""Faults for the Links of a Fabric, or for one Link. Each is a context manager, and they nest.

Those made of rules yield their Table, whose frames() counts the frames that they have hit.
A dead link, an outage, an MTU, a queue and a loop affect all traffic. The others affect only RoCE.
Outage, mtu and shallow_queue take only Links. Those whose argument is `link` take only a Link.
"""
import contextlib
import dataclasses
import datetime

from .fabric import FAMILIES, MTU, ROCE, Host, Table, permanent_neighbours, run_batch

IPV6 = "meta nfproto ipv6"
CNP = "@th,64,8 0x81"
LOOP_TABLES = 1000  # added to the number of a cable and its group, it gives a routing table


def on_roce(links, *rules, objects=()):
    return links.table(*(f"{ROCE} {rule}" for rule in rules), objects=objects)


def only_counted(links):
    return on_roce(links, "counter")


def dead(links):
    return links.table("counter drop")


def loss(links, percent, above_bytes=0):
    """At random, of the IP packets that are longer than `above_bytes`."""
    return on_roce(links, f"meta length > {above_bytes} numgen random mod 100 <= {percent - 1} "
                          "counter drop")


def every_third_frame(links):
    return on_roce(links, "numgen inc mod 3 == 2 counter drop")


def policer(links, frames_per_second, burst):
    return on_roce(links, f"limit rate over {frames_per_second}/second burst {burst} packets "
                          "counter drop")


def lost_cnps(links):
    return on_roce(links, f"{CNP} counter drop")


# The IPv6 rules write two bytes. "ip6 ecn set" writes one, which some kernels refuse.
def dscp_rewrite(links, dscp):
    return on_roce(links, f"meta nfproto ipv4 counter ip dscp set {dscp}",
                   f"{IPV6} counter @nh,0,16 set @nh,0,16 & 0xf03f | {dscp << 6}")


def ecn_clearing(links):
    return on_roce(links, "meta nfproto ipv4 counter ip ecn set not-ect",
                   f"{IPV6} counter @nh,0,16 set @nh,0,16 & 0xffcf")


def ce_marks(links):
    """On every frame that is ECN-capable."""
    return on_roce(links, "ip ecn != not-ect counter ip ecn set ce",
                   "ip6 ecn != not-ect counter @nh,0,16 set @nh,0,16 | 0x30")


class Outage(Table):
    """The links are dead for `seconds`, once `after_frames` RoCE frames have gone the first way.

    The kernel starts and ends it, so a busy test process cannot change its length.
    """

    def __init__(self, links, seconds, after_frames):
        sets = ["set down { type mark; flags dynamic, timeout; }",
                "set started { typeof meta time; flags dynamic; }"]
        start = (f"{ROCE} numgen inc mod {1 << 30} == {after_frames} add @started {{ meta time }} "
                 f"add @down {{ meta mark timeout {round(seconds * 1000)}ms }}")
        rules = [links.rules(start)[0], *links.rules("meta mark @down counter drop")]
        super().__init__(links.leaf, rules, sets)

    def started_at(self):
        """Rounded down to a second, or None if it has not started."""
        for text in self.elements("started"):
            return datetime.datetime.fromisoformat(f"{text}+00:00")
        return None


@contextlib.contextmanager
def changed_ports(links, program, change, undo):
    def apply(command):
        lines = "".join(command.format(port=port) + "\n" for port in links.ports)
        links.leaf.run(program, "-batch -", stdin=lines)

    apply(change)
    try:
        yield
    finally:
        apply(undo)


def mtu(links, mtu_bytes):
    """Of the leaf's ports, so in both directions. Only a packet on its way up draws an ICMP error.

    For a silent hole in one direction, use loss() with 100 percent.
    """
    return changed_ports(links, "ip", f"link set {{port}} mtu {mtu_bytes}",
                         f"link set {{port}} mtu {MTU}")


def shallow_queue(links, megabits_per_second, queue_bytes):
    """On the way up. As many bytes again pass at once, before the queue starts to fill."""
    queue = f"tbf rate {megabits_per_second}mbit burst {queue_bytes} limit {queue_bytes}"
    return changed_ports(links, "tc", f"qdisc add dev {{port}} root {queue}",
                         "qdisc delete dev {port} root")


def silent_mtu(link, mtu_bytes):
    """As if the port at its receiving end had that MTU."""
    return link.table(f"meta length > {mtu_bytes} counter drop")


@contextlib.contextmanager
def mtu_with_error(link, mtu_bytes):
    """Its sender, a router, answers larger packets with an ICMP error.

    A veth's MTU also limits what it receives. So the router sends through a macvlan with that MTU.
    """
    assert not isinstance(link.sender, Host)
    router, port = link.sender.node, link.sender.port
    narrow = dataclasses.replace(link.sender, port=f"to-{port}")
    routes = link.fabric.route_commands(router)
    detours = [f"{route} ".replace(f"dev {port} ", f"dev {narrow.port} onlink ")
               for route in routes]
    if isinstance(link.receiver, Host):
        detours = [f"route add {link.receiver.address(ipv6)} dev {narrow.port}"
                   for ipv6 in FAMILIES]
    run_batch(router, [f"link add {narrow.port} link {port} mtu {mtu_bytes} arp off type macvlan",
                       f"link set {narrow.port} addrgenmode none", f"link set {narrow.port} up",
                       *permanent_neighbours(narrow, link.receiver), *detours])
    try:
        yield
    finally:
        run_batch(router, [*routes, f"link delete {narrow.port}"])


def acl(link):
    """The router at its start, or at the end of a host's cable, rejects RoCE with an ICMP error."""
    return link.table(f"{ROCE} counter reject with icmpx admin-prohibited", hook="forward")


@contextlib.contextmanager
def loop(link):
    """Its receiver routes back whatever comes over it, and its sender picks this link again."""
    assert not isinstance(link.sender, Host) and not isinstance(link.receiver, Host)
    end = link.receiver
    table = LOOP_TABLES + (end.group << 8 | end.cable)

    def apply(verb):
        for ipv6 in FAMILIES:
            run_batch(end.node,
                      [f"route {verb} default via {link.sender.address(ipv6)} table {table}",
                       f"rule {verb} iif {end.port} table {table}"], "ip -6" if ipv6 else "ip")

    apply("add")
    try:
        yield
    finally:
        apply("delete")
