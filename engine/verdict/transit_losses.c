#include "verdict/transit_losses.h"

#include <math.h>

#define OVERSIZE_MIN	 4
#define TINY_BYTES	 590 /* what IPv4 itself asks of a path */
#define UNCONFIRMED_MIN	 10
#define REAL_DEVIATIONS	 3 /* above what random gaps explain */
#define PROOF_DEVIATIONS 6

static const struct rp_suspects *suspects_of(const struct rp_transit_flow *flow,
					     enum rp_loss_sign sign)
{
	return &rp_transit_missing(flow)->suspects[sign];
}

/* If small frames are lost too and none arrives any more, the path is dead. */
static bool has_size_limit(const struct rp_suspects *suspects)
{
	uint32_t least_bytes = suspects->controls ? TINY_BYTES : RP_LARGE_ABOVE_BYTES;

	if (suspects->oversize < OVERSIZE_MIN || suspects->smallest_oversize_bytes <= least_bytes)
		return false;
	return suspects->controls || suspects->oversize == suspects->count;
}

static struct rp_suspects chosen_suspects(const struct rp_transit_flow *flow,
					  enum rp_loss_sign sign, enum rp_size_choice sizes)
{
	struct rp_suspects suspects = *suspects_of(flow, sign);
	uint64_t oversize = has_size_limit(&suspects) ? suspects.oversize : 0;

	if (sizes == RP_ONLY_OVERSIZE) {
		suspects.count = oversize;
		suspects.smallest_bytes = suspects.smallest_oversize_bytes;
	} else if (sizes == RP_NO_OVERSIZE && oversize) {
		suspects.count -= oversize;
		suspects.large = rp_excess(suspects.large, oversize);
		suspects.runs = rp_min(suspects.runs, suspects.count);
	}
	return suspects;
}

static void add_flow(struct rp_flow_group *group, const struct rp_transit_flow *flow)
{
	group->flows++;
	group->has_other_resends |= flow->has_other_resends[flow->route->from];
	group->matched += flow->matched;
	group->matched_large += flow->matched_large;
	group->dscps |= flow->matched_dscps[flow->route->from];
	group->largest_matched_bytes =
		(uint32_t)rp_max(group->largest_matched_bytes, flow->largest_matched_bytes);
	if (flow->sport)
		rp_port_list_add(&group->ports, flow->sport);
}

static void add_suspects(struct rp_suspects *sum, const struct rp_suspects *more)
{
	if (!sum->count || more->smallest_bytes < sum->smallest_bytes)
		sum->smallest_bytes = more->smallest_bytes;
	sum->largest_bytes = (uint32_t)rp_max(sum->largest_bytes, more->largest_bytes);
	sum->count += more->count;
	sum->runs += more->runs;
	sum->large += more->large;
	sum->dscps |= more->dscps;
	sum->controls = (uint32_t)rp_min((uint64_t)sum->controls + more->controls, UINT32_MAX);
}

struct rp_route_losses rp_sum_losses(const struct rp_transit *transit,
				     const struct rp_transit_route *route, enum rp_loss_sign sign,
				     enum rp_size_choice sizes)
{
	struct rp_route_losses losses = { .route = route,
					  .sign = sign,
					  .missed = transit->missed_by[!route->from] };
	uint64_t most = 0, resent = 0, checked;

	RP_EACH_TRANSIT_FLOW(flow, route) {
		struct rp_suspects suspects = chosen_suspects(flow, sign, sizes);

		if (!rp_transit_is_judged(flow))
			continue;
		losses.sent += rp_transit_sent(flow);
		resent += flow->matched_resent + suspects.count;
		add_flow(suspects.count ? &losses.lossy : &losses.clean, flow);
		if (!suspects.count)
			continue;
		add_suspects(&losses.lost, &suspects);
		if (suspects.count >= most) {
			most = suspects.count;
			losses.lossy.worst = flow;
			losses.lost.first_frame = suspects.first_frame;
		}
	}
	/* A miss goes unnoticed in about half of the frames, such as in an ACK that is coming in.
	 */
	checked = rp_max(transit->matched / 2, 1) + losses.missed;
	losses.expected_misses = rp_ratio(losses.missed, checked) *
				 (double)(sign == RP_WAS_RESENT ? resent : losses.sent);
	return losses;
}

/* The losses beyond the most that the gaps of the second capture explain. */
static double count_beyond_gaps(const struct rp_route_losses *losses, double deviations)
{
	const struct rp_transit_route *route = losses->route;
	double explained = losses->expected_misses + deviations * sqrt(losses->expected_misses);

	if (losses->sign == RP_IS_UNCONFIRMED)
		explained += losses->expected_misses;
	explained = fmax(explained, (double)route->beside_gaps[route->from][losses->sign]);
	if (losses->sign == RP_IS_UNCONFIRMED)
		explained += UNCONFIRMED_MIN;
	return (double)losses->lost.count - explained;
}

/* One gap of the capture may happen to begin with a frame that is lost somewhere else. */
static bool may_be_one_gap(const struct rp_route_losses *losses, const struct rp_flow_group *group)
{
	return losses->sign == RP_WAS_RESENT && losses->lost.runs < 2 && group->has_other_resends;
}

bool rp_losses_are_real(const struct rp_route_losses *losses)
{
	if (may_be_one_gap(losses, &losses->lossy))
		return false;
	return count_beyond_gaps(losses, REAL_DEVIATIONS) > 0;
}

enum rp_confidence rp_losses_confidence(const struct rp_route_losses *losses)
{
	if (may_be_one_gap(losses, &losses->clean))
		return RP_LIKELY;
	return rp_proven_if(losses->sign == RP_WAS_RESENT &&
			    count_beyond_gaps(losses, PROOF_DEVIATIONS) >= RP_LOSS_THRESHOLD);
}
