/* What one trial adds to its flow. */
#include <errno.h>

#include "cluster/state.h"

static uint32_t bits_in(uint64_t mask)
{
	return (uint32_t)__builtin_popcountll(mask);
}

static void add(struct rp_flow_counts *sum, uint32_t sent, uint32_t lost)
{
	sum->sent += sent;
	sum->lost += (uint32_t)rp_min(lost, sent);
}

/* A virtual cable tells the sender when its far end drops a frame, and a full queue drops few. */
static bool is_refused_by_cable(const struct rp_trial_result *result)
{
	return result->unsent && !result->sent && result->error == ENOBUFS;
}

static void count_arrivals(struct rp_check *check, struct rp_cluster_flow *flow,
			   const struct rp_planned_trial *trial, uint32_t arrived)
{
	const struct rp_slot_tally *tally = &trial->tally;

	flow->largest_arrived = (uint16_t)rp_max(flow->largest_arrived, trial->payload_bytes);
	if (!flow->sport)
		return;
	check->live_rails |= UINT64_C(1) << check->cluster->nics.at[flow->from].rail;
	check->live_rails |= UINT64_C(1) << check->cluster->nics.at[flow->to].rail;
	check->nics[flow->from].has_delivered = true;
	check->nics[flow->to].has_received = true;
	if (trial->result.rtt_ns && (!flow->rtt_ns || trial->result.rtt_ns < flow->rtt_ns))
		flow->rtt_ns = trial->result.rtt_ns;
	if (!tally->arrived)
		return;
	add(&flow->dscp, arrived, tally->dscp_changes);
	add(&flow->ecn, arrived, tally->ecn_clearings);
	if (tally->dscp_changes || tally->ecn_clearings)
		flow->arrived_class = tally->arrived_class;
	flow->knows_length = tally->hops <= RP_CLUSTER_HOPS_MAX;
	flow->length = flow->knows_length ? tally->hops : 0;
}

void rp_count_trial(struct rp_check *check, const struct rp_planned_trial *trial)
{
	struct rp_cluster_flow *flow = &check->cluster->flows.at[trial->flow];
	struct rp_cluster_nic *sender = &check->cluster->nics.at[flow->from];
	const struct rp_trial_result *result = &trial->result;
	uint32_t sent = bits_in(result->sent);
	uint32_t arrived = bits_in(result->sent & (result->answered | trial->tally.arrived));

	if (is_refused_by_cable(result)) {
		sent = bits_in(result->unsent);
	} else if (result->unsent && check->step.stage != RP_STAGE_RAILS) {
		sender->unsent += bits_in(result->unsent);
		sender->send_error = (int)result->error;
	}
	if (arrived)
		count_arrivals(check, flow, trial, arrived);
	if (trial->purpose == RP_SMALL_PROBES)
		add(&flow->small, sent, sent - arrived);
	if (trial->purpose == RP_FIRST_PROBES || trial->purpose == RP_FRESH_PROBES)
		add(&flow->probes, sent, sent - arrived);
	if (trial->purpose == RP_FRESH_PROBES)
		add(&flow->fresh, sent, sent - arrived);
}
