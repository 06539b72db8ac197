/*
 * Sending frames without DPDK's headers, which are slow to compile. A poll loop needs port/queue.h
 * instead.
 */
#pragma once

#include "port/port.h"
#include "wire/packet.h"

struct rte_mbuf;

/* A multiple of 8: the vector drivers round a smaller request down, to nothing. */
#define RP_BURST 64

struct rp_burst {
	unsigned int count;
	struct rte_mbuf *buffers[RP_BURST];
};

/* Appends a copy of frame @i of @from, if there is a buffer for one. */
void rp_burst_copy(struct rp_burst *to, const struct rp_burst *from, unsigned int i);

/* Passes frame @i of @burst from the first queue to another one. */
void rp_queue_hand_over(struct rp_queue *to, struct rp_burst *burst, unsigned int i);

/* The same for all of @burst, which it empties. Returns how many it has passed. */
unsigned int rp_queue_hand_over_all(struct rp_queue *to, struct rp_burst *burst);

/* Builds @pkt in buffer @i. It must fit the port's MTU. */
void rp_burst_build(struct rp_burst *burst, unsigned int i, struct rp_packet *pkt);

/* Builds @pkt at the end of @burst, which is sent first if it is full. */
void rp_queue_append(struct rp_queue *queue, struct rp_burst *burst, struct rp_packet *pkt);

/* Builds and sends one frame, with an Ethernet trailer if it is shorter than @frame_bytes. */
void rp_queue_send_padded(struct rp_queue *queue, struct rp_packet *pkt, uint32_t frame_bytes);

/* Sends a frame that is ready. It must fit the port's MTU. */
void rp_queue_send_bytes(struct rp_queue *queue, const uint8_t *frame, uint32_t bytes);

static inline void rp_queue_send_packet(struct rp_queue *queue, struct rp_packet *pkt)
{
	rp_queue_send_padded(queue, pkt, 0);
}
