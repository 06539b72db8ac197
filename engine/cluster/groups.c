/*
 * The shape of a Clos fabric. The routers of two neighbouring tiers form groups, in which every
 * lower one has a cable to every upper one.
 */
#include <stdlib.h>

#include "cluster/map.h"

void rp_find_groups(struct rp_map *map)
{
	uint32_t count = (uint32_t)map->routers.count;
	uint32_t *sides = rp_check_array(map->check, 2 * (size_t)count, sizeof(*sides));

	if (!sides)
		return;
	for (uint32_t i = 0; i < 2 * count; i++)
		sides[i] = i;
	RP_EACH(link, map->cluster->links) {
		uint32_t from = link->from.router, to = link->to.router;

		if (from == RP_NO_INDEX || to == RP_NO_INDEX || link->is_unseen)
			continue;
		if (rp_tier_of(map, from) < rp_tier_of(map, to))
			rp_join_sets(sides, 2 * from + 1, 2 * to);
		if (rp_tier_of(map, from) > rp_tier_of(map, to))
			rp_join_sets(sides, 2 * to + 1, 2 * from);
	}
	for (uint32_t i = 0; i < count; i++) {
		map->routers.at[i].lower_group = rp_set_of(sides, 2 * i);
		map->routers.at[i].upper_group = rp_set_of(sides, 2 * i + 1);
	}
	free(sides);
}

bool rp_is_above(const struct rp_map *map, uint32_t router, uint32_t leaf)
{
	return leaf != RP_NO_INDEX &&
	       map->routers.at[router].lower_group == map->routers.at[leaf].upper_group;
}

uint32_t rp_top_tier(const struct rp_map *map)
{
	uint32_t top = 2;

	RP_EACH(flow, map->cluster->flows)
		top = (uint32_t)rp_max(top, (flow->length + 1u) / 2);
	return top;
}

struct rp_next_hop rp_next_hop_after(struct rp_map *map, const struct rp_cluster_flow *flow,
				     unsigned int hop, uint32_t top)
{
	struct rp_next_hop next = { .router = rp_router_at(map, flow, hop - 1),
				    .hop = hop,
				    .leaf = map->cluster->nics.at[flow->to].router };
	uint32_t tier;

	if (next.router == RP_NO_INDEX)
		return next;
	tier = rp_tier_of(map, next.router);
	next.is_up = tier == hop && tier < top &&
		     !(tier == 2 && rp_is_above(map, next.router, next.leaf));
	next.tier = next.is_up ? tier + 1 : tier - 1;
	if (next.router == next.leaf)
		next.tier = 0;
	return next;
}

uint32_t rp_group_below(const struct rp_map *map, const struct rp_next_hop *next)
{
	if (next->is_up)
		return map->routers.at[next->router].upper_group;
	if (next->tier == 2 && next->leaf != RP_NO_INDEX)
		return map->routers.at[next->leaf].upper_group;
	return RP_NO_INDEX;
}
