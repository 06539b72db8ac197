/* Rank 0's side of monitor's tasks, which join and leave at any time. */
#pragma once

#include "cluster/watch.h"
#include "ranks/exchange.h"

struct rp_roster;

/*
 * The tasks are the first @ranks hosts of @cluster. No wait goes beyond @end_ns, which is on
 * CLOCK_MONOTONIC. NULL without memory.
 */
struct rp_roster *rp_roster_open(struct rp_hub *hub, struct rp_cluster *cluster,
				 struct rp_watch *watch, uint32_t ranks, uint64_t end_ns);

/* Gives the orders of @step and takes the replies, or waits if it has none. */
void rp_roster_run_step(struct rp_roster *roster, const struct rp_check_step *step);

/* Tells all tasks not to join again. */
void rp_roster_dismiss(struct rp_roster *roster);

/* @roster may be NULL. */
void rp_roster_close(struct rp_roster *roster);
