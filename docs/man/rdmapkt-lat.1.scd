rdmapkt-lat(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Times round trips on a core of its own, and prints their percentiles. It sends raw Ethernet frames
to a reflector, or RC WRITEs, SENDs or READs to a QP. The far end is *rdmapkt serve*, a stock
perftest server, or the built-in one of *--loopback*.

When frames are lost, it ends with the findings that *rdmapkt diag* would give.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-bw*(1), *rdmapkt-serve*(1), *rdmapkt-diag*(1), and _measuring.md_ in the manual.
