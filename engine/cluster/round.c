/* A round: the senders say which probes have left, and the receivers which have arrived. */
#include <stdlib.h>

#include "cluster/state.h"

#define TRIALS_PER_NIC (RP_ORDER_ITEMS_MAX / RP_TASK_NICS_MAX)
#define SLOTS_PER_NIC  TRIALS_PER_NIC /* each may give a tally */
#define TRIES_MAX      3
#define SLACK_NS       (5 * RP_SECOND)

/* Peers without a task may have to be asked one at a time, and a lost request is waited for. */
#define LISTED_PEERS_SLACK_NS (20 * RP_SECOND)

static_assert(SLOTS_PER_NIC <= RP_SLOTS_MAX, "a task must have room for every slot");

void rp_plan_trial(struct rp_check *check, uint32_t flow, enum rp_purpose purpose,
		   uint32_t payload_bytes, uint32_t probes)
{
	struct rp_planned_trial *trial;

	if (flow == RP_NO_INDEX)
		return;
	trial = rp_check_add(check, &check->trials);
	if (!trial)
		return;
	trial->flow = flow;
	trial->purpose = purpose;
	trial->payload_bytes = (uint16_t)payload_bytes;
	trial->probes = (uint8_t)rp_min(probes, RP_TRIAL_PROBES_MAX);
}

static struct rp_cluster_flow *flow_of(const struct rp_check *check,
				       const struct rp_planned_trial *trial)
{
	return &check->cluster->flows.at[trial->flow];
}

static void drop_trials_of_lost_tasks(struct rp_check *check)
{
	size_t kept = 0;

	RP_EACH(trial, check->trials)
		if (rp_flow_takes_part(check, flow_of(check, trial)))
			check->trials.at[kept++] = *trial;
	check->trials.count = kept;
}

/* Returns the most probes that one NIC has to send. */
static uint32_t choose_trials(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint32_t *trials_of = rp_check_array(check, cluster->nics.count, sizeof(*trials_of));
	uint32_t most = 0;

	if (!trials_of)
		return 0;
	check->step.items = 0;
	RP_EACH(trial, check->trials) {
		const struct rp_cluster_flow *flow = flow_of(check, trial);
		struct rp_nic_plan *sender = &check->nics[flow->from];
		struct rp_nic_plan *receiver = &check->nics[flow->to];

		trial->is_in_round =
			trials_of[flow->from] < TRIALS_PER_NIC && receiver->slots < SLOTS_PER_NIC;
		if (!trial->is_in_round)
			continue;
		trials_of[flow->from]++;
		trial->slot = receiver->slots++;
		trial->tries++;
		trial->has_result = false;
		trial->tally = (struct rp_slot_tally){ 0 };
		sender->budget += trial->probes;
		most = (uint32_t)rp_max(most, sender->budget);
		check->step.items += trial->probes;
	}
	free(trials_of);
	return most;
}

static int by_round_and_sender(const void *a, const void *b, void *check)
{
	const struct rp_planned_trial *first = a, *second = b;
	uint32_t first_nic = flow_of(check, first)->from, second_nic = flow_of(check, second)->from;

	if (first->is_in_round != second->is_in_round)
		return second->is_in_round - first->is_in_round;
	return (first_nic > second_nic) - (first_nic < second_nic);
}

static bool index_trials(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint32_t count = 0;

	for (size_t i = 0; i < cluster->nics.count; i++) {
		check->nics[i].first_slot = count;
		count += check->nics[i].slots;
	}
	free(check->trial_of_slot);
	check->trial_of_slot = rp_check_array(check, count, sizeof(uint32_t));
	if (!check->trial_of_slot)
		return false;
	memset(check->first_item, 0, (cluster->hosts.count + 1) * sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++) {
		const struct rp_planned_trial *trial = &check->trials.at[i];
		const struct rp_cluster_flow *flow = flow_of(check, trial);

		check->trial_of_slot[check->nics[flow->to].first_slot + trial->slot] = i;
		check->first_item[cluster->nics.at[flow->from].host + 1]++;
	}
	for (size_t host = 0; host < cluster->hosts.count; host++)
		check->first_item[host + 1] += check->first_item[host];
	return true;
}

bool rp_begin_round(struct rp_check *check)
{
	const struct rp_cluster_settings *settings = &check->cluster->settings;
	uint32_t most_probes;

	drop_trials_of_lost_tasks(check);
	if (!check->trials.count || check->cluster->lacked_memory)
		return false;
	for (size_t i = 0; i < check->cluster->nics.count; i++) {
		check->nics[i].budget = 0;
		check->nics[i].slots = 0;
		check->nics[i].has_collected = false;
		check->nics[i].has_overrun = false;
	}
	most_probes = choose_trials(check);
	if (!most_probes)
		return false;
	qsort_r(check->trials.at, check->trials.count, sizeof(*check->trials.at),
		by_round_and_sender, check);
	check->round = check->round % UINT32_MAX + 1;
	check->step.limit_ns = 2 * RP_SECOND * most_probes / settings->probes_per_second;
	check->step.limit_ns += settings->from_one_host ? LISTED_PEERS_SLACK_NS : SLACK_NS;
	return index_trials(check);
}

void rp_order_trials(struct rp_check *check, uint32_t host, struct rp_order *order)
{
	for (uint32_t i = check->first_item[host]; i < check->first_item[host + 1]; i++) {
		const struct rp_planned_trial *planned = &check->trials.at[i];
		struct rp_trial *trial = rp_check_add(check, &order->trials);

		if (!trial)
			return;
		trial->flow = rp_flow_key_of(check, flow_of(check, planned));
		trial->slot = planned->slot;
		trial->payload_bytes = planned->payload_bytes;
		trial->probes = planned->probes;
	}
}

bool rp_take_trials(struct rp_check *check, uint32_t host, const struct rp_reply *reply)
{
	uint32_t first = check->first_item[host];

	if (reply->trials.count != check->first_item[host + 1] - first)
		return false;
	for (size_t i = 0; i < reply->trials.count; i++) {
		check->trials.at[first + i].result = reply->trials.at[i];
		check->trials.at[first + i].has_result = true;
	}
	return true;
}

static bool tallies_fit(const struct rp_check *check, uint32_t host, const struct rp_reply *reply)
{
	RP_EACH(state, reply->nics)
		if (rp_nic_of_host(check, host, state->nic) == RP_NO_INDEX)
			return false;
	RP_EACH(tally, reply->tallies) {
		uint32_t nic = rp_nic_of_host(check, host, tally->nic);

		if (nic == RP_NO_INDEX || tally->slot >= check->nics[nic].slots)
			return false;
	}
	return true;
}

bool rp_take_tallies(struct rp_check *check, uint32_t host, const struct rp_reply *reply)
{
	if (!tallies_fit(check, host, reply))
		return false;
	RP_EACH(state, reply->nics) {
		struct rp_nic_plan *plan = &check->nics[rp_nic_of_host(check, host, state->nic)];

		plan->has_collected = true;
		plan->has_overrun = state->has_overrun;
	}
	RP_EACH(tally, reply->tallies) {
		const struct rp_nic_plan *plan =
			&check->nics[rp_nic_of_host(check, host, tally->nic)];

		check->trials.at[check->trial_of_slot[plan->first_slot + tally->slot]].tally =
			*tally;
	}
	return true;
}

/* The NIC that counts the arrivals: the receiver, or the sender if it counts answers. */
static uint32_t counter_of(const struct rp_check *check, const struct rp_planned_trial *trial)
{
	const struct rp_cluster_flow *flow = flow_of(check, trial);

	return check->cluster->settings.from_one_host ? flow->from : flow->to;
}

static void count_overruns(struct rp_check *check)
{
	for (size_t i = 0; i < check->cluster->nics.count; i++) {
		const struct rp_nic_plan *plan = &check->nics[i];
		bool has_counted =
			check->cluster->settings.from_one_host ? plan->budget : plan->slots;

		if (!plan->has_collected || !has_counted)
			continue;
		check->cluster->nics.at[i].rounds++;
		check->cluster->nics.at[i].overrun_rounds += plan->has_overrun;
	}
}

/* True if it is done with. Otherwise a busy host has spoilt it, and it is sent again. */
static bool settle_trial(struct rp_check *check, const struct rp_planned_trial *trial)
{
	const struct rp_nic_plan *counter = &check->nics[counter_of(check, trial)];
	uint64_t tried = trial->result.sent | trial->result.unsent;

	if (!trial->has_result || !counter->has_collected)
		return true;
	if (!counter->has_overrun)
		rp_count_trial(check, trial);
	if (trial->tries == TRIES_MAX)
		return true;
	/* A port that another program has was not tried at all, and stays so. */
	return !counter->has_overrun &&
	       (!tried || 2 * __builtin_popcountll(tried) >= trial->probes);
}

void rp_end_round(struct rp_check *check)
{
	size_t kept = 0;

	count_overruns(check);
	RP_EACH(trial, check->trials)
		if (!trial->is_in_round || !settle_trial(check, trial))
			check->trials.at[kept++] = *trial;
	check->trials.count = kept;
}
