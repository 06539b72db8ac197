/* The findings of fabric, each with the NIC, link or switch that it is about. */
#pragma once

#include "evidence/cluster.h"
#include "evidence/report.h"

/* Places in one of the lists of a cluster. */
struct rp_indexes {
	RP_LIST(uint32_t);
};

/* Another place that explains a fault about as well. */
struct rp_alternative {
	struct rp_phrase summary;
	struct rp_link link;
	uint32_t router; /* or RP_NO_INDEX */
};

struct rp_cluster_finding {
	struct rp_finding is;
	uint32_t host, nic, router;		     /* each may be RP_NO_INDEX */
	const struct rp_cluster_fault *fault;	     /* NULL for a fault of a host or of a WRITE */
	const struct rp_cluster_fault *return_fault; /* of the same cable; or NULL */

	struct rp_indexes hosts, nics; /* all that have it; @host and @nic are the first */
	struct rp_indexes links;       /* all that is.link and is.return_link span */
	RP_LIST(struct rp_alternative) alternatives;
	bool has_compared_sizes; /* otherwise is.depends_on_size means nothing */
};

#define RP_VALUE_TEXT_BYTES 64

/* Some NICs have another value than most on their rail. */
struct rp_difference {
	const char *setting; /* mtu, gid_index, firmware, pfc or trust */
	uint32_t rail;
	char usual[RP_VALUE_TEXT_BYTES], value[RP_SETTING_BYTES];
	uint32_t usual_nics;
	struct rp_indexes nics;
};

/* The topic of the notes that repeat the differences in words. */
#define RP_DIFFERENCE_TOPIC "difference"

/* All zeros is an empty one. */
struct rp_cluster_report {
	RP_LIST(struct rp_cluster_finding) findings; /* the most serious first */
	RP_LIST(struct rp_difference) differences;
	struct rp_report report;   /* the notes, and the verdict; it has no findings of its own */
	struct rp_hop_names names; /* those of the cluster, sorted by address */
	struct rp_cluster_fault total_loss; /* stands for all losses, if no RoCE passes at all */
};

void rp_cluster_finding_free(struct rp_cluster_finding *finding);
void rp_cluster_report_free(struct rp_cluster_report *report);

/* Copies the names, so that the functions below find each quickly. */
void rp_cluster_report_set_names(struct rp_cluster_report *report,
				 const struct rp_hop_names *names);

/* The name of @address, or else of any address of @router; or NULL. Either may be NULL. */
const char *rp_router_name(const struct rp_cluster_report *report,
			   const struct rp_cluster_router *router, const struct rp_gid *address);

/* These are for people, and safe to print: "n12" or "rank 11", and "n12 mlx5_0". */
struct rp_phrase rp_host_label(const struct rp_cluster *cluster, uint32_t host);
struct rp_phrase rp_nic_label(const struct rp_cluster *cluster, uint32_t nic);

/* Its name, or else its first address, or else words. */
struct rp_phrase rp_router_label(const struct rp_cluster *cluster,
				 const struct rp_cluster_report *report, uint32_t router);

/* A share as a percentage, such as "0.031%" or "12%". Only all is "100%". */
struct rp_phrase rp_share_text(double share);

struct rp_cluster_totals {
	uint32_t hosts, working_hosts, probed_nics;
	uint32_t tried_writes, working_writes; /* in NICs */
	struct rp_counts probes;
};

struct rp_cluster_totals rp_cluster_totals(const struct rp_cluster *cluster);
