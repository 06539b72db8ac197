/* A task's end of the orders and replies. These return 0 or a negative errno. */
#pragma once

#include "agent/agent.h"
#include "meeting/meeting.h"

struct rp_follower {
	struct rp_member *member;
	struct rp_agent *agent;
};

/* Gives it a new agent, which has no NIC open. @report must outlive that. */
int rp_follower_report(struct rp_follower *follower, struct rp_task_report *report);

/* Serves other tasks until a message comes, which gives true, or for @wait_ns. */
bool rp_follower_wait(struct rp_follower *follower, uint64_t wait_ns);

/* Free @order in any case. */
int rp_follower_receive(struct rp_follower *follower, struct rp_order *order);

/* Carries out @order, and replies. */
int rp_follower_obey(struct rp_follower *follower, const struct rp_order *order);

/* Puts one of their failures into words, and returns a negative errno. */
int rp_follower_explain(int failure, struct rp_error *err);
