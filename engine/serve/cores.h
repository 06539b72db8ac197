/*
 * A server on several cores. The first receives every frame. It keeps the connection manager and
 * its own share of the QPs and raw queues, and hands the other frames to the cores that own them.
 *
 * There are no locks. Another core touches its QPs only while it has frames, and only the first
 * gives it any. So after rp_server_settle(), the first may change anything.
 */
#pragma once

#include <stdatomic.h>

#include "serve/server.h"

#define RP_POLLS_PER_TIMER_CHECK 256

struct rp_server_core {
	/* Of the first core. */
	_Alignas(64) struct rp_burst collected;
	uint64_t handed;

	_Alignas(64) atomic_bool is_stopping;

	/* Of this one. */
	_Alignas(64) _Atomic uint64_t handled;
	struct rp_peer peer;
	struct rp_iface_queue via;
	struct rp_server server;
};

/* Starts a core for each further queue of the port. Call it when @first is set up. */
int rp_server_start_cores(struct rp_server *first, struct rp_error *err);

/* Stops them, and adds their counts to the first's. */
void rp_server_stop_cores(struct rp_server *first);

/* Waits until the other cores have handled all that was meant for them. */
void rp_server_settle(struct rp_server *first);

/* If frame @i of @in belongs to another core, keeps it for rp_server_deliver() and returns true. */
bool rp_server_hand_over(struct rp_server *first, struct rp_burst *in, unsigned int i,
			 const struct rp_packet *pkt);
void rp_server_deliver(struct rp_server *first);

/* Now and then, looks whether another rdmapkt has had to share this core. */
void rp_server_look_for_sharers(struct rp_server *server, uint64_t now_ns);
