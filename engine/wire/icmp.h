/* One interface to the errors and echoes of ICMP (RFC 792) and ICMPv6 (RFC 4443). */
#pragma once

#include "wire/path.h"

enum rp_icmp_reason {
	RP_ICMP_NONE,
	RP_ICMP_NO_ROUTE,
	RP_ICMP_PROHIBITED,
	RP_ICMP_PORT_CLOSED,
	RP_ICMP_TOO_BIG,
	RP_ICMP_HOP_LIMIT,
};

struct rp_icmp_error {
	enum rp_icmp_reason reason;
	struct rp_gid from;
	uint8_t type, code;
	uint32_t mtu; /* with RP_ICMP_TOO_BIG */
};

/* If @pkt is an error about UDP, fills @error and that datagram's headers, and returns true. */
bool rp_icmp_error_parse(const struct rp_packet *pkt, struct rp_icmp_error *error,
			 struct rp_packet *quoted);

enum rp_icmp_reason rp_icmp_reason_of(bool is_ipv4, uint8_t type, uint8_t code);

/* An error about a RoCE frame, with what its quote shows of that frame. */
struct rp_roce_error {
	struct rp_icmp_error icmp;
	struct rp_gid dgid;
	uint16_t sport;
	struct rp_maybe psn;	       /* a router may quote only the UDP header */
	struct rp_maybe traffic_class; /* as it reached the router; a UDP socket does not get it */
	uint64_t rtt_ns;	       /* 0 unless the frame's sender has timed it */
};

/* False unless @pkt is an ICMP error about UDP to the RoCE port. */
bool rp_roce_error_parse(const struct rp_packet *pkt, struct rp_roce_error *error);

/* @bytes of a quoted UDP payload hold a PSN, if they reach to the end of the BTH. */
struct rp_maybe rp_quoted_psn(const uint8_t *payload, size_t bytes);

/* Starts @pkt afresh as an echo request of at least @frame_bytes. @tag is its ID and sequence. */
void rp_icmp_echo(const struct rp_path *path, uint32_t tag, uint32_t frame_bytes,
		  struct rp_packet *pkt);

bool rp_icmp_is_echo(const struct rp_packet *pkt);

/* If @pkt is an echo request, makes its @reply and returns true. The payload stays where it is. */
bool rp_icmp_echo_answer(const struct rp_packet *pkt, struct rp_packet *reply);

/* True for an echo reply, or for the first IPv4 fragment of one. */
bool rp_icmp_echo_reply_read(const struct rp_packet *pkt, uint32_t *tag);

const char *rp_icmp_reason_name(enum rp_icmp_reason reason);
