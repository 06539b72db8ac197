/* The probes that are sent because of what earlier ones have shown. */
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "cluster/symptom.h"

#define SIZED_FLOWS_PER_NIC 64
#define SMALL_PROBES	    8
#define PROBES_PER_SIZE	    4

#define PROBES_PER_NIC	    1024 /* in one pass */
#define ONE_HOST_PROBES	    8192
#define PROBES_PER_FLOW_MIN 8
#define PROBES_PER_LINK_MIN 512
#define LOSSES_WANTED	    24 /* among the fresh probes of a suspect */
#define FRESH_PROBES_MIN    64
#define FRESH_PROBES_MAX    2048
#define RETESTS_MAX	    3

static void clear_budgets(struct rp_check *check)
{
	for (size_t i = 0; i < check->cluster->nics.count; i++)
		check->nics[i].budget = 0;
}

/* Visits the flows in another order each time, so that no NIC's budget always misses the same. */
static uint32_t flow_in_turn(const struct rp_check *check, uint64_t start, uint32_t turn)
{
	const uint64_t prime = UINT64_C(2654435761);

	return (uint32_t)((start + turn * prime) % check->cluster->flows.count);
}

static bool needs_sizes(const struct rp_check *check, const struct rp_cluster_flow *flow)
{
	if (check->cluster->settings.from_one_host && flow->sport)
		return false;
	return rp_flow_is_silent(flow) && !flow->small.sent;
}

void rp_plan_middle_sizes(struct rp_check *check, uint32_t flow)
{
	uint32_t full_bytes = rp_flow_payload_bytes(check, &check->cluster->flows.at[flow]);

	for (uint32_t bytes = RP_PMTU_MIN; bytes < full_bytes; bytes *= 2)
		rp_plan_trial(check, flow, RP_SIZE_PROBES, bytes, PROBES_PER_SIZE);
}

void rp_plan_sizes(struct rp_check *check)
{
	const struct rp_cluster *cluster = check->cluster;
	uint32_t most = cluster->settings.from_one_host ? UINT32_MAX : SIZED_FLOWS_PER_NIC;
	uint64_t start = (uint32_t)rp_random(&check->random);

	clear_budgets(check);
	for (uint32_t turn = 0; turn < cluster->flows.count; turn++) {
		uint32_t index = flow_in_turn(check, start, turn);
		const struct rp_cluster_flow *flow = &cluster->flows.at[index];

		if (!needs_sizes(check, flow) || check->nics[flow->from].budget == most)
			continue;
		check->nics[flow->from].budget++;
		rp_plan_trial(check, index, RP_SMALL_PROBES, RP_SMALL_PAYLOAD_BYTES, SMALL_PROBES);
		rp_plan_middle_sizes(check, index);
	}
}

/* Of one site: the probes that it should have had, and those that it has had. */
struct need {
	uint32_t fresh_wanted, small_wanted;
	double fault_rate; /* 0 unless it is a fault */
	uint32_t flows;
	uint64_t sent, fresh, small;
};

static uint32_t probes_to_confirm(double rate)
{
	return (uint32_t)fmin(fmax(LOSSES_WANTED / rate, FRESH_PROBES_MIN), FRESH_PROBES_MAX);
}

static void want_fresh(struct need *need, uint32_t probes)
{
	need->fresh_wanted = (uint32_t)rp_max(need->fresh_wanted, probes);
}

static void set_needs(const struct rp_check *check, struct need *needs)
{
	const struct rp_cluster *cluster = check->cluster;

	RP_EACH(suspicion, check->suspicions)
		want_fresh(&needs[suspicion->site], probes_to_confirm(suspicion->rate));
	RP_EACH(fault, cluster->faults) {
		uint32_t probes;
		struct need *need;

		if (fault->symptom != RP_LOSES_FRAMES || fault->site.kind > RP_AT_ROUTER)
			continue;
		probes = probes_to_confirm(rp_ratio(fault->probes.lost, fault->probes.sent));
		need = &needs[rp_number_of_site(cluster, fault->site)];
		need->fault_rate = rp_ratio(fault->probes.lost, fault->probes.sent);
		want_fresh(need, probes);
		if (!cluster->settings.from_one_host)
			need->small_wanted = probes / 2;
		for (unsigned int i = 0; i < fault->rival_count; i++)
			want_fresh(&needs[rp_number_of_site(cluster, fault->rivals[i])],
				   2 * probes);
	}
}

static bool can_follow_up(const struct rp_check *check, const struct rp_cluster_flow *flow)
{
	if (!flow->sport || !flow->probes.sent || flow->end_turn)
		return false;
	return rp_flow_takes_part(check, flow);
}

static void count_probes(const struct rp_check *check, struct need *needs)
{
	uint32_t sites[RP_FLOW_SITES_MAX];

	for (uint32_t i = 0; i < check->route_count; i++) {
		const struct rp_cluster_flow *flow = &check->cluster->flows.at[i];
		unsigned int count =
			can_follow_up(check, flow) ? rp_sites_of_flow(check, i, sites) : 0;

		for (unsigned int k = 0; k < count; k++) {
			needs[sites[k]].flows++;
			needs[sites[k]].sent += flow->probes.sent;
			needs[sites[k]].fresh += flow->fresh.sent;
			needs[sites[k]].small += flow->small.sent;
		}
	}
}

/* A small shortfall is not worth another pass. */
static double share_of_shortfall(const struct need *need, uint64_t wanted, uint64_t had)
{
	if (4 * had >= 3 * wanted)
		return 0;
	return rp_ratio(wanted - had, need->flows);
}

/* A site with many flows gets a few probes on some of them. */
static uint32_t round_probes(struct rp_check *check, double probes)
{
	if (probes >= PROBES_PER_FLOW_MIN)
		return (uint32_t)fmin(ceil(probes), RP_TRIAL_PROBES_MAX);
	return rp_random_chance(&check->random, probes / PROBES_PER_FLOW_MIN) ? PROBES_PER_FLOW_MIN
									      : 0;
}

static void plan_within_budget(struct rp_check *check, uint32_t index, enum rp_purpose purpose,
			       double wanted)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];
	bool from_one_host = check->cluster->settings.from_one_host;
	uint32_t *spent = &check->nics[flow->from].budget;
	uint32_t probes = round_probes(check, wanted);
	uint32_t bytes = rp_flow_payload_bytes(check, flow);

	if (!probes || *spent + probes > (from_one_host ? ONE_HOST_PROBES : PROBES_PER_NIC))
		return;
	*spent += probes;
	if (purpose == RP_SMALL_PROBES || from_one_host)
		bytes = RP_SMALL_PAYLOAD_BYTES;
	rp_plan_trial(check, index, purpose, bytes, probes);
}

/* Only its own probes can show that a flow crosses a bad link which is not on the map. */
static bool needs_retest(const struct rp_check *check, uint32_t index)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];
	uint32_t retests = flow->fresh.sent / RP_TRIAL_PROBES_MAX;

	if (!flow->probes.lost || flow->probes.lost >= 8)
		return false;
	return retests < RETESTS_MAX && (!retests || flow->fresh.lost);
}

/* A flow that loses nothing on a NIC's bad cable is the control that could clear the cable. */
static bool may_be_spared(const struct rp_cluster_flow *flow, const struct need *need)
{
	double chance = pow(1 - need->fault_rate, flow->probes.sent);

	return !flow->probes.lost && chance > RP_CHANCE_OF_SPARING / 10 && chance < 0.3;
}

/* The steady probes of a watch fill each link's share by themselves. */
static bool tops_up_links(const struct rp_cluster_settings *settings)
{
	return !settings->from_one_host && !settings->is_endless;
}

static void plan_flow(struct rp_check *check, const struct need *needs, uint32_t index)
{
	const struct rp_cluster *cluster = check->cluster;
	uint32_t sites[RP_FLOW_SITES_MAX];
	unsigned int count = rp_sites_of_flow(check, index, sites);
	double fresh = 0, small = 0;
	bool is_explained = false;

	for (unsigned int i = 0; i < count; i++) {
		const struct need *need = &needs[sites[i]];

		if (sites[i] < 2 * cluster->nics.count &&
		    may_be_spared(&cluster->flows.at[index], need))
			fresh = RP_TRIAL_PROBES_MAX;
		is_explained |= need->fault_rate > 0 && !check->routes[index].has_gap;
		fresh = fmax(fresh, share_of_shortfall(need, need->fresh_wanted, need->fresh));
		small = fmax(small, share_of_shortfall(need, need->small_wanted, need->small));
		if (sites[i] < cluster->links.count && tops_up_links(&cluster->settings))
			fresh = fmax(fresh,
				     share_of_shortfall(need, PROBES_PER_LINK_MIN, need->sent));
	}
	if (!is_explained && needs_retest(check, index))
		fresh = RP_TRIAL_PROBES_MAX;
	plan_within_budget(check, index, RP_FRESH_PROBES, fresh);
	plan_within_budget(check, index, RP_SMALL_PROBES, small);
}

void rp_plan_follow_up(struct rp_check *check)
{
	const struct rp_cluster *cluster = check->cluster;
	struct need *needs = rp_check_array(check, cluster->links.count + cluster->routers.count,
					    sizeof(*needs));
	uint64_t start = (uint32_t)rp_random(&check->random);
	bool has_needs = check->suspicions.count || cluster->faults.count ||
			 tops_up_links(&cluster->settings);

	if (!needs)
		return;
	clear_budgets(check);
	set_needs(check, needs);
	if (has_needs)
		count_probes(check, needs);
	for (uint32_t turn = 0; turn < cluster->flows.count; turn++) {
		uint32_t index = flow_in_turn(check, start, turn);
		const struct rp_cluster_flow *flow = &cluster->flows.at[index];

		if ((has_needs || flow->probes.lost) && can_follow_up(check, flow))
			plan_flow(check, needs, index);
	}
	free(needs);
}
