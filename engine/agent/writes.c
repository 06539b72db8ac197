/* The three orders by which a NIC's own RDMA engine does a WRITE. */
#include <stdio.h>
#include <stdlib.h>

#include "agent/endpoint.h"
#include "agent/writer.h"

#define POLL_NS (2 * RP_MS)

struct write_job {
	struct rp_job base;
	struct rp_writer *writer;
	struct rp_write_result *result;
};

static uint64_t step(struct rp_job *job, uint64_t now_ns)
{
	struct write_job *write = (struct write_job *)job;

	if (rp_writer_poll(write->writer, write->result))
		return RP_NEVER;
	return now_ns + POLL_NS;
}

static void close_job(struct rp_job *job, uint64_t now_ns)
{
	if (job->due_ns != RP_NEVER)
		step(job, now_ns);
	free(job);
}

static bool start_write(struct rp_endpoint *end, struct rp_write_result *result)
{
	static const struct rp_job_ops ops = { .step = step, .close = close_job };
	struct write_job *write = malloc(sizeof(*write));

	if (!write)
		return false;
	*write = (struct write_job){ .base.ops = &ops, .writer = end->writer, .result = result };
	end->jobs.at[end->jobs.count++] = &write->base;
	rp_writer_start(end->writer);
	return true;
}

static bool carry_out(struct rp_endpoint *end, enum rp_order_kind kind,
		      const struct rp_write_order *order, struct rp_write_result *result)
{
	if (!end->context)
		snprintf(result->error, sizeof(result->error), "It has no RDMA device.");
	else if (kind == RP_ORDER_MAKE_QP)
		end->writer = rp_writer_open(end->context, end->nic, result);
	else if (!end->writer)
		snprintf(result->error, sizeof(result->error), "No RC QP could be made on it.");
	else if (kind == RP_ORDER_CONNECT)
		rp_writer_connect(end->writer, order, end->traffic_class, result);
	else
		return start_write(end, result);
	return true;
}

bool rp_writes_start(struct rp_endpoint *end, const struct rp_order *order, struct rp_reply *reply)
{
	if (order->kind == RP_ORDER_MAKE_QP) {
		rp_writer_close(end->writer);
		end->writer = NULL;
	}
	for (size_t i = 0; i < order->writes.count; i++)
		if (order->writes.at[i].nic == end->index)
			return carry_out(end, order->kind, &order->writes.at[i],
					 &reply->writes.at[i]);
	return true;
}
