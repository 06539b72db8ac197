rdmapkt(1)

# NAME

rdmapkt - measure RoCE and raw Ethernet, and find where frames are dropped

# SYNOPSIS

*rdmapkt* COMMAND [OPTION]... [PEER]

# DESCRIPTION

rdmapkt builds Ethernet and RoCE frames itself on DPDK, measures latency and throughput, and says
whether drops come from the wire, the MTU or the QP. When ping works and RDMA does not, run
*rdmapkt doctor PEER* and then *rdmapkt diag PEER*.

Opening a port needs root or CAP_NET_RAW. Reading files, *doctor*, *trace*, *fabric*, *monitor*,
*--loopback* and *--driver verbs* need neither.

# COMMANDS

@COMMANDS@

# EXIT STATUS

The status is 0 if the command found no fault, 1 if it has a finding, 2 if it could not run, and 3
if it could not tell.

Flags, exit statuses, JSON keys and file formats keep working in later releases.

# FILES

These paths are below the prefix of the installation, such as _/usr_.

_bin/rdmapkt-hardware-check_
	This script checks rdmapkt on a NIC, and writes one file that you can send to the authors. See
	its *--help*.

_share/doc/rdmapkt/docs/_
	This directory holds the manual. _troubleshooting.md_ says which command to run for an error
	message.

_share/rdmapkt/flows/_
	This directory holds the shipped flows.

_libexec/rdmapkt/_
	This directory holds links named raw_ethernet_lat, raw_ethernet_bw and raw_ethernet_burst_lat.
	Under those names, rdmapkt takes perftest's flags and prints perftest's layout.

# EXAMPLES

```
rdmapkt lat --loopback
rdmapkt diag --loopback --inject mtu=1500
```
