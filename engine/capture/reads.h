/* A READ uses one PSN for each of its responses. This finds new requests that take one of those. */
#pragma once

#include "capture/flow_state.h"

#define RP_READS_KEPT (1 << 14)

/* The latest READs of all flows, so that no flow needs room for its own. All zeros is empty. */
struct rp_read_log {
	uint64_t added;
	struct rp_logged_read {
		struct rp_sent_read read;
		int64_t end;	  /* the position of the next new request */
		uint64_t earlier; /* the number of the flow's READ before it; 0 for none */
	} entries[RP_READS_KEPT];
};

/* Takes each request. True if it is a new one, though a READ has used its PSN. */
bool rp_flow_state_follow_reads(struct rp_flow_state *s, struct rp_read_log *log,
				const struct rp_frame *frame, int64_t at);
