#include "monitor/places.h"

#include <bsd/string.h>

struct rp_fault_place rp_place_of_nic(const struct rp_cluster *cluster, uint32_t nic)
{
	const struct rp_cluster_nic *it = &cluster->nics.at[nic];
	struct rp_fault_place place = { .kind = RP_PLACE_NIC };

	if (cluster->hosts.at[it->host].state == RP_TASK_NOT_NEEDED) {
		place.addresses[0] = it->is.address;
		return place;
	}
	place.rank = it->host;
	place.port = it->is.port;
	strlcpy(place.nic, rp_nic_name(&it->is), sizeof(place.nic));
	return place;
}

struct rp_fault_place rp_place_of_link(const struct rp_cluster_link *link)
{
	struct rp_fault_place place = { .kind = RP_PLACE_LINK };
	bool is_reversed =
		memcmp(&link->from.address, &link->to.address, sizeof(struct rp_gid)) > 0;

	place.addresses[is_reversed] = link->from.address;
	place.addresses[!is_reversed] = link->to.address;
	return place;
}

static bool is_same_place(const struct rp_fault_place *a, const struct rp_fault_place *b)
{
	if (a->kind != b->kind || a->rank != b->rank || a->port != b->port)
		return false;
	return !memcmp(a->addresses, b->addresses, sizeof(a->addresses)) && !strcmp(a->nic, b->nic);
}

static bool has_address(const struct rp_cluster *cluster, uint32_t router,
			const struct rp_gid *wanted)
{
	if (router == RP_NO_INDEX)
		return false;
	RP_EACH(address, cluster->routers.at[router].addresses)
		if (!memcmp(address, wanted, sizeof(*wanted)))
			return true;
	return false;
}

/* Where addresses name ports, a link is known by the one at which it ends. */
static bool is_at_link(const struct rp_cluster *cluster, const struct rp_cluster_link *link,
		       const struct rp_gid addresses[2])
{
	for (int to = 0; to < 2; to++) {
		bool is_same_port = !memcmp(&link->to.address, &addresses[to], sizeof(*addresses));

		if (!has_address(cluster, link->from.router, &addresses[!to]))
			continue;
		if (is_same_port)
			return true;
		if ((link->is_unseen || cluster->naming != RP_NAMES_PORTS) &&
		    has_address(cluster, link->to.router, &addresses[to]))
			return true;
	}
	return false;
}

bool rp_is_at_place(const struct rp_cluster *cluster, const struct rp_cluster_finding *finding,
		    const struct rp_fault_place *own, const struct rp_fault_place *place)
{
	if (own->kind != place->kind)
		return false;
	if (is_same_place(own, place))
		return true;
	if (place->kind == RP_PLACE_ROUTER)
		return has_address(cluster, finding->router, &place->addresses[0]);
	if (place->kind == RP_PLACE_LINK)
		return is_at_link(cluster, &cluster->links.at[finding->fault->site.index],
				  place->addresses);
	return false;
}

static bool is_probed_link(const struct rp_cluster *cluster, const struct rp_gid addresses[2])
{
	RP_EACH(link, cluster->links)
		for (int to = 0; link->flows && to < 2; to++)
			if (has_address(cluster, link->to.router, &addresses[to]) &&
			    has_address(cluster, link->from.router, &addresses[!to]))
				return true;
	return false;
}

/* RP_NO_INDEX if it is not in the cluster's list. */
static uint32_t find_nic(const struct rp_cluster *cluster, const struct rp_fault_place *place)
{
	for (uint32_t nic = 0; nic < cluster->nics.count; nic++) {
		struct rp_fault_place own = rp_place_of_nic(cluster, nic);

		if (is_same_place(&own, place))
			return nic;
	}
	return RP_NO_INDEX;
}

bool rp_is_watched(const struct rp_cluster *cluster, const struct rp_fault_place *place)
{
	enum rp_task_state state;
	uint32_t nic;

	if (place->kind == RP_PLACE_LINK)
		return is_probed_link(cluster, place->addresses);
	if (place->kind != RP_PLACE_NIC)
		return true;
	nic = find_nic(cluster, place);
	if (nic == RP_NO_INDEX)
		return false;
	state = cluster->hosts.at[cluster->nics.at[nic].host].state;
	return state == RP_TASK_WORKS || state == RP_TASK_NOT_NEEDED;
}

bool rp_is_at_router(const struct rp_cluster *cluster, const struct rp_fault_place *place,
		     uint32_t router)
{
	uint32_t nic = RP_NO_INDEX;

	if (place->kind == RP_PLACE_LINK)
		return has_address(cluster, router, &place->addresses[0]) ||
		       has_address(cluster, router, &place->addresses[1]);
	if (place->kind == RP_PLACE_NIC)
		nic = find_nic(cluster, place);
	return nic != RP_NO_INDEX && cluster->nics.at[nic].router == router;
}
