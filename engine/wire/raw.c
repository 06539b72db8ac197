#include "wire/raw.h"

#include "wire/field.h"
#include "wire/parse.h"
#include "wire/path.h"
#include "wire/stamp.h"

#define IPV4_ADDRESSES_AT 12
#define IPV6_ADDRESSES_AT 8
#define PRIORITY_AT	  14
#define UDP_CHECKSUM_BACK 2 /* from the payload */

uint32_t rp_raw_min_bytes(const struct rp_raw_headers *flow)
{
	return (uint32_t)rp_max(rp_headers_bytes(flow->headers.headers), RP_FRAME_MIN_BYTES);
}

void rp_raw_packet(const struct rp_raw_headers *flow, uint32_t frame_bytes, struct rp_packet *pkt)
{
	*pkt = flow->headers;
	pkt->payload = NULL;
	pkt->payload_bytes = frame_bytes - rp_headers_bytes(pkt->headers);
	if (pkt->eth.type)
		return;
	/* A longer length would be some protocol's type: perftest's -s 2066 claims to be IPv4. */
	if (pkt->payload_bytes <= RP_TYPE_LENGTH_MAX)
		pkt->eth.type = (uint16_t)pkt->payload_bytes;
	else
		pkt->eth.type = RP_TYPE_EXPERIMENTAL;
}

/* A receiver takes what follows that port for a BTH. */
static bool touches_roce_port(const struct rp_raw_headers *flow)
{
	struct rp_ports first = rp_packet_ports(&flow->headers);
	uint64_t pairs = rp_max(flow->port_pairs, 1);

	return rp_packet_has(&flow->headers, RP_UDP) &&
	       ((uint16_t)(RP_ROCE_UDP_PORT - first.source) < pairs ||
		(uint16_t)(RP_ROCE_UDP_PORT - first.destination) < pairs);
}

uint32_t rp_raw_template(const struct rp_raw_headers *flow, uint32_t frame_bytes,
			 struct rp_template *tpl)
{
	uint32_t header_bytes = rp_headers_bytes(flow->headers.headers);
	uint32_t type_at = rp_headers_bytes(flow->headers.headers & (RP_BIT(RP_ETHERTYPE) - 1));
	struct rp_packet pkt;
	struct rp_stamp stamp;

	rp_raw_packet(flow, frame_bytes, &pkt);
	rp_template_build(tpl, &pkt);
	if (flow->forced_type)
		rp_store_be(tpl->frame + type_at, 2, flow->forced_type);
	/* A stamp would spoil the checksum that UDP has over IPv6. perftest sends none either. */
	if (rp_packet_has(&pkt, RP_UDP))
		rp_store_be(tpl->frame + header_bytes - UDP_CHECKSUM_BACK, 2, 0);
	if (pkt.payload_bytes < RP_STAMP_BYTES || touches_roce_port(flow))
		return 0;

	/* An EtherType may make the payload look like some protocol's header. */
	rp_stamp_write(tpl->frame + header_bytes, (struct rp_stamp){ .kind = RP_STAMP_DATA });
	if (pkt.payload_bytes >= RP_STAMP_BYTES + RP_HELD_BYTES)
		memset(tpl->frame + header_bytes + RP_STAMP_BYTES, 0, RP_HELD_BYTES);
	if (!rp_frame_parse(tpl->frame, tpl->bytes, &pkt) && rp_stamp_read(&pkt, &stamp))
		return header_bytes;
	memset(tpl->frame + header_bytes, 0, RP_STAMP_BYTES);
	return 0;
}

void rp_raw_vary(const struct rp_raw_headers *flow, uint64_t number, uint8_t *frame)
{
	if (flow->steps_pcp)
		frame[PRIORITY_AT] = (uint8_t)((frame[PRIORITY_AT] & 0x1f) | number % 8 << 5);
	if (flow->port_pairs > 1) {
		uint8_t *at = frame + rp_headers_bytes(flow->headers.headers & ~RP_PORT_HEADERS);
		uint64_t pair = number / flow->pair_burst % flow->port_pairs;
		struct rp_ports first = rp_packet_ports(&flow->headers);

		rp_store_be(at, 2, first.source + pair);
		rp_store_be(at + 2, 2, first.destination + pair);
	}
}

struct rp_raw_headers rp_raw_headers_back(const struct rp_packet *pkt, const struct rp_mac *our_mac)
{
	struct rp_packet back = *pkt;

	back.eth.src = *our_mac;
	back.eth.dst = pkt->eth.src;
	back.eth.type = pkt->eth.type > RP_TYPE_LENGTH_MAX ? pkt->eth.type : 0;
	back.ip.src = pkt->ip.dst;
	back.ip.dst = pkt->ip.src;
	back.ip.hop_limit = RP_HOP_LIMIT;
	back.udp.sport = pkt->udp.dport;
	back.udp.dport = pkt->udp.sport;
	back.tcp.sport = pkt->tcp.dport;
	back.tcp.dport = pkt->tcp.sport;
	return (struct rp_raw_headers){ .headers = back };
}

static bool ports_answer(const struct rp_raw_headers *flow, const struct rp_packet *pkt)
{
	struct rp_ports ours = rp_packet_ports(&flow->headers), theirs;
	uint16_t pair;

	if (!(flow->headers.headers & RP_PORT_HEADERS))
		return pkt->ip.protocol == flow->headers.ip.protocol;
	theirs = rp_packet_ports(pkt);
	pair = (uint16_t)(theirs.destination - ours.source);
	/* perftest sends multicast from port 0. */
	return pair < rp_max(flow->port_pairs, 1) &&
	       (theirs.source == (uint16_t)(ours.destination + pair) || !theirs.source);
}

/* perftest leaves an address zero that it was not given, and both for --local_ip with IPv6. */
static bool address_answers(const struct rp_gid *ours, const struct rp_gid *theirs)
{
	return rp_gid_equal(ours, theirs) || rp_gid_is_zero(theirs) ||
	       rp_gid_equal(theirs, &RP_GID_IPV4(0, 0, 0, 0));
}

bool rp_raw_answers(const struct rp_raw_headers *flow, uint32_t frame_bytes,
		    const struct rp_packet *pkt)
{
	const struct rp_packet *ours = &flow->headers;

	if (flow->forced_type)
		return pkt->eth.type == flow->forced_type;
	if (ours->headers & RP_IP_HEADERS)
		return !((ours->headers ^ pkt->headers) & (RP_IP_HEADERS | RP_PORT_HEADERS)) &&
		       ports_answer(flow, pkt) && address_answers(&ours->ip.src, &pkt->ip.dst);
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

void rp_raw_swap_ip(uint8_t *frame, const struct rp_packet *pkt)
{
	uint8_t *ip = frame + pkt->ip_at;

	if (rp_packet_has(pkt, RP_IPV4))
		swap_with_next(ip + IPV4_ADDRESSES_AT, 4);
	else if (rp_packet_has(pkt, RP_IPV6))
		swap_with_next(ip + IPV6_ADDRESSES_AT, 16);
	if (!(pkt->headers & RP_PORT_HEADERS))
		return;
	if (rp_packet_has(pkt, RP_IPV4))
		swap_with_next(ip + (size_t)pkt->ip.ihl * 4, 2);
	else
		swap_with_next(ip + rp_headers_bytes(RP_BIT(RP_IPV6)), 2);
}
