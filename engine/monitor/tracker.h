/* Decides when a fault starts and when it ends. Private to monitor/. */
#pragma once

#include "monitor/monitor.h"
#include "monitor/sightings.h"

struct rp_tracked_fault;

/* All zeros and a listener make a new one. */
struct rp_fault_tracker {
	struct rp_monitor_listener listener;
	RP_LIST(struct rp_tracked_fault) faults;
	uint64_t turn, now_ns;
	uint64_t started;
	const struct rp_cluster *cluster;
	const struct rp_cluster_report *report;
	const struct rp_cluster_finding *told_finding; /* of the last event in this turn */
};

/* Call it once in each turn. False without memory. */
bool rp_track_findings(struct rp_fault_tracker *tracker, const struct rp_cluster *cluster,
		       const struct rp_cluster_report *report, uint64_t now_ns);

uint32_t rp_count_suspects(const struct rp_fault_tracker *tracker);

/* Replaces the open findings of @figures. False without memory. */
bool rp_list_open_faults(const struct rp_fault_tracker *tracker, struct rp_figures *figures);
void rp_fault_tracker_free(struct rp_fault_tracker *tracker);
