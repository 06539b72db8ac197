/* Reads a saved result of lat or bw, and says why a file cannot serve as a baseline. */
#include <stdlib.h>
#include <string.h>

#include "render/baseline.h"
#include "render/saved_json.h"
#include "render/schema.h"

#define SIZES_MAX 64

/* Every value that the file has for one size. */
struct values {
	RP_LIST(double) of[FIGURE_COUNT];
};

struct reading {
	struct baseline *baseline;
	const char *name, *command;
	struct rp_phrase save_again;
	struct rp_error *err;
	struct values values[SIZES_MAX];
};

const struct figures *baseline_of_size(const struct baseline *baseline, uint32_t bytes)
{
	RP_EACH(figures, baseline->sizes)
		if (figures->bytes == bytes)
			return figures;
	return NULL;
}

const char *baseline_first_cause(const struct baseline *baseline)
{
	const json_t *first = json_array_get(json_object_get(baseline->document, "findings"), 0);

	return json_string_value(json_object_get(first, "cause"));
}

bool baseline_has_note(const struct baseline *baseline, const char *topic)
{
	const json_t *note;
	size_t index;

	json_array_foreach(json_object_get(baseline->document, "notes"), index, note) {
		const char *its_topic = json_string_value(json_object_get(note, "topic"));

		if (its_topic && !strcmp(its_topic, topic))
			return true;
	}
	return false;
}

static int check_format(const struct reading *r)
{
	const json_t *document = r->baseline->document;
	const char *command = json_string_value(json_object_get(document, "command"));
	double schema = json_number_value(json_object_get(document, "schema"));

	if (!command || schema < 1)
		return rp_fail(r->err, EINVAL,
			       "%s is not a result of rdmapkt, which is an object with a 'command' "
			       "and a number as its 'schema'. %s",
			       r->name, r->save_again.s);
	if (schema > JSON_SCHEMA)
		return rp_fail(
			r->err, EINVAL,
			"%s has schema %g, and this rdmapkt reads only schema %d. Use a newer "
			"rdmapkt.",
			r->name, schema, JSON_SCHEMA);
	if (strcmp(command, r->command) != 0)
		return rp_fail(r->err, EINVAL, "%s is a result of '%.40s', and not of %s. %s",
			       r->name, rp_phrase_quote(command).s, r->command, r->save_again.s);
	if (!json_is_array(json_object_get(document, "results")))
		return rp_fail(r->err, EINVAL, "%s has no list of 'results'. %s", r->name,
			       r->save_again.s);
	return 0;
}

static int fail_for_memory(const struct reading *r)
{
	return rp_fail(r->err, ENOMEM,
		       "There is not enough memory to read %s. Free some and try again.", r->name);
}

static int keep_values(const struct reading *r, struct values *values,
		       const struct figures *figures)
{
	for (unsigned int i = 0; i < FIGURE_COUNT; i++) {
		double *kept;

		if (!figures->of[i].is_known)
			continue;
		kept = rp_list_add(&values->of[i]);
		if (!kept)
			return fail_for_memory(r);
		*kept = figures->of[i].value;
	}
	return 0;
}

static int keep(struct reading *r, const struct figures *figures)
{
	struct baseline *baseline = r->baseline;
	size_t index = 0;

	while (index < baseline->sizes.count && baseline->sizes.at[index].bytes != figures->bytes)
		index++;
	if (index == SIZES_MAX)
		return rp_fail(r->err, EINVAL, "%s has more than %d sizes, which no run has. %s",
			       r->name, SIZES_MAX, r->save_again.s);
	if (index < baseline->sizes.count)
		baseline->sizes.at[index].results++;
	else if (rp_list_add(&baseline->sizes))
		baseline->sizes.at[index] = *figures;
	else
		return fail_for_memory(r);
	return keep_values(r, &r->values[index], figures);
}

/* It is that of a warm-up, or the rest of an interval that Ctrl-C has ended. */
static bool is_last_result_unfit(const struct baseline *baseline, const struct figures *last)
{
	if (baseline_has_note(baseline, "margin"))
		return true;
	return baseline_has_note(baseline, "interrupted") &&
	       baseline_of_size(baseline, last->bytes);
}

static int read_results(struct reading *r)
{
	const json_t *results = json_object_get(r->baseline->document, "results");
	const json_t *result;
	size_t index;

	json_array_foreach(results, index, result) {
		struct figures figures;
		const char *wrong = figures_read(result, !strcmp(r->command, "lat"), &figures);

		if (wrong)
			return rp_fail(r->err, EINVAL,
				       "%s has no valid value for '%s' in results[%zu]. %s",
				       r->name, wrong, index, r->save_again.s);
		if (index + 1 == json_array_size(results) &&
		    is_last_result_unfit(r->baseline, &figures))
			break;
		if (keep(r, &figures))
			return -EINVAL;
	}
	return 0;
}

static int by_value(const void *a, const void *b)
{
	double first = *(const double *)a, second = *(const double *)b;

	return (first > second) - (first < second);
}

static struct figure_value median(double *values, size_t count)
{
	if (!count)
		return (struct figure_value){ 0 };
	qsort(values, count, sizeof(*values), by_value);
	return (struct figure_value){ true, (values[(count - 1) / 2] + values[count / 2]) / 2 };
}

/* It frees the values too. */
static void take_medians(struct reading *r)
{
	for (size_t size = 0; size < r->baseline->sizes.count; size++) {
		struct values *values = &r->values[size];

		for (unsigned int i = 0; i < FIGURE_COUNT; i++) {
			r->baseline->sizes.at[size].of[i] =
				median(values->of[i].at, values->of[i].count);
			rp_list_free(&values->of[i].any);
		}
	}
}

static bool has_a_judged_figure(const struct baseline *baseline)
{
	RP_EACH(figures, baseline->sizes) {
		for (unsigned int i = 0; i < FIGURE_COUNT; i++) {
			struct figure_pair pair = figures_pair(figures, figures, i);

			if (pair.is_judged && pair.change.is_known)
				return true;
		}
	}
	return false;
}

static int refuse_as_unmeasured(const struct reading *r)
{
	const char *cause = baseline_first_cause(r->baseline);
	struct rp_phrase reason = rp_phrase("its run measured nothing");

	if (cause)
		reason = rp_phrase("its run failed with '%.40s'", rp_phrase_quote(cause).s);
	else if (baseline_has_note(r->baseline, "interrupted"))
		reason = rp_phrase("its run was stopped too early");
	else if (baseline_has_note(r->baseline, "no-lossless-rate"))
		reason = rp_phrase("its search found no lossless rate");
	return rp_fail(
		r->err, EINVAL,
		"%s has no figures to compare with, because %s. Use the result of a run that "
		"worked.",
		r->name, reason.s);
}

static int check_figures(const struct reading *r, bool searches)
{
	bool has_searched;

	if (!has_a_judged_figure(r->baseline))
		return refuse_as_unmeasured(r);
	has_searched = r->baseline->sizes.at[0].parts & RP_BIT(PART_SEARCH);
	if (has_searched && !searches)
		return rp_fail(r->err, EINVAL,
			       "%s has the lossless rate of 'bw --search', which this run does not "
			       "measure. Add --search.",
			       r->name);
	if (searches && !has_searched)
		return rp_fail(
			r->err, EINVAL,
			"%s has no lossless rate, because it was made without --search. Leave "
			"out --search, or save a result with it.",
			r->name);
	return 0;
}

int baseline_load(struct baseline *baseline, const char *path, const char *command, bool searches,
		  struct rp_error *err)
{
	struct reading r = {
		.baseline = baseline,
		.name = baseline->name.s,
		.command = command,
		.save_again = rp_phrase("Save a result with 'rdmapkt %s --json > FILE'.", command),
		.err = err,
	};
	const struct saved_advice advice = {
		.option = "--baseline",
		.save_again = r.save_again.s,
		.if_empty = "Its run could not start, or '>' or tee has emptied it.",
		.if_mixed = "Leave out stderr.",
		.repeat = "repeat its run",
	};
	int result;

	baseline->name = saved_json_name(path);
	baseline->document = saved_json_load(path, &advice, err);
	if (!baseline->document || check_format(&r))
		return -EINVAL;
	if (saved_json_tidy(baseline->document, r.name, &advice, err))
		return -EINVAL;
	result = read_results(&r);
	take_medians(&r);
	json_object_del(baseline->document, "results");
	if (result)
		return result;
	return check_figures(&r, searches);
}
