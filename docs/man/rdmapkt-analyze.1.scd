rdmapkt-analyze(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Pairs the two directions of each connection, follows its PSNs, and reports its settings, rates,
gaps, resends and NAKs, the sick connections first. The findings come from the rules of
*rdmapkt diag*, and cite frame numbers.

This is the one view of an application's own GID, class, hop limit and path MTU. Where the place of
the capture cannot tell, the verdict is _undetermined_.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-decode*(1), *rdmapkt-diag*(1), and _captures.md_ in the manual.
