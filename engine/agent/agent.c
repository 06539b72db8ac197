#include "agent/agent.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "agent/endpoints.h"
#include "base/stop.h"
#include "base/time.h"

#define SLEEP_MAX_NS (100 * RP_MS) /* a stall shows only in a timer that is late */
#define BATCH_NS     (12 * RP_MS)  /* for so long, arrivals may wait for the next timer */
#define PAUSE_NS     (50 * RP_MS)
#define FIRST_RATE   250 /* until an order names one */

struct rp_agent {
	struct rp_endpoints nics;
	uint64_t gap_ns;
	uint64_t drained_ns; /* all that had arrived by then has been taken */
	uint64_t longest_stall_ns;
};

struct rp_agent *rp_agent_open(const struct rp_task_report *report)
{
	struct rp_agent *agent = calloc(1, sizeof(*agent));

	if (!agent)
		return NULL;
	agent->nics.report = report;
	agent->gap_ns = RP_SECOND / FIRST_RATE;
	agent->nics.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (agent->nics.epoll_fd >= 0)
		return agent;
	free(agent);
	return NULL;
}

void rp_agent_close(struct rp_agent *agent)
{
	if (!agent)
		return;
	RP_EACH(end, agent->nics.open)
		rp_endpoint_close(*end);
	close(agent->nics.epoll_fd);
	free(agent);
}

static void drain(struct rp_agent *agent)
{
	struct epoll_event events[RP_TASK_NICS_MAX * (RP_SOURCES + RP_PINGER_SOCKETS)];
	int count = epoll_wait(agent->nics.epoll_fd, events, RP_COUNT(events), 0);

	for (int i = 0; i < count; i++) {
		uint32_t tag = events[i].data.u32;

		rp_endpoint_take_event(agent->nics.by_index[tag / RP_SOURCES], tag % RP_SOURCES);
	}
}

/* Returns when the first is next due. Two jobs of one NIC take turns to send. */
static uint64_t step_jobs(struct rp_agent *agent)
{
	uint64_t due_ns = RP_NEVER;

	RP_EACH(end, agent->nics.open) {
		uint64_t first = (*end)->paced_frames;

		for (unsigned int i = 0; i < (*end)->jobs.count; i++) {
			struct rp_job *job = (*end)->jobs.at[(first + i) % (*end)->jobs.count];

			if (job->due_ns <= agent->drained_ns)
				job->due_ns = job->ops->step(job, agent->drained_ns);
			due_ns = rp_min(due_ns, job->due_ns);
		}
	}
	return due_ns;
}

/* What a socket receives has the kernel's time stamp, so it need not wake us. */
static bool can_batch(struct rp_agent *agent)
{
	RP_EACH(end, agent->nics.open) {
		if ((*end)->context)
			return false;
		for (unsigned int i = 0; i < (*end)->jobs.count; i++)
			if ((*end)->jobs.at[i]->times_by_waking)
				return false;
	}
	return true;
}

static void take_stall(struct rp_agent *agent, uint64_t stall_ns)
{
	agent->longest_stall_ns = rp_max(agent->longest_stall_ns, stall_ns);
	RP_EACH(end, agent->nics.open)
		(*end)->has_woken_late = stall_ns > PAUSE_NS;
}

/* Sleeps until @due_ns at most, and takes what has arrived. True if @fd is readable. */
static bool sleep_and_drain(struct rp_agent *agent, int fd, uint64_t due_ns)
{
	struct pollfd watches[] = { { .fd = fd, .events = POLLIN },
				    { .fd = agent->nics.epoll_fd, .events = POLLIN } };
	uint64_t before_ns = agent->drained_ns;
	uint64_t sleep_ns = rp_min(rp_excess(due_ns, rp_time_ns(CLOCK_MONOTONIC)), SLEEP_MAX_NS);
	const struct timespec timeout = { .tv_nsec = (long)sleep_ns };
	nfds_t count = RP_COUNT(watches);

	if (sleep_ns <= BATCH_NS && can_batch(agent))
		count = 1;
	ppoll(watches, count, &timeout, NULL);
	agent->drained_ns = rp_time_ns(CLOCK_MONOTONIC);
	take_stall(agent, rp_excess(agent->drained_ns, before_ns + sleep_ns));
	drain(agent);
	return watches[0].revents;
}

/* True if it has ended because @fd is readable. */
static bool serve(struct rp_agent *agent, int fd, uint64_t limit_ns, bool ends_with_jobs)
{
	uint64_t deadline_ns, due_ns = 0;

	agent->drained_ns = rp_time_ns(CLOCK_MONOTONIC);
	deadline_ns = agent->drained_ns + rp_min(limit_ns, RP_NEVER - agent->drained_ns);
	while (!sleep_and_drain(agent, fd, rp_min(due_ns, deadline_ns))) {
		if (agent->drained_ns >= deadline_ns || rp_stop_requested())
			return false;
		due_ns = step_jobs(agent);
		if (ends_with_jobs && due_ns == RP_NEVER)
			return false;
	}
	return true;
}

bool rp_agent_wait(struct rp_agent *agent, int fd, uint64_t wait_ns)
{
	return serve(agent, fd, wait_ns, false);
}

bool rp_agent_needs_reopening(struct rp_agent *agent)
{
	return rp_endpoints_need_reopening(&agent->nics);
}

static void take_settings(struct rp_agent *agent, const struct rp_order *order)
{
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);

	if (order->probes_per_second)
		agent->gap_ns = rp_max(RP_SECOND / order->probes_per_second, 1);
	RP_EACH(end, agent->nics.open) {
		(*end)->traffic_class = order->traffic_class;
		rp_tallies_set_run(&(*end)->tallies, order->run);
		(*end)->tallies.echo_gap_ns = agent->gap_ns;
		(*end)->pace.gap_ns = agent->gap_ns;
		(*end)->pace.next_ns = rp_max((*end)->pace.next_ns, now_ns);
		if (order->kind == RP_ORDER_TRACE)
			(*end)->pace.gap_ns *= RP_PROBES_PER_HOP_PROBE;
	}
}

static uint64_t counted_probes(const struct rp_agent *agent)
{
	uint64_t sum = 0;

	RP_EACH(end, agent->nics.open)
		sum += (*end)->tallies.counted;
	return sum;
}

/* A probe that waits in a deep queue is late and not lost, so it waits while probes still come. */
static void await_late_probes(struct rp_agent *agent, int fd, uint64_t quiet_ns)
{
	for (int i = 0; i < RP_LINGERS_MAX; i++) {
		uint64_t before = counted_probes(agent);

		serve(agent, fd, quiet_ns, false);
		if (counted_probes(agent) == before)
			return;
	}
}

static int collect(struct rp_agent *agent, const struct rp_order *order, int fd,
		   struct rp_reply *reply)
{
	await_late_probes(agent, fd, order->limit_ns / RP_LINGERS_MAX);
	RP_EACH(end, agent->nics.open) {
		if (rp_endpoint_collect(*end, order->round, reply))
			return -ENOMEM;
		if (order->wants_counters && rp_endpoint_read_counters(*end, reply))
			return -ENOMEM;
	}
	return 0;
}

static int add_result(const struct rp_agent *agent, uint32_t nic, struct rp_list *results,
		      size_t result_bytes)
{
	if (nic >= RP_TASK_NICS_MAX || !agent->nics.by_index[nic] ||
	    results->count == RP_ORDER_ITEMS_MAX)
		return -EINVAL;
	if (!rp_list_append(results, result_bytes))
		return -ENOMEM;
	return 0;
}

static int add_results(const struct rp_agent *agent, const struct rp_order *order,
		       struct rp_reply *reply)
{
	int failure = 0;

	for (size_t i = 0; !failure && i < order->trials.count; i++)
		failure = add_result(agent, order->trials.at[i].flow.nic, &reply->trials.any,
				     sizeof(struct rp_trial_result));
	for (size_t i = 0; !failure && i < order->traces.count; i++)
		failure = add_result(agent, order->traces.at[i].flow.nic, &reply->traces.any,
				     sizeof(struct rp_trace_result));
	for (size_t i = 0; !failure && i < order->writes.count; i++)
		failure = add_result(agent, order->writes.at[i].nic, &reply->writes.any,
				     sizeof(struct rp_write_result));
	return failure;
}

static bool start_jobs(struct rp_endpoint *end, const struct rp_order *order,
		       struct rp_reply *reply)
{
	if (order->kind == RP_ORDER_TRACE)
		return rp_traces_start(end, order, reply);
	if (order->kind != RP_ORDER_SEND)
		return rp_writes_start(end, order, reply);
	if (!rp_trials_start(end, order, reply))
		return false;
	return rp_counted_trials_start(end, order, reply);
}

static void close_jobs(struct rp_endpoint *end, uint64_t now_ns)
{
	for (unsigned int i = 0; i < end->jobs.count; i++)
		end->jobs.at[i]->ops->close(end->jobs.at[i], now_ns);
	end->jobs.count = 0;
	rp_socket_pool_release(end->pool);
}

static int run_jobs(struct rp_agent *agent, const struct rp_order *order, int fd,
		    struct rp_reply *reply)
{
	int failure = add_results(agent, order, reply);

	RP_EACH(end, agent->nics.open)
		if (!failure && !start_jobs(*end, order, reply))
			failure = -ENOMEM;
	if (!failure)
		serve(agent, fd, order->limit_ns, true);
	RP_EACH(end, agent->nics.open)
		close_jobs(*end, agent->drained_ns);
	return failure;
}

int rp_agent_carry_out(struct rp_agent *agent, const struct rp_order *order, int fd,
		       struct rp_reply *reply)
{
	int failure = 0;

	*reply = (struct rp_reply){ .kind = order->kind };
	if (order->kind == RP_ORDER_OPEN)
		failure = rp_endpoints_open(&agent->nics, order, reply);
	take_settings(agent, order);
	if (order->kind == RP_ORDER_COLLECT)
		failure = collect(agent, order, fd, reply);
	else if (order->kind != RP_ORDER_OPEN && order->kind != RP_ORDER_END)
		failure = run_jobs(agent, order, fd, reply);
	reply->longest_stall_ns = agent->longest_stall_ns;
	agent->longest_stall_ns = 0;
	return failure;
}
