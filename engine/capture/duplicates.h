/*
 * Frames that a capture has twice: from a mirror of both directions of a switch, or from two
 * interfaces. A resend can be the same bit for bit, so it also goes by when and where the two were
 * seen. Private to capture/.
 */
#pragma once

#include "capture/flow_state.h"

#define RP_RECENT_FRAMES (1 << 16)

/* All zeros is an empty one. */
struct rp_duplicates {
	struct rp_recent_frame {
		uint64_t fingerprint, frame, time_ns;
		struct rp_vantage {
			uint16_t id, seen; /* how often the frame came by there */
		} vantages[4];
		uint16_t sent; /* the most of those */
		uint32_t interface;
		bool doubled; /* a mirror has had its one copy of the latest */
	} recent[RP_RECENT_FRAMES];
	uint64_t unsuspected; /* frames in a row */
};

/* True if @frame, of flow @s, is a copy. If not, it is remembered. */
bool rp_duplicates_take(struct rp_duplicates *duplicates, const struct rp_flow_state *s,
			const struct rp_frame *frame);

/* Brings the slots in use into this core's cache, if they are few. */
void rp_duplicates_warm(const struct rp_duplicates *duplicates);
