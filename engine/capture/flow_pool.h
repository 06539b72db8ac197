/* The memory of a trace's flows. Private to capture/. */
#pragma once

#include "capture/flow_state.h"

/* All zeros is an empty one. */
struct rp_flow_pool {
	struct rp_flow_block *newest;
};

/* A flow of zeros, with its trouble and its recovery; NULL without memory. */
struct rp_flow_state *rp_flow_pool_take(struct rp_flow_pool *pool);

void rp_flow_pool_free(struct rp_flow_pool *pool);
