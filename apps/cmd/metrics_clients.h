/*
 * Decides which connections of the metrics server must end. libmicrohttpd's own timeout starts
 * anew with each byte, and at its limit of connections it turns away the new one. With only those,
 * a few clients that trickle could lock Prometheus out for ever.
 */
#pragma once

#include "wire/addr.h"

#define METRICS_CLIENTS_MAX 32

struct metrics_client {
	bool is_open;
	bool is_dropped; /* its socket is shut down, and the library is about to close it */
	int fd;
	struct rp_gid address;
	uint64_t opened_ns, deadline_ns;
	struct metrics_body *body; /* what it is being sent, or NULL */
};

/* All zeros is an empty one. */
struct metrics_clients {
	struct metrics_client all[METRICS_CLIENTS_MAX];
};

/* NULL if there is no room. The caller clears the client when the connection is closed. */
struct metrics_client *metrics_clients_add(struct metrics_clients *clients, int fd,
					   const struct rp_gid *address, uint64_t now_ns);

bool metrics_clients_have_room(const struct metrics_clients *clients);

/* Drops the oldest of the largest group of connections with one address and one state. */
void metrics_clients_drop_one(struct metrics_clients *clients);

/* Returns the next deadline, or RP_NEVER. */
uint64_t metrics_clients_drop_late(struct metrics_clients *clients, uint64_t now_ns);

/* Gives a client whose request is complete the time to read @bytes. */
void metrics_client_start_answer(struct metrics_client *client, size_t bytes, uint64_t now_ns);
