/* What the bad flows have in common, where the routers' answers show no link that they share. */
#include <stdlib.h>

#include "verdict/cluster_wire.h"

#define SPREAD_PASSES_MAX 16
#define ISLANDS_MIN	  3

static bool counts(const struct rp_cluster_flow *flow)
{
	return flow->sport && flow->probes.sent;
}

static bool delivers(const struct rp_cluster_flow *flow)
{
	return counts(flow) && flow->probes.lost < flow->probes.sent;
}

static bool is_on_rail(const struct rp_cluster *cluster, const struct rp_cluster_flow *flow,
		       uint32_t rail)
{
	return cluster->nics.at[flow->from].rail == rail && cluster->nics.at[flow->to].rail == rail;
}

static const struct rp_cluster_flow *sampled(const struct rp_cluster *cluster,
					     const struct rp_cluster_fault *fault, unsigned int i)
{
	return &cluster->flows.at[fault->sample[i]];
}

static bool is_dead_rail(const struct rp_cluster *cluster, uint32_t rail)
{
	uint32_t flows = 0;

	RP_EACH(flow, cluster->flows) {
		if (!counts(flow) || !is_on_rail(cluster, flow, rail))
			continue;
		if (delivers(flow))
			return false;
		flows++;
	}
	return flows > 0;
}

static bool touches_rail(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			 uint32_t rail)
{
	for (unsigned int i = 0; i < fault->sample_count; i++) {
		const struct rp_cluster_flow *flow = sampled(cluster, fault, i);

		if (cluster->nics.at[flow->from].rail != rail &&
		    cluster->nics.at[flow->to].rail != rail)
			return false;
	}
	return true;
}

static bool find_dead_rails(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			    struct rp_flow_pattern *pattern)
{
	struct rp_phrase rails = { "" };
	unsigned int count = 0;
	bool holds_sample = false;

	for (uint32_t rail = 0; rail < cluster->rails; rail++) {
		if (!is_dead_rail(cluster, rail))
			continue;
		count++;
		rp_phrase_add(&rails, "%u", rail);
		holds_sample |= touches_rail(cluster, fault, rail);
		holds_sample |= count > 1 && is_on_rail(cluster, sampled(cluster, fault, 0), rail);
	}
	if (!holds_sample)
		return false;
	pattern->place = rp_phrase("on rail%s %s", count > 1 ? "s" : "", rails.s);
	pattern->effect = " No NIC of that rail reaches another.";
	pattern->remedy = rp_phrase("Check that the switches of that rail are up, and then their "
				    "VLANs, routes and ACLs. %s is on it.",
				    rp_nic_label(cluster, sampled(cluster, fault, 0)->from).s);
	if (count > 1) {
		pattern->effect = " No NIC of those rails reaches another.";
		pattern->remedy = rp_phrase("Check that the switches of those rails are up, and "
					    "then their VLANs, routes and ACLs.");
	}
	return true;
}

static bool joins_leaves(const struct rp_cluster *cluster, const struct rp_cluster_flow *flow)
{
	uint32_t from = cluster->nics.at[flow->from].router, to = cluster->nics.at[flow->to].router;

	return from != RP_NO_INDEX && to != RP_NO_INDEX && from != to;
}

#define SPINES_REMEDY "Check the spines, the uplinks of the leaves, and the routes between them."

static bool find_cut_leaves(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			    struct rp_flow_pattern *pattern)
{
	for (unsigned int i = 0; i < fault->sample_count; i++)
		if (!joins_leaves(cluster, sampled(cluster, fault, i)))
			return false;
	RP_EACH(flow, cluster->flows)
		if (delivers(flow) && joins_leaves(cluster, flow))
			return false;
	pattern->place = rp_phrase("between the leaves");
	pattern->effect = " No leaf reaches another.";
	pattern->remedy = rp_phrase(SPINES_REMEDY);
	return true;
}

static uint32_t island_of(uint32_t *parents, uint32_t nic)
{
	while (parents[nic] != nic) {
		parents[nic] = parents[parents[nic]];
		nic = parents[nic];
	}
	return nic;
}

/* Returns into how many groups the flows that deliver join @rail; or 0 if a sampled flow is in one.
 */
static uint32_t count_islands(const struct rp_cluster *cluster,
			      const struct rp_cluster_fault *fault, uint32_t rail,
			      uint32_t *parents)
{
	uint32_t islands = 0;

	for (uint32_t nic = 0; nic < cluster->nics.count; nic++)
		parents[nic] = nic;
	RP_EACH(flow, cluster->flows) {
		uint32_t from = island_of(parents, flow->from), to = island_of(parents, flow->to);

		if (delivers(flow) && is_on_rail(cluster, flow, rail))
			parents[rp_max(from, to)] = (uint32_t)rp_min(from, to);
	}
	for (unsigned int i = 0; i < fault->sample_count; i++) {
		const struct rp_cluster_flow *flow = sampled(cluster, fault, i);

		if (island_of(parents, flow->from) == island_of(parents, flow->to))
			return 0;
	}
	for (uint32_t nic = 0; nic < cluster->nics.count; nic++) {
		const struct rp_cluster_nic *it = &cluster->nics.at[nic];

		if (it->rail == rail && parents[nic] == nic && it->in.lost < it->in.sent)
			islands++;
	}
	return islands;
}

/* Where no flow crosses a leaf to its end, the map may have no leaves. */
static bool find_islands(struct rp_judging *judging, const struct rp_cluster_fault *fault,
			 struct rp_flow_pattern *pattern)
{
	const struct rp_cluster *cluster = judging->cluster;
	uint32_t rail = cluster->nics.at[sampled(cluster, fault, 0)->from].rail;
	uint32_t *parents = rp_judging_calloc(judging, cluster->nics.count, sizeof(*parents));
	uint32_t islands;

	if (!parents)
		return false;
	islands = count_islands(cluster, fault, rail, parents);
	free(parents);
	if (islands < ISLANDS_MIN)
		return false;
	pattern->place = rp_phrase("between %u groups of hosts on rail %u", islands, rail);
	pattern->effect = " If each group is a leaf, no leaf reaches another.";
	pattern->remedy = rp_phrase(SPINES_REMEDY);
	return true;
}

enum side {
	NO_SIDE,
	FIRST_SIDE,
	SECOND_SIDE,
};

static bool is_bad(const struct rp_cluster_fault *fault, const struct rp_cluster_flow *flow)
{
	if (rp_loses_all(fault))
		return counts(flow) && !delivers(flow);
	return counts(flow) && flow->probes.lost;
}

/* Puts the ends of each bad flow on opposite sides, as far as they are linked to the worst one. */
static void spread_sides(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			 uint8_t *sides)
{
	bool has_grown = true;

	sides[sampled(cluster, fault, 0)->from] = FIRST_SIDE;
	for (unsigned int pass = 0; has_grown && pass < SPREAD_PASSES_MAX; pass++) {
		has_grown = false;
		RP_EACH(flow, cluster->flows) {
			uint8_t *from = &sides[flow->from], *to = &sides[flow->to];

			if (!is_bad(fault, flow) || !*from == !*to)
				continue;
			if (*from)
				*to = FIRST_SIDE + SECOND_SIDE - *from;
			else
				*from = FIRST_SIDE + SECOND_SIDE - *to;
			has_grown = true;
		}
	}
}

/* True if no flow within a side is bad, and nearly all from the first to the second are. */
static bool sides_explain(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			  const uint8_t *sides)
{
	uint64_t across = 0, bad = 0;

	for (unsigned int i = 0; i < fault->sample_count; i++)
		if (!sides[sampled(cluster, fault, i)->from])
			return false;
	RP_EACH(flow, cluster->flows) {
		if (is_bad(fault, flow) && sides[flow->from] &&
		    sides[flow->from] == sides[flow->to])
			return false;
		if (!counts(flow) || sides[flow->from] != FIRST_SIDE ||
		    sides[flow->to] != SECOND_SIDE)
			continue;
		across++;
		bad += is_bad(fault, flow);
	}
	return 4 * bad >= 3 * across;
}

static bool find_two_groups(struct rp_judging *judging, const struct rp_cluster_fault *fault,
			    struct rp_flow_pattern *pattern)
{
	const struct rp_cluster *cluster = judging->cluster;
	uint8_t *sides = rp_judging_calloc(judging, cluster->nics.count, sizeof(*sides));
	struct rp_indexes first = { 0 }, second = { 0 };
	bool is_found;

	if (!sides)
		return false;
	spread_sides(cluster, fault, sides);
	for (uint32_t nic = 0; nic < cluster->nics.count; nic++) {
		if (sides[nic] == FIRST_SIDE)
			rp_indexes_add(judging, &first, nic);
		if (sides[nic] == SECOND_SIDE)
			rp_indexes_add(judging, &second, nic);
	}
	is_found = first.count > 1 && second.count > 1 && sides_explain(cluster, fault, sides);
	if (is_found) {
		pattern->place = rp_phrase("between two groups of hosts");
		pattern->evidence = rp_phrase("One group is %s. The other is %s.",
					      rp_nics_text(cluster, &first).s,
					      rp_nics_text(cluster, &second).s);
		pattern->remedy = rp_phrase(
			"Check what joins the switches of the two groups, such as a layer-2 trunk: "
			"its state, its VLANs, its MTU, and its FCS and discard counters.");
	}
	free(sides);
	rp_list_free(&first.any);
	rp_list_free(&second.any);
	return is_found;
}

static bool find_one_end(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			 struct rp_flow_pattern *pattern)
{
	uint32_t sender = rp_only_nic_at_end(cluster, fault, true);
	uint32_t receiver = rp_only_nic_at_end(cluster, fault, false);

	if (receiver != RP_NO_INDEX && sender == RP_NO_INDEX) {
		pattern->evidence = rp_phrase("All of those flows have one receiver, %s.",
					      rp_nic_label(cluster, receiver).s);
		if (rp_loses_all(fault) && fault->symptom == RP_LOSES_FRAMES)
			pattern->remedy = rp_phrase(
				"Look for a missing or blackhole route to %s on each router, and "
				"for an ACL with that address.",
				rp_gid_text(&cluster->nics.at[receiver].is.address).s);
	}
	if (sender != RP_NO_INDEX && receiver == RP_NO_INDEX && !cluster->settings.from_one_host)
		pattern->evidence = rp_phrase("All of those flows have one sender, %s.",
					      rp_nic_label(cluster, sender).s);
	return sender != RP_NO_INDEX || receiver != RP_NO_INDEX;
}

struct rp_flow_pattern rp_flow_pattern(struct rp_judging *judging,
				       const struct rp_cluster_fault *fault)
{
	const struct rp_cluster *cluster = judging->cluster;
	bool is_cut = fault->symptom == RP_LOSES_FRAMES && rp_loses_all(fault);
	struct rp_flow_pattern pattern = { 0 };

	if (fault->site.kind != RP_AT_FLOWS || !fault->sample_count)
		return pattern;
	/* With --hosts, no flow joins two peers, so nothing is known about groups of them. */
	if (cluster->settings.from_one_host || rp_is_rewrite(fault)) {
		find_one_end(cluster, fault, &pattern);
		return pattern;
	}
	if (is_cut && find_dead_rails(cluster, fault, &pattern))
		return pattern;
	if (is_cut && find_cut_leaves(cluster, fault, &pattern))
		return pattern;
	if (find_one_end(cluster, fault, &pattern))
		return pattern;
	if (is_cut && find_islands(judging, fault, &pattern))
		return pattern;
	find_two_groups(judging, fault, &pattern);
	return pattern;
}
