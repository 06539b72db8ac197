rdmapkt-ping(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Asks the connection manager of each PEER for a port where nothing can listen. Every Linux host with
RoCE rejects that from its QP1, so the peer needs no program and keeps no state. The time is that
of the peer's kernel, not of its NIC.

For a peer that never answers, it takes the first steps of *rdmapkt diag* and names the cause.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-diag*(1), *rdmapkt-doctor*(1), and _diagnosis.md_ in the manual.
