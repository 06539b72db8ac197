"""What one task of fabric puts on the wire, and what it reports. The tests stand in for rank 0."""
import base64
import collections
import contextlib
import errno
import json
import pathlib
import signal
import socket
import struct
import subprocess
import threading

import pytest

from support import faults, frames, packets, process, routers
from support.background import in_background
from support.fabric import ROCE, Fabric, Table
from support.netns import wait_for
from support.program import BUILD
from tester import NOBODY

pytestmark = pytest.mark.usefixtures("may_make_namespaces")
each_family = pytest.mark.parametrize("ipv6", [False, True], ids=["ipv4", "ipv6"])

OPEN, SEND, COLLECT, TRACE = range(4)
SECOND = 10**9
CLASS = 26 << 2 | 2
PORTS = range(50000, 50008)
PROBE, TIMED_PROBE, ECHO = 1, 2, 3
ETH_P_ALL, SO_RCVBUFFORCE, SO_TIMESTAMPNS, UDP_NO_CHECK6_RX = 3, 33, 35, 102


class Task(contextlib.AbstractContextManager):
    def __init__(self, host, ipv6=False, prefix=NOBODY + ["--pdeathsig=KILL"]):
        self.host, self.address = host, host.address(ipv6)
        # Another user may not be able to reach the build directory.
        with open(BUILD / "tests/obey", "rb") as program:
            self.process = process.start(
                host.node.enter, prefix, f"/proc/self/fd/{program.fileno()}", host.port,
                self.address, pass_fds=[program.fileno()], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, text=True)
        (self.state,) = self.obey(OPEN)["nics"]

    def __exit__(self, failure, *_):
        if failure:
            self.process.kill()
        self.process.communicate(timeout=60)
        assert failure or self.process.returncode == 0

    def obey(self, kind, **members):
        order = {"kind": kind, "run": 7, "round": 1, "traffic_class": CLASS,
                 "probes_per_second": 4000, "limit_ns": 60 * SECOND, **members}
        return json.loads(self.exchange(json.dumps(order) + "\n"))

    def exchange(self, line):
        self.process.stdin.write(line)
        self.process.stdin.flush()
        return self.process.stdout.readline()

    def send(self, flows, probes=8, payload_bytes=4096, **members):
        trials = [{"slot": slot, "probes": probes, "payload_bytes": payload_bytes, **flow}
                  for slot, flow in enumerate(flows)]
        return self.obey(SEND, trials=trials, **members)["trials"]

    def collect(self, **members):
        return self.obey(COLLECT, limit_ns=2 * SECOND, **members)

    def trace(self, flows, limit_ns=60 * SECOND, **wishes):
        traces = [{"wanted_hops": 7, "knows_length": True, "payload_bytes": 64, **wishes, **flow}
                  for flow in flows]
        return self.obey(TRACE, traces=traces, limit_ns=limit_ns)["traces"]

    def flows(self, ports=PORTS):
        """Those that lead to this task."""
        return flows_to(self.address, ports, peer_qpn=self.state["qpn"])


class GuestTask(Task):
    """On a host's Soft-RoCE device."""

    def __init__(self, guest, host, device, ipv6=False):
        self.host, self.address, self._guest = host, host.address(ipv6), guest
        self._files = f"/tmp/obey-{device}"
        command = host.node.command(NOBODY, "/run/obey", host.port, self.address, device)
        guest.run(f"cp -n /host{BUILD}/tests/obey /host/run/; mkfifo {self._files}.in")
        self.pid = int(guest.run(f"{command} <>{self._files}.in >>{self._files}.out & echo $!"))
        (self.state,) = self.obey(OPEN)["nics"]

    def __exit__(self, *_):
        self._guest.run(f"kill -9 {self.pid}; rm {self._files}.*")

    def exchange(self, line):
        def whole_reply():
            reply = self._guest.run(f"sleep 0.3; cat {self._files}.out").strip()
            return reply.endswith("]}") and reply

        text = base64.b64encode(line.encode()).decode()
        self._guest.run(f": >{self._files}.out; echo {text} | base64 -d >{self._files}.in")
        return wait_for(whole_reply, "the reply", seconds=120)


def flows_to(address, ports=PORTS, **more):
    return [{"peer": address, "sport": port, **more} for port in ports]


def column(results, key):
    return [result[key] for result in results]


@pytest.fixture(scope="module")
def fabric():
    with Fabric(spines=2) as made, routers.no_icmp_limits(made):
        # Hosts then need no ARP, which could hold up a frame.
        near, far = made.hosts
        for ipv6 in False, True:
            made.links_taken(near, far, PORTS, ipv6)
            made.links_taken(far, near, PORTS, ipv6)
        yield made


@contextlib.contextmanager
def two_tasks(fabric, ipv6=False):
    with Task(fabric.hosts[0], ipv6) as near, Task(fabric.hosts[1], ipv6) as far:
        yield near, far


def true_hops(fabric, ipv6=False, ports=PORTS):
    taken = fabric.links_taken(*fabric.hosts, ports, ipv6)
    return [[link.receiver.address(ipv6) for link in taken[port][:-1]] for port in ports]


def found_hops(traces):
    assert not any(hop for trace in traces for hop in trace["hops"][3:])
    return [trace["hops"][:3] for trace in traces]


@contextlib.contextmanager
def captured(host):
    """Afterwards, the list has the time and the bytes of each UDP frame that the host has sent."""
    records = []
    tap = host.node.call(lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW,
                                               socket.htons(ETH_P_ALL)))
    with tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
        tap.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        tap.setblocking(False)
        yield records
        with contextlib.suppress(BlockingIOError):
            while True:
                frame, ((_, _, stamp),), _, origin = tap.recvmsg(9000, 64)
                protocol = {b"\x08\x00": frame[23], b"\x86\xdd": frame[20]}.get(frame[12:14])
                if origin[2] == socket.PACKET_OUTGOING and protocol == socket.IPPROTO_UDP:
                    seconds, nanoseconds = struct.unpack("qq", stamp)
                    records.append((seconds * SECOND + nanoseconds, frame))


Sent = collections.namedtuple("Sent", "to traffic_class label sport payload_bytes kind number")


def described(frame):
    assert frames.icrc_is_valid(frame)
    if frame[12:14] == b"\x08\x00":
        header, udp = (socket.inet_ntoa(frame[30:34]), frame[15], None), frame[34:]
    else:
        first = int.from_bytes(frame[14:18], "big")
        header = socket.inet_ntop(socket.AF_INET6, frame[38:54]), first >> 20 & 255, first & 0xfffff
        udp = frame[54:]
    assert udp[28:36] == b"rpk?rpkf"
    return Sent(*header, int.from_bytes(udp[:2], "big"), len(udp) - 36, udp[37], udp[38])


@contextlib.contextmanager
def rejecting(host, ipv6):
    """Answers each CM request with a REJ, as a host's RDMA stack does."""
    family = socket.AF_INET6 if ipv6 else socket.AF_INET

    def answer(done):
        while not done.is_set():
            with contextlib.suppress(socket.timeout):
                request, sender = listener.recvfrom(9000)
                reject = packets.Way().cm(packets.REJ, int.from_bytes(request[28:36], "big"))
                listener.sendto(reject[42:], (sender[0], 4791))

    with host.node.call(lambda: socket.socket(family, socket.SOCK_DGRAM)) as listener:
        listener.setsockopt(socket.IPPROTO_UDP, UDP_NO_CHECK6_RX, 1)
        listener.bind((host.address(ipv6), 4791))
        listener.settimeout(0.05)
        with in_background(answer):
            yield


@each_family
def test_probes_and_echoes_on_the_wire(fabric, ipv6):
    rate = 500
    with two_tasks(fabric, ipv6) as (near, far):
        with captured(near.host) as there, captured(far.host) as back:
            trials = near.send(far.flows(), probes_per_second=rate)
            collected = far.collect()
    assert column(trials, "sent") == [8] * 8
    assert column(collected["tallies"], "arrived") == [8] * 8
    assert column(collected["tallies"], "hops") == [3] * 8
    assert not collected["nics"][0]["has_overrun"]

    probes = [described(frame) for _, frame in there]
    assert [probe.number for probe in probes] == sorted(list(range(8)) * 8)
    assert [probe.sport for probe in probes[:32]] != [probe.sport for probe in probes[32:]]
    assert collections.Counter(probe.sport for probe in probes) == dict.fromkeys(PORTS, 8)
    for probe in probes:
        assert (probe.to, probe.traffic_class, probe.payload_bytes) == (far.address, CLASS, 4096)
        assert not ipv6 or probe.label == probe.sport & 0x3fff
    times = [at for at, _ in there]
    assert all(later - earlier > 7 * SECOND / rate for earlier, later in zip(times, times[8:]))

    echoes = [described(frame) for _, frame in back]
    assert len(echoes) == sum(probe.kind == TIMED_PROBE for probe in probes) == 3 * 8
    assert {(echo.to, echo.kind, echo.payload_bytes) for echo in echoes} == {
        (near.address, ECHO, 64)}


@pytest.mark.soak
def test_a_round_trip_leaves_out_the_time_for_which_the_peer_slept(fabric):
    with two_tasks(fabric) as (near, far):
        wait_for(lambda: "poll" in pathlib.Path(f"/proc/{far.process.pid}/wchan").read_text(),
                 "the task to sleep")
        far.process.send_signal(signal.SIGSTOP)
        waking = threading.Timer(0.3, far.process.send_signal, [signal.SIGCONT])
        waking.start()
        # The second trial keeps the round going.
        flows = [{**far.flows()[0], "probes": 1}, {**far.flows()[1], "probes": 64}]
        early, _ = near.send(flows, probes_per_second=64)
        waking.join()
        collected = far.collect()
    assert 0 < early["rtt_ns"] < 0.2 * SECOND
    assert collected["longest_stall_ns"] > 0.15 * SECOND
    assert column(collected["tallies"], "arrived") == [1, 64]


def test_only_probes_of_this_run_and_round_count(fabric):
    with two_tasks(fabric) as (near, far):
        far.collect(round=1)
        near.send(far.flows(), round=1)
        near.send(far.flows(), round=2, run=8)
        near.send(flows_to(far.address, peer_qpn=far.state["qpn"] - 1), round=2)
        near.trace(far.flows(), wanted_hops=8, limit_ns=SECOND // 20)
        near.send([{**far.flows()[0], "slot": 8191}, {**far.flows()[1], "slot": 8192}], round=2)
        assert column(far.collect(round=2)["tallies"], "slot") == [8191]


@each_family
def test_rewrites_are_counted_and_ce_is_none(fabric, ipv6):
    link = fabric.link("leaf1", "host1")
    cases = [(lambda: faults.dscp_rewrite(link, 0), 8, 0), (lambda: faults.ce_marks(link), 0, 0),
             (lambda: faults.ecn_clearing(link), 0, 8)]
    with two_tasks(fabric, ipv6) as (near, far):
        for number, (fault, dscp_changes, ecn_clearings) in enumerate(cases, 1):
            with fault():
                near.send(far.flows()[:1], round=number)
            (tally,) = far.collect(round=number)["tallies"]
            assert (tally["arrived"], tally["dscp_changes"], tally["ecn_clearings"]) == (
                8, dscp_changes, ecn_clearings)


def test_a_damaged_probe_is_lost(fabric):
    with two_tasks(fabric) as (near, far):
        damage = f"udp sport {PORTS[0]} @th,1600,16 set 1"
        with faults.on_roce(fabric.link("leaf1", "host1"), damage):
            near.send(far.flows()[:2])
        assert column(far.collect()["tallies"], "slot") == [1]


def test_a_full_buffer_is_an_overrun_of_that_round(fabric):
    with two_tasks(fabric) as (near, far):
        far.process.send_signal(signal.SIGSTOP)
        near.send(far.flows(range(50000, 50200)), probes=64, probes_per_second=10**6)
        far.process.send_signal(signal.SIGCONT)
        assert far.collect(round=1)["nics"][0]["has_overrun"]
        assert not far.collect(round=2)["nics"][0]["has_overrun"]


def test_what_our_own_host_does_is_not_loss(fabric):
    host = fabric.hosts[0]
    holder = host.node.call(lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    firewall = Table(host.node, [f"{ROCE} udp sport {PORTS[1]} drop"], hook="output")
    with holder, firewall, two_tasks(fabric) as (near, far):
        holder.bind(("", PORTS[0]))
        held, refused, good = near.send(far.flows()[:3])
        traces = near.trace(far.flows()[:3])
    assert (held["sent"], held["unsent"]) == (0, 0)
    assert (refused["sent"], refused["unsent"], refused["error"]) == (0, 8, errno.EPERM)
    assert good["sent"] == 8
    assert column(traces, "has_ended") == [False, False, True]


@each_family
def test_dead_neighbours_and_errors_hold_up_no_other_flow(fabric, ipv6):
    with two_tasks(fabric, ipv6) as (near, far):
        absent = [flows_to(f"{near.address}{number}", PORTS[:1], peer_qpn=9)[0]
                  for number in range(10, 26)]
        unrouted = flows_to("2001:db8:99::1" if ipv6 else "10.99.0.1", PORTS[:1], peer_qpn=9)
        trials = near.send(far.flows()[:1] + absent + unrouted, probes=32, probes_per_second=8000)
        assert column(trials, "sent") == [32] * 18
        assert column(far.collect()["tallies"], "arrived") == [32]


def test_more_flows_than_descriptors(fabric):
    ports = range(50000, 50100)
    with Task(fabric.hosts[0], prefix="prlimit --nofile=64") as near, Task(fabric.hosts[1]) as far:
        near.send(far.flows(ports), probes=2, payload_bytes=64)
        assert column(far.collect()["tallies"], "arrived") == [2] * 100
        assert found_hops(near.trace(far.flows(ports))) == true_hops(fabric, ports=ports)


def test_a_second_task_on_one_address_is_told_why(fabric):
    with Task(fabric.hosts[0]), Task(fabric.hosts[0]) as second:
        assert "Another 'rdmapkt fabric'" in second.state["error"]


@pytest.mark.parametrize("ipv6, habit",
                         [(False, None), (True, None), (False, routers.short_quotes)],
                         ids=["ipv4", "ipv6", "short quotes"])
def test_traces_find_the_true_paths(fabric, ipv6, habit):
    expected = true_hops(fabric, ipv6)
    with two_tasks(fabric, ipv6) as (near, far), (habit or contextlib.nullcontext)(fabric):
        traces = near.trace(far.flows(), checks_spraying=True)
    assert found_hops(traces) == expected
    assert all(trace["has_ended"] and not trace["is_sprayed"] for trace in traces)


def test_spraying_shows(fabric):
    with two_tasks(fabric) as (near, far), routers.spraying(fabric):
        traces = near.trace(far.flows(range(50000, 50024)), checks_spraying=True, wanted_hops=2)
    assert any(column(traces, "is_sprayed"))


def test_a_trace_that_is_cut_short_has_not_ended(fabric):
    with two_tasks(fabric) as (near, far), routers.silent(fabric.spines):
        traces = near.trace(far.flows(), limit_ns=SECOND // 4)
    assert not any(column(traces, "has_ended"))


@each_family
def test_peers_without_a_task(fabric, ipv6):
    near_host, far_host = fabric.hosts
    flows = flows_to(far_host.address(ipv6))
    expected = true_hops(fabric, ipv6)
    with Task(near_host, ipv6, prefix="") as near, rejecting(far_host, ipv6):
        trials = near.send(flows + flows_to(far_host.address(ipv6), [0]), probes=4)
        traces = near.trace(flows, wanted_hops=127, knows_length=False)
    assert column(trials, "answered") == [4] * 9
    assert all(column(trials, "rtt_ns"))
    assert found_hops(traces) == expected
    assert all(trace["knows_length"] and trace["length"] == 3 for trace in traces)


def test_a_request_that_had_no_time_for_its_answer_is_not_lost(fabric):
    near_host, far_host = fabric.hosts
    flows = flows_to(far_host.address(), [0, PORTS[0]])
    with Task(near_host) as near:
        ping, request = near.send(flows, probes=2)
        hurried = near.obey(SEND, trials=[{**flows[1], "probes": 2}], limit_ns=SECOND // 100)
    assert (ping["sent"], ping["unsent"]) == (0, 0), "this user may not ping"
    assert (request["sent"], request["answered"]) == (2, 0)
    assert hurried["trials"][0]["sent"] == 0 or hurried["longest_stall_ns"] > 0.1 * SECOND


@pytest.mark.soak
@each_family
def test_pings_to_dead_neighbours_hold_up_no_others(fabric, ipv6):
    near_host, far_host = fabric.hosts
    peers = [far_host.address(ipv6)] + [f"{near_host.address(ipv6)}{n}" for n in range(30, 46)]
    with routers.sysctls(near_host.node, "net.ipv4.ping_group_range=65534 65534"), \
            Task(near_host, ipv6) as near:
        trials = near.send([{"peer": peer, "sport": 0} for peer in peers], probes=64,
                           probes_per_second=250)
    assert column(trials, "sent") == [64] * 17
    assert column(trials, "answered") == [64] + [0] * 16


@pytest.mark.soak
@each_family
@pytest.mark.parametrize("is_lossy", [False, True])
def test_traces_wait_for_routers_that_limit_their_errors(ipv6, is_lossy):
    ports = range(50000, 50016)
    with Fabric(spines=2) as limited, two_tasks(limited, ipv6) as (near, far):
        expected = true_hops(limited, ipv6, ports)
        dead = limited.link("spine1", "leaf1")
        with faults.dead(dead):
            traces = near.trace(far.flows(ports), is_lossy=is_lossy)
    assert all(column(traces, "has_ended"))
    assert found_hops(traces) == [
        hops[:2] + [None] if hops[2] == dead.receiver.address(ipv6) else hops for hops in expected]


@pytest.mark.soak
def test_a_path_of_unknown_length_ends_after_two_silent_hops(fabric):
    near_host, far_host = fabric.hosts
    link = fabric.link("host0", "leaf0")
    with Task(near_host) as near, faults.dead(fabric.links(0)), \
            faults.on_roce(link, "ip ttl > 3 counter") as beyond:
        (trace,) = near.trace(flows_to(far_host.address(), PORTS[:1]), wanted_hops=127,
                              knows_length=False)
        assert beyond.frames() == 0
    assert found_hops([trace]) == [[link.receiver.address(), None, None]]
    assert trace["has_ended"] and not trace["knows_length"]


@pytest.fixture(scope="module")
def soft_roce(linux7):
    with linux7.fabric(spines=2, hosts_per_leaf=2) as made, routers.no_icmp_limits(made):
        yield made


@pytest.mark.soak
@each_family
def test_a_ud_qp_counts_probes_and_knows_when_it_ran_out(linux7, soft_roce, ipv6):
    with GuestTask(linux7, soft_roce.hosts[0], "rxe0", ipv6) as near, \
            GuestTask(linux7, soft_roce.hosts[2], "rxe2", ipv6) as far:
        trials = near.send(far.flows(), probes_per_second=100)
        first = far.collect()
        linux7.run(f"kill -STOP {far.pid}")
        near.send(far.flows(range(50000, 50020)), probes=64, payload_bytes=64, round=2)
        linux7.run(f"kill -CONT {far.pid}")
        second = far.collect(round=2)
    assert any(column(trials, "rtt_ns"))
    assert [(tally["arrived"], tally["hops"], tally["dscp_changes"], tally["ecn_clearings"])
            for tally in first["tallies"]] == [(8, 3, 0, 0)] * 8
    assert not first["nics"][0]["has_overrun"]
    assert second["nics"][0]["has_overrun"]


@pytest.mark.soak
@each_family
def test_counted_rejects_go_to_the_right_flows(linux7, soft_roce, ipv6):
    near_host, neighbour, far_host, _ = soft_roce.hosts
    live = flows_to(far_host.address(ipv6)) + flows_to(neighbour.address(ipv6), PORTS[:2])
    absent = [flows_to(f"{far_host.address(ipv6)}{number}", [PORTS[1]])[0]
              for number in range(10, 40)]
    cut = faults.on_roce(soft_roce.link("leaf1", "host2"), f"udp sport {PORTS[0]} drop")
    with cut, GuestTask(linux7, near_host, "rxe0", ipv6) as near:
        trials = near.send(live + absent, probes_per_second=250)
        assert not near.collect()["nics"][0]["has_overrun"]
        traces = near.trace(live[1:], wanted_hops=126, knows_length=False)
    assert all(column(trials, "sent"))
    assert not any(column(trials[:1] + trials[len(live):], "answered"))
    assert column(trials[1:len(live)], "answered") == column(trials[1:len(live)], "sent")
    assert all(trace["has_ended"] and trace["knows_length"] for trace in traces)
    assert column(traces, "length") == [3] * 7 + [1] * 2


@pytest.mark.soak
def test_a_late_reject_is_not_taken_for_that_of_a_dead_peer(linux7, soft_roce):
    near_host, neighbour, slow_host, dead_host = soft_roce.hosts
    flows = [flow for host in (neighbour, slow_host, dead_host)
             for flow in flows_to(host.address(), PORTS[:4])]
    # It lets one REJ out every 160 ms.
    slow_host.node.run("tc qdisc add dev v0 root tbf rate 16kbit burst 400 limit 100000")
    try:
        with faults.dead(soft_roce.link("leaf1", "host3")), \
                GuestTask(linux7, near_host, "rxe0") as near:
            trials = near.send(flows, probes_per_second=250)
    finally:
        slow_host.node.run("tc qdisc delete dev v0 root")
    assert all(column(trials[:8], "answered"))
    assert not any(column(trials[8:], "answered"))
