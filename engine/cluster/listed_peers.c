/* The first flows from host 0 to peers on which no task runs. */
#include <stdlib.h>

#include "cluster/state.h"
#include "evidence/end.h"

#define RAIL_FLOWS 3
#define ECHOES	   8

/* Each peer gets its share of these, within the limits below. */
#define FLOWS_PER_NIC	    1024
#define PROBES_PER_NIC	    16384
#define FLOWS_PER_PEER_MIN  8
#define FLOWS_PER_PEER_MAX  32
#define PROBES_PER_FLOW_MIN 8
#define PROBES_PER_FLOW_MAX 32

static uint32_t own_nics(const struct rp_check *check)
{
	return check->first_nic[1];
}

static bool can_probe(const struct rp_check *check, uint32_t own, uint32_t peer)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;

	return rp_nic_takes_part(check, own) &&
	       rp_gid_same_scope(&nics[own].is.address, &nics[peer].is.address);
}

void rp_plan_listed_rail_probes(struct rp_check *check)
{
	if (check->cluster->rails < 2)
		return;
	for (uint32_t peer = own_nics(check); peer < check->cluster->nics.count; peer++)
		for (uint32_t own = 0; own < own_nics(check); own++)
			for (int i = 0; can_probe(check, own, peer) && i < RAIL_FLOWS; i++)
				rp_plan_trial(check, rp_add_flow(check, own, peer), RP_SMALL_PROBES,
					      RP_SMALL_PAYLOAD_BYTES, 1);
}

/* Our NIC whose address is nearest, and which is therefore meant to reach it; or RP_NO_INDEX. */
static uint32_t nearest_nic(const struct rp_check *check, uint32_t peer, uint64_t answered)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;
	uint32_t nearest = RP_NO_INDEX, best = 0;

	for (uint32_t own = 0; own < own_nics(check); own++) {
		uint32_t bits = rp_common_bits(&nics[own].is.address, &nics[peer].is.address);
		uint32_t score = 1 + 2 * bits + (answered >> own & 1);

		if (can_probe(check, own, peer) && score > best) {
			best = score;
			nearest = own;
		}
	}
	return nearest;
}

static uint32_t within(uint64_t value, uint32_t least, uint32_t most)
{
	return (uint32_t)rp_min(rp_max(value, least), most);
}

static void plan_peer(struct rp_check *check, uint32_t own, uint32_t peer)
{
	struct rp_cluster *cluster = check->cluster;
	size_t peers = cluster->nics.count - own_nics(check);
	uint32_t flows = within(FLOWS_PER_NIC / peers, FLOWS_PER_PEER_MIN, FLOWS_PER_PEER_MAX);
	uint32_t probes =
		within(PROBES_PER_NIC / (peers * flows), PROBES_PER_FLOW_MIN, PROBES_PER_FLOW_MAX);
	uint32_t echoes;

	for (uint32_t i = 0; i < flows; i++)
		rp_plan_trial(check, rp_add_flow(check, own, peer), RP_FIRST_PROBES,
			      RP_SMALL_PAYLOAD_BYTES, probes);
	echoes = rp_add_flow(check, own, peer);
	if (echoes == RP_NO_INDEX)
		return;
	cluster->flows.at[echoes].sport = 0;
	rp_plan_trial(check, echoes, RP_FIRST_PROBES,
		      rp_flow_payload_bytes(check, &cluster->flows.at[echoes]), ECHOES);
}

void rp_plan_listed_flows(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint64_t *answered = rp_check_array(check, cluster->nics.count, sizeof(*answered));

	if (!answered)
		return;
	RP_EACH(flow, cluster->flows)
		if (flow->small.lost < flow->small.sent)
			answered[flow->to] |= UINT64_C(1) << flow->from;
	rp_forget_flows(check);
	for (uint32_t peer = own_nics(check); peer < cluster->nics.count; peer++) {
		uint32_t nearest = nearest_nic(check, peer, answered[peer]);
		uint32_t rail;

		cluster->nics.at[peer].rail = RP_NO_INDEX;
		if (nearest == RP_NO_INDEX || cluster->nics.at[nearest].rail >= RP_TASK_NICS_MAX)
			continue;
		rail = cluster->nics.at[nearest].rail;
		cluster->nics.at[peer].rail = rail;
		for (uint32_t own = 0; own < own_nics(check); own++) {
			if (own != nearest && !(answered[peer] >> own & 1))
				continue;
			cluster->rail_reaches[cluster->nics.at[own].rail] |= UINT64_C(1) << rail;
			plan_peer(check, own, peer);
		}
	}
	free(answered);
}
