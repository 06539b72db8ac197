/* NICs that doctor does not miss on their own host, although most other hosts have them. */
#include <stdlib.h>

#include "verdict/cluster_rules.h"

static bool has_reported(const struct rp_cluster_host *host)
{
	if (host->state == RP_TASK_HUNG || host->state == RP_TASK_DIED)
		return host->report.nics.count;
	return host->state == RP_TASK_WORKS;
}

static bool has_fault(const struct rp_task_report *report, uint32_t nic)
{
	RP_EACH(fault, report->faults)
		if (fault->nic == nic)
			return true;
	return false;
}

static bool has_usable_nic(const struct rp_task_report *report)
{
	RP_EACH(nic, report->nics)
		if (nic->is_usable)
			return true;
	return false;
}

static bool is_idle_without_fault(const struct rp_cluster *cluster,
				  const struct rp_cluster_nic *nic)
{
	const struct rp_cluster_host *host = &cluster->hosts.at[nic->host];

	if (nic->is.is_usable || nic->error[0] || nic->twin != RP_NO_INDEX || !has_reported(host))
		return false;
	if (has_fault(&host->report, nic->index_on_host))
		return false;
	return has_usable_nic(&host->report) || !has_fault(&host->report, RP_NO_INDEX);
}

static int compare_devices(const void *a, const void *b, void *context)
{
	const struct rp_cluster_nic *nics = context;
	const struct rp_cluster_nic *first = &nics[*(const uint32_t *)a];
	const struct rp_cluster_nic *second = &nics[*(const uint32_t *)b];
	int order = strcmp(rp_nic_name(&first->is), rp_nic_name(&second->is));

	if (order)
		return order;
	return (first->is.port > second->is.port) - (first->is.port < second->is.port);
}

/* For each NIC, the number of usable NICs with its name. The caller frees it. */
static uint32_t *count_usable_namesakes(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	size_t count = cluster->nics.count;
	uint32_t *order = rp_judging_calloc(judging, count, sizeof(*order));
	uint32_t *usable;

	if (!order)
		return NULL;
	for (uint32_t nic = 0; nic < count; nic++)
		order[nic] = nic;
	qsort_r(order, count, sizeof(*order), compare_devices, cluster->nics.at);
	usable = rp_judging_calloc(judging, count, sizeof(*usable));
	for (size_t start = 0, end = 0; usable && start < count; start = end) {
		uint32_t sum = 0;

		while (end < count &&
		       !compare_devices(&order[start], &order[end], cluster->nics.at))
			sum += cluster->nics.at[order[end++]].is.is_usable;
		for (size_t i = start; i < end; i++)
			usable[order[i]] = sum;
	}
	free(order);
	return usable;
}

static void report_idle_nics(struct rp_judging *judging, enum rp_cause cause,
			     const struct rp_indexes *nics, uint32_t usable, uint32_t hosts)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_nic_words words = rp_nic_words(cluster, nics->at[0]);
	struct rp_cluster_finding *finding = rp_cluster_add(
		judging, cause, RP_LIKELY,
		"RoCE cannot use %s, although it can use the same device on most hosts.",
		rp_nics_text(cluster, nics).s);

	rp_list_nics(judging, finding, nics);
	rp_finding_cite(&finding->is, "%s is usable on %u of %u hosts.",
			rp_nic_name(&cluster->nics.at[nics->at[0]].is), usable, hosts);
	if (cause == RP_CAUSE_NO_GID)
		rp_finding_cite(&finding->is, "On %s it has no IP address, and may also be down.",
				words.host.s);
	rp_finding_cite(&finding->is, "A port that is left unused on purpose would look the same.");
	rp_finding_advise(&finding->is, "Run 'rdmapkt doctor -d %s' on %s.%s", words.device.s,
			  words.host.s, rp_likewise_text(finding));
}

static void judge_idle_nics(struct rp_judging *judging, uint32_t hosts)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_indexes idle = rp_pick_nics(judging, is_idle_without_fault);
	struct rp_indexes down = { 0 }, without_address = { 0 };
	uint32_t *usable = NULL;

	if (idle.count)
		usable = count_usable_namesakes(judging);
	RP_EACH(nic, idle) {
		if (!usable || 2 * usable[*nic] <= hosts)
			continue;
		if (rp_gid_is_zero(&cluster->nics.at[*nic].is.address))
			rp_indexes_add(judging, &without_address, *nic);
		else
			rp_indexes_add(judging, &down, *nic);
	}
	if (usable && down.count)
		report_idle_nics(judging, RP_CAUSE_LINK_DOWN, &down, usable[down.at[0]], hosts);
	if (usable && without_address.count)
		report_idle_nics(judging, RP_CAUSE_NO_GID, &without_address,
				 usable[without_address.at[0]], hosts);
	free(usable);
	rp_list_free(&idle.any);
	rp_list_free(&down.any);
	rp_list_free(&without_address.any);
}

/* How many NICs most hosts have. */
struct usual_count {
	uint32_t nics, hosts, all_hosts;
};

static struct usual_count usual_count(const struct rp_cluster *cluster)
{
	uint32_t hosts_with[RP_TASK_NICS_MAX + 1] = { 0 };
	struct usual_count usual = { 0 };

	RP_EACH(host, cluster->hosts) {
		if (!has_reported(host))
			continue;
		hosts_with[rp_min(host->report.nics.count, RP_TASK_NICS_MAX)]++;
		usual.all_hosts++;
	}
	for (uint32_t nics = 0; nics <= RP_TASK_NICS_MAX; nics++) {
		if (hosts_with[nics] < usual.hosts)
			continue;
		usual.nics = nics;
		usual.hosts = hosts_with[nics];
	}
	return usual;
}

static void report_short_hosts(struct rp_judging *judging, const struct rp_indexes *hosts,
			       const struct usual_count *usual)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_cluster_finding *finding = rp_cluster_add(judging, RP_CAUSE_LINK_DOWN, RP_LIKELY,
							    "A NIC seems to be missing from %s.",
							    rp_hosts_text(cluster, hosts).s);

	RP_EACH(host, *hosts)
		rp_list_host(judging, finding, *host);
	rp_finding_cite(&finding->is, "%s has %s, while %u of %u hosts have %u.",
			rp_host_label(cluster, hosts->at[0]).s,
			rp_phrase_count(cluster->hosts.at[hosts->at[0]].report.nics.count, "NIC").s,
			usual->hosts, usual->all_hosts, usual->nics);
	rp_finding_cite(
		&finding->is,
		"A host that was built with fewer NICs, or a job that was given fewer, would "
		"look the same.");
	rp_finding_advise(&finding->is,
			  "On %s, compare 'rdma link' and 'lspci' with those of another host, and "
			  "search 'dmesg -T' for errors of the NIC's driver.%s",
			  rp_host_label(cluster, hosts->at[0]).s, rp_likewise_text(finding));
}

/* A host with half as many NICs or fewer is more often another kind of host than a broken one. */
static void judge_nic_counts(struct rp_judging *judging, const struct usual_count *usual)
{
	const struct rp_cluster *cluster = judging->cluster;
	bool is_majority = 2 * usual->hosts > usual->all_hosts;
	struct rp_indexes suspects = { 0 }, others = { 0 };

	for (uint32_t index = 0; index < cluster->hosts.count; index++) {
		const struct rp_cluster_host *host = &cluster->hosts.at[index];
		size_t nics = host->report.nics.count;

		if (!has_reported(host) || nics >= usual->nics || host->lacks_rdma)
			continue;
		if (!has_usable_nic(&host->report) && has_fault(&host->report, RP_NO_INDEX))
			continue;
		if (is_majority && (2 * nics > usual->nics || !nics))
			rp_indexes_add(judging, &suspects, index);
		else
			rp_indexes_add(judging, &others, index);
	}
	if (suspects.count)
		report_short_hosts(judging, &suspects, usual);
	if (others.count)
		rp_report_note(&judging->report->report, "fewer-nics",
			       "%u of %u hosts have %s. There are fewer on %s. If that is not "
			       "intended, read 'rdma link' and 'dmesg -T' there.",
			       usual->hosts, usual->all_hosts,
			       rp_phrase_count(usual->nics, "NIC").s,
			       rp_hosts_text(cluster, &others).s);
	rp_list_free(&suspects.any);
	rp_list_free(&others.any);
}

static void judge_hosts_without_rdma(struct rp_judging *judging)
{
	const struct rp_cluster *cluster = judging->cluster;
	struct rp_indexes hosts = { 0 };
	struct rp_cluster_finding *finding;

	for (uint32_t index = 0; index < cluster->hosts.count; index++)
		if (cluster->hosts.at[index].lacks_rdma && rp_host_works(cluster, index))
			rp_indexes_add(judging, &hosts, index);
	if (!hosts.count)
		return;
	finding =
		rp_cluster_add(judging, RP_CAUSE_NOT_ROCE, RP_PROVEN,
			       "There is no RoCE device on %s.", rp_hosts_text(cluster, &hosts).s);
	RP_EACH(host, hosts)
		rp_list_host(judging, finding, *host);
	rp_finding_cite(
		&finding->is,
		"Most hosts have RoCE devices, and %s has only plain interfaces. Those were "
		"not probed.",
		rp_host_label(cluster, hosts.at[0]).s);
	rp_finding_advise(&finding->is,
			  "On %s, run 'rdmapkt doctor', which says how to load the RDMA driver.%s",
			  rp_host_label(cluster, hosts.at[0]).s, rp_likewise_text(finding));
	rp_list_free(&hosts.any);
}

void rp_judge_absent_nics(struct rp_judging *judging)
{
	struct usual_count usual = usual_count(judging->cluster);

	judge_hosts_without_rdma(judging);
	judge_idle_nics(judging, usual.all_hosts);
	judge_nic_counts(judging, &usual);
}
