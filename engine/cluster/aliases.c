/*
 * Finds the addresses that belong to one router. All first and last hops of a NIC are its leaf.
 * Where an address names a port, all hops before that address are one router too.
 */
#include <stdlib.h>

#include "cluster/map.h"

#define SPRAYED_SHARE  4  /* one NIC in so many has seen a flow change its path */
#define REPEATED_SHARE 10 /* one path in so many would cross a router twice */

uint32_t rp_set_of(uint32_t *parent, uint32_t item)
{
	while (parent[item] != item) {
		parent[item] = parent[parent[item]];
		item = parent[item];
	}
	return item;
}

void rp_join_sets(uint32_t *parent, uint32_t a, uint32_t b)
{
	a = rp_set_of(parent, a);
	b = rp_set_of(parent, b);
	parent[rp_max(a, b)] = (uint32_t)rp_min(a, b);
}

uint32_t rp_address_at(const struct rp_check *check, const struct rp_cluster_flow *flow,
		       unsigned int index)
{
	if (!index && flow->sport)
		return check->nics[flow->from].first_hop;
	return flow->hops[index];
}

uint32_t rp_name_at(const struct rp_map *map, const struct rp_cluster_flow *flow,
		    unsigned int index)
{
	if (!index)
		return rp_name_of_nic(map->check, flow->from);
	if (flow->knows_length && index + 1 == flow->length)
		return rp_name_of_nic(map->check, flow->to);
	return flow->hops[index];
}

static void find_shared_addresses(struct rp_map *map)
{
	const struct rp_nic_plan *nics = map->check->nics;

	RP_EACH(flow, map->cluster->flows) {
		uint32_t first = nics[flow->from].first_hop;

		if (flow->length < 2)
			continue;
		if (first == nics[flow->to].first_hop || first == flow->hops[flow->length - 1])
			map->aliases.is_shared[first] = true;
	}
}

static void join_leaf(struct rp_map *map, uint32_t nic, uint32_t address)
{
	if (address && !map->aliases.is_shared[address])
		rp_join_sets(map->aliases.parent, rp_name_of_nic(map->check, nic), address);
}

static void join_leaves(struct rp_map *map)
{
	const struct rp_check *check = map->check;

	for (uint32_t nic = 0; nic < map->cluster->nics.count; nic++)
		join_leaf(map, nic, check->nics[nic].first_hop);
	RP_EACH(flow, map->cluster->flows) {
		if (flow->length == 1)
			rp_join_sets(map->aliases.parent, rp_name_of_nic(check, flow->from),
				     rp_name_of_nic(check, flow->to));
		if (flow->length > 1)
			join_leaf(map, flow->to, flow->hops[flow->length - 1]);
	}
}

/*
 * Nothing arrives at a dead NIC to tell the length of a path. Its leaf is the last router that
 * answers on the way to it, if that router leads to no live NIC or is a leaf anyway.
 */
static void join_leaves_of_dead_nics(struct rp_map *map)
{
	const struct rp_check *check = map->check;
	bool *leads_on = rp_check_array(map->check, map->aliases.count, sizeof(*leads_on));

	if (!leads_on)
		return;
	RP_EACH(flow, map->cluster->flows) {
		unsigned int hops = rp_flow_hops(flow) - (flow->length > 0);

		for (unsigned int i = 1; check->nics[flow->to].has_received && i < hops; i++)
			leads_on[flow->hops[i]] = true;
	}
	RP_EACH(flow, map->cluster->flows) {
		unsigned int last = rp_flow_last_answer(flow);

		if (check->nics[flow->to].has_received || !rp_flow_is_cut(flow))
			continue;
		if (last >= 3 && last % 2 && !leads_on[flow->hops[last - 1]])
			join_leaf(map, flow->to, flow->hops[last - 1]);
	}
	free(leads_on);
}

/* Returns how many paths have two routers in a row that answer. */
static size_t join_senders_to_ports(struct rp_map *map, uint32_t *parent)
{
	uint32_t *sender = rp_check_array(map->check, map->aliases.count, sizeof(*sender));
	size_t paths = 0;

	if (!sender)
		return 0;
	RP_EACH(flow, map->cluster->flows) {
		bool has_pair = false;

		for (unsigned int i = 1; i < rp_flow_hops(flow); i++) {
			uint32_t port = flow->hops[i], before = rp_name_at(map, flow, i - 1);

			if (!port || !before)
				continue;
			has_pair = true;
			if (sender[port])
				rp_join_sets(parent, sender[port], before);
			sender[port] = before;
		}
		paths += has_pair;
	}
	free(sender);
	return paths;
}

static size_t paths_with_a_repeat(const struct rp_map *map, uint32_t *parent)
{
	size_t paths = 0;

	RP_EACH(flow, map->cluster->flows)
		if (flow->length > 2)
			paths += rp_set_of(parent, rp_name_of_nic(map->check, flow->from)) ==
				 rp_set_of(parent, rp_name_of_nic(map->check, flow->to));
	return paths;
}

/* What the flows of one NIC have met at their second hop. */
struct second_hops {
	uint32_t first;
	bool has_other_address, has_other_router;
};

/* True if the several uplinks of most leaves would all lead to one router. */
static bool merges_all_spines(struct rp_map *map, uint32_t *parent)
{
	struct second_hops *seen =
		rp_check_array(map->check, map->cluster->nics.count, sizeof(*seen));
	int balance = 0;

	if (!seen)
		return false;
	RP_EACH(flow, map->cluster->flows) {
		struct second_hops *own = &seen[flow->from];

		if (flow->length < 3 || !flow->hops[1])
			continue;
		if (!own->first)
			own->first = flow->hops[1];
		own->has_other_address |= flow->hops[1] != own->first;
		own->has_other_router |=
			rp_set_of(parent, flow->hops[1]) != rp_set_of(parent, own->first);
	}
	for (size_t i = 0; i < map->cluster->nics.count; i++)
		if (seen[i].has_other_address)
			balance += seen[i].has_other_router ? -1 : 1;
	free(seen);
	return balance > 0;
}

static bool leaves_have_one_address(const struct rp_map *map)
{
	int balance = 0;

	RP_EACH(flow, map->cluster->flows) {
		uint32_t first = map->check->nics[flow->to].first_hop;

		if (flow->length > 1 && first && flow->hops[flow->length - 1])
			balance += first == flow->hops[flow->length - 1] ? 1 : -1;
	}
	return balance > 0;
}

/* One host sees no leaf from two sides, so it goes by whether a peer has several last hops. */
static bool peers_have_one_last_hop(struct rp_map *map)
{
	uint32_t *last_hop =
		rp_check_array(map->check, map->cluster->nics.count, sizeof(*last_hop));
	bool is_one = true;

	RP_EACH(flow, map->cluster->flows) {
		if (!last_hop || flow->length < 2 || !flow->hops[flow->length - 1])
			continue;
		if (last_hop[flow->to] && last_hop[flow->to] != flow->hops[flow->length - 1])
			is_one = false;
		last_hop[flow->to] = flow->hops[flow->length - 1];
	}
	free(last_hop);
	return is_one;
}

static enum rp_router_naming naming_without_ports(struct rp_map *map)
{
	if (map->cluster->settings.from_one_host ? peers_have_one_last_hop(map)
						 : leaves_have_one_address(map))
		return RP_NAMES_ROUTERS;
	return RP_NAMES_UNRELATED;
}

/* It takes the addresses for ports, and keeps that unless the fabric becomes absurd. */
static enum rp_router_naming try_ports(struct rp_map *map)
{
	size_t bytes = map->aliases.count * sizeof(uint32_t);
	uint32_t *trial = rp_check_array(map->check, map->aliases.count, sizeof(uint32_t));
	enum rp_router_naming naming = RP_NAMES_PORTS;
	size_t paths;

	if (!trial)
		return RP_NAMES_UNKNOWN;
	memcpy(trial, map->aliases.parent, bytes);
	paths = join_senders_to_ports(map, trial);
	if (!paths)
		naming = RP_NAMES_UNKNOWN;
	else if (REPEATED_SHARE * paths_with_a_repeat(map, trial) > paths ||
		 merges_all_spines(map, trial))
		naming = naming_without_ports(map);
	else
		memcpy(map->aliases.parent, trial, bytes);
	free(trial);
	return naming;
}

static bool is_sprayed(const struct rp_cluster *cluster)
{
	size_t sprayed = 0, senders = 0;

	RP_EACH(flow, cluster->flows)
		sprayed += flow->is_sprayed;
	RP_EACH(nic, cluster->nics)
		senders += nic->qpn != 0;
	return sprayed && SPRAYED_SHARE * sprayed >= senders;
}

bool rp_find_aliases(struct rp_map *map)
{
	struct rp_aliases *aliases = &map->aliases;
	struct rp_cluster *cluster = map->cluster;

	aliases->count = rp_name_of_nic(map->check, (uint32_t)cluster->nics.count);
	aliases->parent = rp_check_array(map->check, aliases->count, sizeof(uint32_t));
	aliases->is_shared = rp_check_array(map->check, aliases->count, sizeof(bool));
	aliases->is_silent_leaf = rp_check_array(map->check, aliases->count, sizeof(bool));
	if (cluster->lacked_memory)
		return false;
	for (uint32_t name = 0; name < aliases->count; name++)
		aliases->parent[name] = name;
	find_shared_addresses(map);
	join_leaves(map);
	join_leaves_of_dead_nics(map);
	cluster->is_sprayed = is_sprayed(cluster);
	cluster->naming = cluster->is_sprayed ? RP_NAMES_UNKNOWN : try_ports(map);
	return !cluster->lacked_memory;
}
