#include "ranks/roster.h"

#include <stdlib.h>

#include "base/stop.h"
#include "cluster/messages.h"

/* A task that is this much later than its order allows has hung. No probe leaves meanwhile. */
#define PATIENCE_NS (3 * RP_SECOND)

struct task {
	bool has_reported; /* on its present connection */
	bool has_open_nics;
};

struct rp_roster {
	struct rp_exchange exchange;
	struct rp_watch *watch;
	struct task *tasks;
};

static void make_order(void *context, uint32_t rank, struct rp_order *order)
{
	struct rp_roster *roster = context;

	rp_watch_order(roster->watch, rank, order);
	roster->tasks[rank].has_open_nics = true;
}

static void lose_task(struct rp_roster *roster, uint32_t rank, enum rp_task_state state)
{
	rp_hub_drop(roster->exchange.hub, rank);
	/* A launcher passes Ctrl-C to every task. */
	if (roster->tasks[rank].has_reported && !rp_stop_requested())
		rp_watch_lose_task(roster->watch, rank, state);
	roster->tasks[rank] = (struct task){ 0 };
}

static bool take_report(struct rp_roster *roster, const struct rp_hub_event *event)
{
	struct rp_task_report report;
	bool is_report = rp_report_decode(event->message.data, event->message.bytes, &report);

	if (is_report) {
		rp_watch_join(roster->watch, event->rank, &report);
		roster->tasks[event->rank] = (struct task){ .has_reported = true };
	}
	rp_task_report_free(&report);
	return is_report;
}

/* One that is not due answers an order which has crossed a new report, or release_nics(). */
static bool take_reply(struct rp_roster *roster, const struct rp_hub_event *event, bool was_due)
{
	struct rp_reply reply;
	bool fits = rp_reply_decode(event->message.data, event->message.bytes, &reply);

	if (fits && was_due)
		fits = rp_watch_take(roster->watch, event->rank, &reply);
	rp_reply_free(&reply);
	return fits;
}

static void take_event(void *context, const struct rp_hub_event *event, bool was_due)
{
	struct rp_roster *roster = context;

	if (event->kind == RP_HUB_MESSAGE && take_report(roster, event))
		return;
	if (event->kind == RP_HUB_LEFT || !take_reply(roster, event, was_due))
		lose_task(roster, event->rank, RP_TASK_DIED);
}

static void take_hang(void *context, uint32_t rank)
{
	lose_task(context, rank, RP_TASK_HUNG);
}

struct rp_roster *rp_roster_open(struct rp_hub *hub, struct rp_cluster *cluster,
				 struct rp_watch *watch, uint32_t ranks, uint64_t end_ns)
{
	static const struct rp_exchange_ops ops = { make_order, take_event, take_hang };
	struct rp_roster *roster = calloc(1, sizeof(*roster));

	if (!roster)
		return NULL;
	roster->exchange = (struct rp_exchange){ .hub = hub,
						 .cluster = cluster,
						 .ranks = ranks,
						 .ops = &ops,
						 .context = roster,
						 .end_ns = end_ns };
	roster->watch = watch;
	roster->tasks = calloc(ranks, sizeof(*roster->tasks));
	if (roster->tasks && rp_exchange_open(&roster->exchange))
		return roster;
	rp_roster_close(roster);
	return NULL;
}

static void send_empty_order(struct rp_roster *roster, uint32_t rank, enum rp_order_kind kind)
{
	struct rp_order order = { .kind = kind, .probes_per_second = 1 };

	rp_send_order(roster->exchange.hub, roster->exchange.cluster, rank, &order);
}

/* A task becomes spare when one with a lower rank joins on its host, which then needs the NICs. */
static void release_nics(struct rp_roster *roster)
{
	for (uint32_t rank = 0; rank < roster->exchange.ranks; rank++) {
		enum rp_task_state state = roster->exchange.cluster->hosts.at[rank].state;

		if (state != RP_TASK_IS_SPARE || !roster->tasks[rank].has_open_nics)
			continue;
		send_empty_order(roster, rank, RP_ORDER_OPEN);
		roster->tasks[rank].has_open_nics = false;
	}
}

void rp_roster_run_step(struct rp_roster *roster, const struct rp_check_step *step)
{
	release_nics(roster);
	if (step->kind == RP_ORDER_END)
		rp_exchange_idle(&roster->exchange, step->limit_ns);
	else
		rp_exchange_run(&roster->exchange, step->limit_ns + PATIENCE_NS);
}

void rp_roster_dismiss(struct rp_roster *roster)
{
	for (uint32_t rank = 0; rank < roster->exchange.ranks; rank++)
		send_empty_order(roster, rank, RP_ORDER_END);
}

void rp_roster_close(struct rp_roster *roster)
{
	if (!roster)
		return;
	rp_exchange_close(&roster->exchange);
	free(roster->tasks);
	free(roster);
}
