rdmapkt-trace(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

*rdmapkt trace* sends RoCE frames with rising hop limits from many UDP source ports, and maps the
paths to the peer. It measures loss from end to end, and places a fault between two hops: a dead or
lossy link, a small MTU, a rewrite of DSCP or ECN, or a routing loop. A missing ICMP error never
counts as loss. A trace takes less than 30 seconds.

It needs no root, and nothing has to run on the peer. With *rdmapkt serve* there, it also traces the
way back, and tests full-size frames on every path. To name the router that rewrites a class, the
sending host needs CAP_NET_RAW.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-diag*(1), *rdmapkt-serve*(1), and _trace.md_ in the manual.
