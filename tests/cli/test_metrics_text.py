"""The metrics of monitor and the shipped alert rules, as promtool and Prometheus read them."""
import itertools
import pathlib
import re

import pytest

from support import process
from support.netns import Namespace
from support.program import ROOT
from support.prometheus import RULES, Prometheus, assert_promtool_accepts, scrape
from support.publisher import Publisher

HOSTILE = 'a"} 1\nrdmapkt_turns_total 9\n# \\n\\" {{ . }} %s <é>\t\\'


@pytest.fixture
def node(root):
    with Namespace() as namespace:
        yield namespace


def published(node, findings=0, **figures):
    with Publisher(node, **figures) as publisher:
        publisher.publish(findings)
        return scrape(node)


def hosts(metrics, name):
    return [labels["host"] for labels, _ in metrics.series(name)]


def test_only_tasks_send_and_all_receive(node):
    metrics = published(node)
    assert metrics.series("rdmapkt_probes_sent_total") == [
        ({"host": "node0", "nic": "node", "address": "198.18.0.0"}, 2**64 - 1),
        ({"host": "node1", "nic": "node", "address": "198.18.0.1"}, 2**64 - 1)]
    assert metrics.total("rdmapkt_probes_lost_total") == 20
    assert hosts(metrics, "rdmapkt_inbound_probes_total") == ["node0", "node1", "node2"]
    assert metrics.value("rdmapkt_inbound_probes_total", nic="") == 2000
    assert metrics.value("rdmapkt_inbound_probes_lost_total", nic="") == 20
    link = {"link": "node -> node", "from": "2001:db8::1", "to": "2001:db8::2"}
    assert metrics.series("rdmapkt_link_probes_total") == [(link, 3000)]
    assert metrics.series("rdmapkt_link_probes_lost_total") == [(link, 30)]
    assert metrics.series("rdmapkt_tasks") == [({"state": "working"}, 2), ({"state": "missing"}, 1)]


def test_the_histogram_is_cumulative_and_in_seconds(node):
    metrics = published(node)
    buckets = metrics.series("rdmapkt_round_trip_seconds_bucket", host="node1")
    bounds = [float(labels["le"]) for labels, _ in buckets]
    assert bounds == sorted(bounds)
    assert (bounds[0], *bounds[-2:]) == (5e-6, 0.2, float("inf"))
    assert [count for _, count in buckets] == list(itertools.accumulate(range(1, 16)))
    assert metrics.value("rdmapkt_round_trip_seconds_count", host="node1") == 120
    assert metrics.value("rdmapkt_round_trip_seconds_sum", host="node1") == 1234567.000125
    assert hosts(metrics, "rdmapkt_round_trip_seconds_count") == ["node1", "node2"]


def test_each_counter_that_a_nic_has_is_in_one_family(node):
    metrics = published(node)

    def events(family, host):
        return {labels["event"] for labels, _ in metrics.series(family, host=host)}

    assert events("rdmapkt_nic_errors_total", "node0") == {"fcs-error"}
    assert events("rdmapkt_nic_pause_frames_total", "node1") == {
        "pause-received", "pause-sent", "pfc-received", "pfc-sent"}
    assert events("rdmapkt_nic_congestion_signals_total", "node1") == {
        "ce-mark", "cnp-sent", "cnp-received"}
    values = sorted(value for _, labels, value in metrics.samples
                    if "event" in labels and labels["host"] == "node1")
    assert len(values) > 20
    assert values == list(range(100, 100 + len(values)))


def test_a_finding_has_a_series_only_while_it_is_open(node):
    with Publisher(node) as publisher:
        publisher.publish(findings=1)
        during = scrape(node)
        publisher.publish(findings=0)
        after = scrape(node)
    assert during.series("rdmapkt_finding") == [({
        "layer": "wire", "cause": "bad-path", "host": "", "nic": "", "link": "node -> node",
        "switch": ""}, 1)]
    assert after.series("rdmapkt_finding") == []
    assert [each.value("rdmapkt_findings_open") for each in (during, after)] == [1, 0]
    assert after.value("rdmapkt_findings_started_total") == 1


@pytest.mark.parametrize("name", [HOSTILE, '"' * 155], ids=["syntax", "longest"])
def test_names_stay_text(node, name):
    metrics = published(node, findings=64, name=name)
    assert_promtool_accepts(metrics.text)
    assert metrics.value("rdmapkt_turns_total") == 1
    assert hosts(metrics, "rdmapkt_probes_sent_total") == [name + "0", name + "1"]
    assert len(metrics.series("rdmapkt_finding", link=f"{name} -> {name}", nic=name,
                              switch=name)) == 63


def test_the_manual_has_every_metric_and_alert(node):
    families = set(re.findall(r"^# TYPE (\w+)", published(node).text, re.MULTILINE))
    manual = (ROOT / "docs/metrics.md").read_text()
    assert set(re.findall(r"`(rdmapkt_\w+)`", manual)) == families
    assert set(re.findall(r"\brdmapkt_\w+", RULES.read_text())) <= families
    assert set(re.findall(r"`(Rdmapkt\w+)`", manual)) == set(
        re.findall(r"alert: (\w+)", RULES.read_text()))


def test_promtool_accepts_the_rules_and_their_cases():
    assert "6 rules found" in process.check("promtool check rules", RULES)
    cases = pathlib.Path(__file__).with_name("alerts_cases.yml")
    assert "SUCCESS" in process.check("promtool test rules", cases)


@pytest.mark.soak
def test_the_largest_job(node):
    metrics = published(node, tasks=16384, peers=0)
    assert len(metrics.series("rdmapkt_probes_sent_total")) == 16384
    assert len(metrics.samples) < 48 * 16384


@pytest.mark.soak
def test_prometheus_fires_the_alert_and_clears_it(node):
    with Publisher(node, name=HOSTILE) as publisher, Prometheus(node) as prometheus:
        publisher.publish()
        assert prometheus.await_scrape().firing() == []
        publisher.publish(findings=1)
        (alert,) = prometheus.await_firing("RdmapktFinding")
        link = f"{HOSTILE} -> {HOSTILE}"
        assert alert["labels"]["link"] == link
        assert alert["annotations"]["summary"] == f"rdmapkt found wire/bad-path on the link {link}."
        publisher.publish(findings=0)
        prometheus.await_clear("RdmapktFinding")
        assert prometheus.query("sum(rdmapkt_probes_lost_total)") == [({}, 20)]
