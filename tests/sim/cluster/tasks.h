/* The tasks of a simulated cluster. */
#pragma once

#include "clos.h"
#include "cluster/orders.h"

struct tasks {
	const struct clos *clos;
	uint64_t random;
	struct rp_reply *collected; /* of each host: what has arrived in this round */
};

void tasks_report(const struct tasks *tasks, uint32_t host, struct rp_task_report *report);

/* Returns how long that would have taken. */
uint64_t tasks_carry_out(struct tasks *tasks, uint32_t host, const struct rp_order *order,
			 struct rp_reply *reply);
