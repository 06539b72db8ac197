/* Compares the headers of two RoCE frames as blocks, up to the PSN. Private to wire/. */
#pragma once

#include <string.h>

#include "wire/packet.h"

#define RP_BTH_SEQUENCE_AT    8 /* the word with AckReq and the PSN */
#define RP_IPV4_ID_AT	      4
#define RP_IPV4_CHECKSUM_AT   10
#define RP_COMPARED_BYTES_MAX 80 /* behind a VLAN tag and IPv6, there are 74 */
#define RP_CHUNK_BYTES	      ((size_t)16)

typedef uint64_t rp_chunk __attribute__((vector_size(RP_CHUNK_BYTES)));

static RP_ALWAYS_INLINE rp_chunk rp_chunk_at(const uint8_t *at)
{
	rp_chunk value;

	memcpy(&value, at, sizeof(value));
	return value;
}

static RP_ALWAYS_INLINE size_t rp_compared_bytes(const struct rp_packet *pkt)
{
	return (size_t)pkt->bth_at + RP_BTH_SEQUENCE_AT;
}

/* Ones for the bytes of @pkt's frame that change with each packet: IPv4's ID and checksum. */
static RP_ALWAYS_INLINE const uint8_t *rp_ignored_bytes(const struct rp_packet *pkt)
{
	enum {
		IP_AT = RP_ETH_BYTES + RP_VLAN_BYTES
	};
	static const uint8_t none[RP_COMPARED_BYTES_MAX];
	static const uint8_t of_ipv4[RP_VLAN_BYTES + RP_COMPARED_BYTES_MAX] = {
		[IP_AT + RP_IPV4_ID_AT] = 0xff,
		[IP_AT + RP_IPV4_ID_AT + 1] = 0xff,
		[IP_AT + RP_IPV4_CHECKSUM_AT] = 0xff,
		[IP_AT + RP_IPV4_CHECKSUM_AT + 1] = 0xff,
	};

	if (!rp_packet_has(pkt, RP_IPV4))
		return none;
	return of_ipv4 + IP_AT - pkt->ip_at;
}

static RP_ALWAYS_INLINE rp_chunk rp_chunk_differences(const uint8_t *one, const uint8_t *other,
						      const uint8_t *ignored, size_t at)
{
	return (rp_chunk_at(one + at) ^ rp_chunk_at(other + at)) & ~rp_chunk_at(ignored + at);
}

/* @bytes is from 50 to RP_COMPARED_BYTES_MAX, so five chunks from both ends cover them. */
static RP_ALWAYS_INLINE bool rp_same_headers(const uint8_t *one, const uint8_t *other,
					     const uint8_t *ignored, size_t bytes)
{
	rp_chunk found = rp_chunk_differences(one, other, ignored, 0);

	found |= rp_chunk_differences(one, other, ignored, RP_CHUNK_BYTES);
	found |= rp_chunk_differences(one, other, ignored, 2 * RP_CHUNK_BYTES);
	found |= rp_chunk_differences(one, other, ignored, bytes - 2 * RP_CHUNK_BYTES);
	found |= rp_chunk_differences(one, other, ignored, bytes - RP_CHUNK_BYTES);
	return !(found[0] | found[1]);
}
