/* Gives the localiser the counts for each symptom, and the background that they are held against.
 */
#include <math.h>
#include <stdlib.h>

#include "cluster/symptom.h"

#define BACKGROUND_MAX	0.9
#define NEARLY_ALL	50 /* all but one in so many */
#define FEW_PROBES	4  /* fewer may all be lost to the background */
#define ESTIMATES_MAX	3
#define CHANCE_PENALTY	9.0 /* on top of the logarithm of the number of sites */
#define SUSPECT_PENALTY 3.0

static struct rp_flow_counts loss_counts(const struct rp_cluster *cluster,
					 const struct rp_cluster_flow *flow)
{
	if (!flow->sport)
		return (struct rp_flow_counts){ 0 };
	if (rp_flow_has_hole(flow))
		return flow->small;
	/* Without small probes, it is not known which of the two symptoms a silent flow has. */
	if (!flow->largest_arrived && !flow->small.sent && !cluster->settings.from_one_host)
		return (struct rp_flow_counts){ 0 };
	/* It needs a few more large ones to count as a hole. */
	if (rp_flow_is_silent(flow) && flow->small.sent && !flow->small.lost)
		return flow->small;
	return flow->probes;
}

/* A flow clears its path only if its frames are larger than some that vanish elsewhere. */
static struct rp_flow_counts hole_counts(const struct rp_check *check,
					 const struct rp_cluster_flow *flow, uint32_t passing_bytes)
{
	if (rp_flow_has_hole(flow))
		return flow->probes;
	if (check->cluster->settings.from_one_host && flow->sport)
		return (struct rp_flow_counts){ 0 };
	if (flow->probes.lost == flow->probes.sent || flow->largest_arrived <= passing_bytes)
		return (struct rp_flow_counts){ 0 };
	return (struct rp_flow_counts){ .sent = flow->probes.sent - flow->probes.lost };
}

/* Returns whether any flow shows the symptom. */
static bool fill_counts(struct rp_symptom_search *search)
{
	const struct rp_cluster *cluster = search->cluster;
	uint32_t passing_bytes = 0;
	bool is_shown = false;

	RP_EACH(flow, cluster->flows)
		if (rp_flow_has_hole(flow))
			passing_bytes = (uint32_t)rp_max(passing_bytes, flow->largest_arrived);
	for (size_t i = 0; i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];

		if (search->symptom == RP_LOSES_FRAMES)
			search->counts[i] = loss_counts(cluster, flow);
		else if (search->symptom == RP_LOSES_LARGE_FRAMES && search->has_heavy_loss[i])
			search->counts[i] = (struct rp_flow_counts){ 0 };
		else if (search->symptom == RP_LOSES_LARGE_FRAMES)
			search->counts[i] = hole_counts(search->check, flow, passing_bytes);
		else
			search->counts[i] =
				search->symptom == RP_CHANGES_DSCP ? flow->dscp : flow->ecn;
		is_shown |= search->counts[i].lost > 0;
	}
	return is_shown;
}

static uint64_t unprompted_probes(const struct rp_symptom_search *search, size_t flow)
{
	const struct rp_cluster *cluster = search->cluster;
	uint64_t sent = search->counts[flow].sent;

	if (!sent || !rp_probes_are_uneven(cluster))
		return sent;
	return rp_max(rp_excess(sent, cluster->flows.at[flow].fresh.sent), 1);
}

/* Faults hit few flows hard, so they hardly change the share of flows that lose nothing. */
static double background_by_clean_flows(const struct rp_symptom_search *search)
{
	uint64_t flows = 0, clean = 0, sent = 0;

	for (size_t i = 0; i < search->cluster->flows.count; i++) {
		flows += search->counts[i].sent > 0;
		clean += search->counts[i].sent && !search->counts[i].lost;
		sent += unprompted_probes(search, i);
	}
	if (!clean)
		return 1;
	return -expm1(log(rp_ratio(clean, flows)) / rp_ratio(sent, flows));
}

/* Flows that lose most of their probes are no background, unless nearly all do. */
static struct rp_counts counts_beside_culprits(const struct rp_symptom_search *search)
{
	struct rp_counts all = { 0 }, usual = { 0 };
	unsigned int unused;

	for (uint32_t i = 0; i < search->cluster->flows.count; i++) {
		struct rp_flow_counts counts = search->counts[i];

		if (rp_culprits_of_flow(search, i, &unused))
			continue;
		rp_counts_add(&all, counts);
		if (10 * counts.lost < 9 * counts.sent || counts.sent < FEW_PROBES)
			rp_counts_add(&usual, counts);
	}
	return NEARLY_ALL * usual.sent < all.sent ? all : usual;
}

static void mark_culprits(struct rp_symptom_search *search)
{
	memset(search->culprit_at, 0, search->losses.site_count * sizeof(*search->culprit_at));
	for (unsigned int i = 0; i < search->culprits.count; i++)
		search->culprit_at[search->culprits.at[i].site] = (uint16_t)(i + 1);
}

static void set_background(struct rp_losses *losses, double background)
{
	losses->background = fmin(fmax(background, RP_BACKGROUND_MIN), BACKGROUND_MAX);
	losses->least_rate = fmax(RP_LEAST_LOSS, fmin(1.5 * losses->background, 0.5));
}

static void localise(struct rp_symptom_search *search)
{
	if (!rp_localise(&search->losses, &search->culprits))
		search->cluster->lacked_memory = true;
	mark_culprits(search);
	rp_drop_uneven_culprits(search);
	mark_culprits(search);
}

/* The flows beside the culprits give a better background, and that gives better culprits. */
static void find_culprits(struct rp_symptom_search *search)
{
	struct rp_losses *losses = &search->losses;
	struct rp_counts all = search->background;
	double next = fmin(background_by_clean_flows(search), rp_ratio(all.lost, all.sent));

	/* With nothing to hold a site against, every site would fit. */
	set_background(losses, next);
	if (next >= BACKGROUND_MAX)
		return;

	for (int i = 0; i < ESTIMATES_MAX; i++) {
		double used = fmax(next, RP_BACKGROUND_MIN);

		set_background(losses, used);
		localise(search);
		search->background = counts_beside_culprits(search);
		next = rp_ratio(search->background.lost, search->background.sent);
		if (!search->culprits.count ||
		    fabs(log(fmax(next, RP_BACKGROUND_MIN) / used)) < 0.4)
			break;
	}
}

/* These are too weak to report, and worth more probes. */
static void find_suspects(struct rp_symptom_search *search)
{
	struct rp_check *check = search->check;
	struct rp_losses losses = search->losses;
	struct rp_culprits suspects;

	losses.penalty = SUSPECT_PENALTY;
	losses.finds_rivals = false;
	if (!rp_localise(&losses, &suspects))
		search->cluster->lacked_memory = true;
	for (unsigned int i = 0; i < suspects.count; i++) {
		struct rp_suspicion *suspicion = rp_check_add(check, &check->suspicions);

		if (suspicion)
			*suspicion =
				(struct rp_suspicion){ suspects.at[i].site, suspects.at[i].rate };
	}
}

/* Where a link passes a few large frames, a flow on which none has passed shows no small MTU. */
static void find_heavy_loss(struct rp_symptom_search *search)
{
	const struct rp_cluster *cluster = search->cluster;
	bool passes_few[RP_CULPRITS_MAX] = { 0 };
	unsigned int place = 0;

	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		struct rp_flow_counts probes = cluster->flows.at[i].probes;

		if (probes.lost < probes.sent && 4 * probes.lost >= 3 * probes.sent &&
		    rp_culprits_of_flow(search, i, &place) == 1)
			passes_few[place] = true;
	}
	for (uint32_t i = 0; i < cluster->flows.count; i++)
		search->has_heavy_loss[i] =
			rp_culprits_of_flow(search, i, &place) && passes_few[place];
}

static void search_for(struct rp_symptom_search *search, enum rp_symptom symptom)
{
	bool is_shown;

	search->symptom = symptom;
	search->culprits.count = 0;
	is_shown = fill_counts(search);
	search->background = counts_beside_culprits(search);
	if (is_shown) {
		find_culprits(search);
		rp_describe_culprits(search);
		rp_describe_unplaced(search);
	}
	if (symptom != RP_LOSES_FRAMES)
		return;
	search->cluster->background = search->background;
	if (!is_shown)
		return;
	find_heavy_loss(search);
	find_suspects(search);
}

void rp_find_faults(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint32_t sites = (uint32_t)(cluster->links.count + cluster->routers.count);
	struct rp_symptom_search search = {
		.check = check,
		.cluster = cluster,
		.counts =
			rp_check_array(check, cluster->flows.count, sizeof(struct rp_flow_counts)),
		.has_heavy_loss = rp_check_array(check, cluster->flows.count, sizeof(bool)),
		.culprit_at = rp_check_array(check, sites, sizeof(uint16_t)),
	};

	search.losses = (struct rp_losses){ .flow_count = (uint32_t)cluster->flows.count,
					    .site_count = sites,
					    .first_large_site = (uint32_t)cluster->links.count,
					    .counts = search.counts,
					    .sites_of = rp_suspect_sites,
					    .context = &search,
					    .penalty = log(sites + 1) + CHANCE_PENALTY,
					    .finds_rivals = true };
	check->suspicions.count = 0;
	if (!cluster->lacked_memory) {
		search_for(&search, RP_LOSES_FRAMES);
		search_for(&search, RP_LOSES_LARGE_FRAMES);
		if (cluster->settings.names_dscp)
			search_for(&search, RP_CHANGES_DSCP);
		search_for(&search, RP_CLEARS_ECN);
	}
	free(search.counts);
	free(search.has_heavy_loss);
	free(search.culprit_at);
}
