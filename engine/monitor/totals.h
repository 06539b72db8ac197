/* Adds what each turn has measured to the figures. Private to monitor/. */
#pragma once

#include "cluster/watch.h"
#include "evidence/cluster_report.h"
#include "monitor/figures.h"
#include "monitor/nic_errors.h"

/* All zeros is a new one. */
struct rp_totals {
	struct rp_figures figures;
	struct rp_nic_errors recent_errors;
	uint32_t *place_of_nic; /* among the figures, for each NIC of the cluster */
	size_t known_names;	/* of routers, when the links were last named */
};

/* False without memory. */
bool rp_add_turn(struct rp_totals *totals, const struct rp_watch *watch,
		 const struct rp_cluster_report *report, uint64_t now_ns);
void rp_totals_free(struct rp_totals *totals);
