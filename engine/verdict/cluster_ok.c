/* The verdict of fabric where it has no finding: ok with its bounds, or undetermined. */
#include <stdlib.h>

#include "base/statistics.h"
#include "verdict/cluster_rules.h"

#define PROBES_MIN 16 /* fewer would pass a NIC that loses one frame in six */

/* The direction of @nic that has fewer probes. With --hosts, each NIC has only one. */
static struct rp_counts weaker_counts(const struct rp_cluster *cluster,
				      const struct rp_cluster_nic *nic)
{
	if (cluster->hosts.at[nic->host].state == RP_TASK_NOT_NEEDED)
		return nic->in;
	if (cluster->settings.from_one_host || nic->out.sent < nic->in.sent)
		return nic->out;
	return nic->in;
}

/* NICs that were given peers, or that have one on their rail, and have too few probes. */
static struct rp_indexes thin_nics(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	bool *has_flow = rp_judging_calloc(judging, cluster->nics.count, sizeof(*has_flow));
	uint32_t *on_rail = rp_judging_calloc(judging, cluster->rails, sizeof(*on_rail));
	struct rp_indexes nics = { 0 };

	if (has_flow && on_rail) {
		RP_EACH(flow, cluster->flows) {
			has_flow[flow->from] = true;
			has_flow[flow->to] = true;
		}
		RP_EACH(nic, cluster->nics)
			if (nic->rail < cluster->rails && rp_nic_should_work(cluster, nic))
				on_rail[nic->rail]++;
		for (uint32_t index = 0; index < cluster->nics.count; index++) {
			const struct rp_cluster_nic *nic = &cluster->nics.at[index];
			bool has_peer = has_flow[index] ||
					cluster->hosts.at[nic->host].state == RP_TASK_NOT_NEEDED;

			if (nic->rail < cluster->rails && !cluster->settings.from_one_host)
				has_peer |= on_rail[nic->rail] > 1;
			if (has_peer && rp_nic_should_work(cluster, nic) &&
			    weaker_counts(cluster, nic).sent < PROBES_MIN)
				rp_indexes_add(judging, &nics, index);
		}
	}
	free(has_flow);
	free(on_rail);
	return nics;
}

static struct rp_finding *undetermined(struct rp_judging *judging, const char *summary)
{
	struct rp_cluster_totals totals = rp_cluster_totals(judging->cluster);
	struct rp_finding *verdict = rp_report_add_finding(
		&judging->report->report, RP_CAUSE_UNDETERMINED, RP_LIKELY, "%s", summary);

	rp_finding_cite(verdict,
			"%u of %zu NICs were probed, and %" PRIu64 " of %" PRIu64
			" probes were lost.",
			totals.probed_nics, judging->cluster->nics.count, totals.probes.lost,
			totals.probes.sent);
	return verdict;
}

static void report_thin_nics(struct rp_judging *judging, const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	const struct rp_cluster_nic *first = &cluster->nics.at[nics->at[0]];
	struct rp_finding *verdict = undetermined(
		judging,
		rp_phrase("Too few probes count to judge %s.", rp_nics_text(cluster, nics).s).s);

	rp_finding_cite(verdict, "%" PRIu64 " probes from %s count, and %" PRIu64 " to it.",
			first->out.sent, rp_nic_label(cluster, nics->at[0]).s, first->in.sent);
	rp_finding_advise(verdict,
			  "Check the load of %s, and run 'rdmapkt doctor' there. Then repeat the "
			  "check, with a lower --rate if the host is busy.",
			  rp_host_label(cluster, first->host).s);
}

static struct rp_phrase bound_text(struct rp_counts counts)
{
	return rp_phrase("lost %" PRIu64 " of %" PRIu64 " probes, which rules out a loss above %s",
			 counts.lost, counts.sent,
			 rp_share_text(rp_loss_upper_bound(counts.lost, counts.sent)).s);
}

static void cite_bounds(const struct rp_cluster *cluster, struct rp_finding *verdict)
{
	struct rp_counts of_nic = { 0 }, of_link = { 0 };
	struct rp_phrase links = { "" };

	RP_EACH(nic, cluster->nics) {
		struct rp_counts counts = weaker_counts(cluster, nic);

		if (counts.sent && (!of_nic.sent || counts.sent < of_nic.sent))
			of_nic = counts;
	}
	RP_EACH(link, cluster->links) {
		if (link->from.nic != RP_NO_INDEX || link->to.nic != RP_NO_INDEX)
			continue;
		if (link->probes.sent && (!of_link.sent || link->probes.sent < of_link.sent))
			of_link = link->probes;
	}
	if (of_link.sent)
		links = rp_phrase(" The least probed link between switches %s.",
				  bound_text(of_link).s);
	rp_finding_cite(verdict, "The least probed NIC %s with 95%% confidence.%s",
			bound_text(of_nic).s, links.s);
}

static void cite_scope(const struct rp_cluster *cluster, const struct rp_cluster_totals *totals,
		       struct rp_finding *verdict)
{
	unsigned int dscp = cluster->settings.traffic_class >> 2;
	struct rp_phrase writes = rp_phrase("No RC WRITE was tried.");

	if (cluster->settings.from_one_host) {
		rp_finding_cite(
			verdict,
			"The probes were small CM requests with DSCP %u. Each peer answered "
			"on one path, so the other paths back are untested, as are those "
			"between the peers.",
			dscp);
		return;
	}
	if (totals->tried_writes)
		writes = rp_phrase("RC WRITEs work on %u of %u NICs.", totals->working_writes,
				   totals->probed_nics);
	rp_finding_cite(verdict, "The probes had the full size and DSCP %u, and went both ways. %s",
			dscp, writes.s);
}

static void report_ok(struct rp_judging *judging, const struct rp_cluster_totals *totals)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_finding *verdict = rp_report_add_finding(
		&judging->report->report, RP_CAUSE_OK, RP_PROVEN,
		"No fault was found on %u NICs. %" PRIu64 " of %" PRIu64 " probes were lost.",
		totals->probed_nics, totals->probes.lost, totals->probes.sent);

	rp_finding_count(verdict, totals->probes.sent, totals->probes.lost);
	cite_bounds(cluster, verdict);
	cite_scope(cluster, totals, verdict);
	rp_finding_cite(verdict,
			"This covers %s at a light load. Other classes, congestion, and links that "
			"no flow crossed are untested.",
			rp_phrase_time(cluster->duration_ns).s);
	if (cluster->settings.from_one_host)
		rp_finding_advise(verdict, "To test the rest, start 'rdmapkt fabric' on every host "
					   "with the cluster's launcher.");
	else
		rp_finding_advise(verdict,
				  "If a job still fails, repeat the check while it runs, with its "
				  "--dscp. 'rdmapkt diag' tests one pair in more depth.");
}

/* It has exchanged probes with another RDMA device on its rail, so a WRITE was possible. */
static bool lacks_a_write(const struct rp_cluster *cluster)
{
	RP_EACH(flow, cluster->flows) {
		const struct rp_cluster_nic *from = &cluster->nics.at[flow->from];
		const struct rp_cluster_nic *to = &cluster->nics.at[flow->to];

		if (!from->is.device[0] || !to->is.device[0] || from->rail != to->rail)
			continue;
		if (from->write_from != RP_WRITE_WORKS || from->write_to != RP_WRITE_WORKS)
			return true;
	}
	return false;
}

void rp_judge_without_findings(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_cluster_totals totals = rp_cluster_totals(cluster);
	struct rp_indexes thin = thin_nics(judging);

	if (cluster->was_interrupted)
		rp_finding_advise(undetermined(judging, "The check was interrupted before it had "
							"found a fault."),
				  "Repeat it, and let it run to its end.");
	else if (cluster->lacked_memory || judging->report->report.is_incomplete)
		rp_finding_advise(undetermined(judging, "Rank 0 ran out of memory."),
				  "Give its task more memory, or check fewer hosts at a time.");
	else if (thin.count)
		report_thin_nics(judging, &thin);
	else if (totals.probed_nics < 2)
		rp_finding_advise(
			undetermined(judging, "No two NICs could probe each other."),
			"Start one task on each of several hosts, as in 'srun -N 2 rdmapkt "
			"fabric', or list the peers with --hosts. 'rdmapkt doctor' shows "
			"which NICs of a host can take part.");
	else if (lacks_a_write(cluster))
		rp_finding_advise(
			undetermined(judging, "The probes passed, but some NICs found no "
					      "partner for an RC WRITE."),
			"Repeat the check. With --json, write_from and write_to show which "
			"NICs they are.");
	else
		report_ok(judging, &totals);
	rp_list_free(&thin.any);
}
