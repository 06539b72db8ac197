/*
 * Rank 0's side of fabric: it plans the probes, takes the replies, and places the faults. It reads
 * no clock and does no I/O. docs/fabric.md has the method.
 */
#pragma once

#include "cluster/orders.h"

#define RP_ALL_PAIRS_NICS_MAX 2048

struct rp_check;

enum rp_stage {
	RP_STAGE_OPEN,
	RP_STAGE_RAILS,
	RP_STAGE_PROBES,
	RP_STAGE_SIZES,
	RP_STAGE_PATHS,
	RP_STAGE_WRITES,
	RP_STAGE_END,
};

/* One order for every task that works. */
struct rp_check_step {
	enum rp_stage stage;
	enum rp_order_kind kind;
	unsigned int pass; /* 0 for the first probes, and from 1 for those that follow up */
	uint64_t items;	   /* probes, flows or NICs, of all tasks */
	uint64_t limit_ns;
};

/* @cluster has its settings and its hosts, and the check fills in the rest. NULL without memory. */
struct rp_check *rp_check_open(struct rp_cluster *cluster);

/* Call it when each task has replied to the last step, or is no longer RP_TASK_WORKS. */
struct rp_check_step rp_check_next(struct rp_check *check);

/* Fills @order for the present step. The caller frees it. */
void rp_check_order(struct rp_check *check, uint32_t host, struct rp_order *order);

/* False if @reply does not fit the order, and then nothing of it is used. */
bool rp_check_take(struct rp_check *check, uint32_t host, const struct rp_reply *reply);

/* Places the faults by all that is known, also before the last step, and frees @check. */
void rp_check_finish(struct rp_check *check);
