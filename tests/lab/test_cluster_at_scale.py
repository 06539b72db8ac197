"""64 hosts on Linux routers with their default limits on ICMP, and the default load."""
import contextlib
import random

import pytest

from fabric_rows import assert_mostly_right, fresh_seeds
from support import faults
from support.cluster import Cluster, all_links, assert_names_exactly, cable_of
from support.fabric import Fabric
from support.program import assert_verdict

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def cluster():
    with Fabric(spines=4, leaves=8, hosts_per_leaf=8) as fabric, Cluster(fabric) as made:
        yield made


def random_fault(chance, link):
    kind = chance.choice(["loss", "loss", "loss", "dead", "mtu"])
    percent = round(100 ** chance.random())
    print(f"{link}: {kind}", f"{percent}%" * (kind == "loss"))
    if kind == "loss":
        return faults.loss(link, percent)
    return faults.dead(link) if kind == "dead" else faults.silent_mtu(link, 1500)


def run_with_faults(cluster, seed):
    """The cables of hosts and those between switches are equally likely."""
    chance = random.Random(seed)
    links = all_links(cluster.fabric)
    weights = [1 if "host" in str(link) else 2 for link in links]
    bad = {cable_of(link): link for link in chance.choices(links, weights, k=chance.randint(1, 3))}
    with contextlib.ExitStack() as stack:
        for link in bad.values():
            stack.enter_context(random_fault(chance, link))
        return cluster.run("--json", "--ipv6" * (seed % 2)), list(bad.values())


def test_random_faults_are_named_exactly(cluster):
    results = [run_with_faults(cluster, seed) for seed in fresh_seeds()]
    assert_mostly_right(lambda result: assert_names_exactly(result[0], *result[1]), results)


def test_no_healthy_run_blames_anything(cluster):
    for seed in fresh_seeds():
        assert_verdict(cluster.run("--json", "--ipv6" * (seed % 2)), "ok")
