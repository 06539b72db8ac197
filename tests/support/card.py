"""A host with the mock NIC of tests/card/.

    cable --- wire [card] inner --- the kernel's netdev

The card is a bridge. DPDK and the sniffer listen on `wire`. What they or the RDMA engine take, an
nftables rule keeps from the kernel.
"""
import contextlib
import subprocess
import time

from . import process
from .background import in_background
from .netns import Namespace
from .program import BUILD
from .sysfs import BLUEFIELD_NETDEVS, Sysfs

CARELESS_EAL = "--no-huge --no-shconf --no-telemetry -m 128 -l 0"
TABLE = """table bridge card {
 chain engine { type filter hook forward priority 0; }
 chain steered { }
 chain incoming { type filter hook forward priority 1; iifname wire jump steered; }
}
"""


class Host(Namespace):
    """A namespace with a sysfs of its own."""

    def __init__(self, directory):
        super().__init__()
        directory.mkdir(exist_ok=True)
        self.sysfs, self.log = Sysfs(directory), directory / "card.log"

    def add_netdev(self, name, *addresses, mtu=1500):
        """One that leads nowhere."""
        self.run("ip link add", name, "mtu", mtu, "type veth peer name", f"x{name}", "mtu", mtu)
        self.run(f"sysctl -qw net.ipv4.conf.x{name}.arp_ignore=1")
        self.set_up(f"x{name}")
        self.set_up(name, *addresses)

    def add_connectx(self, *addresses, index=0, mtu=1500, **files):
        """mlx5_<index> on eth<index>, whose GIDs are a link-local one and those addresses."""
        self.add_netdev(f"eth{index}", *addresses, mtu=mtu)
        gids = [f"fe80::{index + 1}", *(address.split("/")[0] for address in addresses)]
        return self.sysfs.nic(f"0000:03:00.{index}", f"mlx5_{index}", f"eth{index}", gids, **files)

    def add_bluefield(self, netdev, address):
        """A BlueField-2 whose one address is on that netdev."""
        for name in BLUEFIELD_NETDEVS:
            self.add_netdev(name, *[address] * (name == netdev))
        gids = {f"enp3s0f{i}s0": [f"fe80::{i + 1}"] for i in (0, 1)}
        gids.get(netdev, []).append(address.split("/")[0])
        self.sysfs.bluefield(*gids.values())

    def insert_card(self, netdev, mac, mtu, *addresses, roce=False):
        """Joins the netdev to `wire`, which must exist."""
        self.run("ip link add card up arp off type bridge mcast_snooping 0")
        self.run("sysctl -qew net.bridge.bridge-nf-call-iptables=0",
                 "net.bridge.bridge-nf-call-ip6tables=0")
        self.veth("inner", self, netdev, mtu, other_mac=mac)
        for port in "card", "wire", "inner":
            self.run(f"sysctl -qw net.ipv6.conf.{port}.disable_ipv6=1")
        for port in "wire", "inner":
            self.run("ip link set", port, "master card")
        self.set_up(netdev, *addresses)
        self.run("nft -f -", stdin=TABLE)
        for match in ("udp dport 4791", "ether type 0x8915") if roce else ():
            self.run("nft add rule bridge card engine iifname wire", match, "drop")

    def under(self, quirks="", rising="", preload=True, first=(), clock=""):
        """Arguments for rdmapkt() that run it on this host."""
        card = ["env", f"LD_PRELOAD={BUILD}/tests/libcard.so", "CARD_WIRE=wire",
                f"CARD_LOG={self.log}", f"CARD_QUIRKS={quirks}", f"CARD_RISING={rising}",
                f"CARD_CLOCK={clock}"]
        return {"inside": self, "prefix": [*self.sysfs.prefix, *first, *(card if preload else [])]}

    @contextlib.contextmanager
    def job(self, *first):
        """A process with this host's network and files."""
        with process.start(self.enter, self.sysfs.prefix, *first, "cat", bufsize=0,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
            job.stdin.write(b"\n")
            assert job.stdout.readline()
            yield job

    def busy(self, port):
        """Makes the counters of that RDMA port show a million frames a second."""
        counter = port / "counters/port_rcv_packets"

        def carry_traffic(done):
            while not done.wait(0.002):
                counter.with_name("next").write_text(f"{time.monotonic_ns() // 1000}\n")
                counter.with_name("next").replace(counter)

        return in_background(carry_traffic)

    def be_careless(self, mistake, device):
        """Runs tests/card/careless.c, and returns the violations of that run."""
        self.log.unlink(missing_ok=True)
        subprocess.run(process.words(self.enter, self.under()["prefix"], BUILD / "tests/careless",
                                     mistake, device, CARELESS_EAL), timeout=60)
        return self.events("violation")

    def events(self, kind):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [line.partition(" ")[2] for line in lines if line.split()[0] == kind]
