/* How the findings of fabric name routers, links and the other places of a fault. */
#include "verdict/cluster_wire.h"

#define SHARED_NICS_MAX 4

static struct rp_phrase named_address(const char *name, const struct rp_gid *address)
{
	if (!name || !strcmp(name, rp_gid_text(address).s))
		return rp_phrase("%s", rp_gid_text(address).s);
	return rp_phrase("%s (%s)", name, rp_gid_text(address).s);
}

static struct rp_phrase nic_text(const struct rp_cluster *cluster, uint32_t nic)
{
	return named_address(rp_nic_label(cluster, nic).s, &cluster->nics.at[nic].is.address);
}

static struct rp_phrase router_text(const struct rp_judging *judging, uint32_t index)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_router *router = &cluster->routers.at[index];

	if (router->addresses.count)
		return named_address(rp_router_name(judging->report, router, NULL),
				     &router->addresses.at[0]);
	for (uint32_t nic = 0; router->nics && nic < cluster->nics.count; nic++)
		if (cluster->nics.at[nic].router == index)
			return rp_phrase("the leaf of %s", rp_nic_label(cluster, nic).s);
	return rp_phrase("a silent router of tier %u", router->tier);
}

struct rp_phrase rp_end_text(const struct rp_judging *judging, const struct rp_link_end *end)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_router *router = NULL;

	if (end->nic != RP_NO_INDEX)
		return nic_text(cluster, end->nic);
	if (end->router != RP_NO_INDEX)
		router = &cluster->routers.at[end->router];
	if (!rp_gid_is_zero(&end->address))
		return named_address(rp_router_name(judging->report, router, &end->address),
				     &end->address);
	if (router)
		return router_text(judging, end->router);
	return rp_phrase("an unknown switch");
}

static bool is_leaf(const struct rp_cluster *cluster, const struct rp_link_end *end)
{
	return end->router != RP_NO_INDEX && cluster->routers.at[end->router].nics;
}

static struct rp_phrase cable_text(const struct rp_judging *judging,
				   const struct rp_cluster_link *link)
{
	const struct rp_link_end *near = &link->from, *far = &link->to;

	if (near->nic == RP_NO_INDEX) {
		near = &link->to;
		far = &link->from;
	}
	if (rp_end_is_unknown(far))
		return rp_phrase("the cable of %s", rp_end_text(judging, near).s);
	return rp_phrase("the cable between %s and %s", rp_end_text(judging, near).s,
			 rp_end_text(judging, far).s);
}

static struct rp_phrase bundle_text(const struct rp_judging *judging,
				    const struct rp_cluster_link *link, bool is_both_ways)
{
	const struct rp_cluster *cluster = judging->cluster;
	uint32_t from = link->from.router;

	if (from == RP_NO_INDEX ||
	    (!rp_end_is_unknown(&link->to) && cluster->routers.at[from].tier > 1))
		return rp_phrase("one of the links down to %s", rp_end_text(judging, &link->to).s);
	if (is_both_ways)
		return rp_phrase("one of the uplinks of %s", rp_end_text(judging, &link->from).s);
	return rp_phrase("one of the links up from %s", rp_end_text(judging, &link->from).s);
}

struct rp_phrase rp_cluster_link_text(const struct rp_judging *judging,
				      const struct rp_cluster_link *link, bool is_both_ways)
{
	struct rp_phrase from = rp_end_text(judging, &link->from);
	struct rp_phrase to = rp_end_text(judging, &link->to);

	if (rp_link_nic(link) != RP_NO_INDEX)
		return cable_text(judging, link);
	if (link->is_bundle)
		return bundle_text(judging, link, is_both_ways);
	if (rp_end_is_unknown(&link->to) || (link->is_unseen && rp_gid_is_zero(&link->to.address) &&
					     !is_leaf(judging->cluster, &link->to)))
		return rp_phrase("a link that leaves %s", from.s);
	if (rp_end_is_unknown(&link->from))
		return rp_phrase("a link that leads to %s", to.s);
	if (is_both_ways)
		return rp_phrase("the link between %s and %s", from.s, to.s);
	return rp_phrase("the link from %s to %s", from.s, to.s);
}

/* @nics is sorted, and has room. */
static void insert_once(struct rp_indexes *nics, uint32_t nic)
{
	size_t at = 0;

	while (at < nics->count && nics->at[at] < nic)
		at++;
	if (at < nics->count && nics->at[at] == nic)
		return;
	memmove(&nics->at[at + 1], &nics->at[at], (nics->count - at) * sizeof(nic));
	nics->at[at] = nic;
	nics->count++;
}

/* What the flows of a sample have in common at one end: a leaf, a few NICs, or nothing. */
static struct rp_phrase shared_end_text(const struct rp_judging *judging,
					const struct rp_cluster_fault *fault, bool of_senders)
{
	const struct rp_cluster *cluster = judging->cluster;
	const char *word = of_senders ? "from" : "to";
	uint32_t room[RP_SAMPLE_FLOWS];
	struct rp_indexes nics = { .at = room };
	uint32_t router;

	for (unsigned int i = 0; i < fault->sample_count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[fault->sample[i]];

		insert_once(&nics, of_senders ? flow->from : flow->to);
	}
	if (!nics.count)
		return (struct rp_phrase){ "" };
	router = cluster->nics.at[nics.at[0]].router;
	RP_EACH(nic, nics)
		if (cluster->nics.at[*nic].router != router)
			router = RP_NO_INDEX;
	if (nics.count > 1 && router != RP_NO_INDEX)
		return rp_phrase(" %s the NICs on %s", word, router_text(judging, router).s);
	if (nics.count == 1 ||
	    (nics.count <= SHARED_NICS_MAX && 2 * nics.count <= fault->sample_count))
		return rp_phrase(" %s %s", word, rp_nics_text(cluster, &nics).s);
	return (struct rp_phrase){ "" };
}

struct rp_phrase rp_site_text(const struct rp_judging *judging,
			      const struct rp_cluster_fault *fault, struct rp_site site)
{
	switch (site.kind) {
	case RP_AT_LINK:
		return rp_cluster_link_text(judging, &judging->cluster->links.at[site.index],
					    false);
	case RP_AT_ROUTER:
		return rp_phrase("the switch %s", router_text(judging, site.index).s);
	case RP_AT_FLOWS:
		return rp_phrase("some paths%s%s", shared_end_text(judging, fault, true).s,
				 shared_end_text(judging, fault, false).s);
	default:
		if (rp_loses_all(fault))
			return rp_phrase("every path that was tried");
		return rp_phrase("paths all over the fabric");
	}
}
