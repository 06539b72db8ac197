#include "agent/tallies.h"

#include <errno.h>

#define ECHO_BURST 32

static struct rp_slot_tally *find_slot(struct rp_tallies *tallies, uint32_t slot)
{
	while (tallies->slots.count <= slot) {
		if (!rp_list_add(&tallies->slots)) {
			tallies->lacked_memory = true;
			return NULL;
		}
	}
	return &tallies->slots.at[slot];
}

/* Rounds wrap, so "after" means less than half the circle away. 0 stands for no round. */
static bool is_after(uint32_t round, uint32_t other)
{
	uint32_t ahead = round - other;

	return !other || (ahead && ahead <= UINT32_MAX / 2);
}

static void begin_round(struct rp_tallies *tallies, uint32_t round)
{
	rp_list_free(&tallies->slots.any);
	tallies->round = round;
}

void rp_tallies_set_run(struct rp_tallies *tallies, uint64_t run)
{
	if (tallies->run == run)
		return;
	tallies->run = run;
	tallies->collected_round = 0;
	begin_round(tallies, 0);
}

static bool is_to_be_counted(const struct rp_tallies *tallies, const struct rp_fabric_probe *probe)
{
	if (probe->kind != RP_FABRIC_PROBE && probe->kind != RP_FABRIC_TIMED_PROBE)
		return false;
	if (probe->run != tallies->run || !probe->round)
		return false;
	if (!is_after(probe->round, tallies->collected_round))
		return false;
	if (probe->round != tallies->round && !is_after(probe->round, tallies->round))
		return false;
	return probe->slot < RP_SLOTS_MAX && probe->number < RP_TRIAL_PROBES_MAX;
}

static void count_rewrites(struct rp_slot_tally *tally, uint8_t sent, uint8_t arrived)
{
	if (sent >> 2 != arrived >> 2) {
		tally->dscp_changes++;
		tally->arrived_class = arrived;
	}
	if ((sent & RP_ECN_CE) && !(arrived & RP_ECN_CE)) {
		tally->ecn_clearings++;
		tally->arrived_class = arrived;
	}
}

bool rp_tallies_count(struct rp_tallies *tallies, const struct rp_probe_arrival *arrival)
{
	const struct rp_fabric_probe *probe = &arrival->probe;
	struct rp_slot_tally *tally;
	uint64_t bit;

	if (!is_to_be_counted(tallies, probe))
		return false;
	if (probe->round != tallies->round)
		begin_round(tallies, probe->round);
	bit = UINT64_C(1) << probe->number;
	tally = find_slot(tallies, probe->slot);
	if (!tally || (tally->arrived & bit))
		return false;
	tally->slot = probe->slot;
	tally->arrived |= bit;
	tallies->counted++;
	tally->hops = (uint8_t)rp_excess(RP_HOP_LIMIT, arrival->hop_limit);
	count_rewrites(tally, probe->traffic_class, arrival->traffic_class);
	return true;
}

bool rp_tallies_grant_echo(struct rp_tallies *tallies, const struct rp_probe_arrival *arrival,
			   uint64_t now_ns)
{
	const struct rp_fabric_probe *probe = &arrival->probe;

	if (probe->kind != RP_FABRIC_TIMED_PROBE || rp_gid_is_multicast(&arrival->from))
		return false;
	if (probe->qpn <= RP_CM_QPN || probe->qpn == RP_QPN_MASK)
		return false;
	if (tallies->echoes_paid_ns >= now_ns + ECHO_BURST * tallies->echo_gap_ns)
		return false;
	tallies->echoes_paid_ns = rp_max(tallies->echoes_paid_ns, now_ns) + tallies->echo_gap_ns;
	return true;
}

int rp_tallies_collect(struct rp_tallies *tallies, uint32_t round, uint32_t nic,
		       struct rp_reply *reply)
{
	/* A task that was paused may send the rest of a round long after its end. */
	if (tallies->round != round)
		begin_round(tallies, round);
	RP_EACH(tally, tallies->slots) {
		struct rp_slot_tally *copy;

		if (!tally->arrived)
			continue;
		copy = rp_list_add(&reply->tallies);
		if (!copy)
			return -ENOMEM;
		*copy = *tally;
		copy->nic = nic;
	}
	begin_round(tallies, 0);
	if (is_after(round, tallies->collected_round))
		tallies->collected_round = round;
	tallies->lacked_memory = false;
	return 0;
}
