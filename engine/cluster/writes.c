/*
 * Pairs the NICs for one WRITE each way. A pair takes two paths that have passed their probes, and
 * a NIC whose WRITE has failed gets another partner. So a failure that stays is the NIC's own.
 */
#include <bsd/string.h>
#include <stdlib.h>

#include "cluster/state.h"

#define ROUNDS_MAX   5
#define FAILURES_MAX 3
#define LOSS_MAX     0.1 /* that the resends of a QP can make up for */
#define FLOWS_KEPT   16

/* The flows of one NIC that a QP could take. */
struct good_flows {
	uint32_t at[FLOWS_KEPT];
	uint32_t count;
};

static bool can_write(const struct rp_check *check, uint32_t nic)
{
	const struct rp_cluster_nic *it = &check->cluster->nics.at[nic];

	return it->is.device[0] && it->qpn && rp_nic_takes_part(check, nic);
}

static bool is_proven(const struct rp_cluster_nic *nic)
{
	return nic->write_from == RP_WRITE_WORKS && nic->write_to == RP_WRITE_WORKS;
}

static void find_good_flows(const struct rp_check *check, struct good_flows *good)
{
	const struct rp_cluster *cluster = check->cluster;

	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];
		struct good_flows *own = &good[flow->from];

		if (!can_write(check, flow->from) || !can_write(check, flow->to))
			continue;
		if (cluster->nics.at[flow->from].rail != cluster->nics.at[flow->to].rail)
			continue;
		if (!flow->probes.sent || flow->probes.lost > LOSS_MAX * flow->probes.sent)
			continue;
		if (own->count < FLOWS_KEPT)
			own->at[own->count++] = i;
	}
}

static uint32_t flow_to(const struct rp_check *check, const struct good_flows *good, uint32_t nic)
{
	for (uint32_t i = 0; i < good->count; i++) {
		uint32_t flow = good->at[(i + check->write_rounds) % good->count];

		if (check->cluster->flows.at[flow].to == nic)
			return flow;
	}
	return RP_NO_INDEX;
}

/* After a failure, the best partner is a new one that is known to work. */
static int worth_as_partner(const struct rp_check *check, uint32_t nic, uint32_t partner)
{
	const struct rp_write_plan *own = &check->nics[nic].write;
	bool works = is_proven(&check->cluster->nics.at[partner]);

	if (!own->failures)
		return 1 + !works + !check->nics[partner].write.failures;
	return 1 + 2 * (partner != own->last_partner) + works;
}

static void pair(struct rp_check *check, const struct good_flows *good, uint32_t nic)
{
	uint32_t partner = RP_NO_INDEX;
	int best = 0;

	for (uint32_t i = 0; i < good[nic].count; i++) {
		uint32_t flow = good[nic].at[(i + check->write_rounds) % good[nic].count];
		uint32_t other = check->cluster->flows.at[flow].to;

		if (check->nics[other].write.partner != RP_NO_INDEX)
			continue;
		if (flow_to(check, &good[other], nic) == RP_NO_INDEX)
			continue;
		if (worth_as_partner(check, nic, other) > best) {
			best = worth_as_partner(check, nic, other);
			partner = other;
		}
	}
	if (partner == RP_NO_INDEX)
		return;
	check->nics[nic].write.partner = partner;
	check->nics[nic].write.flow = flow_to(check, &good[nic], partner);
	check->nics[partner].write.partner = nic;
	check->nics[partner].write.flow = flow_to(check, &good[partner], nic);
	check->step.items += 2;
}

/* A WRITE that has failed because its partner's task has died says nothing. */
static void close_last_round(struct rp_check *check, uint32_t nic)
{
	struct rp_cluster_nic *it = &check->cluster->nics.at[nic];
	struct rp_write_plan *plan = &check->nics[nic].write;
	bool had_partner = check->write_rounds && plan->partner != RP_NO_INDEX;

	if (had_partner && can_write(check, plan->partner) && can_write(check, nic)) {
		it->write_partners += !it->write_partners || plan->partner != plan->last_partner;
		plan->failures += !is_proven(it);
		plan->last_partner = plan->partner;
	} else if (had_partner) {
		it->write_from = plan->from_before;
		it->write_to = plan->to_before;
	}
	plan->from_before = it->write_from;
	plan->to_before = it->write_to;
	plan->partner = RP_NO_INDEX;
	plan->passed = RP_ORDER_OPEN;
}

bool rp_plan_writes(struct rp_check *check)
{
	uint32_t count = (uint32_t)check->cluster->nics.count;
	struct good_flows *good;

	for (uint32_t nic = 0; nic < count; nic++)
		close_last_round(check, nic);
	if (check->write_rounds == ROUNDS_MAX)
		return false;
	good = rp_check_array(check, count, sizeof(*good));
	if (!good)
		return false;
	find_good_flows(check, good);
	check->step.items = 0;
	for (uint32_t nic = 0; nic < count; nic++) {
		const struct rp_write_plan *plan = &check->nics[nic].write;

		if (plan->partner == RP_NO_INDEX && plan->failures < FAILURES_MAX &&
		    !is_proven(&check->cluster->nics.at[nic]))
			pair(check, good, nic);
	}
	free(good);
	check->write_rounds++;
	return check->step.items;
}

/* A NIC goes on only while both ends have come through the step before. */
static bool has_order(const struct rp_check *check, uint32_t nic)
{
	const struct rp_write_plan *plan = &check->nics[nic].write;
	enum rp_order_kind before = check->step.kind - 1;

	if (plan->partner == RP_NO_INDEX)
		return false;
	if (check->step.kind == RP_ORDER_MAKE_QP)
		return true;
	return plan->passed >= before && check->nics[plan->partner].write.passed >= before;
}

void rp_order_writes(struct rp_check *check, uint32_t host, struct rp_order *order)
{
	const struct rp_cluster *cluster = check->cluster;

	for (uint32_t nic = check->first_nic[host]; nic < check->first_nic[host + 1]; nic++) {
		const struct rp_write_plan *plan = &check->nics[nic].write;
		const struct rp_cluster_flow *flow;
		struct rp_write_order *write;

		if (!has_order(check, nic))
			continue;
		write = rp_check_add(check, &order->writes);
		if (!write)
			return;
		flow = &cluster->flows.at[plan->flow];
		write->nic = cluster->nics.at[nic].index_on_host;
		write->peer = cluster->nics.at[plan->partner].is.address;
		write->theirs = check->nics[plan->partner].write.end;
		write->roce_mtu = rp_flow_payload_bytes(check, flow);
		write->flow_label = flow->sport & RP_SOURCE_PORT_MASK;
	}
}

static void record(enum rp_write_state *state, enum rp_write_state outcome)
{
	if (*state != RP_WRITE_WORKS)
		*state = outcome;
}

static void take_result(struct rp_check *check, uint32_t nic, const struct rp_write_result *result)
{
	struct rp_write_plan *plan = &check->nics[nic].write;
	struct rp_cluster_nic *own = &check->cluster->nics.at[nic];
	enum rp_write_state outcome = result->error[0] ? RP_WRITE_FAILS : RP_WRITE_WORKS;

	if (result->error[0]) {
		strlcpy(own->write_error, result->error, sizeof(own->write_error));
		record(&own->write_from, RP_WRITE_FAILS);
	} else {
		plan->passed = check->step.kind;
	}
	if (check->step.kind == RP_ORDER_MAKE_QP)
		plan->end = result->ours;
	if (check->step.kind != RP_ORDER_WRITE)
		return;
	record(&own->write_from, outcome);
	record(&check->cluster->nics.at[plan->partner].write_to, outcome);
}

bool rp_take_writes(struct rp_check *check, uint32_t host, const struct rp_reply *reply)
{
	size_t count = 0;

	for (uint32_t nic = check->first_nic[host]; nic < check->first_nic[host + 1]; nic++)
		count += has_order(check, nic);
	if (count != reply->writes.count)
		return false;
	count = 0;
	for (uint32_t nic = check->first_nic[host]; nic < check->first_nic[host + 1]; nic++)
		if (has_order(check, nic))
			take_result(check, nic, &reply->writes.at[count++]);
	return true;
}
