"""fabric --from reads a saved result however it was stored, or says what is wrong with it."""
import gzip
import json
import pathlib

import pytest

from support.program import rdmapkt
from support.snapshots import SNAPSHOTS

# It was made from the model in unit/cluster_model.h. Every later version must read it.
SAVED = pathlib.Path(__file__).with_name("results") / "fabric-version-1.json"
TEXT = SAVED.read_text()


def show(tmp_path, content, *args):
    path = tmp_path / "result"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return rdmapkt("fabric --from", path, *args)


def changed(path, value):
    document = parent = json.loads(TEXT)
    *steps, last = path
    for step in steps:
        parent = parent[step]
    parent[last] = value
    return json.dumps(document)


def without_nulls(item):
    if isinstance(item, list):
        return [without_nulls(one) for one in item]
    if isinstance(item, dict):
        return {key: without_nulls(value) for key, value in item.items() if value is not None}
    return item


def test_the_screen():
    outcome = rdmapkt("fabric --from", SAVED)
    words = " ".join(outcome.out.split())
    assert outcome.status == 1
    assert max(map(len, outcome.out.splitlines())) <= 100
    assert "4 hosts and 4 NICs on 1 rail" in words
    assert "The firmware is 28.36.1010 on n2 mlx5_0" in words
    for finding in json.loads(TEXT)["findings"]:
        assert finding["summary"] in words and finding["next_step"] in words


FORMS = {
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": b"\xfe\xff" + TEXT.encode("utf-16-be"),
    "bom": TEXT.encode("utf-8-sig"),
    "jq": json.dumps(without_nulls(json.loads(changed(["coverage", "seconds"], 20))),
                     sort_keys=True),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_result(tmp_path, form):
    outcome = show(tmp_path, FORMS[form], "--json")
    assert (outcome.status, outcome.json) == (1, json.loads(TEXT))


def test_control_characters_never_reach_the_terminal(tmp_path):
    odd = "\x1b[2J\x9b\u202e\r"
    document = json.loads(TEXT.replace("n3", json.dumps(odd + "x" * 200)[1:-1])) | {odd: odd}
    text = show(tmp_path, json.dumps(document)).out
    again = show(tmp_path, json.dumps(document), "--json")
    assert "?[2J" in text and max(map(len, text.splitlines())) <= 100
    assert not set("\x1b\x9b\u202e\r") & set(text + json.dumps(again.json, ensure_ascii=False))
    assert "\\u001b" not in again.out.lower()


REFUSALS = {
    "is empty": " \n",
    "is cut short at line": TEXT[:TEXT.rindex("null") + 2],
    "is cut short": TEXT[:len(TEXT) // 2],
    "This is not JSON": TEXT.rstrip()[:-1] + ",}",
    "More text follows": TEXT + TEXT,
    "begins with '0: {'": "".join(f"0: {line}\n" for line in TEXT.splitlines()),
    "is compressed": gzip.compress(TEXT.encode()),
    "cannot be read as that": TEXT.encode("utf-16")[:-1],
    "is a result of 'diag'": '{"schema": 1, "command": "diag"}',
    "and not 'rdmapkt-fabric'": (SNAPSHOTS / "vrf.json").read_text(),
    "is not a result of fabric": "[1]",
    "has format version 2": changed(["format_version"], 2),
    "more than 4000000 values": "[" + "0," * 4_000_000 + "0]",
    "nested more than": changed(["new"], json.loads("[" * 20 + "]" * 20)),
    "'.links[3].to_nic' is 4, but must be below 4": changed(["links", 3, "to_nic"], 4),
    "'.nics[0].router' is 4": changed(["nics", 0, "router"], 4),
    "'.hosts[1].finding' is 3": changed(["hosts", 1, "finding"], 3),
    "'.matrix.cells[0].to' is 4": changed(["matrix", "cells", 0, "to"], 4),
    "'.differences[0].nics[0]' is 9": changed(["differences", 0, "nics"], [9]),
    "'.nics[0].in' has more lost": changed(["nics", 0, "in", "lost"], 10**9),
    "'.verdict' has a cause": changed(["verdict", "layer"], "ok"),
    "'.verdict' is not the first": changed(["verdict", "cause"], "loss"),
}


@pytest.mark.sampled(6)
@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(tmp_path, cause):
    outcome = show(tmp_path, REFUSALS[cause])
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err and len(outcome.err.splitlines()) == 1


@pytest.mark.soak
def test_an_endless_file():
    outcome = rdmapkt("fabric --from /dev/zero")
    assert outcome.status == 2 and "more than 128 MiB" in outcome.err
