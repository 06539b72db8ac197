/* What it shows that nothing answers beyond a hop, and whether that proves the link. */
#include "trace/state.h"

#define AGREEING_FLOWS 3

static bool is_silent_at(const struct rp_traced_path *path, unsigned int hop)
{
	return hop <= path->hop_count && rp_gid_is_zero(&path->hops[hop - 1].address);
}

/* True if the suspect's flows all have one address at @hop, although other flows have others. */
static bool flows_agree_at(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			   unsigned int hop)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);
	const struct rp_gid *address = &side->flows[suspect->flows[0]].hops[hop].address;
	unsigned int agreeing = 0;

	for (unsigned int i = 0; i < suspect->flow_count; i++) {
		const struct rp_flow_hop *at = &side->flows[suspect->flows[i]].hops[hop];

		if (at->answers && !rp_gid_equal(&at->address, address))
			return false;
		agreeing += at->answers > 0;
	}
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++) {
		const struct rp_flow_hop *at = &side->flows[flow].hops[hop];

		if (at->state == RP_HOP_ANSWERS && !rp_gid_equal(&at->address, address))
			return agreeing >= rp_min(AGREEING_FLOWS, suspect->flow_count);
	}
	return false;
}

/* The last link carries the good flows too. So if the bad ones came one way, that way is bad. */
static bool is_lost_in_last_router(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
				   unsigned int hop)
{
	if (hop + 1 != rp_side_of(tracer, suspect)->receiver_hop || hop < 2 ||
	    !suspect->is_on_some_paths)
		return false;
	if (rp_has_longer_paths(tracer, RP_THERE) || rp_has_longer_paths(tracer, RP_BACK))
		return false;
	return flows_agree_at(tracer, suspect, hop) || flows_agree_at(tracer, suspect, hop - 1);
}

static bool is_always_silent(const struct rp_path_map *map, unsigned int hop)
{
	bool has_good_path = false;

	RP_EACH(path, map->paths) {
		if (path->end == RP_PATH_ARRIVES && !is_silent_at(path, hop))
			return false;
		has_good_path |= path->end == RP_PATH_ARRIVES;
	}
	return has_good_path;
}

static bool silence_may_mislead(const struct rp_tracer *tracer, enum rp_way way)
{
	if (way == RP_BACK && tracer->server_is_shared)
		return true;
	return tracer->sides[way].tree.sprayed_hop || rp_has_longer_paths(tracer, way);
}

struct rp_placement rp_placement_after(const struct rp_tracer *tracer,
				       const struct rp_suspect *suspect, uint16_t flow,
				       unsigned int hop)
{
	struct rp_placement placement = rp_placement_between(tracer, suspect, flow, hop, hop + 1);
	bool plain_frames_pass = !rp_form_equal(suspect->form, rp_plain_form(tracer));
	struct rp_link *link = &placement.link;

	if (is_lost_in_last_router(tracer, suspect, hop)) {
		placement = rp_placement_between(tracer, suspect, flow, hop - 1, hop);
		placement.grounds = RP_ROUTER_DOES_NOT_FORWARD;
		return placement;
	}
	placement.grounds = RP_NOTHING_ANSWERS_BEYOND;
	while (is_always_silent(&tracer->setup.evidence->trace.maps[link->way], link->to_hop))
		link->to_hop++;
	if (plain_frames_pass)
		rp_fill_in_next_hop(tracer, flow, link);
	/* A next router that is silent, or has a blackhole route, looks like a dead link. */
	link->is_proven = !rp_gid_is_zero(&link->to);
	if (link->to_hop > hop + 1 || suspect->loss < RP_DEAD_LOSS ||
	    silence_may_mislead(tracer, link->way))
		link->is_proven = false;
	return placement;
}
