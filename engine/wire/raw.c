#include "wire/raw.h"

#include "wire/field.h"

#define IP_HEADERS	  (RP_BIT(RP_IPV4) | RP_BIT(RP_IPV6))
#define PORT_HEADERS	  (RP_BIT(RP_UDP) | RP_BIT(RP_TCP))
#define IPV4_ADDRESSES_AT 12
#define IPV6_ADDRESSES_AT 8

uint32_t rp_raw_min_bytes(const struct rp_raw_flow *flow)
{
	return (uint32_t)rp_max(rp_headers_bytes(flow->headers.headers), RP_FRAME_MIN_BYTES);
}

void rp_raw_packet(const struct rp_raw_flow *flow, uint32_t frame_bytes, struct rp_packet *pkt)
{
	*pkt = flow->headers;
	pkt->payload = NULL;
	pkt->payload_bytes = frame_bytes - rp_headers_bytes(pkt->headers);
	/* A longer length would be some protocol's type: perftest's -s 2066 claims to be IPv4. */
	if (!pkt->eth.type)
		pkt->eth.type = pkt->payload_bytes <= RP_TYPE_LENGTH_MAX
					? (uint16_t)pkt->payload_bytes
					: RP_TYPE_EXPERIMENTAL;
}

struct rp_raw_flow rp_raw_flow_back(const struct rp_packet *pkt, const struct rp_mac *our_mac)
{
	struct rp_packet back = *pkt;

	back.eth.src = *our_mac;
	back.eth.dst = pkt->eth.src;
	back.eth.type = pkt->eth.type > RP_TYPE_LENGTH_MAX ? pkt->eth.type : 0;
	back.ip.src = pkt->ip.dst;
	back.ip.dst = pkt->ip.src;
	back.ip.hop_limit = 64;
	back.udp.sport = pkt->udp.dport;
	back.udp.dport = pkt->udp.sport;
	back.tcp.sport = pkt->tcp.dport;
	back.tcp.dport = pkt->tcp.sport;
	return (struct rp_raw_flow){ back };
}

static bool ports_answer(const struct rp_packet *ours, const struct rp_packet *pkt)
{
	if (rp_packet_has(ours, RP_UDP))
		return pkt->udp.sport == ours->udp.dport && pkt->udp.dport == ours->udp.sport;
	if (rp_packet_has(ours, RP_TCP))
		return pkt->tcp.sport == ours->tcp.dport && pkt->tcp.dport == ours->tcp.sport;
	return pkt->ip.protocol == ours->ip.protocol;
}

bool rp_raw_answers(const struct rp_raw_flow *flow, uint32_t frame_bytes,
		    const struct rp_packet *pkt)
{
	const struct rp_packet *ours = &flow->headers;

	if (ours->headers & IP_HEADERS)
		return !((ours->headers ^ pkt->headers) & (IP_HEADERS | PORT_HEADERS)) &&
		       ports_answer(ours, pkt) &&
		       (rp_gid_equal(&pkt->ip.dst, &ours->ip.src) || rp_gid_is_zero(&pkt->ip.dst));
	if (ours->eth.type)
		return pkt->eth.type == ours->eth.type;
	return pkt->eth.type <= RP_TYPE_LENGTH_MAX || pkt->eth.type == RP_TYPE_EXPERIMENTAL ||
	       pkt->eth.type == frame_bytes - rp_headers_bytes(ours->headers);
}

static RP_ALWAYS_INLINE void swap_with_next(uint8_t *at, size_t bytes)
{
	uint8_t first[16];

	memcpy(first, at, bytes);
	memcpy(at, at + bytes, bytes);
	memcpy(at + bytes, first, bytes);
}

void rp_raw_turn_round(uint8_t *frame, const struct rp_packet *pkt)
{
	uint8_t *ip = frame + pkt->ip_at;

	swap_with_next(frame, sizeof(struct rp_mac));
	if (rp_packet_has(pkt, RP_IPV4))
		swap_with_next(ip + IPV4_ADDRESSES_AT, 4);
	else if (rp_packet_has(pkt, RP_IPV6))
		swap_with_next(ip + IPV6_ADDRESSES_AT, 16);
	if (pkt->headers & PORT_HEADERS)
		swap_with_next(frame + (pkt->payload - frame) -
				       rp_headers_bytes(pkt->headers & PORT_HEADERS),
			       2);
}
