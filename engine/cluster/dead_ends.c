/*
 * No trace crosses a dead link, so its far end is inferred from the shape of a Clos fabric. The
 * routers of two neighbouring tiers form groups, in which every lower one has a cable to every
 * upper one. The dead link is the one that its group lacks.
 */
#include <stdlib.h>

#include "cluster/map.h"

#define ANSWERED_SHARE_MIN 0.8

/* Where a cut flow should have gone on from its last router. */
struct next_hop {
	uint32_t router, hop; /* that last one */
	uint32_t tier;
	bool is_up;
	uint32_t leaf; /* of its receiver; or RP_NO_INDEX */
};

static uint32_t tier_of(const struct rp_map *map, uint32_t router)
{
	return map->cluster->routers.at[router].tier;
}

static void find_groups(struct rp_map *map)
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
		if (tier_of(map, from) < tier_of(map, to))
			rp_join_sets(sides, 2 * from + 1, 2 * to);
		if (tier_of(map, from) > tier_of(map, to))
			rp_join_sets(sides, 2 * to + 1, 2 * from);
	}
	for (uint32_t i = 0; i < count; i++) {
		map->routers.at[i].lower_group = rp_set_of(sides, 2 * i);
		map->routers.at[i].upper_group = rp_set_of(sides, 2 * i + 1);
	}
	free(sides);
}

/* The leaves and the switches above them that form one group are a pod. */
static bool is_above(const struct rp_map *map, uint32_t router, uint32_t leaf)
{
	return leaf != RP_NO_INDEX &&
	       map->routers.at[router].lower_group == map->routers.at[leaf].upper_group;
}

static uint32_t top_tier(const struct rp_map *map)
{
	uint32_t top = 2;

	RP_EACH(flow, map->cluster->flows)
		top = (uint32_t)rp_max(top, (flow->length + 1u) / 2);
	return top;
}

/* @hop counts from 1. */
static struct next_hop next_hop_after(struct rp_map *map, const struct rp_cluster_flow *flow,
				      unsigned int hop, uint32_t top)
{
	struct next_hop next = { .router = rp_router_at(map, flow, hop - 1),
				 .hop = hop,
				 .leaf = map->cluster->nics.at[flow->to].router };
	uint32_t tier;

	if (next.router == RP_NO_INDEX)
		return next;
	tier = tier_of(map, next.router);
	next.is_up =
		tier == hop && tier < top && !(tier == 2 && is_above(map, next.router, next.leaf));
	next.tier = next.is_up ? tier + 1 : tier - 1;
	if (next.router == next.leaf)
		next.tier = 0;
	return next;
}

/* The group that has the next router on its upper side; or RP_NO_INDEX. */
static uint32_t group_below(const struct rp_map *map, const struct next_hop *next)
{
	if (next->is_up)
		return map->routers.at[next->router].upper_group;
	if (next->tier == 2 && next->leaf != RP_NO_INDEX)
		return map->routers.at[next->leaf].upper_group;
	return RP_NO_INDEX;
}

static bool is_dead_end(const struct rp_map *map, uint32_t router)
{
	return router != RP_NO_INDEX && !map->routers.at[router].links.count &&
	       !map->cluster->routers.at[router].nics;
}

static bool has_two_dead_ends(const struct rp_map *map, uint32_t router)
{
	unsigned int count = 0;

	RP_EACH(link, map->routers.at[router].links) {
		uint32_t to = map->cluster->links.at[*link].to.router;

		count += is_dead_end(map, to) && tier_of(map, to) > tier_of(map, router);
	}
	return count > 1;
}

bool rp_join_dead_ends(struct rp_map *map)
{
	uint32_t top = top_tier(map);
	uint32_t *name_in_group;
	bool has_joined = false;

	if (map->cluster->naming != RP_NAMES_PORTS)
		return false;
	find_groups(map);
	name_in_group = rp_check_array(map->check, 2 * map->routers.count, sizeof(uint32_t));
	RP_EACH(flow, map->cluster->flows) {
		unsigned int last = rp_flow_last_answer(flow);
		struct next_hop next;
		uint32_t group;

		if (!name_in_group || last < 2 || !rp_flow_is_cut(flow) ||
		    !is_dead_end(map, rp_router_at(map, flow, last - 1)))
			continue;
		next = next_hop_after(map, flow, last - 1, top);
		if (next.router == RP_NO_INDEX || has_two_dead_ends(map, next.router))
			continue;
		group = group_below(map, &next);
		if (group == RP_NO_INDEX)
			continue;
		if (name_in_group[group])
			rp_join_sets(map->aliases.parent, name_in_group[group],
				     flow->hops[last - 1]);
		has_joined |= name_in_group[group] != 0;
		name_in_group[group] = flow->hops[last - 1];
	}
	free(name_in_group);
	return has_joined;
}

static bool could_be_next(const struct rp_map *map, const struct next_hop *next, uint32_t router)
{
	const struct rp_map_router *from = &map->routers.at[next->router];
	const struct rp_map_router *to = &map->routers.at[router];

	if (next->tier == 1)
		return router == next->leaf;
	if (tier_of(map, router) != next->tier || !to->name)
		return false;
	if (next->is_up)
		return to->lower_group == from->upper_group;
	if (next->tier == 2 && !is_above(map, router, next->leaf))
		return false;
	return to->upper_group == from->lower_group;
}

static int links_between(const struct rp_map *map, uint32_t from, uint32_t to, bool counts_unseen)
{
	int count = 0;

	RP_EACH(index, map->routers.at[from].links) {
		const struct rp_cluster_link *link = &map->cluster->links.at[*index];

		count += link->to.router == to && (counts_unseen || !link->is_unseen);
	}
	return count;
}

/* The one router to which a link is most clearly missing; or RP_NO_INDEX. */
static uint32_t missing_neighbour(const struct rp_map *map, const struct next_hop *next)
{
	uint32_t found = RP_NO_INDEX;
	int best = 0;

	if (next->tier == 1)
		return next->leaf;
	for (uint32_t router = 0; router < map->routers.count; router++) {
		int there, back, score;

		if (!could_be_next(map, next, router))
			continue;
		there = links_between(map, next->router, router, false);
		back = links_between(map, router, next->router, true);
		score = 2 * (back - there) + !there;
		if (score > 0 && score >= best)
			found = score > best ? router : RP_NO_INDEX;
		best = score > best ? score : best;
	}
	return found;
}

/* One router stands for all that a group is missing, as when a whole switch is dead and silent. */
static uint32_t inferred_router(struct rp_map *map, const struct next_hop *next)
{
	uint32_t group = group_below(map, next);
	uint32_t added;

	if (group == RP_NO_INDEX)
		group = map->routers.at[next->router].lower_group;
	for (uint32_t router = 0; router < map->routers.count; router++)
		if (!map->routers.at[router].name && tier_of(map, router) == next->tier &&
		    map->routers.at[router].inferred_group == group)
			return router;
	added = rp_add_router(map, 0, next->tier);
	if (added != RP_NO_INDEX)
		map->routers.at[added].inferred_group = group;
	return added;
}

/* What the traces of the flows that cross a link or a router have shown. */
struct experience {
	uint32_t good_flows, failing_flows; /* of a link */
	uint32_t asked, answered;	    /* of a router: for the hop after it, by good flows */
};

static void gather_experience(struct rp_map *map, struct experience *of_link,
			      struct experience *of_router)
{
	for (size_t i = 0; i < map->cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &map->cluster->flows.at[i];
		const struct rp_route_links *route = &map->check->routes[i];
		bool is_failing = rp_flow_is_failing(flow);

		for (unsigned int k = 0; k < route->count; k++) {
			of_link[route->at[k]].failing_flows += is_failing;
			of_link[route->at[k]].good_flows += !is_failing;
		}
		for (unsigned int k = 1; !is_failing && flow->trace_has_ended && k < flow->length;
		     k++) {
			uint32_t router = rp_router_at(map, flow, k - 1);

			if (router == RP_NO_INDEX)
				continue;
			of_router[router].asked++;
			of_router[router].answered += flow->hops[k] != 0;
		}
	}
}

/* A link that loses nearly all has been crossed by a few lucky traces. */
static uint32_t failing_link(const struct rp_map *map, const struct next_hop *next,
			     const struct experience *of_link)
{
	RP_EACH(index, map->routers.at[next->router].links) {
		const struct rp_cluster_link *link = &map->cluster->links.at[*index];

		if (!link->is_unseen &&
		    of_link[*index].failing_flows > 2 * of_link[*index].good_flows &&
		    could_be_next(map, next, link->to.router))
			return *index;
	}
	return RP_NO_INDEX;
}

static uint32_t unseen_link(struct rp_map *map, const struct rp_cluster_flow *flow,
			    const struct next_hop *next)
{
	struct rp_link_end from = rp_router_end(map, next->router, next->hop);
	uint32_t address = rp_address_at(map->check, flow, next->hop - 1);
	uint32_t to = missing_neighbour(map, next), added;

	if (to == RP_NO_INDEX)
		to = inferred_router(map, next);
	RP_EACH(index, map->routers.at[next->router].links)
		if (map->cluster->links.at[*index].is_unseen &&
		    map->cluster->links.at[*index].to.router == to)
			return *index;
	if (address)
		from.address = map->check->addresses.at[address - 1];
	added = rp_add_link(map, from, rp_router_end(map, to, next->hop + 1));
	if (added != RP_NO_INDEX)
		map->cluster->links.at[added].is_unseen = true;
	return added;
}

static void infer_link(struct rp_map *map, uint32_t index, uint32_t top,
		       const struct experience *of_link, const struct experience *of_router,
		       bool going_up)
{
	const struct rp_cluster_flow *flow = &map->cluster->flows.at[index];
	unsigned int last = (unsigned int)rp_max(rp_flow_last_answer(flow), 1);
	struct next_hop next = next_hop_after(map, flow, last, top);
	uint32_t link;

	if (next.router == RP_NO_INDEX || !next.tier || next.is_up != going_up)
		return;
	/* Silence says nothing where the next routers do not answer good flows either. */
	if (of_router[next.router].answered < ANSWERED_SHARE_MIN * of_router[next.router].asked)
		return;
	if (last == 1 && !map->check->nics[flow->from].has_delivered)
		return;
	if (flow->knows_length && last + 1 == flow->length &&
	    map->check->routes[index].count > flow->length)
		return;
	link = failing_link(map, &next, of_link);
	if (link == RP_NO_INDEX)
		link = unseen_link(map, flow, &next);
	rp_add_to_route(map, index, link, last + 1);
}

/* Those that lead down come first, because they tell the far end of the same cable's way up. */
void rp_infer_dead_links(struct rp_map *map)
{
	struct rp_cluster *cluster = map->cluster;
	struct experience *of_link =
		rp_check_array(map->check, cluster->links.count, sizeof(*of_link));
	struct experience *of_router =
		rp_check_array(map->check, cluster->routers.count, sizeof(*of_router));
	uint32_t top = top_tier(map);

	if (of_link && of_router && !cluster->is_sprayed) {
		find_groups(map);
		gather_experience(map, of_link, of_router);
		for (int going_up = 0; going_up < 2; going_up++)
			for (uint32_t i = 0; i < cluster->flows.count; i++)
				if (rp_flow_is_cut(&cluster->flows.at[i]))
					infer_link(map, i, top, of_link, of_router, going_up);
	}
	free(of_link);
	free(of_router);
}
