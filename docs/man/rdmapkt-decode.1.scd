rdmapkt-decode(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

Prints one line a frame: the opcode, QP, PSN and lengths, each ACK, NAK, CNP and CM message by
name, and whether the ICRC is right. It reads pcap and pcapng, plain or in gzip, from a file or a
pipe, or listens on a port. Files need no root.

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-analyze*(1), *rdmapkt-send*(1), and _captures.md_ in the manual.
