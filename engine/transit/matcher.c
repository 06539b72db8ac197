/*
 * The two windows are merged by time, with B's clock corrected by the offset of the latest match.
 * The oldest frame is matched or judged, and leaves. So its resends and its ACK are in view.
 */
#include "transit/matcher.h"

#include <stdlib.h>

#include "transit/resends.h"
#include "transit/state.h"

#define EDGE_NS		(10 * RP_MS) /* a frame may take this long between the points */
#define FLOW_OFFSET_NS	RP_SECOND    /* for so long, a flow's own offset is the better one */
#define CLOCK_STEP_NS	(50 * RP_MS)
#define STEP_FRAMES	1024 /* after a step of a clock, the match is among so many oldest */
#define UNEQUAL_COST_NS (1000 * RP_SECOND)

struct rp_matcher *rp_matcher_create(uint64_t most_connections, uint64_t seed)
{
	struct rp_matcher *matcher = calloc(1, sizeof(*matcher));

	if (!matcher)
		return NULL;
	matcher->table.transit = &matcher->transit;
	matcher->table.seed = seed;
	matcher->table.room = 2 * most_connections;
	for (enum rp_point point = 0; point < RP_POINTS; point++)
		matcher->sides[point].window.seed = seed;
	return matcher;
}

void rp_matcher_free(struct rp_matcher *matcher)
{
	if (matcher)
		rp_flow_table_free(&matcher->table);
	free(matcher);
}

bool rp_matcher_has_skipped(const struct rp_matcher *matcher)
{
	return matcher->has_skipped;
}

/* The time at the other point that a time at @point stands for. */
static uint64_t translate(uint64_t time_ns, enum rp_point point, uint64_t offset_ns)
{
	return point == RP_POINT_A ? time_ns + offset_ns : time_ns - offset_ns;
}

/* A flow's own offset has the delay of its direction and its path in it. */
static uint64_t offset_for(const struct rp_matcher *matcher, const struct rp_held_frame *frame,
			   enum rp_point point)
{
	const struct rp_tracked_flow *flow = frame->flow;
	uint64_t at_a_ns = frame->time_ns;

	if (point == RP_POINT_B)
		at_a_ns -= matcher->offset_ns;
	if (flow->flow.matched && rp_time_between(at_a_ns, flow->match_ns) < FLOW_OFFSET_NS &&
	    rp_time_between(flow->offset_ns, matcher->offset_ns) < CLOCK_STEP_NS)
		return flow->offset_ns;
	return matcher->offset_ns;
}

/* Of @first and its resends, the one that is most like @frame, which is due there at @due_ns. */
static struct rp_held_frame *most_alike(struct rp_held_frame *first,
					const struct rp_held_frame *frame, uint64_t due_ns)
{
	struct rp_held_frame *candidate = first, *best = NULL;
	uint64_t least_cost = UINT64_MAX;

	for (int i = 0; candidate && i < RP_CANDIDATES_MAX;
	     i++, candidate = candidate->next_alike) {
		uint64_t cost = rp_time_between(candidate->time_ns, due_ns);

		if (!rp_held_are_equal(candidate, frame))
			cost += UNEQUAL_COST_NS;
		if (candidate->is_matched || candidate->opcode != frame->opcode ||
		    cost >= least_cost)
			continue;
		best = candidate;
		least_cost = cost;
	}
	return best;
}

/* Damage spoils the ICRC. Where that was not kept, it shows in that the frame is sent again. */
static bool may_be_damaged(const struct rp_held_frame *a, const struct rp_held_frame *b)
{
	if (a->has_bad_icrc != b->has_bad_icrc)
		return true;
	if (a->ip_id != b->ip_id || (a->has_good_icrc && b->has_good_icrc))
		return false;
	return a->role >= RP_IS_ACK || (a->next_alike && !a->was_answered);
}

/* A resend may be the same bit for bit, so each of the two must be the other's best match. */
static struct rp_held_frame *find_match(struct rp_matcher *matcher, struct rp_held_frame *frame,
					enum rp_point point)
{
	struct rp_window *other = &matcher->sides[!point].window;
	uint64_t offset_ns = offset_for(matcher, frame, point);
	uint64_t due_ns = translate(frame->time_ns, point, offset_ns);
	struct rp_held_frame *match = most_alike(rp_window_find(other, frame), frame, due_ns);

	if (!match ||
	    most_alike(frame, match, translate(match->time_ns, !point, offset_ns)) != frame)
		return NULL;
	if (!rp_held_are_equal(match, frame) && !may_be_damaged(match, frame))
		return NULL;
	if (rp_time_between(match->time_ns, due_ns) >= CLOCK_STEP_NS &&
	    rp_window_place(other, match) >= STEP_FRAMES)
		return NULL;
	return match;
}

static void note_lost_answer(struct rp_held_frame *at_a, struct rp_held_frame *at_b)
{
	bool is_answered_at_a = rp_was_acknowledged(at_a, RP_POINT_A);
	bool is_answered_at_b = rp_was_acknowledged(at_b, RP_POINT_B);

	at_a->has_lost_answer = is_answered_at_b && !is_answered_at_a;
	at_b->has_lost_answer = is_answered_at_a && !is_answered_at_b;
}

static void record_match(struct rp_matcher *matcher, struct rp_held_frame *at_a,
			 struct rp_held_frame *at_b)
{
	struct rp_transit *transit = &matcher->transit;

	note_lost_answer(at_a, at_b);
	at_a->is_matched = true;
	at_b->is_matched = true;
	at_a->flow->at[RP_POINT_A].unmatched--;
	at_b->flow->at[RP_POINT_B].unmatched--;
	matcher->offset_ns = at_b->time_ns - at_a->time_ns;
	at_a->flow->offset_ns = matcher->offset_ns;
	at_a->flow->match_ns = at_a->time_ns;
	if (!matcher->matches) {
		matcher->first_match_ns = at_a->time_ns;
		transit->clock_offset_ns = (int64_t)matcher->offset_ns;
	}
	matcher->matches++;
	transit->overlap_ns = rp_since(matcher->first_match_ns, at_a->time_ns);
	rp_tally_match(at_a, at_b, matcher->matches);
}

/* Near the ends of the other capture, only frames of the same flow show that it was running. */
static bool other_was_capturing(struct rp_matcher *matcher, const struct rp_held_frame *frame,
				enum rp_point point)
{
	const struct rp_side *other = &matcher->sides[!point];
	struct rp_side *own = &matcher->sides[point];
	uint64_t due_ns = translate(frame->time_ns, point, offset_for(matcher, frame, point));
	uint64_t edge_ns = frame->next_alike ? 0 : EDGE_NS;

	own->is_past_start |= rp_time_is_after(due_ns, other->first_ns + EDGE_NS);
	if (!own->is_past_start && !frame->flow->flow.matched &&
	    !rp_time_is_after(due_ns, other->first_ns + edge_ns))
		return false;
	return rp_time_is_after(other->last_ns, due_ns + edge_ns) ||
	       (frame->flow->flow.matched && frame->flow->at[!point].unmatched);
}

/* The ACK may have been late or lost, and then only the other point has seen it in time. */
static bool was_answered_there(struct rp_matcher *matcher, const struct rp_held_frame *frame,
			       enum rp_point point)
{
	const struct rp_held_frame *resend = rp_window_find(&matcher->sides[!point].window, frame);

	return resend && resend->follows_its_ack && !frame->is_resend;
}

static void judge_oldest(struct rp_matcher *matcher, enum rp_point point)
{
	struct rp_window *window = &matcher->sides[point].window;
	struct rp_held_frame *frame = rp_window_at(window, 0);
	struct rp_held_frame *match = frame->is_matched ? NULL : find_match(matcher, frame, point);

	if (match && point == RP_POINT_A)
		record_match(matcher, frame, match);
	else if (match)
		record_match(matcher, match, frame);
	if (frame->is_matched || frame->role == RP_IS_NOT_ROCE) {
		rp_follow_matched(frame, point);
		rp_drop_oldest(window, point);
	} else if (other_was_capturing(matcher, frame, point)) {
		frame->was_answered |= was_answered_there(matcher, frame, point);
		rp_tally_unmatched(frame, point, &matcher->sides[!point].window);
		rp_drop_oldest(window, point);
	} else {
		rp_skip_oldest(matcher, point);
	}
}

/* False if both windows are empty. */
static bool find_oldest(struct rp_matcher *matcher, enum rp_point *point)
{
	struct rp_window *a = &matcher->sides[RP_POINT_A].window;
	struct rp_window *b = &matcher->sides[RP_POINT_B].window;

	*point = rp_window_count(a) ? RP_POINT_A : RP_POINT_B;
	if (!rp_window_count(a) || !rp_window_count(b))
		return rp_window_count(a) || rp_window_count(b);
	if (rp_window_at(a, 0)->is_matched)
		return true;
	if (rp_window_at(b, 0)->is_matched ||
	    rp_time_is_after(rp_window_at(a, 0)->time_ns + matcher->offset_ns,
			     rp_window_at(b, 0)->time_ns))
		*point = RP_POINT_B;
	return true;
}

const struct rp_transit *rp_matcher_run(struct rp_matcher *matcher, rp_frame_supplier *supply,
					void *context, bool distrusts_clocks)
{
	enum rp_point point;

	matcher->supply = supply;
	matcher->context = context;
	matcher->transit.has_overlap = rp_find_overlap(matcher, distrusts_clocks);
	while (find_oldest(matcher, &point)) {
		if (matcher->transit.has_overlap)
			judge_oldest(matcher, point);
		else
			rp_skip_oldest(matcher, point);
		rp_fill_windows(matcher);
	}
	rp_transit_conclude(&matcher->transit);
	return &matcher->transit;
}
