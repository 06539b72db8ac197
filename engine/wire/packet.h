/* A frame as plain numbers: what rp_frame_parse() fills and rp_frame_build() reads. */
#pragma once

#include "wire/addr.h"

/* Frame lengths leave out the FCS unless their name says otherwise. */
#define RP_FCS_BYTES	   4
#define RP_ETH_BYTES	   14
#define RP_VLAN_BYTES	   4
#define RP_ICRC_BYTES	   4
#define RP_FRAME_MIN_BYTES 60
#define RP_FRAME_MAX_BYTES 9600

#define RP_ROCE_UDP_PORT 4791
#define RP_DEFAULT_PKEY	 0xffff
#define RP_QPN_MASK	 0xffffffu

enum rp_ethertype {
	RP_TYPE_LENGTH_MAX = 1500,
	RP_TYPE_IPV4 = 0x0800,
	RP_TYPE_ARP = 0x0806,
	RP_TYPE_VLAN = 0x8100,
	RP_TYPE_IPV6 = 0x86dd,
	RP_TYPE_MAC_CONTROL = 0x8808,
	RP_TYPE_EXPERIMENTAL = 0x88b5,
	RP_TYPE_ROCEV1 = 0x8915,
};

enum rp_ip_protocol {
	RP_PROTO_ICMP = 1,
	RP_PROTO_TCP = 6,
	RP_PROTO_UDP = 17,
	RP_PROTO_BTH = 0x1b,
	RP_PROTO_GRE = 47,
	RP_PROTO_ICMPV6 = 58,
	RP_PROTO_NONE = 59,
};

enum rp_ecn {
	RP_ECN_NONE,
	RP_ECN_ECT1,
	RP_ECN_ECT0,
	RP_ECN_CE,
};

enum rp_mac_control {
	RP_CONTROL_PAUSE = 0x0001,
	RP_CONTROL_PFC = 0x0101,
};

enum rp_icmp_type {
	RP_ICMP_ECHO_REPLY = 0,
	RP_ICMP_UNREACHABLE = 3,
	RP_ICMP_ECHO = 8,
	RP_ICMP_TIME_EXCEEDED = 11,
	RP_ICMPV6_UNREACHABLE = 1,
	RP_ICMPV6_TOO_BIG = 2,
	RP_ICMPV6_TIME_EXCEEDED = 3,
	RP_ICMPV6_ECHO = 128,
	RP_ICMPV6_ECHO_REPLY = 129,
	RP_ICMPV6_SOLICIT = 135,
	RP_ICMPV6_ADVERT = 136,
};

enum rp_nd_option {
	RP_ND_SOURCE_MAC = 1,
	RP_ND_TARGET_MAC = 2,
};

/* In the order in which they follow each other on the wire. */
enum rp_header {
	RP_MACS,
	RP_VLAN,
	RP_ETHERTYPE,
	RP_ARP,
	RP_CONTROL,
	RP_PAUSE,
	RP_PFC,
	RP_IPV4,
	RP_IPV6,
	RP_GRH,
	RP_UDP,
	RP_TCP,
	RP_ICMP,
	RP_ND,
	RP_ND_MAC,
	RP_BTH,
	RP_DETH,
	RP_FETH,
	RP_RETH,
	RP_ATOMIC_ETH,
	RP_AETH,
	RP_ATOMIC_ACK_ETH,
	RP_IMMDT,
	RP_IETH,
	RP_CNP_RESERVED,
	RP_HEADER_COUNT,
};

#define RP_BIT(header)	 (1u << (header))
#define RP_BELOW(header) (RP_BIT(header) - 1)
#define RP_ETHERNET	 (RP_BIT(RP_MACS) | RP_BIT(RP_ETHERTYPE))

/* Members are named as in the field table. Those of absent headers have no meaning. */
struct rp_packet {
	uint32_t headers; /* RP_BIT() of each header present */

	struct {
		struct rp_mac dst, src;
		uint16_t type; /* of what follows any tag */
	} eth;
	struct {
		uint16_t tpid, id;
		uint8_t pcp, dei;
	} vlan;
	struct { /* IPv4, IPv6, or the GRH of RoCEv1 */
		struct rp_gid src, dst;
		uint32_t flow_label;
		uint16_t length, id, fragment_offset, checksum;
		uint8_t version, ihl, dscp, ecn, df, mf, hop_limit, protocol;
	} ip;
	struct {
		uint16_t sport, dport, length, checksum;
	} udp;
	struct {
		uint32_t sequence, ack;
		uint16_t sport, dport, window;
		uint8_t offset, flags;
	} tcp;
	struct {
		uint32_t dqpn, psn;
		uint16_t pkey;
		uint8_t opcode, se, migreq, pad, version, fecn, becn, ackreq;
	} bth;
	struct {
		uint32_t qkey, sqpn;
	} deth;
	struct {
		uint8_t selectivity, placement;
	} feth;
	struct {
		uint64_t addr;
		uint32_t rkey, length;
	} reth;
	struct {
		uint64_t addr, swap_add, compare, original;
		uint32_t rkey;
	} atomic;
	struct {
		uint32_t msn;
		uint8_t syndrome;
	} aeth;
	struct {
		uint32_t data;
	} immdt;
	struct {
		uint32_t rkey;
	} ieth;
	struct {
		struct rp_gid sender_ip, target_ip;
		struct rp_mac sender_mac, target_mac;
		uint16_t hardware, protocol, op;
		uint8_t mac_bytes, ip_bytes;
	} arp;
	struct {
		uint32_t rest; /* echo id and sequence, an MTU, or ND's flags */
		uint16_t checksum;
		uint8_t type, code;
	} icmp;
	struct {
		struct rp_gid target;
		struct rp_mac mac;
		uint8_t option, option_units;
	} nd;
	struct {
		uint16_t opcode, quanta, priorities;
		uint16_t quanta0, quanta1, quanta2, quanta3, quanta4, quanta5, quanta6, quanta7;
	} pause;

	/* What follows the last header, without pad and ICRC. To build, NULL means zeros. */
	const uint8_t *payload;
	uint32_t payload_bytes;

	/* Set by the parser and the builder: where the IP header or GRH, BTH and ICRC begin. */
	uint16_t ip_at, bth_at;
	uint32_t icrc_at;
};

static inline bool rp_packet_has(const struct rp_packet *pkt, enum rp_header header)
{
	return pkt->headers & RP_BIT(header);
}

struct rp_ports {
	uint16_t source, destination;
};

/* Those of its TCP or UDP header. */
static inline struct rp_ports rp_packet_ports(const struct rp_packet *pkt)
{
	if (rp_packet_has(pkt, RP_TCP))
		return (struct rp_ports){ pkt->tcp.sport, pkt->tcp.dport };
	return (struct rp_ports){ pkt->udp.sport, pkt->udp.dport };
}

#define RP_PRIORITIES 8

/* How long a PFC frame stops that priority, if its mask names it. */
static inline uint16_t rp_packet_pfc_quanta(const struct rp_packet *pkt, unsigned int priority)
{
	const uint16_t quanta[RP_PRIORITIES] = {
		pkt->pause.quanta0, pkt->pause.quanta1, pkt->pause.quanta2, pkt->pause.quanta3,
		pkt->pause.quanta4, pkt->pause.quanta5, pkt->pause.quanta6, pkt->pause.quanta7,
	};

	return quanta[priority];
}

static inline bool rp_packet_has_gids(const struct rp_packet *pkt)
{
	return pkt->headers & (RP_BIT(RP_IPV4) | RP_BIT(RP_IPV6) | RP_BIT(RP_GRH));
}
