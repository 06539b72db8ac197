/* ICMP echoes through the kernel. They need no privilege where ping needs none. */
#pragma once

#include "wire/path.h"

struct rp_echo {
	int fd;
	struct rp_path path;
	unsigned int netdev_index;
	bool ipv4, raw;
	uint32_t header_bytes; /* of a frame, before the ICMP header */
	uint64_t token;	       /* in each payload, before the ID */
};

/*
 * False if this process may not send any. They go in @path's class, and are never fragmented.
 * If @path leads to a zero GID, each echo names its peer.
 */
bool rp_echo_open(struct rp_echo *echo, const struct rp_path *path, unsigned int netdev_index);
void rp_echo_close(struct rp_echo *echo);

/* Sends one in a frame of that length. Returns 0 or a negative errno. */
int rp_echo_send(const struct rp_echo *echo, uint32_t id, uint32_t frame_bytes);
int rp_echo_send_to(const struct rp_echo *echo, const struct rp_gid *peer, uint32_t id,
		    uint32_t frame_bytes);

/* Gives the ID of a reply that is waiting. False if there is none. */
bool rp_echo_receive(const struct rp_echo *echo, uint32_t *id);
