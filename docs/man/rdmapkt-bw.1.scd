rdmapkt-bw(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Sends raw Ethernet frames or RC operations, as fast as it can or at a given rate, and reports what
was sent and what arrived. The far end is *rdmapkt serve*, a stock perftest server, or the built-in
one of *--loopback*.

Loss is a result here and no fault, because finding the limit is the job.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-lat*(1), *rdmapkt-serve*(1), *rdmapkt-diag*(1), and _measuring.md_ in the manual.
