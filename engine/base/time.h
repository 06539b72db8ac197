/* The system's clocks. Poll loops read the cycle counter instead, with rp_now(). */
#pragma once

#include <time.h>

#include "base/util.h"

static inline uint64_t rp_time_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * RP_SECOND + (uint64_t)now.tv_nsec;
}
