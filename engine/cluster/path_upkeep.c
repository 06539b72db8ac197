/*
 * No probes are sent while flows are traced, so a watch traces little at a time: new flows, a few
 * old ones in case the routes have changed, and at times the lossy flows of a fault.
 */
#include <stdlib.h>

#include "base/random.h"
#include "cluster/watch_state.h"

#define SHORT_NS	    (300 * RP_MS)
#define LONG_NS		    (6 * RP_SECOND) /* so that a hop can count as silent */
#define SHORT_FLOWS_PER_NIC 2
#define FIRST_FLOWS_PER_NIC 32
#define LOSSY_FLOWS_PER_NIC 3	/* a dead one takes about 30 hop probes */
#define FIRST_PROBES	    128 /* of a NIC, after which each of its new flows has had some */

/* All in turns. */
#define LONG_INTERVAL	 12
#define REPEAT_INTERVAL	 4
#define REROUTE_INTERVAL 16
#define OVERDUE_AFTER	 36
#define UNPLACED_WAIT	 3
#define PLACED_WAIT	 6

void rp_allow_more_traces(struct rp_cluster_flow *flow)
{
	flow->traces = (uint8_t)rp_min(flow->traces, 1);
	flow->trace_has_ended &= flow->was_traced_while_silent;
	flow->is_traced_at_full_size = false;
	flow->full_size_hops = 0;
}

void rp_ask_for_first_traces(struct rp_watch *watch)
{
	uint32_t steady = rp_steady_probes(watch);

	watch->first_traces_turn = watch->turn + (FIRST_PROBES + steady - 1) / steady;
	watch->has_untraced_flows = true;
}

/* A new fault needs probes more than traces, but a stream of new ones must not keep traces off. */
static bool faults_need_traces(const struct rp_watch *watch)
{
	uint64_t wait = PLACED_WAIT, since_last = watch->turn - watch->long_trace_turn;

	if (rp_has_unplaced_fault(watch->cluster))
		wait = UNPLACED_WAIT;
	else if (since_last < OVERDUE_AFTER)
		return false;
	if (watch->turns_with_faults < wait ||
	    (watch->long_trace_turn && since_last < LONG_INTERVAL))
		return false;
	if (watch->turns_with_faults >= OVERDUE_AFTER && since_last >= OVERDUE_AFTER)
		return true;
	return watch->turn + 1 >= watch->new_fault_turn + wait;
}

/* Only the first pass of a check asks whether frames are sprayed. */
static bool plan_traces(struct rp_watch *watch, enum rp_trace_choice choice, uint32_t flows_per_nic)
{
	watch->check->step.pass = !watch->checks_spraying;
	if (!rp_plan_traces(watch->check, choice, flows_per_nic))
		return false;
	watch->checks_spraying &= choice == RP_TRACE_LOSSY;
	return true;
}

static bool plan_long_traces(struct rp_watch *watch)
{
	if (watch->first_traces_turn && watch->turn >= watch->first_traces_turn) {
		watch->first_traces_turn = 0;
		return plan_traces(watch, RP_TRACE_PASSING, FIRST_FLOWS_PER_NIC);
	}
	if (!faults_need_traces(watch) || !plan_traces(watch, RP_TRACE_LOSSY, LOSSY_FLOWS_PER_NIC))
		return false;
	watch->long_trace_turn = watch->turn;
	return true;
}

static uint8_t known_hops(const struct rp_cluster_flow *flow)
{
	uint8_t hops = 0;

	for (unsigned int i = 0; i < RP_CLUSTER_HOPS_MAX; i++)
		if (flow->hops[i])
			hops |= 1u << i;
	return hops;
}

struct choice {
	uint32_t flow;
	uint64_t score;
};

/* One flow of each NIC by chance. The path of one that has met a fault matters most. */
static void choose_repeats(struct rp_check *check, struct choice *choices)
{
	for (uint32_t i = 0; i < check->cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &check->cluster->flows.at[i];
		uint64_t score;

		if (!known_hops(flow) || !rp_nic_takes_part(check, flow->from))
			continue;
		score = 1 + (uint64_t)rp_random_below(&check->random, UINT32_MAX);
		if (flow->episode && check->cluster->faults.count)
			score *= 4;
		if (score > choices[flow->from].score)
			choices[flow->from] = (struct choice){ i, score };
	}
}

/* A link that has gone down is taken out of the routes, and only the old paths can name it. */
static bool has_past_fault(const struct rp_cluster *cluster)
{
	RP_EACH(fault, cluster->faults)
		if (fault->history.has_eased)
			return true;
	return false;
}

static bool plan_repeats(struct rp_watch *watch)
{
	struct rp_check *check = watch->check;
	const struct rp_cluster *cluster = watch->cluster;
	struct choice *choices;

	if (cluster->is_sprayed || has_past_fault(cluster))
		return false;
	if (watch->turn < watch->repeat_turn + REPEAT_INTERVAL &&
	    watch->turn != watch->new_fault_turn + 1)
		return false;
	watch->repeat_turn = watch->turn;
	choices = rp_check_array(check, cluster->nics.count, sizeof(*choices));
	if (!choices)
		return false;
	choose_repeats(check, choices);
	check->traces.count = 0;
	for (size_t i = 0; i < cluster->nics.count; i++) {
		struct rp_planned_trace *trace =
			choices[i].score ? rp_check_add(check, &check->traces) : NULL;

		if (!trace)
			continue;
		trace->flow = choices[i].flow;
		trace->wanted_hops = known_hops(&cluster->flows.at[trace->flow]);
		trace->is_repeat = true;
	}
	free(choices);
	if (check->traces.count)
		rp_index_traces(check);
	return check->traces.count;
}

static bool plan_short_traces(struct rp_watch *watch)
{
	if (watch->first_traces_turn)
		return false;
	if (plan_repeats(watch))
		return true;
	watch->has_untraced_flows = plan_traces(watch, RP_TRACE_PASSING, SHORT_FLOWS_PER_NIC);
	return watch->has_untraced_flows;
}

bool rp_plan_path_upkeep(struct rp_watch *watch)
{
	watch->turns_with_faults++;
	if (!watch->cluster->faults.count)
		watch->turns_with_faults = 0;
	if (watch->has_forgotten_turns)
		rp_count_window(watch);
	if (plan_long_traces(watch))
		watch->check->step.limit_ns = LONG_NS;
	else if (plan_short_traces(watch))
		watch->check->step.limit_ns = SHORT_NS;
	else
		return false;
	return true;
}

static void forget_path(struct rp_watch *watch, struct rp_cluster_flow *flow)
{
	rp_allow_more_traces(flow);
	memset(flow->hops, 0, sizeof(flow->hops));
	flow->traces = 0;
	flow->moved_hop = 0;
	flow->first_turn = watch->turn + 1;
	watch->has_untraced_flows = true;
}

/* The router that has sent the flow another way; or RP_NO_INDEX. */
static uint32_t router_before_move(const struct rp_check *check, uint32_t index)
{
	const struct rp_route_links *route = &check->routes[index];
	unsigned int hop = check->cluster->flows.at[index].moved_hop;

	for (unsigned int i = 0; i < route->count; i++)
		if (route->hops[i] == hop)
			return check->cluster->links.at[route->at[i]].from.router;
	return RP_NO_INDEX;
}

static bool leaves_one_of(const struct rp_check *check, uint32_t index, const bool *is_chosen)
{
	const struct rp_route_links *route = &check->routes[index];

	for (unsigned int i = 0; i < route->count; i++) {
		uint32_t router = check->cluster->links.at[route->at[i]].from.router;

		if (router != RP_NO_INDEX && is_chosen[router])
			return true;
	}
	return false;
}

/* A flow that is still failing still crosses its dead link, and no trace could show that again. */
static void forget_paths_through(struct rp_watch *watch, const bool *has_changed)
{
	size_t forgotten = 0;

	for (uint32_t i = 0; i < watch->check->route_count; i++) {
		struct rp_cluster_flow *flow = &watch->cluster->flows.at[i];

		if (rp_flow_is_failing(flow) || !leaves_one_of(watch->check, i, has_changed))
			continue;
		forget_path(watch, flow);
		forgotten++;
	}
	watch->reroute_turn = watch->turn;
	if (forgotten)
		rp_ask_for_first_traces(watch);
}

void rp_forget_moved_paths(struct rp_watch *watch)
{
	struct rp_check *check = watch->check;
	bool *has_changed = rp_check_array(check, watch->cluster->routers.count, sizeof(bool));
	bool has_moves = false;

	if (!has_changed)
		return;
	RP_EACH(trace, check->traces) {
		struct rp_cluster_flow *flow = &watch->cluster->flows.at[trace->flow];
		uint32_t router;

		if (!flow->moved_hop)
			continue;
		router = router_before_move(check, trace->flow);
		if (router != RP_NO_INDEX)
			has_changed[router] = true;
		if (flow->moved_hop == 1)
			check->nics[flow->from].first_hop = 0;
		has_moves = true;
		forget_path(watch, flow);
	}
	if (has_moves && watch->turn >= watch->reroute_turn + REROUTE_INTERVAL)
		forget_paths_through(watch, has_changed);
	free(has_changed);
}
