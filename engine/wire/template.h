/*
 * A frame that is built once and sent many times.
 *
 * Between two RoCE frames of one template only AckReq and the PSN differ. A CRC is linear, so
 * the ICRC follows from four table look-ups, however long the payload is.
 */
#pragma once

#include "wire/bytes.h"
#include "wire/packet.h"
#include "wire/psn.h"

#define RP_ACKREQ_BIT 0x80000000u

struct rp_template {
	uint32_t id; /* never 0, and new for each build: tells which template a buffer holds */
	uint32_t bytes;
	uint32_t sequence_at; /* the word of the BTH with AckReq and the PSN */
	uint32_t icrc_at;
	uint32_t icrc; /* with that word zero */
	uint32_t icrc_change[4][256];
	uint8_t frame[RP_FRAME_MAX_BYTES];
};

/* Builds @pkt, which must fit RP_FRAME_MAX_BYTES, around a pseudo-random payload. */
void rp_template_build(struct rp_template *tpl, const struct rp_packet *pkt);

/* Makes @frame, a copy of a RoCE template, the packet with @sequence: PSN | RP_ACKREQ_BIT. */
static RP_ALWAYS_INLINE void rp_template_stamp(const struct rp_template *restrict tpl,
					       uint8_t *restrict frame, uint32_t sequence)
{
	uint32_t icrc = tpl->icrc ^ tpl->icrc_change[0][sequence & 0xff] ^
			tpl->icrc_change[1][sequence >> 8 & 0xff] ^
			tpl->icrc_change[2][sequence >> 16 & 0xff] ^
			tpl->icrc_change[3][sequence >> 24];

	rp_store_be(frame + tpl->sequence_at, 4, sequence);
	rp_store_le32(frame + tpl->icrc_at, icrc);
}

/* PSNs without AckReq that differ only in their lowest byte, so that each needs one look-up. */
struct rp_template_run {
	uint32_t psn, count;
	uint32_t icrc_above;	      /* the ICRC for that PSN with its lowest byte zero */
	const uint32_t *icrc_changes; /* to that, for each of them */
};

/* The run from @psn on, of at most @most packets. */
static RP_ALWAYS_INLINE struct rp_template_run rp_template_run(const struct rp_template *tpl,
							       uint32_t psn, uint32_t most)
{
	return (struct rp_template_run){
		.psn = psn & RP_PSN_MASK,
		.count = (uint32_t)rp_min(most, 256 - (psn & 0xff)),
		.icrc_above = tpl->icrc ^ tpl->icrc_change[1][psn >> 8 & 0xff] ^
			      tpl->icrc_change[2][psn >> 16 & 0xff],
		.icrc_changes = &tpl->icrc_change[0][psn & 0xff],
	};
}
