"""The examples of the manual and of each --help, typed at one end of a veth."""
import gzip
import re

from support import packets as p
from support.program import ROOT, Running, rdmapkt
from support.traffic import Traffic

# tests/lab has those that need an RDMA device.
ELSEWHERE = ("--driver verbs", "--pid")
SERVING = re.compile(r"^serve |--server")
SHORTER = {"-D 10": "-D 0.2", "ping -d": "ping -c 1 -d", "ping --loopback": "ping -c 1 --loopback",
           "ping -c 3": "ping -c 1 -W 0.2", "run --all": "run write"}


def examples():
    paths = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    pages = "".join(path.read_text() for path in paths)
    texts = re.findall(r"```sh\n(.*?)```", pages, re.DOTALL)
    for command in re.findall(r"^  (\w+) ", rdmapkt("--help").out, re.MULTILINE):
        texts.append(rdmapkt(command, "--help").out.split("\n\n")[1])
    lines = re.findall(r"^ *(?:rdmapkt|\./dev run) ([^#\n]+)", "\n".join(texts), re.MULTILINE)
    return [line for line in dict.fromkeys(map(str.strip, lines))
            if not any(flag in line for flag in ELSEWHERE)]


def test_those_of_the_far_end_start(veth):
    lines = list(filter(SERVING.search, examples()))
    assert len(lines) >= 5
    for line in lines:
        with Running(line, inside=veth.far) as far:
            far.await_text("Waiting" if "--server" in line else "Serving")
            assert far.interrupt().status != 2, line


def test_the_others_run(veth, tmp_path):
    records = Traffic().run()
    (tmp_path / "job.pcap").write_bytes(p.pcap(records))
    (tmp_path / "job.pcapng.gz").write_bytes(gzip.compress(p.pcapng(records)))
    (tmp_path / "mine.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", (ROOT / "docs/flows.md").read_text(), re.DOTALL)[1])
    rdmapkt("doctor --save a.json", inside=veth.near, cwd=tmp_path)
    lines = [line for line in examples() if not SERVING.search(line)]
    assert len(lines) >= 30
    with Running("serve -d v1 --perftest -D 600", inside=veth.far).await_text("Serving"):
        for line in lines:
            for long, short in SHORTER.items():
                line = line.replace(long, short)
            run = rdmapkt(line, inside=veth.near, cwd=tmp_path)
            assert run.status != 2, line
            assert run.status == 0 or "--loopback" not in line or "--inject" in line, line
