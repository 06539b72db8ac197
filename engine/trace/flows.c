/* What the hops of one flow show. */
#include "trace/state.h"

#define LONG_PATH_HOPS 7 /* three tiers have five routers */

unsigned int rp_length_of(const struct rp_side *side, uint32_t flow)
{
	for (unsigned int hop = 1; hop <= RP_HOPS_MAX; hop++)
		if (side->flows[flow].hops[hop].state == RP_HOP_RECEIVER)
			return hop;
	return side->receiver_hop;
}

bool rp_has_longer_paths(const struct rp_tracer *tracer, enum rp_way way)
{
	const struct rp_side *side = &tracer->sides[way];

	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		if (side->flows[flow].hops[side->receiver_hop].state == RP_HOP_ANSWERS &&
		    !rp_flow_loops(tracer, way, flow))
			return true;
	return false;
}

unsigned int rp_find_hop(const struct rp_flow *flow, const struct rp_gid *address, unsigned int end)
{
	for (unsigned int hop = 1; hop < end && !rp_gid_is_zero(address); hop++)
		if (rp_gid_equal(&flow->hops[hop].address, address))
			return hop;
	return 0;
}

unsigned int rp_first_repeated_hop(const struct rp_flow *flow)
{
	for (unsigned int hop = 2; hop <= RP_HOPS_MAX; hop++)
		if (rp_find_hop(flow, &flow->hops[hop].address, hop))
			return hop;
	return 0;
}

/* Two routers may have one address, so that counts only where the flow should have arrived. */
bool rp_may_be_in_loop(const struct rp_side *side, unsigned int hop)
{
	return hop >= (side->receiver_hop ? side->receiver_hop : LONG_PATH_HOPS);
}

bool rp_flow_always_arrives(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow)
{
	struct rp_tries probes = tracer->setup.results->of[way][flow].probes;

	return probes.answered && !rp_tries_lost(probes);
}

bool rp_flow_loops(const struct rp_tracer *tracer, enum rp_way way, uint32_t index)
{
	const struct rp_side *side = &tracer->sides[way];
	const struct rp_flow *flow = &side->flows[index];

	for (unsigned int hop = 2; hop <= RP_HOPS_MAX; hop++)
		if (rp_may_be_in_loop(side, hop) &&
		    rp_find_hop(flow, &flow->hops[hop].address, hop))
			return !rp_flow_always_arrives(tracer, way, index);
	return false;
}

struct rp_reach rp_reach_of(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			    uint16_t flow)
{
	struct rp_reach reach = { 0 };

	for (uint32_t id = 0; id < tracer->probe_count; id++) {
		const struct rp_hop_probe *probe = &tracer->probes[id];

		if (probe->way != suspect->blank.link.way || probe->flow != flow ||
		    !rp_form_equal(probe->form, suspect->form))
			continue;
		reach.has_arrived |= probe->outcome == RP_HOP_PROBE_ARRIVED;
		if (probe->outcome == RP_HOP_PROBE_EXPIRED)
			reach.hop = (unsigned int)rp_max(reach.hop, probe->hop);
	}
	return reach;
}
