#include "ranks/worker.h"

#include "base/stop.h"
#include "ranks/follower.h"

/* After the slowest task has replied, rank 0 plans the next order. */
#define PLANNING_NS (120 * RP_SECOND)

struct worker {
	struct rp_follower follower;
	uint64_t patience_ns; /* for the next order */
	bool has_ended;
};

static int follow_order(struct worker *worker)
{
	struct rp_order order;
	int failure;

	if (!rp_follower_wait(&worker->follower, worker->patience_ns))
		return -ETIMEDOUT;
	failure = rp_follower_receive(&worker->follower, &order);
	worker->has_ended = !failure && order.kind == RP_ORDER_END;
	worker->patience_ns = order.limit_ns + PLANNING_NS;
	if (!failure && !worker->has_ended)
		failure = rp_follower_obey(&worker->follower, &order);
	rp_order_free(&order);
	return failure;
}

int rp_work(struct rp_member *member, struct rp_task_report *report, uint64_t wait_ns,
	    struct rp_error *err)
{
	struct worker worker = { .follower.member = member, .patience_ns = wait_ns + PLANNING_NS };
	int failure = rp_follower_report(&worker.follower, report);

	while (!failure && !worker.has_ended && !rp_stop_requested())
		failure = follow_order(&worker);
	rp_agent_close(worker.follower.agent);
	if (!failure || rp_stop_requested())
		return 0;
	return rp_follower_explain(failure, err);
}
