/* A NIC's own clock, and the reasons for which a run may have no timestamps from it. */
#pragma once

#include "base/util.h"

struct rp_nic_clock {
	uint64_t khz;
	uint64_t mask; /* of the bits that count; it wraps to 0 after this value */
};

enum rp_timestamps_status {
	RP_TIMESTAMPS_UNWANTED,
	RP_TIMESTAMPS_ON,
	RP_TIMESTAMPS_NO_SNIFFER, /* the port is not a ConnectX */
	RP_TIMESTAMPS_BUSY,
	RP_TIMESTAMPS_MEMLOCK,
	RP_TIMESTAMPS_REFUSED, /* the sniffer was */
	RP_TIMESTAMPS_NOT_OFFERED,
	RP_TIMESTAMPS_NO_RATE,
};

static inline double rp_nic_clock_ns(struct rp_nic_clock clock, uint64_t ticks)
{
	return (double)ticks * 1e6 / (double)clock.khz;
}

/* The result is right only if the clock has not gone all the way round in between. */
static inline double rp_nic_clock_between(struct rp_nic_clock clock, uint64_t from, uint64_t to)
{
	return rp_nic_clock_ns(clock, (to - from) & clock.mask);
}
