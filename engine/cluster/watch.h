/* A check without an end, over a sliding window. It reads no clock and does no I/O. */
#pragma once

#include "cluster/check.h"
#include "cluster/outcome.h"

#define RP_WATCH_PROBES_PER_SECOND 100 /* the default */

struct rp_watch;

/* A peer on which no task runs. */
struct rp_listed_peer {
	char name[RP_TASK_NAME_BYTES]; /* may be empty */
	struct rp_gid address;
};

/*
 * @cluster has its settings, and a host for each rank in the state RP_TASK_NEVER_JOINED. The watch
 * fills in the rest, but for the names of the routers. Its settings have the steady rate.
 * NULL without memory.
 */
struct rp_watch *rp_watch_open(struct rp_cluster *cluster);

/* @watch may be NULL. The caller still frees the cluster. */
void rp_watch_close(struct rp_watch *watch);

/*
 * These three may be called at any time. A task that joins gets no order until the watch has made
 * its host RP_TASK_WORKS, some seconds later. The first order is then RP_ORDER_OPEN. A task that
 * works may join again with a new report. @report is moved, and left empty.
 */
void rp_watch_join(struct rp_watch *watch, uint32_t rank, struct rp_task_report *report);
void rp_watch_lose_task(struct rp_watch *watch, uint32_t rank, enum rp_task_state state);
void rp_watch_list_peers(struct rp_watch *watch, const struct rp_listed_peer *peers, size_t count);

/*
 * Like rp_check_next(). @now_ns is on CLOCK_MONOTONIC. RP_ORDER_END is no order for the tasks: it
 * means to wait for the limit of the step, and to call again. It cannot go on once the cluster has
 * lacked memory.
 */
struct rp_check_step rp_watch_next(struct rp_watch *watch, uint64_t now_ns);

/* Like rp_check_order() and rp_check_take(). Only a host in the state RP_TASK_WORKS gets orders. */
void rp_watch_order(struct rp_watch *watch, uint32_t host, struct rp_order *order);
bool rp_watch_take(struct rp_watch *watch, uint32_t host, const struct rp_reply *reply);

/* What the latest turn has measured. It is valid while the step is RP_ORDER_END. */
struct rp_turn {
	struct rp_cluster *cluster;
	bool has_new_nics; /* the cluster's list of them was made afresh */
	const struct rp_outcomes *outcomes;
	RP_LIST(struct rp_nic_counter) counters; /* @nic is a place in the cluster's list */
};

const struct rp_turn *rp_watch_turn(const struct rp_watch *watch);

/* Stores the links that @flow is known to cross, and returns how many. */
unsigned int rp_watch_route(const struct rp_watch *watch, uint32_t flow,
			    uint32_t links[RP_ROUTE_LINKS_MAX]);
