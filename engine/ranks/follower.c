#include "ranks/follower.h"

#include <stdlib.h>

#include "base/stop.h"
#include "base/time.h"
#include "cluster/messages.h"

#define MESSAGE_NS (30 * RP_SECOND)

static uint64_t message_deadline(void)
{
	return rp_time_ns(CLOCK_MONOTONIC) + MESSAGE_NS;
}

static int send_and_free(struct rp_follower *follower, struct rp_bytes bytes)
{
	struct rp_message message = { bytes.data, bytes.count };
	int failure = -ENOMEM;

	if (bytes.data)
		failure = rp_member_send(follower->member, &message, message_deadline());
	free(bytes.data);
	/* That is left to the reader, since rank 0 may have ended the run before it closed. */
	if (failure == -ECONNRESET)
		return 0;
	return failure;
}

int rp_follower_report(struct rp_follower *follower, struct rp_task_report *report)
{
	rp_agent_close(follower->agent);
	follower->agent = rp_agent_open(report);
	if (!follower->agent)
		return -ENOMEM;
	return send_and_free(follower, rp_report_encode(report));
}

bool rp_follower_wait(struct rp_follower *follower, uint64_t wait_ns)
{
	return rp_agent_wait(follower->agent, rp_member_fd(follower->member), wait_ns);
}

int rp_follower_receive(struct rp_follower *follower, struct rp_order *order)
{
	struct rp_message message;
	int failure = rp_member_receive(follower->member, &message, message_deadline());

	*order = (struct rp_order){ 0 };
	if (failure)
		return failure;
	if (!rp_order_decode(message.data, message.bytes, order))
		failure = -EBADMSG;
	free(message.data);
	return failure;
}

int rp_follower_obey(struct rp_follower *follower, const struct rp_order *order)
{
	struct rp_reply reply;
	int failure =
		rp_agent_carry_out(follower->agent, order, rp_member_fd(follower->member), &reply);

	if (!failure && !rp_stop_requested())
		failure = send_and_free(follower, rp_reply_encode(&reply));
	rp_reply_free(&reply);
	return failure;
}

int rp_follower_explain(int failure, struct rp_error *err)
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
