"""The limits of docs/limits.md, under a cap on memory. No sanitizer can start under such a cap."""
import gzip
import json
import os
import struct

import pytest

from support import packets as p
from support.program import ROOT, assert_refused, rdmapkt

pytestmark = pytest.mark.optimised

MIB = 1 << 20
HOSTS = "ping --vdev net_null0 -c 1 --hosts"
NAMES = "trace --vdev net_null0 192.0.2.2 --names"
FLOW = "run --loopback"
SNAPSHOT = "doctor --from"
RESULT = "fabric --from"
BASELINE = "lat --loopback --baseline"
SAVED = {SNAPSHOT: ROOT / "tests/cli/snapshots/connectx-1.json",
         RESULT: ROOT / "tests/cli/results/fabric-version-1.json"}
NO_MEMORY = "not enough memory"

# The limit in bytes, and what the refusal says.
FILES = {
    HOSTS: (16 * MIB, ["16 MiB", "Check the path"]),
    NAMES: (16 * MIB, ["16 MiB", "Keep only"]),
    FLOW: (256 << 10, ["256 KiB", "split the flow"]),
    SNAPSHOT: (32 * MIB, ["32 MiB", "--save"]),
    RESULT: (128 * MIB, ["128 MiB", "fabric --json"]),
    BASELINE: (128 * MIB, ["128 MiB", "lat --json"]),
}


def capped(mib, *args, first=(), **options):
    """A minute of CPU is far more than any case needs. More ends the program, and so the test."""
    return rdmapkt(*args, prefix=[*first, "prlimit", f"--data={mib * MIB}", "--cpu=60"], **options)


@pytest.fixture
def file(tmp_path):
    yield tmp_path / "input"
    (tmp_path / "input").unlink()


def room_for(command):
    return FILES[command][0] // MIB + 32


@pytest.mark.parametrize("command", FILES)
def test_an_endless_pipe(command):
    outcome = capped(room_for(command), command, "-", first=["sh", "-c", 'yes "#" | "$@"', "sh"])
    assert_refused(outcome, *FILES[command][1])


@pytest.mark.parametrize("command", [*FILES, "analyze", "decode"])
def test_a_terabyte_of_zeros(command, file):
    file.touch()
    os.truncate(file, 1 << 40)
    if command == HOSTS:
        assert_refused(capped(room_for(HOSTS), HOSTS, file), "not text")
    elif command in FILES:
        assert_refused(capped(room_for(command), command, file), *FILES[command][1])
    else:
        assert_refused(capped(32, command, file), "neither pcap nor pcapng")


@pytest.mark.parametrize("command, phrase", [
    (HOSTS, "names no host"), (NAMES, "has no names"), (FLOW, "is empty"), (SNAPSHOT, "is empty"),
    pytest.param(RESULT, "is empty", marks=pytest.mark.soak)])
def test_the_last_byte_within_the_limit_is_read_and_the_next_is_not(command, phrase, file):
    limit, phrases = FILES[command]
    file.write_bytes(b" " * limit)
    assert_refused(capped(2 * room_for(command), command, file), phrase)
    file.write_bytes(b" " * (limit + 1))
    assert_refused(capped(room_for(command), command, file), *phrases)


def every_host():
    return "".join(f"n{number}\n" for number in range(8192))


def many_tags():
    return "".join(f"%TAG !a{number}! b\n" for number in range(500_000))


def laughs():
    """Each level has nine aliases of the one before it."""
    levels = "".join(f"  - &n{n + 1} [{f'*n{n}, ' * 9}]\n" for n in range(12))
    return f"steps:\n  - &n0 a\n{levels}"


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.soak)


# Each file is within the limit in bytes. A bad last line shows that all before it was read.
@pytest.mark.parametrize("command, make, mib, phrase", [
    (HOSTS, lambda: every_host() * 340 + "[", 48, ":2785281: '[' has a bad range"),
    (HOSTS, lambda: every_host() + "another", 48, "more than 8192 hosts"),
    (HOSTS, lambda: "n[1-8192]\n" * 1_000_000, 48, "more than 100000 numbers"),
    (HOSTS, lambda: "n" * (16 * MIB), 48, "at most 255 characters"),
    (HOSTS, lambda: "[1]" * 20_000, 48, "at most 255 characters"),
    (NAMES, lambda: ":: a\n" * 3_355_000 + "x", 160, ":3355001: 'x' is not"),
    (NAMES, lambda: ":: a\n" * 3_355_000, 64, "no memory"),
    (NAMES, lambda: "1" * (16 * MIB), 64, "is not an IPv4 or IPv6 address"),
    (FLOW, lambda: f"%TAG ! {'x' * 120_000}\n---\n[{'!a ,' * 30_000}]", 32, "at most 256 char"),
    (FLOW, lambda: f"%TAG ! {'x' * 249}\n---\n[{'!a ,' * 65_000}]", 64, "keys of"),
    (FLOW, laughs, 32, "more than 100 aliases"),
    (FLOW, lambda: "[" + "{}," * 87_000 + "]", 64, "keys of"),
    (SNAPSHOT, lambda: many_tags() + "---\n{}", 64, "%TAG lines"),
    (SNAPSHOT, lambda: "{}\n...\n" + many_tags() + "---\n{}", 64, "%TAG lines"),
    (SNAPSHOT, lambda: "[" * (16 * MIB) + "%", 64, "more than 8 deep"),
    (SNAPSHOT, lambda: "[" + "{}," * 500_000 + "{}]", 48, NO_MEMORY),
    (SNAPSHOT, lambda: '"' + "x" * (15 * MIB) + '"', 40, NO_MEMORY),
    slow(SNAPSHOT, lambda: "[" + "{}," * 3_999_000 + "{}]", 1200, "no host snapshot"),
    (RESULT, lambda: '{"a":' + "[" * 3_000_000, 32, "more than 16 deep"),
    (RESULT, lambda: '{"a":[' + "{}," * 1_000_000 + "{}]}", 48, NO_MEMORY),
    (RESULT, lambda: '{"a":"' + "x" * (31 * MIB) + '"}', 56, NO_MEMORY),
    (RESULT, lambda: '{"a":' + "1" * (31 * MIB) + "}", 56, NO_MEMORY),
    (BASELINE, lambda: '{"a":[' + "{}," * 1_000_000 + "{}]}", 48, NO_MEMORY),
    slow(RESULT, lambda: "[" + ('{"":' * 12 + "0" + "}" * 12 + ",") * 307_000 + "0]", 1200,
         "not a result"),
])
def test_the_worst_shapes(command, make, mib, phrase, file):
    file.write_text(make())
    assert_refused(capped(mib, command, file), phrase)


@pytest.mark.soak
@pytest.mark.parametrize("command, key, copies",
                         [(SNAPSHOT, "routes", 3000), (RESULT, "nics", 1000)])
def test_memory_may_run_out_at_any_point(command, key, copies, file):
    document = json.loads(SAVED[command].read_text())
    document[key] *= copies
    file.write_text(json.dumps(document))
    whole = capped(1024, command, file)
    outcomes = [capped(mib, command, file) for mib in range(20, 72)]
    assert outcomes[0].status == 2 and outcomes[-1] == whole
    for outcome in outcomes:
        if outcome != whole:
            assert_refused(outcome, "memory")


@pytest.mark.parametrize("content, limit", [
    (p.pcap([]) + struct.pack("<4I", 0, 0, 2**32 - 1, 2**32 - 1), "512 KiB"),
    (p.pcapng([]) + struct.pack("<3I", 6, 2**32 - 4, 0), "1 MiB"),
    (p.pcapng([]) + p.block(1, bytes(8)) * 65536, "65536 interfaces")],
    ids=["record", "block", "interfaces"])
def test_a_capture_ends_at_what_exceeds_a_limit(content, limit, file):
    file.write_bytes(content)
    outcome = capped(48, "decode", file)
    assert limit in outcome.err


@pytest.mark.parametrize("characters, is_read", [(1023, True), (1024, False)])
def test_a_long_list_of_devices_is_read_whole_or_not_at_all(characters, is_read):
    outcome = capped(32, "doctor --json", first=["env", "NCCL_IB_HCA=" + "x" * characters])
    settings = outcome.json["host"]["process"]["settings"]
    assert settings["unreadable"] is not is_read
    assert settings["NCCL_IB_HCA"] == "x" * characters * is_read


def test_a_gzip_bomb_is_read_in_little_memory(file):
    """Sixteen zero bytes are an empty frame."""
    file.write_bytes(gzip.compress(p.pcap([])) + gzip.compress(bytes(MIB)) * 64)
    assert capped(32, "analyze --json", file).json["capture"]["frames"] == 64 * MIB // 16


def test_connections_that_do_not_fit_in_memory_are_counted(file):
    file.write_bytes(p.pcap(p.spaced(p.Way(dqpn=2 + qpn).frame(p.WRITE, 1, 4)
                                     for qpn in range(20_000))))
    outcome = capped(32, "analyze --json", file)
    assert outcome.json["capture"]["frames"] == 20_000
    assert "too-many-connections" in outcome.topics and outcome.status == 3


def test_a_flow_with_a_short_tag_line_runs(file):
    flow = (ROOT / "flows/write.yaml").read_text()
    file.write_text(f"%TAG !e! tag:example.com,2026:\n---\n{flow}")
    assert "\n1 passed" in capped(64, FLOW, file).out


def test_dpdk_says_why_it_cannot_start_under_any_cap():
    """Some of these caps leave no room for a thread, and DPDK then aborts."""
    refusals = []
    for mib in range(64, 8, -1):
        outcome = capped(mib, FLOW, "write")
        if outcome.status:
            assert_refused(outcome)
            refusals.append(outcome.err)
        if "Cannot create thread" in outcome.err:
            break
    assert "ulimit -a" in refusals[-1] and "Add --verbose" not in refusals[-1]
