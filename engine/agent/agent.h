/* Carries out the orders of rank 0 on the NICs of this host. One thread may use an agent. */
#pragma once

#include "cluster/orders.h"

struct rp_agent;

/* It opens no NIC yet. @report must outlive it. NULL without memory. */
struct rp_agent *rp_agent_open(const struct rp_task_report *report);

/* @agent may be NULL. */
void rp_agent_close(struct rp_agent *agent);

/*
 * Counts and answers the probes of other tasks until @fd is readable, which gives true, or until
 * @wait_ns have passed or a stop is requested.
 */
bool rp_agent_wait(struct rp_agent *agent, int fd, uint64_t wait_ns);

/* True if an open NIC can work no longer, or if one that could not be opened now can. */
bool rp_agent_needs_reopening(struct rp_agent *agent);

/*
 * Fills @reply, which the caller frees. It ends early at a stop request, or once @fd is readable.
 * Returns 0, -ENOMEM, or -EINVAL for an order that names a NIC which is not open.
 */
int rp_agent_carry_out(struct rp_agent *agent, const struct rp_order *order, int fd,
		       struct rp_reply *reply);
