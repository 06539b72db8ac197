"""analyze reads a file in batches on two cores. The result is the one that a single core gives."""
import functools
import gzip
import os
import struct

import pytest

from support import packets as p
from support.netns import wait_for
from support.program import Running, rdmapkt
from support.traffic import Traffic, every

CORES = sorted(os.sched_getaffinity(0))
MIB = 1 << 20
BATCH_FRAMES = 8192

pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="this needs two cores")


@functools.cache
def records():
    """Three batches, which end because they have enough bytes."""
    return Traffic(size=16000, messages=700, pmtu=4096, forward=every(301)).run()


def small_frames(count):
    return p.pcap([(i * p.US, records()[i % 1000][1]) for i in range(count)], snap=256)


def with_large_blocks():
    """Blocks of an unknown type, each larger than a batch, lie between the frames."""
    drops = p.block(5, bytes(12), options=[(5, struct.pack("<Q", 7))])
    unknown = p.block(0x7777, bytes(6 * MIB))
    return p.pcapng(records()[:500]) + unknown + p.pcapng(records()[500:]) + unknown + drops


def with_large_records():
    padded = [(time, frame + bytes(500000)) for time, frame in records()[:30]]
    return p.pcap(padded + records()[30:], snap=MIB)


FILES = {
    "pcap": lambda: p.pcap(records()),
    "gzip": lambda: gzip.compress(p.pcapng(records()), compresslevel=0),
    "cut off": lambda: p.pcap(records())[:9 * MIB],
    "no frames": lambda: p.pcapng([]) + p.block(0x7777, bytes(MIB)),
    "exactly one batch": lambda: small_frames(BATCH_FRAMES),
    "two batches and a frame": lambda: small_frames(2 * BATCH_FRAMES + 1),
    "large blocks": with_large_blocks,
    "large records": with_large_records,
}


def result_on(cores, path):
    plot = path.with_suffix(".svg")
    outcome = rdmapkt("analyze --json --plot", plot, path,
                      prefix=["taskset", "-c", ",".join(map(str, cores))])
    return outcome.status, {**outcome.json, "started_at": None}, plot.read_text()


@pytest.mark.parametrize("name", FILES)
def test_two_cores_give_the_result_of_one(tmp_path, name):
    path = tmp_path / "capture"
    path.write_bytes(FILES[name]())
    assert result_on(CORES[:2], path) == result_on(CORES[:1], path)


def bytes_read(pid):
    with open(f"/proc/{pid}/io") as counters:
        return int(counters.readline().split()[1])


def test_ctrl_c_stops_both_threads(tmp_path):
    """The zeros of a sparse file are records without bytes."""
    path = tmp_path / "endless.pcap"
    path.write_bytes(p.pcap(records()[:100]))
    os.truncate(path, 1 << 37)
    with Running("analyze --json", path) as running:
        threads = f"/proc/{running.process.pid}/task"
        wait_for(lambda: len(os.listdir(threads)) > 1, "the second thread")
        # An emulator has a thread of its own from the start.
        wait_for(lambda: bytes_read(running.process.pid) > 4 * MIB, "the records without bytes")
        outcome = running.interrupt()
    assert "interrupted" in outcome.topics
    assert outcome.json["capture"]["roce_frames"] == 100
