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

/* Only the links that lead to the hops from @first to @last, and the routers at their ends. */
static unsigned int sites_within(const struct rp_check *check, uint32_t flow, unsigned int first,
				 unsigned int last, uint32_t sites[RP_FLOW_SITES_MAX])
{
	const struct rp_route_links *route = &check->routes[flow];
	uint32_t first_router = (uint32_t)check->cluster->links.count;
	unsigned int count = 0;

	for (unsigned int i = 0; i < route->count; i++) {
		const struct rp_cluster_link *link = &check->cluster->links.at[route->at[i]];

		if (route->hops[i] < first || route->hops[i] > last)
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
	return sites_within(check, flow, 0, RP_ROUTE_LINKS_MAX, sites);
}

/* Its NICs are not all bad by themselves, and what they share is not on the map. */
static bool is_on_dead_rail(const struct rp_check *check, const struct rp_cluster_flow *flow)
{
	const struct rp_cluster_nic *sender = &check->cluster->nics.at[flow->from];
	uint32_t leaf = sender->router;

	if (sender->rail != check->cluster->nics.at[flow->to].rail ||
	    check->live_rails & rp_rail_bit(sender))
		return false;
	return leaf == RP_NO_INDEX || check->cluster->routers.at[leaf].nics < 2;
}

/* Its dead link is not on the map yet, and the last link that works must not stand in for it. */
static bool awaits_end_of_trace(const struct rp_check *check, uint32_t index)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];

	if (!check->cluster->settings.is_endless || !check->routes[index].has_gap)
		return false;
	return flow->was_traced_while_silent && !flow->trace_has_ended;
}

unsigned int rp_suspect_sites(const void *context, uint32_t index,
			      uint32_t sites[RP_FLOW_SITES_MAX])
{
	const struct rp_symptom_search *search = context;
	const struct rp_cluster_flow *flow = &search->cluster->flows.at[index];
	unsigned int first = 0, last = RP_ROUTE_LINKS_MAX;

	if (is_on_dead_rail(search->check, flow))
		return 0;
	/* A router answers before it forwards, so it may yet drop all that comes by that link. */
	if (search->symptom == RP_LOSES_FRAMES)
		first = search->check->routes[index].passed_hops;
	/* A peer that does not answer is far more common than that. */
	if (search->cluster->settings.from_one_host && flow->was_traced_while_silent)
		first = rp_flow_last_answer(flow) + 1;
	if (search->symptom == RP_LOSES_FRAMES && awaits_end_of_trace(search->check, index))
		first = rp_flow_last_answer(flow) + 1;
	if (search->symptom == RP_LOSES_LARGE_FRAMES && flow->is_traced_at_full_size) {
		first = flow->full_size_hops + 1u;
		last = flow->full_size_hops < flow->length ? first : last;
	}
	return sites_within(search->check, index, first, last, sites);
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
