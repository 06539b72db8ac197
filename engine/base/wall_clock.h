/* Notices steps of the wall clock. The kernel stamps arrivals by that clock alone. */
#pragma once

#include "base/util.h"

/* All zeros is one that has not been read. */
struct rp_wall_clock {
	bool is_read;
	int64_t least_lead_ns, most_lead_ns; /* of CLOCK_REALTIME over CLOCK_MONOTONIC */
	uint64_t stepped_ns; /* when a step was last noticed, by CLOCK_MONOTONIC; or 0 */
};

/* Reads the clocks. True if a step has been noticed since @since_ns, by CLOCK_MONOTONIC. */
bool rp_wall_clock_has_stepped(struct rp_wall_clock *clock, uint64_t since_ns);
