#include "cmd/outcome.h"

#include "base/stop.h"
#include "render/json.h"
#include "render/text.h"
#include "verdict/judge.h"

static FILE *progress_stream(const struct options *opt)
{
	FILE *nowhere;

	if (opt->output.json)
		return stderr;
	if (!options_perftest_layout(opt))
		return stdout;
	if (opt->output.verbose)
		return stderr;
	nowhere = fopen("/dev/null", "we");
	return nowhere ? nowhere : stderr;
}

void outcome_begin(struct outcome *outcome, const struct command *command,
		   const struct options *opt)
{
	outcome->opt = opt;
	outcome->progress = progress_stream(opt);
	outcome->document = json_document(command->name);
	outcome->evidence.loopback = opt->port.loopback;
}

static void complete_document(struct outcome *outcome)
{
	if (!outcome->evidence.crafts_headers)
		json_add_arrivals(outcome->document, &outcome->evidence.cm);
	json_add_counters(outcome->document, &outcome->evidence.counters);
	json_add_report(outcome->document, &outcome->report, outcome->gives_verdict);
}

static void print_text(const struct outcome *outcome)
{
	const struct options *opt = outcome->opt;

	if (!outcome->evidence.crafts_headers)
		text_arrivals(outcome->progress, &outcome->evidence.cm, opt->command == LAT);
	if (!options_perftest_layout(opt)) {
		text_report(stdout, &outcome->report, outcome->gives_verdict);
		return;
	}
	/* A script that reads both streams should find a healthy run as perftest prints it. */
	if (opt->output.verbose || outcome->evidence.stream.unanswered)
		text_notes(stderr, &outcome->report);
	text_findings(stderr, &outcome->report, outcome->gives_verdict);
}

static enum status exit_status(const struct outcome *outcome, enum status status)
{
	const struct rp_report *report = &outcome->report;

	if (status == STATUS_CANNOT_RUN || status == STATUS_FINDING)
		return status;
	if (report->findings.count)
		return STATUS_FINDING;
	if (status == STATUS_UNDETERMINED)
		return status;
	if (outcome->gives_verdict && report->verdict.cause != RP_CAUSE_OK)
		return STATUS_UNDETERMINED;
	return STATUS_OK;
}

static enum status judge_and_print(struct outcome *outcome, enum status status)
{
	struct rp_evidence *evidence = &outcome->evidence;

	evidence->interrupted = rp_stop_requested();
	rp_judge(evidence, &outcome->report);
	if (evidence->operation.outcome == RP_OPERATION_TIMED_OUT &&
	    !outcome->report.findings.count)
		outcome->gives_verdict = true;
	if (outcome->show_results)
		outcome->show_results(outcome);
	complete_document(outcome);
	if (outcome->opt->output.json)
		json_emit(json_incref(outcome->document));
	else
		print_text(outcome);
	if (outcome->save_results)
		outcome->save_results(outcome);
	if (outcome->report.is_incomplete)
		rp_error_set(&outcome->late_error, "The report is incomplete, because memory ran "
						   "out. Free some, and run this again.");
	if (outcome->late_error.text[0])
		return refuse_with(&outcome->late_error);
	return exit_status(outcome, status);
}

enum status outcome_finish(struct outcome *outcome, enum status status)
{
	if (outcome->err.text[0])
		status = refuse_with(&outcome->err);
	else
		status = judge_and_print(outcome, status);
	json_decref(outcome->document);
	rp_report_free(&outcome->report);
	return status;
}
