/*
 * A window mixes the time before a fault with the fault, and the fault with the time after it. So
 * when the loss of a fault changes, its flows forget their earlier probes. When it stops, they
 * leave out the later ones for a few turns, so that even a short fault is placed and reported.
 */
#include <math.h>
#include <stdlib.h>

#include "cluster/changes.h"
#include "cluster/fault_flows.h"

/* In log-likelihood. */
#define EASING_EVIDENCE 5.0
#define FRESH_EVIDENCE	10.0
#define TOTAL_EVIDENCE	40.0

#define LOSSES_MIN	 10 /* of a fault that fresh probes have not shown again */
#define TURNS_AFTER_FALL 7  /* for so long, a short fault stays in the window to be reported */
#define DEAD_PROBES_MIN	 8

static void add_outcome(enum rp_symptom symptom, const struct rp_outcome *outcome,
			struct rp_flow_counts *counts)
{
	uint32_t arrived = outcome->sent - outcome->lost;

	if (symptom == RP_CHANGES_DSCP) {
		counts->sent += arrived;
		counts->lost += (uint32_t)rp_min(outcome->dscp_changes, arrived);
	} else if (symptom == RP_CLEARS_ECN) {
		counts->sent += arrived;
		counts->lost += (uint32_t)rp_min(outcome->ecn_clearings, arrived);
	} else if (rp_is_full_size(outcome)) {
		counts->sent += outcome->sent;
		counts->lost += outcome->lost;
	}
}

static void count_turns(const struct rp_followed_faults *set)
{
	const struct rp_watch *watch = set->watch;

	for (size_t i = 0; i < watch->window.count; i++) {
		const struct rp_past_turn *turn = &watch->window.at[i];

		RP_EACH(outcome, turn->outcomes) {
			uint32_t number = set->fault_of_flow[outcome->flow];

			if (number &&
			    turn->number >= watch->cluster->flows.at[outcome->flow].first_turn)
				add_outcome(set->symptom, outcome,
					    &rp_fault_numbered(set, number)->turns[i]);
		}
	}
}

/* A few probes pass in the turn in which a link dies. Returns the turn after such a one, or 0. */
static size_t start_of_total_loss(const struct rp_flow_counts *turns, size_t count)
{
	struct rp_counts later = { 0 };
	size_t first = 0;

	while (first < count && !turns[first].sent)
		first++;
	for (size_t i = first + 1; i < count; i++)
		rp_counts_add(&later, turns[i]);
	if (later.sent < DEAD_PROBES_MIN || later.lost < later.sent)
		return 0;
	if (turns[first].lost == turns[first].sent)
		return 0;
	for (first++; !turns[first].sent; first++)
		continue;
	return first;
}

static void set_times(const struct rp_watch *watch, const struct rp_followed_fault *followed,
		      size_t first, size_t end)
{
	struct rp_fault_history *history = &followed->fault->history;

	for (size_t i = first; i < end; i++) {
		if (!followed->turns[i].lost)
			continue;
		history->last_ns = watch->window.at[i].at_ns;
		if (!history->first_ns)
			history->first_ns = history->last_ns;
	}
}

static void find_last_change(struct rp_watch *watch, struct rp_followed_fault *followed)
{
	struct rp_fault_history *history = &followed->fault->history;
	size_t count = watch->window.count, first, end = count;
	struct rp_change fall = rp_find_changes(followed->turns, count).fall;
	struct rp_change rise = rp_find_changes(followed->turns + fall.at, count - fall.at).rise;

	*history = (struct rp_fault_history){ 0 };
	history->has_eased = fall.gain > EASING_EVIDENCE && rise.gain < EASING_EVIDENCE;
	history->has_stopped = history->has_eased && fall.gain > RP_CHANGE_EVIDENCE;
	if (history->has_eased)
		end = fall.at;
	first = start_of_total_loss(followed->turns, end);
	rise = rp_find_changes(followed->turns, end).rise;
	if (rise.gain > RP_CHANGE_EVIDENCE)
		first = rise.at;
	history->has_changed = first > 0;
	set_times(watch, followed, first, end);
	if (history->has_stopped && end + TURNS_AFTER_FALL <= count)
		first = end;
	else if (history->has_stopped)
		followed->end_turn = watch->window.at[end].number;
	if (first)
		followed->first_turn = watch->window.at[first].number;
	watch->has_forgotten_turns |= first || followed->end_turn;
}

static bool is_confirmed(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault)
{
	double background = fmax(rp_ratio(cluster->background.lost, cluster->background.sent),
				 RP_BACKGROUND_MIN);

	if (fault->symptom != RP_LOSES_FRAMES || fault->site.kind == RP_EVERYWHERE)
		return true;
	if (rp_evidence_of_loss(fault->fresh, background) > FRESH_EVIDENCE)
		return true;
	return fault->probes.lost >= LOSSES_MIN &&
	       rp_evidence_of_loss(fault->probes, background) > TOTAL_EVIDENCE;
}

static void limit_turns(struct rp_cluster_flow *flow, const struct rp_followed_fault *followed)
{
	if (followed->end_turn)
		flow->end_turn = followed->end_turn;
	if (followed->first_turn <= flow->first_turn)
		return;
	flow->first_turn = followed->first_turn;
	rp_allow_more_traces(flow);
}

static void limit_turns_of_flows(const struct rp_followed_faults *set)
{
	struct rp_cluster *cluster = set->watch->cluster;
	uint32_t numbers[RP_FLOW_SITES_MAX];

	for (uint32_t i = 0; i < set->watch->check->route_count; i++) {
		struct rp_cluster_flow *flow = &cluster->flows.at[i];
		unsigned int count = rp_faults_of_flow(set, i, numbers);

		for (unsigned int k = 0; k < count; k++)
			limit_turns(flow, rp_fault_numbered(set, numbers[k]));
	}
}

static void count_crossings(const struct rp_check *check, const struct rp_cluster_fault *fault,
			    uint8_t *crossings)
{
	uint32_t sites[RP_FLOW_SITES_MAX];

	for (unsigned int i = 0; i < fault->sample_count; i++) {
		unsigned int count = rp_sites_of_flow(check, fault->sample[i], sites);

		for (unsigned int k = 0; k < count; k++)
			crossings[sites[k]]++;
	}
}

/*
 * A new fault may lack a place only because the other flows at its site have not been probed since
 * it began. So the flows that share a site with most of its own forget too.
 */
static void limit_turns_beside(struct rp_watch *watch, const struct rp_followed_fault *followed)
{
	struct rp_cluster *cluster = watch->cluster;
	uint8_t *crossings =
		rp_check_array(watch->check, cluster->links.count + cluster->routers.count, 1);
	uint32_t sites[RP_FLOW_SITES_MAX];

	if (!crossings)
		return;
	count_crossings(watch->check, followed->fault, crossings);
	for (uint32_t i = 0; i < watch->check->route_count; i++) {
		unsigned int count = rp_sites_of_flow(watch->check, i, sites);

		for (unsigned int k = 0; k < count; k++)
			if (2 * crossings[sites[k]] > followed->fault->sample_count)
				limit_turns(&cluster->flows.at[i], followed);
	}
	free(crossings);
}

static void follow(struct rp_followed_faults *set)
{
	rp_assign_flows(set);
	count_turns(set);
	RP_EACH(followed, set->faults) {
		find_last_change(set->watch, followed);
		followed->fault->history.is_confirmed =
			is_confirmed(set->watch->cluster, followed->fault);
	}
	if (set->symptom <= RP_LOSES_LARGE_FRAMES)
		rp_name_episodes(set);
	limit_turns_of_flows(set);
	RP_EACH(followed, set->faults)
		if (followed->fault->site.kind == RP_AT_FLOWS &&
		    (followed->first_turn || followed->end_turn))
			limit_turns_beside(set->watch, followed);
}

static bool has_symptom(const struct rp_cluster *cluster, enum rp_symptom symptom)
{
	RP_EACH(fault, cluster->faults)
		if (fault->symptom == symptom)
			return true;
	return false;
}

static void follow_symptom(struct rp_watch *watch, enum rp_symptom symptom)
{
	struct rp_cluster *cluster = watch->cluster;
	size_t sites = cluster->links.count + cluster->routers.count;
	struct rp_followed_faults set = {
		.watch = watch,
		.symptom = symptom,
		.fault_at_site = rp_check_array(watch->check, sites, sizeof(uint32_t)),
		.fault_of_flow =
			rp_check_array(watch->check, cluster->flows.count, sizeof(uint32_t)),
	};

	RP_EACH(fault, cluster->faults)
		if (fault->symptom == symptom && !cluster->lacked_memory)
			rp_follow_fault(&set, fault);
	if (!cluster->lacked_memory)
		follow(&set);
	RP_EACH(followed, set.faults)
		free(followed->turns);
	rp_list_free(&set.faults.any);
	free(set.fault_at_site);
	free(set.fault_of_flow);
}

void rp_follow_faults(struct rp_watch *watch)
{
	RP_EACH(flow, watch->cluster->flows) {
		flow->end_turn = 0;
		if (flow->probes.sent >= DEAD_PROBES_MIN && !flow->probes.lost)
			flow->episode = 0;
	}
	for (enum rp_symptom symptom = RP_LOSES_FRAMES; symptom <= RP_CLEARS_ECN; symptom++)
		if (has_symptom(watch->cluster, symptom))
			follow_symptom(watch, symptom);
}
