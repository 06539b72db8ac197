"""decode and analyze beside tshark, and analyze's memory."""
import functools
import json
import os
import pathlib
import subprocess
import tempfile
import time

from support import process
from support.program import BUILD, PROGRAM

from .comparison import Comparison

RECORDER = BUILD / "tests" / "recorder"
MILLION = 10**6
SCRATCH = tempfile.TemporaryDirectory()


@functools.cache
def million_frames():
    path = pathlib.Path(SCRATCH.name) / "million.pcap"
    with path.open("wb") as file:
        subprocess.run(process.words(RECORDER, MILLION, 64, 1024), stdout=file, check=True)
        os.fsync(file.fileno())  # or the kernel writes it out during the first rounds
    return path


def mfps(*command):
    path = million_frames()
    start = time.monotonic()
    subprocess.run(process.words(*command, path), stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL, check=True, timeout=900)
    return 1 / (time.monotonic() - start)


def peak_mib(frames, connections, status=0, options=""):
    with subprocess.Popen(process.words(RECORDER, frames, connections, 256),
                          stdout=subprocess.PIPE) as recorder:
        run = subprocess.run(process.words("/usr/bin/time -qf %M", PROGRAM, "analyze -", options),
                             stdin=recorder.stdout, stdout=subprocess.DEVNULL,
                             stderr=subprocess.PIPE, text=True, timeout=900)
    if run.returncode != status:
        raise RuntimeError(f"analyze exited with status {run.returncode}: {run.stderr}")
    return int(run.stderr) / 1024


def kib_for_each_connection(options):
    """The slope leaves out the tables of fixed size, which even the smaller run fills."""
    few, many = 50000, 250000
    more_mib = peak_mib(MILLION, many, options=options) - peak_mib(MILLION, few, options=options)
    return 1024 * more_mib / (many - few)


def peak_mib_of_two(frames):
    """The second capture begins 1,000 frames later, and its clock is an hour behind."""
    def record(*more):
        return subprocess.Popen(process.words(RECORDER, frames, 64, 256, *more),
                                stdout=subprocess.PIPE)

    with record() as a, record(1000, -3600) as b:
        pipes = [a.stdout.fileno(), b.stdout.fileno()]
        run = subprocess.run(process.words("/usr/bin/time -qf %M", PROGRAM, "analyze --json",
                                           *(f"/dev/fd/{pipe}" for pipe in pipes)),
                             pass_fds=pipes, capture_output=True, text=True, timeout=900)
    if json.loads(run.stdout)["overlap"]["roce_frames"] != frames - 1000:
        raise RuntimeError(run.stdout + run.stderr)
    return int(run.stderr) / 1024


def speed(name, goal):
    return Comparison(f"{name}, a million frames", "Mfps", lambda: mfps(PROGRAM, name),
                      "tshark -n -r", lambda: mfps("tshark -n -r"), at_least=goal)


def memory(name, ours, baseline_name, baseline):
    return Comparison(f"analyze, {name}", "MiB", lambda: peak_mib(*ours), baseline_name,
                      lambda: peak_mib(*baseline), at_most=1.05)


def connection_memory(name, options):
    return Comparison(f"analyze, each connection, {name}", "KiB",
                      lambda: kib_for_each_connection(options), "allowed", lambda: 1.5, at_most=1)


COMPARISONS = [
    speed("analyze", 55),
    speed("decode", 5),
    memory("10 million frames", (10 * MILLION, 64), "1 million", (MILLION, 64)),
    Comparison("analyze, two of 10 million", "MiB", lambda: peak_mib_of_two(10 * MILLION),
               "two of 1 million", lambda: peak_mib_of_two(MILLION), at_most=1.05),
    connection_memory("text", ""),
    connection_memory("JSON", "--json"),
    memory("100,000 QPs, 10 million", (10 * MILLION, 10**5), "1 million", (MILLION, 10**5)),
    memory("1,000,000 QPs", (4 * MILLION, MILLION, 3), "250,000, the limit", (MILLION, 250000)),
]
