/*
 * RoCE through many UDP sockets, which stay open so that ICMP errors can come back to them. With
 * CAP_NET_RAW, the errors also show the class in which a frame reached the router.
 */
#pragma once

#include "host/roce_socket.h"

struct rp_socket_pool;

/* NULL, with errno set, if it cannot be made. */
struct rp_socket_pool *rp_socket_pool_open(bool has_ipv6_checksums);

/* The same with at most so many sockets, and with errors that never show the class. */
struct rp_socket_pool *rp_socket_pool_open_limited(uint32_t sockets);

/* Gives all ports back, with the errors that wait at them. */
void rp_socket_pool_release(struct rp_socket_pool *pool);

/* Gives all ports back. @pool may be NULL. */
void rp_socket_pool_close(struct rp_socket_pool *pool);

/* Like rp_roce_socket_send(). A full pool gives up the port that has been idle longest. */
int rp_socket_pool_send(struct rp_socket_pool *pool, struct rp_packet *pkt,
			unsigned int netdev_index);

/* Opens the socket that @pkt needs, if it can. Sending it then takes less time. */
void rp_socket_pool_prepare(struct rp_socket_pool *pool, const struct rp_packet *pkt,
			    unsigned int netdev_index);

/* True if it has the source port of @pkt, so that no other socket can. */
bool rp_socket_pool_holds(const struct rp_socket_pool *pool, const struct rp_packet *pkt);

/* It is readable while an error waits. */
int rp_socket_pool_fd(const struct rp_socket_pool *pool);

/* False if none waits. */
bool rp_socket_pool_next_error(struct rp_socket_pool *pool, struct rp_roce_error *error);
