"""Starts `rdmapkt monitor`, waits for its events, and scrapes its metrics.

    with MonitoredCluster(fabric) as cluster:
        monitor = cluster.start_all()
        monitor.await_tasks(len(fabric.hosts))
        with faults.dead(link):
            start = monitor.await_event("fault-starts", layer="wire")
        monitor.await_event("fault-ends", number=start["number"], seconds=120)
"""
import contextlib
import http.client
import json
import re
import signal

from .cluster import Cluster
from .netns import wait_for
from .program import Running

PORT = 9791
SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def has(item, keys):
    return all(item.get(key) == value for key, value in keys.items())


class Metrics:
    """One scrape. The values of its labels stay escaped."""

    def __init__(self, text):
        self.text = text
        self.samples = [(name, dict(LABEL.findall(labels)), float(value))
                        for name, labels, value in SAMPLE.findall(text)]

    def series(self, name, **labels):
        """The labels and the value of each that has those labels."""
        return [(its, value) for its_name, its, value in self.samples
                if its_name == name and has(its, labels)]

    def total(self, name, **labels):
        return sum(value for _, value in self.series(name, **labels))


def scrape(node, address="127.0.0.1", port=PORT):
    with contextlib.closing(http.client.HTTPConnection("localhost")) as client:
        client.sock = node.connect(address, port)
        client.request("GET", "/metrics")
        response = client.getresponse()
        assert response.status == 200
        return Metrics(response.read().decode())


class Monitor(Running):
    """A task in the namespace `inside`. Its events need --json. Only rank 0 has any, or metrics."""

    def __init__(self, *args, inside, **options):
        super().__init__("monitor", *args, inside=inside, **options)
        self.node = inside

    def events(self, kind=None, **keys):
        if kind:
            keys["event"] = kind
        whole_lines = self._text(self._out).split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if has(event, keys)]

    def wait_until(self, condition, what, seconds=60):
        """Like wait_for(), but it fails at once if the task ends, and shows what that printed."""
        def holds():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, f"it ended before {what}:\n{self.printed()[-5000:]}"
            return value

        try:
            return wait_for(holds, what, seconds)
        except TimeoutError:
            print(self.printed()[-20000:])
            raise

    def await_event(self, kind, count=1, seconds=60, **keys):
        """The count-th of that kind with those keys, since the task began."""
        return self.wait_until(lambda: self.events(kind, **keys)[count - 1:],
                               f"{kind} {count} with {keys}", seconds)[0]

    def scrape(self, address="127.0.0.1", port=PORT):
        self.wait_until(lambda: self._text(self._out), "its first event")
        return scrape(self.node, address, port)

    def await_metrics(self, condition, what, seconds=60):
        """The first scrape for which `condition` holds."""
        def fitting():
            metrics = self.scrape()
            return condition(metrics) and metrics

        return self.wait_until(fitting, what, seconds)

    def await_rise(self, name, by=1, seconds=60, **labels):
        wanted = self.scrape().total(name, **labels) + by
        return self.await_metrics(lambda metrics: metrics.total(name, **labels) >= wanted,
                                  f"a rise of {name} {labels}", seconds)

    def await_turns(self, count, seconds=60):
        return self.await_rise("rdmapkt_turns_total", count, seconds)

    def await_probes(self, host, seconds=60):
        """Until more probes to that host have counted. A listed peer has its name in the list."""
        return self.await_rise("rdmapkt_inbound_probes_total", seconds=seconds, host=host)

    def await_tasks(self, count, seconds=60):
        return self.await_metrics(
            lambda metrics: metrics.total("rdmapkt_tasks", state="working") == count,
            f"{count} working tasks", seconds)

    def reload(self):
        """Sends SIGHUP, and returns the note that answers it."""
        count = len(self.events("note"))
        self.process.send_signal(signal.SIGHUP)
        return self.await_event("note", count + 1)

    def terminate(self):
        self.process.terminate()
        return self.finish(30)


class MonitoredCluster(Cluster):
    """`tasks` has the latest task of each rank. All end with the cluster."""

    def __init__(self, fabric):
        super().__init__(fabric)
        self.tasks = {}
        self._running = contextlib.ExitStack()

    def __exit__(self, *_):
        self._running.close()
        super().__exit__()

    def start(self, rank, *args, devices="-d v0", **options):
        place, running_options = self.task(rank, **options)
        self.tasks[rank] = self._running.enter_context(
            Monitor("--json", place, devices, *args, **running_options))
        return self.tasks[rank]

    def start_all(self, *args, absent=(), **options):
        """Returns rank 0."""
        for rank in range(len(self.fabric.hosts)):
            if rank not in absent:
                self.start(rank, *args, **options)
        return self.tasks[0]

    def kill(self, rank):
        self.tasks[rank].process.kill()
        self.tasks[rank].process.wait()
