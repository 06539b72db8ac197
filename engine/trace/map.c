/* From the tree of flows to the paths of the result. */
#include <stdlib.h>

#include "trace/state.h"

static void add_flow(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow,
		     struct rp_traced_path *path)
{
	const struct rp_port_result *result = &tracer->setup.results->of[way][flow];

	rp_port_list_add(&path->ports, rp_flow_port(tracer, way, flow));
	rp_tries_add(&path->probes, result->probes);
	if (result->least_rtt_ns && (!path->rtt_ns || result->least_rtt_ns < path->rtt_ns))
		path->rtt_ns = result->least_rtt_ns;
}

/* Of the silent hops at the end, it keeps the first, if a router should be there. */
static void set_hops(const struct rp_side *side, const struct rp_node *node,
		     struct rp_traced_path *path)
{
	unsigned int last_answer = 0;

	path->hop_count = node->hop;
	if (node->at.state == RP_HOP_RECEIVER)
		path->hop_count--;
	for (; node->hop; node = &side->tree.nodes[node->parent]) {
		if (node->at.state != RP_HOP_ANSWERS)
			continue;
		path->hops[node->hop - 1] = (struct rp_hop){ node->at.address, node->at.rtt_ns };
		last_answer = (unsigned int)rp_max(last_answer, node->hop);
	}
	if (path->end != RP_PATH_STOPS)
		return;
	path->hop_count = last_answer;
	if (last_answer + 1 != side->receiver_hop)
		path->hop_count++;
}

static void add_path(const struct rp_tracer *tracer, enum rp_way way, const struct rp_node *node)
{
	const struct rp_side *side = &tracer->sides[way];
	struct rp_trace_evidence *evidence = tracer->setup.evidence;
	uint32_t flows = evidence->is_of_one_flow ? 1 : tracer->setup.flows;
	struct rp_traced_path path = { .end = node->is_last ? node->end : RP_PATH_UNFINISHED };
	struct rp_traced_path *added;

	for (uint32_t flow = 0; flow < flows; flow++)
		if (rp_tree_node(&side->tree, flow, node->hop) == node)
			add_flow(tracer, way, flow, &path);
	if (!path.ports.count)
		return;
	if (!node->is_last && node->hop + 1u == side->receiver_hop && path.probes.answered)
		path.end = RP_PATH_ARRIVES;
	set_hops(side, node, &path);
	added = rp_list_add(&evidence->trace.maps[way].paths);
	if (added)
		*added = path;
}

/* Silent hops come last. */
static int compare_paths(const void *first, const void *second)
{
	const struct rp_traced_path *a = first, *b = second;

	for (unsigned int i = 0; i < RP_HOPS_MAX; i++) {
		const struct rp_gid *ours = &a->hops[i].address, *theirs = &b->hops[i].address;

		if (rp_gid_is_zero(ours) != rp_gid_is_zero(theirs))
			return rp_gid_is_zero(ours) ? 1 : -1;
		if (!rp_gid_equal(ours, theirs))
			return memcmp(ours, theirs, sizeof(*ours));
	}
	return (int)a->end - (int)b->end;
}

static void add_to_set(struct rp_address_set *set, const struct rp_gid *address)
{
	struct rp_gid *added;

	RP_EACH(known, set->addresses)
		if (rp_gid_equal(known, address))
			return;
	added = rp_list_add(&set->addresses);
	if (added)
		*added = *address;
}

static int compare_addresses(const void *first, const void *second)
{
	return memcmp(first, second, sizeof(struct rp_gid));
}

static void collect_shared_addresses(const struct rp_tracer *tracer, enum rp_way way,
				     unsigned int hop, struct rp_address_set *set)
{
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++) {
		const struct rp_flow_hop *at = &tracer->sides[way].flows[flow].hops[hop];

		if (at->state == RP_HOP_ANSWERS)
			add_to_set(set, &at->address);
	}
	if (set->addresses.count < 2)
		rp_list_free(&set->addresses.any);
	else
		qsort(set->addresses.at, set->addresses.count, sizeof(struct rp_gid),
		      compare_addresses);
}

void rp_write_map(struct rp_tracer *tracer, enum rp_way way)
{
	struct rp_path_map *map = &tracer->setup.evidence->trace.maps[way];
	const struct rp_side *side = &tracer->sides[way];
	const struct rp_tree *tree = &side->tree;

	map->is_traced = true;
	map->sprayed_hop = tree->sprayed_hop;
	map->limited_hop = tree->limited_hop;
	if (tree->doubtful_hop != side->receiver_hop)
		map->doubtful_hop = tree->doubtful_hop;
	map->is_complete = !map->doubtful_hop;
	for (const struct rp_node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (!node->children)
			add_path(tracer, way, node);
	if (map->paths.count)
		qsort(map->paths.at, map->paths.count, sizeof(*map->paths.at), compare_paths);
	for (unsigned int hop = tree->shared_hop; hop && hop <= RP_HOPS_MAX; hop++)
		collect_shared_addresses(tracer, way, hop, &map->shared[hop - 1]);
}
