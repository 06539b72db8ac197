#include "ranks/worker.h"

#include <stdlib.h>

#include "agent/agent.h"
#include "base/stop.h"
#include "base/time.h"
#include "cluster/messages.h"

#define MESSAGE_NS (30 * RP_SECOND)

/* After the slowest task has replied, rank 0 plans the next order. */
#define PLANNING_NS (120 * RP_SECOND)

struct worker {
	struct rp_member *member;
	struct rp_agent *agent;
	uint64_t patience_ns; /* for the next order */
	bool has_ended;
};

static uint64_t message_deadline(void)
{
	return rp_time_ns(CLOCK_MONOTONIC) + MESSAGE_NS;
}

static int send_and_free(struct worker *worker, struct rp_bytes bytes)
{
	struct rp_message message = { bytes.data, bytes.count };
	int failure = -ENOMEM;

	if (bytes.data)
		failure = rp_member_send(worker->member, &message, message_deadline());
	free(bytes.data);
	return failure;
}

static int receive_order(struct worker *worker, struct rp_order *order)
{
	struct rp_message message;
	int failure;

	if (!rp_agent_wait(worker->agent, rp_member_fd(worker->member), worker->patience_ns))
		return -ETIMEDOUT;
	failure = rp_member_receive(worker->member, &message, message_deadline());
	if (failure)
		return failure;
	if (!rp_order_decode(message.data, message.bytes, order))
		failure = -EBADMSG;
	free(message.data);
	return failure;
}

static int follow_order(struct worker *worker)
{
	struct rp_order order = { 0 };
	struct rp_reply reply = { 0 };
	int failure = receive_order(worker, &order);

	worker->has_ended = !failure && order.kind == RP_ORDER_END;
	worker->patience_ns = order.limit_ns + PLANNING_NS;
	if (!failure && !worker->has_ended)
		failure = rp_agent_carry_out(worker->agent, &order, rp_member_fd(worker->member),
					     &reply);
	if (!failure && !worker->has_ended && !rp_stop_requested())
		failure = send_and_free(worker, rp_reply_encode(&reply));
	rp_order_free(&order);
	rp_reply_free(&reply);
	return failure;
}

static int explain(int failure, struct rp_error *err)
{
	if (failure == -ENOMEM)
		return rp_fail(err, ENOMEM, "Memory ran out. Free some, and run this again.");
	if (failure == -ETIMEDOUT)
		return rp_fail(err, ETIMEDOUT, "Rank 0 has stopped giving orders. Check its host.");
	if (failure == -EBADMSG || failure == -EINVAL)
		return rp_fail(err, EBADMSG,
			       "Rank 0 has sent an order that this task cannot read. Run the same "
			       "version of rdmapkt on all hosts.");
	return rp_fail(err, ECONNRESET,
		       "Rank 0 has closed the connection before the end of the run. Its output "
		       "says why.");
}

int rp_work(struct rp_member *member, struct rp_task_report *report, uint64_t wait_ns,
	    struct rp_error *err)
{
	struct worker worker = { .member = member,
				 .agent = rp_agent_open(report),
				 .patience_ns = wait_ns + PLANNING_NS };
	int failure = -ENOMEM;

	if (worker.agent)
		failure = send_and_free(&worker, rp_report_encode(report));
	while (!failure && !worker.has_ended && !rp_stop_requested())
		failure = follow_order(&worker);
	rp_agent_close(worker.agent);
	if (!failure || rp_stop_requested())
		return 0;
	return explain(failure, err);
}
