"""From a broken link to the shipped alert in Debian's Prometheus, and back."""
import time

import pytest

from support import faults, routers
from support.fabric import Fabric
from support.fault_events import await_end, await_map, await_slowly, outline, time_of
from support.monitor import MonitoredCluster
from support.prometheus import Metrics, Prometheus, assert_promtool_accepts

ALERT = "RdmapktFinding"
TURN_SECONDS = 30  # at most, on a busy machine


@pytest.fixture
def cluster(may_make_namespaces):
    with Fabric(spines=2, leaves=3) as fabric, routers.no_icmp_limits(fabric), \
            MonitoredCluster(fabric) as made:
        yield made


def write_names(fabric, path):
    path.write_text("".join(f"{address} {fabric.names[router]}\n" for router in fabric.routers
                            for address in fabric.addresses(router)))
    return path


def wire_alerts(prometheus):
    return [alert for alert in prometheus.firing(ALERT) if alert["labels"]["layer"] == "wire"]


def assert_counts_fit(metrics, link_name, dropped, hosts):
    """`dropped` counts all frames that the link has lost, so echoes and hop probes too."""
    lost = metrics.total("rdmapkt_probes_lost_total")
    sent = metrics.total("rdmapkt_probes_sent_total")
    assert 0 < lost <= dropped and lost < sent
    assert metrics.total("rdmapkt_inbound_probes_total") == sent
    assert metrics.value("rdmapkt_inbound_probes_lost_total", host="host2") == lost
    assert metrics.value("rdmapkt_probes_lost_total", host="host2") == 0
    assert 0 < metrics.value("rdmapkt_link_probes_lost_total", link=link_name) <= lost
    for host in hosts:
        buckets = [count for _, count in
                   metrics.series("rdmapkt_round_trip_seconds_bucket", host=host)]
        count = metrics.value("rdmapkt_round_trip_seconds_count", host=host)
        assert buckets == sorted(buckets) and buckets[-1] == count
        assert 0 < count <= metrics.value("rdmapkt_probes_sent_total", host=host)
        mean = metrics.value("rdmapkt_round_trip_seconds_sum", host=host) / count
        assert 1e-6 < mean < TURN_SECONDS


def test_a_dead_link_fires_the_alert_and_its_repair_clears_it(cluster, tmp_path):
    """A busy machine may add findings about its hosts, so only those about the wire count."""
    fabric = cluster.fabric
    bad = fabric.link("spine1", "leaf2")
    name = f"spine1 ({bad.sender.address()}) -> leaf2 ({bad.receiver.address()})"
    with Prometheus(fabric.hosts[0].node) as prometheus:
        monitor = cluster.start_all("--names", write_names(fabric, tmp_path / "names"))
        await_map(monitor, fabric)
        broken_at = time.time()
        with faults.dead(bad) as table:
            start = monitor.await_event("fault-starts", layer="wire", seconds=120)
            told_at = time.time()
            metrics = Metrics(monitor.await_metrics(
                lambda scraped: scraped.series("rdmapkt_finding", layer="wire"), "the gauge").text)
            dropped = table.frames()
            (alert,) = await_slowly(monitor, lambda: wire_alerts(prometheus), "the alert")
        repaired_at = time.time()
        end = await_end(monitor, start)
        prometheus.await_clear(ALERT, 180)
        cleared_at = time.time()

    assert (alert["labels"]["cause"], alert["labels"]["link"]) == ("bad-path", name)
    assert alert["annotations"]["summary"] == f"rdmapkt found wire/bad-path on the link {name}."

    assert monitor.events(layer="wire") == [start, end], outline(monitor)
    assert start["link"] == end["link"] == name
    assert broken_at - TURN_SECONDS < time_of(start, "first_seen") <= time_of(start)
    assert broken_at < time_of(start) <= told_at
    assert time_of(start, "first_seen") < time_of(end, "last_seen") < repaired_at + TURN_SECONDS
    assert repaired_at < time_of(end) <= cleared_at

    assert_promtool_accepts(metrics.text)
    assert metrics.value("rdmapkt_finding", link=name) == 1
    assert metrics.value("rdmapkt_findings_open") == len(metrics.series("rdmapkt_finding"))
    assert metrics.value("rdmapkt_findings_started_total") >= start["number"]
    assert metrics.value("rdmapkt_tasks", state="working") == 3
    assert_counts_fit(metrics, name, dropped, ["host0", "host1", "host2"])
