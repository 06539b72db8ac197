"""The forms of a hosts file. The port leads nowhere."""
import json

import pytest

from support import process
from support.program import PROGRAM, Running, assert_refused, rdmapkt

PING = "ping --json --vdev net_null0 -c 1 -W 0.001"
THREE = ["192.0.2.8", "192.0.2.9", "192.0.2.10"]


def ping(tmp_path, text):
    (tmp_path / "hosts").write_bytes(text)
    return rdmapkt(PING, "--hosts hosts", cwd=tmp_path)


def peers(run):
    return [one["peer"] for one in run.json["results"]]


@pytest.fixture
def named(root, tmp_path):
    """A prefix for a command that knows node08 to node10."""
    (tmp_path / "names").write_text(
        "".join(f"{address} node{8 + i:02}\n" for i, address in enumerate(THREE)))
    return ["unshare", "--mount", "sh", "-c",
            f'mount --bind {tmp_path}/names /etc/hosts && exec "$@"', "sh"]


@pytest.mark.parametrize("text", [
    b"# rack 1\n\nnode08  # the first\n\t192.0.2.9\nnode10",
    b"\xef\xbb\xbfnode08\r\nnode09\r\n\r\nnode10\r\n",
    b'node08,node09, "node10",\r',
    b"node08 slots=8\nnode09 slots=8 max_slots=16\nnode10:8\n",
    b"node[08-10]\n",
    b"node08;node09\nnode10;\n",
    b"node[08,09],192.0.2.[8-10]\nnode08\nnode08\n",
])
def test_forms(named, tmp_path, text):
    (tmp_path / "hosts").write_bytes(text)
    with Running(PING, "--hosts hosts", cwd=tmp_path, prefix=named) as running:
        assert peers(running.await_text("statistics").interrupt()) == THREE


def test_stdin_adds_to_the_operands():
    out = process.check("sh -c", [f"{PROGRAM} {PING} 192.0.2.8 --hosts - 2>/dev/null; true"],
                        stdin="192.0.2.9\n")
    assert [one["peer"] for one in json.loads(out)["results"]] == THREE[:2]


@pytest.mark.parametrize("text, phrases", [
    (b"192.0.2.8\n\n192.0.2\n", ["hosts:3: '192.0.2'"]),
    (b"192.0.2.8\r\nnode[16-01]\r\n", ["hosts:2: ", "bad range"]),
    (b"node[01-16\n", ["hosts:1: ", "bad range"]),
    (b"192.0.2.8\xc2\xa0\n", ["hosts:1: ", "not plain ASCII"]),
    (b"192.0.2.8\n2001:db8::2\n", ["hosts:2: ", "each kind"]),
    (b"n[0-999999999][0-999999999]\n", ["hosts:1: ", "more than 8192 hosts"]),
    (b"x" * 300, ["hosts:1: ", "too long"]),
    ("192.0.2.8\n".encode("utf-16"), ["UTF-16", "UTF-8"]),
    (b"# nobody\n", ["names no host"]),
])
def test_a_bad_file(tmp_path, text, phrases):
    assert_refused(ping(tmp_path, text), *phrases)


def test_a_missing_file(tmp_path):
    assert_refused(rdmapkt(PING, "--hosts", tmp_path / "none"), "none cannot be read")
