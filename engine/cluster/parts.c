/* Joins the names of a router where no flow shows that they belong together, but its place does. */
#include <stdlib.h>

#include "cluster/map.h"

/* The link into @router by the port whose address differs from @port in these last bits. */
static const struct rp_cluster_link *link_by_bits(const struct rp_map *map, uint32_t router,
						  struct rp_gid port, uint8_t bits)
{
	const struct rp_cluster_link *link;
	uint32_t other;

	port.bytes[sizeof(port.bytes) - 1] ^= bits;
	other = rp_find_address(map->check, &port);
	if (!other || map->link_of_address[other] == RP_NO_INDEX)
		return NULL;
	link = &map->cluster->links.at[map->link_of_address[other]];
	return link->to.router == router ? link : NULL;
}

/* The two ends of a cable share a /31, or are the hosts 1 and 2 of a larger subnet. */
static const struct rp_cluster_link *way_back_of(const struct rp_map *map,
						 const struct rp_cluster_link *link)
{
	const struct rp_gid *port = &link->to.address;
	const struct rp_cluster_link *back = link_by_bits(map, link->from.router, *port, 1);
	unsigned int host = port->bytes[sizeof(port->bytes) - 1] & 3;

	if (back || (host != 1 && host != 2))
		return back;
	return link_by_bits(map, link->from.router, *port, 3);
}

static bool is_known_by_port(const struct rp_map *map, uint32_t link)
{
	uint32_t port = rp_find_address(map->check, &map->cluster->links.at[link].to.address);

	return map->link_of_address[port] == link;
}

/* True if they send to one router by two of its ports. */
static bool are_two_routers(const struct rp_map *map, uint32_t one, uint32_t other)
{
	const struct rp_cluster_link *links = map->cluster->links.at;

	RP_EACH(first, map->routers.at[one].links)
		RP_EACH(second, map->routers.at[other].links)
			if (links[*first].to.router == links[*second].to.router &&
			    is_known_by_port(map, *first) && is_known_by_port(map, *second))
				return true;
	return false;
}

bool rp_join_by_cables(struct rp_map *map)
{
	bool has_joined = false;

	if (map->cluster->naming != RP_NAMES_PORTS)
		return false;
	for (uint32_t port = 1; port <= map->check->addresses.count; port++) {
		const struct rp_cluster_link *link, *back;
		uint32_t one, other;

		if (map->link_of_address[port] == RP_NO_INDEX)
			continue;
		link = &map->cluster->links.at[map->link_of_address[port]];
		back = link->from.router == RP_NO_INDEX ? NULL : way_back_of(map, link);
		if (!back)
			continue;
		one = link->to.router;
		other = back->from.router;
		if (one == other || one == RP_NO_INDEX || other == RP_NO_INDEX)
			continue;
		if (rp_tier_of(map, one) == 1 || are_two_routers(map, one, other))
			continue;
		rp_join_sets(map->aliases.parent, map->routers.at[one].name,
			     map->routers.at[other].name);
		has_joined = true;
	}
	return has_joined;
}

static bool leads_only(const struct rp_map *map, uint32_t router, uint32_t tier)
{
	RP_EACH(link, map->routers.at[router].links)
		if (rp_tier_of(map, map->cluster->links.at[*link].to.router) != tier)
			return false;
	return map->routers.at[router].links.count;
}

static bool has_same_groups(const struct rp_map_router *one, const struct rp_map_router *other)
{
	return one->lower_group == other->lower_group && one->upper_group == other->upper_group;
}

/* The only other router between the same two groups; or RP_NO_INDEX. */
static uint32_t only_peer_of(const struct rp_map *map, uint32_t router)
{
	uint32_t found = RP_NO_INDEX;

	for (uint32_t other = 0; other < map->routers.count; other++) {
		if (other == router ||
		    !has_same_groups(&map->routers.at[router], &map->routers.at[other]))
			continue;
		if (found != RP_NO_INDEX)
			return RP_NO_INDEX;
		found = other;
	}
	return found;
}

bool rp_join_halves(struct rp_map *map)
{
	bool has_joined = false;

	if (map->cluster->naming != RP_NAMES_PORTS)
		return false;
	rp_find_groups(map);
	for (uint32_t up = 0; up < map->routers.count; up++) {
		uint32_t down;

		if (rp_tier_of(map, up) != 2 || !leads_only(map, up, 3))
			continue;
		down = only_peer_of(map, up);
		if (down == RP_NO_INDEX || !leads_only(map, down, 1))
			continue;
		rp_join_sets(map->aliases.parent, map->routers.at[up].name,
			     map->routers.at[down].name);
		has_joined = true;
	}
	return has_joined;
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

		count += is_dead_end(map, to) && rp_tier_of(map, to) > rp_tier_of(map, router);
	}
	return count > 1;
}

static bool join_ports_of_dead_ends(struct rp_map *map, uint32_t top)
{
	uint32_t *name_in_group =
		rp_check_array(map->check, 2 * map->routers.count, sizeof(uint32_t));
	bool has_joined = false;

	RP_EACH(flow, map->cluster->flows) {
		unsigned int last = rp_flow_last_answer(flow);
		struct rp_next_hop next;
		uint32_t group;

		if (!name_in_group || last < 2 || !rp_flow_is_cut(flow) ||
		    !is_dead_end(map, rp_router_at(map, flow, last - 1)))
			continue;
		next = rp_next_hop_after(map, flow, last - 1, top);
		if (next.router == RP_NO_INDEX || has_two_dead_ends(map, next.router))
			continue;
		if (next.tier == 1 && next.leaf != RP_NO_INDEX) {
			rp_join_sets(map->aliases.parent, map->routers.at[next.leaf].name,
				     flow->hops[last - 1]);
			has_joined = true;
		}
		group = rp_group_below(map, &next);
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

static bool is_cut_off(const struct rp_map *map, uint32_t nic)
{
	const struct rp_nic_plan *plan = &map->check->nics[nic];

	return !plan->has_delivered && !plan->has_received &&
	       map->cluster->nics.at[nic].router == RP_NO_INDEX;
}

/* A leaf answers for a NIC whose cable is dead. So where none does, the NICs of a pod share one. */
static bool join_nics_of_silent_leaves(struct rp_map *map, uint32_t top)
{
	uint32_t *name_in_pod =
		rp_check_array(map->check, 2 * map->routers.count, sizeof(uint32_t));
	bool has_joined = false;

	RP_EACH(flow, map->cluster->flows) {
		unsigned int last = rp_flow_last_answer(flow);
		uint32_t name = rp_name_of_nic(map->check, flow->to), *first;
		struct rp_next_hop next;

		if (!name_in_pod || last < 2 || !is_cut_off(map, flow->to) || !rp_flow_is_cut(flow))
			continue;
		next = rp_next_hop_after(map, flow, last, top);
		if (next.router == RP_NO_INDEX || next.is_up || next.tier != 1 ||
		    is_dead_end(map, next.router))
			continue;
		first = &name_in_pod[map->routers.at[next.router].lower_group];
		if (!*first)
			*first = name;
		if (*first == name)
			continue;
		rp_join_sets(map->aliases.parent, *first, name);
		map->aliases.is_silent_leaf[name] = true;
		has_joined = true;
	}
	free(name_in_pod);
	return has_joined;
}

bool rp_join_dead_ends(struct rp_map *map)
{
	uint32_t top = rp_top_tier(map);
	bool has_joined;

	if (map->cluster->settings.from_one_host || map->cluster->is_sprayed)
		return false;
	rp_find_groups(map);
	has_joined = join_nics_of_silent_leaves(map, top);
	if (map->cluster->naming == RP_NAMES_PORTS)
		has_joined |= join_ports_of_dead_ends(map, top);
	return has_joined;
}
