/* Counts what became of each frame. Private to transit/. */
#pragma once

#include "transit/window.h"

/* Both points have the frame. @number counts the matches, from 1. */
void rp_tally_match(const struct rp_held_frame *at_a, const struct rp_held_frame *at_b,
		    uint64_t number);

/* Only @point has it, although the other was capturing. @other is the window of that one. */
void rp_tally_unmatched(const struct rp_held_frame *frame, enum rp_point point,
			struct rp_window *other);

/* In conclusion.c, after the last frame: finds the order of the points on each route. */
void rp_transit_conclude(struct rp_transit *transit);

/* Clocks may differ by anything, so times wrap. */
static inline uint64_t rp_time_between(uint64_t a_ns, uint64_t b_ns)
{
	return rp_min(a_ns - b_ns, b_ns - a_ns);
}

static inline bool rp_time_is_after(uint64_t a_ns, uint64_t b_ns)
{
	return (int64_t)(a_ns - b_ns) > 0;
}
