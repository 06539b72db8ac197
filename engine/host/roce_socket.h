/*
 * RoCEv2 through a plain UDP socket. It needs no privilege, and unlike a QP it can choose the
 * source port of each frame. It only sends, because the answers go to port 4791.
 */
#pragma once

#include "wire/icmp.h"

/* All zeros is a closed one. It stays open while frames have the same source, as in a burst. */
struct rp_roce_socket {
	bool has_ipv6_checksum; /* unlike a NIC's frames; a host sends no error for one without */

	/* Private. */
	bool is_open;
	int fd;
	struct rp_gid sgid;
	uint16_t sport;
	int traffic_class, hop_limit;
};

/* True if it is open on the source address and port of @pkt. */
bool rp_roce_socket_fits(const struct rp_roce_socket *own, const struct rp_packet *pkt);

/*
 * Sends @pkt from its BTH on, with the addresses, source port, class and hop limit that it has.
 * Returns 0 or a negative errno, which is -EADDRINUSE if another program has that port.
 */
int rp_roce_socket_send(struct rp_roce_socket *own, struct rp_packet *pkt,
			unsigned int netdev_index);

/* Does all of that but the sending. */
int rp_roce_socket_prepare(struct rp_roce_socket *own, const struct rp_packet *pkt,
			   unsigned int netdev_index);

/* Returns 0 if a socket can have the source address and port of @path, or a negative errno. */
int rp_roce_socket_try_port(const struct rp_path *path, unsigned int netdev_index);

/* The next ICMP error about its frames. False if none waits. */
bool rp_roce_socket_next_error(const struct rp_roce_socket *own, struct rp_roce_error *error);

/* Gives the port back. Call it whenever no further frame follows at once. */
void rp_roce_socket_close(struct rp_roce_socket *own);

/* True if that negative errno means that the link or the route is gone, and not that we are at
 * fault. */
bool rp_roce_socket_path_is_down(int failure);
