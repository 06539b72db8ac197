#include "evidence/cluster.h"

#include <bsd/string.h>

#include "base/utf8.h"

void rp_cluster_free(struct rp_cluster *cluster)
{
	RP_EACH(host, cluster->hosts)
		rp_task_report_free(&host->report);
	RP_EACH(router, cluster->routers)
		rp_list_free(&router->addresses.any);
	rp_list_free(&cluster->hosts.any);
	rp_list_free(&cluster->nics.any);
	rp_list_free(&cluster->flows.any);
	rp_list_free(&cluster->routers.any);
	rp_list_free(&cluster->links.any);
	rp_list_free(&cluster->faults.any);
	rp_list_free(&cluster->names.list.any);
}

bool rp_cluster_add_listed_peer(struct rp_cluster *cluster, const char *name,
				const struct rp_gid *address)
{
	struct rp_cluster_host *host = rp_list_add(&cluster->hosts);
	struct rp_nic *nic = host ? rp_list_add(&host->report.nics) : NULL;

	if (!nic)
		return false;
	host->state = RP_TASK_NOT_NEEDED;
	strlcpy(host->report.name, name, sizeof(host->report.name));
	rp_utf8_tidy(host->report.name);
	nic->address = *address;
	nic->is_usable = true;
	return true;
}
