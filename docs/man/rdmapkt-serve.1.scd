rdmapkt-serve(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Accepts RoCE connections by CM and answers them as a NIC would, with ACKs, NAKs and CNPs. It tells
each rdmapkt client what arrived: bad ICRCs, and the DSCP, ECN and TTL. It also reflects raw
frames, and can serve stock perftest clients, or a peer without a CM.

A client can reach only the scratch buffer that was made for it. Clients are not authenticated.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-diag*(1), *rdmapkt-lat*(1), *rdmapkt-bw*(1), and _measuring.md_ in the manual.
