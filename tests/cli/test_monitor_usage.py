"""What `rdmapkt monitor` refuses, and its examples."""
import socket

import pytest

from support import examples
from support.program import assert_refused, rdmapkt

ALONE = "--rank 0 --ranks 1"


@pytest.mark.parametrize("line, phrases", [
    ("", ["srun -N 8 rdmapkt monitor", "--hosts"]),
    ("192.0.2.2 --rank 0 --ranks 2", ["--rank", "PEER"]),
    ("--hosts rack.txt --coordinator node1", ["--coordinator", "--hosts"]),
    ("--hosts /nonexistent", ["/nonexistent", "cannot be read"]),
    ("192.0.2.2 2001:db8::2", ["2001:db8::2", "each kind of address"]),
    ("--rank 1 --ranks 2 --coordinator a:b", ["--coordinator", "node1:14794"]),
    ("--all-pairs", ["not for this command"]),
    ("--wait 5", ["not for this command"]),
    ("--rate 5", ["--rate", "10"]),
    ("-D 0", ["-D", "above zero"]),
    ("--tclass 106 --dscp 3", ["--tclass", "--dscp"]),
    ("--listen 9791", ["9791", "127.0.0.1:9791", "none"]),
    ("--listen localhost:9791", ["localhost", "IP address"]),
    ("--listen ::1:9791", ["[::1]:9791"]),
    ("--listen [127.0.0.1]:9791", ["IP address"]),
    ("--listen 127.0.0.1:", ["1 to 65535"]),
    ("--listen 127.0.0.1:0", ["1 to 65535"]),
    ("--listen [::1]:65536", ["1 to 65535"]),
    (f"{ALONE} --names /nonexistent", ["/nonexistent"]),
])
def test_bad_usage(line, phrases):
    assert_refused(rdmapkt("monitor", line), *phrases)


def test_a_port_that_is_taken(veth):
    with veth.near.call(lambda: socket.create_server(("127.0.0.1", 9791))):
        assert_refused(rdmapkt("monitor", ALONE, inside=veth.near), "9791", "--listen")


def test_the_examples_start(veth, tmp_path):
    (tmp_path / "rack7.txt").write_text("192.0.2.2\n")
    lines = [line for line in examples.lines()
             if line.startswith("monitor") and "--coordinator" not in line]
    assert lines
    for line in lines:
        outcome = rdmapkt(line, "-D 1ms", inside=veth.near, cwd=tmp_path)
        assert (outcome.status, outcome.err) == (3, ""), line
