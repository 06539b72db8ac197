/* Turns what fabric has measured into findings. */
#pragma once

#include "evidence/cluster_report.h"

/* @report points into @cluster. */
void rp_judge_cluster(const struct rp_cluster *cluster, struct rp_cluster_report *report);
