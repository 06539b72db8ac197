/* What every task of monitor does on one connection: it follows orders, and renews its report. */
#pragma once

#include "meeting/meeting.h"
#include "ranks/surveyor.h"

/* It lasts from one connection to the next. */
struct rp_watcher {
	struct rp_task_report report;
	struct rp_surveyor *surveyor;
};

/* Surveys the host for the first time. False without memory. Close it in any case. */
bool rp_watcher_open(struct rp_watcher *watcher, struct rp_survey survey);

/*
 * Returns 0 once rank 0 has dismissed the task, or a stop is requested. Rank 0 may be silent for
 * any time, since TCP tells when its host is gone.
 */
int rp_watcher_work(struct rp_watcher *watcher, struct rp_member *member, struct rp_error *err);

void rp_watcher_close(struct rp_watcher *watcher);
