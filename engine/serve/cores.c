#include "serve/cores.h"

#include <stdlib.h>

#include "port/eal.h"
#include "port/queue.h"

#define LOOK_INTERVAL_NS (20 * RP_MS)

void rp_server_look_for_sharers(struct rp_server *server, uint64_t now_ns)
{
	if (now_ns - server->looked_ns < LOOK_INTERVAL_NS)
		return;
	server->via->queue->yields |= rp_core_is_contested();
	server->looked_ns = now_ns;
}

static int work(void *context)
{
	struct rp_server_core *core = context;
	uint64_t handled = 0;

	while (!atomic_load_explicit(&core->is_stopping, memory_order_relaxed)) {
		for (int i = 0; i < RP_POLLS_PER_TIMER_CHECK; i++) {
			unsigned int count = rp_server_poll(&core->server);

			handled += count;
			if (count)
				atomic_store_explicit(&core->handled, handled,
						      memory_order_release);
		}
		rp_server_look_for_sharers(&core->server, rp_now());
	}
	return 0;
}

/* The first core has already applied the faults of the way there. */
static void set_up_core(struct rp_server_core *core, struct rp_server *first, unsigned int index)
{
	struct rp_faults faults = first->faults;

	faults.loss = 0;
	faults.duplicate = 0;
	faults.reorder = 0;
	core->peer.path = first->via->peer->path;
	core->via = rp_iface_queue(first->via->iface, index, &core->peer);
	rp_server_init(&core->server, &core->via, &faults);
	core->server.random = index;
	core->server.reflector.flow = first->reflector.flow;
	core->server.reflector.first = &first->reflector;
	core->server.clients = first->clients;
	core->server.responders = first->responders;
	core->server.responder_count = first->responder_count;
}

static void settle(void *first)
{
	rp_server_settle(first);
}

int rp_server_start_cores(struct rp_server *first, struct rp_error *err)
{
	unsigned int count = first->via->queue->count - 1u;
	size_t bytes = count * sizeof(*first->others);

	if (!count)
		return 0;
	first->others = aligned_alloc(_Alignof(struct rp_server_core), bytes);
	if (!first->others)
		return rp_fail(err, ENOMEM, "There is not enough memory for %u cores. Name fewer.",
			       count + 1);
	memset(first->others, 0, bytes);
	first->other_count = count;
	if (first->clients) {
		first->clients->cores = count + 1;
		first->clients->before_change = settle;
		first->clients->context = first;
	}
	for (unsigned int i = 0; i < count; i++) {
		set_up_core(&first->others[i], first, i + 1);
		rp_eal_launch(i + 1, work, &first->others[i]);
	}
	return 0;
}

void rp_server_stop_cores(struct rp_server *first)
{
	rp_server_settle(first);
	for (unsigned int i = 0; i < first->other_count; i++) {
		struct rp_server_core *core = &first->others[i];

		atomic_store(&core->is_stopping, true);
		rp_eal_join(i + 1);
		first->reflector.frames += core->server.reflector.frames;
		first->reflector.echoes += core->server.reflector.echoes;
		first->cnps_sent += core->server.cnps_sent;
		rp_iface_queue_gather(first->via, &core->via);
	}
	free(first->others);
	first->others = NULL;
	first->other_count = 0;
}

void rp_server_deliver(struct rp_server *first)
{
	for (unsigned int i = 0; i < first->other_count; i++) {
		struct rp_server_core *core = &first->others[i];

		if (core->collected.count)
			core->handed += rp_queue_hand_over_all(core->via.queue, &core->collected);
	}
}

/* The wait is bounded: an inbox has a fixed size, and every send has a deadline. */
void rp_server_settle(struct rp_server *first)
{
	rp_server_deliver(first);
	for (unsigned int i = 0; i < first->other_count; i++) {
		struct rp_server_core *core = &first->others[i];

		while (atomic_load_explicit(&core->handled, memory_order_acquire) != core->handed)
			if (first->via->queue->yields)
				sched_yield();
	}
}

static unsigned int core_for(const struct rp_server *first, const struct rp_packet *pkt)
{
	unsigned int cores = first->other_count + 1;
	struct rp_stamp stamp;
	uint32_t index;

	if (pkt->headers & (RP_BIT(RP_ARP) | RP_BIT(RP_ICMP) | RP_BIT(RP_CONTROL)))
		return 0;
	if (rp_stamp_read(pkt, &stamp))
		return rp_run_lane(stamp.run) % cores;
	if (!first->responders || !rp_packet_has(pkt, RP_BTH) || rp_packet_has(pkt, RP_DETH))
		return 0;
	index = pkt->bth.dqpn - first->responders[0].qp.local_qpn;
	if (index >= first->responder_count)
		return 0;
	return rp_core_of_qp(index, cores);
}

bool rp_server_hand_over(struct rp_server *first, struct rp_burst *in, unsigned int i,
			 const struct rp_packet *pkt)
{
	unsigned int core = core_for(first, pkt);

	if (core == 0)
		return false;
	rp_burst_move(&first->others[core - 1].collected, in, i);
	return true;
}
