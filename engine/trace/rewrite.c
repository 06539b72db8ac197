/* Places a rewrite. An ICMP error quotes the class in which the frame reached its router. */
#include "trace/state.h"

static bool is_rewritten(const struct rp_rewrite *rewrite, uint8_t traffic_class)
{
	if (rewrite->sent_dscp && rp_rewrite_changes_dscp(rewrite))
		return traffic_class >> 2 != rewrite->sent_dscp;
	return !(traffic_class & RP_ECN_CE);
}

/* The map asks for every hop of the suspect's first flow, which is all that this needs. */
static void place(struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	enum rp_way way = suspect->blank.link.way;
	const struct rp_side *side = &tracer->sides[way];
	const struct rp_flow *flow = &side->flows[suspect->flows[0]];
	unsigned int intact_hop = 0, changed_hop = 0;
	struct rp_placement placement;

	if (!tracer->setup.evidence->has_classes[way]) {
		rp_record_no_placement(tracer, suspect, RP_NO_CLASS_IS_QUOTED);
		return;
	}
	for (unsigned int hop = 1; hop <= RP_HOPS_MAX && !changed_hop; hop++) {
		struct rp_maybe arrived = flow->hops[hop].traffic_class;

		if (arrived.set && is_rewritten(&suspect->blank.rewrite, (uint8_t)arrived.value))
			changed_hop = hop;
		else if (arrived.set)
			intact_hop = hop;
	}
	if (!changed_hop && suspect->has_direction)
		changed_hop = rp_length_of(side, suspect->flows[0]);
	if (changed_hop <= intact_hop) {
		rp_record_no_placement(tracer, suspect, RP_ALL_ROUTERS_ARE_PASSED);
		return;
	}
	if (side->tree.sprayed_hop && changed_hop >= side->tree.sprayed_hop) {
		rp_record_no_placement(tracer, suspect, RP_FRAMES_ARE_SPRAYED);
		return;
	}
	placement =
		rp_placement_between(tracer, suspect, suspect->flows[0], intact_hop, changed_hop);
	placement.grounds = RP_QUOTES_DIFFER;
	placement.link.is_proven = changed_hop == intact_hop + 1;
	rp_record_placement(tracer, &placement);
}

const struct rp_method rp_rewrite_method = { .place = place };
