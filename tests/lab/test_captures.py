"""analyze on what tcpdump records of stock tools, which run from the tester to the guest."""
import contextlib
import dataclasses
import signal
import socket
import subprocess

import pytest

import guest
import tester as inside
from support import frames, process
from support.background import in_background
from support.captures import objects, verdict_of
from support.netns import wait_for
from support.program import rdmapkt

# A fault lies between the two taps. "any" sees each frame on both sides of it.
POINTS = {"requester": "tap1", "responder": "tap0", "both": "any"}
TO, FROM = "oifname tap0 udp dport 4791", "iifname tap0 udp dport 4791"
# One in 23, with a longer period: a go-back-N pass of 92 packets would lose the same one for ever.
SOME = f"numgen inc mod 509 {{ {', '.join(map(str, range(11, 509, 23)))} }}"
LOSE, DAMAGE = f"{SOME} drop", f"{SOME} @th,168,24 set 0xbadbad"
ETH_P_ALL = 3
LOSS, MTU, OPEN = "wire/loss", "mtu/path-mtu", "undetermined"


@contextlib.contextmanager
def recording(switch, directory):
    def start(name, port):
        child = process.start(switch.enter, "tcpdump -Z root -U --immediate-mode -B 32768 -i", port,
                              "-s 5000 -w", directory / name, stderr=subprocess.PIPE)
        stack.callback(process.end, child)
        wait_for(lambda: b"listening" in child.stderr.readline(), "tcpdump")
        return child

    with contextlib.ExitStack() as stack:
        children = [start(*point) for point in POINTS.items()]
        yield
        for child in children:
            child.send_signal(signal.SIGINT)
            child.wait(30)


@dataclasses.dataclass
class Case:
    """`verdicts` are those at the requester and the responder; one stands for both."""
    name: str
    op: str
    flags: str
    rule: str
    verdicts: tuple
    direction: str = None
    client: str = ""
    ipv6: bool = False
    soak: bool = False
    needs_haste: bool = False  # the responder's view tells only if the guest resends within 4 ms
    stall_seconds: int = 3  # after which a client that is expected to stall is ended


CASES = [
    Case("clean", "send", "-s 9000 -n 20 -q 3", "", ("ok",)),
    Case("clean READs", "read", "-s 9000 -n 20 -q 2", "", ("ok",), ipv6=True, soak=True),
    Case("clean, both ways", "write", "-s 3000 -n 40 -b", "", ("ok",), soak=True),
    Case("SENDs lost", "send", "-s 5000 -n 40 -t 4", f"{TO} {LOSE}", (LOSS,), "forward", ipv6=True),
    Case("WRITEs lost", "write", "-s 300 -n 150", f"{TO} {LOSE}", (LOSS,), "forward", soak=True),
    Case("READs lost", "read", "-s 300 -n 100", f"{TO} {LOSE}", (LOSS,), "forward", soak=True),
    Case("responses lost", "read", "-s 9000 -n 30", f"{FROM} {LOSE}", (LOSS,), "reverse"),
    Case("ACKs lost", "write", "-s 300 -n 80 -t 1", f"{FROM} {LOSE}", (LOSS,), soak=True),
    Case("responses damaged", "read", "-s 9000 -n 30", f"{FROM} {DAMAGE}",
         ("wire/corruption", LOSS)),
    Case("SENDs damaged", "send", "-s 300 -n 100 -t 8", f"{TO} {DAMAGE}",
         (LOSS, "wire/corruption"), soak=True),
    Case("large SENDs", "send", "-s 4400 -n 5", f"{TO} meta length > 1500 drop", (MTU,), "forward"),
    Case("large responses", "read", "-s 4400 -n 5", f"{FROM} meta length > 1500 drop", (MTU,),
         "reverse", needs_haste=True),
    Case("first packets", "write", "-s 16384 -n 5", f"{TO} meta length > 4150 drop", (MTU,),
         "forward", soak=True),
    Case("filtered", "write", "-s 64 -n 5", f"{TO} drop", (OPEN,), soak=True),
    Case("a rewritten port", "write", "-s 64 -n 5", f"{TO} udp sport set 1234",
         (OPEN, "qp/bad-icrc"), soak=True),
    Case("a READ beyond the region", "read", "-n 5 -s 64", "", ("qp/remote-access",),
         client="-s 100000", soak=True),
]


def record(lab, tester, case, directory):
    ends = (guest.IPV6, "2001:db8::3") if case.ipv6 else (guest.IPV4, inside.IPV4)
    timeout = "-u 14" if case.rule else "-u 20"
    with (lab.guest.server(case.op, f"{case.flags} {timeout}", ends[0]) as server,
          lab.switch.rules(case.rule), recording(lab.switch, directory)):
        limit = case.stall_seconds if {MTU, OPEN} & set(case.verdicts) else 60
        print(tester.attempt(
            f"timeout {limit} ib_{case.op}_bw -F -d rxe0 -x "
            f"{tester.gid_index(ends[1])} {case.flags} {timeout} {case.client} -p {server.port} "
            f"{guest.IPV4}")[1][-300:])
    return ends


@pytest.mark.sampled(2)
@pytest.mark.parametrize("case", [
    pytest.param(case, id=case.name, marks=[pytest.mark.soak] * case.soak) for case in CASES])
def test_stock_tools(lab, tester, case, tmp_path):
    ends = record(lab, tester, case, tmp_path)
    runs = {point: rdmapkt("analyze --json", tmp_path / point) for point in POINTS}
    verdicts = verdict_of(runs["requester"]), verdict_of(runs["responder"])
    assert verdicts == (case.verdicts * 2)[:2] or (case.needs_haste and verdicts == (MTU, OPEN))
    assert verdict_of(runs["both"]) in verdicts
    for run in runs.values():
        assert len(run.causes) <= 1
        if case.direction and run.causes:
            assert run.json["verdict"]["direction"] == case.direction

    # One direction alone may tell less, and nothing wrong.
    for point, verdict in zip(POINTS, verdicts):
        for source in ends:
            process.check("tcpdump -Z root -r", tmp_path / point, "-w", tmp_path / "half", "src",
                          source)
            half = rdmapkt("analyze --json", tmp_path / "half")
            assert verdict_of(half) in {OPEN, verdict, *case.verdicts} - {"ok"} | (
                {LOSS} if "wire/corruption" in verdicts else set())


def assert_reordered(path, verdict):
    run = rdmapkt("analyze --json", path)
    assert sum(each["requester"]["resends"] for each in run.json["connections"]) > 0
    assert verdict_of(run) == verdict and "reordering" in run.topics
    assert not {"loss", "outage", "early-resends"} & set(run.topics)


def reordered(name, op, flags, sender, rule="", ipv6=False):
    case = Case(name, op, flags, rule, (LOSS if rule else "ok",), client="-u 17", ipv6=ipv6)
    return pytest.param(case, sender, id=name)


@pytest.mark.soak
@pytest.mark.parametrize("case, sender", [
    reordered("WRITEs", "write", "-s 300 -n 100 -t 8", "tester"),
    reordered("SENDs", "send", "-s 9000 -n 20 -t 4 -q 2", "tester", ipv6=True),
    reordered("READs", "read", "-s 9000 -n 30", "tester"),
    reordered("responses", "read", "-s 9000 -n 30", "guest"),
    reordered("with loss", "write", "-s 300 -n 400 -t 8", "tester", f"{TO} {LOSE}")])
def test_reordering_by_netem(lab, tester, case, sender, tmp_path):
    """netem is in the sender, so both taps see the frames out of order."""
    with {"tester": tester, "guest": lab.guest}[sender].changed(
            "/usr/bin/tc qdisc add dev eth0 root netem delay 5ms reorder 25%",
            "/usr/bin/tc qdisc delete dev eth0 root"):
        record(lab, tester, case, tmp_path)
    for point in "requester", "responder":
        assert_reordered(tmp_path / point, *case.verdicts)


@contextlib.contextmanager
def swapping(switch, period):
    """Carries the tester's RoCE frames past the bridge, and sends one in `period` one place late.

    This machine's kernel may have no netem, and the reordering must lie between the two taps.
    """
    def port(name):
        opened = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        opened.bind((name, ETH_P_ALL))
        opened.settimeout(0.1)
        return opened

    def carry(done):
        count, held = 0, []
        while not done.is_set():
            with contextlib.suppress(TimeoutError):
                frame, (_, _, kind, *_) = source.recvfrom(5000)
                if kind == socket.PACKET_OUTGOING or frame[36:38] != (4791).to_bytes(2):
                    continue
                count += 1
                held.append(frame)
                if count % period == 0:
                    continue
            while held:
                sink.send(held.pop())

    with (switch.call(lambda: port("tap1")) as source, switch.call(lambda: port("tap0")) as sink,
          switch.rules(f"{TO} drop"), in_background(carry)):
        yield


@pytest.mark.soak
def test_reordering_between_the_two_ends(lab, tester, tmp_path):
    flags = "-s 300 -n 300 -t 8 -u 18"
    with (lab.guest.server("write", flags) as server, swapping(lab.switch, 53),
          recording(lab.switch, tmp_path)):
        tester.run(f"timeout 60 ib_write_bw -F -d rxe0 -x {tester.gid_index(inside.IPV4)} {flags} "
                   f"-p {server.port} {guest.IPV4}")
    for point in "requester", "responder":
        assert_reordered(tmp_path / point, "ok")


@pytest.mark.soak
@pytest.mark.parametrize("fault, verdict", [("", "wire/bad-path"), ("meta length > 1500", MTU)])
def test_a_fault_on_the_paths_of_some_qps(lab, tester, fault, verdict, tmp_path):
    """The QPNs count up, so the rule hits two of the eight QPs."""
    rule = f"{TO} @th,120,8 & 3 == 1 {fault} drop"
    record(lab, tester, Case("", "write", "-s 4400 -n 20 -q 8", rule, (MTU,)), tmp_path)
    run = rdmapkt("analyze --json", tmp_path / "requester")
    hit = {each["requester"]["sport"] for each in run.json["connections"]
           if each["responder"]["qpn"] & 3 == 1}
    assert (run.causes, run.json["verdict"]["source_ports"]) == ([verdict], sorted(hit))


def test_rping_is_decoded_as_by_tshark(lab, tester, tmp_path):
    with lab.guest.rping(guest.IPV4) as port, recording(lab.switch, tmp_path):
        tester.run(f"timeout 60 rping -c -C 3 -a {guest.IPV4} -p {port}")
    ours = [[line["frame"], line["opcode"], line["dqpn"], line["psn"], line["icrc"]]
            for line in objects(rdmapkt("decode --json", tmp_path / "requester")) if "psn" in line]
    theirs = frames.tshark_fields(tmp_path / "requester", "frame.number", "infiniband.bth.opcode",
                                  "infiniband.bth.destqp", "infiniband.bth.psn")
    assert ours == [[*(int(text, 0) for text in row), "ok"] for row in theirs if row[1]]
    run = rdmapkt("analyze --json", tmp_path / "both")
    (connection,) = run.json["connections"]
    assert (verdict_of(run), connection["cm_port"]) == ("ok", port)
    assert (connection["requester"]["messages"], connection["responder"]["messages"]) == (6, 12)


def test_the_probes_of_diag_are_no_fault(lab, tmp_path):
    with lab.guest.server("write") as server:
        rdmapkt(f"diag --peer perftest:{server.port} --pcap", tmp_path / "probes", guest.IPV4,
                inside=lab.near)
    run = rdmapkt("analyze --json", tmp_path / "probes")
    assert (verdict_of(run), sorted(run.topics)) == ("ok", ["ping", "probes"])
