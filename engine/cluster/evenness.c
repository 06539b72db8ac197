/*
 * A bad cable hits all its flows alike. Where only some flows of a NIC are lossy, the fault is on a
 * link that no trace shows: behind a silent router, in a layer-2 trunk, or in a tunnel.
 */
#include <math.h>

#include "cluster/symptom.h"

#define DISPERSION_MAX 1.8
#define LOSSES_MIN     8
#define CLEAN_EVIDENCE 7.0 /* in log-likelihood */

/* How the losses of a culprit are spread over its flows. */
struct spread {
	uint32_t flows, flows_with_gaps, clean_flows;
	double sent, lost, squares;
	double sent_on_clean_flows;
};

/* By how unlikely it is that every loss has missed some such number of flows. */
static bool has_too_many_clean_flows(const struct spread *spread)
{
	double clean = spread->clean_flows, others = spread->flows - clean;
	double choices = lgamma(spread->flows + 1.0) - lgamma(clean + 1) - lgamma(others + 1);
	double missed;

	if (clean < 2 || !others)
		return false;
	missed = spread->lost * log1p(-spread->sent_on_clean_flows / spread->sent);
	return -missed - choices > CLEAN_EVIDENCE;
}

/* This finds a lighter loss too, but one that comes and goes can look the same. */
static bool is_dispersed(const struct spread *spread)
{
	double rate = spread->lost / spread->sent;
	double pearson = (spread->squares - rate * spread->lost) / (rate * (1 - rate));

	return spread->lost < LOSSES_MIN || pearson > DISPERSION_MAX * spread->flows;
}

static void add_flow(const struct rp_symptom_search *search, uint32_t flow, struct spread *spread)
{
	struct rp_flow_counts counts = search->counts[flow];

	spread->flows++;
	spread->flows_with_gaps += search->check->routes[flow].has_gap;
	spread->clean_flows += !counts.lost;
	spread->sent_on_clean_flows += counts.lost ? 0 : counts.sent;
	spread->sent += counts.sent;
	spread->lost += counts.lost;
	spread->squares += (double)counts.lost * counts.lost / counts.sent;
}

/* A lossy flow with two culprits tells of neither, and a clean one speaks against both. */
static void measure_spreads(const struct rp_symptom_search *search, struct spread *spreads)
{
	uint32_t sites[RP_FLOW_SITES_MAX];
	unsigned int unused;

	for (uint32_t i = 0; i < search->cluster->flows.count; i++) {
		unsigned int culprits = rp_culprits_of_flow(search, i, &unused), count;

		if (!search->counts[i].sent || !culprits ||
		    (culprits > 1 && search->counts[i].lost))
			continue;
		count = rp_sites_of_flow(search->check, i, sites);
		for (unsigned int k = 0; k < count; k++) {
			unsigned int place = search->culprit_at[sites[k]];

			if (place)
				add_flow(search, i, &spreads[place - 1]);
		}
	}
}

static bool hides_another_link(const struct rp_symptom_search *search,
			       const struct rp_culprit *culprit, const struct spread *spread)
{
	bool is_nic = culprit->site < 2 * search->cluster->nics.count;

	if (is_nic && has_too_many_clean_flows(spread))
		return true;
	if (!spread->lost || spread->lost == spread->sent)
		return false;
	return culprit->rate < 0.9 && 2 * spread->flows_with_gaps > spread->flows &&
	       is_dispersed(spread);
}

void rp_drop_uneven_culprits(struct rp_symptom_search *search)
{
	struct spread spreads[RP_CULPRITS_MAX] = { 0 };
	struct rp_culprits *culprits = &search->culprits;
	unsigned int kept = 0;

	measure_spreads(search, spreads);
	for (unsigned int i = 0; i < culprits->count; i++) {
		if (hides_another_link(search, &culprits->at[i], &spreads[i]))
			continue;
		search->is_uneven[kept] = has_too_many_clean_flows(&spreads[i]);
		culprits->at[kept++] = culprits->at[i];
	}
	culprits->count = kept;
}
