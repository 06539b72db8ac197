/* Surveys a host again and again, in the background, and notices when its report is out of date. */
#pragma once

#include "evidence/task.h"

/* It runs in another thread, and may outlive the surveyor. Free @report after a failure too. */
struct rp_survey {
	int (*run)(const void *context, struct rp_task_report *report);
	const void *context;
};

struct rp_surveyor;

/* NULL without memory. */
struct rp_surveyor *rp_surveyor_open(struct rp_survey survey);

/* Never waits. True if a survey has ended, and then the caller frees @report. */
bool rp_surveyor_poll(struct rp_surveyor *surveyor, struct rp_task_report *report);

/* The next surveys come sooner, as they do after the start. */
void rp_surveyor_hurry(struct rp_surveyor *surveyor);

/* @surveyor may be NULL. */
void rp_surveyor_close(struct rp_surveyor *surveyor);

/* True if rank 0 needs @fresh. It does not for a NIC that has only lost its link. */
bool rp_report_is_outdated(const struct rp_task_report *old, const struct rp_task_report *fresh);
