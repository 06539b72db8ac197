/*
 * The successors of a RoCE packet are the frames after it that repeat its length and its headers up
 * to the PSN, have the next PSNs without AckReq, and are intact. Most packets of a stream are
 * such, and need neither the parser nor any check that the first one has passed.
 */
#pragma once

#include "wire/packet.h"

struct rp_frame_ref {
	const uint8_t *at;
	uint32_t bytes;
};

/* How many of the @count frames after frames[0] are its successors. @first is its parse. */
unsigned int rp_count_successors(const struct rp_packet *first, const struct rp_frame_ref *frames,
				 unsigned int count);
