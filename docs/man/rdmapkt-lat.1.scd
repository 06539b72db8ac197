rdmapkt-lat(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

*rdmapkt lat* times round trips on a core of its own, and prints their percentiles. It sends raw
Ethernet frames to a server that returns them, or RC WRITEs, SENDs or READs to a QP. The peer is
*rdmapkt serve*, an unmodified perftest server, or the built-in server of *--loopback*.

On a ConnectX it also reports the time between the NIC's own timestamps, and this host's share of
the round trip. That has been tested only on a mock NIC. *--software-clock* turns it off.

With *--load* it measures when idle and again beside a background load, which shows whether a
priority queue works.

If frames are lost, the run ends with the findings that *rdmapkt diag* would give.

With *--baseline* it compares the run with a result that *--json* has saved, and names the settings
that differ.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-bw*(1), *rdmapkt-serve*(1), *rdmapkt-diag*(1), and _measuring.md_ in the manual.
