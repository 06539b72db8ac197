#include "ranks/exchange.h"

#include <stdlib.h>

#include "base/stop.h"
#include "base/time.h"
#include "cluster/messages.h"

#define SLICE_NS (100 * RP_MS)

struct rp_hub_event rp_wait_a_slice(struct rp_hub *hub, uint64_t *waited_ns)
{
	uint64_t start_ns = rp_time_ns(CLOCK_MONOTONIC);
	struct rp_hub_event event = rp_hub_wait(hub, start_ns + SLICE_NS - *waited_ns % SLICE_NS);

	*waited_ns += rp_min(rp_time_ns(CLOCK_MONOTONIC) - start_ns, SLICE_NS);
	return event;
}

void rp_send_order(struct rp_hub *hub, struct rp_cluster *cluster, uint32_t rank,
		   struct rp_order *order)
{
	struct rp_bytes bytes = rp_order_encode(order);

	if (bytes.data)
		rp_hub_send(hub, rank, &(struct rp_message){ bytes.data, bytes.count });
	else
		cluster->lacked_memory = true;
	free(bytes.data);
}

bool rp_exchange_open(struct rp_exchange *exchange)
{
	exchange->is_due = calloc(exchange->ranks, sizeof(bool));
	return exchange->is_due;
}

void rp_exchange_close(struct rp_exchange *exchange)
{
	free(exchange->is_due);
}

static void give_orders(struct rp_exchange *exchange)
{
	for (uint32_t rank = 0; rank < exchange->ranks; rank++) {
		struct rp_order order;

		if (exchange->cluster->hosts.at[rank].state != RP_TASK_WORKS)
			continue;
		exchange->ops->make_order(exchange->context, rank, &order);
		rp_send_order(exchange->hub, exchange->cluster, rank, &order);
		rp_order_free(&order);
		exchange->is_due[rank] = true;
		exchange->due++;
	}
}

/* Returns whether it was due. */
static bool stop_awaiting(struct rp_exchange *exchange, uint32_t rank)
{
	if (!exchange->is_due[rank])
		return false;
	exchange->is_due[rank] = false;
	exchange->due--;
	return true;
}

static void take_event(struct rp_exchange *exchange, struct rp_hub_event event)
{
	bool was_due;

	if (event.kind == RP_HUB_NOTHING)
		return;
	was_due = stop_awaiting(exchange, event.rank);
	exchange->ops->take_event(exchange->context, &event, was_due);
	if (event.kind == RP_HUB_MESSAGE)
		free(event.message.data);
}

static bool may_go_on(const struct rp_exchange *exchange)
{
	if (rp_stop_requested() || exchange->cluster->lacked_memory)
		return false;
	return rp_time_ns(CLOCK_MONOTONIC) < exchange->end_ns;
}

void rp_exchange_run(struct rp_exchange *exchange, uint64_t patience_ns)
{
	uint64_t waited_ns = 0;

	give_orders(exchange);
	while (exchange->due && waited_ns < patience_ns) {
		if (!may_go_on(exchange))
			return;
		take_event(exchange, rp_wait_a_slice(exchange->hub, &waited_ns));
	}
	for (uint32_t rank = 0; rank < exchange->ranks; rank++)
		if (stop_awaiting(exchange, rank))
			exchange->ops->take_hang(exchange->context, rank);
}

void rp_exchange_idle(struct rp_exchange *exchange, uint64_t wait_ns)
{
	uint64_t deadline_ns = rp_min(rp_time_ns(CLOCK_MONOTONIC) + wait_ns, exchange->end_ns);

	do
		take_event(exchange, rp_hub_wait(exchange->hub, deadline_ns));
	while (may_go_on(exchange) && rp_time_ns(CLOCK_MONOTONIC) < deadline_ns);
}
