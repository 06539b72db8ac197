/* Places a fault at the router that reports it: a small MTU, an ACL or a missing route. */
#include "trace/state.h"

static unsigned int refusing_hop(const struct rp_flow *flow)
{
	return rp_find_hop(flow, &flow->refusal.from, RP_HOPS_MAX + 1);
}

static bool is_refused(const struct rp_suspect *suspect, const struct rp_flow *flow)
{
	if (flow->refusal.reason == RP_ICMP_TOO_BIG)
		return suspect->form.is_large;
	return flow->refusal.reason != RP_ICMP_NONE;
}

bool rp_refusal_is_placed(const struct rp_suspect *suspect, const struct rp_flow *flow)
{
	return is_refused(suspect, flow) && refusing_hop(flow);
}

/* A router may have spent its few errors on refusals, and have answered only for other flows. */
static unsigned int hop_on_any_flow(const struct rp_tracer *tracer, const struct rp_side *side,
				    const struct rp_gid *router)
{
	unsigned int hop = 0;

	for (uint16_t i = 0; i < tracer->setup.flows && !hop; i++)
		hop = rp_find_hop(&side->flows[i], router, RP_HOPS_MAX + 1);
	return hop;
}

bool rp_place_refusal(struct rp_tracer *tracer, const struct rp_suspect *suspect, uint16_t index)
{
	const struct rp_flow *flow = &rp_side_of(tracer, suspect)->flows[index];
	unsigned int hop = refusing_hop(flow);
	struct rp_placement placement;

	if (!is_refused(suspect, flow))
		return false;
	if (!hop)
		hop = hop_on_any_flow(tracer, rp_side_of(tracer, suspect), &flow->refusal.from);
	if (!hop) {
		hop = rp_reach_of(tracer, suspect, index).hop;
		/* Linux looks for a route before it looks at the hop limit. */
		if (!hop || flow->refusal.reason == RP_ICMP_NO_ROUTE)
			hop++;
	}
	placement = rp_placement_between(tracer, suspect, index, hop, hop + 1);
	placement.grounds = RP_ROUTER_REFUSES;
	placement.icmp = flow->refusal;
	placement.link.from = flow->refusal.from;
	placement.link.is_proven = true;
	if (!refusing_hop(flow) || rp_side_of(tracer, suspect)->tree.sprayed_hop)
		placement.link.to = (struct rp_gid){ 0 };
	else if (suspect->form.is_large)
		rp_fill_in_next_hop(tracer, index, &placement.link);
	rp_record_placement(tracer, &placement);
	return true;
}

/* A Linux router without a route reports that rarely, and never answers for the hop limit. */
void rp_move_to_refusing_router(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
				struct rp_placement *placement)
{
	const struct rp_icmp_error *error = tracer->setup.earlier_error;
	struct rp_link *link = &placement->link;

	if (link->way != RP_THERE || suspect->form.is_large || !rp_gid_is_zero(&link->to))
		return;
	if (error->reason != RP_ICMP_NO_ROUTE && error->reason != RP_ICMP_PROHIBITED)
		return;
	if (!rp_gid_equal(&error->from, &link->from))
		link->from_hop++;
	link->to_hop = link->from_hop + 1;
	link->from = error->from;
	link->is_proven = false;
	placement->grounds = RP_ROUTER_REFUSES;
	placement->icmp = *error;
}
