#include "base/wall_clock.h"

#include "base/time.h"

#define RESOLUTION_NS 2000

/* NTP slews both clocks alike, so only a step changes the lead of one over the other. */
bool rp_wall_clock_has_stepped(struct rp_wall_clock *clock, uint64_t since_ns)
{
	uint64_t before_ns = rp_time_ns(CLOCK_MONOTONIC);
	uint64_t wall_ns = rp_time_ns(CLOCK_REALTIME);
	uint64_t after_ns = rp_time_ns(CLOCK_MONOTONIC);
	int64_t least_ns = (int64_t)(wall_ns - after_ns) - RESOLUTION_NS;
	int64_t most_ns = (int64_t)(wall_ns - before_ns) + RESOLUTION_NS;

	if (clock->is_read && (least_ns > clock->most_lead_ns || most_ns < clock->least_lead_ns))
		clock->stepped_ns = after_ns;
	clock->is_read = true;
	clock->least_lead_ns = least_ns;
	clock->most_lead_ns = most_ns;
	return clock->stepped_ns && clock->stepped_ns >= since_ns;
}
