/*
 * A distribution of times in fixed memory. Below 2048 ns every nanosecond has a bucket; above,
 * each doubling has 1024, so a percentile is within 0.1%. The other figures are exact.
 */
#pragma once

#include "base/util.h"

#define RP_HISTOGRAM_STEP_BITS 10
#define RP_HISTOGRAM_TOP_BITS  40 /* 18 minutes; anything longer shares the last bucket */
#define RP_HISTOGRAM_BUCKETS                                                                       \
	((RP_HISTOGRAM_TOP_BITS - RP_HISTOGRAM_STEP_BITS + 1) << RP_HISTOGRAM_STEP_BITS)

struct rp_histogram {
	uint64_t count, min_ns, max_ns;
	__extension__ unsigned __int128 sum, sum_of_squares;
	uint64_t buckets[RP_HISTOGRAM_BUCKETS];

	/* If given room, it also keeps the first samples in their order. Not owned. */
	uint64_t *log;
	uint64_t log_room;
};

struct rp_distribution {
	uint64_t samples; /* without any, the rest is zero */
	uint64_t min, p50, p90, p99, p999, p9999, p99999, max;
	double mean, stdev;
};

/* Also touches every page, so that recording causes no page fault. */
void rp_histogram_clear(struct rp_histogram *histogram);

/* The smallest time that at least this share of the samples, 0 to 1, do not exceed. */
uint64_t rp_histogram_percentile(const struct rp_histogram *histogram, double share);

/* How many samples took longer than @ns, to the precision of a bucket. */
uint64_t rp_histogram_above(const struct rp_histogram *histogram, uint64_t ns);

struct rp_distribution rp_histogram_summary(const struct rp_histogram *histogram);

static inline unsigned int rp_histogram_bucket(uint64_t ns)
{
	uint64_t value = rp_min(ns, (UINT64_C(1) << RP_HISTOGRAM_TOP_BITS) - 1);
	unsigned int top_bit =
		63 - (unsigned int)__builtin_clzll(value | 1 << RP_HISTOGRAM_STEP_BITS);
	unsigned int shift = top_bit - RP_HISTOGRAM_STEP_BITS;

	return (shift << RP_HISTOGRAM_STEP_BITS) + (unsigned int)(value >> shift);
}

static inline void rp_histogram_add(struct rp_histogram *histogram, uint64_t ns)
{
	if (histogram->count < histogram->log_room)
		histogram->log[histogram->count] = ns;
	histogram->buckets[rp_histogram_bucket(ns)]++;
	histogram->count++;
	histogram->min_ns = rp_min(histogram->min_ns, ns);
	histogram->max_ns = rp_max(histogram->max_ns, ns);
	histogram->sum += ns;
	histogram->sum_of_squares += __extension__(unsigned __int128) ns * ns;
}
