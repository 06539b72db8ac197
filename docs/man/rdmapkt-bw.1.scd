rdmapkt-bw(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

*rdmapkt bw* sends raw Ethernet frames or RC operations, as fast as it can or at a given rate. It
reports what was sent and what arrived. The peer is *rdmapkt serve*, an unmodified perftest server,
or the built-in server of *--loopback*.

Loss is a result and not a fault, because the job of this command is to find the limit. With
*--search* it finds the highest rate without loss. RoCE slows down for CNPs, unless you add
*--no-dcqcn*.

With *--baseline* it compares the run with a result that *--json* has saved, and names the settings
that differ.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-lat*(1), *rdmapkt-serve*(1), *rdmapkt-diag*(1), and _measuring.md_ in the manual.
