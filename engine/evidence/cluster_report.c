#include "evidence/cluster_report.h"

#include <stdlib.h>

#include "base/utf8.h"

#define HOST_LABEL_BYTES 64

void rp_cluster_finding_free(struct rp_cluster_finding *finding)
{
	rp_list_free(&finding->hosts.any);
	rp_list_free(&finding->nics.any);
	rp_list_free(&finding->links.any);
	rp_list_free(&finding->alternatives.any);
}

void rp_cluster_report_free(struct rp_cluster_report *report)
{
	RP_EACH(finding, report->findings)
		rp_cluster_finding_free(finding);
	RP_EACH(difference, report->differences)
		rp_list_free(&difference->nics.any);
	rp_list_free(&report->findings.any);
	rp_list_free(&report->differences.any);
	rp_list_free(&report->names.list.any);
	rp_report_free(&report->report);
}

static int compare_names(const void *a, const void *b)
{
	const struct rp_hop_name *first = a, *second = b;

	return memcmp(&first->address, &second->address, sizeof(first->address));
}

void rp_cluster_report_set_names(struct rp_cluster_report *report, const struct rp_hop_names *names)
{
	struct rp_hop_names *sorted = &report->names;

	RP_EACH(name, names->list) {
		struct rp_hop_name *copy = rp_list_add(&sorted->list);

		if (!copy)
			break;
		*copy = *name;
	}
	if (sorted->list.count)
		qsort(sorted->list.at, sorted->list.count, sizeof(*sorted->list.at), compare_names);
}

static const char *find_name(const struct rp_hop_names *names, const struct rp_gid *address)
{
	const struct rp_hop_name wanted = { .address = *address };
	const struct rp_hop_name *found;

	if (!names->list.count)
		return NULL;
	found = bsearch(&wanted, names->list.at, names->list.count, sizeof(wanted), compare_names);
	if (!found)
		return NULL;
	return found->name;
}

const char *rp_router_name(const struct rp_cluster_report *report,
			   const struct rp_cluster_router *router, const struct rp_gid *address)
{
	const char *name = NULL;

	if (address)
		name = find_name(&report->names, address);
	for (size_t i = 0; !name && router && i < router->addresses.count; i++)
		name = find_name(&report->names, &router->addresses.at[i]);
	return name;
}

static struct rp_phrase tidy(struct rp_phrase text)
{
	rp_utf8_tidy(text.s);
	return text;
}

struct rp_phrase rp_host_label(const struct rp_cluster *cluster, uint32_t host)
{
	const char *name = cluster->hosts.at[host].report.name;

	if (!name[0])
		return rp_phrase("rank %u", host);
	return tidy(rp_phrase("%.*s", HOST_LABEL_BYTES, name));
}

struct rp_phrase rp_nic_label(const struct rp_cluster *cluster, uint32_t nic)
{
	const struct rp_cluster_nic *it = &cluster->nics.at[nic];
	struct rp_phrase host = rp_host_label(cluster, it->host);
	const char *name = rp_nic_name(&it->is);

	if (!name[0] && !cluster->hosts.at[it->host].report.name[0])
		return rp_phrase("%s", rp_gid_text(&it->is.address).s);
	if (!name[0])
		return host;
	if (it->is.device[0] && it->is.port > 1)
		return tidy(rp_phrase("%s %s:%u", host.s, name, it->is.port));
	return tidy(rp_phrase("%s %s", host.s, name));
}

struct rp_phrase rp_router_label(const struct rp_cluster *cluster,
				 const struct rp_cluster_report *report, uint32_t router)
{
	const struct rp_cluster_router *it = &cluster->routers.at[router];
	const char *name = rp_router_name(report, it, NULL);

	if (name)
		return rp_phrase("%s", name);
	if (it->addresses.count)
		return rp_phrase("%s", rp_gid_text(&it->addresses.at[0]).s);
	return rp_phrase("silent router %u", router);
}

struct rp_phrase rp_share_text(double share)
{
	double percent = 100 * share;

	if (percent >= 99.5 && percent < 100)
		return rp_phrase("over 99%%");
	if (percent >= 10)
		return rp_phrase("%.0f%%", percent);
	if (percent > 0 && percent < 0.0001)
		return rp_phrase("under 0.0001%%");
	return rp_phrase("%.2g%%", percent);
}

static void count_nic(struct rp_cluster_totals *totals, const struct rp_cluster_nic *nic)
{
	if (nic->in.sent || nic->out.sent)
		totals->probed_nics++;
	if (nic->write_from == RP_WRITE_NOT_TRIED && nic->write_to == RP_WRITE_NOT_TRIED)
		return;
	totals->tried_writes++;
	if (nic->write_from != RP_WRITE_FAILS && nic->write_to != RP_WRITE_FAILS)
		totals->working_writes++;
}

struct rp_cluster_totals rp_cluster_totals(const struct rp_cluster *cluster)
{
	struct rp_cluster_totals totals = { 0 };

	RP_EACH(host, cluster->hosts) {
		if (host->state != RP_TASK_IS_SPARE)
			totals.hosts++;
		if (host->state == RP_TASK_WORKS || host->state == RP_TASK_NOT_NEEDED)
			totals.working_hosts++;
	}
	RP_EACH(nic, cluster->nics)
		count_nic(&totals, nic);
	RP_EACH(flow, cluster->flows)
		rp_counts_add(&totals.probes, flow->probes);
	return totals;
}
