"""What trace refuses, and what it says then. tests/lab has its runs."""
import pytest

from support.program import rdmapkt


@pytest.mark.parametrize("flags, words", [
    ("-d v0", "Add it as PEER"),
    ("192.0.2.1", "is this host. Name another host."),
    ("--confidence 100% 192.0.2.2", "less than 100%"),
    ("--names missing.txt 192.0.2.2", "missing.txt"),
    ("--plot missing/paths.svg 192.0.2.2", "Give --plot a path"),
    ("--gateway 192.0.2.9 192.0.2.2", "only for a port that is bound to DPDK"),
    ("--sgid 192.0.2.9 192.0.2.2", "not an IPv4 address of this host"),
    ("-x 1 192.0.2.2", "has no GID table"),
])
def test_refusals(veth, tmp_path, flags, words):
    run = rdmapkt("trace", flags, inside=veth.near, cwd=tmp_path)
    assert (run.status, run.out) == (2, "")
    assert words in run.err
