/* The table of the addresses from which routers have answered. */
#include <search.h>
#include <stdlib.h>

#include "cluster/state.h"

struct known_address {
	struct rp_gid address;
	uint32_t place;
};

static int by_address(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct rp_gid));
}

uint32_t rp_find_address(const struct rp_check *check, const struct rp_gid *address)
{
	struct known_address *const *found = tfind(address, &check->address_tree, by_address);

	return found ? (*found)->place : 0;
}

uint32_t rp_add_address(struct rp_check *check, const struct rp_gid *address)
{
	uint32_t place = rp_find_address(check, address);
	struct known_address *known;
	struct rp_gid *listed;

	if (place)
		return place;
	listed = rp_check_add(check, &check->addresses);
	known = rp_check_array(check, 1, sizeof(*known));
	if (listed && known) {
		*listed = *address;
		*known = (struct known_address){ *address, (uint32_t)check->addresses.count };
		if (tsearch(known, &check->address_tree, by_address))
			return known->place;
	}
	free(known);
	check->cluster->lacked_memory = true;
	return 0;
}

void rp_free_addresses(struct rp_check *check)
{
	tdestroy(check->address_tree, free);
	check->address_tree = NULL;
	rp_list_free(&check->addresses.any);
}

static void add_again(struct rp_check *check, const struct rp_gid *old, uint32_t *place)
{
	if (*place)
		*place = rp_add_address(check, &old[*place - 1]);
}

void rp_drop_unused_addresses(struct rp_check *check)
{
	struct rp_gid *old = check->addresses.at;

	check->addresses.any = (struct rp_list){ 0 };
	rp_free_addresses(check);
	for (size_t i = 0; i < check->cluster->nics.count; i++)
		add_again(check, old, &check->nics[i].first_hop);
	RP_EACH(flow, check->cluster->flows)
		for (unsigned int i = 0; i < RP_CLUSTER_HOPS_MAX; i++)
			add_again(check, old, &flow->hops[i]);
	free(old);
}
