#include "wire/icmp.h"

#include "wire/bytes.h"
#include "wire/field.h"
#include "wire/parse.h"

#define ANY_CODE  (-1)
#define PSN_AT	  9 /* in the BTH */
#define PSN_BYTES 3

/* The first row that matches counts. */
static const struct meaning {
	enum rp_header family;
	enum rp_icmp_type type;
	int code;
	enum rp_icmp_reason reason;
} meanings[] = {
	{ RP_IPV4, RP_ICMP_UNREACHABLE, 3, RP_ICMP_PORT_CLOSED },
	{ RP_IPV4, RP_ICMP_UNREACHABLE, 4, RP_ICMP_TOO_BIG },
	{ RP_IPV4, RP_ICMP_UNREACHABLE, 9, RP_ICMP_PROHIBITED },
	{ RP_IPV4, RP_ICMP_UNREACHABLE, 10, RP_ICMP_PROHIBITED },
	{ RP_IPV4, RP_ICMP_UNREACHABLE, 13, RP_ICMP_PROHIBITED },
	{ RP_IPV4, RP_ICMP_UNREACHABLE, ANY_CODE, RP_ICMP_NO_ROUTE },
	{ RP_IPV4, RP_ICMP_TIME_EXCEEDED, 0, RP_ICMP_HOP_LIMIT },
	{ RP_IPV6, RP_ICMPV6_UNREACHABLE, 4, RP_ICMP_PORT_CLOSED },
	{ RP_IPV6, RP_ICMPV6_UNREACHABLE, 1, RP_ICMP_PROHIBITED },
	{ RP_IPV6, RP_ICMPV6_UNREACHABLE, ANY_CODE, RP_ICMP_NO_ROUTE },
	{ RP_IPV6, RP_ICMPV6_TOO_BIG, ANY_CODE, RP_ICMP_TOO_BIG },
	{ RP_IPV6, RP_ICMPV6_TIME_EXCEEDED, 0, RP_ICMP_HOP_LIMIT },
};

enum rp_icmp_reason rp_icmp_reason_of(bool is_ipv4, uint8_t type, uint8_t code)
{
	const struct meaning *row;

	RP_FOR_EACH(row, meanings)
		if ((row->family == RP_IPV4) == is_ipv4 && type == row->type &&
		    (row->code == ANY_CODE || row->code == code))
			return row->reason;
	return RP_ICMP_NONE;
}

static enum rp_icmp_reason reason_of(const struct rp_packet *pkt)
{
	return rp_icmp_reason_of(rp_packet_has(pkt, RP_IPV4), pkt->icmp.type, pkt->icmp.code);
}

bool rp_icmp_error_parse(const struct rp_packet *pkt, struct rp_icmp_error *error,
			 struct rp_packet *quoted)
{
	enum rp_icmp_reason reason = rp_packet_has(pkt, RP_ICMP) ? reason_of(pkt) : RP_ICMP_NONE;

	if (!reason || !rp_icmp_parse_quote(pkt, quoted))
		return false;
	*error = (struct rp_icmp_error){
		.reason = reason,
		.from = pkt->ip.src,
		.type = pkt->icmp.type,
		.code = pkt->icmp.code,
		.mtu = rp_packet_has(pkt, RP_IPV4) ? pkt->icmp.rest & 0xffff : pkt->icmp.rest,
	};
	return true;
}

struct rp_maybe rp_quoted_psn(const uint8_t *payload, size_t bytes)
{
	if (bytes < PSN_AT + PSN_BYTES)
		return (struct rp_maybe){ 0 };
	return rp_some(rp_load_be(payload + PSN_AT, PSN_BYTES));
}

bool rp_roce_error_parse(const struct rp_packet *pkt, struct rp_roce_error *error)
{
	struct rp_packet quoted = { 0 };
	struct rp_icmp_error icmp;

	if (!rp_icmp_error_parse(pkt, &icmp, &quoted) || quoted.udp.dport != RP_ROCE_UDP_PORT)
		return false;
	*error = (struct rp_roce_error){
		.icmp = icmp,
		.dgid = quoted.ip.dst,
		.sport = quoted.udp.sport,
		.psn = rp_quoted_psn(quoted.payload, quoted.payload_bytes),
		.traffic_class = rp_some((uint8_t)(quoted.ip.dscp << 2 | quoted.ip.ecn)),
	};
	return true;
}

void rp_icmp_echo(const struct rp_path *path, uint32_t tag, uint32_t frame_bytes,
		  struct rp_packet *pkt)
{
	rp_path_ip(path, pkt);
	pkt->headers |= RP_BIT(RP_ICMP);
	pkt->icmp.type = rp_packet_has(pkt, RP_IPV4) ? RP_ICMP_ECHO : RP_ICMPV6_ECHO;
	pkt->icmp.rest = tag;
	pkt->payload_bytes =
		frame_bytes - (uint32_t)rp_min(frame_bytes, rp_headers_bytes(pkt->headers));
}

bool rp_icmp_is_echo(const struct rp_packet *pkt)
{
	return rp_packet_has(pkt, RP_ICMP) &&
	       pkt->icmp.type == (rp_packet_has(pkt, RP_IPV4) ? RP_ICMP_ECHO : RP_ICMPV6_ECHO);
}

bool rp_icmp_echo_answer(const struct rp_packet *pkt, struct rp_packet *reply)
{
	bool ipv4 = rp_packet_has(pkt, RP_IPV4);
	struct rp_path back;

	if (!rp_icmp_is_echo(pkt))
		return false;
	back = rp_path_back(pkt);
	rp_icmp_echo(&back, pkt->icmp.rest, 0, reply);
	reply->icmp.type = ipv4 ? RP_ICMP_ECHO_REPLY : RP_ICMPV6_ECHO_REPLY;
	reply->payload = pkt->payload;
	reply->payload_bytes = pkt->payload_bytes;
	return true;
}

bool rp_icmp_echo_reply_read(const struct rp_packet *pkt, uint32_t *tag)
{
	bool ipv4 = rp_packet_has(pkt, RP_IPV4);

	if (rp_packet_has(pkt, RP_ICMP)) {
		*tag = pkt->icmp.rest;
		return pkt->icmp.type == (ipv4 ? RP_ICMP_ECHO_REPLY : RP_ICMPV6_ECHO_REPLY);
	}
	if (!ipv4 || !pkt->ip.mf || pkt->ip.fragment_offset || pkt->ip.protocol != RP_PROTO_ICMP ||
	    pkt->payload_bytes < rp_headers_bytes(RP_BIT(RP_ICMP)))
		return false;
	*tag = (uint32_t)rp_load_be(pkt->payload + 4, 4);
	return pkt->payload[0] == RP_ICMP_ECHO_REPLY;
}

const char *rp_icmp_reason_name(enum rp_icmp_reason reason)
{
	static const char *const names[] = {
		[RP_ICMP_NONE] = "none",
		[RP_ICMP_NO_ROUTE] = "destination unreachable",
		[RP_ICMP_PROHIBITED] = "administratively prohibited",
		[RP_ICMP_PORT_CLOSED] = "port unreachable",
		[RP_ICMP_TOO_BIG] = "packet too big",
		[RP_ICMP_HOP_LIMIT] = "time exceeded",
	};

	return names[reason];
}
