/* What only rank 0 does: it gathers the tasks, and carries the orders of a check to them. */
#pragma once

#include "cluster/check.h"
#include "meeting/meeting.h"

struct rp_coordinator {
	struct rp_hub *hub;
	struct rp_cluster *cluster;
	uint32_t ranks; /* the first so many hosts of the cluster */

	/* Either may be NULL. The first is called once a second while tasks are missing. */
	void (*show_joining)(void *context, uint32_t joined, uint64_t waited_ns);
	void (*show_step)(void *context, const struct rp_check_step *step);
	void *context;
};

/*
 * Gives each of those hosts its task's report, and returns how many have joined. They must begin
 * as RP_TASK_NEVER_JOINED.
 */
uint32_t rp_gather_tasks(const struct rp_coordinator *coordinator, uint64_t wait_ns);

/* Runs the check to its end, or to a stop request. False if it lacks the memory to begin. */
bool rp_run_check(const struct rp_coordinator *coordinator);

/* Tells the tasks that the run is over. */
void rp_dismiss_tasks(const struct rp_coordinator *coordinator);
