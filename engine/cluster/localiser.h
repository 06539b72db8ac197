/*
 * Finds the smallest set of sites that explains the losses of some flows. A site is anything that
 * flows cross, such as a link. It knows nothing else of the fabric.
 */
#pragma once

#include "evidence/cluster.h"

#define RP_FLOW_SITES_MAX (4 * RP_CLUSTER_HOPS_MAX)
#define RP_CULPRITS_MAX	  256

struct rp_losses {
	uint32_t flow_count, site_count;
	uint32_t first_large_site; /* from here on they are switches, and count as two links */
	const struct rp_flow_counts *counts; /* of each flow */

	/* Stores the sites at which that flow may have lost its probes, each once. */
	unsigned int (*sites_of)(const void *context, uint32_t flow,
				 uint32_t sites[RP_FLOW_SITES_MAX]);
	const void *context;

	double background; /* the loss of a flow that crosses no fault */
	double least_rate; /* that makes a site a culprit */
	double penalty;	   /* the gain in log-likelihood that a link must bring */
	bool finds_rivals; /* and tries each culprit against them, which takes longer */
};

struct rp_culprit {
	uint32_t site;
	double rate;
	bool is_compared; /* with its rivals */
	uint32_t rivals[RP_RIVALS_MAX];
	unsigned int rival_count;
};

struct rp_culprits {
	struct rp_culprit at[RP_CULPRITS_MAX];
	unsigned int count;
};

/* False without memory. */
bool rp_localise(const struct rp_losses *losses, struct rp_culprits *culprits);
