"""The round trip of 64-byte frames, beside a bare DPDK loop and beside other tools."""
import contextlib
import functools
import re
import subprocess

from support import process
from support.netns import FAR_MAC, NEAR_MAC, two_hosts
from support.program import BUILD, PROGRAM
from support.stock import environment

from .comparison import FAR, NEAR, Comparison, result_of

COUNT = 100000


def on_veth(measure):
    """A new one each time: a program that is killed leaves its XDP hook behind."""
    with two_hosts(1500) as (near, far):
        return measure(near, far)


@contextlib.contextmanager
def far_end(namespace, ready, *argv):
    server = process.start(namespace.enter, "timeout -s KILL 120", *argv, stdout=subprocess.PIPE,
                           stderr=subprocess.STDOUT, text=True)
    try:
        if not any(ready in line for line in server.stdout):
            raise RuntimeError(f"{server.args} did not start")
        yield
    finally:
        server.terminate()
        server.communicate()


def ends(driver, near, far):
    """The namespace and the vdev of the client, and the same of the server."""
    if driver == "memif":
        link = "net_memif0,socket=/bench,bsize=9664,role="
        return (far, link + "client"), (far, link + "server")
    return (near, f"net_{driver}0,iface=v0"), (far, f"net_{driver}0,iface=v1")


def ours(driver, percentile, *hosts):
    (near, client), (far, server) = ends(driver, *hosts)
    with far_end(far, "Serving", PROGRAM, "serve --cores", FAR, "--vdev", server):
        return result_of("lat --client --warmup 5000 -n", COUNT, "--cores", NEAR, "--vdev", client,
                         "-E", FAR_MAC, inside=near)["rtt_ns"][percentile] / 1e3


def bare(driver, percentile, *hosts):
    def pingpong(core, vdev):
        return [BUILD / "tests" / "pingpong", *"--no-huge -m 128 --no-pci --no-shconf".split(),
                "--no-telemetry", "-l", core, "--vdev", vdev, "--"]

    (near, client), (far, server) = ends(driver, *hosts)
    with far_end(far, "ready", pingpong(FAR, server), "server"):
        p50, p99 = near.run(pingpong(NEAR, client), "client", COUNT).split()[-2:]
    return float({"p50": p50, "p99": p99}[percentile]) / 1e3


def sockperf(near, far):
    flags = "-i 192.0.2.2 --nonblocked"
    with far_end(far, "using", "taskset -c", FAR, "stdbuf -oL sockperf server", flags):
        printed = near.run("taskset -c", NEAR, "sockperf ping-pong -m 18 -t 1 --full-rtt", flags)
    return float(re.search(r"percentile 50.000 = +([\d.]+)", printed)[1])


def perftest(near, far):
    with far_end(far, "#bytes", "taskset -c", FAR, environment("v1"), "raw_ethernet_lat -F -n",
                 COUNT, f"--server -B {FAR_MAC} -E {NEAR_MAC}"):
        printed = near.run("taskset -c", NEAR, environment("v0"), "raw_ethernet_lat -F -n", COUNT,
                           f"--client -B {NEAR_MAC} -E {FAR_MAC}")
    return 2 * float(re.search(r"^ 64 +\d+ +\S+ +\S+ +(\S+)", printed, re.M)[1])


def against(driver, baseline_name, baseline, at_most, percentile="p50"):
    return Comparison(f"lat {percentile}, {driver}", "us",
                      lambda: on_veth(functools.partial(ours, driver, percentile)),
                      baseline_name, lambda: on_veth(baseline), at_most=at_most)


def against_bare_loop(driver, at_most, percentile="p50"):
    return against(driver, "bare DPDK loop", functools.partial(bare, driver, percentile), at_most,
                   percentile)


COMPARISONS = [
    against_bare_loop("memif", 1.05),
    against_bare_loop("memif", 1.05, "p99"),
    against_bare_loop("af_xdp", 1.1),
    against_bare_loop("af_packet", 1.1),
    against("af_packet", "sockperf", sockperf, 0.6),
    against("af_packet", "raw_ethernet_lat", perftest, 0.95),
]
