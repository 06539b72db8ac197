/*
 * The field table: the name and place of every field that we know. The builder, the parser and
 * every use of a field by name read this and nothing else.
 *
 * It is a header so that the compiler can unroll rp_header_load() and rp_header_store() into
 * plain moves. Outside wire/, use wire/field.h, unless that speed is needed.
 */
#pragma once

#include "wire/bytes.h"
#include "wire/field.h"

/* clang-format off */
#define FIELD(path, kind_, byte, bit, width) { \
	.name = #path, .kind = RP_FIELD_##kind_, .at_bit = 8 * (byte) + (bit), .bits = (width), \
	.member = offsetof(struct rp_packet, path), \
	.member_bytes = sizeof(((struct rp_packet *)0)->path) }

/*	      name			kind	byte bit width */
static const struct rp_field rp_macs_fields[] = {
	FIELD(eth.dst,			MAC,	 0, 0, 48),
	FIELD(eth.src,			MAC,	 6, 0, 48),
};
static const struct rp_field rp_vlan_fields[] = {
	FIELD(vlan.tpid,		DERIVED, 0, 0, 16),
	FIELD(vlan.pcp,			NUMBER,	 2, 0, 3),
	FIELD(vlan.dei,			NUMBER,	 2, 3, 1),
	FIELD(vlan.id,			NUMBER,	 2, 4, 12),
};
static const struct rp_field rp_ethertype_fields[] = {
	FIELD(eth.type,			DERIVED, 0, 0, 16),
};
static const struct rp_field rp_arp_fields[] = {
	FIELD(arp.hardware,		DERIVED, 0, 0, 16),
	FIELD(arp.protocol,		DERIVED, 2, 0, 16),
	FIELD(arp.mac_bytes,		DERIVED, 4, 0, 8),
	FIELD(arp.ip_bytes,		DERIVED, 5, 0, 8),
	FIELD(arp.op,			NUMBER,	 6, 0, 16),
	FIELD(arp.sender_mac,		MAC,	 8, 0, 48),
	FIELD(arp.sender_ip,		GID,	14, 0, 32),
	FIELD(arp.target_mac,		MAC,	18, 0, 48),
	FIELD(arp.target_ip,		GID,	24, 0, 32),
};
static const struct rp_field rp_control_fields[] = {
	FIELD(pause.opcode,		DERIVED, 0, 0, 16),
};
static const struct rp_field rp_pause_fields[] = {
	FIELD(pause.quanta,		NUMBER,	 0, 0, 16),
};
static const struct rp_field rp_pfc_fields[] = {
	FIELD(pause.priorities,		NUMBER,	 0, 0, 16),
	FIELD(pause.quanta0,		NUMBER,	 2, 0, 16),
	FIELD(pause.quanta1,		NUMBER,	 4, 0, 16),
	FIELD(pause.quanta2,		NUMBER,	 6, 0, 16),
	FIELD(pause.quanta3,		NUMBER,	 8, 0, 16),
	FIELD(pause.quanta4,		NUMBER,	10, 0, 16),
	FIELD(pause.quanta5,		NUMBER,	12, 0, 16),
	FIELD(pause.quanta6,		NUMBER,	14, 0, 16),
	FIELD(pause.quanta7,		NUMBER,	16, 0, 16),
};
static const struct rp_field rp_ipv4_fields[] = {
	FIELD(ip.version,		DERIVED, 0, 0, 4),
	FIELD(ip.ihl,			DERIVED, 0, 4, 4),
	FIELD(ip.dscp,			NUMBER,	 1, 0, 6),
	FIELD(ip.ecn,			NUMBER,	 1, 6, 2),
	FIELD(ip.length,		DERIVED, 2, 0, 16),
	FIELD(ip.id,			NUMBER,	 4, 0, 16),
	FIELD(ip.df,			NUMBER,	 6, 1, 1),
	FIELD(ip.mf,			NUMBER,	 6, 2, 1),
	FIELD(ip.fragment_offset,	NUMBER,	 6, 3, 13),
	FIELD(ip.hop_limit,		NUMBER,	 8, 0, 8),
	FIELD(ip.protocol,		DERIVED, 9, 0, 8),
	FIELD(ip.checksum,		DERIVED,10, 0, 16),
	FIELD(ip.src,			GID,	12, 0, 32),
	FIELD(ip.dst,			GID,	16, 0, 32),
};
static const struct rp_field rp_ipv6_fields[] = {
	FIELD(ip.version,		DERIVED, 0, 0, 4),
	FIELD(ip.dscp,			NUMBER,	 0, 4, 6),
	FIELD(ip.ecn,			NUMBER,	 1, 2, 2),
	FIELD(ip.flow_label,		NUMBER,	 1, 4, 20),
	FIELD(ip.length,		DERIVED, 4, 0, 16),
	FIELD(ip.protocol,		DERIVED, 6, 0, 8),
	FIELD(ip.hop_limit,		NUMBER,	 7, 0, 8),
	FIELD(ip.src,			GID,	 8, 0, 128),
	FIELD(ip.dst,			GID,	24, 0, 128),
};
static const struct rp_field rp_udp_fields[] = {
	FIELD(udp.sport,		NUMBER,	 0, 0, 16),
	FIELD(udp.dport,		NUMBER,	 2, 0, 16),
	FIELD(udp.length,		DERIVED, 4, 0, 16),
	FIELD(udp.checksum,		DERIVED, 6, 0, 16),
};
static const struct rp_field rp_tcp_fields[] = {
	FIELD(tcp.sport,		NUMBER,	 0, 0, 16),
	FIELD(tcp.dport,		NUMBER,	 2, 0, 16),
	FIELD(tcp.sequence,		NUMBER,	 4, 0, 32),
	FIELD(tcp.ack,			NUMBER,	 8, 0, 32),
	FIELD(tcp.offset,		DERIVED,12, 0, 4),
	FIELD(tcp.flags,		NUMBER,	13, 0, 8),
	FIELD(tcp.window,		NUMBER,	14, 0, 16),
};
static const struct rp_field rp_icmp_fields[] = {
	FIELD(icmp.type,		NUMBER,	 0, 0, 8),
	FIELD(icmp.code,		NUMBER,	 1, 0, 8),
	FIELD(icmp.checksum,		DERIVED, 2, 0, 16),
	FIELD(icmp.rest,		NUMBER,	 4, 0, 32),
};
static const struct rp_field rp_nd_fields[] = {
	FIELD(nd.target,		GID,	 0, 0, 128),
};
static const struct rp_field rp_nd_mac_fields[] = {
	FIELD(nd.option,		DERIVED, 0, 0, 8),
	FIELD(nd.option_units,		DERIVED, 1, 0, 8),
	FIELD(nd.mac,			MAC,	 2, 0, 48),
};
static const struct rp_field rp_bth_fields[] = {
	FIELD(bth.opcode,		NUMBER,	 0, 0, 8),
	FIELD(bth.se,			NUMBER,	 1, 0, 1),
	FIELD(bth.migreq,		NUMBER,	 1, 1, 1),
	FIELD(bth.pad,			DERIVED, 1, 2, 2),
	FIELD(bth.version,		NUMBER,	 1, 4, 4),
	FIELD(bth.pkey,			NUMBER,	 2, 0, 16),
	FIELD(bth.fecn,			NUMBER,	 4, 0, 1),
	FIELD(bth.becn,			NUMBER,	 4, 1, 1),
	FIELD(bth.dqpn,			NUMBER,	 5, 0, 24),
	FIELD(bth.ackreq,		NUMBER,	 8, 0, 1),
	FIELD(bth.psn,			NUMBER,	 9, 0, 24),
};
static const struct rp_field rp_deth_fields[] = {
	FIELD(deth.qkey,		NUMBER,	 0, 0, 32),
	FIELD(deth.sqpn,		NUMBER,	 5, 0, 24),
};
static const struct rp_field rp_feth_fields[] = {
	FIELD(feth.selectivity,		NUMBER,	 3, 2, 2),
	FIELD(feth.placement,		NUMBER,	 3, 4, 4),
};
static const struct rp_field rp_reth_fields[] = {
	FIELD(reth.addr,		NUMBER,	 0, 0, 64),
	FIELD(reth.rkey,		NUMBER,	 8, 0, 32),
	FIELD(reth.length,		NUMBER,	12, 0, 32),
};
static const struct rp_field rp_atomic_fields[] = {
	FIELD(atomic.addr,		NUMBER,	 0, 0, 64),
	FIELD(atomic.rkey,		NUMBER,	 8, 0, 32),
	FIELD(atomic.swap_add,		NUMBER,	12, 0, 64),
	FIELD(atomic.compare,		NUMBER,	20, 0, 64),
};
static const struct rp_field rp_aeth_fields[] = {
	FIELD(aeth.syndrome,		NUMBER,	 0, 0, 8),
	FIELD(aeth.msn,			NUMBER,	 1, 0, 24),
};
static const struct rp_field rp_atomic_ack_fields[] = {
	FIELD(atomic.original,		NUMBER,	 0, 0, 64),
};
static const struct rp_field rp_immdt_fields[] = {
	FIELD(immdt.data,		NUMBER,	 0, 0, 32),
};
static const struct rp_field rp_ieth_fields[] = {
	FIELD(ieth.rkey,		NUMBER,	 0, 0, 32),
};

#define HEADER(title, size, table) \
	{ .name = (title), .bytes = (size), .fields = (table), .field_count = RP_COUNT(table) }

static const struct rp_layout rp_layouts[RP_HEADER_COUNT] = {
	[RP_MACS]		= HEADER("Ethernet",	 12, rp_macs_fields),
	[RP_VLAN]		= HEADER("802.1Q",	  4, rp_vlan_fields),
	[RP_ETHERTYPE]		= HEADER("EtherType",	  2, rp_ethertype_fields),
	[RP_ARP]		= HEADER("ARP",		 28, rp_arp_fields),
	[RP_CONTROL]		= HEADER("MAC control",	  2, rp_control_fields),
	[RP_PAUSE]		= HEADER("pause",	  2, rp_pause_fields),
	[RP_PFC]		= HEADER("PFC",		 18, rp_pfc_fields),
	[RP_IPV4]		= HEADER("IPv4",	 20, rp_ipv4_fields),
	[RP_IPV6]		= HEADER("IPv6",	 40, rp_ipv6_fields),
	[RP_GRH]		= HEADER("GRH",		 40, rp_ipv6_fields),
	[RP_UDP]		= HEADER("UDP",		  8, rp_udp_fields),
	[RP_TCP]		= HEADER("TCP",		 20, rp_tcp_fields),
	[RP_ICMP]		= HEADER("ICMP",	  8, rp_icmp_fields),
	[RP_ND]			= HEADER("ND",		 16, rp_nd_fields),
	[RP_ND_MAC]		= HEADER("ND option",	  8, rp_nd_mac_fields),
	[RP_BTH]		= HEADER("BTH",		 12, rp_bth_fields),
	[RP_DETH]		= HEADER("DETH",	  8, rp_deth_fields),
	[RP_FETH]		= HEADER("FETH",	  4, rp_feth_fields),
	[RP_RETH]		= HEADER("RETH",	 16, rp_reth_fields),
	[RP_ATOMIC_ETH]		= HEADER("AtomicETH",	 28, rp_atomic_fields),
	[RP_AETH]		= HEADER("AETH",	  4, rp_aeth_fields),
	[RP_ATOMIC_ACK_ETH]	= HEADER("AtomicAckETH",  8, rp_atomic_ack_fields),
	[RP_IMMDT]		= HEADER("ImmDt",	  4, rp_immdt_fields),
	[RP_IETH]		= HEADER("IETH",	  4, rp_ieth_fields),
	[RP_CNP_RESERVED]	= { .name = "CNP", .bytes = 16 },
};
/* clang-format on */

#undef FIELD
#undef HEADER

static RP_ALWAYS_INLINE void rp_field_load(const struct rp_field *field, struct rp_packet *pkt,
					   const uint8_t *header)
{
	const uint8_t *at = header + field->at_bit / 8;
	unsigned int end_bit = field->at_bit % 8 + field->bits, span = (end_bit + 7) / 8;
	uint8_t *member = (uint8_t *)pkt + field->member;

	if (rp_field_is_number(field)) {
		rp_field_set(field, pkt,
			     rp_load_be(at, span) >> (8 * span - end_bit) & rp_field_max(field));
		return;
	}
	if (span == field->member_bytes) {
		memcpy(member, at, span);
		return;
	}
	/* An IPv4 address. Stored as two words, it can be compared as two without a stall. */
	rp_store_be(member, 8, 0);
	rp_store_be(member + 8, 8, UINT64_C(0xffff) << 32 | rp_load_be(at, 4));
}

/* The field's bits in @header must be zero. */
static RP_ALWAYS_INLINE void rp_field_store(const struct rp_field *field,
					    const struct rp_packet *pkt, uint8_t *header)
{
	uint8_t *at = header + field->at_bit / 8;
	unsigned int end_bit = field->at_bit % 8 + field->bits, span = (end_bit + 7) / 8;

	if (rp_field_is_number(field)) {
		uint64_t value = rp_field_get(field, pkt) & rp_field_max(field);
		uint64_t neighbours = field->bits % 8 ? rp_load_be(at, span) : 0;

		rp_store_be(at, span, neighbours | value << (8 * span - end_bit));
		return;
	}
	memcpy(at, (const uint8_t *)pkt + field->member + field->member_bytes - span, span);
}

static RP_ALWAYS_INLINE void rp_header_load(enum rp_header header, struct rp_packet *pkt,
					    const uint8_t *at)
{
#pragma GCC unroll 16
	for (unsigned int i = 0; i < rp_layouts[header].field_count; i++)
		rp_field_load(&rp_layouts[header].fields[i], pkt, at);
}

static RP_ALWAYS_INLINE void rp_header_store(enum rp_header header, const struct rp_packet *pkt,
					     uint8_t *at)
{
	memset(at, 0, rp_layouts[header].bytes);
#pragma GCC unroll 16
	for (unsigned int i = 0; i < rp_layouts[header].field_count; i++)
		rp_field_store(&rp_layouts[header].fields[i], pkt, at);
}
