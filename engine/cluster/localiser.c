/*
 * It takes the site that adds most to the log-likelihood of all counts, while one adds more than
 * the penalty. Then it tries to do without each, because such a greedy choice can be wrong.
 */
#include "cluster/localiser.h"

#include <math.h>
#include <stdlib.h>

/*
 * A flow may always be bad by itself, at this cost in log-likelihood. So a site gains little from
 * one bad flow, and loses much by one good flow.
 */
#define OWN_FAULT_COST 9.0

/* Losses come in bursts, so more than these on one flow tell no more about its rate. */
#define LOSSES_COUNTED_MAX 6.0

#define RIVAL_MARGIN	4.6 /* odds of 100 to 1 */
#define COMPARISONS_MAX 48
#define RATE_MAX	0.999
#define RATE_STEP	1.0 /* in the logarithm of the odds */
#define FINER_STEPS	3

struct lossy_flow {
	uint32_t flow;
	double lost, passed;
	double own_fault; /* its log-likelihood if it is bad by itself */
	double log_pass;  /* with the background and the present culprits */
};

struct site {
	double clean_probes;   /* of its flows that have lost nothing */
	double lost, sent;     /* of the others, unscaled */
	uint32_t first, count; /* of those, in the search's list of crossings */
	double gain, rate;
	bool is_stale, is_taken;
};

struct search {
	const struct rp_losses *losses;
	struct rp_culprits *culprits;
	struct site *sites;
	struct lossy_flow *flows;
	uint32_t *crossings;
	uint32_t *candidates;
	uint32_t candidate_count;
};

static double score(const struct lossy_flow *flow, double log_pass)
{
	double rate = -expm1(log_pass);
	double binomial = flow->lost * log(rate) + flow->passed * log_pass;

	if (flow->lost > rate * (flow->lost + flow->passed))
		return fmax(binomial, flow->own_fault);
	return binomial;
}

static double score_with(const struct search *search, const struct site *site, double log_pass)
{
	double sum = site->clean_probes * log_pass;

	for (uint32_t i = site->first; i < site->first + site->count; i++) {
		const struct lossy_flow *flow = &search->flows[search->crossings[i]];

		sum += score(flow, flow->log_pass + log_pass);
	}
	return sum;
}

static double log_odds_of(double rate)
{
	return log(rate / (1 - rate));
}

struct fit {
	double log_odds, score;
};

static void try_rate(const struct search *search, const struct site *site, double log_odds,
		     struct fit *best)
{
	double tried;

	if (log_odds < log_odds_of(search->losses->least_rate) || log_odds > log_odds_of(RATE_MAX))
		return;
	tried = score_with(search, site, -log1p(exp(log_odds)));
	if (tried > best->score)
		*best = (struct fit){ log_odds, tried };
}

static double penalty_of(const struct search *search, uint32_t site)
{
	const struct rp_losses *losses = search->losses;

	return site < losses->first_large_site ? losses->penalty : 2 * losses->penalty + 1;
}

/* No rate fits that is far above the share of its probes that were lost. */
static void fit_site(const struct search *search, uint32_t index)
{
	struct site *site = &search->sites[index];
	double lowest = log_odds_of(search->losses->least_rate);
	double highest =
		log_odds_of(fmin(site->lost / (site->sent + site->clean_probes), RATE_MAX));
	int steps = (int)fmax((highest - lowest) / RATE_STEP + 1, 0);
	struct fit best = { lowest, -INFINITY };
	double step = RATE_STEP;

	for (int i = 0; i <= steps; i++)
		try_rate(search, site, lowest + i * RATE_STEP, &best);
	for (int i = 0; i < FINER_STEPS; i++) {
		double centre = best.log_odds;

		step /= 2;
		try_rate(search, site, centre - step, &best);
		try_rate(search, site, centre + step, &best);
	}
	site->rate = 1 / (1 + exp(-best.log_odds));
	site->gain = best.score - score_with(search, site, 0) - penalty_of(search, index);
	site->is_stale = false;
}

static double gain_of(const struct search *search, uint32_t site)
{
	if (search->sites[site].is_stale)
		fit_site(search, site);
	return search->sites[site].gain;
}

static void change_flows(struct search *search, const struct site *site, double log_pass)
{
	const struct rp_losses *losses = search->losses;
	double background = log1p(-losses->background);
	uint32_t sites[RP_FLOW_SITES_MAX];

	for (uint32_t i = site->first; i < site->first + site->count; i++) {
		struct lossy_flow *flow = &search->flows[search->crossings[i]];
		unsigned int count = losses->sites_of(losses->context, flow->flow, sites);

		flow->log_pass = fmin(flow->log_pass + log_pass, background);
		for (unsigned int k = 0; k < count; k++)
			search->sites[sites[k]].is_stale = true;
	}
}

static void take(struct search *search, struct rp_culprit culprit)
{
	search->culprits->at[search->culprits->count++] = culprit;
	search->sites[culprit.site].is_taken = true;
	change_flows(search, &search->sites[culprit.site], log1p(-culprit.rate));
}

static void release(struct search *search, unsigned int place)
{
	struct rp_culprits *culprits = search->culprits;
	struct rp_culprit culprit = culprits->at[place];

	culprits->at[place] = culprits->at[--culprits->count];
	search->sites[culprit.site].is_taken = false;
	change_flows(search, &search->sites[culprit.site], -log1p(-culprit.rate));
}

/* A switch is held against links alone, since another switch would be taken before them. */
static bool may_replace(const struct search *search, uint32_t site, uint32_t replaced)
{
	uint32_t first_large = search->losses->first_large_site;

	if (search->sites[site].is_taken || site == replaced)
		return false;
	return replaced == RP_NO_INDEX || replaced < first_large || site < first_large;
}

/* Returns what the new culprits have gained together. Of two equal sites, it takes the later. */
static double take_greedily(struct search *search, uint32_t replaced)
{
	double sum = 0;

	while (search->culprits->count < RP_CULPRITS_MAX) {
		uint32_t best = RP_NO_INDEX;
		double most = 0;

		for (uint32_t i = 0; i < search->candidate_count; i++) {
			uint32_t site = search->candidates[i];

			if (!may_replace(search, site, replaced) || gain_of(search, site) < most)
				continue;
			best = site;
			most = search->sites[site].gain;
		}
		if (best == RP_NO_INDEX)
			break;
		take(search, (struct rp_culprit){ .site = best, .rate = search->sites[best].rate });
		sum += most;
	}
	return sum;
}

static void add_rival(struct rp_culprit *culprit, uint32_t site)
{
	for (unsigned int i = 0; i < culprit->rival_count; i++)
		if (culprit->rivals[i] == site)
			return;
	if (culprit->rival_count < RP_RIVALS_MAX)
		culprit->rivals[culprit->rival_count++] = site;
}

static void add_single_rivals(struct search *search, struct rp_culprit *culprit, double gain)
{
	for (uint32_t i = 0; i < search->candidate_count; i++) {
		uint32_t site = search->candidates[i];

		if (site != culprit->site && !search->sites[site].is_taken &&
		    gain_of(search, site) > fmax(gain - RIVAL_MARGIN, 0))
			add_rival(culprit, site);
	}
}

/* Keeps the culprit at @place unless other sites, or none, do better. */
static void compare(struct search *search, unsigned int place)
{
	struct rp_culprits *culprits = search->culprits;
	struct rp_culprit culprit = { .site = culprits->at[place].site, .is_compared = true };
	double own_gain, other_gain;
	unsigned int kept;

	release(search, place);
	kept = culprits->count;
	own_gain = gain_of(search, culprit.site);
	culprit.rate = search->sites[culprit.site].rate;
	add_single_rivals(search, &culprit, own_gain);
	other_gain = take_greedily(search, culprit.site);
	if (own_gain <= 0 || other_gain > own_gain + 0.1)
		return;
	while (culprits->count > kept) {
		if (other_gain > own_gain - RIVAL_MARGIN)
			add_rival(&culprit, culprits->at[culprits->count - 1].site);
		release(search, culprits->count - 1);
	}
	take(search, culprit);
}

static void compare_all(struct search *search)
{
	struct rp_culprits *culprits = search->culprits;

	for (int i = 0; i < COMPARISONS_MAX; i++) {
		unsigned int place = 0;

		while (place < culprits->count && culprits->at[place].is_compared)
			place++;
		if (place == culprits->count)
			return;
		compare(search, place);
	}
}

static struct lossy_flow lossy_flow_of(const struct rp_losses *losses, uint32_t index)
{
	struct rp_flow_counts counts = losses->counts[index];
	double scale = fmin(1, LOSSES_COUNTED_MAX / counts.lost);
	double rate = fmin(rp_ratio(counts.lost, counts.sent), RATE_MAX);
	struct lossy_flow flow = { .flow = index,
				   .lost = scale * counts.lost,
				   .passed = scale * (counts.sent - counts.lost),
				   .log_pass = log1p(-losses->background) };

	flow.own_fault = flow.lost * log(rate) + flow.passed * log1p(-rate) - OWN_FAULT_COST;
	return flow;
}

/* Returns how many flows have lost any. */
static uint32_t count_crossings(struct search *search)
{
	const struct rp_losses *losses = search->losses;
	uint32_t sites[RP_FLOW_SITES_MAX];
	uint32_t lossy = 0;

	for (uint32_t flow = 0; flow < losses->flow_count; flow++) {
		struct rp_flow_counts counts = losses->counts[flow];
		unsigned int count =
			counts.sent ? losses->sites_of(losses->context, flow, sites) : 0;

		lossy += counts.lost > 0;
		for (unsigned int i = 0; i < count; i++) {
			struct site *site = &search->sites[sites[i]];

			if (!counts.lost) {
				site->clean_probes += counts.sent;
				continue;
			}
			site->count++;
			site->sent += counts.sent;
			site->lost += counts.lost;
		}
	}
	return lossy;
}

static void choose_candidates(struct search *search)
{
	for (uint32_t i = 0; i < search->losses->site_count; i++) {
		struct site *site = &search->sites[i];
		double sent = site->sent + site->clean_probes;

		site->is_stale = true;
		if (site->lost >= 2 && site->lost >= search->losses->least_rate * sent)
			search->candidates[search->candidate_count++] = i;
	}
}

static bool list_crossings(struct search *search, uint32_t lossy)
{
	const struct rp_losses *losses = search->losses;
	uint32_t sites[RP_FLOW_SITES_MAX];
	uint32_t total = 0, listed = 0;

	for (uint32_t i = 0; i < losses->site_count; i++) {
		search->sites[i].first = total;
		total += search->sites[i].count;
		search->sites[i].count = 0;
	}
	search->flows = calloc(lossy + 1, sizeof(*search->flows));
	search->crossings = calloc(total + 1, sizeof(*search->crossings));
	if (!search->flows || !search->crossings)
		return false;
	for (uint32_t flow = 0; flow < losses->flow_count; flow++) {
		unsigned int count;

		if (!losses->counts[flow].lost)
			continue;
		count = losses->sites_of(losses->context, flow, sites);
		for (unsigned int i = 0; i < count; i++) {
			struct site *site = &search->sites[sites[i]];

			search->crossings[site->first + site->count++] = listed;
		}
		search->flows[listed++] = lossy_flow_of(losses, flow);
	}
	return true;
}

bool rp_localise(const struct rp_losses *losses, struct rp_culprits *culprits)
{
	struct search search = { .losses = losses, .culprits = culprits };
	bool has_memory;

	culprits->count = 0;
	search.sites = calloc(losses->site_count + 1, sizeof(*search.sites));
	search.candidates = calloc(losses->site_count + 1, sizeof(*search.candidates));
	has_memory = search.sites && search.candidates &&
		     list_crossings(&search, count_crossings(&search));
	if (has_memory) {
		choose_candidates(&search);
		take_greedily(&search, RP_NO_INDEX);
	}
	if (has_memory && losses->finds_rivals)
		compare_all(&search);
	free(search.sites);
	free(search.candidates);
	free(search.flows);
	free(search.crossings);
	return has_memory;
}
