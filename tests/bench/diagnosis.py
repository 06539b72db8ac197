"""How long diag and trace take from start to verdict, beside the time that they are allowed."""
import contextlib
import functools
import json
import random
import subprocess
import time

from support import faults, process
from support.fabric import DOWN, UP, Fabric, ThreeTierFabric
from support.netns import Namespace, Switch
from support.program import PROGRAM

from .comparison import FAR, NEAR, Comparison
from .latency import far_end

PEER = "192.0.2.2"
ROCE = "oifname s1 udp dport 4791"
EVERYTHING = (f"{ROCE} ip dscp 26 drop", f"{ROCE} udp sport & 7 == 3 drop",
              f"{ROCE} meta length > 1500 drop", f"{ROCE} numgen random mod 5 == 0 drop")


def serving(namespace, port):
    return far_end(namespace, "Serving", PROGRAM, "serve -d", port, "--cores", FAR)


def seconds(namespace, status, flags, command=f"diag --numeric --cores {NEAR}"):
    start = time.monotonic()
    run = subprocess.run(process.words(namespace.enter, PROGRAM, command, "--json -d v0", flags),
                         capture_output=True, timeout=120)
    took = time.monotonic() - start
    if run.returncode != status:
        raise RuntimeError(f"{command} {flags} said {json.loads(run.stdout)['verdict']}")
    return took


def on_bridge(status, flags, *rules):
    with Switch() as switch, Namespace() as near, Namespace() as far:
        switch.plug("s0", near, "v0", 4200)
        switch.plug("s1", far, "v1", 4200)
        near.set_up("v0", "192.0.2.1/24")
        far.set_up("v1", f"{PEER}/24")
        with serving(far, "v1"), switch.rules(*rules):
            return seconds(near, status, flags)


def on_fabric(status, spines, fault):
    with Fabric(spines, seed=random.getrandbits(31)) as fabric:
        near, far = fabric.hosts
        with serving(far.node, "v0"), fault(fabric):
            return seconds(near.node, status, far.address())


def traced(status, make_fabric, fault=lambda fabric: contextlib.nullcontext()):
    """The routers have Linux's default limits on ICMP."""
    with make_fabric(seed=random.getrandbits(31)) as fabric:
        near, far = fabric.hosts
        with serving(far.node, "v0"), fault(fabric):
            return seconds(near.node, status, far.address(), "trace -n")


def timed(name, allowed, measure, *args):
    command = "trace" if measure is traced else "diag"
    return Comparison(f"{command}, {name}", "s", functools.partial(measure, *args), "allowed",
                      lambda: allowed, at_most=1.0)


SIXTEEN_SPINES = functools.partial(Fabric, 16)
THREE_TIERS = functools.partial(ThreeTierFabric, spines=16, aggs=4)

COMPARISONS = [
    timed("healthy", 5, on_bridge, 0, PEER),
    timed("RoCE filtered", 30, on_bridge, 1, PEER, f"{ROCE} drop"),
    timed("four faults at once", 30, on_bridge, 1, f"--dscp 26 {PEER}", *EVERYTHING),
    timed("64 healthy links", 5, on_fabric, 0, 64, lambda fabric: contextlib.nullcontext()),
    timed("1 of 2 links dead, way back", 30, on_fabric, 1, 2,
          lambda fabric: faults.dead(fabric.links(0, 0, [DOWN]))),
    timed("1 of 8 links loses 5%", 30, on_fabric, 1, 8,
          lambda fabric: faults.loss(fabric.links(0, 0, [UP]), 5)),
    timed("a policer", 30, on_fabric, 1, 1,
          lambda fabric: faults.policer(fabric.links(0, 0, [UP]), 100, burst=2)),
    timed("an outage of 3 s", 30, on_fabric, 1, 4,
          lambda fabric: faults.Outage(fabric.links(0), 3, after_frames=400)),
    timed("16 healthy paths", 30, traced, 0, SIXTEEN_SPINES),
    timed("1 of 16 links dead", 30, traced, 1, SIXTEEN_SPINES,
          lambda fabric: faults.dead(fabric.link("spine3", "leaf1"))),
    timed("three tiers, a link loses 10%", 30, traced, 1, THREE_TIERS,
          lambda fabric: faults.loss(fabric.link("agg1", "leaf0"), 10)),
]
