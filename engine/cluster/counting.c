/* What one trial adds to its flow. */
#include <errno.h>

#include "cluster/state.h"

static uint8_t bits_in(uint64_t mask)
{
	return (uint8_t)__builtin_popcountll(mask);
}

static void add(struct rp_flow_counts *sum, uint32_t sent, uint32_t lost)
{
	sum->sent += sent;
	sum->lost += (uint32_t)rp_min(lost, sent);
}

void rp_note_arrival(struct rp_check *check, const struct rp_outcome *outcome)
{
	struct rp_cluster_flow *flow = &check->cluster->flows.at[outcome->flow];

	flow->largest_arrived = (uint16_t)rp_max(flow->largest_arrived, outcome->payload_bytes);
	flow->was_traced_while_silent = false;
	if (!flow->sport)
		return;
	check->live_rails |= rp_rail_bit(&check->cluster->nics.at[flow->from]);
	check->live_rails |= rp_rail_bit(&check->cluster->nics.at[flow->to]);
	check->nics[flow->from].has_delivered = true;
	check->nics[flow->to].has_received = true;
}

static void count_arrivals(struct rp_check *check, struct rp_cluster_flow *flow,
			   const struct rp_outcome *outcome)
{
	uint32_t arrived = outcome->sent - outcome->lost;

	rp_note_arrival(check, outcome);
	/* Only a task can tell how a probe has arrived. */
	if (check->cluster->settings.from_one_host)
		return;
	add(&flow->dscp, arrived, outcome->dscp_changes);
	add(&flow->ecn, arrived, outcome->ecn_clearings);
}

void rp_count_outcome(struct rp_check *check, const struct rp_outcome *outcome)
{
	struct rp_cluster_flow *flow = &check->cluster->flows.at[outcome->flow];

	if (outcome->unsent)
		check->cluster->nics.at[flow->from].unsent += outcome->unsent;
	if (outcome->lost < outcome->sent)
		count_arrivals(check, flow, outcome);
	if (outcome->purpose == RP_SMALL_PROBES)
		add(&flow->small, outcome->sent, outcome->lost);
	if (rp_is_full_size(outcome))
		add(&flow->probes, outcome->sent, outcome->lost);
	if (outcome->purpose == RP_FRESH_PROBES)
		add(&flow->fresh, outcome->sent, outcome->lost);
}

/* A virtual cable tells the sender when its far end drops a frame, and a full queue drops few. */
static bool is_refused_by_cable(const struct rp_trial_result *result)
{
	return result->unsent && !result->sent && result->error == ENOBUFS;
}

static struct rp_outcome outcome_of(const struct rp_check *check,
				    const struct rp_planned_trial *trial)
{
	const struct rp_trial_result *result = &trial->result;
	struct rp_outcome outcome = {
		.flow = trial->flow,
		.rtt_ns = result->rtt_ns,
		.payload_bytes = trial->payload_bytes,
		.purpose = (uint8_t)trial->purpose,
		.sent = bits_in(result->sent),
		.lost = bits_in(result->sent & ~(result->answered | trial->tally.arrived)),
		.dscp_changes = trial->tally.dscp_changes,
		.ecn_clearings = trial->tally.ecn_clearings,
	};

	if (is_refused_by_cable(result)) {
		outcome.sent = bits_in(result->unsent);
		outcome.lost = outcome.sent;
	} else if (check->step.stage != RP_STAGE_RAILS) {
		outcome.unsent = bits_in(result->unsent);
	}
	return outcome;
}

static void learn_from_arrivals(struct rp_cluster_flow *flow, const struct rp_planned_trial *trial)
{
	const struct rp_slot_tally *tally = &trial->tally;

	if (trial->result.rtt_ns && (!flow->rtt_ns || trial->result.rtt_ns < flow->rtt_ns))
		flow->rtt_ns = trial->result.rtt_ns;
	if (!tally->arrived)
		return;
	if (tally->dscp_changes || tally->ecn_clearings)
		flow->arrived_class = tally->arrived_class;
	flow->knows_length = tally->hops <= RP_CLUSTER_HOPS_MAX;
	flow->length = flow->knows_length ? tally->hops : 0;
}

void rp_count_trial(struct rp_check *check, const struct rp_planned_trial *trial)
{
	struct rp_cluster_flow *flow = &check->cluster->flows.at[trial->flow];
	struct rp_outcome outcome = outcome_of(check, trial);
	struct rp_outcome *kept;

	if (outcome.unsent)
		check->cluster->nics.at[flow->from].send_error = (int)trial->result.error;
	if (outcome.lost < outcome.sent && flow->sport)
		learn_from_arrivals(flow, trial);
	rp_count_outcome(check, &outcome);
	if (!check->cluster->settings.is_endless || check->step.stage == RP_STAGE_RAILS)
		return;
	kept = rp_check_add(check, &check->outcomes);
	if (kept)
		*kept = outcome;
}

void rp_sum_up_nics(struct rp_cluster *cluster)
{
	RP_EACH(nic, cluster->nics) {
		nic->out = (struct rp_counts){ 0 };
		nic->in = (struct rp_counts){ 0 };
	}
	RP_EACH(flow, cluster->flows) {
		rp_counts_add(&cluster->nics.at[flow->from].out, flow->probes);
		rp_counts_add(&cluster->nics.at[flow->to].in, flow->probes);
	}
}
