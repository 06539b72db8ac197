#include "score.h"

static bool names_cable(const struct fault *fault, const struct rp_cluster_finding *finding)
{
	const struct rp_link *link = &finding->is.link;
	uint32_t from = clos_node_of(&link->from), to = clos_node_of(&link->to);
	uint32_t nic = finding->nic;

	if ((fault->kind == FAULT_MTU) != (finding->is.cause == RP_CAUSE_PATH_MTU) ||
	    !finding->fault)
		return false;
	if (nic != RP_NO_INDEX)
		return nic == fault->from || nic == fault->to;
	if (!link->is_known || rp_gid_is_zero(&link->from) || rp_gid_is_zero(&link->to))
		return false;
	return (from == fault->from && to == fault->to) ||
	       (fault->both_ways && from == fault->to && to == fault->from);
}

/* A dead switch that sends no errors has no address, so its place in the fabric must do. */
static bool names_switch(const struct clos *clos, const struct fault *fault,
			 const struct rp_cluster *cluster, const struct rp_cluster_finding *finding)
{
	uint32_t tier = 1 + (fault->from >= clos->first_agg) + (fault->from >= clos->first_core);
	const struct rp_cluster_router *router;

	if (finding->router == RP_NO_INDEX)
		return false;
	router = &cluster->routers.at[finding->router];
	if (!router->addresses.count)
		return fault->hits_errors && fault->loss > 0.8 && router->tier == tier;
	RP_EACH(address, router->addresses)
		if (clos_node_of(address) != fault->from)
			return false;
	return true;
}

static bool names_host(const struct fault *fault, const struct rp_cluster *cluster,
		       const struct rp_cluster_finding *finding)
{
	if (finding->is.cause != RP_CAUSE_RX_OVERRUN)
		return false;
	RP_EACH(nic, finding->nics)
		if (cluster->nics.at[*nic].host == fault->from)
			return true;
	return finding->host == fault->from;
}

bool finding_names(const struct clos *clos, const struct fault *fault,
		   const struct rp_cluster *cluster, const struct rp_cluster_finding *finding)
{
	if (fault->kind == FAULT_BUSY_HOST)
		return names_host(fault, cluster, finding);
	if (fault->kind == FAULT_SWITCH)
		return names_switch(clos, fault, cluster, finding);
	return names_cable(fault, finding);
}

struct score score_findings(const struct clos *clos, const struct rp_cluster *cluster,
			    const struct rp_cluster_report *report)
{
	unsigned int times_named[FAULTS_MAX] = { 0 };
	struct score score = { 0 };

	RP_EACH(finding, report->findings) {
		bool is_right = false, is_new = false;

		for (unsigned int i = 0; i < clos->fault_count; i++) {
			if (!finding_names(clos, &clos->faults[i], cluster, finding))
				continue;
			is_right = true;
			is_new |= !times_named[i]++;
		}
		score.wrong += !is_new;
		score.wrongly_proven += !is_right && finding->is.confidence == RP_PROVEN;
	}
	for (unsigned int i = 0; i < clos->fault_count; i++)
		score.missed += !times_named[i];
	return score;
}
