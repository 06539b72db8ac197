/* Makes a fault of the losses that no culprit explains. */
#include <math.h>

#include "cluster/symptom.h"

#define UNPLACED_EVIDENCE 14.0 /* in log-likelihood, as the next */
#define ONE_FLOW_EVIDENCE 12.0
#define EVERYWHERE_SHARE  0.75 /* of the flows, or of those that chance would make lossy */
#define EVERYWHERE_LOSSES 20

/* The worst loss at a culprit that a flow may cross where its path is not known. */
static double worst_hidden_rate(const struct rp_symptom_search *search)
{
	double worst = 0;

	for (unsigned int i = 0; i < search->culprits.count; i++)
		if (search->culprits.at[i].site >= 2 * search->cluster->nics.count)
			worst = fmax(worst, search->culprits.at[i].rate);
	return worst;
}

static bool is_unexplained(const struct rp_symptom_search *search, uint32_t flow,
			   double hidden_rate)
{
	unsigned int unused;

	if (!search->counts[flow].sent || rp_culprits_of_flow(search, flow, &unused))
		return false;
	if (!search->check->routes[flow].has_gap || !hidden_rate)
		return true;
	return rp_ratio(search->counts[flow].lost, search->counts[flow].sent) >
	       4 * hidden_rate + 0.1;
}

static bool is_much_loss(const struct rp_cluster_fault *all)
{
	return all->probes.lost >= EVERYWHERE_LOSSES &&
	       rp_ratio(all->probes.lost, all->probes.sent) >= RP_LEAST_LOSS;
}

/* True if the unexplained flows are all about equally bad. */
static bool is_everywhere(const struct rp_symptom_search *search,
			  const struct rp_cluster_fault *all)
{
	double rate = rp_ratio(all->probes.lost, all->probes.sent);
	uint64_t sent = all->probes.sent;
	double by_chance;

	if (rp_probes_are_uneven(search->cluster))
		sent = rp_excess(sent, all->fresh.sent);
	by_chance = -expm1(log1p(-fmin(rate, 0.999)) * rp_ratio(sent, all->flows));
	if (search->symptom != RP_LOSES_FRAMES)
		return all->bad_flows && all->bad_flows >= EVERYWHERE_SHARE * all->flows;
	if (!is_much_loss(all))
		return false;
	if (by_chance > 1 - RP_CHANCE_OF_SPARING)
		return all->bad_flows + 1 + all->flows / 50 >= all->flows;
	return all->bad_flows >= EVERYWHERE_SHARE * by_chance * all->flows;
}

static bool was_retested(const struct rp_cluster_flow *flow)
{
	return flow->fresh.sent && flow->probes.lost > flow->fresh.lost && !rp_flow_has_hole(flow);
}

static bool is_bad_alone(const struct rp_symptom_search *search, uint32_t flow)
{
	struct rp_flow_counts counts = search->counts[flow];
	struct rp_counts own = { counts.sent, counts.lost };

	if (search->symptom != RP_LOSES_FRAMES)
		return counts.lost >= 4 && 2 * counts.lost >= counts.sent;
	return rp_evidence_of_loss(own, search->losses.background) >
	       log((double)search->cluster->flows.count) + ONE_FLOW_EVIDENCE;
}

/* Chance picks other flows each time, and a bad link that is not on the map picks the same. */
static bool same_flows_lose_again(const struct rp_symptom_search *search, double hidden_rate)
{
	struct rp_counts fresh = { 0 };

	for (uint32_t i = 0; i < search->cluster->flows.count; i++)
		if (was_retested(&search->cluster->flows.at[i]) &&
		    is_unexplained(search, i, hidden_rate))
			rp_counts_add(&fresh, search->cluster->flows.at[i].fresh);
	return search->symptom == RP_LOSES_FRAMES &&
	       rp_ratio(fresh.lost, fresh.sent) > search->losses.least_rate &&
	       rp_evidence_of_loss(fresh, search->losses.background) > UNPLACED_EVIDENCE;
}

void rp_describe_unplaced(struct rp_symptom_search *search)
{
	struct rp_cluster_fault all = { .symptom = search->symptom, .site.kind = RP_EVERYWHERE };
	struct rp_cluster_fault some = { .symptom = search->symptom, .site.kind = RP_AT_FLOWS };
	double hidden_rate = worst_hidden_rate(search);
	bool lose_again = same_flows_lose_again(search, hidden_rate);

	for (uint32_t i = 0; i < search->cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &search->cluster->flows.at[i];

		if (!is_unexplained(search, i, hidden_rate))
			continue;
		rp_add_flow_to_fault(search, &all, i);
		if (!search->counts[i].lost)
			continue;
		if (is_bad_alone(search, i) ||
		    (lose_again && was_retested(flow) && flow->fresh.lost))
			rp_add_flow_to_fault(search, &some, i);
	}
	if (some.flows && !is_everywhere(search, &all)) {
		rp_keep_fault(search, &some);
		search->background = (struct rp_counts){ all.probes.sent - some.probes.sent,
							 all.probes.lost - some.probes.lost };
	} else if (is_everywhere(search, &all) ||
		   (search->symptom == RP_LOSES_FRAMES && is_much_loss(&all))) {
		rp_keep_fault(search, &all);
	}
}
