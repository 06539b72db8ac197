"""Network namespaces without names: each lasts exactly as long as the process that holds it."""
import concurrent.futures
import contextlib
import ctypes
import json
import socket
import subprocess
import time

from . import process


def wait_for(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return value


class Namespace(contextlib.AbstractContextManager):
    def __init__(self):
        self._holder = process.start("unshare --net cat", stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE)
        self._holder.stdin.write(b"\n")
        self._holder.stdin.flush()
        if not self._holder.stdout.readline():
            raise PermissionError("cannot create a network namespace; run the tests as root")
        self.pid = self._holder.pid
        self.enter = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.run("ip link set lo up")
        self.run("sysctl -qw net.ipv6.conf.default.accept_dad=0")

    def __exit__(self, *_):
        process.end(self._holder)

    def run(self, *parts, **options):
        return process.check(self.enter, *parts, **options)

    def call(self, function):
        """Runs `function` in this namespace, where the sockets that it makes then stay."""
        def within():
            with open(f"/proc/{self.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return function()

        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(within).result()

    def connect(self, address, port):
        """A TCP socket of this namespace."""
        return self.call(lambda: socket.create_connection((address, port), 60))

    def link(self, name):
        return json.loads(self.run("ip -d -j link show", name))[0]

    def set_up(self, name, *addresses):
        for address in addresses:
            self.run("ip address add", address, "dev", name)
        self.run("ip link set", name, "up")

    def veth(self, name, other, other_name, mtu, mac=None, other_mac=None):
        """A veth with one end here and one in the namespace `other`, both up."""
        self.run("ip link add", name, f"address {mac}" if mac else "", "mtu", mtu,
                 "type veth peer name", other_name, f"address {other_mac}" if other_mac else "",
                 "mtu", mtu, "netns", other.pid)
        self.set_up(name)
        other.set_up(other_name)
        for namespace, end in (self, name), (other, other_name):
            wait_for(lambda: namespace.link(end)["operstate"] == "UP", f"a link on {end}")


NEAR_MAC, FAR_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"


@contextlib.contextmanager
def two_hosts(mtu):
    """On one cable: v0 at 192.0.2.1 and v1 at 192.0.2.2."""
    with Namespace() as near, Namespace() as far:
        near.veth("v0", far, "v1", mtu, NEAR_MAC, FAR_MAC)
        near.set_up("v0", "192.0.2.1/24")
        far.set_up("v1", "192.0.2.2/24")
        yield near, far


class Switch(Namespace):
    """A bridge whose forwarding can be given faults."""

    def __init__(self):
        super().__init__()
        # Otherwise the bridge trims Ethernet trailers. The keys exist only with br_netfilter.
        self.run("sysctl -qew net.bridge.bridge-nf-call-iptables=0",
                 "net.bridge.bridge-nf-call-ip6tables=0")
        self.run("sysctl -qw net.ipv6.conf.default.disable_ipv6=1")
        self.run("ip link add br0 up type bridge mcast_snooping 0")

    def join(self, port):
        self.run("ip link set", port, "master br0 up")

    def plug(self, port, namespace, name, mtu, mac=None):
        self.veth(port, namespace, name, mtu, other_mac=mac)
        self.join(port)

    @contextlib.contextmanager
    def rules(self, *rules):
        """nftables rules for forwarded frames. Yields a function that reads their counters."""
        def counters():
            listed = json.loads(self.run("nft -j list table bridge faults"))["nftables"]
            return [step["counter"]["packets"] for item in listed if "rule" in item
                    for step in item["rule"]["expr"] if "counter" in step]

        self.run("nft -f -", stdin="table bridge faults {\n chain forward {\n"
                 "type filter hook forward priority 0\n" + "\n".join(rules) + "\n}\n}\n")
        try:
            yield counters
        finally:
            self.run("nft delete table bridge faults")

    @contextlib.contextmanager
    def mtu(self, port, mtu):
        before = self.link(port)["mtu"]
        self.run("ip link set", port, "mtu", mtu)
        try:
            yield
        finally:
            self.run("ip link set", port, "mtu", before)


@contextlib.contextmanager
def bridged_hosts():
    """As two_hosts, but on the ports s0 and s1 of a switch, which it yields too."""
    with Namespace() as near, Namespace() as far, Switch() as switch:
        switch.plug("s0", near, "v0", 9000, NEAR_MAC)
        switch.plug("s1", far, "v1", 9000, FAR_MAC)
        near.set_up("v0", "192.0.2.1/24")
        far.set_up("v1", "192.0.2.2/24")
        yield near, far, switch
