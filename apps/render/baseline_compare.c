/* How the figures have changed, and which of them did worst. */
#include "render/baseline.h"

#define SMALLEST_BASE 1e-12 /* of which a change is given in percent */

static bool is_judged(const struct figure_pair *pair, bool are_both_uncounted)
{
	switch (pair->figure->use) {
	case USE_JUDGED:
		return !are_both_uncounted;
	case USE_JUDGED_IF_MEASURED:
		return pair->now.is_known && (pair->now.value > 0 || pair->before.value > 0);
	case USE_JUDGED_IF_UNCOUNTED:
		return are_both_uncounted;
	default:
		return false;
	}
}

static bool is_shown(const struct figure_pair *pair)
{
	if (pair->is_judged)
		return true;
	if (pair->figure->use == USE_SHOWN_IF_BOTH)
		return pair->before.is_known && pair->now.is_known;
	return pair->now.is_known;
}

struct figure_pair figures_pair(const struct figures *before, const struct figures *now,
				unsigned int index)
{
	struct figure_pair pair = { .figure = &figure_specs[index], .now = now->of[index] };

	if (!(now->parts & RP_BIT(pair.figure->part)))
		return pair;
	if (before)
		pair.before = before->of[index];
	if (pair.before.is_known && pair.now.is_known && pair.before.value >= SMALLEST_BASE) {
		pair.change.is_known = true;
		pair.change.value = 100 * (pair.now.value - pair.before.value) / pair.before.value;
	}
	pair.is_judged = is_judged(&pair, before && before->is_uncounted && now->is_uncounted);
	pair.is_shown = is_shown(&pair);
	return pair;
}

static struct regression worst_regression(const struct figures *before, const struct figures *now)
{
	struct regression worst = { 0 };

	for (unsigned int i = 0; i < FIGURE_COUNT; i++) {
		struct figure_pair pair = figures_pair(before, now, i);
		double percent = pair.change.value;

		if (!pair.is_judged)
			continue;
		if (!pair.change.is_known)
			return (struct regression){ .figure = pair.figure };
		if (figure_is_a_rate(pair.figure))
			percent = -percent;
		if (!worst.is_known || percent > worst.percent)
			worst = (struct regression){ pair.figure, true, percent };
	}
	return worst;
}

static bool is_worse(const struct figure_spec *figure, struct figure_value value,
		     struct figure_value other)
{
	if (!value.is_known || !other.is_known)
		return value.is_known;
	if (figure_is_a_rate(figure))
		return value.value < other.value;
	return value.value > other.value;
}

static struct figures *find_size(const struct comparison *comparison, uint32_t bytes)
{
	RP_EACH(figures, comparison->sizes)
		if (figures->bytes == bytes)
			return figures;
	return NULL;
}

bool comparison_has_size(const struct comparison *comparison, uint32_t bytes)
{
	return find_size(comparison, bytes);
}

/* An endless run must not grow, so it keeps only the worst value of each figure. */
static void keep_worst(struct figures *kept, const struct figures *now)
{
	kept->results++;
	for (unsigned int i = 0; i < FIGURE_COUNT; i++)
		if (is_worse(&figure_specs[i], now->of[i], kept->of[i]))
			kept->of[i] = now->of[i];
}

static void keep_first(struct comparison *comparison, const struct figures *now)
{
	struct figures *kept = rp_list_add(&comparison->sizes);

	if (kept)
		*kept = *now;
	else
		comparison->is_incomplete = true;
}

struct regression comparison_add(struct comparison *comparison, const struct figures *now)
{
	struct figures *kept = find_size(comparison, now->bytes);

	if (kept)
		keep_worst(kept, now);
	else
		keep_first(comparison, now);
	return worst_regression(baseline_of_size(&comparison->baseline, now->bytes), now);
}

void comparison_free(struct comparison *comparison)
{
	RP_EACH(difference, comparison->settings) {
		json_decref(difference->before);
		json_decref(difference->now);
	}
	rp_list_free(&comparison->settings.any);
	rp_list_free(&comparison->sizes.any);
	rp_list_free(&comparison->baseline.sizes.any);
	json_decref(comparison->baseline.document);
}
