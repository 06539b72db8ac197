/* Sorts numbered frames into new, reordered and duplicate, in fixed memory. */
#pragma once

#include "base/util.h"

#define RP_SEQUENCE_WINDOW 4096 /* further back than this, a duplicate passes for reordered */

struct rp_sequence {
	uint64_t next;	   /* one more than the highest number seen */
	uint64_t received; /* without duplicates */
	uint64_t reordered, duplicated;
	uint64_t missing[RP_SEQUENCE_WINDOW / 64];
};

bool rp_sequence_take_unexpected(struct rp_sequence *sequence, uint32_t number);

/* Counts the frame whose number ends in these 32 bits. False for a duplicate. */
static inline bool rp_sequence_take(struct rp_sequence *sequence, uint32_t number)
{
	if (rp_unlikely(number != (uint32_t)sequence->next))
		return rp_sequence_take_unexpected(sequence, number);
	sequence->missing[number % RP_SEQUENCE_WINDOW / 64] &= ~(UINT64_C(1) << number % 64);
	sequence->next++;
	sequence->received++;
	return true;
}
