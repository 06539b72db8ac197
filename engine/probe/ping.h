/* Calls to the QP1 of several peers, at a steady pace. */
#pragma once

#include "base/histogram.h"
#include "peer/verbs_cm.h"
#include "probe/caller.h"

#define RP_PING_PEERS 32

struct rp_ping_peer {
	struct rp_path path;
	struct rp_neighbour_evidence neighbour;
	const char *stack_error; /* as in struct rp_evidence */
	bool reachable;		 /* we have a MAC for it */
	uint64_t sent, received;
	uint64_t last_answered; /* its sequence number */
	struct rp_histogram rtt;
};

struct rp_ping {
	struct rp_ping_peer *peers;
	unsigned int peer_count;
	uint64_t rounds, interval_ns, timeout_ns;

	/* For each call, once it is answered or overdue. @sequence counts from 1. */
	void (*tell)(const struct rp_ping_peer *peer, uint64_t sequence,
		     const struct rp_call *call);
};

void rp_ping_run(const struct rp_ping *ping, struct rp_endpoint *ep);

/* Through the kernel's CM, where each call waits for the one before. */
void rp_ping_run_verbs(const struct rp_ping *ping, struct rp_verbs_cm *cm);
