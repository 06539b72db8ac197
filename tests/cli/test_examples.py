"""The examples of the manual and of each --help, typed at one end of a veth."""
import gzip
import json
import os
import re

from support import examples, process
from support import packets as p
from support.program import PROGRAM, ROOT, Running, rdmapkt
from support.traffic import Traffic

SERVING = re.compile(r"^serve |--server")
SHORTER = {"--search": "--search -D 0.1 --max-loss 100%", "--load 10": "-n 20 --load 0.01",
           "-D 10": "-D 0.2", "ping -d": "ping -c 1 -d", "ping --loopback": "ping -c 1 --loopback",
           "ping -c 3": "ping -c 1 -W 0.2", "run --all": "run write",
           "--pid 4242 --watch 10s": "--pid 1 --watch 0.1s"}

# All others end with 0. The host has no RDMA device, and nothing is sent while the port is read.
NOT_ZERO = {
    "diag --loopback --inject loss=5%": 1, "diag --loopback --inject mtu=1500": 1,
    "ping -c 1 -W 0.2 192.0.2.2 192.0.2.3": 1,
    "doctor": 1, "doctor 192.0.2.2": 1, "doctor --pid 1 --watch 0.1s": 1,
    "doctor --save b.json": 1, "doctor --against b.json": 1,
    "doctor --from a.json --against b.json": 1,
    "fabric --from result.json": 1, "fabric --from rack7.json --html rack7.html": 1,
    "analyze -d v0 -D 0.2 --pcap job.pcap": 3, "decode job.pcap": 3,
    "decode -d v0 -D 0.2 --qp 0x11 --verbose": 3,
}


def plain_lines():
    """tests/lab has verbs, and the tasks that meet at a coordinator. monitor has its own."""
    elsewhere = re.compile("--driver verbs|--coordinator|^monitor")
    return [line for line in examples.lines() if not elsewhere.search(line)]


def shell(script, *before):
    """As root, which needs no sudo, with the program and its links on the PATH."""
    return process.check(*before, "env", [f"PATH={PROGRAM.parent}:{os.environ['PATH']}"],
                         "bash -ec", ['sudo() { "$@"; }\n' + script], timeout=120)


def test_those_of_the_far_end_start(veth):
    lines = list(filter(SERVING.search, plain_lines()))
    assert len(lines) >= 5
    for line in lines:
        with Running(line, inside=veth.far) as far:
            far.await_text("Waiting" if "--server" in line else "Serving")
            assert far.interrupt().status != 2, line


def test_the_others_run(veth, tmp_path):
    records = Traffic().run()
    (tmp_path / "job.pcap").write_bytes(p.pcap(records))
    for point in "near", "far":
        (tmp_path / f"{point}.pcap").write_bytes(p.pcap(records))
    (tmp_path / "job.pcapng.gz").write_bytes(gzip.compress(p.pcapng(records)))
    (tmp_path / "mine.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", (ROOT / "docs/flows.md").read_text(), re.DOTALL)[1])
    (tmp_path / "rack7.txt").write_text("192.0.2.2\n")
    for saved in "result.json", "rack7.json":
        (tmp_path / saved).write_bytes((ROOT / "docs/fabric-example.json").read_bytes())
    (tmp_path / "before.json").write_text(json.dumps({"schema": 1, "command": "lat", "results": [
        {"bytes": 2, "rtt_ns": {"p50": 1e12, "p99": 1e12}}]}))
    rdmapkt("doctor --save a.json", inside=veth.near, cwd=tmp_path)
    lines = [line for line in plain_lines() if not SERVING.search(line)]
    assert len(lines) >= 30
    statuses = {}
    with Running("serve -d v1 --perftest -D 600", inside=veth.far).await_text("Serving"):
        for line in lines:
            for long, short in SHORTER.items():
                line = line.replace(long, short)
            run = rdmapkt(line, inside=veth.near, cwd=tmp_path)
            statuses[line] = run.status
    assert {line: status for line, status in statuses.items() if status} == NOT_ZERO


def test_the_network_to_try_them_on(root):
    (script,) = [block for block in examples.blocks() if "ip netns add" in block]
    out = shell("mount -t tmpfs tmpfs /run\n" + script, "unshare --mount --net")
    assert out.count("1000 sent") == 2


def test_the_pipes_from_tcpdump(veth):
    pipes = examples.lines("(?=tcpdump )")
    assert len(pipes) >= 3
    with Running("serve -d v1 -D 100", inside=veth.far).await_text("Serving"):
        with Running("lat -u 19 -D 100 -f 0 --rate_limit 200 --rate_units p 192.0.2.2",
                     inside=veth.near).await_text("RoCEv2"):
            for pipe in pipes:
                out = shell(pipe.replace("tcpdump", "tcpdump -Z root -c 40") + " || [ $? = 3 ]",
                            veth.near.enter)
                assert ("rc-ack" if "decode" in pipe else "Verdict") in out, pipe
