/* Which of the user's limits were met. */
#include <inttypes.h>
#include <math.h>

#include "render/json.h"
#include "render/results.h"
#include "render/text.h"

static struct rp_phrase regression_phrase(const struct threshold *threshold)
{
	const char *label = threshold->figure->label;

	if (!threshold->is_measured)
		return rp_phrase("%s could not be compared", label);
	return rp_phrase("%s is %.1f %% %s", label, fabs(threshold->measured),
			 threshold->measured > 0 ? "worse" : "better");
}

static void print_threshold(FILE *out, const struct results *all, const struct threshold *threshold)
{
	struct rp_phrase value = rp_phrase("not measured"), size = { 0 }, repeats = { 0 };

	if (threshold->figure)
		value = regression_phrase(threshold);
	else if (threshold->is_measured)
		value = rp_phrase("%.6g %s", threshold->measured, threshold->unit);
	if (all->count)
		size = rp_phrase(" at %u bytes", threshold->bytes);
	if (threshold->misses > 1)
		repeats = rp_phrase(", the worst of %" PRIu64 " misses", threshold->misses);
	text_line(out, threshold->misses ? "FAILED" : "Passed", "--%s %g %s: %s%s%s",
		  threshold->name, threshold->limit, threshold->unit, value.s, size.s, repeats.s);
}

/* In perftest's layout, only misses are printed, and they go to stderr. */
static void print_like_perftest(const struct results *all, const struct threshold *threshold)
{
	if (!threshold->misses)
		return;
	if (!strcmp(threshold->name, "limit_bw"))
		fprintf(stderr, "Error: BW result is below bw limit\n");
	else
		print_threshold(stderr, all, threshold);
}

void thresholds_print(const struct results *all)
{
	FILE *out = options_perftest_layout(all->opt) ? stderr : stdout;

	comparison_print(out, &all->comparison);
	if (all->comparison.sizes.count && all->thresholds.count)
		fputc('\n', out);
	RP_EACH(threshold, all->thresholds) {
		if (options_perftest_layout(all->opt))
			print_like_perftest(all, threshold);
		else
			print_threshold(stdout, all, threshold);
	}
}

json_t *thresholds_json(const struct results *all)
{
	json_t *array = json_array();

	RP_EACH(threshold, all->thresholds) {
		json_t *measured = json_null();
		const char *figure = threshold->figure ? threshold->figure->key : NULL;

		if (threshold->is_measured)
			measured = json_real(threshold->measured);
		json_array_append_new(array,
				      json_pack("{ss so ss sf so sb ss*}", "name", threshold->name,
						"bytes", json_count(threshold->bytes), "unit",
						threshold->unit, "limit", threshold->limit,
						"measured", measured, "met", threshold->misses == 0,
						"figure", figure));
	}
	return array;
}
