"""Fabrics with a fault on one link, and how trace is run on them. trace_checks.py judges it.

trace runs on host0, below leaf0, and 'rdmapkt serve' on host1, below leaf1.
"""
import concurrent.futures
import contextlib
import dataclasses
import functools
import os
import pathlib
import random
import shutil
import tempfile
from typing import Callable

from support import faults, routers
from support.fabric import Fabric, Link, Table, ThreeTierFabric
from support.program import PROGRAM, Outcome, Running, rdmapkt
from support.resolver import only_local_resolver
from tester import NOBODY

SOAK_RUNS = int(os.environ.get("RDMAPKT_SOAK_RUNS") or 40)
AT_ONCE = 4  # trace mostly sleeps, but each 'serve' polls
FIXED_SEED = 1
DIRECTIONS = "forward", "reverse"
TRACE = "trace --json -n -d v0"

TWO_TIERS = functools.partial(Fabric, spines=4)
PLANES = functools.partial(ThreeTierFabric, spines=4, aggs=2)
MESH = functools.partial(ThreeTierFabric, spines=2, aggs=2, mesh=True)


@dataclasses.dataclass
class Fault:
    name: str
    make: Callable = dataclasses.field(repr=False)  # it takes a Link
    verdict: str = "wire/bad-path"  # if only some paths cross that link
    flags: str = ""
    keys: dict = dataclasses.field(default_factory=dict)
    stops_all: bool = False  # so nothing behind it answers
    loops: bool = False


def lossy(percent):
    return Fault(f"loses {percent}%", lambda link: faults.loss(link, percent))


def rewrite(name, make, dscp, ecn):
    return Fault(name, make, "wire/remarked", "--dscp 26",
                 {"sent_dscp": 26, "arrived_dscp": dscp, "sent_ecn": 2, "arrived_ecn": ecn})


DEAD = Fault("dead", faults.dead, stops_all=True)
ACL = Fault("acl", faults.acl, stops_all=True)
LOOP = Fault("loop", faults.loop, loops=True)
LOSSY = lossy(30)
MTU_WITH_ERROR = Fault("mtu with error", lambda link: faults.mtu_with_error(link, 1500),
                       "mtu/path-mtu", keys={"roce_mtu": 1024})
SILENT_MTU = Fault("silent mtu", lambda link: faults.silent_mtu(link, 1500), "mtu/path-mtu",
                   keys={"roce_mtu": 1024})
DSCP_REWRITE = rewrite("dscp rewrite", lambda link: faults.dscp_rewrite(link, 0), 0, 2)
ECN_CLEARING = rewrite("ecn clearing", faults.ecn_clearing, 26, 0)
FAULTS = [DEAD, LOSSY, MTU_WITH_ERROR, SILENT_MTU, DSCP_REWRITE, ECN_CLEARING, LOOP, ACL]


@dataclasses.dataclass
class Behaviour:
    """Of the routers."""
    name: str
    make: Callable = dataclasses.field(repr=False)  # it takes a Fabric
    has_ipv6: bool = True
    answers_from_inbound: bool = True
    silent: tuple = ()  # the beginnings of their names
    sprays: bool = False


def silent(name, *beginnings):
    def make(fabric):
        return routers.silent([router for router in fabric.routers
                               if fabric.names[router].startswith(beginnings)])

    return Behaviour(name, make, silent=beginnings)


INBOUND = Behaviour("inbound", contextlib.nullcontext)
LOOPBACK = Behaviour("loopback", routers.errors_from_loopback, answers_from_inbound=False)
UNRELATED = Behaviour("unrelated", routers.errors_from_unrelated_addresses, has_ipv6=False,
                      answers_from_inbound=False)
SHORT_QUOTES = Behaviour("short quotes", routers.short_quotes, has_ipv6=False)
SILENT_ROUTER = silent("one silent spine", "spine0")
SILENT_TIER = silent("silent spines", "spine")
SPRAYING = Behaviour("spraying", routers.spraying, sprays=True)
BEHAVIOURS = [LOOPBACK, UNRELATED, SHORT_QUOTES, SILENT_ROUTER, SILENT_TIER, SPRAYING]


@dataclasses.dataclass
class Row:
    name: str
    shape: Callable = TWO_TIERS  # it takes a seed
    fault: Fault = None
    link: object = None  # the names of its ends, or a function that picks it from a Fabric
    verdict: str = None  # if it is not that of the fault
    behaviour: Behaviour = dataclasses.field(default_factory=lambda: INBOUND)
    seed: int = FIXED_SEED
    ipv6: bool = False
    icmp_limits: bool = False
    served: bool = True
    as_nobody: bool = False
    command: str = TRACE


@dataclasses.dataclass
class Trial:
    """One run, and what really happened in the fabric."""
    row: Row
    fabric: Fabric
    link: Link = None
    run: Outcome = None
    frames_hit: int = None  # if the fault counts them
    taken: dict = None  # for each direction and each port that the run lists, the links

    def hosts(self, direction):
        near, far = self.fabric.hosts
        return (near, far) if direction == "forward" else (far, near)

    def links_by_hop(self, direction):
        return self.fabric.links_by_hop(*self.hosts(direction))

    def place(self):
        """The direction that crosses the bad link, and the hop at which that starts."""
        (found,) = ((direction, hop) for direction in DIRECTIONS
                    for hop, links in enumerate(self.links_by_hop(direction)) if self.link in links)
        return found

    def __str__(self):
        return (f"Seed {self.row.seed}: {self.row}\nThe bad link is {self.link}, and it hit "
                f"{self.frames_hit} frames.\n{self.run.out}\n{self.run.err}")


def run_on(node, *args, as_nobody=False):
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        prefix = only_local_resolver(folder)
        if not as_nobody:
            return rdmapkt(*args, inside=node, prefix=prefix)
        folder.chmod(0o755)  # the build may be in a private home
        copy = pathlib.Path(shutil.copy(PROGRAM, folder))
        return rdmapkt(*args, inside=node, prefix=[*prefix, *NOBODY, "--pdeathsig", "keep"],
                       program=copy)


@contextlib.contextmanager
def serving(node, port="v0"):
    with Running("serve -D 170 -d", port, inside=node) as server:
        yield server.await_text("Serving")


def listed_ports(run, direction):
    paths = [path for path in run.json.get("paths", []) if path["direction"] == direction]
    return {port for item in paths + run.json["findings"] for port in item.get("source_ports", [])}


def bad_link(row, fabric):
    if callable(row.link):
        return row.link(fabric)
    return row.link and fabric.link(*row.link)


def run_in(fabric, row, start):
    """`start` takes the last arguments of the command, and gives its Outcome."""
    trial = Trial(row, fabric, bad_link(row, fabric))
    with contextlib.ExitStack() as stack:
        if not row.icmp_limits:
            stack.enter_context(routers.no_icmp_limits(fabric))
        stack.enter_context(row.behaviour.make(fabric))
        made = row.fault and stack.enter_context(row.fault.make(trial.link))
        trial.run = start(row.fault.flags if row.fault else "", fabric.hosts[1].address(row.ipv6))
        if isinstance(made, Table):
            trial.frames_hit = made.frames()
    assert trial.run.out, trial.run.err
    trial.taken = {direction: fabric.links_taken(*trial.hosts(direction),
                                                 listed_ports(trial.run, direction), row.ipv6)
                   for direction in DIRECTIONS}
    return trial


@contextlib.contextmanager
def fabric_for(row):
    with row.shape(seed=row.seed) as fabric:
        with serving(fabric.hosts[1].node) if row.served else contextlib.nullcontext():
            yield fabric


def run_command(fabric, row, *flags):
    return run_in(fabric, row, functools.partial(run_on, fabric.hosts[0].node, row.command, *flags,
                                                 as_nobody=row.as_nobody))


def run_trial(row):
    try:
        with fabric_for(row) as fabric:
            return run_command(fabric, row)
    except Exception as error:
        raise AssertionError(f"Seed {row.seed} did not run: {row}") from error


def run_trials(rows):
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(run_trial, rows))


def fresh_seeds(count=SOAK_RUNS):
    return [random.SystemRandom().randrange(1 << 31) for _ in range(count)]


def random_shape(chance):
    """No link between two routers carries all flows."""
    if chance.random() < 0.5:
        return functools.partial(Fabric, spines=chance.randint(2, 16))
    aggs = chance.choice([2, 4])
    return functools.partial(ThreeTierFabric, spines=chance.randint(aggs, 16), aggs=aggs,
                             mesh=chance.random() < 0.5)


def random_row(seed, fault=None, behaviour=INBOUND):
    """The same seed gives the same fabric, family, link and loss."""
    chance = random.Random(seed)
    shape = random_shape(chance)
    ipv6 = chance.random() < 0.5 and behaviour.has_ipv6
    if fault is LOSSY:
        fault = lossy(chance.randint(10, 50))
    direction, hop_share, link_share = chance.choice([1, -1]), chance.random(), chance.random()

    def pick(fabric):
        between_routers = fabric.links_by_hop(*fabric.hosts[::direction])[1:-1]
        links = between_routers[int(hop_share * len(between_routers))]
        return links[int(link_share * len(links))]

    return Row("random", shape, fault, fault and pick, behaviour=behaviour, seed=seed, ipv6=ipv6,
               icmp_limits=True)
