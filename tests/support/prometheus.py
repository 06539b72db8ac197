"""Debian's Prometheus with the shipped alert rules, and a reader of the metrics' text."""
import contextlib
import http.client
import json
import pathlib
import re
import subprocess
import tempfile
import urllib.parse

from . import process
from .netns import wait_for
from .program import ROOT

RULES = ROOT / "deploy/alerts.yml"
METRICS_PORT = 9791
OWN_PORT = 9090

LABEL = r'(\w+)="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"(?P<name>\w+)(?:\{{(?P<labels>{LABEL}(?:,{LABEL})*)\}})? (?P<value>\S+)")


def request(namespace, path, port=METRICS_PORT, method="GET", address="127.0.0.1"):
    """The response, with its body as `text`."""
    with contextlib.closing(http.client.HTTPConnection(address, port)) as connection:
        connection.sock = namespace.connect(address, port)
        connection.request(method, path)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def unescape(value):
    return re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), value)


class Metrics:
    """The samples of a text in Prometheus's format. It refuses a series that occurs twice."""

    def __init__(self, text):
        self.text = text
        self.samples = []
        for line in text.split("\n")[:-1]:
            if line.startswith("#"):
                continue
            sample = SAMPLE.fullmatch(line)
            assert sample, f"not a sample: {line!r}"
            labels = {name: unescape(value)
                      for name, value in re.findall(LABEL, sample["labels"] or "")}
            number = int if sample["value"].isdigit() else float
            self.samples.append((sample["name"], labels, number(sample["value"])))
        series = {(name, frozenset(labels.items())) for name, labels, _ in self.samples}
        assert len(series) == len(self.samples), "a series occurs twice"

    def series(self, name, **wanted):
        """The labels and the value of each series that has the wanted labels."""
        return [(labels, value) for found, labels, value in self.samples
                if found == name and wanted.items() <= labels.items()]

    def value(self, name, **wanted):
        ((_, only),) = self.series(name, **wanted)
        return only

    def total(self, name, **wanted):
        return sum(value for _, value in self.series(name, **wanted))


def scrape(namespace, **where):
    response = request(namespace, "/metrics", **where)
    assert response.status == 200
    return Metrics(response.text)


def assert_promtool_accepts(text):
    assert process.check("promtool check metrics", stdin=text, stream="stderr") == ""


class Prometheus(contextlib.AbstractContextManager):
    """
    It runs in `namespace`, and scrapes `target` and evaluates the rules each second. Prometheus
    takes about 5 s to start scraping, so start it early.
    """

    def __init__(self, namespace, target=f"127.0.0.1:{METRICS_PORT}"):
        self._namespace = namespace
        self._directory = tempfile.TemporaryDirectory()
        directory = pathlib.Path(self._directory.name)
        (directory / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "rdmapkt", "static_configs": [{"targets": [target]}]}],
        }))
        self._log = directory / "log"
        with self._log.open("w") as log:
            self._process = process.start(
                namespace.enter, "prometheus", f"--web.listen-address=127.0.0.1:{OWN_PORT}",
                [f"--config.file={directory}/prometheus.yml",
                 f"--storage.tsdb.path={directory}/data"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __exit__(self, *_):
        process.end(self._process)
        self._directory.cleanup()

    def _is_ready(self):
        assert self._process.poll() is None, self._log.read_text()
        try:
            return request(self._namespace, "/-/ready", OWN_PORT).status == 200
        except ConnectionError:
            return False

    def _ask(self, path):
        wait_for(self._is_ready, "Prometheus to start", 60)
        answer = json.loads(request(self._namespace, f"/api/v1/{path}", OWN_PORT).text)
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expression):
        """The labels and the value of each series of an instant vector."""
        data = self._ask("query?" + urllib.parse.urlencode({"query": expression}))
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]

    def firing(self, name=None):
        """The alerts that fire, each with its "labels" and its "annotations"."""
        return [alert for alert in self._ask("alerts")["alerts"]
                if alert["state"] == "firing" and name in (None, alert["labels"]["alertname"])]

    def await_scrape(self, seconds=60):
        wait_for(lambda: self.query("up == 1"), "Prometheus to scrape", seconds)
        return self

    def await_firing(self, name, seconds=60):
        return wait_for(lambda: self.firing(name), f"{name} to fire", seconds)

    def await_clear(self, name, seconds=60):
        """A failed scrape clears an alert too, so that does not count."""
        def is_clear():
            return not self.firing(name) and self.query("min_over_time(up[3s]) == 1")

        wait_for(is_clear, f"{name} to clear", seconds)
