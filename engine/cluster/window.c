/* The outcomes of the recent turns. The counts of the flows are made from them in every turn. */
#include <stdlib.h>

#include "cluster/watch_state.h"

#define TURNS_MIN	45
#define TURNS_MAX	2048
#define REFUSAL_TURNS	3
#define PROBES_PER_FLOW 4 /* a NIC with many flows needs more turns for that */

static size_t turns_wanted(const struct rp_watch *watch)
{
	uint64_t most_flows = 0;

	for (size_t i = 0; i < watch->cluster->nics.count; i++)
		most_flows = rp_max(most_flows, watch->check->nics[i].flows);
	return rp_min(rp_max(PROBES_PER_FLOW * most_flows / rp_steady_probes(watch), TURNS_MIN),
		      TURNS_MAX);
}

static void drop_oldest_turns(struct rp_watch *watch, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		rp_list_free(&watch->window.at[i].outcomes.any);
	watch->window.count -= count;
	memmove(watch->window.at, watch->window.at + count,
		watch->window.count * sizeof(*watch->window.at));
}

void rp_slide_window(struct rp_watch *watch)
{
	struct rp_past_turn *turn;

	drop_oldest_turns(watch, rp_excess(watch->window.count + 1, turns_wanted(watch)));
	turn = rp_check_add(watch->check, &watch->window);
	if (!turn)
		return;
	*turn = (struct rp_past_turn){ watch->turn, watch->now_ns, watch->check->outcomes };
	watch->check->outcomes = (struct rp_outcomes){ 0 };
	watch->measured.outcomes = &turn->outcomes;
}

static void clear_counts(struct rp_check *check)
{
	const struct rp_flow_counts none = { 0 };

	check->live_rails = 0;
	for (size_t i = 0; i < check->cluster->nics.count; i++) {
		check->cluster->nics.at[i].unsent = 0;
		check->nics[i].has_new_refusals = false;
		check->nics[i].has_delivered = false;
		check->nics[i].has_received = false;
	}
	RP_EACH(flow, check->cluster->flows) {
		flow->probes = none;
		flow->fresh = none;
		flow->small = none;
		flow->dscp = none;
		flow->ecn = none;
		flow->largest_arrived = 0;
	}
}

/* It shows that the flow works now. It says nothing of the sizes that passed during the fault. */
static void note_arrival_after_fault(struct rp_check *check, const struct rp_outcome *outcome)
{
	struct rp_cluster_flow *flow = &check->cluster->flows.at[outcome->flow];
	uint16_t largest_in_fault = flow->largest_arrived;

	rp_note_arrival(check, outcome);
	if (rp_flow_has_hole(flow))
		flow->largest_arrived = largest_in_fault;
}

static void count_outcome(struct rp_watch *watch, uint64_t turn, const struct rp_outcome *outcome)
{
	struct rp_check *check = watch->check;
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[outcome->flow];

	if (outcome->unsent && turn + REFUSAL_TURNS > watch->turn)
		check->nics[flow->from].has_new_refusals = true;
	if (turn < flow->first_turn)
		return;
	if (!flow->end_turn || turn < flow->end_turn)
		rp_count_outcome(check, outcome);
	else if (outcome->lost < outcome->sent)
		note_arrival_after_fault(check, outcome);
}

/* Otherwise a link that was down for a moment would give a finding for the whole window. */
static void forget_old_refusals(struct rp_check *check)
{
	for (size_t i = 0; i < check->cluster->nics.count; i++)
		if (!check->nics[i].has_new_refusals)
			check->cluster->nics.at[i].unsent = 0;
}

void rp_count_window(struct rp_watch *watch)
{
	watch->has_forgotten_turns = false;
	clear_counts(watch->check);
	RP_EACH(turn, watch->window)
		RP_EACH(outcome, turn->outcomes)
			count_outcome(watch, turn->number, outcome);
	forget_old_refusals(watch->check);
	rp_sum_up_nics(watch->cluster);
}

static void renumber_flows(struct rp_outcomes *outcomes, const uint32_t *new_places)
{
	size_t kept = 0;

	RP_EACH(outcome, *outcomes) {
		outcome->flow = new_places[outcome->flow];
		if (outcome->flow != RP_NO_INDEX)
			outcomes->at[kept++] = *outcome;
	}
	outcomes->count = kept;
}

void rp_remove_marked_flows(struct rp_watch *watch)
{
	struct rp_cluster *cluster = watch->cluster;
	uint32_t *new_places = rp_check_array(watch->check, cluster->flows.count, sizeof(uint32_t));
	uint32_t kept = 0;

	if (!new_places)
		return;
	for (size_t i = 0; i < cluster->flows.count; i++) {
		new_places[i] = RP_NO_INDEX;
		if (cluster->flows.at[i].from == RP_NO_INDEX)
			continue;
		new_places[i] = kept;
		cluster->flows.at[kept++] = cluster->flows.at[i];
	}
	cluster->flows.count = kept;
	RP_EACH(turn, watch->window)
		renumber_flows(&turn->outcomes, new_places);
	free(new_places);
}

void rp_free_window(struct rp_watch *watch)
{
	drop_oldest_turns(watch, watch->window.count);
	rp_list_free(&watch->window.any);
}
