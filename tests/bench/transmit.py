"""How fast one core can make frames: into net_null, beside dpdk-testpmd's txonly."""
import functools
import re
import subprocess
import time

from support import process

from .comparison import FAR, NEAR, Comparison, result_of

SECONDS = 1
WRITE_OVERHEAD = 74


def ours(flags):
    return result_of("bw --vdev net_null0 --cores", NEAR, "-D", SECONDS, flags)["tx_mpps"]


def txonly(frame_bytes, burst):
    testpmd = process.start(
        "dpdk-testpmd --no-huge -m 256 --no-pci --no-shconf --no-telemetry",
        f"--lcores=0@{FAR},1@{NEAR}",
        "--vdev net_null0 -- -i --forward-mode=txonly --no-flush-rx --no-mlockall",
        f"--total-num-mbufs=4095 --mbuf-size=4352 --txpkts={frame_bytes} --burst={burst}",
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        # The second reading gives the rate since the first.
        for command, seconds in [("start", 0.8), ("show port stats 0", SECONDS)]:
            print(command, file=testpmd.stdin, flush=True)
            time.sleep(seconds)
        printed, _ = testpmd.communicate("show port stats 0\nquit\n", timeout=30)
    finally:
        testpmd.kill()
    return int(re.findall(r"Tx-pps: +(\d+)", printed)[-1]) / 1e6


def testpmd(frame_bytes):
    """With its default burst or with ours, whichever is faster."""
    return max(txonly(frame_bytes, burst) for burst in (32, 64))


COMPARISONS = [
    Comparison(f"open-loop WRITE, {payload} B", "Mpps",
               functools.partial(ours, f"--op write --open-loop -s {payload}"),
               "testpmd txonly", functools.partial(testpmd, payload + WRITE_OVERHEAD), at_least=2.0)
    for payload in (0, 4096)
] + [
    Comparison("raw frames, 64 B", "Mpps", functools.partial(ours, "-s 64"),
               "testpmd txonly", functools.partial(testpmd, 60), at_least=1.5),
]
