/* The findings of fabric, each with the NIC, link or switch that it is about. */
#pragma once

#include "evidence/cluster.h"
#include "evidence/report.h"

struct rp_cluster_finding {
	struct rp_finding is;
	uint32_t host, nic, router;		     /* each may be RP_NO_INDEX */
	const struct rp_cluster_fault *fault;	     /* NULL for a fault of a host or of a WRITE */
	const struct rp_cluster_fault *return_fault; /* of the same cable; or NULL */
};

/* Some NICs have another value than most on their rail. */
struct rp_difference {
	const char *setting; /* mtu, gid_index, firmware, pfc or trust */
	char usual[64], value[64];
	uint32_t usual_nics;
	RP_LIST(uint32_t) nics;
};

/* All zeros is an empty one. */
struct rp_cluster_report {
	RP_LIST(struct rp_cluster_finding) findings; /* the most serious first */
	RP_LIST(struct rp_difference) differences;
	struct rp_report report; /* the notes, and the verdict; it has no findings of its own */
};

void rp_cluster_report_free(struct rp_cluster_report *report);
