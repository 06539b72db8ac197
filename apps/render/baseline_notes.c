/* The reasons to doubt a comparison. */
#include <inttypes.h>

#include "render/baseline.h"

static void note_settings(const struct comparison *comparison, struct rp_report *report)
{
	struct rp_phrase different = { "" }, unrecorded = { "" };

	RP_EACH(difference, comparison->settings) {
		bool is_in_use = !json_is_null(difference->now) && !json_is_false(difference->now);

		if (difference->before)
			rp_phrase_add(&different, "%s", difference->setting->label);
		else if (is_in_use)
			rp_phrase_add(&unrecorded, "%s", difference->setting->label);
	}
	if (different.s[0])
		rp_report_note(report, "baseline-differs",
			       "These settings differ from the baseline's, which may explain a "
			       "change: %s.",
			       different.s);
	if (unrecorded.s[0])
		rp_report_note(
			report, "baseline-lacks-settings",
			"The baseline does not record all its settings, so these and others may "
			"differ too: %s.",
			unrecorded.s);
}

static void note_sizes(const struct comparison *comparison, struct rp_report *report)
{
	struct rp_phrase only_now = { "" }, only_before = { "" };

	RP_EACH(now, comparison->sizes)
		if (!baseline_of_size(&comparison->baseline, now->bytes))
			rp_phrase_add(&only_now, "%" PRIu32, now->bytes);
	RP_EACH(before, comparison->baseline.sizes)
		if (!comparison_has_size(comparison, before->bytes))
			rp_phrase_add(&only_before, "%" PRIu32, before->bytes);
	if (only_now.s[0])
		rp_report_note(report, "baseline-sizes", "The baseline has no result for %s bytes.",
			       only_now.s);
	if (only_before.s[0])
		rp_report_note(report, "baseline-sizes",
			       "This run has no result for %s bytes, which the baseline has.",
			       only_before.s);
}

static void note_earlier_run(const struct baseline *baseline, struct rp_report *report)
{
	const char *cause = baseline_first_cause(baseline);

	if (cause)
		rp_report_note(
			report, "baseline-faulty",
			"The baseline's run had the finding '%.40s', so its figures may not be "
			"those of a healthy path.",
			cause);
	/* Ctrl-C is the only end that --run_infinitely has. */
	if (baseline_has_note(baseline, "interrupted") && baseline->sizes.at[0].results == 1)
		rp_report_note(
			report, "baseline-interrupted",
			"The baseline's run was stopped early, so it is shorter than its settings "
			"say.");
}

static void note_samples(const struct comparison *comparison, struct rp_report *report)
{
	RP_EACH(now, comparison->sizes) {
		const struct figures *before = baseline_of_size(&comparison->baseline, now->bytes);

		if (before && (before->has_few_samples || now->has_few_samples))
			rp_report_note(
				report, "baseline-few-samples",
				"One of the two runs has fewer than 100 samples, so its p99 is its "
				"slowest probe. Raise -n for a steady comparison.");
	}
}

void comparison_add_notes(const struct comparison *comparison, struct rp_report *report)
{
	note_settings(comparison, report);
	note_sizes(comparison, report);
	note_earlier_run(&comparison->baseline, report);
	note_samples(comparison, report);
	if (comparison->is_incomplete)
		report->is_incomplete = true;
}
