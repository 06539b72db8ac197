/* A flow to a listed peer is probed seldom, so its good past could hide a fault for minutes. */
#include <stdlib.h>

#include "cluster/changes.h"
#include "cluster/watch_state.h"

#define WIDE_RISE     0.02
#define PEER_LOSS_MAX 0.1

static struct rp_flow_counts steady_counts(const struct rp_past_turn *turn,
					   const struct rp_cluster *cluster)
{
	struct rp_flow_counts counts = { 0 };

	RP_EACH(outcome, turn->outcomes) {
		if (outcome->purpose != RP_FIRST_PROBES || !cluster->flows.at[outcome->flow].sport)
			continue;
		counts.sent += outcome->sent;
		counts.lost += outcome->lost;
	}
	return counts;
}

static double loss_within(const struct rp_flow_counts *turns, size_t first, size_t end)
{
	struct rp_counts sum = { 0 };

	for (size_t i = first; i < end; i++)
		rp_counts_add(&sum, turns[i]);
	return rp_ratio(sum.lost, sum.sent);
}

/* The few flows that have met a wide loss must not be held against the good past of the others. */
static void forget_before_wide_loss(struct rp_watch *watch)
{
	size_t count = watch->window.count;
	struct rp_flow_counts *turns;
	struct rp_change rise;

	turns = rp_check_array(watch->check, count, sizeof(*turns));
	if (!turns)
		return;
	for (size_t i = 0; i < count; i++)
		if (watch->window.at[i].number >= watch->wide_loss_turn)
			turns[i] = steady_counts(&watch->window.at[i], watch->cluster);
	rise = rp_find_changes(turns, count).rise;
	if (rise.gain > RP_CHANGE_EVIDENCE &&
	    loss_within(turns, rise.at, count) > loss_within(turns, 0, rise.at) + WIDE_RISE) {
		watch->wide_loss_turn = watch->window.at[rise.at].number;
		RP_EACH(flow, watch->cluster->flows)
			flow->first_turn = rp_max(flow->first_turn, watch->wide_loss_turn);
	}
	free(turns);
}

/* Where many requests are lost too, chance would soon lose a whole run of large echoes. */
static bool answers_well(const struct rp_cluster *cluster, const struct rp_cluster_flow *echoes)
{
	struct rp_counts in = cluster->nics.at[echoes->to].in;

	if (rp_ratio(cluster->background.lost, cluster->background.sent) > WIDE_RISE)
		return false;
	return rp_ratio(rp_excess(in.lost, echoes->probes.lost), in.sent) < PEER_LOSS_MAX;
}

/* Only a flow that has lost all its large echoes is tried with small ones. */
static void forget_before_lost_echoes(struct rp_watch *watch)
{
	RP_EACH(outcome, *watch->measured.outcomes) {
		struct rp_cluster_flow *flow = &watch->cluster->flows.at[outcome->flow];

		if (flow->sport || !rp_is_full_size(outcome) || rp_flow_is_silent(flow))
			continue;
		if (outcome->sent && outcome->lost == outcome->sent &&
		    answers_well(watch->cluster, flow))
			flow->first_turn = watch->turn;
	}
}

void rp_follow_listed_flows(struct rp_watch *watch)
{
	if (!watch->cluster->settings.from_one_host)
		return;
	forget_before_wide_loss(watch);
	forget_before_lost_echoes(watch);
}
