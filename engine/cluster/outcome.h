/* What has become of the probes of one trial. */
#pragma once

#include "evidence/cluster.h"

#define RP_ROUTE_LINKS_MAX (RP_CLUSTER_HOPS_MAX + 1)

enum rp_purpose {
	RP_FIRST_PROBES, /* of a new flow, or the steady ones of a watch */
	RP_FRESH_PROBES, /* more of them, because of what the earlier ones showed */
	RP_SMALL_PROBES,
	RP_SIZE_PROBES, /* of a size between small and full */
};

/* A window holds millions of these. */
struct rp_outcome {
	uint32_t flow;
	uint32_t rtt_ns; /* or 0 */
	uint16_t payload_bytes;
	uint8_t purpose;
	uint8_t sent, lost;
	uint8_t unsent; /* that the sender's kernel refused */
	uint8_t dscp_changes, ecn_clearings;
};

struct rp_outcomes {
	RP_LIST(struct rp_outcome);
};

static inline bool rp_is_full_size(const struct rp_outcome *outcome)
{
	return outcome->purpose == RP_FIRST_PROBES || outcome->purpose == RP_FRESH_PROBES;
}
