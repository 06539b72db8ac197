"""How long diag takes from start to verdict, beside the time that it is allowed."""
import functools
import json
import subprocess
import time

from support import process
from support.netns import Namespace, Switch
from support.program import PROGRAM

from .comparison import FAR, NEAR, Comparison
from .latency import far_end

PEER = "192.0.2.2"
ROCE = "oifname s1 udp dport 4791"
EVERYTHING = (f"{ROCE} ip dscp 26 drop", f"{ROCE} udp sport & 7 == 3 drop",
              f"{ROCE} meta length > 1500 drop", f"{ROCE} numgen random mod 5 == 0 drop")


def seconds(status, flags, *rules):
    with Switch() as switch, Namespace() as near, Namespace() as far:
        switch.plug("s0", near, "v0", 4200)
        switch.plug("s1", far, "v1", 4200)
        near.set_up("v0", "192.0.2.1/24")
        far.set_up("v1", f"{PEER}/24")
        with far_end(far, "Serving", PROGRAM, "serve -d v1 --cores", FAR), switch.rules(*rules):
            start = time.monotonic()
            run = subprocess.run(process.words(near.enter, PROGRAM, "diag --json -d v0 --cores",
                                               NEAR, flags), capture_output=True, timeout=120)
            took = time.monotonic() - start
    if run.returncode != status:
        raise RuntimeError(f"diag {flags} said {json.loads(run.stdout)['verdict']}")
    return took


def timed(name, allowed, *args):
    return Comparison(f"diag, {name}", "s", functools.partial(seconds, *args), "allowed",
                      lambda: allowed, at_most=1.0)


COMPARISONS = [
    timed("healthy", 10, 0, PEER),
    timed("RoCE filtered", 30, 1, PEER, f"{ROCE} drop"),
    timed("four faults at once", 30, 1, f"--dscp 26 {PEER}", *EVERYTHING),
]
