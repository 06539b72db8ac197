/*
 * Header prediction. A RoCE packet nearly always has the headers of the last one with its QPN and
 * opcode, but for a few fields. So those bytes are compared as a block, and the parser is skipped.
 */
#pragma once

#include "wire/parse.h"

#define RP_PREDICTIONS	   64
#define RP_PREDICTED_BYTES 80 /* up to the PSN, behind a VLAN tag and IPv6 */

struct rp_prediction {
	_Alignas(16) uint8_t bytes[RP_PREDICTED_BYTES];
	const uint8_t *ignored; /* ones for those that may differ */
	uint32_t frame_bytes;	/* 0 if it predicts nothing */
	struct rp_packet pkt;
};

/* All zeros is an empty one. One thread may use it. */
struct rp_predictor {
	uint16_t bth_at; /* in the last RoCE packet */
	struct rp_prediction of[RP_PREDICTIONS];
};

/* The same as rp_frame_parse(). *@pkt is valid until the next call. */
enum rp_parse_result rp_predictor_parse(struct rp_predictor *predictor, const uint8_t *frame,
					uint32_t bytes, const struct rp_packet **pkt);
