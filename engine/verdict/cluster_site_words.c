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

/* A peer of --hosts may have only an address. */
static struct rp_phrase owner_text(const struct rp_cluster *cluster, uint32_t nic)
{
	if (!rp_nic_name(&cluster->nics.at[nic].is)[0])
		return rp_nic_label(cluster, nic);
	return rp_host_label(cluster, cluster->nics.at[nic].host);
}

/* "the leaf of n2 and n3"; or nothing if no NIC is plugged into @router. */
static struct rp_phrase leaf_text(const struct rp_cluster *cluster, uint32_t router)
{
	uint32_t first = 0, last = 0, hosts = 0;
	struct rp_phrase text;

	for (uint32_t nic = 0; cluster->routers.at[router].nics && nic < cluster->nics.count;
	     nic++) {
		if (cluster->nics.at[nic].router != router)
			continue;
		if (!hosts)
			first = nic;
		if (!hosts || cluster->nics.at[nic].host != cluster->nics.at[last].host)
			hosts++;
		last = nic;
	}
	if (!hosts)
		return (struct rp_phrase){ "" };
	text = rp_phrase("the leaf of %s", owner_text(cluster, first).s);
	if (hosts == 2)
		text = rp_phrase("%s and %s", text.s, owner_text(cluster, last).s);
	if (hosts > 2)
		text = rp_phrase("%s and %u more hosts", text.s, hosts - 1);
	if (cluster->rails > 1 && cluster->nics.at[first].rail != RP_NO_INDEX)
		text = rp_phrase("%s on rail %u", text.s, cluster->nics.at[first].rail);
	return text;
}

/* All leaves may answer from one address, so only its hosts tell which leaf is meant. */
static struct rp_phrase answering_router_text(const struct rp_judging *judging, uint32_t index,
					      const struct rp_gid *address)
{
	const char *name =
		rp_router_name(judging->report, &judging->cluster->routers.at[index], address);
	struct rp_phrase leaf = leaf_text(judging->cluster, index);

	if (!leaf.s[0])
		return named_address(name, address);
	if (!name || !strcmp(name, rp_gid_text(address).s))
		return rp_phrase("%s (%s)", rp_gid_text(address).s, leaf.s);
	return rp_phrase("%s (%s, %s)", name, rp_gid_text(address).s, leaf.s);
}

struct rp_phrase rp_router_text(const struct rp_judging *judging, uint32_t index)
{
	const struct rp_cluster_router *router = &judging->cluster->routers.at[index];
	struct rp_phrase leaf;

	if (router->addresses.count)
		return answering_router_text(judging, index, &router->addresses.at[0]);
	leaf = leaf_text(judging->cluster, index);
	if (leaf.s[0])
		return leaf;
	return rp_phrase("a silent router of tier %u", router->tier);
}

struct rp_phrase rp_end_text(const struct rp_judging *judging, const struct rp_link_end *end)
{
	bool has_address = !rp_gid_is_zero(&end->address);

	if (end->nic != RP_NO_INDEX)
		return nic_text(judging->cluster, end->nic);
	if (end->router != RP_NO_INDEX && has_address)
		return answering_router_text(judging, end->router, &end->address);
	if (end->router != RP_NO_INDEX)
		return rp_router_text(judging, end->router);
	if (has_address)
		return named_address(rp_router_name(judging->report, NULL, &end->address),
				     &end->address);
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

static uint32_t end_of(const struct rp_cluster_flow *flow, bool of_senders)
{
	return of_senders ? flow->from : flow->to;
}

/* The senders or receivers of the sample. @nics has room for them. */
static void list_ends(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
		      bool of_senders, struct rp_indexes *nics)
{
	for (unsigned int i = 0; i < fault->sample_count; i++)
		insert_once(nics, end_of(&cluster->flows.at[fault->sample[i]], of_senders));
}

/* A full sample of equally bad flows holds only the first of them, which share their senders. */
static bool stands_for_all(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			   bool of_senders, const struct rp_indexes *nics, uint32_t router)
{
	uint32_t bad_flows = 0;

	if (fault->bad_flows <= RP_SAMPLE_FLOWS)
		return true;
	RP_EACH(flow, cluster->flows) {
		uint32_t end = end_of(flow, of_senders);
		bool is_listed = router != RP_NO_INDEX && cluster->nics.at[end].router == router;

		if (!flow->probes.lost)
			continue;
		RP_EACH(nic, *nics)
			is_listed |= *nic == end;
		bad_flows += is_listed;
	}
	return bad_flows >= fault->bad_flows;
}

uint32_t rp_only_nic_at_end(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			    bool of_senders)
{
	uint32_t room[RP_SAMPLE_FLOWS];
	struct rp_indexes nics = { .at = room };

	list_ends(cluster, fault, of_senders, &nics);
	if (nics.count != 1 || !stands_for_all(cluster, fault, of_senders, &nics, RP_NO_INDEX))
		return RP_NO_INDEX;
	return nics.at[0];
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

	list_ends(cluster, fault, of_senders, &nics);
	if (!nics.count)
		return (struct rp_phrase){ "" };
	router = cluster->nics.at[nics.at[0]].router;
	RP_EACH(nic, nics)
		if (cluster->nics.at[*nic].router != router)
			router = RP_NO_INDEX;
	if (nics.count == 1)
		router = RP_NO_INDEX;
	if (!stands_for_all(cluster, fault, of_senders, &nics, router))
		return (struct rp_phrase){ "" };
	if (router != RP_NO_INDEX)
		return rp_phrase(" %s the NICs on %s", word, rp_router_text(judging, router).s);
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
		if (!judging->cluster->routers.at[site.index].addresses.count)
			return rp_router_text(judging, site.index);
		return rp_phrase("the switch %s", rp_router_text(judging, site.index).s);
	case RP_AT_FLOWS:
		return rp_phrase("some paths%s%s", shared_end_text(judging, fault, true).s,
				 shared_end_text(judging, fault, false).s);
	default:
		if (rp_loses_all(fault))
			return rp_phrase("every path that was tried");
		return rp_phrase("paths all over the fabric");
	}
}
