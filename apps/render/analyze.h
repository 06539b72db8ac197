/* The results of analyze, and the functions that print and plot them. */
#pragma once

#include <stdio.h>

#include "capture/frame.h"
#include "evidence/capture_summary.h"
#include "evidence/report.h"

struct analysis {
	const struct rp_capture_summary *summary;
	const struct rp_report *report;
	/* The leading flow of each connection. Those with the worst faults come first. */
	RP_LIST(const struct rp_flow *) flows;
	size_t shown;	  /* how many of those to print */
	bool time_of_day; /* in the text; JSON always has it */
};

/* The findings that it is part of, in either direction, as a set of 1 << enum rp_cause. */
static inline uint64_t connection_causes(const struct rp_flow *flow)
{
	if (!flow->partner)
		return flow->causes;
	return flow->causes | flow->partner->causes;
}

/* The flow that has frames to describe it by. */
static inline const struct rp_flow *connection_sample(const struct rp_flow *flow)
{
	if (flow->dscps || !flow->partner)
		return flow;
	return flow->partner;
}

/* When a connection had frames, and when it had errors. A frame of 0 means never. */
struct connection_times {
	struct rp_moment first, last, first_error, last_error;
};

static inline void widen_period(struct rp_moment *first, struct rp_moment *last,
				struct rp_moment from, struct rp_moment to)
{
	if (!from.frame)
		return;
	if (!first->frame || from.frame < first->frame)
		*first = from;
	if (to.frame > last->frame)
		*last = to;
}

static inline struct connection_times connection_times(const struct rp_flow *flow)
{
	const struct rp_flow *both[] = { flow, flow->partner };
	struct connection_times times = { 0 };

	for (size_t i = 0; i < RP_COUNT(both) && both[i]; i++) {
		struct rp_moment first = { both[i]->first_frame, both[i]->first_ns };
		struct rp_moment last = { both[i]->last_frame, both[i]->last_ns };

		widen_period(&times.first, &times.last, first, last);
		widen_period(&times.first_error, &times.last_error, both[i]->trouble->first_error,
			     both[i]->trouble->last_error);
	}
	return times;
}

static inline const char *flow_kind_name(const struct rp_flow *flow)
{
	static const char *const names[] = {
		[RP_FLOW_RC] = "RC", [RP_FLOW_UC] = "UC",	    [RP_FLOW_UD] = "UD",
		[RP_FLOW_CM] = "CM", [RP_FLOW_UNKNOWN] = "unknown",
	};

	return names[connection_sample(flow)->kind];
}

/* From its first frame to the last of either direction; 0 if that is no time at all. */
static inline double flow_goodput_gbps(const struct rp_flow *flow)
{
	uint64_t bytes = flow->requests.bytes - flow->requests.unanswered_bytes;
	uint64_t end_ns = flow->last_ns;

	if (flow->partner)
		end_ns = rp_max(end_ns, flow->partner->last_ns);
	return 8 * rp_ratio(bytes, rp_since(flow->first_ns, end_ns));
}

void analyze_print_text(const struct analysis *analysis);
void analyze_print_json(const struct analysis *analysis);

/* A sample of the frames, in fixed memory, to draw one connection from. Free it with free(). */
struct psn_plot *psn_plot_create(void);
void psn_plot_take(struct psn_plot *plot, const struct rp_frame *frame);
void psn_plot_draw(const struct psn_plot *plot, FILE *out, const struct analysis *analysis);
