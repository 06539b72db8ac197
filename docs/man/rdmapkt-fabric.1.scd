rdmapkt-fabric(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

*rdmapkt fabric* checks every RoCE NIC of a cluster and the links between them. It runs *doctor* on
each host, sends full-size probes over many paths, traces those paths, and makes an RC WRITE from
and to each NIC. It then names the smallest set of NICs, links and switches that explains the loss,
the small MTUs and the rewrites. Its load is small enough to run beside production jobs.

Start one task on each host with srun, mpirun, torchrun or a Kubernetes indexed Job. The tasks meet
over TCP at rank 0. Only rank 0 prints, and exits with the verdict. No root is needed.

With *--hosts*, it probes the listed peers from this host alone, and nothing has to run on them.

# OPTIONS

@OPTIONS@

# ENVIRONMENT

*RDMAPKT_TOKEN*
	The secret that all tasks must know. Without it, they read _~/.config/rdmapkt/token_, which is
	made on first use.

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-doctor*(1), *rdmapkt-trace*(1), and _fabric.md_ and _launching.md_ in the
manual.
