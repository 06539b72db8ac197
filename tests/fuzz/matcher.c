/* One history at two capture points. A seventh byte says what each point sees of a step. */
#include "transit/matcher.h"

#include "steps.h"
#include "verdict/transit_judge.h"

#define CONNECTIONS 6

enum fate {
	NOT_AT_A = 1,
	NOT_AT_B = 2,
	REMARKED = 4,
	DAMAGED = 8,
	ROUTED = 16,
	CUT_AT_B = 32,
	CLOCK_JUMPS = 64,
	CLOCK_GOES_BACK = 128,
};

struct point {
	struct rp_tracker *tracker;
	struct rp_record record;
	size_t steps;
	uint64_t frames, roce_frames;
};

struct history {
	const uint8_t *data;
	size_t steps;
	struct point points[RP_POINTS];
	struct rp_frame frame;
};

static void change_step(struct step *step, uint8_t fate, struct rp_record *record)
{
	if (fate & REMARKED)
		step->route ^= 32 | 128;
	if (fate & ROUTED)
		step->route ^= 64;
	if (fate & DAMAGED)
		step->twists ^= 128;
	if (fate & CUT_AT_B)
		step->twists ^= 4;
	if (fate & CLOCK_JUMPS)
		record->time_ns += 60 * RP_SECOND;
	if (fate & CLOCK_GOES_BACK)
		record->time_ns -= 30 * RP_MS;
}

static const struct rp_frame *supply(void *context, enum rp_point at)
{
	static uint8_t bytes[RP_FRAME_MAX_BYTES];
	struct history *history = context;
	struct point *point = &history->points[at];
	struct rp_frame *frame = &history->frame;

	while (point->steps < history->steps) {
		const uint8_t *data = history->data + point->steps * (sizeof(struct step) + 1);
		uint8_t fate = data[sizeof(struct step)];
		struct step step;

		point->steps++;
		memcpy(&step, data, sizeof(step));
		if (at == RP_POINT_B)
			change_step(&step, fate, &point->record);
		record_step(&step, bytes, &point->record);
		if (fate & (NOT_AT_A << at))
			continue;
		point->frames++;
		rp_frame_read(frame, &point->record, point->frames);
		rp_tracker_take(point->tracker, frame);
		if (frame->flow)
			frame->flow->chosen = true;
		if (frame->kind == RP_FRAME_ROCE && !(frame->marks & RP_BIT(RP_MARK_COPY)))
			point->roce_frames++;
		return frame;
	}
	return NULL;
}

/* Each frame is counted exactly once. */
static void check_counts(const struct history *history, const struct rp_transit *transit)
{
	uint64_t counted = transit->untracked, supplied = 0;

	for (enum rp_point at = 0; at < RP_POINTS; at++) {
		supplied += history->points[at].roce_frames;
		counted += transit->outside[at];
		RP_EACH_ROUTE(route, transit)
			RP_EACH_TRANSIT_FLOW(flow, route)
				counted += flow->matched + rp_unmatched_count(&flow->only_at[at]);
	}
	require(counted == supplied);
}

static void check_verdict(const struct rp_transit *transit, const struct rp_finding *verdict)
{
	require(verdict->summary[0] && verdict->evidence_count && verdict->next_step[0]);
	for (unsigned int i = 0; i < verdict->evidence_count; i++)
		require_printable(verdict->evidence[i], strlen(verdict->evidence[i]));
	if (verdict->cause != RP_CAUSE_OK)
		return;
	RP_EACH_ROUTE(route, transit)
		RP_EACH_TRANSIT_FLOW(flow, route)
			require(!flow->is_chosen || !flow->matched ||
				!rp_transit_lost(flow)->count);
}

static void judge(struct history *history, const struct rp_transit *transit)
{
	static struct rp_report reports[RP_POINTS], report;
	const struct rp_report *const alone[] = { &reports[RP_POINT_A], &reports[RP_POINT_B] };

	for (enum rp_point at = 0; at < RP_POINTS; at++) {
		struct rp_evidence evidence = { 0 };

		evidence.capture_summary = rp_tracker_finish(history->points[at].tracker);
		rp_report_free(&reports[at]);
		rp_judge(&evidence, &reports[at]);
	}
	rp_report_free(&report);
	rp_judge_transit(transit, alone, &report);
	check_verdict(transit, &report.verdict);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct history history = { .data = data, .steps = size / (sizeof(struct step) + 1) };
	struct rp_matcher *matcher = rp_matcher_create(CONNECTIONS, 0);
	const struct rp_transit *transit;
	struct point *point;

	RP_FOR_EACH(point, history.points) {
		point->tracker = rp_tracker_create(CONNECTIONS, 0);
		point->record.time_ns = RP_SECOND;
	}
	transit = rp_matcher_run(matcher, supply, &history, false);
	check_counts(&history, transit);
	judge(&history, transit);
	RP_FOR_EACH(point, history.points)
		rp_tracker_free(point->tracker);
	rp_matcher_free(matcher);
	return 0;
}
