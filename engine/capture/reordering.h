/*
 * Reordering draws the same NAKs and resends as loss. This finds those that it explains, and takes
 * them out of a flow's losses. Private to capture/.
 */
#pragma once

#include "capture/flow_state.h"

/* Only a flow that has been out of order gets a record. All zeros is an empty list. */
struct rp_reorderings {
	struct rp_reordering *first;
	uint32_t count;
};

/* @frame is a request or an answer that the flow of @frame->requester has just taken. */
void rp_reorderings_take(struct rp_reorderings *all, const struct rp_frame *frame);

/* Call this after rp_flow_state_finish() for every flow. */
void rp_reorderings_finish(struct rp_reorderings *all);

void rp_reorderings_free(struct rp_reorderings *all);

/* False for nearly every frame of a healthy capture, which then needs no more work. */
static inline bool rp_reorderings_want(const struct rp_frame *frame)
{
	if (!frame->requester)
		return false;
	return rp_flow_state_of(frame->requester)->recovery->reordering || frame->marks ||
	       frame->skipped || rp_frame_answer(frame) == RP_NAK_SEQUENCE;
}
