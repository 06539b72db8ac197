/* What every task of fabric does, that of rank 0 too: it reports its host, and then follows orders.
 */
#pragma once

#include "evidence/task.h"
#include "meeting/meeting.h"

/*
 * Returns 0 once rank 0 has ended the run, or a stop is requested. @wait_ns is how long rank 0
 * waits for the tasks to join.
 */
int rp_work(struct rp_member *member, struct rp_task_report *report, uint64_t wait_ns,
	    struct rp_error *err);
