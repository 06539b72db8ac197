#include "wire/icmp.h"

#include "wire/parse.h"

#define ANY_CODE (-1)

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

static enum rp_icmp_reason reason_of(const struct rp_packet *pkt)
{
	const struct meaning *row;

	RP_FOR_EACH(row, meanings)
		if (rp_packet_has(pkt, row->family) && pkt->icmp.type == row->type &&
		    (row->code == ANY_CODE || row->code == pkt->icmp.code))
			return row->reason;
	return RP_ICMP_NONE;
}

bool rp_icmp_error_read(const struct rp_path *path, const struct rp_packet *pkt,
			struct rp_icmp_error *error)
{
	enum rp_icmp_reason reason = rp_packet_has(pkt, RP_ICMP) ? reason_of(pkt) : RP_ICMP_NONE;
	struct rp_packet quoted = { 0 };

	if (!reason || !rp_icmp_parse_quote(pkt, &quoted) || quoted.udp.dport != RP_ROCE_UDP_PORT ||
	    quoted.udp.sport != path->sport || !rp_gid_equal(&quoted.ip.dst, &path->dgid))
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
