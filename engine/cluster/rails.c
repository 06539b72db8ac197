/*
 * Sorts the NICs into rails, and finds which rails reach each other. NICs of one rail are meant to
 * reach each other.
 */
#include <stdlib.h>

#include "base/random.h"
#include "cluster/state.h"
#include "evidence/end.h"

#define PARTNER_HOSTS	3
#define PROBES_PER_FLOW 3
#define SPINE_SHARE	10 /* one flow in so many */
#define RAILS_MAX	RP_TASK_NICS_MAX

unsigned int rp_common_bits(const struct rp_gid *a, const struct rp_gid *b)
{
	for (unsigned int i = 0; i < sizeof(a->bytes); i++)
		if (a->bytes[i] != b->bytes[i])
			return 8 * i + (unsigned int)__builtin_clz(a->bytes[i] ^ b->bytes[i]) - 24;
	return 8 * sizeof(a->bytes);
}

static uint32_t nics_of(const struct rp_check *check, uint32_t machine)
{
	uint32_t count = 0;

	RP_EACH_NIC_OF(nic, check, machine)
		count++;
	return count;
}

/* Subnets are in the same order on all hosts more often than device names are. */
static uint32_t place_by_address(const struct rp_check *check, uint32_t nic)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;
	uint32_t place = 0;

	RP_EACH_NIC_OF(other, check, check->nics[nic].machine)
		place += memcmp(&nics[other].is.address, &nics[nic].is.address,
				sizeof(struct rp_gid)) < 0;
	return place;
}

/* The rail of the NIC on @model that has the same name, or else the nearest address. */
static uint32_t rail_like(const struct rp_check *check, uint32_t model, const struct rp_nic *nic)
{
	uint32_t rail = 0, best = 0;

	RP_EACH_NIC_OF(i, check, model) {
		const struct rp_nic *other = &check->cluster->nics.at[i].is;
		uint32_t bits = rp_common_bits(&nic->address, &other->address);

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
		if (nics_of(check, host) > nics_of(check, model))
			model = host;
	if (cluster->settings.from_one_host)
		model = 0;
	cluster->rails = (uint32_t)rp_min(nics_of(check, model), RAILS_MAX);
	for (uint32_t i = 0; cluster->rails && i < cluster->nics.count; i++) {
		struct rp_cluster_nic *nic = &cluster->nics.at[i];

		if (!rp_nic_takes_part(check, i))
			continue;
		if (nics_of(check, check->nics[i].machine) == cluster->rails)
			nic->rail = place_by_address(check, i);
		else
			nic->rail = rail_like(check, model, &nic->is);
		nic->rail %= RAILS_MAX;
	}
	for (uint32_t rail = 0; rail < cluster->rails; rail++)
		cluster->rail_reaches[rail] = UINT64_C(1) << rail;
}

static void probe_every_pair(struct rp_check *check, uint32_t sender, uint32_t receiver)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;

	RP_EACH_NIC_OF(from, check, sender) {
		RP_EACH_NIC_OF(to, check, receiver) {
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
		if (nics_of(check, host))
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

/* What one NIC has found of each rail. */
struct contacts {
	uint8_t flows[RAILS_MAX];	/* that have delivered */
	uint8_t common_bits[RAILS_MAX]; /* with the nearest address that it has tried */
};

static void add_contact(struct contacts *own, const struct rp_cluster_nic *nic,
			const struct rp_cluster_nic *other, bool works)
{
	unsigned int bits = rp_common_bits(&nic->is.address, &other->is.address);

	own->flows[other->rail] += works;
	own->common_bits[other->rail] = (uint8_t)rp_max(own->common_bits[other->rail], bits);
}

/*
 * A NIC that has reached only another rail was given the wrong one. If its address belongs to the
 * first, it is cabled to the wrong one instead, and that is a fault.
 */
static void correct_labels(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	struct rp_cluster_nic *nics = cluster->nics.at;
	struct contacts *all = rp_check_array(check, cluster->nics.count, sizeof(*all));

	if (!all)
		return;
	RP_EACH(flow, cluster->flows) {
		add_contact(&all[flow->from], &nics[flow->from], &nics[flow->to],
			    has_delivered(flow));
		add_contact(&all[flow->to], &nics[flow->to], &nics[flow->from],
			    has_delivered(flow));
	}
	for (uint32_t i = 0; i < cluster->nics.count; i++) {
		const struct contacts *found = &all[i];
		uint32_t own = nics[i].rail, best = own;

		if (own == RP_NO_INDEX || found->flows[own])
			continue;
		for (uint32_t rail = 0; rail < cluster->rails; rail++)
			if (found->flows[rail] > found->flows[best])
				best = rail;
		if (found->flows[best] > PARTNER_HOSTS &&
		    found->common_bits[best] >= found->common_bits[own])
			nics[i].rail = best;
	}
	free(all);
}

/* The flows between two rails, in both directions. */
struct crossing {
	uint32_t tried, delivered;
	uint32_t by_spines; /* of those delivered */
};

/*
 * Rails that share leaves may meet only there. Where some frames cross the spines, all are meant
 * to, and the rest have met a fault.
 */
static bool is_meant(const struct rp_check *check, const struct crossing *crossing)
{
	if (crossing->by_spines >= 2 && SPINE_SHARE * crossing->by_spines >= crossing->tried)
		return true;
	/* Sooner or later, chance would pick mostly partners on the same leaf. */
	if (check->retries_rails)
		return crossing->tried && crossing->delivered == crossing->tried;
	return 4 * crossing->delivered > 3 * crossing->tried;
}

static void count_crossing(struct crossing *crossing, const struct rp_cluster_flow *flow)
{
	crossing->tried += flow->small.sent > 0;
	crossing->delivered += has_delivered(flow);
	crossing->by_spines += flow->length > 1;
}

void rp_settle_rails(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	struct crossing crossings[RAILS_MAX][RAILS_MAX] = { 0 };

	correct_labels(check);
	RP_EACH(flow, cluster->flows) {
		uint32_t from = cluster->nics.at[flow->from].rail;
		uint32_t to = cluster->nics.at[flow->to].rail;

		count_crossing(&crossings[from][to], flow);
		count_crossing(&crossings[to][from], flow);
	}
	for (uint32_t from = 0; from < cluster->rails; from++)
		for (uint32_t to = 0; to < cluster->rails; to++)
			if (is_meant(check, &crossings[from][to]))
				cluster->rail_reaches[from] |= UINT64_C(1) << to;
}
