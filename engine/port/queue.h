/* Moving frames, in bursts. This is the part of DPDK that the poll loops inline. */
#pragma once

#include <sched.h>

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "port/burst.h"
#include "wire/template.h"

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

static inline void rp_burst_swap(struct rp_burst *burst, unsigned int i, unsigned int j)
{
	struct rte_mbuf *first = burst->buffers[i];

	burst->buffers[i] = burst->buffers[j];
	burst->buffers[j] = first;
}

/* The slow halves of what follows. */
void rp_queue_record(struct rp_queue *queue, const struct rp_burst *burst, bool is_sent);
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
	if (rp_unlikely(queue->recorder) && !queue->index)
		rp_queue_record(queue, burst, false);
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

	if (rp_unlikely(queue->recorder))
		rp_queue_record(queue, burst, true);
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
	uint32_t sequence_at = tpl->sequence_at, icrc_at = tpl->icrc_at, id = tpl->id;
	struct rte_mbuf **buffer = burst->buffers, **end = buffer + burst->count;

	while (buffer < end) {
		struct rp_template_run run = rp_template_run(tpl, psn, (uint32_t)(end - buffer));

		for (uint32_t k = 0; k < run.count; k++, buffer++) {
			uint8_t *frame = rte_pktmbuf_mtod(*buffer, uint8_t *);

			if (rp_unlikely((*buffer)->hash.usr != id))
				rp_burst_fill(burst, (unsigned int)(buffer - burst->buffers), tpl);
			rp_store_be(frame + sequence_at, 4, run.psn + k);
			rp_store_le32(frame + icrc_at, run.icrc_above ^ run.icrc_changes[k]);
		}
		psn += run.count;
	}
}
