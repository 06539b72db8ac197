/* Makes one router of each set of names. */
#include <stdlib.h>

#include "cluster/map.h"

uint32_t rp_add_router(struct rp_map *map, uint32_t name, uint32_t tier)
{
	struct rp_map_router *own = rp_check_add(map->check, &map->routers);
	struct rp_cluster_router *router;

	if (!own)
		return RP_NO_INDEX;
	router = rp_check_add(map->check, &map->cluster->routers);
	if (!router) {
		map->routers.count--;
		return RP_NO_INDEX;
	}
	own->name = name;
	router->tier = tier;
	return (uint32_t)map->routers.count - 1;
}

uint32_t rp_router_named(struct rp_map *map, uint32_t name)
{
	return name ? map->router_of_name[rp_set_of(map->aliases.parent, name)] : RP_NO_INDEX;
}

uint32_t rp_router_at(struct rp_map *map, const struct rp_cluster_flow *flow, unsigned int index)
{
	return rp_router_named(map, rp_name_at(map, flow, index));
}

static void add_address(struct rp_map *map, uint32_t name, uint32_t address)
{
	uint32_t set = rp_set_of(map->aliases.parent, name);
	struct rp_gid *added;

	if (map->router_of_name[set] == RP_NO_INDEX)
		map->router_of_name[set] = rp_add_router(map, set, RP_CLUSTER_HOPS_MAX);
	if (map->router_of_name[set] == RP_NO_INDEX)
		return;
	added = rp_check_add(map->check,
			     &map->cluster->routers.at[map->router_of_name[set]].addresses);
	if (added)
		*added = map->check->addresses.at[address - 1];
}

static int by_address(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct rp_gid));
}

void rp_make_routers(struct rp_map *map)
{
	const struct rp_check *check = map->check;

	for (uint32_t address = 1; address <= check->addresses.count; address++)
		if (!map->aliases.is_shared[address])
			add_address(map, address, address);
	for (uint32_t nic = 0; nic < map->cluster->nics.count; nic++) {
		uint32_t name = rp_name_of_nic(check, nic), first_hop = check->nics[nic].first_hop;

		if (first_hop && rp_router_named(map, name) == RP_NO_INDEX)
			add_address(map, name, first_hop);
		if (map->aliases.is_silent_leaf[name] && rp_router_named(map, name) == RP_NO_INDEX)
			map->router_of_name[rp_set_of(map->aliases.parent, name)] =
				rp_add_router(map, name, 1);
	}
	RP_EACH(router, map->cluster->routers)
		if (router->addresses.count)
			qsort(router->addresses.at, router->addresses.count, sizeof(struct rp_gid),
			      by_address);
}

void rp_set_tiers(struct rp_map *map)
{
	RP_EACH(flow, map->cluster->flows) {
		for (unsigned int i = 0; i < rp_flow_hops(flow); i++) {
			uint32_t router = rp_router_at(map, flow, i);
			uint32_t tier = i + 1;

			if (flow->knows_length)
				tier = (uint32_t)rp_min(tier, flow->length - i);
			if (router != RP_NO_INDEX && tier < map->cluster->routers.at[router].tier)
				map->cluster->routers.at[router].tier = tier;
		}
	}
}
