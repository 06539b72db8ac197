/*
 * The ICRC is Ethernet's CRC-32 over eight 0xff bytes and the packet from its IP header or GRH
 * on, with ones in place of the fields that switches and routers may change.
 *
 * Copying the headers to mask them would double the cost. But a CRC is linear and can be run
 * backwards: setting bits of a byte has the same effect as a certain change to the initial value.
 * So we adjust that value from tables, and run once over the frame as it is.
 */
#include "wire/icrc.h"

#include "wire/bytes.h"
#include "wire/crc.h"
#include "wire/same_headers.h"

#define CRC_OF_EIGHT_ONES 0x2144df1cu
#define UDP_BYTES	  8u
#define BTH_VARIANT_AT	  4  /* FECN, BECN and reserved bits */
#define POSITIONS	  73 /* up to that byte, behind IPv4 with 40 bytes of options and UDP */

/* The change to the initial value that equals flipping these bits of the byte at this position. */
static uint32_t initial_change[POSITIONS][256];

static uint32_t back_one_byte(uint32_t crc)
{
	for (int bit = 0; bit < 8; bit++)
		crc = crc >> 31 ? (crc ^ RP_CRC_POLYNOMIAL) << 1 | 1 : crc << 1;
	return crc;
}

__attribute__((constructor)) static void tabulate(void)
{
	for (uint32_t bits = 0; bits < 256; bits++) {
		initial_change[0][bits] = bits;
		for (int at = 1; at < POSITIONS; at++)
			initial_change[at][bits] = back_one_byte(initial_change[at - 1][bits]);
	}
}

static inline uint32_t as_ones(const uint8_t *packet, size_t at, uint8_t mask)
{
	return initial_change[at][~packet[at] & mask];
}

static RP_ALWAYS_INLINE uint32_t initial_value(const uint8_t *frame, const struct rp_packet *pkt)
{
	const uint8_t *ip = frame + pkt->ip_at;
	size_t bth = pkt->bth_at - pkt->ip_at;
	uint32_t initial = CRC_OF_EIGHT_ONES ^ as_ones(ip, bth + BTH_VARIANT_AT, 0xff);

	if (rp_packet_has(pkt, RP_IPV4)) /* DSCP and ECN, TTL, checksum */
		initial ^= as_ones(ip, 1, 0xff) ^ as_ones(ip, 8, 0xff) ^ as_ones(ip, 10, 0xff) ^
			   as_ones(ip, 11, 0xff);
	else /* traffic class and flow label, hop limit */
		initial ^= as_ones(ip, 0, 0x0f) ^ as_ones(ip, 1, 0xff) ^ as_ones(ip, 2, 0xff) ^
			   as_ones(ip, 3, 0xff) ^ as_ones(ip, 7, 0xff);
	if (rp_packet_has(pkt, RP_UDP)) /* its checksum */
		initial ^= as_ones(ip, bth - 2, 0xff) ^ as_ones(ip, bth - 1, 0xff);
	return initial;
}

uint32_t rp_icrc_compute(const uint8_t *frame, const struct rp_packet *pkt)
{
	return rp_crc32(initial_value(frame, pkt), frame + pkt->ip_at, pkt->icrc_at - pkt->ip_at);
}

uint32_t rp_icrc_of_headers(const uint8_t *frame, const struct rp_packet *pkt)
{
	return rp_crc32(initial_value(frame, pkt), frame + pkt->ip_at,
			rp_compared_bytes(pkt) - pkt->ip_at);
}

bool rp_icrc_valid(const uint8_t *frame, const struct rp_packet *pkt)
{
	return rp_icrc_compute(frame, pkt) == rp_load_le32(frame + pkt->icrc_at);
}

struct rp_maybe rp_icrc_fitting_sport(const uint8_t *frame, const struct rp_packet *pkt)
{
	uint32_t change = rp_icrc_compute(frame, pkt) ^ rp_load_le32(frame + pkt->icrc_at);

	if (!rp_packet_has(pkt, RP_UDP))
		return (struct rp_maybe){ 0 };
	for (uint32_t at = pkt->icrc_at; at > pkt->bth_at - UDP_BYTES; at--)
		change = back_one_byte(change);
	return (struct rp_maybe){ change <= UINT16_MAX,
				  pkt->udp.sport ^ __builtin_bswap16((uint16_t)change) };
}
