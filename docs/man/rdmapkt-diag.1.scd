rdmapkt-diag(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

*rdmapkt diag* tests the neighbour, plain IP, QP1 and a QP. It then sends small and full-size probes
from 512 UDP source ports in random order, to test every path through the switches. The verdict is
_ok_, _undetermined_, or a cause with its evidence and the next step. An _ok_ says what was tested,
and how much loss that rules out.

When probes are lost, the command repeats them among controls: probes that differ in their source
port, size or class. A cause is _proven_ when controls show it, and _likely_ when other causes fit
too.

If nothing runs on the peer, the command tests the wire and the MTU. To test the QP layer too, run
*rdmapkt serve*, a perftest server or *rping -s* on the peer. Only *rdmapkt serve* lets it test every
path back.

If a fault depends on the path, the command traces it, and names the link.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-serve*(1), *rdmapkt-trace*(1), *rdmapkt-ping*(1), *rdmapkt-analyze*(1), *rdmapkt-doctor*(1), and _diagnosis.md_ in the manual.
