"""A bad link comes and goes, while the tasks of monitor are ordinary users on Soft-RoCE."""
import contextlib
import json
import shlex

import pytest

from fabric_guest import TOKEN
from support import faults
from support.cluster import cable_of
from support.fault_events import await_end, await_map, await_start, outline, place_of
from support.monitor import PORT, Metrics, has
from support.netns import wait_for
from tester import NOBODY

pytestmark = pytest.mark.soak


class GuestMonitor(contextlib.AbstractContextManager):
    """A task on each of those hosts. It stands in for the Monitor of rank 0."""

    def __init__(self, guest, hosts, *args):
        self._guest, self._hosts = guest, hosts
        self._pids = [self._start(rank, *args) for rank in range(len(hosts))]

    def __exit__(self, *_):
        print(self._guest.run("cat /tmp/task*.err /tmp/task0.out"))
        self._guest.attempt(f"kill -9 {' '.join(self._pids)}")

    def _start(self, rank, *args):
        task = self._hosts[rank].node.command(
            f"RDMAPKT_TOKEN={TOKEN}", NOBODY, "/run/rdmapkt monitor --json -n --rank", rank,
            "--ranks", len(self._hosts), "--coordinator", self._hosts[0].address(), *args)
        named = shlex.quote(f"hostname host{rank}; exec {task}")
        return self._guest.run(f"unshare -u sh -c {named} >/tmp/task{rank}.out "
                               f"2>/tmp/task{rank}.err & echo $!").strip()

    def events(self, kind=None, **keys):
        if kind:
            keys["event"] = kind
        whole_lines = self._guest.run("cat /tmp/task0.out").split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if has(event, keys)]

    def wait_until(self, condition, what, seconds):
        return wait_for(condition, what, 3 * seconds)

    def scrape(self):
        """Empty until rank 0 listens."""
        return Metrics(self._guest.attempt(f"nsenter -t {self._hosts[0].node.pid} -n wget -qO- "
                                           f"http://127.0.0.1:{PORT}/metrics")[1])


def test_a_link_that_drops_roce_is_named_until_it_is_repaired(linux7):
    """The tasks meet over the fabric, so the link must pass their TCP."""
    with linux7.fabric(spines=2, leaves=3) as fabric, \
            GuestMonitor(linux7, fabric.hosts, "--rate 50") as monitor:
        bad = fabric.link("spine1", "leaf2")
        await_map(monitor, fabric)
        with faults.loss(bad, 100):
            start = await_start(monitor)
        await_end(monitor, start)
        assert monitor.events("fault-starts") == [start], outline(monitor)
        senders = monitor.scrape().series("rdmapkt_probes_sent_total")
    assert (start["cause"], place_of(fabric, start)) == ("bad-path", cable_of(bad))
    assert {labels["nic"] for labels, _ in senders} == {"rxe0", "rxe1", "rxe2"}
