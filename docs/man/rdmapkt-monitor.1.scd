rdmapkt-monitor(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

*rdmapkt monitor* is *rdmapkt fabric* without an end. It probes at a low, steady rate, and judges a
sliding window. It prints one event when a fault starts and one when it ends, each with the time of
day, and serves metrics for Prometheus. No root is needed.

Start one task on each host, with a launcher or as a service with *--rank*, *--ranks* and
*--coordinator*. Only rank 0 prints events and serves metrics. Any task may be restarted, and so may
rank 0. The other tasks keep trying to join, until rank 0 reaches the end of *-D*.

With a PEER or *--hosts*, it probes the listed peers from this host alone, and nothing has to run on
them.

# OPTIONS

@OPTIONS@

# SIGNALS

*SIGHUP*
	Reads the file of *--hosts* again. If the new list is bad, the old one stays, and a note says
	why. This signal never ends the process.

*SIGINT*, *SIGTERM*
	End this task. Rank 0 first prints a summary with the faults that are still open.

# ENVIRONMENT

*RDMAPKT_TOKEN*
	The secret that all tasks must know. Without it, they read _~/.config/rdmapkt/token_, which is
	made on first use.

*TZ*
	The time zone of the text. JSON is always in UTC.

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-fabric*(1), and _monitor.md_ and _launching.md_ in the manual.
