"""Debian's mpirun on a Site. In place of ssh, a script enters the other nodes."""
from .site import MANAGEMENT

# Like ssh, it passes on no variable of the launcher, and gives the command to a shell.
AGENT = """#!/bin/sh
name=$1
shift
exec env -i PATH="$PATH" HOME="$HOME" TMPDIR="$TMPDIR" ASAN_OPTIONS="$ASAN_OPTIONS" \\
    LSAN_OPTIONS="$LSAN_OPTIONS" UBSAN_OPTIONS="$UBSAN_OPTIONS" "{on_node}" "$name" sh -c "$*"
"""

# All nodes have the same few cores. Open MPI itself must not depend on the fabric under test.
MPIRUN = f"mpirun.openmpi --allow-run-as-root --bind-to none --mca oob_tcp_if_include {MANAGEMENT}"


def mpirun(site, on, hosts, *args):
    """Starts one task on each of `hosts`, in that order, from the machine named `on`."""
    agent = site.script("agent", AGENT.format(on_node=site.on_node))
    return site.start(on, MPIRUN, "--mca plm_rsh_agent", agent,
                      "--mca plm_rsh_no_tree_spawn 1 --host", ",".join(hosts), *args)
