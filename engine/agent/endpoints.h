/* The NICs that an agent has open. */
#pragma once

#include "agent/endpoint.h"

struct rp_endpoints {
	const struct rp_task_report *report;
	int epoll_fd;
	struct rp_endpoint *by_index[RP_TASK_NICS_MAX];
	struct {
		struct rp_endpoint *at[RP_TASK_NICS_MAX];
		size_t count;
	} open;
	bool is_wanted[RP_TASK_NICS_MAX]; /* by the last RP_ORDER_OPEN */
};

/*
 * Opens the NICs of @order, and closes all others, since another task of this host may get them.
 * Returns 0, -ENOMEM, or -EINVAL for a NIC that the report lacks.
 */
int rp_endpoints_open(struct rp_endpoints *nics, const struct rp_order *order,
		      struct rp_reply *reply);

bool rp_endpoints_need_reopening(const struct rp_endpoints *nics);
