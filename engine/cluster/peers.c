/*
 * The first flows. The NICs of each rail stand in a ring in random order, and each probes those
 * next to it. So every NIC sends and receives equally many, and the paths spread over all links.
 */
#include <stdlib.h>

#include "base/random.h"
#include "cluster/state.h"
#include "evidence/end.h"

#define FLOWS_PER_NIC	    32
#define PROBES_PER_NIC	    1024
#define PROBES_PER_FLOW_MIN 8

struct ring {
	uint32_t *nics;
	uint32_t count;
};

static bool can_probe(const struct rp_check *check, uint32_t from, uint32_t to)
{
	const struct rp_cluster_nic *sender = &check->cluster->nics.at[from];
	const struct rp_cluster_nic *receiver = &check->cluster->nics.at[to];

	return check->nics[from].machine != check->nics[to].machine &&
	       rp_gid_same_scope(&sender->is.address, &receiver->is.address);
}

static void plan_flow(struct rp_check *check, uint32_t from, uint32_t to, uint32_t probes)
{
	uint32_t flow = rp_add_flow(check, from, to);

	if (flow != RP_NO_INDEX)
		rp_plan_trial(check, flow, RP_FIRST_PROBES,
			      rp_flow_payload_bytes(check, &check->cluster->flows.at[flow]),
			      probes);
}

/* To the NIC at that place, or to one of the next few if it cannot be probed. */
static void plan_flow_to_ring(struct rp_check *check, uint32_t from, const struct ring *ring,
			      uint32_t place)
{
	for (uint32_t i = 0; i < rp_min(ring->count, RP_TASK_NICS_MAX + 1); i++) {
		uint32_t to = ring->nics[(place + i) % ring->count];

		if (!can_probe(check, from, to))
			continue;
		plan_flow(check, from, to, PROBES_PER_NIC / FLOWS_PER_NIC);
		return;
	}
}

static unsigned int other_rails(const struct rp_cluster *cluster, const struct ring *rings,
				uint32_t own, uint32_t others[RP_TASK_NICS_MAX])
{
	unsigned int count = 0;

	for (uint32_t rail = 0; rail < cluster->rails; rail++)
		if (rail != own && rings[rail].count && cluster->rail_reaches[own] >> rail & 1)
			others[count++] = rail;
	return count;
}

/* Within a rail each flow has one in the opposite direction, which a WRITE needs for its ACK. */
static void plan_rail(struct rp_check *check, const struct ring *rings, uint32_t rail)
{
	const struct ring *own = &rings[rail];
	uint32_t others[RP_TASK_NICS_MAX];
	unsigned int other_count = other_rails(check->cluster, rings, rail, others);
	uint32_t within = other_count ? FLOWS_PER_NIC / 2 : FLOWS_PER_NIC;

	if (own->count < 2)
		within = 0;
	for (uint32_t place = 0; place < own->count; place++) {
		uint32_t nic = own->nics[place];

		for (uint32_t i = 0; i < within / 2; i++) {
			uint32_t distance = 1 + i % (own->count - 1);

			plan_flow_to_ring(check, nic, own, place + distance);
			plan_flow_to_ring(check, nic, own, place + own->count - distance);
		}
		for (uint32_t i = within; other_count && i < FLOWS_PER_NIC; i++)
			plan_flow_to_ring(check, nic, &rings[others[i % other_count]], place + i);
	}
}

static bool is_pair(const struct rp_check *check, uint32_t from, uint32_t to)
{
	const struct rp_cluster *cluster = check->cluster;
	uint32_t sender = cluster->nics.at[from].rail, receiver = cluster->nics.at[to].rail;

	if (sender == RP_NO_INDEX || receiver == RP_NO_INDEX)
		return false;
	return cluster->rail_reaches[sender] >> receiver & 1 && can_probe(check, from, to);
}

static void plan_all_peers(struct rp_check *check, uint32_t from)
{
	uint32_t count = (uint32_t)check->cluster->nics.count;
	uint32_t peers = 0, repeats, probes;

	for (uint32_t to = 0; to < count; to++)
		peers += is_pair(check, from, to);
	if (!peers)
		return;
	repeats = (FLOWS_PER_NIC + peers - 1) / peers;
	probes = (uint32_t)rp_max(PROBES_PER_NIC / (repeats * peers), PROBES_PER_FLOW_MIN);
	/* The nearest on both sides come first, so that the WRITEs find flows in both directions.
	 */
	for (uint32_t i = 0; i < (count - 1) * repeats; i++) {
		uint32_t turn = i % (count - 1), distance = 1 + turn / 2;
		uint32_t to = (from + (turn % 2 ? count - distance : distance)) % count;

		if (is_pair(check, from, to))
			plan_flow(check, from, to, probes);
	}
}

static void plan_rings(struct rp_check *check)
{
	const struct rp_cluster *cluster = check->cluster;
	uint32_t *all = rp_check_array(check, cluster->nics.count, sizeof(*all));
	struct ring rings[RP_TASK_NICS_MAX] = { 0 };
	uint32_t used = 0;

	if (!all)
		return;
	for (uint32_t rail = 0; rail < cluster->rails; rail++) {
		struct ring *ring = &rings[rail];

		ring->nics = all + used;
		for (uint32_t nic = 0; nic < cluster->nics.count; nic++)
			if (cluster->nics.at[nic].rail == rail && rp_nic_takes_part(check, nic))
				ring->nics[ring->count++] = nic;
		rp_random_shuffle_indexes(&check->random, ring->nics, ring->count);
		used += ring->count;
	}
	for (uint32_t rail = 0; rail < cluster->rails; rail++)
		plan_rail(check, rings, rail);
	free(all);
}

void rp_plan_flows(struct rp_check *check)
{
	if (!check->cluster->settings.all_pairs) {
		plan_rings(check);
		return;
	}
	for (uint32_t nic = 0; nic < check->cluster->nics.count; nic++)
		plan_all_peers(check, nic);
}
