/* What limits a check of fabric, and is no fault. */
#include "verdict/cluster_rules.h"

static bool rails_meet(const struct rp_cluster *cluster, uint32_t a, uint32_t b)
{
	return (cluster->rail_reaches[a] >> b & 1) || (cluster->rail_reaches[b] >> a & 1);
}

static void note_rails(const struct rp_cluster *cluster, struct rp_report *report)
{
	uint32_t rails = (uint32_t)rp_min(cluster->rails, RP_TASK_NICS_MAX);
	uint32_t pairs = rails * (rails - 1) / 2, apart = 0;
	struct rp_phrase list = { "" };

	for (uint32_t a = 0; a < rails; a++) {
		for (uint32_t b = a + 1; b < rails; b++) {
			if (rails_meet(cluster, a, b))
				continue;
			if (apart++ < RP_CITED_MAX)
				rp_phrase_add(&list, "%u and %u", a, b);
		}
	}
	if (!apart || cluster->settings.from_one_host || cluster->was_interrupted)
		return;
	if (apart == pairs)
		rp_report_note(
			report, "rails",
			"The %u rails do not reach each other, so each was tested by itself. "
			"Many fabrics are built that way.",
			rails);
	else
		rp_report_note(report, "rails",
			       "Of %u pairs of rails, %u do not reach each other, such as %s. Many "
			       "fabrics are built that way.",
			       pairs, apart, list.s);
}

/* The router at its far end may be only inferred, and not silent. */
static bool has_unseen_link(const struct rp_cluster *cluster)
{
	RP_EACH(link, cluster->links)
		if (link->is_unseen)
			return true;
	return false;
}

static void note_routers(const struct rp_cluster *cluster, struct rp_report *report)
{
	size_t roce_flows = 0, silent = 0;

	RP_EACH(flow, cluster->flows)
		if (flow->sport && flow->probes.lost < flow->probes.sent)
			roce_flows++;
	RP_EACH(router, cluster->routers)
		if (!router->addresses.count)
			silent++;
	if (cluster->is_sprayed)
		rp_report_note(
			report, "spraying",
			"The frames of one flow take many paths. So a fault above the leaves "
			"is placed at the links of a leaf, and not at one link.");
	else if (2 * (size_t)cluster->traced_flows < roce_flows && !cluster->was_interrupted)
		rp_report_note(
			report, "silent-routers",
			"The routers sent too few ICMP errors to trace more than %u of %zu "
			"flows. Some links may be untested, and a fault there is named by its "
			"NICs and source ports.",
			cluster->traced_flows, roce_flows);
	else if (silent && !has_unseen_link(cluster))
		rp_report_note(
			report, "silent-routers",
			"No ICMP error came from %zu of %zu routers, so they have no address "
			"here.",
			silent, cluster->routers.count);
	if (cluster->naming == RP_NAMES_UNRELATED)
		rp_report_note(
			report, "router-addresses",
			"The routers answer from addresses that are unrelated to the link of "
			"the probe. So one router may count as several.");
	if (cluster->thin_routers)
		rp_report_note(
			report, "few-flows",
			"So few flows crossed %s that a link there may have carried none. To "
			"add flows, use more hosts or --all-pairs.",
			rp_phrase_count(cluster->thin_routers, "router").s);
}

static void note_tasks(const struct rp_cluster *cluster, struct rp_report *report)
{
	size_t spare = 0;

	RP_EACH(host, cluster->hosts)
		if (host->state == RP_TASK_IS_SPARE)
			spare++;
	if (spare)
		rp_report_note(
			report, "spare-tasks",
			"%zu of %zu tasks had no NIC of their own, and did nothing. One task "
			"for each host is enough.",
			spare, cluster->hosts.count);
}

static bool is_plain(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return rp_host_works(cluster, nic->host) && !nic->is.device[0] && nic->out.sent &&
	       !cluster->settings.from_one_host;
}

static void note_plain(struct rp_judging *judging, const struct rp_indexes *nics)
{
	rp_report_note(
		&judging->report->report, "plain-interfaces",
		"There is no RDMA device on %zu of %zu NICs, so no RC WRITE was possible there.",
		nics->count, judging->cluster->nics.count);
}

bool rp_nic_should_work(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	if (cluster->hosts.at[nic->host].state == RP_TASK_NOT_NEEDED)
		return true;
	return rp_host_works(cluster, nic->host) && nic->is.is_usable && !nic->error[0] &&
	       nic->twin == RP_NO_INDEX;
}

static bool is_unprobed(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	return rp_nic_should_work(cluster, nic) && !nic->in.sent && !nic->out.sent && !nic->unsent;
}

static void note_unprobed(struct rp_judging *judging, const struct rp_indexes *nics)
{
	rp_report_note(&judging->report->report, "unprobed",
		       "No other NIC of this check could probe %s, so %s untested.",
		       rp_nics_text(judging->cluster, nics).s,
		       nics->count > 1 ? "they are" : "it is");
}

static const char *size_test_text(const struct rp_cluster *cluster)
{
	RP_EACH(flow, cluster->flows)
		if (!flow->sport && flow->largest_arrived)
			return "tested only with ICMP echoes";
	return "not tested, because no ICMP echo came back";
}

void rp_note_cluster(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_report *report = &judging->report->report;

	if (cluster->was_interrupted)
		rp_report_note(report, "interrupted",
			       "The check was interrupted after %s, so it may have missed faults.",
			       rp_phrase_time(cluster->duration_ns).s);
	else
		rp_judge_nics(judging, is_unprobed, note_unprobed);
	if (cluster->lacked_memory || report->is_incomplete)
		rp_report_note(report, "memory",
			       "Rank 0 ran out of memory, so the check may have missed faults.");
	if (cluster->settings.from_one_host)
		rp_report_note(
			report, "one-host",
			"No task ran on the peers. So doctor did not check them, no RC WRITE "
			"was tried, and full size was %s.",
			size_test_text(cluster));
	rp_note_uplinks(judging);
	note_routers(cluster, report);
	note_rails(cluster, report);
	rp_judge_nics(judging, is_plain, note_plain);
	note_tasks(cluster, report);
}
