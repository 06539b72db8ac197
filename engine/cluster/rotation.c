/*
 * Every few minutes each NIC gets new peers and source ports. The flows of the rotation before stay
 * until the next, so there are always flows whose paths are known.
 */
#include <stdlib.h>

#include "base/random.h"
#include "cluster/watch_state.h"

#define INTERVAL_NS (300 * RP_SECOND)

bool rp_rotation_is_due(const struct rp_watch *watch)
{
	if (!watch->enrolled_ns || watch->has_untraced_flows)
		return false;
	/* Each flow is to have a whole window. */
	if (watch->turn < watch->rotated_turn + watch->window.count)
		return false;
	return watch->now_ns >= watch->rotated_ns + INTERVAL_NS;
}

void rp_set_flows_aside(struct rp_watch *watch)
{
	watch->kept_flows.any = watch->cluster->flows.any;
	watch->cluster->flows.any = (struct rp_list){ 0 };
}

/* A fault keeps its worst flows, or the new ones might miss it. */
static void retire_flows(struct rp_watch *watch)
{
	struct rp_cluster *cluster = watch->cluster;

	RP_EACH(fault, cluster->faults)
		for (unsigned int i = 0; i < fault->sample_count; i++)
			cluster->flows.at[fault->sample[i]].is_recent = true;
	RP_EACH(flow, cluster->flows) {
		if (!flow->is_recent)
			flow->from = RP_NO_INDEX;
		flow->is_recent = false;
	}
	rp_remove_marked_flows(watch);
}

static bool all_rails_meet(const struct rp_cluster *cluster)
{
	for (uint32_t rail = 0; rail < cluster->rails; rail++)
		if (__builtin_popcountll(cluster->rail_reaches[rail]) < (int)cluster->rails)
			return false;
	return true;
}

/* Rails that seemed separate may have been down, as when the hosts boot before the switches. */
void rp_begin_rotation(struct rp_watch *watch)
{
	retire_flows(watch);
	rp_set_flows_aside(watch);
	watch->rotated_ns = watch->now_ns;
	watch->rotated_turn = watch->turn;
	watch->check->retries_rails = true;
	if (watch->cluster->settings.from_one_host)
		rp_plan_listed_rail_probes(watch->check);
	else if (!all_rails_meet(watch->cluster))
		rp_plan_rail_probes(watch->check);
}

/* The planners list flows by peer, and the probes of one turn should go to many peers. */
static void shuffle_flows(struct rp_check *check, size_t first)
{
	struct rp_cluster_flow *flows = check->cluster->flows.at + first;

	for (uint32_t left = (uint32_t)(check->cluster->flows.count - first); left > 1; left--) {
		uint32_t chosen = rp_random_below(&check->random, left);
		struct rp_cluster_flow last = flows[left - 1];

		flows[left - 1] = flows[chosen];
		flows[chosen] = last;
	}
}

/* Of the flows that the planner has made, only those of NICs without recent flows are needed. */
static void add_needed_flows(struct rp_check *check, const struct rp_flows *planned)
{
	struct rp_cluster *cluster = check->cluster;
	bool *has_flows = rp_check_array(check, cluster->nics.count, sizeof(*has_flows));

	if (!has_flows)
		return;
	RP_EACH(flow, cluster->flows) {
		has_flows[flow->from] |= flow->is_recent;
		has_flows[flow->to] |= flow->is_recent;
	}
	RP_EACH(flow, *planned) {
		struct rp_cluster_flow *added = NULL;

		if (!has_flows[flow->from] || !has_flows[flow->to])
			added = rp_check_add(check, &cluster->flows);
		if (added)
			*added = *flow;
	}
	free(has_flows);
}

static void adopt_flows(struct rp_watch *watch, size_t first)
{
	struct rp_cluster *cluster = watch->cluster;

	shuffle_flows(watch->check, first);
	watch->has_untraced_flows = true;
	watch->checks_spraying = true;
	if (watch->check->retries_rails || cluster->flows.count <= 2 * first)
		return;
	rp_ask_for_first_traces(watch);
	watch->rotated_ns = watch->now_ns;
}

void rp_renew_flows(struct rp_watch *watch)
{
	struct rp_cluster *cluster = watch->cluster;
	struct rp_check *check = watch->check;
	size_t kept = watch->kept_flows.count;
	struct rp_flows planned;

	rp_finish_rails(check);
	rp_list_free(&check->trials.any);
	planned.any = cluster->flows.any;
	cluster->flows.any = watch->kept_flows.any;
	watch->kept_flows.any = (struct rp_list){ 0 };
	add_needed_flows(check, &planned);
	rp_list_free(&planned.any);
	if (cluster->flows.count > kept)
		adopt_flows(watch, kept);
	check->retries_rails = false;

	for (size_t i = 0; i < cluster->nics.count; i++)
		check->nics[i].flows = 0;
	RP_EACH(flow, cluster->flows)
		check->nics[flow->from].flows++;
	rp_drop_unused_addresses(check);
	if (cluster->lacked_memory)
		return;
	rp_count_window(watch);
	rp_judge_flows(check);
}
