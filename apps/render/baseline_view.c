/* A comparison as text and as JSON. */
#include <inttypes.h>
#include <math.h>

#include "base/utf8.h"
#include "render/baseline.h"
#include "render/table.h"
#include "render/text.h"

#define SMALLEST_CHANGE 0.05 /* in percent; less is printed as 0.0 */

static const char *const unit_names[] = {
	[UNIT_NS] = "ns",
	[UNIT_GBPS] = "Gb/s",
	[UNIT_MPPS] = "Mpps",
	[UNIT_PERCENT] = "%",
};

static struct rp_phrase value_phrase(const struct figure_spec *figure, struct figure_value value)
{
	if (!value.is_known)
		return rp_phrase("-");
	if (figure->unit == UNIT_NS)
		return rp_phrase_time((uint64_t)value.value);
	return rp_phrase("%.4g %s", value.value, unit_names[figure->unit]);
}

/* A share is mostly 0 before, so its change is a difference. */
static struct rp_phrase change_phrase(const struct figure_pair *pair)
{
	double difference = pair->now.value - pair->before.value;
	bool is_worse = figure_is_a_rate(pair->figure) ? difference < 0 : difference > 0;
	const char *word = is_worse ? "worse" : "better";
	bool is_a_share = pair->figure->unit == UNIT_PERCENT;

	if (!pair->before.is_known || !pair->now.is_known)
		return rp_phrase("-");
	if (is_a_share && fabs(difference) > 0)
		return rp_phrase("%+.3g points, %s", difference, word);
	if (!pair->change.is_known && fabs(difference) > 0)
		return rp_phrase("-");
	if (fabs(pair->change.value) < SMALLEST_CHANGE)
		return rp_phrase("none");
	return rp_phrase("%+.1f %%, %s", pair->change.value, word);
}

/* A sweep would fill several screens with every figure. */
static bool belongs_in_a_sweep(const struct figure_pair *pair)
{
	bool has_loss = pair->before.value > 0 || pair->now.value > 0;

	return pair->is_judged || (pair->figure->unit == UNIT_PERCENT && has_loss);
}

static void add_rows(struct table *table, const struct figures *before, const struct figures *now,
		     bool is_sweep)
{
	for (unsigned int i = 0; i < FIGURE_COUNT; i++) {
		struct figure_pair pair = figures_pair(before, now, i);

		if (!pair.is_shown || (is_sweep && !belongs_in_a_sweep(&pair)))
			continue;
		table_row(table, "%" PRIu32 "\t%s\t%s\t%s\t%s", now->bytes, pair.figure->label,
			  value_phrase(pair.figure, pair.before).s,
			  value_phrase(pair.figure, pair.now).s, change_phrase(&pair).s);
	}
}

static void print_table(FILE *out, struct table *table)
{
	if (table->lines.count)
		fputc('\n', out);
	table_print(table, out);
}

static void print_figures(FILE *out, const struct comparison *comparison)
{
	struct table table = { 0 };

	RP_EACH(now, comparison->sizes) {
		const struct figures *before = baseline_of_size(&comparison->baseline, now->bytes);

		if (!before)
			continue;
		if (!table.lines.count)
			table_row(&table, "bytes\tfigure\tbefore\tnow\tchange");
		add_rows(&table, before, now, comparison->sizes.count > 1);
	}
	print_table(out, &table);
}

static struct rp_phrase setting_phrase(const json_t *value)
{
	struct rp_phrase phrase = rp_phrase("?");

	if (json_is_string(value))
		phrase = rp_phrase("%.80s", json_string_value(value));
	else if (json_is_number(value))
		phrase = rp_phrase("%.12g", json_number_value(value));
	else if (json_is_boolean(value))
		phrase = rp_phrase("%s", json_is_true(value) ? "yes" : "no");
	else if (json_is_null(value))
		phrase = rp_phrase("-");
	rp_utf8_tidy(phrase.s); /* the cut may have split a character */
	return phrase;
}

static void print_settings(FILE *out, const struct comparison *comparison)
{
	struct table table = { 0 };

	RP_EACH(difference, comparison->settings) {
		if (!difference->before)
			continue;
		if (!table.lines.count)
			table_row(&table, "setting that differs\tbefore\tnow");
		table_row(&table, "%s\t%s\t%s", difference->setting->label,
			  setting_phrase(difference->before).s, setting_phrase(difference->now).s);
	}
	print_table(out, &table);
}

static void print_origin(FILE *out, const struct comparison *comparison)
{
	const struct baseline *baseline = &comparison->baseline;
	const json_t *started_at = json_object_get(baseline->document, "started_at");
	uint64_t results_before = baseline->sizes.at[0].results;
	uint64_t results_now = comparison->sizes.at[0].results;
	struct rp_phrase line = baseline->name;

	if (json_is_string(started_at))
		rp_phrase_add(&line, "measured at %s", setting_phrase(started_at).s);
	text_line(out, "Baseline", "%s", line.s);
	if (results_before > 1)
		text_line(out, "", "'before' is the median of its %" PRIu64 " intervals.",
			  results_before);
	if (results_now > 1)
		text_line(out, "", "'now' is the worst of %" PRIu64 " intervals.", results_now);
}

void comparison_print(FILE *out, const struct comparison *comparison)
{
	if (!comparison->sizes.count)
		return;
	fputc('\n', out);
	print_origin(out, comparison);
	print_figures(out, comparison);
	print_settings(out, comparison);
}

static json_t *value_json(struct figure_value value)
{
	return value.is_known ? json_real(value.value) : json_null();
}

static void add_figures(json_t *array, const struct figures *before, const struct figures *now)
{
	for (unsigned int i = 0; i < FIGURE_COUNT; i++) {
		struct figure_pair pair = figures_pair(before, now, i);

		if (!pair.is_shown)
			continue;
		json_array_append_new(array,
				      json_pack("{sI ss ss so so so sb}", "bytes",
						(json_int_t)now->bytes, "figure", pair.figure->key,
						"unit", unit_names[pair.figure->unit], "before",
						value_json(pair.before), "now",
						value_json(pair.now), "change_percent",
						value_json(pair.change), "judged", pair.is_judged));
	}
}

static void add_sizes(json_t *object, const struct comparison *comparison)
{
	json_t *figures = json_array(), *only_before = json_array(), *only_now = json_array();

	RP_EACH(now, comparison->sizes) {
		const struct figures *before = baseline_of_size(&comparison->baseline, now->bytes);

		if (before)
			add_figures(figures, before, now);
		else
			json_array_append_new(only_now, json_integer(now->bytes));
	}
	RP_EACH(before, comparison->baseline.sizes)
		if (!comparison_has_size(comparison, before->bytes))
			json_array_append_new(only_before, json_integer(before->bytes));
	json_object_set_new(object, "figures", figures);
	json_object_set_new(object, "sizes_only_before", only_before);
	json_object_set_new(object, "sizes_only_now", only_now);
}

static void add_settings(json_t *object, const struct comparison *comparison)
{
	json_t *differences = json_array(), *unrecorded = json_array();

	RP_EACH(difference, comparison->settings) {
		const char *path = difference->setting->path;

		if (difference->before)
			json_array_append_new(differences, json_pack("{ss sO sO}", "setting", path,
								     "before", difference->before,
								     "now", difference->now));
		else
			json_array_append_new(unrecorded, json_string(path));
	}
	json_object_set_new(object, "differences", differences);
	json_object_set_new(object, "unrecorded", unrecorded);
}

json_t *comparison_json(const struct comparison *comparison)
{
	const struct baseline *baseline = &comparison->baseline;
	const char *started_at =
		json_string_value(json_object_get(baseline->document, "started_at"));
	json_t *object = json_pack("{ss ss?}", "file", baseline->name.s, "started_at", started_at);

	add_sizes(object, comparison);
	add_settings(object, comparison);
	return object;
}
