/*
 * Every few minutes each NIC gets new peers and source ports. The flows of the rotation before stay
 * until the next, so there are always flows whose paths are known.
 */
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

void rp_adopt_flows(struct rp_watch *watch, size_t first)
{
	struct rp_check *check = watch->check;

	rp_list_free(&check->trials.any);
	if (first < watch->cluster->flows.count) {
		shuffle_flows(check, first);
		watch->has_untraced_flows = true;
		watch->checks_spraying = true;
	}
	for (size_t i = 0; i < watch->cluster->nics.count; i++)
		check->nics[i].flows = 0;
	RP_EACH(flow, watch->cluster->flows)
		check->nics[flow->from].flows++;
	rp_drop_unused_addresses(check);
	if (watch->cluster->lacked_memory)
		return;
	rp_count_window(watch);
	rp_judge_flows(check);
}

/* The same peers again, with new source ports. */
static void repeat_listed_flows(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	size_t count = cluster->flows.count;

	for (size_t i = 0; i < count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];

		if (flow->is_recent && flow->sport)
			rp_add_flow(check, flow->from, flow->to);
	}
}

/* A fault keeps its worst flows, or the next rotation might miss it. Echoes have only one path. */
static void retire_flows(struct rp_watch *watch, size_t old_count)
{
	struct rp_cluster *cluster = watch->cluster;

	RP_EACH(fault, cluster->faults)
		for (unsigned int i = 0; i < fault->sample_count; i++)
			cluster->flows.at[fault->sample[i]].is_recent = true;
	for (size_t i = 0; i < old_count; i++) {
		struct rp_cluster_flow *flow = &cluster->flows.at[i];

		if (!flow->sport)
			continue;
		if (!flow->is_recent)
			flow->from = RP_NO_INDEX;
		flow->is_recent = false;
	}
	rp_remove_marked_flows(watch);
}

void rp_rotate_flows(struct rp_watch *watch)
{
	struct rp_cluster *cluster = watch->cluster;
	size_t old_count = cluster->flows.count, added;

	if (cluster->settings.from_one_host)
		repeat_listed_flows(watch->check);
	else
		rp_plan_flows(watch->check);
	added = cluster->flows.count - old_count;
	retire_flows(watch, old_count);
	watch->rotated_ns = watch->now_ns;
	watch->rotated_turn = watch->turn;
	rp_adopt_flows(watch, cluster->flows.count - added);
}
