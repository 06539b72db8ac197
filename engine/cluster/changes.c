#include "cluster/changes.h"

#include <math.h>

static double term(uint64_t part, uint64_t whole)
{
	if (!part)
		return 0;
	return (double)part * log(rp_ratio(part, whole));
}

static double log_likelihood(struct rp_counts counts)
{
	return term(counts.lost, counts.sent) + term(counts.sent - counts.lost, counts.sent);
}

struct rp_changes rp_find_changes(const struct rp_flow_counts *turns, size_t count)
{
	struct rp_counts all = { 0 }, before = { 0 };
	struct rp_changes changes = { 0 };

	for (size_t i = 0; i < count; i++)
		rp_counts_add(&all, turns[i]);
	for (size_t at = 1; at < count; at++) {
		struct rp_change *change = &changes.fall;
		struct rp_counts after;
		double gain;

		rp_counts_add(&before, turns[at - 1]);
		if (!turns[at].sent)
			continue;
		after = (struct rp_counts){ all.sent - before.sent, all.lost - before.lost };
		gain = log_likelihood(before) + log_likelihood(after) - log_likelihood(all);
		if (rp_ratio(after.lost, after.sent) > rp_ratio(before.lost, before.sent))
			change = &changes.rise;
		if (gain > change->gain)
			*change = (struct rp_change){ at, gain };
	}
	return changes;
}
