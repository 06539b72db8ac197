/* Joins the faults of the wire that have one cause, and reports the most serious first. */
#include <stdlib.h>

#include "verdict/cluster_wire.h"

#define ECN_MASK 3

/* What the two directions of a cable have in common. */
struct cable {
	uint64_t nodes[2];
	bool is_known;
};

struct entry {
	struct rp_wire_fault fault;
	struct cable cable;
	bool is_back;
};

static struct cable cable_of(const struct rp_cluster *cluster, const struct rp_cluster_link *link)
{
	uint64_t low = rp_min(link->from.router, link->to.router);
	uint64_t high = rp_max(link->from.router, link->to.router);

	if (rp_link_nic(link) != RP_NO_INDEX)
		return (struct cable){ { rp_min(link->from.nic, link->to.nic),
					 rp_max(link->from.nic, link->to.nic) },
				       true };
	/* Two links with an unknown end may lead to different routers. */
	if (low == RP_NO_INDEX || (high == RP_NO_INDEX && !link->is_bundle))
		return (struct cable){ 0 };
	return (struct cable){ { cluster->nics.count + low, cluster->nics.count + high }, true };
}

/* The way there leaves a NIC, or leads up from the lower router. */
static bool leads_back(const struct rp_cluster *cluster, const struct rp_cluster_link *link)
{
	uint32_t from = link->from.router, to = link->to.router;

	if (rp_link_nic(link) != RP_NO_INDEX)
		return link->to.nic < link->from.nic;
	if (from == RP_NO_INDEX || to == RP_NO_INDEX)
		return to < from;
	if (cluster->routers.at[from].tier != cluster->routers.at[to].tier)
		return cluster->routers.at[to].tier < cluster->routers.at[from].tier;
	return to < from;
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_cables(const void *a, const void *b)
{
	const struct entry *first = a, *second = b;
	const uint64_t keys[][2] = {
		{ first->cable.is_known, second->cable.is_known },
		{ first->cable.nodes[0], second->cable.nodes[0] },
		{ first->cable.nodes[1], second->cable.nodes[1] },
		{ first->fault.there->symptom, second->fault.there->symptom },
		{ first->is_back, second->is_back },
		{ (uintptr_t)first->fault.there, (uintptr_t)second->fault.there },
	};

	for (size_t i = 0; i < RP_COUNT(keys); i++)
		if (keys[i][0] != keys[i][1])
			return compare(keys[i][0], keys[i][1]);
	return 0;
}

static bool is_return_of(const struct entry *there, const struct entry *back)
{
	if (!there->cable.is_known || !back->cable.is_known || there->is_back || !back->is_back)
		return false;
	if (memcmp(there->cable.nodes, back->cable.nodes, sizeof(there->cable.nodes)) != 0)
		return false;
	return there->fault.there->symptom == back->fault.there->symptom;
}

/* Returns how many entries are left. */
static size_t join_directions(struct entry *entries, size_t count)
{
	size_t kept = 0;

	qsort(entries, count, sizeof(*entries), compare_cables);
	for (size_t i = 0; i < count; i++) {
		if (kept && !entries[kept - 1].fault.back &&
		    is_return_of(&entries[kept - 1], &entries[i]))
			entries[kept - 1].fault.back = entries[i].fault.there;
		else
			entries[kept++] = entries[i];
	}
	return kept;
}

static double worst_loss(const struct rp_wire_fault *fault)
{
	double there = rp_ratio(fault->there->probes.lost, fault->there->probes.sent);
	double back = 0;

	if (fault->back)
		back = rp_ratio(fault->back->probes.lost, fault->back->probes.sent);
	if (back > there)
		return back;
	return there;
}

static int compare_severity(const void *a, const void *b)
{
	const struct rp_wire_fault *first = &((const struct entry *)a)->fault;
	const struct rp_wire_fault *second = &((const struct entry *)b)->fault;

	if (rp_is_rewrite(first->there) != rp_is_rewrite(second->there))
		return compare(rp_is_rewrite(first->there), rp_is_rewrite(second->there));
	if (first->there->is_proven != second->there->is_proven)
		return compare(second->there->is_proven, first->there->is_proven);
	if (worst_loss(first) > worst_loss(second))
		return -1;
	if (worst_loss(first) < worst_loss(second))
		return 1;
	return compare((uintptr_t)first->there, (uintptr_t)second->there);
}

#define SITES_WITHOUT_INDEX 2

/* A number for each site, below that of site_count(). */
static size_t site_number(const struct rp_cluster *cluster, struct rp_site site)
{
	switch (site.kind) {
	case RP_AT_LINK:
		return SITES_WITHOUT_INDEX + site.index;
	case RP_AT_ROUTER:
		return SITES_WITHOUT_INDEX + cluster->links.count + site.index;
	default:
		return site.kind == RP_EVERYWHERE;
	}
}

static size_t site_count(const struct rp_cluster *cluster)
{
	return SITES_WITHOUT_INDEX + cluster->links.count + cluster->routers.count;
}

/* One policy often changes the DSCP and clears ECN together. */
static bool clears_ecn_too(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault)
{
	return fault->symptom == RP_CHANGES_DSCP && (cluster->settings.traffic_class & ECN_MASK) &&
	       !(fault->arrived_class & ECN_MASK);
}

/* Returns how many faults need a finding. */
static size_t collect_faults(struct rp_judging *judging, struct entry *entries, bool *clears_both)
{
	const struct rp_cluster *cluster = judging->cluster;
	bool is_total_loss = rp_find_total_loss(cluster, &judging->report->total_loss);
	struct rp_counts misdirected = { 0 };
	size_t count = 0;

	if (is_total_loss)
		entries[count++].fault.there = &judging->report->total_loss;

	RP_EACH(fault, cluster->faults)
		if (clears_ecn_too(cluster, fault))
			clears_both[site_number(cluster, fault->site)] = true;
	RP_EACH(fault, cluster->faults) {
		const struct rp_cluster_link *link = rp_fault_link(cluster, fault);
		struct entry *entry = &entries[count];

		if (fault->symptom == RP_LOSES_FRAMES && is_total_loss)
			continue;
		if (fault->symptom == RP_CLEARS_ECN &&
		    clears_both[site_number(cluster, fault->site)])
			continue;
		if (rp_follows_from_shared_subnet(cluster, fault)) {
			misdirected.sent += fault->probes.sent;
			misdirected.lost += fault->probes.lost;
			continue;
		}
		entry->fault.there = fault;
		entry->fault.clears_ecn_too = clears_ecn_too(cluster, fault);
		if (link) {
			entry->cable = cable_of(cluster, link);
			entry->is_back = leads_back(cluster, link);
		}
		count++;
	}
	if (misdirected.sent)
		rp_cite_shared_subnet_losses(judging, misdirected);
	return count;
}

void rp_judge_wire(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct entry *entries =
		rp_judging_calloc(judging, cluster->faults.count + 1, sizeof(*entries));
	bool *clears_both = rp_judging_calloc(judging, site_count(cluster), sizeof(*clears_both));

	if (entries && clears_both) {
		size_t count = collect_faults(judging, entries, clears_both);

		count = join_directions(entries, count);
		qsort(entries, count, sizeof(*entries), compare_severity);
		for (size_t i = 0; i < count; i++)
			rp_report_wire_fault(judging, &entries[i].fault);
	}
	free(entries);
	free(clears_both);
}
