#include "ranks/coordinator.h"

#include <stdlib.h>

#include "base/stop.h"
#include "base/time.h"
#include "cluster/messages.h"

#define SLICE_NS RP_SECOND

/* A task that is this much later than its order allows has hung. */
#define PATIENCE_NS (8 * RP_SECOND)

/* A pause of our own process counts as one slice at most, so it is never held against a task. */
static struct rp_hub_event wait_a_slice(struct rp_hub *hub, uint64_t *waited_ns)
{
	uint64_t start_ns = rp_time_ns(CLOCK_MONOTONIC);
	struct rp_hub_event event = rp_hub_wait(hub, start_ns + SLICE_NS - *waited_ns % SLICE_NS);

	*waited_ns += rp_min(rp_time_ns(CLOCK_MONOTONIC) - start_ns, SLICE_NS);
	return event;
}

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
		uint64_t slices = waited_ns / SLICE_NS;
		struct rp_hub_event event = wait_a_slice(coordinator->hub, &waited_ns);

		if (event.kind != RP_HUB_NOTHING) {
			joined += host_of(coordinator, event.rank)->state == RP_TASK_NEVER_JOINED;
			take_report(coordinator, &event);
		}
		if (event.kind == RP_HUB_MESSAGE)
			free(event.message.data);
		if (coordinator->show_joining && waited_ns / SLICE_NS > slices)
			coordinator->show_joining(coordinator->context, joined, waited_ns);
	}
	rp_hub_stop_admitting(coordinator->hub);
	return joined;
}

static void send_order(const struct rp_coordinator *coordinator, uint32_t rank,
		       struct rp_order *order)
{
	struct rp_bytes bytes = rp_order_encode(order);

	if (bytes.data)
		rp_hub_send(coordinator->hub, rank,
			    &(struct rp_message){ bytes.data, bytes.count });
	else
		coordinator->cluster->lacked_memory = true;
	free(bytes.data);
}

static void dismiss(const struct rp_coordinator *coordinator, enum rp_task_state state)
{
	struct rp_order end = { .kind = RP_ORDER_END, .probes_per_second = 1 };

	for (uint32_t rank = 0; rank < coordinator->ranks; rank++)
		if (host_of(coordinator, rank)->state == state)
			send_order(coordinator, rank, &end);
}

/* The replies that one step still waits for. */
struct replies {
	bool *is_due; /* of each rank */
	uint32_t due;
};

static void give_orders(const struct rp_coordinator *coordinator, struct rp_check *check,
			struct replies *replies)
{
	for (uint32_t rank = 0; rank < coordinator->ranks; rank++) {
		struct rp_order order;

		if (host_of(coordinator, rank)->state != RP_TASK_WORKS)
			continue;
		rp_check_order(check, rank, &order);
		send_order(coordinator, rank, &order);
		rp_order_free(&order);
		replies->is_due[rank] = true;
		replies->due++;
	}
}

static bool take_reply(struct rp_check *check, const struct rp_hub_event *event)
{
	struct rp_reply reply;
	bool fits = rp_reply_decode(event->message.data, event->message.bytes, &reply) &&
		    rp_check_take(check, event->rank, &reply);

	rp_reply_free(&reply);
	return fits;
}

static void take_event(const struct rp_coordinator *coordinator, struct rp_check *check,
		       struct replies *replies, const struct rp_hub_event *event)
{
	bool was_due = replies->is_due[event->rank];

	replies->is_due[event->rank] = false;
	replies->due -= was_due;
	if (host_of(coordinator, event->rank)->state != RP_TASK_WORKS)
		return;
	if (event->kind == RP_HUB_LEFT || !was_due || !take_reply(check, event))
		lose_task(coordinator, event->rank, RP_TASK_DIED);
}

static void run_step(const struct rp_coordinator *coordinator, struct rp_check *check,
		     const struct rp_check_step *step, struct replies *replies)
{
	uint64_t waited_ns = 0;

	give_orders(coordinator, check, replies);
	while (replies->due && waited_ns < step->limit_ns + PATIENCE_NS) {
		struct rp_hub_event event;

		if (rp_stop_requested() || coordinator->cluster->lacked_memory)
			return;
		event = wait_a_slice(coordinator->hub, &waited_ns);
		if (event.kind != RP_HUB_NOTHING)
			take_event(coordinator, check, replies, &event);
		if (event.kind == RP_HUB_MESSAGE)
			free(event.message.data);
	}
	for (uint32_t rank = 0; rank < coordinator->ranks; rank++) {
		if (replies->is_due[rank])
			lose_task(coordinator, rank, RP_TASK_HUNG);
		replies->is_due[rank] = false;
	}
	replies->due = 0;
}

bool rp_run_check(const struct rp_coordinator *coordinator)
{
	struct rp_cluster *cluster = coordinator->cluster;
	struct replies replies = { .is_due = calloc(coordinator->ranks, sizeof(bool)) };
	struct rp_check *check = replies.is_due ? rp_check_open(cluster) : NULL;

	if (!check) {
		free(replies.is_due);
		return false;
	}
	dismiss(coordinator, RP_TASK_IS_SPARE);
	while (!rp_stop_requested() && !cluster->lacked_memory) {
		struct rp_check_step step = rp_check_next(check);

		if (step.kind == RP_ORDER_END)
			break;
		if (coordinator->show_step)
			coordinator->show_step(coordinator->context, &step);
		run_step(coordinator, check, &step, &replies);
	}
	cluster->was_interrupted = rp_stop_requested();
	rp_check_finish(check);
	free(replies.is_due);
	return true;
}

void rp_dismiss_tasks(const struct rp_coordinator *coordinator)
{
	dismiss(coordinator, RP_TASK_WORKS);
}
