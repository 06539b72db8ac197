/*
 * Rank 0's side of monitor: it turns the findings of a sliding window into events and figures. It
 * reads no clock and does no I/O. docs/monitor.md has the method.
 */
#pragma once

#include "cluster/watch.h"
#include "evidence/cluster_report.h"
#include "monitor/figures.h"

enum rp_event_kind {
	RP_FAULT_STARTS,
	RP_FAULT_CHANGES, /* it has got another cause, a better place, or far more loss */
	RP_FAULT_ENDS,
};

/* It is valid only during the call that delivers it. */
struct rp_event {
	enum rp_event_kind kind;
	uint64_t number; /* of the fault, from 1. All its events have the same */
	const struct rp_subject *subject;
	const char *summary; /* for an end, that of the last start or change */

	/* How long ago it was first seen, and last seen. */
	uint64_t first_seen_ago_ns, last_seen_ago_ns;
	uint32_t returns;  /* how often it went away and came back in between */
	bool is_unwatched; /* it ends because what it was about is no longer probed */

	/* Not for an end. A finding about several hosts or NICs gives an event for each. */
	const struct rp_cluster_finding *finding;
	bool is_like_last; /* the event before has the same finding */
	const struct rp_cluster_report *report;
	const struct rp_cluster *cluster;
};

struct rp_monitor;

struct rp_monitor_listener {
	void (*take_event)(void *context, const struct rp_event *event);
	void *context;
};

/* @watch must outlive it. NULL without memory. */
struct rp_monitor *rp_monitor_open(struct rp_watch *watch, struct rp_monitor_listener listener);

/*
 * Call it in place of rp_watch_next(). When that has judged the window, this delivers the events
 * and brings the figures up to date, and then their count of turns has risen.
 */
struct rp_check_step rp_monitor_next(struct rp_monitor *monitor, uint64_t now_ns);

const struct rp_figures *rp_monitor_figures(const struct rp_monitor *monitor);

/* @monitor may be NULL. The faults that are still open get no event. */
void rp_monitor_close(struct rp_monitor *monitor);
