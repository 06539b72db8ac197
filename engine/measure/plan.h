/* What one run is asked to do, and what it found. */
#pragma once

#include "base/histogram.h"
#include "rc/requester.h"

/* A run ends with its count or its duration, whichever comes first. */
struct rp_plan {
	uint32_t bytes;	      /* a raw frame with its FCS, or a message */
	uint64_t count;	      /* RP_NEVER: no limit */
	uint64_t duration_ns; /* RP_NEVER: no limit */
	bool counted;	      /* false for a warm-up or a margin */
	double rate;	      /* frames or messages a second; 0: as fast as it can */
	uint32_t burst;	      /* how many of them go together, at that rate */
	uint64_t timeout_ns;  /* after which a raw probe is given up */
};

struct rp_result {
	uint32_t bytes;
	uint64_t sent;
	struct rp_maybe received; /* unset where nobody counted */
	uint64_t elapsed_ns;
	uint64_t tx_frames, tx_bytes; /* resends included, and with FCS */
	uint64_t rx_frames, rx_bytes;
	uint64_t payload_bytes; /* delivered; or sent, where nobody counted */
	struct rp_distribution rtt_ns;

	bool roce;
	struct rp_rc_counters rc;

	/* Raw frames between two rdmapkts. */
	bool tallied;
	uint64_t lost_forward, lost_reverse;
	uint64_t late, duplicated, reordered;
	uint64_t peer_rx_dropped;
};

static inline uint64_t rp_plan_end(const struct rp_plan *plan, uint64_t start_ns)
{
	return plan->duration_ns == RP_NEVER ? RP_NEVER : start_ns + plan->duration_ns;
}

/* How many should have been sent after @elapsed_ns. */
static inline uint64_t rp_plan_due(const struct rp_plan *plan, uint64_t elapsed_ns)
{
	uint64_t bursts;

	if (plan->rate == 0)
		return plan->count;
	bursts = (uint64_t)((double)elapsed_ns * plan->rate / ((double)RP_SECOND * plan->burst));
	return rp_min(plan->count, (bursts + 1) * plan->burst);
}

/* When, from the start, number @index is to be sent. Only for a plan with a rate. */
static inline uint64_t rp_plan_schedule(const struct rp_plan *plan, uint64_t index)
{
	return (uint64_t)((double)(index - index % plan->burst) * (double)RP_SECOND / plan->rate);
}

/* At a fixed rate, N frames take N intervals, though the last one leaves an interval earlier. */
static inline uint64_t rp_plan_elapsed(const struct rp_plan *plan, uint64_t sent, uint64_t taken_ns)
{
	if (plan->rate == 0)
		return taken_ns;
	return rp_max(taken_ns, (uint64_t)((double)sent * (double)RP_SECOND / plan->rate));
}

static inline uint64_t rp_result_lost(const struct rp_result *result)
{
	return result->sent - rp_min(result->sent, rp_or(result->received, result->sent));
}
