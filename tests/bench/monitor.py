"""How soon monitor names a bad link among 16 hosts, and what it costs to watch 1,024 peers."""
import contextlib
import functools
import ipaddress
import random
import tempfile
import time

from support import faults, usage
from support.cluster import cable_of
from support.crowd import Crowd
from support.fabric import MTU, Fabric, Table
from support.fault_events import (await_map, await_slowly, await_start, outline, place_of,
                                  router_links, time_of)
from support.monitor import Monitor, MonitoredCluster
from support.netns import FAR_MAC, Namespace

from .cluster import each_round
from .comparison import Comparison

PEERS = [str(peer) for peer in ipaddress.ip_network("10.1.128.0/22")]
SETTLING_SECONDS = 10, 16  # random, so that a fault meets any phase of the probes and the traces
START_UP_SECONDS = 75
SCRAPE_SECONDS, SCRAPES = 15, 4


def seconds_to_name(fault):
    """The routers have Linux's default limits on ICMP."""
    with Fabric(spines=4, leaves=4, hosts_per_leaf=4, seed=random.getrandbits(31)) as fabric, \
            MonitoredCluster(fabric) as cluster:
        monitor, bad = cluster.start_all(), random.choice(router_links(fabric))
        await_map(monitor, fabric)
        time.sleep(random.uniform(*SETTLING_SECONDS))
        broken_at = time.time()
        with fault(bad):
            start = await_start(monitor)
        if place_of(fabric, start) != cable_of(bad):
            raise RuntimeError(f"{bad} is bad, but monitor said {outline(monitor)}")
        return time_of(start) - broken_at


@contextlib.contextmanager
def crowd_behind(leaf):
    """On our own subnet, so many peers would overflow the kernel's table of neighbours."""
    with Namespace() as node:
        leaf.veth("crowd", node, "v1", MTU, other_mac=FAR_MAC)
        leaf.set_up("crowd", "192.0.2.1/24")
        leaf.run("ip neighbour add 192.0.2.2 lladdr", FAR_MAC, "dev crowd")
        leaf.run(f"ip route add {PEERS[0]}/22 via 192.0.2.2")
        # A Crowd answers with the hop limit that was left, which would not last the way back.
        with Table(leaf, ["iifname crowd ip ttl set 64"], hook="prerouting"), Crowd(node, PEERS):
            yield


def check_all_have_answered(monitor):
    metrics = monitor.scrape()
    answering = metrics.series("rdmapkt_round_trip_seconds_count")
    if len(answering) != len(PEERS) or monitor.events("fault-starts"):
        raise RuntimeError(f"{len(answering)} peers have answered. {outline(monitor)}")


@functools.cache
def watching_peers(round_number):
    """The percent of a core after start-up, and the peak MiB."""
    with Fabric(spines=4) as fabric, crowd_behind(fabric.leaves[1]), \
            tempfile.NamedTemporaryFile("w") as hosts:
        print(*PEERS, sep="\n", file=hosts, flush=True)
        with Monitor("--json -n --hosts", [hosts.name], inside=fabric.hosts[0].node) as monitor:
            await_slowly(monitor, monitor.events, "its first event")
            time.sleep(START_UP_SECONDS)
            began, cpu_before = time.monotonic(), usage.cpu_seconds(monitor)
            for _ in range(SCRAPES):
                monitor.scrape()
                time.sleep(SCRAPE_SECONDS)
            share = (usage.cpu_seconds(monitor) - cpu_before) / (time.monotonic() - began)
            check_all_have_answered(monitor)
            return 100 * share, usage.memory_kib(monitor, "VmHWM") / 1024


def allowed(name, unit, limit, ours):
    return Comparison(f"monitor, {name}", unit, ours, "allowed", lambda: limit, at_most=1.0)


COMPARISONS = [
    allowed("names a dead link", "s", 10, lambda: seconds_to_name(faults.dead)),
    allowed("names 5% loss", "s", 60, lambda: seconds_to_name(lambda link: faults.loss(link, 5))),
    allowed("1,024 peers, CPU", "%", 3, each_round(watching_peers, 0)),
    allowed("1,024 peers, memory", "MiB", 32, each_round(watching_peers, 1)),
]
