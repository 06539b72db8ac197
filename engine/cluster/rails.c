/*
 * Sorts the NICs into rails, and finds which rails reach each other. NICs of one rail are meant to
 * reach each other. Between rails, only what mostly works is taken to be meant.
 */
#include <stdlib.h>

#include "base/random.h"
#include "cluster/state.h"
#include "evidence/end.h"

#define PARTNER_HOSTS	3
#define PROBES_PER_FLOW 3
#define RAILS_MAX	RP_TASK_NICS_MAX

unsigned int rp_common_bits(const struct rp_gid *a, const struct rp_gid *b)
{
	for (unsigned int i = 0; i < sizeof(a->bytes); i++)
		if (a->bytes[i] != b->bytes[i])
			return 8 * i + (unsigned int)__builtin_clz(a->bytes[i] ^ b->bytes[i]) - 24;
	return 8 * sizeof(a->bytes);
}

static uint32_t nics_taking_part(const struct rp_check *check, uint32_t host)
{
	uint32_t count = 0;

	for (uint32_t nic = check->first_nic[host]; nic < check->first_nic[host + 1]; nic++)
		count += rp_nic_takes_part(check, nic);
	return count;
}

/* Subnets are in the same order on all hosts more often than device names are. */
static uint32_t place_by_address(const struct rp_check *check, uint32_t nic)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;
	uint32_t host = nics[nic].host, place = 0;

	for (uint32_t other = check->first_nic[host]; other < check->first_nic[host + 1]; other++)
		if (rp_nic_takes_part(check, other))
			place += memcmp(&nics[other].is.address, &nics[nic].is.address,
					sizeof(struct rp_gid)) < 0;
	return place;
}

/* The rail of the NIC on @model that has the same name, or else the nearest address. */
static uint32_t rail_like(const struct rp_check *check, uint32_t model, const struct rp_nic *nic)
{
	uint32_t rail = 0, best = 0;

	for (uint32_t i = check->first_nic[model]; i < check->first_nic[model + 1]; i++) {
		const struct rp_nic *other = &check->cluster->nics.at[i].is;
		uint32_t bits = rp_common_bits(&nic->address, &other->address);

		if (!rp_nic_takes_part(check, i))
			continue;
		if (!strcmp(rp_nic_name(nic), rp_nic_name(other)) && nic->port == other->port)
			return place_by_address(check, i);
		if (bits > best) {
			best = bits;
			rail = place_by_address(check, i);
		}
	}
	return rail;
}

void rp_label_rails(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint32_t model = 0;

	for (uint32_t host = 0; host < cluster->hosts.count; host++)
		if (nics_taking_part(check, host) > nics_taking_part(check, model))
			model = host;
	if (cluster->settings.from_one_host)
		model = 0;
	cluster->rails = nics_taking_part(check, model);
	for (uint32_t i = 0; cluster->rails && i < cluster->nics.count; i++) {
		struct rp_cluster_nic *nic = &cluster->nics.at[i];

		if (!rp_nic_takes_part(check, i))
			continue;
		if (nics_taking_part(check, nic->host) == cluster->rails)
			nic->rail = place_by_address(check, i);
		else
			nic->rail = rail_like(check, model, &nic->is);
	}
	for (uint32_t rail = 0; rail < cluster->rails; rail++)
		cluster->rail_reaches[rail] = UINT64_C(1) << rail;
}

static void probe_every_pair(struct rp_check *check, uint32_t sender, uint32_t receiver)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;
	const uint32_t *first = check->first_nic;

	for (uint32_t from = first[sender]; from < first[sender + 1]; from++) {
		for (uint32_t to = first[receiver]; to < first[receiver + 1]; to++) {
			if (!rp_nic_takes_part(check, from) || !rp_nic_takes_part(check, to))
				continue;
			if (!rp_gid_same_scope(&nics[from].is.address, &nics[to].is.address))
				continue;
			rp_plan_trial(check, rp_add_flow(check, from, to), RP_SMALL_PROBES,
				      RP_SMALL_PAYLOAD_BYTES, PROBES_PER_FLOW);
		}
	}
}

void rp_plan_rail_probes(struct rp_check *check)
{
	uint32_t *hosts = check->first_item;
	uint32_t count = 0;

	for (uint32_t host = 0; host < check->cluster->hosts.count; host++)
		if (nics_taking_part(check, host))
			hosts[count++] = host;
	if (count < 2 || check->cluster->rails < 2)
		return;
	rp_random_shuffle_indexes(&check->random, hosts, count);
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t k = 0; k < PARTNER_HOSTS; k++)
			probe_every_pair(check, hosts[i], hosts[(i + 1 + k % (count - 1)) % count]);
}

static bool has_delivered(const struct rp_cluster_flow *flow)
{
	return flow->small.lost < flow->small.sent;
}

/* A NIC that has reached only another rail was given the wrong one. */
static void correct_labels(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint8_t(*reached)[RAILS_MAX] = rp_check_array(check, cluster->nics.count, sizeof(*reached));

	if (!reached)
		return;
	RP_EACH(flow, cluster->flows) {
		if (!has_delivered(flow))
			continue;
		reached[flow->from][cluster->nics.at[flow->to].rail]++;
		reached[flow->to][cluster->nics.at[flow->from].rail]++;
	}
	for (uint32_t i = 0; i < cluster->nics.count; i++) {
		uint32_t own = cluster->nics.at[i].rail, best = own;

		if (own == RP_NO_INDEX)
			continue;
		for (uint32_t rail = 0; rail < cluster->rails; rail++)
			if (reached[i][rail] > reached[i][best])
				best = rail;
		if (!reached[i][own] && reached[i][best] > PARTNER_HOSTS)
			cluster->nics.at[i].rail = best;
	}
	free(reached);
}

void rp_settle_rails(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	int balance[RAILS_MAX][RAILS_MAX] = { 0 }; /* flows that work, less those that do not */

	correct_labels(check);
	RP_EACH(flow, cluster->flows) {
		uint32_t from = cluster->nics.at[flow->from].rail;
		uint32_t to = cluster->nics.at[flow->to].rail;

		if (flow->small.sent)
			balance[from][to] += has_delivered(flow) ? 1 : -1;
	}
	for (uint32_t from = 0; from < cluster->rails; from++)
		for (uint32_t to = 0; to < cluster->rails; to++)
			if (balance[from][to] > 0 && balance[to][from] > 0)
				cluster->rail_reaches[from] |= UINT64_C(1) << to;
}
