#include "render/analyze.h"

#include <stdlib.h>

#include "cmd/analyze.h"
#include "render/plot_file.h"

#define SHOWN 10

static uint64_t flow_errors(const struct rp_flow *flow)
{
	if (!flow)
		return 0;
	return flow->trouble->resends.count + rp_naks_total(&flow->trouble->naks) +
	       flow->trouble->bad_icrcs.count + flow->trouble->rejections.tally.count;
}

static uint64_t connection_errors(const struct rp_flow *flow)
{
	return flow_errors(flow) + flow_errors(flow->partner);
}

static bool has_failed(const struct rp_flow *flow)
{
	return flow && (rp_flow_is_stuck(flow) || flow->trouble->naks.fatal_frame);
}

/*
 * 0 for a connection without a fault. One that has failed ranks above all others. After that, the
 * causes rank as enum rp_cause lists them, which is by layer from the lowest.
 */
static uint64_t severity(const struct rp_flow *flow)
{
	uint64_t causes = connection_causes(flow);
	uint64_t rank = 0;

	if (causes)
		rank = RP_CAUSE_COUNT - (unsigned int)__builtin_ctzll(causes);
	if (has_failed(flow) || has_failed(flow->partner))
		rank += RP_CAUSE_COUNT + 1;
	return rank;
}

static int worst_first(const void *one, const void *other)
{
	const struct rp_flow *a = *(const struct rp_flow *const *)one;
	const struct rp_flow *b = *(const struct rp_flow *const *)other;
	const uint64_t keys[][2] = {
		{ severity(b), severity(a) },
		{ connection_errors(b), connection_errors(a) },
		{ connection_sample(a)->first_frame, connection_sample(b)->first_frame },
		{ a->handshake_frame, b->handshake_frame },
	};

	for (size_t i = 0; i < RP_COUNT(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

static bool is_listed(const struct options *opt, const struct rp_capture_summary *summary,
		      const struct rp_flow *flow)
{
	if (!rp_flow_leads(flow) || !rp_flow_is_chosen(summary, flow))
		return false;
	if (opt->capture.filter.errors)
		return severity(flow) > 0 || connection_errors(flow) > 0;
	if (flow->kind == RP_FLOW_CM)
		return severity(flow) > 0;
	return true;
}

uint64_t analyze_most_shown(const struct options *opt)
{
	if (opt->capture.top.set)
		return opt->capture.top.value;
	if (opt->output.json || opt->output.verbose)
		return SIZE_MAX;
	return SHOWN;
}

/* Returns false if memory runs out. */
static bool list_connections(const struct options *opt, struct analysis *analysis)
{
	RP_EACH_FLOW(flow, analysis->summary) {
		const struct rp_flow **entry;

		if (!is_listed(opt, analysis->summary, flow))
			continue;
		entry = rp_list_add(&analysis->flows); /* NOLINT(bugprone-sizeof-expression) */
		if (!entry)
			return false;
		*entry = flow;
	}
	if (analysis->flows.count)
		qsort(analysis->flows.at, analysis->flows.count, sizeof(const struct rp_flow *),
		      worst_first);
	analysis->shown = rp_min(analysis->flows.count, analyze_most_shown(opt));
	return true;
}

static bool take(struct source *source, struct rp_frame *frame)
{
	if (frame->flow && !frame->flow->chosen)
		frame->flow->chosen = rp_filter_has_traffic(&source->opt->capture.filter, frame);
	if (source->context)
		psn_plot_take(source->context, frame);
	return true;
}

enum status analyze_status(const struct rp_report *report)
{
	enum rp_cause cause = report->verdict.cause;

	if (cause == RP_CAUSE_OK)
		return STATUS_OK;
	if (cause == RP_CAUSE_UNDETERMINED)
		return STATUS_UNDETERMINED;
	return STATUS_FINDING;
}

static enum status report(struct source *source, FILE *plot)
{
	struct analysis analysis = { .summary = source->evidence.capture_summary,
				     .report = &source->report,
				     .time_of_day = source->opt->capture.time_of_day };

	if (!list_connections(source->opt, &analysis))
		rp_report_note(
			&source->report, "memory",
			"rdmapkt ran out of memory, so the list of connections is incomplete.");
	if (source->opt->output.json)
		analyze_print_json(&analysis);
	else
		analyze_print_text(&analysis);
	if (plot)
		psn_plot_draw(source->context, plot, &analysis);
	rp_list_free(&analysis.flows.any);
	if (plot) {
		if (plot_file_close(plot, source->opt->output.plot, &source->err))
			return refuse_with(&source->err);
	}
	return analyze_status(&source->report);
}

static FILE *create_plot(struct source *source, const char *path)
{
	source->context = psn_plot_create();
	if (!source->context) {
		rp_error_set(&source->err, "There is not enough memory for the plot. Free some "
					   "memory, or leave out --plot.");
		return NULL;
	}
	if (source_check_output(source, "--plot", path))
		return NULL;
	return plot_file_create(path, &source->err);
}

static enum status analyze(struct source *source)
{
	const char *plot_path = source->opt->output.plot;
	FILE *plot = NULL;

	if (plot_path) {
		plot = create_plot(source, plot_path);
		if (!plot)
			return refuse_with(&source->err);
	}
	source_read(source);
	return report(source, plot);
}

static enum status run(const struct options *opt)
{
	struct source *source;
	enum status status;

	if (opt->operand_count == 2)
		return analyze_two_captures(opt);
	source = source_allocate(sizeof(*source));
	if (!source)
		return STATUS_CANNOT_RUN;
	source->take = take;
	source->is_silent = true;
	status = source_open(source, opt);
	if (status == STATUS_OK)
		status = analyze(source);
	free(source->context);
	status = source_close(source, status);
	free(source);
	return status;
}

const struct command analyze_command = {
	.name = "analyze",
	.id = ANALYZE,
	.operands = "[FILE [FILE]]",
	.summary = "Follow each connection of a capture or a live port, and give the verdict",
	.examples = "  rdmapkt analyze job.pcap\n"
		    "  rdmapkt analyze near.pcap far.pcap   # what happens between two points\n"
		    "  rdmapkt analyze --errors --plot psn.svg job.pcapng.gz\n"
		    "  tcpdump -w - -i v0 -s 128 | rdmapkt analyze -D 10 -\n"
		    "  rdmapkt analyze -d v0 -D 10 --pcap job.pcap   # while the job fails\n",
	.statuses = "0 for ok; 1 for a finding; 2 if it could not run; 3 for undetermined.",
	.run = run,
};
