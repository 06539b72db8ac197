/* The probes of one turn: the steady ones, and those for suspects as far as a NIC can afford them.
 */
#include <stdlib.h>

#include "base/random.h"
#include "cluster/watch_state.h"

#define TURN_PROBES_MIN	  32 /* at a low rate, a turn takes longer */
#define TRIAL_PROBES	  4
#define STEADY_TRIALS_MAX 512
#define EXTRA_TRIAL_MAX	  16 /* probes, so that a turn's extra ones reach many flows */
#define EXTRA_TURNS	  30 /* a NIC may be ahead by the steady probes of so many turns */
#define EXTRA_SHARE	  4  /* in the long run, it sends one extra probe for so many steady ones */
#define SIZED_FLOWS_MAX	  2  /* of one NIC in one turn */

uint32_t rp_steady_probes(const struct rp_watch *watch)
{
	return (uint32_t)rp_max(watch->cluster->settings.probes_per_second, TURN_PROBES_MIN);
}

/* CM requests have one size. */
static bool has_sizes(const struct rp_cluster *cluster, const struct rp_cluster_flow *flow)
{
	return !cluster->settings.from_one_host || !flow->sport;
}

static void plan_probes(struct rp_check *check, uint32_t index, enum rp_purpose purpose,
			uint32_t probes)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];
	uint32_t bytes = RP_SMALL_PAYLOAD_BYTES;

	if (purpose != RP_SMALL_PROBES && has_sizes(check->cluster, flow))
		bytes = rp_flow_payload_bytes(check, flow);
	if (probes)
		rp_plan_trial(check, index, purpose, bytes, probes);
}

/* Small and large probes in the same turn tell a dead link from a small MTU. */
static void plan_steady_trial(struct rp_check *check, uint32_t index, uint32_t probes)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];
	uint32_t small = 0;

	if (rp_flow_is_silent(flow) && has_sizes(check->cluster, flow) && !flow->end_turn)
		small = probes / 2;
	plan_probes(check, index, RP_FIRST_PROBES, probes - small);
	plan_probes(check, index, RP_SMALL_PROBES, small);
}

/* With many listed peers, single probes reach each of them soonest. */
static uint32_t probes_per_trial(const struct rp_watch *watch)
{
	uint32_t least = (rp_steady_probes(watch) + STEADY_TRIALS_MAX - 1) / STEADY_TRIALS_MAX;

	if (watch->cluster->settings.from_one_host)
		return least;
	return (uint32_t)rp_max(least, TRIAL_PROBES);
}

struct sender {
	uint32_t flows, visited;
};

/* Each NIC goes on through its flows from where it has stopped in the last turn. */
static void plan_steady(struct rp_watch *watch, struct sender *senders)
{
	struct rp_check *check = watch->check;
	const struct rp_cluster *cluster = watch->cluster;
	uint32_t probes = probes_per_trial(watch);
	uint32_t trials = rp_steady_probes(watch) / probes;

	RP_EACH(flow, cluster->flows)
		senders[flow->from].flows += rp_flow_takes_part(check, flow);
	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];
		struct sender *sender = &senders[flow->from];
		uint32_t place;

		if (!rp_flow_takes_part(check, flow))
			continue;
		place = sender->visited + sender->flows;
		place -= check->nics[flow->from].next_flow % sender->flows;
		sender->visited++;
		for (place %= sender->flows; place < trials; place += sender->flows)
			plan_steady_trial(check, i, probes);
	}
	for (size_t i = 0; i < cluster->nics.count; i++)
		if (senders[i].flows)
			check->nics[i].next_flow =
				(check->nics[i].next_flow + trials) % senders[i].flows;
}

static bool lacks_middle_sizes(const struct rp_cluster_flow *flow)
{
	return flow->small.lost < flow->small.sent &&
	       flow->largest_arrived <= RP_SMALL_PAYLOAD_BYTES;
}

static void plan_sizes(struct rp_check *check, struct sender *senders)
{
	const struct rp_cluster *cluster = check->cluster;

	memset(senders, 0, cluster->nics.count * sizeof(*senders));
	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];

		if (!rp_flow_is_silent(flow) || !has_sizes(cluster, flow) || flow->end_turn)
			continue;
		if (!flow->small.sent) {
			plan_probes(check, i, RP_SMALL_PROBES, TRIAL_PROBES);
			plan_probes(check, i, RP_FRESH_PROBES, TRIAL_PROBES);
		} else if (lacks_middle_sizes(flow) &&
			   senders[flow->from].flows < SIZED_FLOWS_MAX) {
			senders[flow->from].flows++;
			rp_plan_middle_sizes(check, i);
			plan_probes(check, i, RP_FRESH_PROBES, TRIAL_PROBES);
		}
	}
}

/* A fault that has few steady probes would be slow to end. New suspects need the other half. */
static void plan_probes_of_faults(struct rp_watch *watch)
{
	struct rp_check *check = watch->check;
	uint32_t affordable = EXTRA_TURNS * rp_steady_probes(watch) / 2;

	RP_EACH(fault, watch->cluster->faults) {
		uint32_t flow;

		if (!fault->sample_count)
			continue;
		flow = fault->sample[rp_random_below(&check->random, fault->sample_count)];
		if (check->nics[watch->cluster->flows.at[flow].from].extra_probes < affordable)
			plan_probes(check, flow, RP_FRESH_PROBES, TRIAL_PROBES);
	}
}

/* Drops the trials from @first on that their senders cannot afford. */
static void limit_extra_trials(struct rp_watch *watch, size_t first)
{
	struct rp_check *check = watch->check;
	uint32_t steady = rp_steady_probes(watch);
	size_t kept = first;

	for (size_t i = 0; i < watch->cluster->nics.count; i++) {
		struct rp_nic_plan *nic = &check->nics[i];

		nic->extra_probes = (uint32_t)rp_excess(nic->extra_probes, steady / EXTRA_SHARE);
		nic->budget = (uint32_t)rp_min(steady * RP_RAISED_RATE_HALVES / 2 - steady,
					       rp_excess(EXTRA_TURNS * steady, nic->extra_probes));
	}
	for (size_t i = first; i < check->trials.count; i++) {
		struct rp_planned_trial trial = check->trials.at[i];
		struct rp_nic_plan *nic = &check->nics[watch->cluster->flows.at[trial.flow].from];

		trial.probes = (uint8_t)rp_min(trial.probes, EXTRA_TRIAL_MAX);
		if (trial.probes > nic->budget)
			continue;
		nic->budget -= trial.probes;
		nic->extra_probes += trial.probes;
		check->trials.at[kept++] = trial;
	}
	check->trials.count = kept;
}

void rp_plan_turn(struct rp_watch *watch)
{
	struct rp_check *check = watch->check;
	struct rp_cluster *cluster = watch->cluster;
	struct sender *senders = rp_check_array(check, cluster->nics.count, sizeof(*senders));
	size_t steady_trials, flows = cluster->flows.count;

	if (!senders)
		return;
	plan_steady(watch, senders);
	steady_trials = check->trials.count;
	plan_sizes(check, senders);
	free(senders);
	if (flows)
		rp_plan_follow_up(check);
	plan_probes_of_faults(watch);
	if (!watch->has_untraced_flows && !cluster->settings.from_one_host)
		rp_check_coverage(check, true);
	watch->has_untraced_flows |= cluster->flows.count > flows;
	limit_extra_trials(watch, steady_trials);
}
