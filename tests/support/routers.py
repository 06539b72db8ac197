"""Ways in which the routers of a Fabric can behave. Each is a context manager, and they nest.

Without any, a router answers from the port that the packet came in on, quotes as much as Linux
does, keeps each flow on one path, and limits its ICMP errors as Linux does by default.
"""
import contextlib
import select
import socket
import struct

from .background import in_background
from .fabric import FAMILIES, ROCE, Table, run_batch

IPV4_ERRORS = "icmp type { destination-unreachable, time-exceeded }"
IPV6_ERRORS = "icmpv6 type { destination-unreachable, packet-too-big, time-exceeded }"
IP_BYTES = 20
SHORT_ERROR_BYTES = IP_BYTES + 8 + IP_BYTES + 8
CUT_MARK = 99  # also the number of a routing table
SPRAY_MARKS = 100  # the first one; likewise


@contextlib.contextmanager
def on_each(items, change):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(change(item)) for item in items]


@contextlib.contextmanager
def sysctls(node, *settings):
    before = node.run("sysctl", [setting.split("=")[0] for setting in settings])
    node.run("sysctl -qw", list(settings))
    try:
        yield
    finally:
        node.run("sysctl -qw", before.replace(" = ", "=").splitlines())


@contextlib.contextmanager
def added(node, commands, ipv6=False):
    """Commands of ip, each with {} in place of its verb."""
    program = "ip -6" if ipv6 else "ip"
    run_batch(node, [command.format("add") for command in commands], program)
    try:
        yield
    finally:
        run_batch(node, [command.format("delete") for command in commands], program)


def names_file(fabric):
    """The text of a file for --names."""
    return "".join(f"{address} {fabric.names[router]}\n" for router in fabric.routers
                   for address in sorted(fabric.addresses(router)))


def no_icmp_limits(fabric):
    """On the hosts too."""
    return on_each(fabric.names, lambda node: sysctls(
        node, "net.ipv4.icmp_ratemask=0", "net.ipv6.icmp.ratelimit=0"))


def errors_from_loopback(fabric):
    """A rule sets the source, because on IPv6 Linux takes no hint from the route."""
    @contextlib.contextmanager
    def change(router):
        ipv4, ipv6 = (fabric.loopback(router, family) for family in FAMILIES)
        rules = [f"{IPV4_ERRORS} ip saddr set {ipv4}", f"{IPV6_ERRORS} ip6 saddr set {ipv6}"]
        with added(router, [f"address {{}} {address} dev lo" for address in (ipv4, ipv6)]), \
                Table(router, rules, hook="output"):
            yield

    return on_each(fabric.routers, change)


def errors_from_unrelated_addresses(fabric):
    """From a port that leads back to the sender. This is Linux's default, and only for IPv4."""
    return on_each(fabric.routers, lambda router: sysctls(
        router, "net.ipv4.icmp_errors_use_inbound_ifaddr=0"))


def silent(routers):
    """They send no ICMP errors, and still forward those of others."""
    rules = [f"{IPV4_ERRORS} drop", f"{IPV6_ERRORS} drop"]
    return on_each(routers, lambda router: Table(router, rules, hook="output"))


@contextlib.contextmanager
def spraying(fabric):
    """Each RoCE frame takes a random one of the equal links. A mark picks its routing table."""
    with contextlib.ExitStack() as stack:
        for router in fabric.routers:
            width = max(map(len, fabric.routes(router, False).values()))
            if width == 1:
                continue
            for ipv6 in FAMILIES:
                commands = spraying_commands(fabric.routes(router, ipv6), width, ipv6)
                stack.enter_context(added(router, commands, ipv6))
            rule = f"{ROCE} meta mark set numgen random mod {width} offset {SPRAY_MARKS}"
            stack.enter_context(Table(router, [rule], hook="prerouting"))
        yield


def spraying_commands(routes, width, ipv6):
    commands = []
    for choice in range(width):
        mark = SPRAY_MARKS + choice
        commands += [f"route {{}} {prefix} table {mark} {links[choice % len(links)].next_hop(ipv6)}"
                     for prefix, links in routes.items()]
        commands.append(f"rule {{}} priority 2000 fwmark {mark} table {mark}")
    # The routes to a router's own cables are longer than those to a leaf, and come first.
    leaf_bits = 48 if ipv6 else 16
    commands.append(f"rule {{}} priority 1000 table main suppress_prefixlength {leaf_bits}")
    return commands


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    while total >> 16:
        total = (total & 0xffff) + (total >> 16)
    return struct.pack("!H", total ^ 0xffff)


def cut_short(error):
    """The kernel sets the length and the checksum of the IP header when it is sent."""
    icmp = bytearray(error[IP_BYTES:SHORT_ERROR_BYTES])
    icmp[2:4] = bytes(2)
    icmp[2:4] = checksum(icmp)
    return error[:IP_BYTES] + icmp


@contextlib.contextmanager
def diverted_errors(router):
    """Gives a raw socket, at which the long errors of that router arrive instead of leaving."""
    rule = f"{IPV4_ERRORS} ip length > {SHORT_ERROR_BYTES} meta mark set {CUT_MARK}"
    commands = [f"route {{}} local default dev lo table {CUT_MARK}",
                f"rule {{}} priority 500 fwmark {CUT_MARK} table {CUT_MARK}"]
    raw = router.call(lambda: socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP))
    with raw, added(router, commands), Table(router, [rule], hook="output", kind="route"):
        raw.setsockopt(socket.IPPROTO_IP, socket.IP_HDRINCL, 1)
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        yield raw


@contextlib.contextmanager
def short_quotes(fabric):
    """IPv4 errors quote only 8 bytes of UDP. Linux cannot do that, so a thread cuts them."""
    def relay(done, sockets):
        while not done.is_set():
            for raw in select.select(sockets, [], [], 0.1)[0]:
                error = raw.recv(65536)
                # A fault on the link back makes the send fail.
                with contextlib.suppress(PermissionError):
                    raw.sendto(cut_short(error), (socket.inet_ntoa(error[16:20]), 0))

    with on_each(fabric.routers, diverted_errors) as sockets, in_background(relay, sockets):
        yield
