#include "wire/offer.h"

#include "wire/bytes.h"

#define MAGIC "rdmapkt"

void rp_offer_write(const struct rp_offer *offer, uint8_t data[RP_CM_PRIVATE_BYTES])
{
	const struct rp_arrivals *arrivals = &offer->arrivals;
	const uint64_t counts[] = { arrivals->packets, arrivals->bad_icrc, arrivals->ce_marks,
				    arrivals->rx_dropped };

	memset(data, 0, RP_CM_PRIVATE_BYTES);
	memcpy(data, MAGIC, sizeof(MAGIC));
	data[7] = RP_OFFER_VERSION;
	rp_store_be(data + 8, 4, offer->memory_bytes);
	rp_store_be(data + 12, 4, offer->rkey);
	rp_store_be(data + 16, 8, offer->addr);
	rp_store_be(data + 24, 2, offer->pmtu);
	data[26] = (uint8_t)(arrivals->dscp << 2 | arrivals->ecn);
	data[27] = arrivals->hop_limit;
	data[44] = offer->verbs;
	rp_store_be(data + 48, 4, rp_min(arrivals->busy_ms, UINT32_MAX));
	rp_store_be(data + 52, 4, rp_min(arrivals->held_ns, UINT32_MAX));
	for (size_t i = 0; i < RP_COUNT(counts); i++)
		rp_store_be(data + 28 + 4 * i, 4, rp_min(counts[i], UINT32_MAX));
}

bool rp_offer_read(const void *data, size_t bytes, struct rp_offer *offer)
{
	const uint8_t *at = data;

	*offer = (struct rp_offer){ 0 };
	if (!at || bytes < RP_CM_PRIVATE_BYTES || memcmp(at, MAGIC, strlen(MAGIC)) != 0 || !at[7])
		return false;
	offer->version = at[7];
	offer->memory_bytes = (uint32_t)rp_load_be(at + 8, 4);
	offer->rkey = (uint32_t)rp_load_be(at + 12, 4);
	offer->addr = rp_load_be(at + 16, 8);
	offer->pmtu = (uint32_t)rp_load_be(at + 24, 2);
	offer->verbs = at[44];
	offer->arrivals = (struct rp_arrivals){
		.dscp = at[26] >> 2,
		.ecn = at[26] & 3,
		.hop_limit = at[27],
		.packets = rp_load_be(at + 28, 4),
		.bad_icrc = rp_load_be(at + 32, 4),
		.ce_marks = rp_load_be(at + 36, 4),
		.rx_dropped = rp_load_be(at + 40, 4),
		.busy_ms = rp_load_be(at + 48, 4),
		.held_ns = rp_load_be(at + 52, 4),
	};
	return true;
}
