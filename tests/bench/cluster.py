"""What fabric costs: 64 hosts on Linux routers, and rank 0's share of a simulated cluster."""
import functools
import json
import pathlib
import random
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO

from support import faults, process
from support.cluster import Cluster, assert_names_exactly
from support.fabric import Fabric
from support.program import BUILD

from .comparison import Comparison

SEED_WITH_THREE_FAULTS = 22


@functools.cache
def on_namespaces(round_number):
    """The seconds from start to verdict, and the most MiB of any task. Two cables are bad."""
    with Fabric(spines=4, leaves=8, hosts_per_leaf=8, seed=random.getrandbits(31)) as fabric, \
            Cluster(fabric) as cluster, tempfile.NamedTemporaryFile("r") as peaks:
        lossy, dead = fabric.link("host9", "leaf1"), fabric.link("spine2", "leaf5")
        with faults.loss(lossy, 1), faults.dead(dead), redirect_stdout(StringIO()):
            start = time.monotonic()
            outcome = cluster.run("--json", prefix=["time", "-qaf", "%M", "-o", peaks.name])
            took = time.monotonic() - start
        assert_names_exactly(outcome, lossy, dead)
        return took, max(map(int, peaks)) / 1024


@functools.cache
def simulated(nics, round_number):
    """Rank 0's seconds of CPU up to the saved result, and the MiB of the whole simulation."""
    with tempfile.TemporaryDirectory() as folder:
        peak, result = pathlib.Path(folder, "peak"), pathlib.Path(folder, "result")
        line = process.check("time -f %M -o", peak, BUILD / "tests/cluster", nics, "faulty",
                             SEED_WITH_THREE_FAULTS, 1, result, timeout=600)
        return json.loads(line)["rank_0_seconds"], int(peak.read_text()) / 1024


def each_round(measure, item, scale=1):
    """Two comparisons share each run."""
    rounds = iter(range(1000))
    return lambda: scale * measure(next(rounds))[item]


def allowed(name, unit, limit, ours):
    return Comparison(f"fabric, {name}", unit, ours, "allowed", lambda: limit, at_most=1.0)


LARGE, SMALL = functools.partial(simulated, 16384), functools.partial(simulated, 2048)

COMPARISONS = [
    allowed("64 hosts", "s", 60, each_round(on_namespaces, 0)),
    allowed("the largest task", "MiB", 32, each_round(on_namespaces, 1)),
    allowed("rank 0 of 16,384 NICs", "s", 30, each_round(LARGE, 0)),
    allowed("rank 0 of 16,384 NICs", "MiB", 2048, each_round(LARGE, 1)),
    Comparison("fabric, rank 0 of 16,384 NICs", "s", each_round(LARGE, 0), "8 x 2,048 NICs",
               each_round(SMALL, 0, scale=8), at_most=2.0),
]
