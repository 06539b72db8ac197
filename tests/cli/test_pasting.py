"""A name from a snapshot stays text in every command that doctor prints."""
import json
import re
import subprocess

import pytest

from support.program import rdmapkt
from support.snapshots import SNAPSHOTS, Snapshot

ODD = "$(x);'\"*`"
KEYS = "name", "device", "netdev", "master", "parent", "oif", "iif", "device_file"


def with_odd_names(item):
    if isinstance(item, list):
        return [with_odd_names(one) for one in item]
    if not isinstance(item, dict):
        return item
    return {key: value + ODD if key in KEYS and value else with_odd_names(value)
            for key, value in item.items()}


def saved(name):
    return json.loads((SNAPSHOTS / f"{name}.json").read_text())


def one_port(*addresses, up=True, **keys):
    data = Snapshot(1).add(*addresses, **keys).data
    data["netdevs"][0]["up"] = up
    return data


def words_in_a_shell(text):
    out = subprocess.run(["sh", "-c", f"printf '%s\\n' {text}"], capture_output=True, text=True)
    assert not out.stderr
    return out.stdout.splitlines()


@pytest.mark.sampled(3)
@pytest.mark.parametrize("data, args, before, word", [
    (one_port(state="DOWN"), "", "'ethtool ", "rail0"),
    (one_port(state="DOWN", up=False), "", "'ip link set ", "rail0"),
    (one_port(gids=[]), "", "PREFIX dev ", "rail0"),
    (one_port(gids=[], gid_slots=0, pci="3" + ODD), "", "dev reload ", "pci/3"),
    (one_port(access="no-file"), "", "'--device ", "/dev/infiniband/uverbs0"),
    (saved("bond-backup"), "", "'-d ", "rxe0"),
    (saved("vrf"), "", "'ip vrf exec ", "red"),
    (saved("vrf"), "", "'-d ", "rxe0"),
    (saved("vrf"), "10.79.0.2", "GATEWAY vrf ", "red")])
def test_a_name_in_advice(tmp_path, data, args, before, word):
    odd = with_odd_names(data) | {"process": data["process"]}
    (tmp_path / "s").write_text(json.dumps(odd))
    advice = rdmapkt("doctor --json --from", tmp_path / "s", args).json["verdict"]["next_step"]
    printed = re.search(re.escape(before) + r"((?:\\.|[^ '])+)", advice)[1]
    assert words_in_a_shell(printed) == [word + ODD]
