"""Debian's traceroute, as a witness that shares no code with us."""


def traceroute(source, destination, port, ipv6=False, most_hops=8, wait_seconds=5):
    """The address at each hop of one RoCE flow, or None. The last is the destination's own."""
    label = f"-6 -l {port & 0x3fff}" if ipv6 else ""
    text = source.node.run("traceroute -n -U -p 4791 -q 1", label, f"--sport={port} -m {most_hops}",
                           f"-w {wait_seconds}", destination.address(ipv6))
    addresses = [line.split()[1] for line in text.splitlines()[1:]]
    return [None if address == "*" else address for address in addresses]
