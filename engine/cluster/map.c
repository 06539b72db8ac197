/* Turns the traces into links, and tells which links each flow crosses. */
#include "cluster/map.h"

#include <stdlib.h>

static const struct rp_link_end unknown_end = { .nic = RP_NO_INDEX, .router = RP_NO_INDEX };

struct rp_link_end rp_router_end(const struct rp_map *map, uint32_t router, uint32_t hop)
{
	struct rp_link_end end = { .nic = RP_NO_INDEX, .router = router, .hop = hop };

	if (router != RP_NO_INDEX && map->cluster->routers.at[router].addresses.count)
		end.address = map->cluster->routers.at[router].addresses.at[0];
	return end;
}

/* With the address from which the router has answered this very flow, if it has. */
static struct rp_link_end end_at(struct rp_map *map, const struct rp_cluster_flow *flow,
				 unsigned int index)
{
	struct rp_link_end end = rp_router_end(map, rp_router_at(map, flow, index), index + 1);
	uint32_t address = rp_address_at(map->check, flow, index);

	if (address)
		end.address = map->check->addresses.at[address - 1];
	return end;
}

uint32_t rp_add_link(struct rp_map *map, struct rp_link_end from, struct rp_link_end to)
{
	struct rp_cluster_link *link = rp_check_add(map->check, &map->cluster->links);
	uint32_t index = (uint32_t)map->cluster->links.count - 1;
	uint32_t *listed;

	if (!link)
		return RP_NO_INDEX;
	link->from = from;
	link->to = to;
	if (from.router == RP_NO_INDEX || to.router == RP_NO_INDEX)
		return index;
	listed = rp_check_add(map->check, &map->routers.at[from.router].links);
	if (listed)
		*listed = index;
	return index;
}

void rp_add_to_route(struct rp_map *map, uint32_t flow, uint32_t link, unsigned int hop)
{
	struct rp_route_links *route = &map->check->routes[flow];

	if (link == RP_NO_INDEX || route->count == RP_ROUTE_LINKS_MAX)
		return;
	route->at[route->count] = link;
	route->hops[route->count] = (uint8_t)hop;
	route->count++;
}

static void make_links_of_nics(struct rp_map *map)
{
	struct rp_cluster *cluster = map->cluster;

	for (uint32_t i = 0; i < cluster->nics.count; i++) {
		struct rp_cluster_nic *nic = &cluster->nics.at[i];
		struct rp_link_end own = { .nic = i,
					   .router = RP_NO_INDEX,
					   .address = nic->is.address };
		uint32_t first_hop = map->check->nics[i].first_hop;
		struct rp_link_end leaf;

		nic->router = rp_router_named(map, rp_name_of_nic(map->check, i));
		leaf = rp_router_end(map, nic->router, 1);
		if (first_hop)
			leaf.address = map->check->addresses.at[first_hop - 1];
		rp_add_link(map, own, leaf);
		own.hop = 2;
		rp_add_link(map, leaf, own);
		if (nic->router == RP_NO_INDEX)
			continue;
		cluster->routers.at[nic->router].nics++;
		cluster->routers.at[nic->router].tier = 1;
	}
}

/* Sets *@count to the number of links between the two, and returns one of them. */
static uint32_t find_link(const struct rp_map *map, uint32_t from, uint32_t to, unsigned int *count)
{
	uint32_t found = RP_NO_INDEX;

	*count = 0;
	RP_EACH(link, map->routers.at[from].links) {
		if (map->cluster->links.at[*link].to.router != to)
			continue;
		found = *link;
		++*count;
	}
	return found;
}

static bool names_ports(const struct rp_map *map)
{
	return map->cluster->naming == RP_NAMES_PORTS || map->cluster->naming == RP_NAMES_UNKNOWN;
}

/* Those whose two ends have answered come first, because the others are told by them. */
static void make_links_of_ports(struct rp_map *map)
{
	RP_EACH(flow, map->cluster->flows) {
		for (unsigned int i = 1; i < rp_flow_hops(flow); i++) {
			uint32_t port = flow->hops[i];

			if (!port || map->link_of_address[port] != RP_NO_INDEX)
				continue;
			if (rp_router_at(map, flow, i - 1) != RP_NO_INDEX)
				map->link_of_address[port] = rp_add_link(
					map, end_at(map, flow, i - 1), end_at(map, flow, i));
		}
	}
}

/* The link into hop @index of @flow, which is router @to; or RP_NO_INDEX. */
static uint32_t link_into(struct rp_map *map, const struct rp_cluster_flow *flow,
			  unsigned int index, uint32_t to)
{
	uint32_t from = rp_router_at(map, flow, index - 1), port = flow->hops[index];
	unsigned int count;
	uint32_t link;

	if (port && names_ports(map) && !map->aliases.is_shared[port]) {
		/* The hop before it was silent. Where leaves have one address, it is no port. */
		if (map->link_of_address[port] == RP_NO_INDEX &&
		    port != map->check->nics[flow->to].first_hop)
			map->link_of_address[port] = rp_add_link(map, end_at(map, flow, index - 1),
								 end_at(map, flow, index));
		return map->link_of_address[port];
	}
	if (from == RP_NO_INDEX || to == RP_NO_INDEX || from == to)
		return RP_NO_INDEX;
	link = find_link(map, from, to, &count);
	if (!count)
		return rp_add_link(map, end_at(map, flow, index - 1),
				   rp_router_end(map, to, index + 1));
	return count == 1 ? link : RP_NO_INDEX;
}

/* It goes backwards, since a link that is known by its port tells the router before it. */
static void add_links_between_routers(struct rp_map *map, uint32_t index)
{
	const struct rp_cluster_flow *flow = &map->cluster->flows.at[index];
	uint32_t sender = RP_NO_INDEX;

	for (unsigned int i = rp_flow_hops(flow); i-- > 1;) {
		uint32_t to = rp_router_at(map, flow, i);
		uint32_t link = link_into(map, flow, i, to == RP_NO_INDEX ? sender : to);

		rp_add_to_route(map, index, link, i + 1);
		sender = RP_NO_INDEX;
		if (link != RP_NO_INDEX)
			sender = map->cluster->links.at[link].from.router;
	}
}

/* All uplinks of a leaf, or all its downlinks. */
static uint32_t bundle_of(struct rp_map *map, uint32_t *bundles, uint32_t leaf, unsigned int hop)
{
	bool is_up = hop == 1;
	struct rp_link_end own = rp_router_end(map, leaf, hop), other = unknown_end;
	uint32_t *link;

	if (leaf == RP_NO_INDEX)
		return RP_NO_INDEX;
	link = &bundles[2 * leaf + is_up];
	if (*link)
		return *link;
	other.hop = is_up ? hop + 1 : hop - 1;
	*link = is_up ? rp_add_link(map, own, other) : rp_add_link(map, other, own);
	if (*link != RP_NO_INDEX)
		map->cluster->links.at[*link].is_bundle = true;
	return *link;
}

static void add_bundles(struct rp_map *map)
{
	const struct rp_cluster *cluster = map->cluster;
	uint32_t *bundles =
		rp_check_array(map->check, 2 * cluster->routers.count, sizeof(*bundles));

	for (uint32_t i = 0; bundles && i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];
		uint32_t from = cluster->nics.at[flow->from].router;
		uint32_t to = cluster->nics.at[flow->to].router;
		unsigned int last = (unsigned int)rp_max(flow->length, 3);

		if (from == to)
			continue;
		rp_add_to_route(map, i, bundle_of(map, bundles, from, 1), 2);
		rp_add_to_route(map, i, bundle_of(map, bundles, to, last), last);
	}
	free(bundles);
}

static void make_routes(struct rp_map *map)
{
	const struct rp_cluster *cluster = map->cluster;

	if (!cluster->is_sprayed && names_ports(map))
		make_links_of_ports(map);
	for (uint32_t i = 0; i < cluster->flows.count && !cluster->lacked_memory; i++) {
		map->check->routes[i] = (struct rp_route_links){ 0 };
		rp_add_to_route(map, i, rp_link_from_nic(cluster->flows.at[i].from), 1);
		rp_add_to_route(map, i, rp_link_to_nic(cluster->flows.at[i].to),
				RP_ROUTE_LINKS_MAX);
		if (!cluster->is_sprayed)
			add_links_between_routers(map, i);
	}
	if (cluster->is_sprayed)
		add_bundles(map);
}

static void forget_routers(struct rp_map *map)
{
	RP_EACH(router, map->routers)
		rp_list_free(&router->links.any);
	rp_list_free(&map->routers.any);
}

static void make_map(struct rp_map *map)
{
	struct rp_cluster *cluster = map->cluster;

	forget_routers(map);
	RP_EACH(router, cluster->routers)
		rp_list_free(&router->addresses.any);
	rp_list_free(&cluster->routers.any);
	rp_list_free(&cluster->links.any);
	for (uint32_t name = 0; name < map->aliases.count; name++) {
		map->router_of_name[name] = RP_NO_INDEX;
		map->link_of_address[name] = RP_NO_INDEX;
	}
	rp_make_routers(map);
	rp_set_tiers(map);
	make_links_of_nics(map);
	make_routes(map);
}

/* A link is best named by the two addresses on its cable. The way back shows that of its sender. */
static void name_sending_ports(struct rp_map *map)
{
	struct rp_cluster_link *links = map->cluster->links.at;

	for (uint32_t port = 1; port <= map->check->addresses.count; port++) {
		uint32_t back = map->link_of_address[port], there;
		unsigned int links_there, links_back;

		if (back == RP_NO_INDEX || links[back].from.router == RP_NO_INDEX ||
		    links[back].to.router == RP_NO_INDEX)
			continue;
		there = find_link(map, links[back].to.router, links[back].from.router,
				  &links_there);
		find_link(map, links[back].from.router, links[back].to.router, &links_back);
		if (links_there == 1 && links_back == 1)
			links[there].from.address = map->check->addresses.at[port - 1];
	}
}

static void count_flows(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;

	cluster->traced_flows = 0;
	for (size_t i = 0; i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];
		struct rp_route_links *route = &check->routes[i];
		struct rp_cluster_link *last = &cluster->links.at[rp_link_to_nic(flow->to)];

		route->has_gap = !flow->knows_length || route->count < flow->length + 1;
		cluster->traced_flows += !route->has_gap && !cluster->is_sprayed;
		last->from.hop = (uint32_t)rp_max(last->from.hop, flow->length);
		last->to.hop = last->from.hop + 1;
		for (unsigned int k = 0; flow->probes.sent && k < route->count; k++) {
			cluster->links.at[route->at[k]].flows++;
			rp_counts_add(&cluster->links.at[route->at[k]].probes, flow->probes);
		}
	}
}

static void map_aliases(struct rp_map *map)
{
	struct rp_check *check = map->check;

	map->router_of_name = rp_check_array(check, map->aliases.count, sizeof(uint32_t));
	map->link_of_address = rp_check_array(check, map->aliases.count, sizeof(uint32_t));
	if (!map->cluster->lacked_memory)
		make_map(map);
	if (!map->cluster->lacked_memory && rp_join_by_cables(map))
		make_map(map);
	if (!map->cluster->lacked_memory && rp_join_halves(map))
		make_map(map);
	if (!map->cluster->lacked_memory && rp_join_dead_ends(map))
		make_map(map);
	if (!map->cluster->lacked_memory)
		rp_infer_dead_links(map);
	if (map->cluster->lacked_memory)
		return;
	name_sending_ports(map);
	count_flows(check);
}

void rp_map_links(struct rp_check *check)
{
	struct rp_map map = { .check = check, .cluster = check->cluster };

	rp_list_free(&check->cluster->faults.any);
	free(check->routes);
	check->route_count = check->cluster->flows.count;
	check->routes = rp_check_array(check, check->route_count, sizeof(*check->routes));
	if (check->routes && rp_find_aliases(&map))
		map_aliases(&map);
	forget_routers(&map);
	free(map.aliases.parent);
	free(map.aliases.is_shared);
	free(map.aliases.is_silent_leaf);
	free(map.router_of_name);
	free(map.link_of_address);
}
