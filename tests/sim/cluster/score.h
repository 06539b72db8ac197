/* Holds the findings against the faults, by the addresses and hosts that a user would read. */
#pragma once

#include "clos.h"
#include "evidence/cluster_report.h"

struct score {
	unsigned int missed, wrong, wrongly_proven;
};

struct score score_findings(const struct clos *clos, const struct rp_cluster *cluster,
			    const struct rp_cluster_report *report);

bool finding_names(const struct clos *clos, const struct fault *fault,
		   const struct rp_cluster *cluster, const struct rp_cluster_finding *finding);
