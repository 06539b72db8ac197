/* NICs whose RC WRITEs failed with every partner. */
#include <stdlib.h>

#include "verdict/cluster_rules.h"

#define PARTNERS_FOR_PROOF 2

/* What the faults that drop frames can explain. */
struct excuses {
	bool *of_nics, *of_routers;
	bool of_all;
	bool may_cross_a_fault; /* one lies further inside the fabric */
};

static void excuse_link(struct excuses *excuses, const struct rp_cluster_link *link)
{
	if (link->from.nic != RP_NO_INDEX)
		excuses->of_nics[link->from.nic] = true;
	if (link->to.nic != RP_NO_INDEX)
		excuses->of_nics[link->to.nic] = true;
	if (link->from.nic != RP_NO_INDEX || link->to.nic != RP_NO_INDEX)
		return;
	if (link->from.router != RP_NO_INDEX)
		excuses->of_routers[link->from.router] = true;
	if (link->to.router != RP_NO_INDEX)
		excuses->of_routers[link->to.router] = true;
	excuses->may_cross_a_fault = true;
}

static void excuse_site(const struct rp_cluster *cluster, const struct rp_cluster_fault *fault,
			struct rp_site site, struct excuses *excuses)
{
	switch (site.kind) {
	case RP_AT_LINK:
		excuse_link(excuses, &cluster->links.at[site.index]);
		return;
	case RP_AT_ROUTER:
		excuses->of_routers[site.index] = true;
		break;
	case RP_AT_FLOWS:
		for (unsigned int i = 0; i < fault->sample_count; i++) {
			excuses->of_nics[cluster->flows.at[fault->sample[i]].from] = true;
			excuses->of_nics[cluster->flows.at[fault->sample[i]].to] = true;
		}
		break;
	case RP_EVERYWHERE:
		excuses->of_all = true;
		break;
	}
	excuses->may_cross_a_fault = true;
}

static void find_excuses(const struct rp_cluster *cluster, struct excuses *excuses)
{
	RP_EACH(fault, cluster->faults) {
		if (fault->symptom != RP_LOSES_FRAMES && fault->symptom != RP_LOSES_LARGE_FRAMES)
			continue;
		excuse_site(cluster, fault, fault->site, excuses);
		for (unsigned int i = 0; i < fault->rival_count; i++)
			excuse_site(cluster, fault, fault->rivals[i], excuses);
	}
}

static bool is_excused(const struct rp_cluster *cluster, const struct excuses *excuses,
		       uint32_t nic)
{
	uint32_t router = cluster->nics.at[nic].router;

	if (excuses->of_all || excuses->of_nics[nic])
		return true;
	return router != RP_NO_INDEX && excuses->of_routers[router];
}

static bool fails(const struct rp_cluster *cluster, const struct rp_cluster_nic *nic)
{
	if (!rp_host_works(cluster, nic->host))
		return false;
	return nic->write_from == RP_WRITE_FAILS || nic->write_to == RP_WRITE_FAILS;
}

static const char *direction_text(const struct rp_cluster_nic *nic)
{
	if (nic->write_to != RP_WRITE_FAILS)
		return "from";
	if (nic->write_from != RP_WRITE_FAILS)
		return "to";
	return "from and to";
}

static void cite_nic(const struct rp_cluster *cluster, uint32_t index, struct rp_finding *finding)
{
	const struct rp_cluster_nic *nic = &cluster->nics.at[index];

	rp_finding_cite(finding,
			"WRITEs %s %s failed with %s, while %" PRIu64 " of %" PRIu64
			" probes from it and to it arrived.%s%s",
			direction_text(nic), rp_nic_label(cluster, index).s,
			rp_phrase_count(nic->write_partners, "partner").s,
			nic->in.sent + nic->out.sent - nic->in.lost - nic->out.lost,
			nic->in.sent + nic->out.sent, nic->write_error[0] ? " " : "",
			nic->write_error);
}

/* @doubt is NULL if it is proven. */
static void report_writes(struct rp_judging *judging, const struct rp_indexes *nics,
			  const char *doubt)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_cluster_totals totals = rp_cluster_totals(cluster);
	struct rp_nic_words words = rp_nic_words(cluster, nics->at[0]);
	struct rp_cluster_finding *finding =
		rp_cluster_add(judging, RP_CAUSE_QP_SILENT, RP_PROVEN, "RC WRITEs fail on %s.",
			       rp_nics_text(cluster, nics).s);

	rp_list_nics(judging, finding, nics);
	for (size_t i = 0; i < rp_min(nics->count, RP_CITED_MAX); i++)
		cite_nic(cluster, nics->at[i], &finding->is);
	rp_finding_cite(&finding->is, "WRITEs work on %u of %u NICs.", totals.working_writes,
			totals.tried_writes);
	if (doubt) {
		finding->is.confidence = RP_LIKELY;
		rp_finding_cite(&finding->is, "%s", doubt);
	}
	rp_finding_advise(
		&finding->is,
		"On %s, read 'dmesg -T' and 'rdma statistic show'. Then start 'rdmapkt "
		"serve' on another host, and run 'rdmapkt diag --driver verbs -d %s PEER' "
		"on %s.",
		words.host.s, words.device.s, words.host.s);
}

static const char *common_doubt(const struct rp_cluster *cluster, const struct excuses *excuses)
{
	if (!rp_cluster_totals(cluster).working_writes)
		return "A fault that all hosts or switches share would look the same.";
	if (excuses->may_cross_a_fault)
		return "The WRITEs may also have crossed a fault of the wire that this check has "
		       "found. Repair that first.";
	return NULL;
}

static void judge_failures(struct rp_judging *judging, const struct rp_indexes *failures,
			   const struct excuses *excuses)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_indexes excused = { 0 }, tried_once = { 0 }, tried_often = { 0 };

	RP_EACH(nic, *failures) {
		if (is_excused(cluster, excuses, *nic))
			rp_indexes_add(judging, &excused, *nic);
		else if (cluster->nics.at[*nic].write_partners < PARTNERS_FOR_PROOF)
			rp_indexes_add(judging, &tried_once, *nic);
		else
			rp_indexes_add(judging, &tried_often, *nic);
	}
	if (tried_often.count)
		report_writes(judging, &tried_often, common_doubt(cluster, excuses));
	if (tried_once.count)
		report_writes(
			judging, &tried_once,
			"With only one partner, the fault may lie in either NIC of the pair.");
	if (excused.count)
		rp_report_note(
			&judging->report->report, "writes",
			"RC WRITEs fail on %s, which a fault of the wire can explain. Repeat "
			"the check after the repair.",
			rp_nics_text(cluster, &excused).s);
	rp_list_free(&excused.any);
	rp_list_free(&tried_once.any);
	rp_list_free(&tried_often.any);
}

static void excuse_and_judge(struct rp_judging *judging, const struct rp_indexes *failures)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct excuses excuses = {
		.of_nics = rp_judging_calloc(judging, cluster->nics.count, sizeof(bool)),
		.of_routers = rp_judging_calloc(judging, cluster->routers.count, sizeof(bool)),
	};

	if (excuses.of_nics && excuses.of_routers) {
		find_excuses(cluster, &excuses);
		judge_failures(judging, failures, &excuses);
	}
	free(excuses.of_nics);
	free(excuses.of_routers);
}

void rp_judge_writes(struct rp_judging *judging)
{
	rp_judge_nics(judging, fails, excuse_and_judge);
}
