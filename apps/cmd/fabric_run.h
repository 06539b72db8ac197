/* One run of fabric at rank 0, from the meeting of the tasks to the placed faults. */
#pragma once

#include "cli/options.h"
#include "evidence/cluster_report.h"
#include "meeting/launcher.h"

#define FABRIC_WAIT_NS (60 * RP_SECOND)

/* Fills @cluster, and adds notes to @report. Free both after a failure too. */
int fabric_run(const struct options *opt, const struct rp_launch *launch,
	       struct rp_cluster *cluster, struct rp_report *report, struct rp_error *err);
