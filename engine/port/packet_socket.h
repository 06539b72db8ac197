/* For any packet socket: af_packet's, or that for copies on a shared NIC. Private to port/. */
#pragma once

#include "host/netdev.h"

/* Frames that found any packet socket's ring full since the last call. */
uint64_t rp_packet_socket_drops(int fd);

/* Has the NIC pass frames for @mac for as long as that socket is open. */
void rp_packet_socket_listen(int fd, const struct rp_netdev *netdev, const struct rp_mac *mac);

/* The same for every MAC, and drops the socket's filter. */
void rp_packet_socket_listen_to_all(int fd, const struct rp_netdev *netdev);
