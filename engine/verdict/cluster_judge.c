/* Runs the rules of fabric in order, and keeps their findings. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "verdict/cluster_rules.h"

void rp_indexes_add(struct rp_judging *judging, struct rp_indexes *indexes, uint32_t index)
{
	uint32_t *added = rp_list_add(indexes);

	if (added)
		*added = index;
	else
		judging->report->report.is_incomplete = true;
}

void *rp_judging_calloc(struct rp_judging *judging, size_t count, size_t item_bytes)
{
	void *items = calloc(rp_max(count, 1), item_bytes);

	if (!items)
		judging->report->report.is_incomplete = true;
	return items;
}

struct rp_indexes rp_pick_nics(struct rp_judging *judging,
			       bool (*is_wanted)(const struct rp_cluster *cluster,
						 const struct rp_cluster_nic *nic))
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_indexes nics = { 0 };

	for (uint32_t nic = 0; nic < cluster->nics.count; nic++)
		if (is_wanted(cluster, &cluster->nics.at[nic]))
			rp_indexes_add(judging, &nics, nic);
	return nics;
}

void rp_judge_nics(struct rp_judging *judging,
		   bool (*is_wanted)(const struct rp_cluster *cluster,
				     const struct rp_cluster_nic *nic),
		   void (*report)(struct rp_judging *judging, const struct rp_indexes *nics))
{
	struct rp_indexes nics = rp_pick_nics(judging, is_wanted);

	if (nics.count)
		report(judging, &nics);
	rp_list_free(&nics.any);
}

struct rp_cluster_finding *rp_cluster_add(struct rp_judging *judging, enum rp_cause cause,
					  enum rp_confidence confidence, const char *summary, ...)
{
	struct rp_cluster_finding *finding = rp_list_add(&judging->report->findings);
	va_list args;

	if (!finding) {
		judging->report->report.is_incomplete = true;
		finding = &judging->left_out;
		rp_cluster_finding_free(finding);
	}
	*finding = (struct rp_cluster_finding){
		.is = { .cause = cause, .confidence = confidence },
		.host = RP_NO_INDEX,
		.nic = RP_NO_INDEX,
		.router = RP_NO_INDEX,
	};
	va_start(args, summary);
	vsnprintf(finding->is.summary, sizeof(finding->is.summary), summary, args);
	va_end(args);
	rp_utf8_tidy(finding->is.summary);
	return finding;
}

static void add_unless_last(struct rp_judging *judging, struct rp_indexes *indexes, uint32_t index)
{
	if (!indexes->count || indexes->at[indexes->count - 1] != index)
		rp_indexes_add(judging, indexes, index);
}

void rp_list_host(struct rp_judging *judging, struct rp_cluster_finding *finding, uint32_t host)
{
	if (finding->host == RP_NO_INDEX)
		finding->host = host;
	add_unless_last(judging, &finding->hosts, host);
}

void rp_list_nic(struct rp_judging *judging, struct rp_cluster_finding *finding, uint32_t nic)
{
	if (finding->nic == RP_NO_INDEX)
		finding->nic = nic;
	add_unless_last(judging, &finding->nics, nic);
}

void rp_list_nics(struct rp_judging *judging, struct rp_cluster_finding *finding,
		  const struct rp_indexes *nics)
{
	const struct rp_cluster *cluster = judging->cluster;
	bool *is_listed = rp_judging_calloc(judging, cluster->hosts.count, sizeof(*is_listed));

	if (!is_listed)
		return;
	RP_EACH(nic, *nics) {
		uint32_t host = cluster->nics.at[*nic].host;

		rp_list_nic(judging, finding, *nic);
		if (!is_listed[host])
			rp_list_host(judging, finding, host);
		is_listed[host] = true;
	}
	free(is_listed);
}

void rp_judge_cluster(const struct rp_cluster *cluster, struct rp_cluster_report *report)
{
	struct rp_judging judging = { .cluster = cluster, .report = report };

	rp_cluster_report_set_names(report, &cluster->names);
	rp_judge_missing_tasks(&judging);
	rp_judge_surveys(&judging);
	rp_judge_absent_nics(&judging);
	rp_judge_nic_setup(&judging);
	rp_judge_wire(&judging);
	rp_judge_differences(&judging);
	rp_judge_writes(&judging);
	rp_judge_busy_hosts(&judging);
	rp_note_cluster(&judging);
	if (report->findings.count)
		report->report.verdict = report->findings.at[0].is;
	else
		rp_judge_without_findings(&judging);
	rp_cluster_finding_free(&judging.left_out);
}
