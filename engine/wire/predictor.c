#include "wire/predictor.h"

#include "wire/layout.h"

#define BTH_QPN_AT	 5
#define BTH_SEQUENCE_AT	 8
#define BTH_BYTES	 12
#define IPV4_ID_AT	 4
#define IPV4_CHECKSUM_AT 10
#define NO_IPV4		 1
#define CHUNK_BYTES	 16

/* After the BTH, only these are read afresh. Packets with other headers are not predicted. */
#define PREDICTED_HEADERS (RP_BELOW(RP_BTH + 1) | RP_BIT(RP_RETH) | RP_BIT(RP_AETH))

typedef uint64_t chunk __attribute__((vector_size(CHUNK_BYTES)));

static RP_ALWAYS_INLINE chunk load_chunk(const uint8_t *at)
{
	chunk value;

	memcpy(&value, at, sizeof(value));
	return value;
}

static RP_ALWAYS_INLINE chunk differences(const struct rp_prediction *prediction,
					  const uint8_t *frame, size_t at)
{
	return (load_chunk(frame + at) ^ load_chunk(prediction->bytes + at)) &
	       load_chunk(prediction->mask + at);
}

/* The headers take 50 to 74 bytes up to the PSN, so chunks from both ends cover them. */
static RP_ALWAYS_INLINE bool comes_true(const struct rp_prediction *prediction,
					const uint8_t *frame, uint32_t bytes)
{
	size_t end = (size_t)prediction->pkt.bth_at + BTH_SEQUENCE_AT;
	chunk found;

	if (bytes != prediction->frame_bytes || !bytes)
		return false;
	found = differences(prediction, frame, 0) | differences(prediction, frame, CHUNK_BYTES) |
		differences(prediction, frame, (size_t)2 * CHUNK_BYTES) |
		differences(prediction, frame, end - (size_t)2 * CHUNK_BYTES) |
		differences(prediction, frame, end - CHUNK_BYTES);
	return !(found[0] | found[1]);
}

static RP_ALWAYS_INLINE void read_what_varies(const uint8_t *frame, struct rp_packet *pkt)
{
	const uint8_t *ip = frame + pkt->ip_at, *bth = frame + pkt->bth_at;
	uint32_t sequence = (uint32_t)rp_load_be(bth + BTH_SEQUENCE_AT, 4);
	const uint8_t *next = bth + BTH_BYTES;
	uint32_t headers = pkt->headers;

	pkt->bth.psn = sequence & 0xffffff;
	pkt->bth.ackreq = (uint8_t)(sequence >> 31);
	if (headers & RP_BIT(RP_IPV4)) {
		pkt->ip.id = (uint16_t)rp_load_be(ip + IPV4_ID_AT, 2);
		pkt->ip.checksum = (uint16_t)rp_load_be(ip + IPV4_CHECKSUM_AT, 2);
	}
	if (headers & RP_BIT(RP_RETH)) {
		rp_header_load(RP_RETH, pkt, next);
		next += rp_layouts[RP_RETH].bytes;
	}
	if (headers & RP_BIT(RP_AETH)) {
		rp_header_load(RP_AETH, pkt, next);
		next += rp_layouts[RP_AETH].bytes;
	}
	pkt->payload = next;
}

static void set_mask(struct rp_prediction *prediction, uint16_t ip_at)
{
	memset(prediction->mask, 0xff, sizeof(prediction->mask));
	prediction->masked_ip_at = ip_at;
	if (ip_at == NO_IPV4)
		return;
	memset(prediction->mask + ip_at + IPV4_ID_AT, 0, 2);
	memset(prediction->mask + ip_at + IPV4_CHECKSUM_AT, 0, 2);
}

static void learn(struct rp_prediction *prediction, const uint8_t *frame, uint32_t bytes)
{
	const struct rp_packet *pkt = &prediction->pkt;
	size_t end = (size_t)pkt->bth_at + BTH_SEQUENCE_AT;
	uint16_t ip_at = rp_packet_has(pkt, RP_IPV4) ? pkt->ip_at : NO_IPV4;

	if (pkt->headers & ~PREDICTED_HEADERS || end > RP_PREDICTED_BYTES)
		return;
	if (ip_at != prediction->masked_ip_at)
		set_mask(prediction, ip_at);
	memcpy(prediction->bytes, frame, end);
	prediction->frame_bytes = bytes;
}

static __attribute__((noinline)) enum rp_parse_result parse_afresh(struct rp_predictor *predictor,
								   struct rp_prediction *prediction,
								   const uint8_t *frame,
								   uint32_t bytes)
{
	enum rp_parse_result result = rp_frame_parse(frame, bytes, &prediction->pkt);

	prediction->frame_bytes = 0;
	if (result != RP_PARSE_OK || !rp_packet_has(&prediction->pkt, RP_BTH))
		return result;
	predictor->bth_at = prediction->pkt.bth_at;
	learn(prediction, frame, bytes);
	return result;
}

/* By the opcode and the end of the QPN, if they are where the last packet had them. */
static RP_ALWAYS_INLINE struct rp_prediction *prediction_for(struct rp_predictor *predictor,
							     const uint8_t *frame, uint32_t bytes)
{
	const unsigned int places_of_qp = 5; /* for First, Middle, Last and Only, and odd */
	const uint8_t *bth;

	if (rp_unlikely(bytes < (uint32_t)predictor->bth_at + BTH_BYTES))
		return predictor->of;
	bth = frame + predictor->bth_at;
	return &predictor->of[(bth[BTH_QPN_AT + 2] * places_of_qp + bth[0]) % RP_PREDICTIONS];
}

enum rp_parse_result rp_predictor_parse(struct rp_predictor *predictor, const uint8_t *frame,
					uint32_t bytes, const struct rp_packet **pkt)
{
	struct rp_prediction *prediction = prediction_for(predictor, frame, bytes);

	*pkt = &prediction->pkt;
	if (rp_unlikely(!comes_true(prediction, frame, bytes)))
		return parse_afresh(predictor, prediction, frame, bytes);
	read_what_varies(frame, &prediction->pkt);
	return RP_PARSE_OK;
}
