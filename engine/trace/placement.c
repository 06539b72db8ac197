/* Turns two hops of a flow into a placement, and records it. */
#include "trace/state.h"

static struct rp_gid address_at(const struct rp_tracer *tracer, enum rp_way way, uint16_t flow,
				unsigned int hop)
{
	const struct rp_gid *ends = tracer->setup.evidence->trace.ends;
	const struct rp_side *side = &tracer->sides[way];
	const struct rp_flow_hop *at = &side->flows[flow].hops[rp_min(hop, RP_HOPS_MAX)];

	if (hop == 0)
		return ends[way];
	if (at->state == RP_HOP_RECEIVER)
		return ends[!way];
	if (hop == side->receiver_hop && !at->answers && !rp_has_longer_paths(tracer, way))
		return ends[!way];
	return at->address;
}

struct rp_placement rp_placement_between(const struct rp_tracer *tracer,
					 const struct rp_suspect *suspect, uint16_t flow,
					 unsigned int from_hop, unsigned int to_hop)
{
	struct rp_placement placement = suspect->blank;
	struct rp_link *link = &placement.link;

	link->is_known = true;
	link->from_hop = from_hop;
	link->to_hop = to_hop;
	link->from = address_at(tracer, link->way, flow, from_hop);
	link->to = address_at(tracer, link->way, flow, to_hop);
	rp_port_list_add(&placement.ports, rp_flow_port(tracer, link->way, flow));
	return placement;
}

void rp_record_placement(struct rp_tracer *tracer, const struct rp_placement *placement)
{
	struct rp_placement *added = rp_list_add(&tracer->setup.evidence->placements);

	if (!added)
		return;
	*added = *placement;
	if (tracer->may_mismatch)
		added->link.is_proven = false;
}

void rp_record_no_placement(struct rp_tracer *tracer, const struct rp_suspect *suspect,
			    enum rp_grounds grounds)
{
	struct rp_placement placement = suspect->blank;

	placement.grounds = grounds;
	rp_port_list_add(&placement.ports,
			 rp_flow_port(tracer, placement.link.way, suspect->flows[0]));
	rp_record_placement(tracer, &placement);
}

/* Where small frames pass, the map may know the next hop from other flows. */
void rp_fill_in_next_hop(const struct rp_tracer *tracer, uint16_t flow, struct rp_link *link)
{
	const struct rp_tree *tree = &tracer->sides[link->way].tree;
	const struct rp_node *node = rp_tree_node(tree, flow, rp_min(link->to_hop, RP_HOPS_MAX));

	if (node && rp_gid_is_zero(&link->to))
		link->to = node->at.address;
}
