"""Snapshots as other tools save them, and the arguments of a vdev."""
import json
import pathlib

import pytest

from support import frames
from support.program import assert_refused, rdmapkt

CONNECTX = pathlib.Path(__file__).with_name("snapshots") / "connectx-1.json"
BLUEFIELD = CONNECTX.with_name("bluefield-1.json")

LAYOUTS = {"saved": {"indent": 2}, "tabs": {"indent": "\t"}, "minified": {"separators": (",", ":")}}
ENCODINGS = {"utf-8": ("", "\n"), "utf-8-sig": ("", "\r\n"), "utf-16-le": ("\ufeff", "\r\n"),
             "utf-16-be": ("\ufeff", "\n")}


def save(tmp_path, snapshot, layout="saved", encoding="utf-8"):
    mark, newline = ENCODINGS[encoding]
    text = mark + json.dumps(snapshot, **LAYOUTS[layout]) + "\n"
    (tmp_path / "s").write_bytes(text.replace("\n", newline).encode(encoding))
    return tmp_path / "s"


def replaced(tmp_path, old, new):
    text = CONNECTX.read_text()
    assert old in text
    (tmp_path / "s").write_text(text.replace(old, new, 1))
    return tmp_path / "s"


def load(path):
    document = rdmapkt("doctor --json --from", path).json
    del document["command_line"], document["started_at"]
    return document


@pytest.mark.parametrize("path", [BLUEFIELD, CONNECTX], ids=lambda path: path.stem)
def test_every_layout_and_encoding_gives_the_same_result(tmp_path, path):
    expected, snapshot = load(path), json.loads(path.read_text())
    assert expected["host"] == snapshot
    for layout, encoding in [*((layout, "utf-8") for layout in LAYOUTS),
                             *(("tabs", encoding) for encoding in ENCODINGS)]:
        assert load(save(tmp_path, snapshot, layout, encoding)) == expected, (layout, encoding)


@pytest.mark.parametrize("name", [
    "null", "1", "true", "~", "", " a  b ", "a: b #c", "*a &b !c", "--- {[,]}", "\\\"'/\\n"])
def test_a_quoted_string_stays_a_string(tmp_path, name):
    snapshot = {**json.loads(CONNECTX.read_text()), "name": name}
    assert load(save(tmp_path, snapshot, "minified"))["host"] == snapshot


def test_every_printable_character_and_every_escape_is_read(tmp_path):
    printable = "".join(map(chr, range(0x20, 0x7f)))
    snapshot = {**json.loads(CONNECTX.read_text()), "name": printable[:48],
                "kernel": printable[48:]}
    assert load(save(tmp_path, snapshot))["host"] == snapshot
    path = replaced(tmp_path, '"name": ', r'"name": "\b\f\n\r\t\u001B\u007f\/\u0041", "later": ')
    assert load(path)["host"]["name"] == "???????/A"


@pytest.mark.parametrize("text, number", [
    ("1500.0", 1500), ("1.5e3", 1500), ("9223372036854775807", 2**63 - 1), ("null", None)])
def test_numbers_are_read_exactly(tmp_path, text, number):
    path = replaced(tmp_path, '"memlock_bytes": ', f'"memlock_bytes": {text}, "later": ')
    assert load(path)["host"]["process"]["memlock_bytes"] == number


@pytest.mark.parametrize("key, value, phrase", [
    ("pid", '"null"', 'process.pid is "null"'),
    ("pid", '"1"', 'process.pid is "1"'),
    ("pid", "010", "process.pid is 010"),
    ("pid", "", "process.pid is empty"),
    ("pid", '1, "pid": 2', "process.pid is given twice"),
    ("cap_net_raw", '"true"', "true or false"),
    ("cap_net_raw", "yes", "true or false"),
    ("name", "1", "name is 1"),
    ("name", r'"a\u0000b"', "NUL"),
    ("name", '"a\x7fb"', "control characters"),
    ("version", '"1"', "no host snapshot"),
    ("version", '1, "version": 2', "version is given twice"),
    ("ports", "&a [*a]", "alias"),
    ("ports", "[" * 99, "more than 8 deep")])
def test_a_wrong_value_is_refused(tmp_path, key, value, phrase):
    path = replaced(tmp_path, f'"{key}": ', f'"{key}": {value}, "later": ')
    assert_refused(rdmapkt("doctor --from", path), phrase, "--save")


@pytest.mark.soak
def test_a_large_snapshot_opens_whole(tmp_path):
    snapshot = json.loads(CONNECTX.read_text())
    port = snapshot["ports"][0]
    port["gids"] += [{**port["gids"][0], "index": i, "gid": f"2001:db8::{i:x}"}
                     for i in range(100, 5100)]
    snapshot["routes"] += [{**snapshot["routes"][0], "metric": i} for i in range(16384)]
    for layout, encoding in ("saved", "utf-16-le"), ("minified", "utf-8"):
        assert load(save(tmp_path, snapshot, layout, encoding))["host"] == snapshot


@pytest.mark.parametrize("item, count, phrase", [
    (b" ", 32 << 20, "32 MiB"), (b"1,", 4_000_000, "4000000 keys and values")])
def test_a_file_beyond_the_limits_is_refused(tmp_path, item, count, phrase):
    (tmp_path / "s").write_bytes(b"[" + item * count + b"1]")
    assert_refused(rdmapkt("doctor --from", tmp_path / "s"), phrase)


@pytest.mark.parametrize("name", ["iface.pcap", "tx_iface"])
def test_an_output_file_is_not_a_live_port(tmp_path, name):
    run = rdmapkt(f"bw --json --vdev net_pcap0,tx_pcap={tmp_path}/{name} --op write --open-loop",
                  "-s 8 -n 5")
    assert run.status == 0
    assert len(frames.read_pcap(tmp_path / name)) == 5


@pytest.mark.parametrize("key, phrase", [
    ("iface", "--peer"), ("tx_iface", "--peer"), ("rx_iface", "--sgid"), ("rx_iface_in", "--sgid")])
def test_an_interface_is_a_live_port(veth, key, phrase):
    """On a live port, rdmapkt makes up no addresses."""
    assert_refused(rdmapkt(f"bw --vdev net_pcap0,{key}=v0 --open-loop", inside=veth.near), phrase)


def test_arguments_that_dpdk_cannot_parse_are_refused():
    assert_refused(rdmapkt("lat --vdev net_null0" + ",a=1" * 40), "'a=1,", "at most 32")
