rdmapkt-diag(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Tests the neighbour, plain IP, QP1, a QP, the class, the source ports, the size and a sustained
stream in turn, and prints each step. The verdict is a cause with its evidence and the next step,
or _ok_, or _undetermined_. A cause is _proven_ when a control shows it, and _likely_ when others
fit too.

With nothing running on the peer, it tests the wire and the MTU. The QP layer takes
*rdmapkt serve*, a perftest server or *rping -s* there.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-serve*(1), *rdmapkt-ping*(1), *rdmapkt-analyze*(1), *rdmapkt-doctor*(1), and _diagnosis.md_ in the manual.
