#include "port/queue.h"

#include "base/stop.h"
#include "port/af_packet.h"
#include "port/clock.h"
#include "port/shared.h"
#include "port/sniffed.h"
#include "wire/build.h"

#define STALL_NS       RP_SECOND
#define SHORT_STALL_NS (50 * RP_MS)

void rp_burst_copy(struct rp_burst *to, const struct rp_burst *from, unsigned int i)
{
	to->buffers[to->count] =
		rte_pktmbuf_copy(from->buffers[i], from->buffers[i]->pool, 0, UINT32_MAX);
	if (to->buffers[to->count])
		to->count++;
}

void rp_queue_record(struct rp_queue *queue, const struct rp_burst *burst, bool is_sent)
{
	const struct rp_recorder *recorder = queue->recorder;

	for (unsigned int i = 0; i < burst->count; i++)
		recorder->record(recorder->context, rp_burst_frame(burst, i),
				 rp_burst_bytes(burst, i), is_sent);
}

/* The sources of frames are the driver's queues, and after them these. */
enum {
	COPIES_SOURCE,
	SNIFFER_SOURCE,
	EXTRA_SOURCES,
};

static unsigned int receive_from(struct rp_queue *queue, uint16_t source, struct rp_burst *burst)
{
	bool through_kernel = queue->socket;

	burst->count = 0;
	if (source < queue->count) {
		burst->count = rte_eth_rx_burst(queue->port_id, source, burst->buffers, RP_BURST);
	} else if (source == queue->count + COPIES_SOURCE && queue->shared) {
		rp_shared_receive(queue->shared, queue->rx_pool, burst);
		through_kernel = true;
	} else if (source == queue->count + SNIFFER_SOURCE && queue->sniffed) {
		return rp_sniffed_receive(queue->sniffed, queue->rx_pool, burst);
	}
	if (through_kernel && queue->sniffed)
		return rp_sniffed_remove_roce(queue->sniffed, burst);
	return burst->count;
}

unsigned int rp_queue_gather(struct rp_queue *queue, struct rp_burst *burst)
{
	unsigned int sources = queue->count, count = 0;

	if (queue->inbox)
		return rte_ring_sc_dequeue_burst(queue->inbox, (void **)burst->buffers, RP_BURST,
						 NULL);
	if (queue->shared || queue->sniffed)
		sources += EXTRA_SOURCES;
	for (unsigned int i = 0; i < sources && !count; i++) {
		count = receive_from(queue, queue->next_rx, burst);
		queue->next_rx++;
		if (queue->next_rx == sources)
			queue->next_rx = 0;
	}
	return count;
}

/* An inbox has room for every buffer that the port can receive into. */
void rp_queue_hand_over(struct rp_queue *to, struct rp_burst *burst, unsigned int i)
{
	if (!rte_ring_sp_enqueue(to->inbox, burst->buffers[i]))
		burst->buffers[i] = NULL;
}

unsigned int rp_queue_hand_over_all(struct rp_queue *to, struct rp_burst *burst)
{
	unsigned int passed =
		rte_ring_sp_enqueue_bulk(to->inbox, (void **)burst->buffers, burst->count, NULL);

	if (!passed)
		rp_burst_free(burst);
	burst->count = 0;
	return passed;
}

unsigned int rp_queue_send_rest(struct rp_queue *queue, struct rp_burst *burst, unsigned int sent)
{
	/* After a request to stop, or an earlier stall, the wait is short. */
	bool hurry = queue->stalled || rp_stop_requested();
	uint64_t timeout_ns = hurry ? SHORT_STALL_NS : STALL_NS;
	uint64_t waiting_since = rp_now(), deadline = waiting_since + timeout_ns;
	bool is_retry = sent > 0;

	while (sent < burst->count) {
		if (is_retry && rp_now() >= deadline)
			break;
		if (is_retry && queue->yields)
			sched_yield();
		sent += rte_eth_tx_burst(queue->port_id, queue->index, burst->buffers + sent,
					 (uint16_t)(burst->count - sent));
		if (!is_retry && queue->socket) /* that was the sending itself */
			waiting_since = rp_now();
		is_retry = true;
	}
	if (queue->socket) {
		unsigned int dropped = rp_af_packet_flush(queue->socket, timeout_ns);

		if (dropped)
			queue->stalled = true;
		queue->tx_dropped += dropped;
	}
	queue->waited_ns += rp_now() - waiting_since;
	if (sent < burst->count) {
		queue->stalled = true;
		queue->tx_dropped += burst->count - sent;
		rte_pktmbuf_free_bulk(burst->buffers + sent, burst->count - sent);
	}
	return sent;
}

unsigned int rp_queue_send_socket(struct rp_queue *queue, struct rp_burst *burst)
{
	unsigned int sent = 1;

	if (burst->count == 1 && rp_af_packet_send_one(queue->socket, rp_burst_frame(burst, 0),
						       rp_burst_bytes(burst, 0)))
		rte_pktmbuf_free(burst->buffers[0]);
	else
		sent = rp_queue_send_rest(queue, burst, 0);
	burst->count = 0;
	return sent;
}

void rp_burst_build(struct rp_burst *burst, unsigned int i, struct rp_packet *pkt)
{
	struct rte_mbuf *buffer = burst->buffers[i];

	buffer->hash.usr = 0;
	buffer->pkt_len = rp_frame_build(pkt, rp_burst_frame(burst, i),
					 (size_t)(buffer->buf_len - buffer->data_off));
	buffer->data_len = (uint16_t)buffer->pkt_len;
}

void rp_queue_append(struct rp_queue *queue, struct rp_burst *burst, struct rp_packet *pkt)
{
	if (burst->count == RP_BURST)
		rp_queue_send(queue, burst);
	if (rte_mempool_get(queue->tx_pool, (void **)&burst->buffers[burst->count])) {
		queue->stalled = true;
		queue->tx_dropped++;
		return;
	}
	rp_burst_build(burst, burst->count++, pkt);
}

void rp_queue_send_padded(struct rp_queue *queue, struct rp_packet *pkt, uint32_t frame_bytes)
{
	struct rp_burst burst = { .count = 0 };

	rp_queue_append(queue, &burst, pkt);
	if (burst.count && rp_burst_bytes(&burst, 0) < frame_bytes) {
		uint16_t missing = (uint16_t)(frame_bytes - rp_burst_bytes(&burst, 0));
		char *trailer = rte_pktmbuf_append(burst.buffers[0], missing);

		if (trailer)
			memset(trailer, 0, missing);
	}
	queue->single_frames++;
	rp_queue_send(queue, &burst);
}

void rp_queue_send_bytes(struct rp_queue *queue, const uint8_t *frame, uint32_t bytes)
{
	struct rp_burst burst;

	if (!rp_queue_take(queue, &burst, 1)) {
		queue->tx_dropped++;
		return;
	}
	memcpy(rp_burst_frame(&burst, 0), frame, bytes);
	burst.buffers[0]->hash.usr = 0;
	burst.buffers[0]->pkt_len = burst.buffers[0]->data_len = (uint16_t)bytes;
	rp_queue_send(queue, &burst);
}
