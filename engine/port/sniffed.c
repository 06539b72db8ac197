#include "port/sniffed.h"

#include <stdlib.h>

#include "port/queue.h"
#include "wire/parse.h"

struct rp_sniffed *rp_sniffed_open(const struct rp_device *device, struct rp_sniffer_config config,
				   struct rp_roce_rx_evidence *roce_rx)
{
	struct rp_sniffed *sniffed = calloc(1, sizeof(*sniffed));

	if (!sniffed)
		return NULL;
	sniffed->sniffer = rp_sniffer_start(device, config, roce_rx);
	if (sniffed->sniffer)
		return sniffed;
	free(sniffed);
	return NULL;
}

void rp_sniffed_close(struct rp_sniffed *sniffed)
{
	if (!sniffed)
		return;
	rp_sniffer_close(sniffed->sniffer);
	rp_reservation_release(&sniffed->reservation);
	free(sniffed);
}

struct filling {
	struct rp_sniffed *sniffed;
	struct rte_mempool *pool;
	struct rp_burst *burst;
};

static void keep_frame(void *context, const uint8_t *frame, uint32_t bytes)
{
	struct filling *filling = context;
	struct rte_mbuf *buffer = rte_pktmbuf_alloc(filling->pool);

	if (!buffer || bytes > rte_pktmbuf_tailroom(buffer)) {
		filling->sniffed->no_buffer++;
		rte_pktmbuf_free(buffer);
		return;
	}
	memcpy(rte_pktmbuf_append(buffer, (uint16_t)bytes), frame, bytes);
	filling->burst->buffers[filling->burst->count++] = buffer;
}

unsigned int rp_sniffed_receive(struct rp_sniffed *sniffed, struct rte_mempool *pool,
				struct rp_burst *burst)
{
	struct filling filling = { sniffed, pool, burst };

	burst->count = 0;
	rp_sniffer_poll(sniffed->sniffer, RP_BURST, keep_frame, &filling);
	return burst->count;
}

unsigned int rp_sniffed_remove_roce(struct rp_sniffed *sniffed, struct rp_burst *burst)
{
	unsigned int kept = 0;

	sniffed->from_kernel += burst->count;
	for (unsigned int i = 0; i < burst->count; i++) {
		struct rp_packet pkt;

		rp_frame_parse(rp_burst_frame(burst, i), rp_burst_bytes(burst, i), &pkt);
		if (rp_packet_has(&pkt, RP_BTH))
			rte_pktmbuf_free(burst->buffers[i]);
		else
			burst->buffers[kept++] = burst->buffers[i];
	}
	burst->count = kept;
	return kept;
}

uint64_t rp_sniffed_dropped(const struct rp_sniffed *sniffed)
{
	return rp_sniffer_record(sniffed->sniffer).dropped + sniffed->no_buffer;
}
