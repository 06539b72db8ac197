/* ICMP echoes from one NIC to any number of peers. */
#pragma once

#include "host/echo.h"

#define RP_PINGER_SOCKETS 8

/*
 * Echoes that wait for a dead neighbour fill a socket. The next then takes over, and the full one
 * stays open for its replies.
 */
struct rp_pinger {
	struct rp_path path; /* to a zero GID */
	unsigned int netdev_index;
	int epoll_fd; /* which is to watch the sockets ... */
	uint32_t tag; /* ... and to report them with this */

	/* Private. */
	struct rp_echo sockets[RP_PINGER_SOCKETS];
	uint64_t last_sends_ns[RP_PINGER_SOCKETS];
	unsigned int count, current;
};

/* False if this process may not send any. */
bool rp_pinger_open(struct rp_pinger *pinger);
void rp_pinger_close(struct rp_pinger *pinger);

/* Returns 0 or a negative errno. */
int rp_pinger_send(struct rp_pinger *pinger, const struct rp_gid *peer, uint32_t id,
		   uint32_t frame_bytes);

/* Gives the ID of a reply, perhaps more than once. False if none waits. */
bool rp_pinger_receive(const struct rp_pinger *pinger, uint32_t *id);
