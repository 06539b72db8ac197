/* ICMP and ICMPv6 errors behind one face. */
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

/* If @pkt is an error about a RoCEv2 frame sent on @path, fills @error and returns true. */
bool rp_icmp_error_read(const struct rp_path *path, const struct rp_packet *pkt,
			struct rp_icmp_error *error);

const char *rp_icmp_reason_name(enum rp_icmp_reason reason);
