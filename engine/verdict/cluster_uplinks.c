/* Leaves that use fewer uplinks than most. The routes avoid such a link, so no probe is lost. */
#include <math.h>
#include <stdlib.h>

#include "verdict/cluster_wire.h"

#define LOG_ODDS_MIN 12 /* against the flows having missed the other uplinks by chance */

struct leaf {
	uint32_t rail; /* of its first NIC */
	uint32_t uplinks, flows;
	bool has_nic;
	bool is_unclear; /* a finding is about it, or its uplinks cannot be told apart */
};

static void count_uplinks(const struct rp_cluster *cluster, struct leaf *leaves)
{
	RP_EACH(nic, cluster->nics) {
		if (nic->router == RP_NO_INDEX || leaves[nic->router].has_nic)
			continue;
		leaves[nic->router].has_nic = true;
		leaves[nic->router].rail = nic->rail;
	}
	RP_EACH(link, cluster->links) {
		uint32_t from = link->from.router, to = link->to.router;

		if (from == RP_NO_INDEX || link->to.nic != RP_NO_INDEX || !link->flows)
			continue;
		if (to == RP_NO_INDEX || link->is_unseen ||
		    !cluster->routers.at[to].addresses.count)
			leaves[from].is_unclear = true;
		leaves[from].uplinks++;
		leaves[from].flows += link->flows;
	}
}

/* Returns false if a fault without a place may have hidden any link. */
static bool leave_out_faults(const struct rp_cluster *cluster, struct leaf *leaves)
{
	RP_EACH(fault, cluster->faults) {
		const struct rp_cluster_link *link = rp_fault_link(cluster, fault);

		if (fault->site.kind == RP_AT_FLOWS || fault->site.kind == RP_EVERYWHERE)
			return false;
		if (fault->site.kind == RP_AT_ROUTER)
			leaves[fault->site.index].is_unclear = true;
		if (!link || rp_link_nic(link) != RP_NO_INDEX)
			continue;
		if (link->from.router != RP_NO_INDEX)
			leaves[link->from.router].is_unclear = true;
		if (link->to.router != RP_NO_INDEX)
			leaves[link->to.router].is_unclear = true;
	}
	return true;
}

static bool is_compared(const struct leaf *leaf, uint32_t rail)
{
	return leaf->has_nic && leaf->rail == rail && leaf->uplinks && !leaf->is_unclear;
}

/* The number of uplinks that more than half of the leaves of @rail have; or 0. */
static uint32_t usual_uplinks(const struct leaf *leaves, size_t count, uint32_t rail)
{
	uint32_t usual = 0, lead = 0, votes = 0, voters = 0;

	for (size_t i = 0; i < count; i++) {
		if (!is_compared(&leaves[i], rail))
			continue;
		if (!lead)
			usual = leaves[i].uplinks;
		if (leaves[i].uplinks == usual)
			lead++;
		else
			lead--;
		voters++;
	}
	for (size_t i = 0; i < count; i++)
		votes += is_compared(&leaves[i], rail) && leaves[i].uplinks == usual;
	if (2 * votes <= voters)
		return 0;
	return usual;
}

static bool has_fewer(const struct leaf *leaf, uint32_t usual)
{
	double log_choices;

	if (leaf->uplinks >= usual)
		return false;
	log_choices = (double)rp_min(leaf->uplinks, usual - leaf->uplinks) * log(usual);
	return leaf->flows * log(rp_ratio(usual, leaf->uplinks)) - log_choices > LOG_ODDS_MIN;
}

static void note_leaves(struct rp_judging *judging, const struct leaf *leaves)
{
	const struct rp_cluster *cluster = judging->cluster;
	uint32_t first = RP_NO_INDEX, first_usual = 0, count = 0;
	struct rp_phrase more = { "" };

	for (uint32_t rail = 0; rail < cluster->rails; rail++) {
		uint32_t usual = usual_uplinks(leaves, cluster->routers.count, rail);

		for (uint32_t i = 0; i < cluster->routers.count; i++) {
			if (!is_compared(&leaves[i], rail) || !has_fewer(&leaves[i], usual))
				continue;
			if (count++)
				continue;
			first = i;
			first_usual = usual;
		}
	}
	if (!count)
		return;
	if (count > 1)
		more = rp_phrase(" In all, %u leaves use fewer than most.", count);
	rp_report_note(
		&judging->report->report, "fewer-uplinks",
		"The flows from %s took %s, while most leaves of its rail use %u.%s If that is "
		"not intended, check the state and the routes of its uplinks.",
		rp_router_text(judging, first).s,
		rp_phrase_count(leaves[first].uplinks, "uplink").s, first_usual, more.s);
}

void rp_note_uplinks(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct leaf *leaves;

	if (cluster->thin_routers || cluster->is_sprayed || cluster->was_interrupted ||
	    cluster->settings.from_one_host || cluster->naming == RP_NAMES_UNRELATED)
		return;
	leaves = rp_judging_calloc(judging, cluster->routers.count, sizeof(*leaves));
	if (!leaves)
		return;
	count_uplinks(cluster, leaves);
	if (leave_out_faults(cluster, leaves))
		note_leaves(judging, leaves);
	free(leaves);
}
