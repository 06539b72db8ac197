/* No trace crosses a dead link, so it is taken to be the one that its group of routers lacks. */
#include <stdlib.h>

#include "cluster/map.h"

#define ANSWERED_SHARE_MIN 0.8

static bool could_be_next(const struct rp_map *map, const struct rp_next_hop *next, uint32_t router)
{
	const struct rp_map_router *from = &map->routers.at[next->router];
	const struct rp_map_router *to = &map->routers.at[router];

	if (next->tier == 1)
		return router == next->leaf;
	if (rp_tier_of(map, router) != next->tier || !to->name)
		return false;
	if (next->is_up)
		return to->lower_group == from->upper_group;
	if (next->tier == 2 && !rp_is_above(map, router, next->leaf))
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
static uint32_t missing_neighbour(const struct rp_map *map, const struct rp_next_hop *next)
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
static uint32_t inferred_router(struct rp_map *map, const struct rp_next_hop *next)
{
	uint32_t group = rp_group_below(map, next);
	uint32_t added;

	if (group == RP_NO_INDEX)
		group = map->routers.at[next->router].lower_group;
	for (uint32_t router = 0; router < map->routers.count; router++)
		if (!map->routers.at[router].name && rp_tier_of(map, router) == next->tier &&
		    map->routers.at[router].inferred_group == group)
			return router;
	added = rp_add_router(map, 0, next->tier);
	if (added != RP_NO_INDEX)
		map->routers.at[added].inferred_group = group;
	return added;
}

/* The leaves to which some flows go. */
struct receivers {
	bool has_one, has_several;
	uint32_t leaf;
};

static void add_receiver(struct receivers *receivers, uint32_t leaf)
{
	receivers->has_several |= receivers->has_one && leaf != receivers->leaf;
	receivers->has_one = true;
	receivers->leaf = leaf;
}

/* What the traces of the flows that cross a link or a router have shown. */
struct experience {
	uint32_t good_flows, failing_flows; /* of a link */
	uint32_t asked, answered;	    /* of a router: for the hop after it, by good flows */
	uint32_t cut_flows;		    /* of a router: that end there */
	struct receivers cut, all;	    /* of a router: of those, and of the good ones */
};

static unsigned int last_hop(const struct rp_cluster_flow *flow)
{
	return (unsigned int)rp_max(rp_flow_last_answer(flow), 1);
}

static uint32_t last_router(struct rp_map *map, const struct rp_cluster_flow *flow)
{
	return rp_router_at(map, flow, last_hop(flow) - 1);
}

static void gather_experience(struct rp_map *map, struct experience *of_link,
			      struct experience *of_router)
{
	for (size_t i = 0; i < map->cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &map->cluster->flows.at[i];
		const struct rp_route_links *route = &map->check->routes[i];
		uint32_t leaf = map->cluster->nics.at[flow->to].router;
		bool is_failing = rp_flow_is_failing(flow);

		for (unsigned int k = 0; k < route->count; k++) {
			of_link[route->at[k]].failing_flows += is_failing;
			of_link[route->at[k]].good_flows += !is_failing;
		}
		if (rp_flow_is_cut(flow) && last_router(map, flow) != RP_NO_INDEX) {
			of_router[last_router(map, flow)].cut_flows++;
			add_receiver(&of_router[last_router(map, flow)].cut, leaf);
		}
		for (unsigned int k = 1; !is_failing && flow->trace_has_ended && k < flow->length;
		     k++) {
			uint32_t router = rp_router_at(map, flow, k - 1);

			if (router == RP_NO_INDEX)
				continue;
			add_receiver(&of_router[router].all, leaf);
			of_router[router].asked++;
			of_router[router].answered += flow->hops[k] != 0;
		}
	}
}

/* A link that loses nearly all has been crossed by a few lucky traces. */
static uint32_t failing_link(const struct rp_map *map, const struct rp_next_hop *next,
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

/* The link between the two, if nothing suggests a parallel one that is dead; or RP_NO_INDEX. */
static uint32_t only_link(const struct rp_map *map, uint32_t from, uint32_t to)
{
	uint32_t found = RP_NO_INDEX;

	if (links_between(map, to, from, false) > 1)
		return RP_NO_INDEX;
	RP_EACH(index, map->routers.at[from].links) {
		const struct rp_cluster_link *link = &map->cluster->links.at[*index];

		if (link->is_unseen || rp_tier_of(map, link->to.router) != 1)
			continue;
		if (links_between(map, from, link->to.router, false) > 1)
			return RP_NO_INDEX;
		if (link->to.router == to)
			found = *index;
	}
	return found;
}

static uint32_t unseen_link(struct rp_map *map, const struct rp_cluster_flow *flow,
			    const struct rp_next_hop *next, const struct experience *at_router)
{
	struct rp_link_end from = rp_router_end(map, next->router, next->hop);
	uint32_t address = rp_address_at(map->check, flow, next->hop - 1);
	uint32_t to = missing_neighbour(map, next), added;

	/* A dead switch stops the flows to all leaves, and a bad route those to one. */
	if (to == RP_NO_INDEX && next->is_up && !at_router->cut.has_several &&
	    at_router->all.has_several && at_router->cut_flows > 2)
		return RP_NO_INDEX;
	if (to == RP_NO_INDEX)
		to = inferred_router(map, next);
	if (to == RP_NO_INDEX)
		return RP_NO_INDEX;
	if (next->tier == 1 && only_link(map, next->router, to) != RP_NO_INDEX)
		return only_link(map, next->router, to);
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

/* True if it has crossed a link that cuts other flows, so that its later silence means nothing. */
static bool has_passed_by_luck(const struct rp_map *map, uint32_t flow,
			       const struct experience *of_link, const struct experience *of_router)
{
	const struct rp_route_links *route = &map->check->routes[flow];

	for (unsigned int i = 0; i < route->count; i++) {
		const struct rp_cluster_link *link = &map->cluster->links.at[route->at[i]];

		if (link->from.router == RP_NO_INDEX || link->to.router == RP_NO_INDEX ||
		    link->is_unseen)
			continue;
		if (!of_link[route->at[i]].good_flows && of_router[link->from.router].cut_flows)
			return true;
	}
	return false;
}

/* In a watch, the sender's first hop may have answered before its cable died. */
static bool has_left_sender(const struct rp_map *map, const struct rp_cluster_flow *flow)
{
	if (map->cluster->settings.is_endless)
		return flow->was_traced_while_silent && rp_flow_last_answer(flow);
	return map->check->nics[flow->from].first_hop;
}

static void infer_link(struct rp_map *map, uint32_t index, uint32_t top,
		       const struct experience *of_link, const struct experience *of_router,
		       bool going_up)
{
	const struct rp_cluster_flow *flow = &map->cluster->flows.at[index];
	unsigned int last = last_hop(flow);
	struct rp_next_hop next = rp_next_hop_after(map, flow, last, top);
	uint32_t link;

	if (next.router == RP_NO_INDEX || next.is_up != going_up ||
	    has_passed_by_luck(map, index, of_link, of_router))
		return;
	if (!flow->largest_arrived && has_left_sender(map, flow))
		map->check->routes[index].passed_hops = (uint8_t)last;
	if (!next.tier)
		return;
	/* Silence says nothing where the next routers do not answer good flows either. */
	if (of_router[next.router].answered < ANSWERED_SHARE_MIN * of_router[next.router].asked)
		return;
	if (!map->check->nics[flow->from].has_delivered || !map->check->nics[flow->to].has_received)
		return;
	if (flow->knows_length && last + 1 == flow->length &&
	    map->check->routes[index].count > flow->length)
		return;
	link = failing_link(map, &next, of_link);
	if (link == RP_NO_INDEX)
		link = unseen_link(map, flow, &next, &of_router[next.router]);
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
	uint32_t top = rp_top_tier(map);

	if (of_link && of_router && !cluster->is_sprayed) {
		rp_find_groups(map);
		gather_experience(map, of_link, of_router);
		for (int going_up = 0; going_up < 2; going_up++)
			for (uint32_t i = 0; i < cluster->flows.count; i++)
				if (rp_flow_is_cut(&cluster->flows.at[i]))
					infer_link(map, i, top, of_link, of_router, going_up);
	}
	free(of_link);
	free(of_router);
}
