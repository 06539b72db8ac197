/* Follows a routing loop, and finds its wrong turn. */
#include "trace/state.h"

#define LOOP_SILENT_ROUNDS 6

/* The index of the first of the suspect's flows that goes in a circle; or their count. */
unsigned int rp_find_looping_flow(const struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	unsigned int i = 0;

	while (i < suspect->flow_count &&
	       !rp_flow_loops(tracer, suspect->blank.link.way, suspect->flows[i]))
		i++;
	return i;
}

/* The routers of a loop are at many hops and share their errors, so one hop is asked at a time. */
unsigned int rp_next_hop_of_loop(const struct rp_side *side, const struct rp_suspect *suspect,
				 unsigned int index)
{
	const struct rp_flow *flow = &side->flows[suspect->flows[index]];

	for (unsigned int hop = 1; hop < rp_first_repeated_hop(flow); hop++)
		if (!flow->hops[hop].answers &&
		    suspect->silent_rounds[index][hop] < LOOP_SILENT_ROUNDS)
			return hop;
	return 0;
}

static bool is_on_a_good_path(const struct rp_path_map *map, unsigned int hop,
			      const struct rp_gid *address)
{
	RP_EACH(path, map->paths)
		if (path->end == RP_PATH_ARRIVES &&
		    rp_gid_equal(&path->hops[hop - 1].address, address))
			return true;
	return false;
}

/* The wrong turn is the first step of the circle that no good path takes. */
void rp_place_loop(struct rp_tracer *tracer, const struct rp_suspect *suspect, uint16_t index)
{
	const struct rp_path_map *map =
		&tracer->setup.evidence->trace.maps[suspect->blank.link.way];
	const struct rp_flow *flow = &rp_side_of(tracer, suspect)->flows[index];
	unsigned int end = rp_first_repeated_hop(flow);
	unsigned int hop = rp_find_hop(flow, &flow->hops[end].address, end);
	struct rp_placement placement;
	bool is_short = end == hop + 2;

	if (hop == 1 || is_on_a_good_path(map, hop, &flow->hops[hop].address))
		hop = end - 1;
	while (hop + 1 < end && is_on_a_good_path(map, hop + 1, &flow->hops[hop + 1].address))
		hop++;
	placement = rp_placement_between(tracer, suspect, index, hop, hop + 1);
	placement.grounds = RP_ROUTE_LOOPS;
	placement.link.is_proven = is_short && !rp_gid_is_zero(&placement.link.from) &&
				   !rp_gid_is_zero(&placement.link.to);
	rp_record_placement(tracer, &placement);
}
