#include "wire/predictor.h"

#include "wire/layout.h"
#include "wire/same_headers.h"

#define BTH_QPN_AT 5
#define BTH_BYTES  12

/* After the BTH, only these are read afresh. Packets with other headers are not predicted. */
#define PREDICTED_HEADERS (RP_BELOW(RP_BTH + 1) | RP_BIT(RP_RETH) | RP_BIT(RP_AETH))

_Static_assert(RP_PREDICTED_BYTES == RP_COMPARED_BYTES_MAX, "a prediction holds what is compared");

static RP_ALWAYS_INLINE bool comes_true(const struct rp_prediction *prediction,
					const uint8_t *frame, uint32_t bytes)
{
	if (bytes != prediction->frame_bytes || !bytes)
		return false;
	return rp_same_headers(frame, prediction->bytes, prediction->ignored,
			       rp_compared_bytes(&prediction->pkt));
}

static RP_ALWAYS_INLINE void read_what_varies(const uint8_t *frame, struct rp_packet *pkt)
{
	const uint8_t *ip = frame + pkt->ip_at, *bth = frame + pkt->bth_at;
	uint32_t sequence = (uint32_t)rp_load_be(bth + RP_BTH_SEQUENCE_AT, 4);
	const uint8_t *next = bth + BTH_BYTES;
	uint32_t headers = pkt->headers;

	pkt->bth.psn = sequence & 0xffffff;
	pkt->bth.ackreq = (uint8_t)(sequence >> 31);
	if (headers & RP_BIT(RP_IPV4)) {
		pkt->ip.id = (uint16_t)rp_load_be(ip + RP_IPV4_ID_AT, 2);
		pkt->ip.checksum = (uint16_t)rp_load_be(ip + RP_IPV4_CHECKSUM_AT, 2);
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

static void learn(struct rp_prediction *prediction, const uint8_t *frame, uint32_t bytes)
{
	const struct rp_packet *pkt = &prediction->pkt;

	if (pkt->headers & ~PREDICTED_HEADERS || rp_compared_bytes(pkt) > RP_PREDICTED_BYTES)
		return;
	memcpy(prediction->bytes, frame, rp_compared_bytes(pkt));
	prediction->ignored = rp_ignored_bytes(pkt);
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
