/* The server's QPs, however they were made. Each has a scratch buffer that no other can reach. */
#pragma once

#include <stdatomic.h>

#include "peer/iface.h"
#include "rc/cm.h"
#include "rc/responder.h"
#include "serve/visit.h"

#define RP_CLIENTS_MAX 1024
#define RP_SERVED_ADDR 0x10000000 /* where a client is told that its buffer lies */

#define RP_HOLDS_KEPT 31

struct rp_client {
	enum rp_visitor kind; /* RP_NOBODY: the slot is free, and @cm may still repeat its DREP */
	struct rp_cm cm;
	struct rp_path cm_path;
	struct rp_arrivals arrivals;
	uint64_t rx_dropped_before;
	uint64_t busy_before_ns[2]; /* of the first core, and of its own */
	uint64_t hold_count;
	uint32_t holds_ns[RP_HOLDS_KEPT]; /* the latest times from a request to its answer */
	uint64_t active_ns, packets_then;
};

struct rp_clients {
	struct rp_iface_queue *via;
	struct rp_responder responders[RP_CLIENTS_MAX]; /* with consecutive QPNs */
	struct rp_client of[RP_CLIENTS_MAX];
	unsigned int next;
	uint64_t memory_in_use;

	unsigned int cores; /* that share the QPs */

	/* If set, it is called before a QP is added or removed, to keep other cores away. */
	void (*before_change)(void *context);
	void *context;

	struct rp_hosting hosting;
	uint8_t refusal, traits; /* as in struct rp_responder */
	uint64_t served;
	_Atomic uint64_t bad_icrc;
	struct rp_responder_counters total; /* of those that have left */

	struct rp_busy_time { /* for which each core has had frames waiting */
		uint64_t ns;
		uint8_t rest_of_cache_line[56];
	} busy[RP_CORES_MAX];
};

void rp_clients_init(struct rp_clients *clients, struct rp_iface_queue *via, uint32_t first_qpn,
		     const struct rp_hosting *hosting);

/*
 * Makes a responder for @qp and fills in its local QPN; unless it is by hand, its key and port too.
 * Returns its index, or -1 if there is no room.
 */
int rp_clients_add(struct rp_clients *clients, enum rp_visitor kind, struct rp_qp *qp,
		   uint64_t memory_bytes);

void rp_clients_remove(struct rp_clients *clients, unsigned int index);

/* How long that client has sent nothing, as of the latest call for it. */
uint64_t rp_clients_idle_ns(struct rp_clients *clients, unsigned int index, uint64_t now_ns);

/* Counts a RoCE frame that rp_iface_sort() turned down, if that was for its ICRC. */
void rp_clients_count_damage(struct rp_clients *clients, const uint8_t *frame,
			     const struct rp_packet *pkt);

/* The index of the core that handles the QP with that index. */
static inline unsigned int rp_core_of_qp(uint32_t index, unsigned int cores)
{
	return index % cores;
}

static inline void rp_client_count_hold(struct rp_client *client, uint64_t ns)
{
	client->holds_ns[client->hold_count % RP_HOLDS_KEPT] = (uint32_t)rp_min(ns, UINT32_MAX);
	client->hold_count++;
}

/* The first core reads this count at any time, to see whether the client is still there. */
static inline uint64_t rp_client_packets(const struct rp_client *client)
{
	return __atomic_load_n(&client->arrivals.packets, __ATOMIC_RELAXED);
}

static inline void rp_client_add_packets(struct rp_client *client, uint64_t count)
{
	__atomic_store_n(&client->arrivals.packets, client->arrivals.packets + count,
			 __ATOMIC_RELAXED);
}

static inline void rp_client_count(struct rp_client *client, const struct rp_packet *pkt)
{
	rp_client_add_packets(client, 1);
	client->arrivals.ce_marks += pkt->ip.ecn == RP_ECN_CE;
	client->arrivals.dscp = pkt->ip.dscp;
	client->arrivals.ecn = pkt->ip.ecn;
	client->arrivals.hop_limit = pkt->ip.hop_limit;
}
