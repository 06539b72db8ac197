/* What DPDK's af_packet driver leaves undone. Private to port/. */
#pragma once

#include "host/netdev.h"

/* The ring slot for frames of this MTU. The driver cuts a frame that its slot cannot hold. */
uint32_t rp_af_packet_slot(uint32_t mtu);
uint32_t rp_af_packet_slot_payload(uint32_t slot_bytes);

/* How many such slots a ring should have, for @wanted frames (0: plenty) and lockable memory. */
uint32_t rp_af_packet_slots(uint32_t slot_bytes, unsigned int queues, uint32_t wanted);

/* The socket of one of the driver's queues. */
struct rp_af_packet {
	int fd;
	int direct_fd; /* a second socket, without a ring */
	const struct rp_netdev *netdev;
	uint8_t *rings; /* the receive ring, and the transmit ring after it */
	bool owns_mapping;
	uint32_t slot_bytes, slots;
	uint32_t head; /* where a stuck frame was last found */
	uint64_t rx_dropped;
};

/* Finds the socket of the @queue-th queue on @netdev. NULL if that fails. */
struct rp_af_packet *rp_af_packet_adopt(const struct rp_netdev *netdev, unsigned int queue,
					uint32_t slot_bytes, uint32_t slots);
void rp_af_packet_release(struct rp_af_packet *socket);

/*
 * Shares the incoming frames among a port's sockets. Call it for @first itself, which gets an
 * unused group from the kernel, and then for the others. Returns 0 or a negative errno.
 */
int rp_af_packet_join_fanout(struct rp_af_packet *socket, const struct rp_af_packet *first);

/*
 * Sees that the frames in the transmit ring leave. The driver reports them as sent and offers them
 * to the kernel once. What the kernel does not take then waits for the next burst, and a frame that
 * it never takes, like one above the MTU of a veth's other end, blocks the ring for good.
 *
 * Returns how many frames this host would not send within @timeout_ns; they are dropped.
 */
unsigned int rp_af_packet_flush(struct rp_af_packet *socket, uint64_t timeout_ns);

/* Sends one frame past the ring, which is quicker for just one. False if it did not go. */
bool rp_af_packet_send_one(struct rp_af_packet *socket, const uint8_t *frame, uint32_t bytes);

/* Keeps the kernel's own frames, and unicast for other MACs than these two, out of the ring. */
void rp_af_packet_filter(struct rp_af_packet *socket, const struct rp_mac *one,
			 const struct rp_mac *other);
