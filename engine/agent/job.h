/* A part of an order that one NIC carries out, beside all the others. */
#pragma once

#include "agent/tallies.h"

struct rp_job;
struct rp_endpoint;

/* Those that take an answer may be NULL. They may bring @due_ns forward. */
struct rp_job_ops {
	/*
	 * Never waits. All that had arrived by @now_ns has been taken. Returns when it is next due,
	 * or RP_NEVER if it is done.
	 */
	uint64_t (*step)(struct rp_job *job, uint64_t now_ns);

	/* Completes its results, even if it is not done, and frees it. */
	void (*close)(struct rp_job *job, uint64_t now_ns);

	void (*take_echo)(struct rp_job *job, const struct rp_probe_arrival *echo);
	void (*take_reject)(struct rp_job *job, uint64_t transaction, uint64_t arrived_ns);
	void (*take_ping_reply)(struct rp_job *job, uint32_t id);
	void (*take_error)(struct rp_job *job, const struct rp_roce_error *error);
};

struct rp_job {
	const struct rp_job_ops *ops;
	uint64_t due_ns;
	bool times_by_waking; /* its answers have no time stamp, so they must be taken at once */
};

/*
 * Each adds a job for the items of @order that are its kind, if @end has any. @reply already has a
 * result for each item. They return false without memory.
 */
bool rp_trials_start(struct rp_endpoint *end, const struct rp_order *order, struct rp_reply *reply);
bool rp_counted_trials_start(struct rp_endpoint *end, const struct rp_order *order,
			     struct rp_reply *reply);
bool rp_traces_start(struct rp_endpoint *end, const struct rp_order *order, struct rp_reply *reply);
bool rp_writes_start(struct rp_endpoint *end, const struct rp_order *order, struct rp_reply *reply);
