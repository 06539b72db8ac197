"""monitor as an ordinary user, with Soft-RoCE on every host of a fabric in the Linux 7 guest."""
import json

import pytest

from support import faults
from support.monitor import Metrics

pytestmark = pytest.mark.soak

FLAGS = "--json -n -D 45 --rate 40"
URL = "http://127.0.0.1:9791/metrics"
ERRORS = "rdmapkt_nic_errors_total"


def events(run):
    print(run.out, run.err)
    return [json.loads(line) for line in run.out.splitlines()]


def assert_healthy(run):
    _, closing = events(run)
    assert (run.status, closing["result"], closing["lost"]) == (0, "ok", 0)
    assert closing["sent"] > 0


def test_three_healthy_hosts_and_their_counters(linux7):
    with linux7.fabric(spines=1, leaves=1, hosts_per_leaf=3) as fabric:
        scrape = f"nsenter -t {fabric.hosts[0].node.pid} -n wget -qO /tmp/metrics {URL}"
        linux7.run(f"(for i in $(seq 30); do sleep 2; {scrape} && grep -q ^{ERRORS} /tmp/metrics "
                   "&& break; done) >/dev/null 2>&1 &")
        assert_healthy(linux7.cluster(fabric.hosts, FLAGS, command="monitor"))
    counted = Metrics(linux7.run(f"grep ^{ERRORS} /tmp/metrics")).series(ERRORS)
    assert {labels["nic"] for labels, _ in counted} == {"rxe0", "rxe1", "rxe2"}


def test_listed_peers_healthy_and_with_a_dead_cable(linux7):
    with linux7.fabric(spines=1, leaves=2, hosts_per_leaf=2) as fabric:
        near, *peers = fabric.hosts
        addresses = [peer.address() for peer in peers]
        assert_healthy(linux7.rdmapkt(near, "monitor", FLAGS, addresses))
        with faults.loss(fabric.link("leaf1", "host3"), 100):
            run = linux7.rdmapkt(near, "monitor", FLAGS, addresses)
    closing = events(run)[-1]
    assert run.status == 1
    assert [fault["host"] for fault in closing["open_faults"]] == [addresses[2]]
