"""Debian's raw_ethernet tools, running on a veth through the verbs stand-in."""
import pathlib

from .program import ROOT, Running

# Never the sanitizers' build: it is loaded into a program that was built without them.
STANDIN = ROOT / "build" / "tests" / "libverbs_standin.so"


def environment(netdev):
    return ["env", f"LD_PRELOAD={STANDIN}", f"STANDIN_NETDEV={netdev}", "stdbuf", "-oL"]


def stock(name, netdev, *args, **options):
    return Running("-F -d", netdev, *args, program=pathlib.Path("/usr/bin") / name,
                   prefix=environment(netdev), **options)
