"""How near bw --search comes to the rate of a policer, and how long it takes."""
import functools
import time

from support.netns import bridged_hosts
from support.program import Running

from .cluster import each_round
from .comparison import FAR, NEAR, Comparison, result_of

FROM_NEAR = 'iifname "s0" limit rate over'
POLICERS = {  # the rule, the flags, and the frames a second that it allows
    "raw, burst 16": (f"{FROM_NEAR} 20000/second burst 16 packets drop", "--client -s 64", 20000),
    "raw, burst 1 s": (f"{FROM_NEAR} 20000/second burst 20000 packets drop", "--client", 20000),
    "RoCE, burst 64": (f"{FROM_NEAR} 10000/second burst 64 packets drop", "", 10000),
}


@functools.cache
def search(rule, flags, round_number):
    """The frames a second that it finds, and the seconds that it takes."""
    with bridged_hosts() as (near, far, switch), switch.rules(rule), \
            Running("serve -d v1 -D 100 --cores", FAR, inside=far).await_text("Serving"):
        start = time.monotonic()
        result = result_of("bw --search -d v0 192.0.2.2 --cores", NEAR, flags, inside=near)
        return result["lossless_mpps"] * 1e6, time.monotonic() - start


def comparisons(name, rule, flags, allowed):
    run = functools.partial(search, rule, flags)
    return [Comparison(f"search, {name}", "1/s", each_round(run, 0), "the policer's rate",
                       lambda: allowed, at_least=0.95, at_most=1.05),
            Comparison(f"search, {name}", "s", each_round(run, 1), "allowed", lambda: 60,
                       at_most=1.0)]


COMPARISONS = [each for name, policer in POLICERS.items() for each in comparisons(name, *policer)]
