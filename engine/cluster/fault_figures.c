/* Makes a fault of each culprit, with its figures. */
#include <math.h>
#include <stdlib.h>

#include "base/statistics.h"
#include "cluster/symptom.h"

#define FRESH_EVIDENCE 7.0 /* in log-likelihood */

static double rate_of(struct rp_flow_counts counts)
{
	return rp_ratio(counts.lost, counts.sent);
}

double rp_evidence_of_loss(struct rp_counts counts, double background)
{
	double rate = fmin(rp_ratio(counts.lost, counts.sent), 0.999);

	if (rate <= background)
		return 0;
	return rp_log_likelihood_ratio(counts.lost, counts.sent - counts.lost, rate, background);
}

static void add_to_sample(const struct rp_symptom_search *search, struct rp_cluster_fault *fault,
			  uint32_t flow)
{
	unsigned int at = fault->sample_count;

	while (at && rate_of(search->counts[fault->sample[at - 1]]) < rate_of(search->counts[flow]))
		at--;
	if (at == RP_SAMPLE_FLOWS)
		return;
	if (fault->sample_count < RP_SAMPLE_FLOWS)
		fault->sample_count++;
	memmove(&fault->sample[at + 1], &fault->sample[at],
		(fault->sample_count - 1 - at) * sizeof(*fault->sample));
	fault->sample[at] = flow;
}

void rp_add_flow_to_fault(const struct rp_symptom_search *search, struct rp_cluster_fault *fault,
			  uint32_t index)
{
	const struct rp_cluster_flow *flow = &search->cluster->flows.at[index];

	fault->flows++;
	rp_counts_add(&fault->probes, search->counts[index]);
	rp_counts_add(&fault->small, flow->small);
	if (search->symptom == RP_LOSES_FRAMES && !rp_flow_has_hole(flow))
		rp_counts_add(&fault->fresh, flow->fresh);
	if (!search->counts[index].lost)
		return;
	fault->bad_flows++;
	add_to_sample(search, fault, index);
	if (search->symptom == RP_LOSES_LARGE_FRAMES && flow->largest_arrived >= RP_PMTU_MIN)
		fault->roce_mtu = (uint32_t)rp_max(fault->roce_mtu, flow->largest_arrived);
	if (search->symptom >= RP_CHANGES_DSCP)
		fault->arrived_class = flow->arrived_class;
}

static bool is_proven(const struct rp_symptom_search *search, const struct rp_culprit *culprit,
		      const struct rp_cluster_fault *fault, uint32_t flows_with_gaps)
{
	const struct rp_cluster *cluster = search->cluster;
	const struct rp_cluster_link *link = &cluster->links.at[0];
	bool is_dead = fault->probes.lost == fault->probes.sent;

	if (!culprit->is_compared || culprit->rival_count || cluster->settings.from_one_host)
		return false;
	if (fault->site.kind == RP_AT_LINK)
		link += fault->site.index;
	if (link->is_unseen || link->is_bundle || search->is_uneven[culprit - search->culprits.at])
		return false;
	if (cluster->naming == RP_NAMES_UNRELATED && culprit->site >= 2 * cluster->nics.count)
		return false;
	if (fault->site.kind == RP_AT_ROUTER &&
	    !cluster->routers.at[fault->site.index].addresses.count)
		return false;
	if (search->symptom != RP_LOSES_FRAMES)
		return true;
	/* A host without a route sends nothing either. */
	if (is_dead && fault->site.kind == RP_AT_LINK && link->from.nic != RP_NO_INDEX &&
	    !search->check->nics[link->from.nic].first_hop)
		return false;
	if (fault->site.kind == RP_AT_LINK && rp_may_be_firewall(cluster, link))
		return false;
	if (!is_dead && 2 * flows_with_gaps > fault->flows)
		return false;
	return rp_evidence_of_loss(fault->fresh, search->losses.background) > FRESH_EVIDENCE;
}

/* A culprit whose flows all cross another one too gets its figures from those. */
static void add_flows_of_culprits(const struct rp_symptom_search *search,
				  struct rp_cluster_fault *faults, uint32_t *flows_with_gaps)
{
	uint32_t sites[RP_FLOW_SITES_MAX];
	bool has_own_flows[RP_CULPRITS_MAX] = { 0 };
	unsigned int place = 0;

	for (uint32_t i = 0; i < search->cluster->flows.count; i++) {
		if (!search->counts[i].sent || rp_culprits_of_flow(search, i, &place) != 1)
			continue;
		rp_add_flow_to_fault(search, &faults[place], i);
		flows_with_gaps[place] += search->check->routes[i].has_gap;
		has_own_flows[place] |= search->counts[i].lost > 0;
	}
	for (uint32_t i = 0; i < search->cluster->flows.count; i++) {
		unsigned int count;

		if (!search->counts[i].lost || rp_culprits_of_flow(search, i, &place) < 2)
			continue;
		count = rp_sites_of_flow(search->check, i, sites);
		for (unsigned int k = 0; k < count; k++)
			if (search->culprit_at[sites[k]] &&
			    !has_own_flows[search->culprit_at[sites[k]] - 1])
				rp_add_flow_to_fault(search,
						     &faults[search->culprit_at[sites[k]] - 1], i);
	}
}

void rp_keep_fault(struct rp_symptom_search *search, const struct rp_cluster_fault *fault)
{
	struct rp_cluster_fault *kept = rp_check_add(search->check, &search->cluster->faults);

	if (kept)
		*kept = *fault;
}

/* Where one router counts as several, one link into a leaf does too. */
static struct rp_cluster_fault *same_link_as(const struct rp_symptom_search *search,
					     const struct rp_cluster_fault *fault)
{
	const struct rp_cluster *cluster = search->cluster;
	const struct rp_cluster_link *link;

	if (cluster->naming != RP_NAMES_UNRELATED || fault->site.kind != RP_AT_LINK)
		return NULL;
	link = &cluster->links.at[fault->site.index];
	if (link->from.router == RP_NO_INDEX || link->to.router == RP_NO_INDEX ||
	    link->from.hop < 2)
		return NULL;
	RP_EACH(other, cluster->faults)
		if (other->symptom == fault->symptom && other->site.kind == RP_AT_LINK &&
		    cluster->links.at[other->site.index].to.router == link->to.router &&
		    cluster->links.at[other->site.index].from.hop >= 2)
			return other;
	return NULL;
}

static void keep_or_merge(struct rp_symptom_search *search, const struct rp_cluster_fault *fault)
{
	struct rp_cluster_fault *other = same_link_as(search, fault);

	if (!other) {
		rp_keep_fault(search, fault);
		return;
	}
	other->flows += fault->flows;
	other->bad_flows += fault->bad_flows;
	other->probes.sent += fault->probes.sent;
	other->probes.lost += fault->probes.lost;
	if (other->rival_count < RP_RIVALS_MAX)
		other->rivals[other->rival_count++] = fault->site;
}

/* The router at the start of an unseen link has answered, so the link before it works. */
static bool leads_to_unseen_link(const struct rp_cluster *cluster, struct rp_site rival,
				 struct rp_site site)
{
	if (rival.kind != RP_AT_LINK || site.kind != RP_AT_LINK)
		return false;
	return cluster->links.at[site.index].is_unseen &&
	       cluster->links.at[rival.index].to.router ==
		       cluster->links.at[site.index].from.router;
}

static void add_rivals(const struct rp_symptom_search *search, const struct rp_culprit *culprit,
		       struct rp_cluster_fault *fault)
{
	for (unsigned int i = 0; i < culprit->rival_count; i++) {
		struct rp_site rival = rp_site_numbered(search->cluster, culprit->rivals[i]);

		if (!leads_to_unseen_link(search->cluster, rival, fault->site))
			fault->rivals[fault->rival_count++] = rival;
	}
}

void rp_describe_culprits(struct rp_symptom_search *search)
{
	const struct rp_culprits *culprits = &search->culprits;
	struct rp_cluster_fault *faults =
		rp_check_array(search->check, culprits->count, sizeof(*faults));
	uint32_t flows_with_gaps[RP_CULPRITS_MAX] = { 0 };

	if (!faults)
		return;
	add_flows_of_culprits(search, faults, flows_with_gaps);
	for (unsigned int i = 0; i < culprits->count; i++) {
		const struct rp_culprit *culprit = &culprits->at[i];
		struct rp_cluster_fault *fault = &faults[i];

		fault->symptom = search->symptom;
		fault->site = rp_site_numbered(search->cluster, culprit->site);
		add_rivals(search, culprit, fault);
		fault->is_proven = is_proven(search, culprit, fault, flows_with_gaps[i]);
		keep_or_merge(search, fault);
	}
	free(faults);
}
