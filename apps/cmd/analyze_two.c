/* analyze on two captures of the same traffic. */
#include <stdlib.h>

#include "base/stop.h"
#include "cli/signals.h"
#include "cmd/analyze.h"
#include "host/process.h"
#include "render/transit.h"
#include "transit/matcher.h"
#include "verdict/transit_judge.h"

struct pair {
	const struct options *opt;
	struct source sources[RP_POINTS];
	struct rp_frame frame;
	struct rp_matcher *matcher;
	const struct rp_transit *transit;
};

static const struct rp_frame *supply(void *context, enum rp_point point)
{
	struct pair *pair = context;
	struct rp_frame *frame = &pair->frame;

	if (!source_next(&pair->sources[point], frame))
		return NULL;
	if (frame->flow && !frame->flow->chosen)
		frame->flow->chosen = rp_filter_has_traffic(&pair->opt->capture.filter, frame);
	return frame;
}

static enum status match(struct pair *pair, bool distrusts_clocks)
{
	const struct options *opt = pair->opt;
	struct rp_error err;

	for (enum rp_point point = 0; point < RP_POINTS; point++) {
		enum status status;

		pair->sources[point].operand = point;
		status = source_open(&pair->sources[point], opt);
		if (status != STATUS_OK)
			return status;
	}
	if (source_is_same(&pair->sources[RP_POINT_A], &pair->sources[RP_POINT_B])) {
		rp_error_set(&err,
			     "Both names lead to the same capture. Give one from each point.");
		return refuse_with(&err);
	}
	pair->matcher = rp_matcher_create(rp_or(opt->capture.max_connections, RP_CONNECTIONS_MAX),
					  rp_process_entropy());
	if (!pair->matcher) {
		rp_error_set(&err,
			     "There is not enough memory. Free some memory, or raise 'ulimit -v'.");
		return refuse_with(&err);
	}
	signals_catch();
	pair->transit = rp_matcher_run(pair->matcher, supply, pair, distrusts_clocks);
	return STATUS_OK;
}

static void close_pair(struct pair *pair)
{
	for (enum rp_point point = 0; point < RP_POINTS; point++)
		source_close(&pair->sources[point], STATUS_OK);
	rp_matcher_free(pair->matcher);
}

/* The clocks have only suggested which capture began first. */
static bool deserves_another_try(const struct pair *pair)
{
	if (pair->transit->has_overlap || !rp_matcher_has_skipped(pair->matcher) ||
	    rp_stop_requested())
		return false;
	return source_can_be_read_again(&pair->sources[RP_POINT_A]) &&
	       source_can_be_read_again(&pair->sources[RP_POINT_B]);
}

static uint64_t count_harmed(const struct rp_transit_flow *flow)
{
	uint64_t frames = rp_transit_lost_or_missed(flow);

	for (enum rp_change change = 0; change < RP_CHANGES; change++)
		if (change != RP_CHANGE_VLAN)
			frames += flow->changes[change][RP_POINT_A].count +
				  flow->changes[change][RP_POINT_B].count;
	return frames;
}

static int worst_first(const void *one, const void *other)
{
	const struct rp_transit_flow *a = *(const struct rp_transit_flow *const *)one;
	const struct rp_transit_flow *b = *(const struct rp_transit_flow *const *)other;
	const uint64_t keys[][2] = {
		{ rp_transit_lost(b)->count, rp_transit_lost(a)->count },
		{ count_harmed(b), count_harmed(a) },
		{ b->matched, a->matched },
		{ a->qpn, b->qpn },
	};

	for (size_t i = 0; i < RP_COUNT(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return memcmp(&a->route->src, &b->route->src, sizeof(a->route->src));
}

static bool is_listed(const struct options *opt, const struct rp_transit_flow *flow)
{
	if (!flow->is_chosen || !rp_transit_is_compared(flow))
		return false;
	return !opt->capture.filter.errors || rp_transit_lost(flow)->count || count_harmed(flow);
}

/* Returns false if memory runs out. */
static bool list_flows(const struct options *opt, struct transit_view *view)
{
	RP_EACH_ROUTE(route, view->transit) {
		RP_EACH_TRANSIT_FLOW(flow, route) {
			const struct rp_transit_flow **entry;

			if (!is_listed(opt, flow))
				continue;
			entry = rp_list_add(&view->flows); /* NOLINT(bugprone-sizeof-expression) */
			if (!entry)
				return false;
			*entry = flow;
		}
	}
	if (view->flows.count)
		qsort(view->flows.at, view->flows.count, sizeof(const struct rp_transit_flow *),
		      worst_first);
	view->shown = rp_min(view->flows.count, analyze_most_shown(opt));
	return true;
}

static enum status judge_and_print(struct pair *pair)
{
	struct rp_report report = { 0 };
	struct transit_view view = { .transit = pair->transit, .report = &report };
	const struct rp_report *alone[RP_POINTS];
	enum status status;

	for (enum rp_point point = 0; point < RP_POINTS; point++) {
		struct source *source = &pair->sources[point];

		source_finish(source, source->reader.damage);
		alone[point] = &source->report;
		view.names[point] = source->name;
		view.summaries[point] = source->evidence.capture_summary;
	}
	rp_judge_transit(pair->transit, alone, &report);
	if (!list_flows(pair->opt, &view))
		rp_report_note(
			&report, "memory",
			"rdmapkt ran out of memory, so the list of connections is incomplete.");
	if (pair->opt->output.json)
		transit_print_json(&view);
	else
		transit_print_text(&view);
	status = analyze_status(&report);
	rp_list_free(&view.flows.any);
	rp_report_free(&report);
	return status;
}

enum status analyze_two_captures(const struct options *opt)
{
	struct pair *pair = source_allocate(sizeof(*pair));
	enum status status;

	if (!pair)
		return STATUS_CANNOT_RUN;
	pair->opt = opt;
	status = match(pair, false);
	if (status == STATUS_OK && deserves_another_try(pair)) {
		close_pair(pair);
		memset(pair, 0, sizeof(*pair));
		pair->opt = opt;
		status = match(pair, true);
	}
	if (status == STATUS_OK)
		status = judge_and_print(pair);
	close_pair(pair);
	free(pair);
	return status;
}
