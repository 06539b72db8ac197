"""`rdmapkt monitor` while its tasks, its peers and their NICs come and go. None of it is loss."""
import contextlib
import ctypes
import operator
import os
import pathlib
import signal

import pytest

from support import routers
from support.cluster import TOKEN
from support.fabric import Fabric
from support.monitor import Monitor, MonitoredCluster
from support.netns import two_hosts, wait_for
from support.program import Running, rdmapkt
from support.resolver import name_server, only_local_resolver

soak = pytest.mark.soak


@pytest.fixture
def fabric():
    with Fabric(spines=1, leaves=2, hosts_per_leaf=2) as made, routers.no_icmp_limits(made):
        yield made


@pytest.fixture
def cluster(fabric):
    with MonitoredCluster(fabric) as made:
        yield made


def assert_no_loss(monitor):
    metrics = monitor.scrape()
    assert metrics.total("rdmapkt_probes_sent_total") > 0
    assert metrics.total("rdmapkt_probes_lost_total") == 0
    assert {event["layer"] for event in monitor.events("fault-starts")} <= {"host"}


def await_all(monitor):
    """Until all tasks work, and more probes to each have counted."""
    def inbound(metrics):
        return [metrics.total("rdmapkt_inbound_probes_total", host=f"host{rank}")
                for rank in range(4)]

    before = inbound(monitor.await_tasks(4))
    monitor.await_metrics(lambda metrics: all(map(operator.gt, inbound(metrics), before)),
                          "probes to all hosts")


def test_tasks_and_rank_0_may_come_late_pause_and_restart(cluster):
    first = cluster.start_all(absent=[3])
    first.await_probes("host1")
    first.pause(0.5)
    cluster.tasks[1].pause(0.5)
    cluster.kill(2)
    cluster.start(2)
    cluster.start(3)
    await_all(first)
    assert_no_loss(first)
    assert first.terminate().status == 0

    second = cluster.start(0)
    await_all(second)
    assert_no_loss(second)
    worker = cluster.tasks[1].terminate()
    assert (worker.status, worker.out) == (0, "")
    assert "rank 1: This task has joined rank 0." in worker.err


@soak
def test_the_end_of_the_duration_dismisses_all(cluster):
    outcome = cluster.start_all("-D 12").finish()
    (closing,) = cluster.tasks[0].events("monitor-ends")
    assert (outcome.status, closing["result"], closing["lost"]) == (0, "ok", 0)
    assert closing["sent"] > 0 and closing["working_tasks"] == 4
    for rank in 1, 2, 3:
        assert cluster.tasks[rank].process.wait(30) == 0
        assert cluster.tasks[rank].printed() == ""


@soak
def test_a_long_pause_of_rank_0_drops_no_task(cluster):
    monitor = cluster.start_all()
    await_all(monitor)
    for seconds in 0.3, 15, 0.7, 6:
        monitor.pause(seconds)
        monitor.await_turns(2)
    assert_no_loss(monitor)
    assert [cluster.tasks[rank].printed() for rank in (1, 2, 3)] == [""] * 3


@soak
def test_a_hung_task_is_dropped_and_comes_back(cluster):
    monitor = cluster.start_all()
    await_all(monitor)
    with cluster.tasks[2].paused():
        monitor.await_tasks(3)
        monitor.await_probes("host1")
        start = monitor.await_event("fault-starts", host="host2", seconds=120)
    await_all(monitor)
    end = monitor.await_event("fault-ends", number=start["number"], seconds=180)
    assert end["seconds"] > 0 and not end["unwatched"]
    assert_no_loss(monitor)


@contextlib.contextmanager
def frozen_thread(pid, name):
    """Stops one thread of a child, as a debugger would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    (thread,) = (int(task.name) for task in pathlib.Path(f"/proc/{pid}/task").glob("*")
                 if (task / "comm").exists() and (task / "comm").read_text().strip() == name)
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, thread, None, None) == 0 and ptrace(interrupt, thread, None, None) == 0
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


@soak
def test_the_task_of_rank_0_comes_back_after_it_has_hung(cluster):
    monitor = cluster.start_all()
    await_all(monitor)
    with frozen_thread(monitor.process.pid, "rdmapkt-task"):
        monitor.await_tasks(3)
        monitor.await_probes("host1")
    await_all(monitor)
    assert_no_loss(monitor)


@soak
def test_a_task_whose_connection_is_half_dead_gets_its_rank_back(cluster):
    monitor = cluster.start_all()
    await_all(monitor)
    node = cluster.fabric.hosts[2].node
    node.run("ip link set mgmt0 down")
    cluster.kill(2)
    node.run("ss -K dst 198.51.100.1")
    node.run("ip link set mgmt0 up")
    restarted = cluster.start(2)
    restarted.wait_until(lambda: "4791" in node.run("ss -Huan"), "an open NIC")
    await_all(monitor)
    assert_no_loss(monitor)


@soak
def test_a_second_task_takes_a_rank_only_once_it_is_free(cluster):
    monitor = cluster.start_all()
    await_all(monitor)
    first = cluster.tasks[2]
    second = cluster.start(2).await_text("another task has already joined")
    monitor.await_turns(5)
    assert first.printed() == "" and len(second.printed().splitlines()) == 1
    first.terminate()
    second.await_text("has joined rank 0")
    await_all(monitor)
    assert_no_loss(monitor)


@soak
def test_a_spare_task_waits_and_takes_over(cluster):
    def start_on_host2(rank):
        _, options = cluster.task(2)
        return Monitor("-n -d v0 --coordinator 198.51.100.1 --ranks 4 --rank", rank, **options)

    monitor = cluster.start_all(absent=[2, 3])
    with start_on_host2(3) as higher:
        monitor.await_probes("host2")
        with start_on_host2(2) as lower:
            wait_for(lambda: f"pid={lower.process.pid}," in higher.node.run("ss -Huanp"),
                     "the lower rank to take the NIC", 60)
            monitor.await_turns(10)
            monitor.await_probes("host2")
        monitor.await_turns(2)
        monitor.await_probes("host2")
        assert higher.printed() == ""
    assert_no_loss(monitor)


@soak
def test_other_secrets_and_the_tasks_of_fabric_stay_out(cluster):
    monitor = cluster.start_all(absent=[2, 3])
    stranger = cluster.start(2, prefix=["RDMAPKT_TOKEN=another-token"])
    stranger.await_text("different secrets")
    assert "another secret" in monitor.await_event("note", topic="refused")["summary"]
    outcome = rdmapkt("fabric --rank 3 --ranks 4 --coordinator 198.51.100.1:14794",
                      inside=cluster.fabric.hosts[3].node, prefix=["env", TOKEN])
    assert outcome.status == 2 and "different jobs" in outcome.err
    assert stranger.process.poll() is None


def restore(fabric, host):
    """An interface that was down has lost its routes."""
    host.node.run("ip link set v0 up")
    host.node.run("ip", fabric.route_commands(host.node)[0])


@soak
@pytest.mark.parametrize("rank", [0, 2])
def test_a_nic_that_comes_up_late_takes_part(cluster, rank):
    host = cluster.fabric.hosts[rank]
    host.node.run("ip link set v0 down")
    monitor = cluster.start_all()
    start = monitor.await_event("fault-starts", host=f"host{rank}", cause="link-down")
    restore(cluster.fabric, host)
    await_all(monitor)
    monitor.await_event("fault-ends", number=start["number"], seconds=180)
    assert_no_loss(monitor)


@soak
def test_a_nic_that_goes_down_and_up_stays_in_place(cluster):
    host = cluster.fabric.hosts[2]
    monitor = cluster.start_all()
    await_all(monitor)
    host.node.run("ip link set v0 down")
    start = monitor.await_event("fault-starts", host="host2")
    monitor.await_turns(10)
    restore(cluster.fabric, host)
    monitor.await_event("fault-ends", number=start["number"], seconds=180)
    assert len(monitor.events("fault-starts")) == 1


@soak
def test_a_nic_that_changes_its_address_is_found_again(cluster):
    host = cluster.fabric.hosts[2]
    moved = host.address().removesuffix("2") + "9"
    monitor = cluster.start_all()
    await_all(monitor)
    host.node.run(f"ip address del {host.address()}/24 dev v0")
    host.node.set_up("v0", f"{moved}/24")
    restore(cluster.fabric, host)
    monitor.await_rise("rdmapkt_inbound_probes_total", address=moved, seconds=90)


@soak
def test_a_nic_that_another_program_held_is_opened_later(cluster):
    node = cluster.fabric.hosts[2].node
    with Monitor("-n --listen none", cluster.fabric.hosts[3].address(), inside=node) as other:
        other.wait_until(lambda: "4791" in node.run("ss -Huan"), "an open NIC")
        monitor = cluster.start_all()
        start = monitor.await_event("fault-starts", host="host2")
    assert "is using its address" in str(start["finding"])
    await_all(monitor)


@soak
def test_the_routers_have_their_names_from_a_file_and_from_dns(cluster, tmp_path):
    fabric = cluster.fabric
    bad = fabric.link("spine0", "leaf1")
    (tmp_path / "names").write_text(f"{bad.sender.address()} from-the-file\n")
    place, options = cluster.task(0, prefix=only_local_resolver(tmp_path))
    for rank in 1, 2, 3:
        cluster.start(rank)
    with name_server(fabric.hosts[0].node, lambda _: "from-dns.example") as asked, \
            Monitor("--json -d v0", place.removeprefix("-n"), "--names", tmp_path / "names",
                    **options) as monitor:
        monitor.await_metrics(lambda metrics: "from-dns.example" in metrics.text, "a name")
        monitor.await_metrics(lambda metrics: "from-the-file" in metrics.text, "the other")
        monitor.await_turns(5)
    assert len(asked) == len(set(asked)) and bad.sender.address() not in asked


def serving(host):
    """`rdmapkt serve` stands in for the RoCE stack of a listed peer."""
    return Running("serve -d v0", inside=host.node).await_text("Serving")


def answers(metrics):
    return metrics.total("rdmapkt_probes_sent_total") - metrics.total("rdmapkt_probes_lost_total")


@soak
def test_a_reload_changes_the_peers(fabric, tmp_path):
    own, _, old, new = fabric.hosts
    hosts = tmp_path / "hosts"
    hosts.write_text(f"{own.address()}\n{old.address()}\n")
    with serving(old), serving(new), Monitor("--json -n --hosts", hosts,
                                             inside=own.node) as monitor:
        monitor.await_probes(old.address())
        hosts.write_text(f"{new.address(ipv6=True)}\n")
        assert "Restart monitor" in monitor.reload()["summary"]
        hosts.write_text(f"{new.address()}\n")
        assert monitor.reload()["topic"] == "reload"
        monitor.pause(1)
        metrics = monitor.await_probes(new.address())
        assert not metrics.series("rdmapkt_inbound_probes_total", host=old.address())
        assert_no_loss(monitor)


@soak
def test_a_silent_name_server_stalls_no_probe(fabric, tmp_path):
    own, peer = fabric.hosts[0], fabric.hosts[2]
    hosts = tmp_path / "hosts"
    hosts.write_text(f"{peer.address()}\n")
    with serving(peer), name_server(own.node) as asked, \
            Monitor("--json --hosts", hosts, inside=own.node,
                    prefix=only_local_resolver(tmp_path)) as monitor:
        monitor.await_probes(peer.address())
        hosts.write_text("node7.example\n")
        monitor.process.send_signal(signal.SIGHUP)
        monitor.wait_until(lambda: "example.node7" in asked, "the question")
        monitor.await_rise("rdmapkt_probes_sent_total", by=300)
        assert not monitor.events("note")
        assert monitor.interrupt().status == 0


@soak
def test_a_peer_may_come_late_and_change_its_mac():
    peer = "192.0.2.2"
    with two_hosts(9000) as (near, far), Monitor("--json -n", peer, inside=near) as monitor:
        start = monitor.await_event("fault-starts")
        with Running("serve -d v1", inside=far).await_text("Serving"):
            monitor.await_event("fault-ends", number=start["number"], seconds=180)
        far.run("ip link set v1 address 02:00:00:00:99:99")
        with Running("serve -d v1", inside=far).await_text("Serving"):
            wanted = answers(monitor.scrape()) + 300
            monitor.await_metrics(lambda metrics: answers(metrics) >= wanted, "answers", 180)
