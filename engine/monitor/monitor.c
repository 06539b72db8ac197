#include "monitor/monitor.h"

#include <stdlib.h>

#include "monitor/totals.h"
#include "monitor/tracker.h"
#include "verdict/cluster_judge.h"

struct rp_monitor {
	struct rp_watch *watch;
	struct rp_fault_tracker tracker;
	struct rp_totals totals;
};

struct rp_monitor *rp_monitor_open(struct rp_watch *watch, struct rp_monitor_listener listener)
{
	struct rp_monitor *monitor = calloc(1, sizeof(*monitor));

	if (!monitor)
		return NULL;
	monitor->watch = watch;
	monitor->tracker.listener = listener;
	return monitor;
}

/* False without memory. */
static bool take_report(struct rp_monitor *monitor, const struct rp_cluster *cluster,
			struct rp_cluster_report *report, uint64_t now_ns)
{
	if (report->report.is_incomplete)
		return false;
	if (!rp_add_turn(&monitor->totals, monitor->watch, report, now_ns))
		return false;
	rp_nic_errors_cite(&monitor->totals.recent_errors, cluster, report);
	if (!rp_track_findings(&monitor->tracker, cluster, report, now_ns))
		return false;
	monitor->totals.figures.suspects = rp_count_suspects(&monitor->tracker);
	return rp_list_open_faults(&monitor->tracker, &monitor->totals.figures);
}

static void take_turn(struct rp_monitor *monitor, struct rp_cluster *cluster, uint64_t now_ns)
{
	struct rp_cluster_report report = { 0 };

	rp_judge_cluster(cluster, &report);
	if (!take_report(monitor, cluster, &report, now_ns))
		cluster->lacked_memory = true;
	rp_cluster_report_free(&report);
}

struct rp_check_step rp_monitor_next(struct rp_monitor *monitor, uint64_t now_ns)
{
	struct rp_check_step step = rp_watch_next(monitor->watch, now_ns);
	struct rp_cluster *cluster = rp_watch_turn(monitor->watch)->cluster;

	if (step.kind == RP_ORDER_END && !cluster->lacked_memory)
		take_turn(monitor, cluster, now_ns);
	return step;
}

const struct rp_figures *rp_monitor_figures(const struct rp_monitor *monitor)
{
	return &monitor->totals.figures;
}

void rp_monitor_close(struct rp_monitor *monitor)
{
	if (!monitor)
		return;
	rp_fault_tracker_free(&monitor->tracker);
	rp_totals_free(&monitor->totals);
	free(monitor);
}
