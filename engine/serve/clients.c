#include "serve/clients.h"

#include <stdlib.h>

#include "host/process.h"
#include "wire/icrc.h"

void rp_clients_init(struct rp_clients *clients, struct rp_iface_queue *via, uint32_t first_qpn,
		     const struct rp_hosting *hosting)
{
	memset(clients, 0, sizeof(*clients));
	clients->via = via;
	clients->hosting = *hosting;
	clients->cores = 1;
	for (uint32_t i = 0; i < RP_CLIENTS_MAX; i++)
		clients->responders[i] =
			(struct rp_responder){ .qp.local_qpn = first_qpn + i, .failed = true };
}

static void tell(const struct rp_clients *clients, unsigned int index, bool over)
{
	const struct rp_responder *responder = &clients->responders[index];

	if (clients->hosting.tell)
		clients->hosting.tell(&(struct rp_visit){ clients->of[index].kind, over,
							  responder->qp, &responder->counters,
							  responder->failed });
}

/* The first among those with the fewest QPs, so that a client's first QP is on the first core. */
static unsigned int least_used_core(const struct rp_clients *clients)
{
	unsigned int cores = clients->cores, qps[RP_CORES_MAX] = { 0 }, least = 0;

	for (uint32_t index = 0; index < RP_CLIENTS_MAX; index++)
		if (clients->of[index].kind)
			qps[rp_core_of_qp(index, cores)]++;
	for (unsigned int core = 1; core < cores; core++)
		if (qps[core] < qps[least])
			least = core;
	return least;
}

/* The slots are taken in turn, so that stray packets for a QPN are gone before it is used again. */
static int free_slot(struct rp_clients *clients)
{
	unsigned int core = least_used_core(clients);
	int on_other_core = -1;

	for (int i = 0; i < RP_CLIENTS_MAX; i++) {
		unsigned int index = clients->next++ % RP_CLIENTS_MAX;

		if (clients->of[index].kind ||
		    clients->responders[index].qp.local_qpn > RP_QPN_MASK)
			continue;
		if (rp_core_of_qp(index, clients->cores) == core)
			return (int)index;
		on_other_core = (int)index;
	}
	return on_other_core;
}

static void prepare_change(const struct rp_clients *clients)
{
	if (clients->before_change)
		clients->before_change(clients->context);
}

static uint64_t own_core_busy_ns(const struct rp_clients *clients, unsigned int index)
{
	return clients->busy[rp_core_of_qp(index, clients->cores)].ns;
}

int rp_clients_add(struct rp_clients *clients, enum rp_visitor kind, struct rp_qp *qp,
		   uint64_t memory_bytes)
{
	bool fits = kind == RP_VISITOR_BY_HAND ||
		    clients->memory_in_use + memory_bytes <= RP_SERVED_MEMORY_MAX;
	uint8_t *memory;
	int index;

	if (!fits)
		return -1;
	index = free_slot(clients);
	if (index < 0)
		return -1;
	memory = calloc(1, rp_max(memory_bytes, 1));
	if (!memory)
		return -1;
	prepare_change(clients);
	qp->local_qpn = clients->responders[index].qp.local_qpn;
	if (kind != RP_VISITOR_BY_HAND) {
		qp->rkey = (uint32_t)rp_process_entropy();
		qp->addr = RP_SERVED_ADDR;
		qp->path.sport =
			rp_roce_source_port(qp->path.flow_label, qp->local_qpn, qp->remote_qpn);
	}
	rp_responder_init(&clients->responders[index], qp, memory, memory_bytes);
	clients->responders[index].refusal = clients->refusal;
	clients->responders[index].traits = clients->traits;
	clients->of[index] = (struct rp_client){
		.kind = kind,
		.rx_dropped_before = rp_port_drops(clients->via->iface->port).rx,
		.busy_before_ns = { clients->busy[0].ns,
				    own_core_busy_ns(clients, (unsigned int)index) },
		.active_ns = rp_now(),
	};
	clients->memory_in_use += memory_bytes;
	clients->served++;
	tell(clients, (unsigned int)index, false);
	return index;
}

static int compare_holds(const void *a, const void *b)
{
	const uint32_t *one = a, *other = b;

	return (*one > *other) - (*one < *other);
}

static void complete_arrivals(struct rp_clients *clients, unsigned int index)
{
	struct rp_client *client = &clients->of[index];
	size_t holds = rp_min(client->hold_count, RP_HOLDS_KEPT);
	uint64_t first_ns = clients->busy[0].ns - client->busy_before_ns[0];
	uint64_t own_ns = own_core_busy_ns(clients, index) - client->busy_before_ns[1];

	qsort(client->holds_ns, holds, sizeof(client->holds_ns[0]), compare_holds);
	client->arrivals.held_ns = client->holds_ns[holds / 2];
	client->arrivals.busy_ms = rp_max(first_ns, own_ns) / RP_MS;
	client->arrivals.rx_dropped =
		rp_port_drops(clients->via->iface->port).rx - client->rx_dropped_before;
}

void rp_clients_remove(struct rp_clients *clients, unsigned int index)
{
	struct rp_responder *responder = &clients->responders[index];
	const struct rp_responder_counters *counters = &responder->counters;
	struct rp_client *client = &clients->of[index];

	if (!client->kind)
		return;
	prepare_change(clients);
	tell(clients, index, true);
	client->kind = RP_NOBODY;
	complete_arrivals(clients, index);
	clients->total.packets += counters->packets;
	clients->total.messages += counters->messages;
	clients->total.bytes += counters->bytes;
	clients->total.duplicates += counters->duplicates;
	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++)
		clients->total.answers[answer] += counters->answers[answer];
	clients->memory_in_use -= responder->memory_bytes;
	free(responder->memory);
	*responder =
		(struct rp_responder){ .qp.local_qpn = responder->qp.local_qpn, .failed = true };
}

uint64_t rp_clients_idle_ns(struct rp_clients *clients, unsigned int index, uint64_t now_ns)
{
	struct rp_client *client = &clients->of[index];
	uint64_t packets = rp_client_packets(client);

	if (client->packets_then != packets)
		client->active_ns = now_ns;
	client->packets_then = packets;
	return rp_excess(now_ns, client->active_ns);
}

void rp_clients_count_damage(struct rp_clients *clients, const uint8_t *frame,
			     const struct rp_packet *pkt)
{
	uint32_t index = pkt->bth.dqpn - clients->responders[0].qp.local_qpn;

	if (index >= RP_CLIENTS_MAX || !rp_qp_owns(&clients->responders[index].qp, pkt) ||
	    rp_icrc_valid(frame, pkt))
		return;
	clients->of[index].arrivals.bad_icrc++;
	clients->bad_icrc++;
}
