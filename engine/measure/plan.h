/* What one run is asked to do. */
#pragma once

#include "base/util.h"

/* A run ends with its count or its duration, whichever comes first. */
struct rp_plan {
	uint32_t bytes;	      /* a raw frame with its FCS, or a message */
	uint64_t count;	      /* for each QP or raw queue. RP_NEVER: no limit */
	uint64_t duration_ns; /* RP_NEVER: no limit */
	bool counted;	      /* false for a warm-up or a margin */
	double rate;	      /* frames or messages a second, for each. 0: as fast as it can */
	uint32_t burst;	      /* how many of them go together */
	uint32_t batch;	      /* the most frames that go to the driver in one call */
	bool open_loop;
	bool both_ways;
	bool keeps_spacing; /* after a stall, it does not catch up in a burst */

	/* For a search. */
	bool is_trial;		   /* loss is expected, and some round trips are timed */
	struct rp_maybe most_lost; /* it ends soon after more were lost or resent */

	/* For latency. */
	uint64_t gap_ns;	    /* from an answer to the next probe */
	uint64_t timeout_ns;	    /* after which a raw probe is given up */
	uint32_t reply_every;	    /* of raw frames, only each such one is a probe */
	const struct rp_plan *load; /* that the last lane runs meanwhile; NULL for none */
};

static inline uint64_t rp_plan_end(const struct rp_plan *plan, uint64_t start_ns)
{
	if (plan->duration_ns == RP_NEVER)
		return RP_NEVER;
	return start_ns + plan->duration_ns;
}

/* How many to send at most. At a fixed rate, no burst begins whose interval the run would cut. */
static inline uint64_t rp_plan_limit(const struct rp_plan *plan)
{
	double bursts = (double)plan->duration_ns * plan->rate / ((double)RP_SECOND * plan->burst);

	if (plan->rate == 0 || plan->duration_ns == RP_NEVER || bursts > 0x1p40)
		return plan->count;
	return rp_min(plan->count, rp_max((uint64_t)(bursts + 1e-6), 1) * plan->burst);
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

/* By how much the schedule must move, if number @index is still unsent at @elapsed_ns of it. */
static inline uint64_t rp_plan_slip(const struct rp_plan *plan, uint64_t index, uint64_t elapsed_ns)
{
	const uint64_t slack_ns = 20 * RP_US;

	if (!plan->keeps_spacing || plan->rate == 0)
		return 0;
	return rp_excess(elapsed_ns, rp_max(rp_plan_schedule(plan, index) + slack_ns,
					    rp_plan_schedule(plan, index + plan->burst)));
}

/*
 * How long a run of @sent must last. At a fixed rate, N frames take N intervals, though the last
 * one leaves an interval earlier.
 */
static inline uint64_t rp_plan_span(const struct rp_plan *plan, uint64_t sent)
{
	if (plan->rate == 0)
		return 0;
	return rp_min(plan->duration_ns, (uint64_t)((double)sent * (double)RP_SECOND / plan->rate));
}
