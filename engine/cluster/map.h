/* The work of rp_map_links(), which several files share. Private to cluster/. */
#pragma once

#include "cluster/state.h"

/*
 * A name is what a router is known by: one of its addresses, numbered from 1, or being the router
 * of one NIC. Names of one router are joined into a set.
 */
struct rp_aliases {
	uint32_t *parent;
	uint32_t count;
	bool *is_shared;      /* of each address: several leaves have it, as an anycast gateway */
	bool *is_silent_leaf; /* of a NIC's name: its router has no address, and is listed anyway */
};

struct rp_map {
	struct rp_check *check;
	struct rp_cluster *cluster;
	struct rp_aliases aliases;
	uint32_t *router_of_name;  /* for the first name of each set; or RP_NO_INDEX */
	uint32_t *link_of_address; /* where an address names a port */
	RP_LIST(struct rp_map_router) routers;
};

struct rp_map_router {
	uint32_t name;		 /* 0 if it is only inferred */
	RP_LIST(uint32_t) links; /* that leave it for another router */

	/* The routers of two neighbouring tiers form groups, within which they are cabled. */
	uint32_t upper_group, lower_group;
	uint32_t inferred_group; /* if it is only inferred: the group that lacks a router */
};

/* Joins the sets of two items of a forest, whose roots are their own parents. */
uint32_t rp_set_of(uint32_t *parent, uint32_t item);
void rp_join_sets(uint32_t *parent, uint32_t a, uint32_t b);

/* aliases.c. It also sets cluster->naming. */
bool rp_find_aliases(struct rp_map *map);

/* The address that answers for hop @index of @flow, from 0; or 0. */
uint32_t rp_address_at(const struct rp_check *check, const struct rp_cluster_flow *flow,
		       unsigned int index);

/* A name of the router there; or 0. */
uint32_t rp_name_at(const struct rp_map *map, const struct rp_cluster_flow *flow,
		    unsigned int index);

static inline uint32_t rp_name_of_nic(const struct rp_check *check, uint32_t nic)
{
	return (uint32_t)check->addresses.count + 1 + nic;
}

/* The hops that it is known to have, with the silent ones among them. */
static inline unsigned int rp_flow_hops(const struct rp_cluster_flow *flow)
{
	return flow->knows_length ? flow->length
				  : (unsigned int)rp_max(rp_flow_last_answer(flow), 1);
}

/* routers.c and map.c. An index that they return is RP_NO_INDEX where there is none. */
void rp_make_routers(struct rp_map *map);
void rp_set_tiers(struct rp_map *map);
uint32_t rp_router_named(struct rp_map *map, uint32_t name);
uint32_t rp_router_at(struct rp_map *map, const struct rp_cluster_flow *flow, unsigned int index);
uint32_t rp_add_router(struct rp_map *map, uint32_t name, uint32_t tier);
uint32_t rp_add_link(struct rp_map *map, struct rp_link_end from, struct rp_link_end to);
struct rp_link_end rp_router_end(const struct rp_map *map, uint32_t router, uint32_t hop);
void rp_add_to_route(struct rp_map *map, uint32_t flow, uint32_t link, unsigned int hop);

static inline uint32_t rp_tier_of(const struct rp_map *map, uint32_t router)
{
	return map->cluster->routers.at[router].tier;
}

/* groups.c. The others need the first. */
void rp_find_groups(struct rp_map *map);
uint32_t rp_top_tier(const struct rp_map *map);

/* True if the two are of one pod, which is a group of leaves and the routers above them. */
bool rp_is_above(const struct rp_map *map, uint32_t router, uint32_t leaf);

/* Where a cut flow should have gone on from its last router. */
struct rp_next_hop {
	uint32_t router, hop; /* that last one */
	uint32_t tier;
	bool is_up;
	uint32_t leaf; /* of its receiver; or RP_NO_INDEX */
};

/* @hop counts from 1, and @top is the top tier. */
struct rp_next_hop rp_next_hop_after(struct rp_map *map, const struct rp_cluster_flow *flow,
				     unsigned int hop, uint32_t top);

/* The group that has the next router on its upper side; or RP_NO_INDEX. */
uint32_t rp_group_below(const struct rp_map *map, const struct rp_next_hop *next);

/* parts.c. Each returns true if it has joined any names, so that the map must be made again. */

/* By the addresses at the two ends of a cable, where there are too few leaves for more. */
bool rp_join_by_cables(struct rp_map *map);

/* Where no flow stays within a pod, the way up through a router is seen apart from the way down. */
bool rp_join_halves(struct rp_map *map);

/* For each router that forwards nothing. */
bool rp_join_dead_ends(struct rp_map *map);

/* dead_links.c: gives each cut flow the link on which it ends. */
void rp_infer_dead_links(struct rp_map *map);
