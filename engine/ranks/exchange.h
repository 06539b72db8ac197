/* One step at rank 0: an order to each task that works, and the wait for their replies. */
#pragma once

#include "cluster/orders.h"
#include "meeting/meeting.h"

struct rp_exchange_ops {
	void (*make_order)(void *context, uint32_t rank, struct rp_order *order);

	/* With @was_due, that task had not yet replied. Now it is waited for no longer. */
	void (*take_event)(void *context, const struct rp_hub_event *event, bool was_due);
	void (*take_hang)(void *context, uint32_t rank);
};

struct rp_exchange {
	struct rp_hub *hub;
	struct rp_cluster *cluster;
	uint32_t ranks;
	const struct rp_exchange_ops *ops;
	void *context;
	uint64_t end_ns; /* by CLOCK_MONOTONIC. It ends every wait, like a stop request */

	/* Private. */
	bool *is_due; /* of each rank */
	uint32_t due;
};

/* Call it once the public members are set. False without memory. */
bool rp_exchange_open(struct rp_exchange *exchange);
void rp_exchange_close(struct rp_exchange *exchange);

/* A task that has not replied within @patience_ns has hung. */
void rp_exchange_run(struct rp_exchange *exchange, uint64_t patience_ns);

/* Gives no orders, and takes the events for so long. */
void rp_exchange_idle(struct rp_exchange *exchange, uint64_t wait_ns);

void rp_send_order(struct rp_hub *hub, struct rp_cluster *cluster, uint32_t rank,
		   struct rp_order *order);

/*
 * Waits briefly for an event, and adds the time to @waited_ns. A pause of our own process adds
 * little, so it is never held against a task.
 */
struct rp_hub_event rp_wait_a_slice(struct rp_hub *hub, uint64_t *waited_ns);
