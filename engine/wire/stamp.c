#include "wire/stamp.h"

#define TARGET_AT   RP_STAMP_BYTES
#define LENGTH_AT   (RP_STAMP_BYTES + 6)
#define COUNT_AT(i) (RP_STAMP_BYTES + 8 + 8 * (i))

void rp_tally_write(uint8_t payload[RP_TALLY_BYTES], struct rp_stamp stamp,
		    const struct rp_tally *tally)
{
	rp_stamp_write(payload, stamp);
	memcpy(payload + TARGET_AT, &tally->target, sizeof(tally->target));
	rp_store_be(payload + LENGTH_AT, 2, tally->frame_bytes);
	rp_store_be(payload + COUNT_AT(0), 8, tally->received);
	rp_store_be(payload + COUNT_AT(1), 8, tally->reordered);
	rp_store_be(payload + COUNT_AT(2), 8, tally->duplicated);
	rp_store_be(payload + COUNT_AT(3), 8, tally->rx_dropped);
	rp_store_be(payload + COUNT_AT(4), 8, tally->echoed);
	rp_store_be(payload + COUNT_AT(5), 8, tally->elapsed_ns);
}

bool rp_tally_read(const struct rp_packet *pkt, struct rp_tally *tally)
{
	if (pkt->payload_bytes < RP_TALLY_BYTES)
		return false;
	memcpy(&tally->target, pkt->payload + TARGET_AT, sizeof(tally->target));
	tally->frame_bytes = (uint16_t)rp_load_be(pkt->payload + LENGTH_AT, 2);
	tally->received = rp_load_be(pkt->payload + COUNT_AT(0), 8);
	tally->reordered = rp_load_be(pkt->payload + COUNT_AT(1), 8);
	tally->duplicated = rp_load_be(pkt->payload + COUNT_AT(2), 8);
	tally->rx_dropped = rp_load_be(pkt->payload + COUNT_AT(3), 8);
	tally->echoed = rp_load_be(pkt->payload + COUNT_AT(4), 8);
	tally->elapsed_ns = rp_load_be(pkt->payload + COUNT_AT(5), 8);
	return true;
}
