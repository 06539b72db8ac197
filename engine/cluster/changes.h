/* Finds the turn at which the loss of some flows has changed. It knows nothing of the fabric. */
#pragma once

#include "evidence/cluster.h"

#define RP_CHANGE_EVIDENCE 12.0 /* a gain that chance does not give */

struct rp_change {
	size_t at;   /* the first turn with probes after it */
	double gain; /* in log-likelihood, from two loss rates in place of one; 0 without a change
		      */
};

struct rp_changes {
	struct rp_change rise, fall; /* the clearest of each */
};

struct rp_changes rp_find_changes(const struct rp_flow_counts *turns, size_t count);
