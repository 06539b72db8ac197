/*
 * A router with few flows for each of its uplinks may have an uplink that no flow has taken. That
 * happens where a job has few NICs under each leaf. Each of its flows then gets a twin.
 */
#include <stdlib.h>

#include "cluster/state.h"

#define FLOWS_PER_UPLINK  8 /* on average, so that chance misses one uplink in 3,000 */
#define NEW_FLOWS_PER_NIC 128
#define FLOWS_PER_NIC_MAX 512
#define PROBES_PER_FLOW	  8

struct uplinks {
	uint32_t count, flows;
};

static bool is_uplink(const struct rp_cluster *cluster, const struct rp_cluster_link *link)
{
	uint32_t from = link->from.router, to = link->to.router;

	if (from == RP_NO_INDEX || to == RP_NO_INDEX)
		return false;
	return cluster->routers.at[from].tier < cluster->routers.at[to].tier;
}

static bool is_thin(const struct uplinks *uplinks)
{
	return uplinks->flows < FLOWS_PER_UPLINK * uplinks->count;
}

static bool crosses_thin_router(const struct rp_check *check, const struct uplinks *uplinks,
				uint32_t flow)
{
	const struct rp_route_links *route = &check->routes[flow];

	for (unsigned int i = 0; i < route->count; i++) {
		uint32_t router = check->cluster->links.at[route->at[i]].from.router;

		if (router != RP_NO_INDEX && is_thin(&uplinks[router]))
			return true;
	}
	return false;
}

static void add_flows(struct rp_check *check, const struct uplinks *uplinks)
{
	struct rp_cluster *cluster = check->cluster;
	uint32_t *added = rp_check_array(check, cluster->nics.count, sizeof(*added));

	for (uint32_t i = 0; added && i < check->route_count; i++) {
		const struct rp_cluster_flow flow = cluster->flows.at[i];

		if (added[flow.from] == NEW_FLOWS_PER_NIC ||
		    check->nics[flow.from].flows >= FLOWS_PER_NIC_MAX)
			continue;
		if (flow.length < 2 || !crosses_thin_router(check, uplinks, i))
			continue;
		added[flow.from]++;
		rp_plan_trial(check, rp_add_flow(check, flow.from, flow.to), RP_FIRST_PROBES,
			      rp_flow_payload_bytes(check, &flow), PROBES_PER_FLOW);
	}
	free(added);
}

void rp_check_coverage(struct rp_check *check, bool adds_flows)
{
	struct rp_cluster *cluster = check->cluster;
	struct uplinks *uplinks = rp_check_array(check, cluster->routers.count, sizeof(*uplinks));

	if (!uplinks)
		return;
	RP_EACH(link, cluster->links) {
		if (!is_uplink(cluster, link))
			continue;
		uplinks[link->from.router].count++;
		uplinks[link->from.router].flows += link->flows;
	}
	cluster->thin_routers = 0;
	for (size_t i = 0; i < cluster->routers.count; i++)
		cluster->thin_routers += is_thin(&uplinks[i]);
	if (adds_flows && cluster->thin_routers)
		add_flows(check, uplinks);
	free(uplinks);
}
