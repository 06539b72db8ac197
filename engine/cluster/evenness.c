/*
 * A bad cable hits all its flows alike. Where only some flows of a NIC are lossy, the fault is on a
 * link that no trace shows: behind a silent router, in a layer-2 trunk, or in a tunnel.
 */
#include <math.h>

#include "cluster/symptom.h"

#define DISPERSION_MAX 1.8
#define LOSSES_MIN     8
#define CLEAN_EVIDENCE 7.0 /* in log-likelihood */

/* How the losses of a culprit are spread over the flows that cross no other. */
struct spread {
	uint32_t flows, flows_with_gaps, clean_flows;
	double sent, lost, squares;
	double clean_by_chance;
};

static bool has_too_many_clean_flows(const struct spread *spread)
{
	double seen = spread->clean_flows, expected = fmax(spread->clean_by_chance, 1e-9);

	return seen >= 2 && seen > expected &&
	       seen * log(seen / expected) - (seen - expected) > CLEAN_EVIDENCE;
}

/* This finds a lighter loss too, but one that comes and goes can look the same. */
static bool is_dispersed(const struct spread *spread)
{
	double rate = spread->lost / spread->sent;
	double pearson = (spread->squares - rate * spread->lost) / (rate * (1 - rate));

	return spread->lost < LOSSES_MIN || pearson > DISPERSION_MAX * spread->flows;
}

static void measure_spreads(const struct rp_symptom_search *search, struct spread *spreads)
{
	unsigned int place = 0;

	for (uint32_t i = 0; i < search->cluster->flows.count; i++) {
		struct rp_flow_counts counts = search->counts[i];
		struct spread *spread;

		if (!counts.sent || rp_culprits_of_flow(search, i, &place) != 1)
			continue;
		spread = &spreads[place];
		spread->flows++;
		spread->flows_with_gaps += search->check->routes[i].has_gap;
		spread->clean_flows += !counts.lost;
		spread->clean_by_chance += pow(1 - search->culprits.at[place].rate, counts.sent);
		spread->sent += counts.sent;
		spread->lost += counts.lost;
		spread->squares += (double)counts.lost * counts.lost / counts.sent;
	}
}

static bool hides_another_link(const struct rp_symptom_search *search,
			       const struct rp_culprit *culprit, const struct spread *spread)
{
	bool is_nic = culprit->site < 2 * search->cluster->nics.count;

	if (!spread->lost || spread->lost == spread->sent)
		return false;
	if (is_nic && has_too_many_clean_flows(spread))
		return true;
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
