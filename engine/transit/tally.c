#include "transit/tally.h"

#include "transit/resends.h"

#define DRIFT_ONE_IN 5000 /* no clock is further off than this */

static void count_change(struct rp_changes by_higher[RP_POINTS], const struct rp_held_frame *at_a,
			 const struct rp_held_frame *at_b, uint16_t value_at_a, uint16_t value_at_b)
{
	struct rp_changes *changes = &by_higher[value_at_b > value_at_a];

	if (value_at_a == value_at_b)
		return;
	if (!changes->count)
		*changes = (struct rp_changes){
			.frames = { at_a->number, at_b->number },
			.values = { value_at_a, value_at_b },
			.classes = { at_a->dscp, at_a->ecn, at_b->dscp, at_b->ecn },
		};
	changes->count++;
}

static void count_changes(struct rp_changes changes[RP_CHANGES][RP_POINTS],
			  const struct rp_held_frame *a, const struct rp_held_frame *b)
{
	count_change(changes[RP_CHANGE_DSCP], a, b, a->dscp, b->dscp);
	if (a->ecn == RP_ECN_NONE || b->ecn == RP_ECN_NONE)
		count_change(changes[RP_CHANGE_ECN], a, b, a->ecn, b->ecn);
	else if (a->ecn == RP_ECN_CE || b->ecn == RP_ECN_CE)
		count_change(changes[RP_CHANGE_CE], a, b, a->ecn, b->ecn);
	count_change(changes[RP_CHANGE_VLAN], a, b, a->vlan, b->vlan);
	if (a->vlan != RP_NO_VLAN && b->vlan != RP_NO_VLAN)
		count_change(changes[RP_CHANGE_PCP], a, b, a->pcp, b->pcp);
	count_change(changes[RP_CHANGE_SPORT], a, b, a->sport, b->sport);
	count_change(changes[RP_CHANGE_PAYLOAD], a, b, false, rp_held_contents_differ(a, b));
}

/*
 * A frame's time at B minus its time at A is the clocks' offset, plus its delay if it goes from A
 * to B, or minus its delay. So of two frames that go opposite ways, the first kind has more.
 */
static void weigh_order(struct rp_tracked_route *route, const struct rp_held_frame *at_a,
			const struct rp_held_frame *at_b, uint64_t number)
{
	struct rp_tracked_route *back = rp_tracked_route_of(route->route.back);
	uint64_t offset_ns = at_b->time_ns - at_a->time_ns;
	uint64_t drift_ns = rp_time_between(at_a->time_ns, back->match_ns) / DRIFT_ONE_IN;

	if (at_a->hop_limit != at_b->hop_limit)
		route->by_hop_limit[at_a->hop_limit < at_b->hop_limit]++;
	if (back->match_number > route->match_number &&
	    rp_time_between(offset_ns, back->offset_ns) > drift_ns)
		route->by_delay[rp_time_is_after(back->offset_ns, offset_ns)]++;
	route->match_number = number;
	route->match_ns = at_a->time_ns;
	route->offset_ns = offset_ns;
}

static void extend_times(struct rp_transit_times *times, uint64_t time_ns)
{
	if (!times->first_ns)
		times->first_ns = time_ns;
	times->last_ns = time_ns;
}

static void end_losses(const struct rp_held_frame *frame, enum rp_point point)
{
	struct rp_tracked_route *route = rp_tracked_route_of(frame->flow->flow.route);

	frame->flow->at[point].is_in_run = false;
	route->run[point] = (struct rp_unmatched_run){ 0 };
	for (enum rp_loss_sign sign = 0; sign < RP_LOSS_SIGNS; sign++) {
		struct rp_transit_times *times = &route->route.times[point][sign];
		struct rp_suspects *suspects = &frame->flow->flow.only_at[point].suspects[sign];

		extend_times(times, frame->time_ns);
		times->longest_gap.has_ended = true;
		route->gap[point][sign].frames = 0;
		if (frame->bytes >= suspects->smallest_oversize_bytes)
			suspects->oversize = 0;
		if (suspects->controls < UINT32_MAX)
			suspects->controls++;
	}
}

void rp_tally_match(const struct rp_held_frame *at_a, const struct rp_held_frame *at_b,
		    uint64_t number)
{
	struct rp_transit_flow *flow = &at_a->flow->flow;

	flow->route->matched++;
	weigh_order(rp_tracked_route_of(flow->route), at_a, at_b, number);
	if (at_a->role == RP_IS_NOT_ROCE)
		return;
	flow->matched++;
	flow->matched_large += at_a->bytes > RP_LARGE_ABOVE_BYTES;
	flow->matched_resent += rp_is_resent(at_a) || rp_is_resent(at_b);
	flow->matched_dscps[RP_POINT_A] |= UINT64_C(1) << at_a->dscp;
	flow->matched_dscps[RP_POINT_B] |= UINT64_C(1) << at_b->dscp;
	flow->largest_matched_bytes = (uint32_t)rp_max(flow->largest_matched_bytes, at_a->bytes);
	end_losses(at_a, RP_POINT_A);
	end_losses(at_b, RP_POINT_B);
	count_changes(flow->changes, at_a, at_b);
}

static void count_size(struct rp_suspects *suspects, uint32_t bytes, uint32_t largest_matched)
{
	if (!suspects->smallest_bytes || bytes < suspects->smallest_bytes)
		suspects->smallest_bytes = bytes;
	suspects->largest_bytes = (uint32_t)rp_max(suspects->largest_bytes, bytes);
	suspects->large += bytes > RP_LARGE_ABOVE_BYTES;
	if (bytes <= largest_matched)
		return;
	if (!suspects->oversize)
		suspects->controls = 0;
	if (!suspects->oversize || bytes < suspects->smallest_oversize_bytes)
		suspects->smallest_oversize_bytes = bytes;
	suspects->oversize++;
}

static void count_time(struct rp_transit_times *times, struct rp_transit_gap *gap, uint64_t time_ns)
{
	extend_times(times, time_ns);
	if (!times->first_lost_ns)
		times->first_lost_ns = time_ns;
	times->last_lost_ns = time_ns;
	if (!gap->frames)
		gap->first_ns = time_ns;
	gap->frames++;
	gap->last_ns = time_ns;
	if (gap->frames > times->longest_gap.frames)
		times->longest_gap = *gap;
}

static void count_suspect(const struct rp_held_frame *frame, enum rp_point point,
			  enum rp_loss_sign sign)
{
	struct rp_transit_flow *flow = &frame->flow->flow;
	struct rp_tracked_route *route = rp_tracked_route_of(flow->route);
	struct rp_flow_at_point *at = &frame->flow->at[point];
	struct rp_suspects *suspects = &flow->only_at[point].suspects[sign];

	if (!suspects->count) {
		suspects->first_frame = frame->number;
		suspects->first_ns = frame->time_ns;
	}
	suspects->count++;
	suspects->dscps |= UINT64_C(1) << frame->dscp;
	if (!at->is_in_run || frame->psn == at->run_psn) {
		suspects->runs++;
		at->is_in_run = true;
		at->run_psn = frame->psn;
	}
	count_size(suspects, frame->bytes, flow->largest_matched_bytes);
	count_time(&route->route.times[point][sign], &route->gap[point][sign], frame->time_ns);
}

static void put_down_to_gap(struct rp_tracked_route *route, enum rp_point point)
{
	for (enum rp_loss_sign sign = 0; sign < RP_LOSS_SIGNS; sign++) {
		route->route.beside_gaps[point][sign] += route->run[point].suspects[sign];
		route->run[point].suspects[sign] = 0;
	}
}

/*
 * A capture drops frames in bursts. One shows in a frame that was acknowledged, or in that frames
 * of both directions are missing, since one of the two comes from that point.
 */
static void look_for_gap(struct rp_tracked_route *route, enum rp_point point)
{
	struct rp_tracked_route *back = rp_tracked_route_of(route->route.back);

	if (!route->run[point].acknowledged && !back->run[point].frames)
		return;
	put_down_to_gap(route, point);
	put_down_to_gap(back, point);
}

void rp_tally_unmatched(const struct rp_held_frame *frame, enum rp_point point,
			struct rp_window *other)
{
	struct rp_tracked_route *route = rp_tracked_route_of(frame->flow->flow.route);
	struct rp_unmatched_run *run = &route->run[point];
	bool is_resent_anyway = rp_follow_missing(frame, point, other);

	run->frames++;
	if (rp_was_acknowledged(frame, point)) {
		frame->flow->flow.only_at[point].acknowledged++;
		run->acknowledged++;
	} else if (is_resent_anyway) {
		frame->flow->flow.only_at[point].resent_anyway++;
	} else if (rp_is_resent(frame) || frame->follows_loss) {
		count_suspect(frame, point, RP_WAS_RESENT);
		run->suspects[RP_WAS_RESENT]++;
	} else {
		count_suspect(frame, point, RP_IS_UNCONFIRMED);
		run->suspects[RP_IS_UNCONFIRMED] += frame->role < RP_IS_UNRELIABLE;
	}
	if (rp_is_resent(frame) && !frame->was_answered && !is_resent_anyway)
		frame->next_alike->follows_loss = true;
	look_for_gap(route, point);
}
