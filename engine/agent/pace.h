/* Even gaps between frames. All zeros allows one at once. */
#pragma once

#include "base/util.h"

#define RP_TIMER_SLACK_NS (200 * RP_US)

struct rp_pace {
	uint64_t gap_ns, next_ns;
};

/* A frame has left. The next makes up for a late timer, but not for a stall. */
static inline void rp_pace_advance(struct rp_pace *pace, uint64_t now_ns)
{
	uint64_t slack_ns = rp_max(pace->gap_ns / 2, RP_TIMER_SLACK_NS);

	pace->next_ns = rp_max(pace->next_ns, rp_excess(now_ns, slack_ns)) + pace->gap_ns;
}
