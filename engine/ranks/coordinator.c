#include "ranks/coordinator.h"

#include <stdlib.h>

#include "base/stop.h"
#include "cluster/messages.h"
#include "ranks/exchange.h"

/* A task that is this much later than its order allows has hung. */
#define PATIENCE_NS (8 * RP_SECOND)

static struct rp_cluster_host *host_of(const struct rp_coordinator *coordinator, uint32_t rank)
{
	return &coordinator->cluster->hosts.at[rank];
}

static void lose_task(const struct rp_coordinator *coordinator, uint32_t rank,
		      enum rp_task_state state)
{
	rp_hub_drop(coordinator->hub, rank);
	/* A launcher passes Ctrl-C to every task. */
	if (!rp_stop_requested())
		host_of(coordinator, rank)->state = state;
}

static void take_report(const struct rp_coordinator *coordinator, const struct rp_hub_event *event)
{
	struct rp_cluster_host *host = host_of(coordinator, event->rank);
	struct rp_task_report report = { 0 };

	if (event->kind == RP_HUB_MESSAGE && host->state != RP_TASK_WORKS &&
	    rp_report_decode(event->message.data, event->message.bytes, &report)) {
		rp_task_report_free(&host->report);
		host->report = report;
		host->state = RP_TASK_WORKS;
		return;
	}
	rp_task_report_free(&report);
	lose_task(coordinator, event->rank, RP_TASK_DIED);
}

uint32_t rp_gather_tasks(const struct rp_coordinator *coordinator, uint64_t wait_ns)
{
	uint64_t waited_ns = 0;
	uint32_t joined = 0;

	while (joined < coordinator->ranks && waited_ns < wait_ns && !rp_stop_requested()) {
		uint64_t seconds = waited_ns / RP_SECOND;
		struct rp_hub_event event = rp_wait_a_slice(coordinator->hub, &waited_ns);

		if (event.kind != RP_HUB_NOTHING) {
			joined += host_of(coordinator, event.rank)->state == RP_TASK_NEVER_JOINED;
			take_report(coordinator, &event);
		}
		if (event.kind == RP_HUB_MESSAGE)
			free(event.message.data);
		if (coordinator->show_joining && waited_ns / RP_SECOND > seconds)
			coordinator->show_joining(coordinator->context, joined, waited_ns);
	}
	rp_hub_stop_admitting(coordinator->hub);
	return joined;
}

static void dismiss(const struct rp_coordinator *coordinator, enum rp_task_state state)
{
	struct rp_order end = { .kind = RP_ORDER_END, .probes_per_second = 1 };

	for (uint32_t rank = 0; rank < coordinator->ranks; rank++)
		if (host_of(coordinator, rank)->state == state)
			rp_send_order(coordinator->hub, coordinator->cluster, rank, &end);
}

struct running_check {
	const struct rp_coordinator *coordinator;
	struct rp_check *check;
};

static void make_order(void *context, uint32_t rank, struct rp_order *order)
{
	const struct running_check *run = context;

	rp_check_order(run->check, rank, order);
}

static bool take_reply(struct rp_check *check, const struct rp_hub_event *event)
{
	struct rp_reply reply;
	bool fits = rp_reply_decode(event->message.data, event->message.bytes, &reply) &&
		    rp_check_take(check, event->rank, &reply);

	rp_reply_free(&reply);
	return fits;
}

static void take_event(void *context, const struct rp_hub_event *event, bool was_due)
{
	const struct running_check *run = context;

	if (host_of(run->coordinator, event->rank)->state != RP_TASK_WORKS)
		return;
	if (event->kind == RP_HUB_LEFT || !was_due || !take_reply(run->check, event))
		lose_task(run->coordinator, event->rank, RP_TASK_DIED);
}

static void take_hang(void *context, uint32_t rank)
{
	const struct running_check *run = context;

	lose_task(run->coordinator, rank, RP_TASK_HUNG);
}

static void run_steps(const struct running_check *run, struct rp_exchange *exchange)
{
	const struct rp_coordinator *coordinator = run->coordinator;

	while (!rp_stop_requested() && !coordinator->cluster->lacked_memory) {
		struct rp_check_step step = rp_check_next(run->check);

		if (step.kind == RP_ORDER_END)
			return;
		if (coordinator->show_step)
			coordinator->show_step(coordinator->context, &step);
		rp_exchange_run(exchange, step.limit_ns + PATIENCE_NS);
	}
}

bool rp_run_check(const struct rp_coordinator *coordinator)
{
	static const struct rp_exchange_ops ops = { make_order, take_event, take_hang };
	struct running_check run = { .coordinator = coordinator };
	struct rp_exchange exchange = { .hub = coordinator->hub,
					.cluster = coordinator->cluster,
					.ranks = coordinator->ranks,
					.ops = &ops,
					.context = &run,
					.end_ns = RP_NEVER };

	if (rp_exchange_open(&exchange))
		run.check = rp_check_open(coordinator->cluster);
	if (!run.check) {
		rp_exchange_close(&exchange);
		return false;
	}
	dismiss(coordinator, RP_TASK_IS_SPARE);
	run_steps(&run, &exchange);
	coordinator->cluster->was_interrupted = rp_stop_requested();
	rp_check_finish(run.check);
	rp_exchange_close(&exchange);
	return true;
}

void rp_dismiss_tasks(const struct rp_coordinator *coordinator)
{
	dismiss(coordinator, RP_TASK_WORKS);
}
