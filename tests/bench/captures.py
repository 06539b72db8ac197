"""decode and analyze beside tshark, and analyze's memory."""
import functools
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
    return path


def mfps(*command):
    path = million_frames()
    start = time.monotonic()
    subprocess.run(process.words(*command, path), stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL, check=True, timeout=900)
    return 1 / (time.monotonic() - start)


def peak_mib(frames, connections, status=0):
    with subprocess.Popen(process.words(RECORDER, frames, connections, 256),
                          stdout=subprocess.PIPE) as recorder:
        run = subprocess.run(process.words("/usr/bin/time -qf %M", PROGRAM, "analyze -"),
                             stdin=recorder.stdout, capture_output=True, text=True, timeout=900)
    if run.returncode != status:
        raise RuntimeError(run.stdout + run.stderr)
    return int(run.stderr) / 1024


def speed(name, goal):
    return Comparison(f"{name}, a million frames", "Mfps", lambda: mfps(PROGRAM, name),
                      "tshark -n -r", lambda: mfps("tshark -n -r"), at_least=goal)


def memory(name, ours, baseline_name, baseline):
    return Comparison(f"analyze, {name}", "MiB", lambda: peak_mib(*ours), baseline_name,
                      lambda: peak_mib(*baseline), at_most=1.05)


COMPARISONS = [
    speed("analyze", 20),
    speed("decode", 5),
    memory("10 million frames", (10 * MILLION, 64), "1 million", (MILLION, 64)),
    memory("100,000 QPs, 10 million", (10 * MILLION, 10**5), "1 million", (MILLION, 10**5)),
    memory("1,000,000 QPs", (4 * MILLION, MILLION, 3), "250,000, the limit", (MILLION, 250000)),
]
