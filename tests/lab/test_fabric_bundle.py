"""diag --bundle across routers: with frames, and as an ordinary user on Soft-RoCE."""
import base64
import json

import pytest

import trace_rows as rows
from support import bundles, faults, routers
from support.fabric import Fabric
from support.program import Running, rdmapkt

pytestmark = pytest.mark.soak
ICMP, TIME_EXCEEDED = 1, 11


def assert_names_the_link(files, link):
    verdict = json.loads(files["verdict.json"])["verdict"]
    assert (verdict["cause"], verdict["link"]["direction"]) == ("bad-path", "reverse")
    assert verdict["link"]["from"] in link
    assert verdict["link"]["from"].encode() in files["trace.txt"]


def test_the_capture_has_the_routers_errors_and_the_trace_has_the_link(may_make_namespaces,
                                                                       tmp_path):
    with Fabric(spines=4) as fabric, routers.no_icmp_limits(fabric):
        near, far = fabric.hosts
        with Running("serve -d v0 --share-snapshot", inside=far.node).await_text("Serving"):
            with faults.dead(fabric.link("spine2", "leaf0")):
                rows.run_on(near.node, "diag --numeric --bundle", tmp_path / "bad", far.address())
            healthy = rows.run_on(near.node, "diag --numeric --bundle", tmp_path / "good",
                                  far.address())
        files = bundles.read(tmp_path / "bad")
        assert_names_the_link(files, fabric.addresses(fabric.node("spine2")))
    assert far.address().encode() in files["peer.json"]
    icmp_types = [frame[34] for frame, _ in bundles.frames(files) if frame[23] == ICMP]
    assert icmp_types.count(TIME_EXCEEDED) > 20
    paths = json.loads(bundles.read(tmp_path / "good")["trace.json"])["paths"]
    assert healthy.status == 0
    for name, status in ("good", 0), ("bad", 3):
        (tmp_path / "frames.pcap").write_bytes(bundles.read(tmp_path / name)["frames.pcap"])
        analysis = rdmapkt("analyze", tmp_path / "frames.pcap")
        assert analysis.status == status and "second copy" not in analysis.out
    assert sorted(path["direction"] for path in paths) == ["forward"] * 4 + ["reverse"] * 4


def test_through_verbs(linux7, tmp_path):
    linux7.run("mkdir -p -m 777 /host/run/out")
    with linux7.fabric(spines=4, seed=1) as fabric, routers.no_icmp_limits(fabric):
        near, far = fabric.hosts
        with linux7.serving(far, "--driver verbs --share-snapshot"):
            with faults.dead(fabric.link("spine2", "leaf0")):
                run = linux7.rdmapkt(near, "diag --numeric --bundle /run/out/case", far.address())
        (tmp_path / "case").write_bytes(base64.b64decode(linux7.run("base64 /host/run/out/case")))
        files = bundles.read(tmp_path / "case")
        assert_names_the_link(files, fabric.addresses(fabric.node("spine2")))
    assert run.status == 1
    assert set(files) == bundles.ALWAYS | bundles.TRACE | {"peer.json"}
    assert "verbs do not show their frames" in bundles.lacks(files)
    for name, host in ("host.json", near), ("peer.json", far):
        gids = [entry["gid"] for port in json.loads(files[name])["ports"] for entry in port["gids"]]
        assert host.address() in gids
    counters = json.loads(files["counters.json"])["at_start"]
    assert "hw_counters" in {counter["source"] for counter in counters}
