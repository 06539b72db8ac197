"""Every command of the installation at RDMAPKT_PREFIX, inside the fresh root RDMAPKT_ROOT."""
import gzip
import json
import os
import pathlib
import tarfile
import uuid

import pytest

from support import process, routers
from support.cluster import TOKEN
from support.fabric import Fabric
from support.netns import two_hosts
from support.program import ROOT, Running, assert_verdict

FRESH_ROOT = pathlib.Path(os.environ["RDMAPKT_ROOT"])
PREFIX = pathlib.Path(os.environ["RDMAPKT_PREFIX"])
SHARE = FRESH_ROOT / PREFIX.relative_to("/") / "share"
COMMANDS = sorted(path.name.split(".")[0].removeprefix("rdmapkt-")
                  for path in (ROOT / "docs/man").glob("rdmapkt-*.scd"))
AS_USER = [ROOT / "tests/release/enter", FRESH_ROOT,
           *"setpriv --reuid=nobody --regid=nogroup --clear-groups env".split(), TOKEN]


def start(*args, inside=None, sudo=False, program="bin/rdmapkt"):
    return Running(*args, inside=inside, program=PREFIX / program,
                   prefix=AS_USER + ["sudo"] * sudo)


def run(*args, **options):
    with start(*args, **options) as running:
        outcome = running.finish()
    assert outcome.status == 0
    return outcome


def new_file(suffix):
    return f"/tmp/{uuid.uuid4()}{suffix}"


@pytest.fixture(scope="module")
def hosts():
    """Two hosts with two paths between them. The second runs `serve`."""
    with Fabric(spines=2) as fabric, routers.no_icmp_limits(fabric):
        near, far = fabric.hosts
        with start("serve -d v0 -D 300", inside=far.node, sudo=True) as server:
            server.await_text("Serving")
            yield near, far
            assert server.interrupt().status == 0


def to_peer(hosts, *args, **options):
    near, far = hosts
    return run(*args, far.address(), inside=near.node, **options)


def test_loopback():
    assert run("lat --loopback --json").result["received"] == 1000
    assert run("bw --loopback --json -n 1000").result["received"] == 1000
    assert_verdict(run("diag --loopback --json"), "ok")


@pytest.mark.parametrize("vdev", ["net_null0", "net_ring0", "net_pcap0,tx_pcap=/dev/null"])
def test_virtual_ports(vdev):
    assert "tx_mpps" in run("bw --json -n 100 --vdev", vdev).out


def test_the_shipped_flows():
    assert f"\n{len(list(ROOT.glob('flows/*.yaml')))} passed" in run("run --loopback --all").out


def test_captures():
    capture = new_file(".pcap")
    run("run --loopback write --pcap", capture)
    assert "write" in run("decode", capture).out.lower()
    assert_verdict(run("analyze --json", capture), "ok")


def test_the_bundle_of_diag():
    bundle = new_file(".tar.gz")
    run("diag --loopback --bundle", bundle)
    with tarfile.open(FRESH_ROOT / bundle[1:]) as opened:
        assert any(name.endswith(".pcap") for name in opened.getnames())


def test_doctor(hosts):
    """This machine may or may not have an RDMA device."""
    with start("doctor --json", inside=hosts[0].node) as running:
        outcome = running.finish()
    assert (outcome.status in (0, 1), '"name": "v0"' in outcome.out) == (True, True)


@pytest.mark.parametrize("name", ["raw_ethernet_lat", "raw_ethernet_burst_lat", "raw_ethernet_bw"])
def test_perftests_names(name):
    assert "#bytes" in run("--loopback -n 1000", program=f"libexec/rdmapkt/{name}").out


def test_a_port_needs_sudo(hosts):
    near, far = hosts
    with start("lat --json", far.address(), inside=near.node) as running:
        assert running.finish().causes == ["host/no-capability"]


@pytest.mark.parametrize("line", ["ping -c 5 -i 0.01 -W 5", "lat --op write -n 5 -u 19",
                                  "bw --op write -n 5 -u 19"])
def test_round_trips_through_sudo(hosts, line):
    assert to_peer(hosts, line, "--json", sudo=True).result["received"] == 5


def test_diag_through_sudo(hosts):
    assert_verdict(to_peer(hosts, "diag --json", sudo=True), "ok")


def test_send_and_run_through_sudo(hosts):
    assert "REJ" in to_peer(hosts, "send -W 2 --cm REQ", sudo=True).out
    assert "\n1 passed" in to_peer(hosts, "run write", sudo=True).out


def test_af_xdp_through_sudo():
    with two_hosts(1500) as (near, far), start("serve -d v1 -D 60", inside=far,
                                               sudo=True) as server:
        server.await_text("Serving")
        outcome = run("ping --json --driver af_xdp -c 3 -i 0.01 -W 5 192.0.2.2", inside=near,
                      sudo=True)
        server.interrupt()
    assert (outcome.json["setup"]["driver"], outcome.result["received"]) == ("af_xdp", 3)


def test_trace(hosts):
    assert_verdict(to_peer(hosts, "trace --json -n"), "ok")


def test_fabric(hosts):
    listed = new_file(".txt")
    (FRESH_ROOT / listed[1:]).write_text(hosts[1].address() + "\n")
    outcome = run("fabric --json -n -d v0 --rate 2000 --hosts", listed, inside=hosts[0].node)
    assert_verdict(outcome, "ok")


def test_monitor(hosts):
    lines = to_peer(hosts, "monitor --json -n -d v0 -D 3").out.splitlines()
    last = json.loads(lines[-1])
    assert (last["event"], last["result"], last["sent"] > 0) == ("monitor-ends", "ok", True)


def test_the_hardware_check_finds_the_program_through_sudo():
    with start("-d nothing 192.0.2.2", sudo=True, program="bin/rdmapkt-hardware-check") as running:
        assert "'nothing' is not an Ethernet interface" in running.finish().err


@pytest.mark.parametrize("page", ["rdmapkt", *(f"rdmapkt-{name}" for name in COMMANDS)])
def test_man_pages(page):
    (path,) = (SHARE / "man/man1").glob(f"{page}.1*")
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    assert b".SH SYNOPSIS" in text


def test_the_manual_and_the_alert_rules():
    assert {path.name for path in (ROOT / "docs").glob("*.*") if path.suffix != ".build"} == {
        path.name for path in (SHARE / "doc/rdmapkt/docs").iterdir()}
    assert "RdmapktFinding" in (SHARE / "rdmapkt/alerts.yml").read_text()


def offered(*words):
    script = """. "$0/share/bash-completion/completions/rdmapkt"
        COMP_WORDS=("$0/bin/rdmapkt" "$@") COMP_CWORD=$#
        complete -p rdmapkt | grep -q -- '-F _rdmapkt' &&
            _rdmapkt "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}" """
    return process.check(AS_USER, ["bash", "-c", script, PREFIX, *words]).split()


def test_completion():
    assert sorted(offered("")) == COMMANDS
    assert [name for name in COMMANDS if offered(name, "--js") != ["--json"]] == []
    assert offered("run", "wrong-g") == ["wrong-gid"]
