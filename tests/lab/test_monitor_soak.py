"""`rdmapkt monitor` for 20 minutes. RDMAPKT_SOAK_MINUTES gives a quick look."""
import collections
import contextlib
import functools
import itertools
import os
import random
import time

import pytest

from support import faults, process, usage
from support.cluster import all_links, cable_of
from support.fabric import Fabric
from support.fault_events import await_map, await_slowly, outline, place_of
from support.monitor import MonitoredCluster

pytestmark = pytest.mark.soak

FULL_SECONDS = 20 * 60
SECONDS = 60 * float(os.environ.get("RDMAPKT_SOAK_MINUTES") or 20)
FAULT_INTERVAL_SECONDS = 50
FAULTS = [faults.dead, functools.partial(faults.loss, percent=10),
          functools.partial(faults.silent_mtu, mtu_bytes=1500),
          functools.partial(faults.dscp_rewrite, dscp=0)]
WORKER, RESTARTED, BUSY = 1, 6, 3  # ranks

Sample = collections.namedtuple("Sample", "at kib descriptors")


@pytest.fixture
def cluster():
    with Fabric(spines=4, leaves=4, hosts_per_leaf=2) as fabric, MonitoredCluster(fabric) as made:
        yield made


class Sampler:
    """Scrapes rank 0, and notes what it and a worker use."""

    def __init__(self, cluster):
        self._tasks = cluster.tasks
        self._began = time.monotonic()
        self.samples = {0: [], WORKER: []}

    def elapsed(self):
        return time.monotonic() - self._began

    def sample(self):
        self._tasks[0].scrape()
        for rank, samples in self.samples.items():
            task = self._tasks[rank]
            samples.append(Sample(self.elapsed(), usage.memory_kib(task, "RssAnon"),
                                  usage.descriptors(task)))

    def go_on_until(self, seconds):
        while self.elapsed() < seconds:
            self.sample()
            time.sleep(1)

    def await_event(self, kind, count):
        def sampled_events():
            self.sample()
            return self._tasks[0].events(kind)[count - 1:]

        return await_slowly(self._tasks[0], sampled_events, f"{kind} {count}", 180)[0]


def assert_no_growth(rank, samples):
    """The first third is left out, because the number of flows doubles after 5 minutes.

    Sockets for probes come and go within a turn, while a leak raises the least number of
    descriptors. That number is lower by one if a sample falls into a task's restart.
    """
    thirds = [[one for one in samples if part <= 3 * one.at / samples[-1].at <= part + 1]
              for part in range(3)]
    kib = [max(one.kib for one in third) for third in thirds]
    descriptors = [min(one.descriptors for one in third) for third in thirds]
    print(f"rank {rank}, in each third: {kib} KiB and {descriptors} descriptors")
    assert descriptors[2] <= descriptors[1] + 1
    assert SECONDS < FULL_SECONDS or kib[2] <= 1.05 * kib[1]


def one_link_of_each_cable(fabric, dice):
    """A cable that broke twice would count as flapping, and its fault would stay open."""
    links = all_links(fabric)
    dice.shuffle(links)
    return list({cable_of(link): link for link in links}.values())


def test_faults_come_and_go_and_nothing_grows(cluster):
    fabric = cluster.fabric
    monitor = cluster.start_all("--dscp 26")
    await_map(monitor, fabric)
    sampler = Sampler(cluster)
    links = one_link_of_each_cable(fabric, random.Random(1))
    for number, (link, fault) in enumerate(zip(links, itertools.cycle(FAULTS)), 1):
        if sampler.elapsed() >= SECONDS:
            break
        with fault(link):
            start = sampler.await_event("fault-starts", number)
            assert place_of(fabric, start) == cable_of(link), outline(monitor)
            sampler.go_on_until(sampler.elapsed() + 5)
        if number % 3 == 1:
            cluster.kill(RESTARTED)
            cluster.start(RESTARTED, "--dscp 26")
        assert sampler.await_event("fault-ends", number)["number"] == number, outline(monitor)
        sampler.go_on_until(min(number * FAULT_INTERVAL_SECONDS, SECONDS))
        assert len(monitor.events("fault-starts")) == number, outline(monitor)
    sampler.go_on_until(SECONDS)
    print(outline(monitor))
    assert monitor.scrape().total("rdmapkt_findings_open") == 0
    for rank, samples in sampler.samples.items():
        assert_no_growth(rank, samples)


@contextlib.contextmanager
def hogs(cpu, count):
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(process.end, process.start("taskset -c", cpu, "md5sum /dev/zero"))
        yield


def test_a_busy_host_is_no_fault_of_the_wire(cluster):
    dice, cpu = random.Random(1), max(os.sched_getaffinity(0))
    monitor = cluster.start_all(absent=[BUSY])
    busy = cluster.start(BUSY, prefix=["taskset", "-c", cpu, "nice"])
    await_map(monitor, cluster.fabric)
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        with hogs(cpu, dice.randint(1, 4)):
            time.sleep(dice.uniform(1, 8))
        for task in busy, dice.choice([busy, monitor]):
            time.sleep(dice.uniform(2, 8))
            task.pause(dice.choice([0.05, 0.2, 0.5, 1, 3]))
        assert {event["layer"] for event in monitor.events() if "layer" in event} <= {"host"}, \
            outline(monitor)
    metrics = monitor.await_tasks(len(cluster.tasks))
    print(outline(monitor))
    print(f"{metrics.total('rdmapkt_probes_lost_total'):.0f} of "
          f"{metrics.total('rdmapkt_probes_sent_total'):.0f} probes were lost")
    for name in "rdmapkt_probes_sent_total", "rdmapkt_inbound_probes_total":
        assert metrics.total(name, host=f"host{BUSY}") > 10 * SECONDS, "it was hardly watched"
