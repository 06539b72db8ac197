/* What DPDK's af_packet driver leaves undone. Private to port/. */
#pragma once

#include "wire/addr.h"

/* The ring slot for frames of this MTU. The driver cuts a frame that its slot cannot hold. */
uint32_t rp_af_packet_slot(uint32_t mtu);
uint32_t rp_af_packet_slot_payload(uint32_t slot_bytes);

/* How many such slots a ring should have, within the memory that we may lock. */
uint32_t rp_af_packet_slots(uint32_t slot_bytes, unsigned int queues);

/* The driver's sockets for that interface, in the order of its queues. Returns how many. */
unsigned int rp_af_packet_sockets(unsigned int netdev_index, int *sockets, unsigned int room);

/* Frames that found the ring full since the last call. The driver does not count them. */
uint64_t rp_af_packet_take_drops(int socket);

/* Has the NIC pass frames for @mac for as long as the socket is open. */
void rp_af_packet_listen(int socket, unsigned int netdev_index, const struct rp_mac *mac);

/* Keeps unicast frames for other MACs than these two out of the ring. */
void rp_af_packet_filter(int socket, const struct rp_mac *one, const struct rp_mac *other);
