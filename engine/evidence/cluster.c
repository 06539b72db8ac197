#include "evidence/cluster.h"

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
