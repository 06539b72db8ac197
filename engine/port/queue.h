/* Moving frames, in bursts. This is the part of DPDK that the poll loops inline. */
#pragma once

#include <sched.h>

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "port/port.h"
#include "wire/template.h"

/* A multiple of 8: the vector drivers round a smaller request down, to nothing. */
#define RP_BURST 64

struct rp_burst {
	unsigned int count;
	struct rte_mbuf *buffers[RP_BURST];
};

static inline uint8_t *rp_burst_frame(const struct rp_burst *burst, unsigned int i)
{
	return rte_pktmbuf_mtod(burst->buffers[i], uint8_t *);
}

static inline uint32_t rp_burst_bytes(const struct rp_burst *burst, unsigned int i)
{
	return burst->buffers[i]->data_len;
}

static inline void rp_burst_free(struct rp_burst *burst)
{
	if (burst->count)
		rte_pktmbuf_free_bulk(burst->buffers, burst->count);
	burst->count = 0;
}

/* Appends frame @i of @from to @to. Call rp_burst_free() on @from all the same. */
static inline void rp_burst_move(struct rp_burst *to, struct rp_burst *from, unsigned int i)
{
	to->buffers[to->count++] = from->buffers[i];
	from->buffers[i] = NULL;
}

/* Appends a copy of that frame, if there is a buffer for one. */
void rp_burst_copy(struct rp_burst *to, const struct rp_burst *from, unsigned int i);

static inline void rp_burst_swap(struct rp_burst *burst, unsigned int i, unsigned int j)
{
	struct rte_mbuf *first = burst->buffers[i];

	burst->buffers[i] = burst->buffers[j];
	burst->buffers[j] = first;
}

/* The slow halves of what follows. */
void rp_queue_record(struct rp_queue *queue, const struct rp_burst *burst);
unsigned int rp_queue_gather(struct rp_queue *queue, struct rp_burst *burst);
unsigned int rp_queue_send_socket(struct rp_queue *queue, struct rp_burst *burst);
unsigned int rp_queue_send_rest(struct rp_queue *queue, struct rp_burst *burst, unsigned int sent);

/* Fills @burst with what has arrived, and returns how much. The caller frees it. */
static RP_ALWAYS_INLINE unsigned int rp_queue_receive(struct rp_queue *queue,
						      struct rp_burst *burst)
{
	if (rp_unlikely(queue->gathers))
		burst->count = rp_queue_gather(queue, burst);
	else
		burst->count = rte_eth_rx_burst(queue->port_id, 0, burst->buffers, RP_BURST);
	if (rp_unlikely(queue->capture) && !queue->index)
		rp_queue_record(queue, burst);
	if (rp_unlikely(queue->yields) && !burst->count)
		sched_yield();
	return burst->count;
}

/*
 * Sends and empties @burst, and returns how many frames went. It waits for a full ring; if that
 * takes a second, the rest is dropped and the queue is marked as stalled.
 */
static RP_ALWAYS_INLINE unsigned int rp_queue_send(struct rp_queue *queue, struct rp_burst *burst)
{
	unsigned int sent;

	if (rp_unlikely(queue->capture))
		rp_queue_record(queue, burst);
	if (queue->socket)
		return rp_queue_send_socket(queue, burst);
	sent = rte_eth_tx_burst(queue->port_id, queue->index, burst->buffers,
				(uint16_t)burst->count);
	if (rp_unlikely(sent < burst->count))
		sent = rp_queue_send_rest(queue, burst, sent);
	burst->count = 0;
	return sent;
}

/* Fills @burst with @count transmit buffers as they were last sent. False: the queue stalled. */
static RP_ALWAYS_INLINE bool rp_queue_take(struct rp_queue *queue, struct rp_burst *burst,
					   unsigned int count)
{
	if (rp_unlikely(rte_mempool_get_bulk(queue->tx_pool, (void **)burst->buffers, count))) {
		queue->stalled = true;
		burst->count = 0;
		return false;
	}
	burst->count = count;
	return true;
}

/*
 * Makes buffer @i hold @tpl's frame, and returns it for stamping. A buffer remembers its template,
 * in a field that only reception uses, so a frame is copied once and not each time it is sent.
 */
static RP_ALWAYS_INLINE uint8_t *rp_burst_fill(struct rp_burst *burst, unsigned int i,
					       const struct rp_template *tpl)
{
	struct rte_mbuf *buffer = burst->buffers[i];
	uint8_t *frame = rte_pktmbuf_mtod(buffer, uint8_t *);

	if (rp_unlikely(buffer->hash.usr != tpl->id)) {
		memcpy(frame, tpl->frame, tpl->bytes);
		buffer->hash.usr = tpl->id;
		buffer->pkt_len = buffer->data_len = (uint16_t)tpl->bytes;
	}
	return frame;
}

/* Makes all of @burst the packets of a RoCE template, from @psn on. */
static RP_ALWAYS_INLINE void rp_burst_fill_run(struct rp_burst *burst,
					       const struct rp_template *tpl, uint32_t psn)
{
	struct rp_template_run run = rp_template_run(tpl, psn);

	for (unsigned int i = 0, count = burst->count; i < count; i++)
		rp_template_run_stamp(&run, rp_burst_fill(burst, i, tpl));
}

/* Passes frame @i of @burst from the first queue to another one. */
void rp_queue_hand_over(struct rp_queue *to, struct rp_burst *burst, unsigned int i);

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
