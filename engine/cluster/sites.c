/* The places at which a flow can lose frames. */
#include "cluster/symptom.h"

static unsigned int add_once(uint32_t *sites, unsigned int count, uint32_t site)
{
	for (unsigned int i = 0; i < count; i++)
		if (sites[i] == site)
			return count;
	sites[count] = site;
	return count + 1;
}

/* The first @passed_hops routers are reached, so only the last of them may still drop it. */
static unsigned int sites_beyond(const struct rp_check *check, uint32_t flow,
				 unsigned int passed_hops, uint32_t sites[RP_FLOW_SITES_MAX])
{
	const struct rp_route_links *route = &check->routes[flow];
	uint32_t first_router = (uint32_t)check->cluster->links.count;
	unsigned int count = 0;

	for (unsigned int i = 0; i < route->count; i++) {
		const struct rp_cluster_link *link = &check->cluster->links.at[route->at[i]];

		if (route->hops[i] <= passed_hops)
			continue;
		count = add_once(sites, count, route->at[i]);
		if (link->from.router != RP_NO_INDEX)
			count = add_once(sites, count, first_router + link->from.router);
		if (link->to.router != RP_NO_INDEX)
			count = add_once(sites, count, first_router + link->to.router);
	}
	return count;
}

unsigned int rp_sites_of_flow(const struct rp_check *check, uint32_t flow,
			      uint32_t sites[RP_FLOW_SITES_MAX])
{
	return sites_beyond(check, flow, 0, sites);
}

unsigned int rp_suspect_sites(const void *context, uint32_t index,
			      uint32_t sites[RP_FLOW_SITES_MAX])
{
	const struct rp_symptom_search *search = context;
	const struct rp_cluster_flow *flow = &search->cluster->flows.at[index];
	struct rp_flow_counts counts = search->counts[index];
	unsigned int passed_hops = 0;

	if (search->symptom == RP_LOSES_LARGE_FRAMES && counts.lost)
		passed_hops = flow->full_size_hops;
	if (search->symptom == RP_LOSES_FRAMES)
		passed_hops = search->check->routes[index].passed_hops;
	return sites_beyond(search->check, index, passed_hops, sites);
}

struct rp_site rp_site_numbered(const struct rp_cluster *cluster, uint32_t site)
{
	if (site < cluster->links.count)
		return (struct rp_site){ RP_AT_LINK, site };
	return (struct rp_site){ RP_AT_ROUTER, site - (uint32_t)cluster->links.count };
}

uint32_t rp_number_of_site(const struct rp_cluster *cluster, struct rp_site site)
{
	if (site.kind == RP_AT_LINK)
		return site.index;
	return (uint32_t)cluster->links.count + site.index;
}

unsigned int rp_culprits_of_flow(const struct rp_symptom_search *search, uint32_t flow,
				 unsigned int *last)
{
	uint32_t sites[RP_FLOW_SITES_MAX];
	unsigned int site_count = 0, count = 0;

	if (search->culprits.count)
		site_count = rp_sites_of_flow(search->check, flow, sites);
	for (unsigned int i = 0; i < site_count; i++) {
		if (!search->culprit_at[sites[i]])
			continue;
		*last = search->culprit_at[sites[i]] - 1u;
		count++;
	}
	return count;
}
