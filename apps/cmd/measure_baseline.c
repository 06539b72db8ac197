/* --baseline: compares the results with those of an earlier run. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/stop.h"
#include "cmd/measurement.h"
#include "render/saved_json.h"

static bool is_same_file(const struct stat *first, const struct stat *second)
{
	return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static bool is_named_by(const struct stat *file, const char *path)
{
	struct stat other;

	return path && !stat(path, &other) && is_same_file(file, &other);
}

static bool is_stdout(const struct stat *file)
{
	struct stat out;

	return !fstat(STDOUT_FILENO, &out) && is_same_file(file, &out);
}

static const char *option_that_writes(const struct options *opt, const struct stat *file)
{
	if (is_named_by(file, opt->output.plot))
		return "--plot";
	if (is_named_by(file, opt->output.pcap))
		return "--pcap";
	if (opt->output.json_file && is_named_by(file, opt->output.json_path))
		return "--out_json_file";
	return NULL;
}

static int check_not_written(const struct options *opt, struct rp_error *err)
{
	const char *path = opt->limits.baseline, *option;
	struct rp_phrase name = saved_json_name(path);
	struct stat file;
	int failure = strcmp(path, "-") ? stat(path, &file) : fstat(STDIN_FILENO, &file);

	if (failure || !S_ISREG(file.st_mode))
		return 0;
	if (is_stdout(&file) && !file.st_size)
		return rp_fail(
			err, EINVAL,
			"%s is both the baseline and the output, so the shell emptied it before "
			"rdmapkt started. Restore it or measure it again, and give '>' another "
			"file.",
			name.s);
	option = is_stdout(&file) ? "The output" : option_that_writes(opt, &file);
	if (option)
		return rp_fail(
			err, EINVAL,
			"%s would be written into %s, which is the baseline. Name another file.",
			option, name.s);
	return 0;
}

enum status measurement_load_baseline(struct measurement *m)
{
	const struct options *opt = m->session.opt;
	struct rp_error *err = &m->session.outcome.err;

	if (!opt->limits.baseline)
		return STATUS_OK;
	if (check_not_written(opt, err))
		return STATUS_CANNOT_RUN;
	if (baseline_load(&m->results.comparison.baseline, opt->limits.baseline,
			  m->kind->command->name, opt->run.searches, err))
		return STATUS_CANNOT_RUN;
	return STATUS_OK;
}

void measurement_compare(struct measurement *m, const struct rp_result *result)
{
	const struct options *opt = m->session.opt;
	struct comparison *comparison = &m->results.comparison;
	bool is_rest_of_an_interval =
		rp_stop_requested() && comparison_has_size(comparison, result->bytes);
	struct figures now = { .bytes = result->bytes };
	json_t *object;

	if (!comparison->baseline.document || is_rest_of_an_interval)
		return;
	object = measurement_result_json(m, result);
	figures_read(object, opt->command == LAT, &now);
	json_decref(object);
	if (result->uncounted)
		memset(now.of, 0, sizeof(now.of));
	limits_check_regression(m, result->bytes, comparison_add(comparison, &now));
}

/* With -s, the user has chosen one size. A sweep must reach every size that the baseline has. */
static void fail_missing_sizes(struct measurement *m)
{
	const struct comparison *comparison = &m->results.comparison;
	const struct regression unknown = { 0 };

	if (!m->results.count) {
		limits_check_regression(m, 0, unknown);
		return;
	}
	if (!m->results.sweeps)
		return;
	RP_EACH(before, comparison->baseline.sizes)
		if (!comparison_has_size(comparison, before->bytes))
			limits_check_regression(m, before->bytes, unknown);
}

void measurement_end_comparison(struct measurement *m)
{
	struct comparison *comparison = &m->results.comparison;
	struct outcome *outcome = &m->session.outcome;

	if (!comparison->baseline.sizes.count || outcome->err.text[0])
		return;
	fail_missing_sizes(m);
	comparison_add_settings(comparison, outcome->document);
	json_object_set_new(outcome->document, "baseline", comparison_json(comparison));
	if (m->results.count)
		comparison_add_notes(comparison, &outcome->report);
}
