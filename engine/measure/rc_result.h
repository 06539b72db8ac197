/* The part of a result that the RoCE loops fill in alike. Private to measure/. */
#pragma once

#include "measure/lane.h"

/* Adds up the lane's transfers. */
void rp_rc_result_collect(struct rp_lane *lane);

/* The messages that the lane's QPs have begun, and of those the ones that are complete. */
struct rp_rc_progress {
	uint64_t started, completed;
};

struct rp_rc_progress rp_rc_progress(const struct rp_lane *lane);
