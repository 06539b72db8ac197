/*
 * The ICRC is Ethernet's CRC-32 over eight 0xff bytes and the packet from its IP header or GRH
 * on, with ones in place of the fields that switches and routers may change.
 */
#include "wire/icrc.h"

#include <isa-l/crc.h>

#include "wire/bytes.h"

#define CRC_OF_EIGHT_ONES 0x2144df1cu
#define UDP_CHECKSUM_BACK 2  /* from the BTH */
#define BTH_VARIANT_AT	  4  /* FECN, BECN and reserved bits */
#define MASKED_BYTES_MAX  80 /* IPv4 with 40 bytes of options, UDP and the BTH */

uint32_t rp_icrc_compute(const uint8_t *frame, const struct rp_packet *pkt)
{
	const uint8_t *covered = frame + pkt->ip_at;
	size_t bytes = pkt->icrc_at - pkt->ip_at, bth_at = pkt->bth_at - pkt->ip_at;
	uint8_t head[256];
	/* A short packet is cheaper to copy whole than to checksum in two calls. */
	size_t head_bytes = bytes <= sizeof(head) ? bytes : MASKED_BYTES_MAX;
	uint32_t crc;

	memcpy(head, covered, head_bytes);
	if (rp_packet_has(pkt, RP_IPV4)) {
		head[1] = 0xff;		    /* DSCP and ECN */
		head[8] = 0xff;		    /* TTL */
		memset(head + 10, 0xff, 2); /* checksum */
	} else {
		head[0] |= 0x0f;	   /* traffic class ... */
		memset(head + 1, 0xff, 3); /* ... and flow label */
		head[7] = 0xff;		   /* hop limit */
	}
	if (rp_packet_has(pkt, RP_UDP))
		memset(head + bth_at - UDP_CHECKSUM_BACK, 0xff, 2);
	head[bth_at + BTH_VARIANT_AT] = 0xff;

	crc = crc32_gzip_refl(CRC_OF_EIGHT_ONES, head, head_bytes);
	if (bytes > head_bytes)
		crc = crc32_gzip_refl(crc, covered + head_bytes, bytes - head_bytes);
	return crc;
}

bool rp_icrc_valid(const uint8_t *frame, const struct rp_packet *pkt)
{
	return rp_icrc_compute(frame, pkt) == rp_load_le32(frame + pkt->icrc_at);
}
