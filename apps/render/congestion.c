/* The rate over time, and what congestion control did to it. */
#include <math.h>

#include "render/json.h"
#include "render/results.h"
#include "render/text.h"

#define COUNT_A_BIN    256 /* with fewer, a rate over time shows only the edges of bursts */
#define INTERVALS_MIN  4
#define TEXT_MESSAGES  64 /* with fewer, most intervals are empty */
#define TEXT_INTERVALS 16
#define JSON_INTERVALS 128

struct rate_over_time rate_over_time(const struct rp_result *result, unsigned int most)
{
	uint64_t wanted = rp_min(most, rp_max(result->sent / COUNT_A_BIN, INTERVALS_MIN));
	struct rp_series series = result->series;
	struct rate_over_time rates;

	while (result->elapsed_ns >> series.shift > wanted)
		rp_series_coarsen(&series);
	rates.interval_seconds = exp2(series.shift) / RP_SECOND;
	/* The last interval is only partly within the run. */
	rates.count = (unsigned int)(result->elapsed_ns >> series.shift);
	for (unsigned int i = 0; i < rates.count; i++)
		rates.per_second[i] = (double)series.bins[i] / rates.interval_seconds;
	return rates;
}

static double gbps_of(const struct rp_result *result, double per_second)
{
	return per_second * result->bytes * 8 / 1e9;
}

json_t *rate_over_time_json(const struct rp_result *result)
{
	struct rate_over_time rates;
	json_t *mpps, *gbps;

	if (!result->series.shift) /* a server keeps none */
		return json_null();
	rates = rate_over_time(result, JSON_INTERVALS);
	mpps = json_array();
	gbps = json_array();
	for (unsigned int i = 0; i < rates.count; i++) {
		json_array_append_new(mpps, json_real(rates.per_second[i] / 1e6));
		json_array_append_new(gbps, json_real(gbps_of(result, rates.per_second[i])));
	}
	return json_pack("{sf so so}", "interval_seconds", rates.interval_seconds, "mpps", mpps,
			 "gbps", gbps);
}

static void print_rate_over_time(const struct rp_result *result)
{
	struct rate_over_time rates = rate_over_time(result, TEXT_INTERVALS);
	struct rp_phrase list = { "" };

	for (unsigned int i = 0; i < rates.count; i++)
		rp_phrase_add(&list, "%.3g", gbps_of(result, rates.per_second[i]));
	if (rates.count && result->bytes && result->sent >= TEXT_MESSAGES)
		text_line(stdout, "Rate", "In steps of %s: %s Gb/s",
			  rp_phrase_time((uint64_t)(rates.interval_seconds * RP_SECOND)).s, list.s);
}

void congestion_print(const struct results *all)
{
	const struct rp_rc_counters *rc = &all->total.rc;
	const struct rp_distribution *delay = &all->cnp_delay_ns;

	if (rc->rate_cuts)
		text_line(stdout, "DCQCN",
			  "It cut the rate %s. The lowest rate of a QP was %.3g Gb/s.",
			  rp_phrase_count(rc->rate_cuts, "time").s, rc->lowest_rate * 8);
	if (rc->rate_cuts && all->count == 1)
		print_rate_over_time(all->first);
	if (delay->samples)
		text_line(stdout, "CNP delay",
			  "After the run, a CE mark of ours drew its CNP in %s. That is the median "
			  "of "
			  "%s, which took %s to %s.",
			  rp_phrase_time(delay->p50).s, rp_phrase_count(delay->samples, "mark").s,
			  rp_phrase_time(delay->min).s, rp_phrase_time(delay->max).s);
}
