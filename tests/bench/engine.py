"""The cost of checking, of acknowledging and of keeping samples, and the accuracy of pacing."""
import functools
import os
import subprocess

from support import process
from support.program import BUILD, PROGRAM

from .comparison import FAR, NEAR, Comparison, result_of


def receive(mode):
    return float(process.check("taskset -c", NEAR, BUILD / "tests" / "receive", mode))


def one_core(mode, size):
    """Nanoseconds for each packet."""
    return float(process.check(BUILD / "tests" / "one_core", mode, size))


def loopback(flags, key="received_mpps"):
    return result_of(f"bw --loopback --cores {NEAR},{FAR} -D 1", flags)[key]


def peak_mib(count):
    child = process.start(PROGRAM, "lat --loopback -n", count, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        raise RuntimeError(f"lat -n {count} failed")
    return usage.ru_maxrss / 1024


def paced(flags, key, asked, unit):
    return Comparison(f"bw {flags}", unit, functools.partial(loopback, flags, key), "asked for",
                      lambda: asked, at_least=0.99, at_most=1.01)


COMPARISONS = [
    Comparison("receive and verify, 4096 B", "Mpps", functools.partial(receive, "engine"),
               "ISA-L's CRC alone", functools.partial(receive, "crc"), at_least=0.85),
    # Such a WRITE is a frame of 142 bytes.
    Comparison("acknowledged WRITE, one core", "Mpps", lambda: 1e3 / one_core("write", 64),
               "raw frames, 142 B", lambda: 1e3 / one_core("raw", 142), at_least=0.65),
    Comparison("acknowledged WRITE, two cores", "Mpps",
               functools.partial(loopback, "--op write -s 64"),
               "raw frames, 142 B", functools.partial(loopback, "-s 142"), at_least=0.65),
    *(Comparison(f"serve, handing over {size} B", "ns",
                 functools.partial(one_core, "hand-over", size),
                 "executing it", functools.partial(one_core, "serve", size), at_most=1.0)
      for size in (1024, 4096)),
    Comparison("peak memory, lat -n 10000000", "MiB", functools.partial(peak_mib, 10000000),
               "lat -n 1000", functools.partial(peak_mib, 1000), at_most=1.05),
    Comparison("peak memory, lat", "MiB", functools.partial(peak_mib, 1000), "the goal",
               lambda: 64, at_most=1.0),
    paced("--rate_limit 0.003", "received_gbps", 0.003, "Gb/s"),
    paced("--rate_limit 37.7", "received_gbps", 37.7, "Gb/s"),
    paced("--rate_limit 25 --op write", "goodput_gbps", 25, "Gb/s"),
]
