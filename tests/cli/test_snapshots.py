"""Saved snapshots. Those in snapshots/ must open in every release."""
import json
import pathlib
import subprocess

import pytest

from support import process
from support.program import PROGRAM, assert_refused, assert_verdict, rdmapkt

SNAPSHOTS = pathlib.Path(__file__).with_name("snapshots")
BLUEFIELD, CONNECTX = SNAPSHOTS / "bluefield-1.json", SNAPSHOTS / "connectx-1.json"


def edited(tmp_path, change, name="edited.json"):
    snapshot = json.loads(CONNECTX.read_text())
    change(snapshot)
    (tmp_path / name).write_text(json.dumps(snapshot))
    return tmp_path / name


@pytest.mark.parametrize("path", [BLUEFIELD, CONNECTX, SNAPSHOTS / "policy-2.json"])
def test_every_version_opens_whole(path):
    assert rdmapkt("doctor --json --from", path).json["host"] == json.loads(path.read_text())


def test_a_snapshot_is_judged_as_it_was_asked_unless_told_otherwise():
    assert rdmapkt("doctor --json --from", BLUEFIELD).causes == ["host/route-not-rdma"]
    assert rdmapkt("doctor --json -d mlx5_0 --from", BLUEFIELD).causes == ["host/representor"]
    run = rdmapkt("doctor --from", CONNECTX)
    assert "3,5 dscp" in " ".join(run.out.split())
    assert "rx_prio3_pause of eth0 rose by 12" in run.out


def test_what_is_saved_gives_the_same_answer(host, tmp_path):
    host.add_bluefield("p1", "192.0.2.1/24")
    live = rdmapkt("doctor --json 192.0.2.2 --save", tmp_path / "s", **host.under())
    (tmp_path / "output").write_text(live.out)
    for name in "s", "output":
        saved = rdmapkt("doctor --json --from", tmp_path / name).json
        assert saved == live.json | {key: saved[key] for key in ("started_at", "command_line")}
    piped = rdmapkt("doctor 192.0.2.2 --save -", **host.under()).out
    done = subprocess.run(process.words(PROGRAM, "doctor --json --from -"), input=piped, text=True,
                          capture_output=True, timeout=60)
    assert json.loads(done.stdout)["verdict"] == live.json["verdict"]


@pytest.mark.parametrize("name", ["/dev/stdout", "s"])
def test_saved_where_the_report_would_go(name, tmp_path):
    process.check("sh -c", [f'cd {tmp_path}; "$0" doctor --save {name} >s || [ $? = 1 ]'], PROGRAM)
    assert json.loads((tmp_path / "s").read_text())["netdevs"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "s").write_text(CONNECTX.read_text(), encoding=encoding, newline="\r\n")
    assert_verdict(rdmapkt("doctor --json --from", tmp_path / "s"), "ok")


def moved(snapshot, vlan):
    snapshot.update(json.loads(json.dumps(snapshot).replace("192.0.2.2", "192.0.2.1")))
    next(one for one in snapshot["netdevs"] if one["name"] == "eth0").update(vlan=vlan, pfc_mask=8)


def test_vlans_and_classes_are_compared(tmp_path):
    def against(vlan):
        return rdmapkt("doctor --json --against", CONNECTX, "--from",
                       edited(tmp_path, lambda snapshot: moved(snapshot, vlan)))

    assert (against(None).status, against(None).topics[0]) == (0, "pfc")
    assert_verdict(against(100), "host/gid-mismatch", confidence="likely")
    assert "on VLAN 100, and the other end is untagged" in against(100).out


def test_names_in_a_file_cannot_drive_the_terminal(tmp_path):
    path = edited(tmp_path, lambda snapshot: snapshot.update(name="a\x1b[2J\u009bb", later="key"))
    assert "a?[2J??b" in rdmapkt("doctor --from", path).out


@pytest.mark.parametrize("name, shown", [
    ("nœud-計算-🙂", "nœud-計算-🙂"), ("a\u202eb\x7f", "a???b?"), ("\u2028", "???")])
def test_names_in_utf_8_are_printed_as_they_are(tmp_path, name, shown):
    text = json.dumps(json.loads(CONNECTX.read_text()) | {"name": name},
                      ensure_ascii=name != shown)
    (tmp_path / "s").write_text(text, encoding="utf-8")
    assert f"Host       {shown}, " in rdmapkt("doctor --from", tmp_path / "s").out
    assert rdmapkt("doctor --json --from", tmp_path / "s").json["host"]["name"] == shown


@pytest.mark.parametrize("change, phrase", [
    (lambda s: s.update(version=3), "Use a newer rdmapkt"),
    (lambda s: s.update(version=2), "process.settings is missing"),
    (lambda s: s.pop("format"), "no host snapshot"),
    (lambda s: s["ports"][0].pop("state"), "ports[0].state is missing"),
    (lambda s: s["ports"][0]["gids"][1].update(gid="x"), 'ports[0].gids[1].gid is "x"'),
    (lambda s: s["ports"][0].update(port=-1), "ports[0].port is -1"),
    (lambda s: s["ports"][0].update(fabric="token ring"), "one of RoCE, iWARP, InfiniBand"),
    (lambda s: s.update(name="n" * 500), "name is too long"),
    (lambda s: s.update(ports=7), "a list")])
def test_a_damaged_snapshot_is_refused_with_the_place(tmp_path, change, phrase):
    assert_refused(rdmapkt("doctor --from", edited(tmp_path, change)), "edited.json", phrase)


@pytest.mark.parametrize("content, phrase", [
    (b"", "is empty"), (CONNECTX.read_bytes()[:300], "not JSON"), (b"\x1f\x8b\0\0", "not text")])
def test_other_files_are_refused(tmp_path, content, phrase):
    (tmp_path / "s").write_bytes(content)
    assert_refused(rdmapkt("doctor --against", tmp_path / "s"), phrase, "--save")


def test_nothing_is_lost_or_ignored(tmp_path):
    theirs = edited(tmp_path, lambda snapshot: None)
    before = theirs.read_text()
    assert_refused(rdmapkt("doctor --against", theirs, "--save", theirs), "overwrite")
    full_disk = ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh", "prlimit", "--fsize=500"]
    assert_refused(rdmapkt("doctor --save", theirs, prefix=full_disk), "cannot be written")
    assert (theirs.read_text(), list(tmp_path.iterdir())) == (before, [theirs])
    assert_refused(rdmapkt("doctor --save", tmp_path / "no/such"), "cannot be written")
    assert_refused(rdmapkt("doctor --from", tmp_path), "cannot be read")
    assert_refused(rdmapkt("doctor --watch 1 --from", theirs), "--watch")
    assert_refused(rdmapkt("doctor --save - --json"), "stdout")
