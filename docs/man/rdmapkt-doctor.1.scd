rdmapkt-doctor(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Lists the RDMA devices with their netdevs, MTUs and GIDs, judges the one that leads to PEER, and
gives the flags for perftest and NCCL. It can also judge a running job, or two hosts against each
other. It sends no frame.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-ping*(1), *rdmapkt-diag*(1), and _doctor.md_ in the manual.
