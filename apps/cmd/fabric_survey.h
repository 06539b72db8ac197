/* Runs doctor on this host for fabric and monitor, and lists the NICs that take part. */
#pragma once

#include "base/error.h"
#include "evidence/task.h"

struct survey_question {
	const char *const *devices; /* RDMA devices, netdevs or PCI addresses; none: all */
	unsigned int device_count;
	struct rp_maybe gid_index;
	bool prefers_ipv6;
};

/*
 * Whatever is wrong with the host becomes a fault in @report, so that rank 0 can tell. It fails
 * only without memory. Free @report after a failure too.
 */
int survey_host(const struct survey_question *question, struct rp_task_report *report);
