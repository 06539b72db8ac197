/* Which frames the user wants. All zeros wants every one. */
#pragma once

#include "base/error.h"
#include "capture/frame.h"

#define RP_FILTER_VALUES 16

struct rp_filter {
	struct rp_gid hosts[RP_FILTER_VALUES];
	uint32_t qpns[RP_FILTER_VALUES];
	unsigned int host_count, qpn_count;
	bool by_opcode, opcodes[256];
	bool errors;
};

/* Adds the opcodes of a list like "write,0x11,rc-send-only". A failure tells only the remedy. */
int rp_filter_add_opcodes(struct rp_filter *filter, const char *list, struct rp_error *err);

/* True for a frame to or from one of the hosts, an ICMP error about one, and a pause. */
bool rp_filter_has_host(const struct rp_filter *filter, const struct rp_frame *frame);

/* After the tracker has had it: is it of one of the QPs, in either direction, and opcodes? */
bool rp_filter_has_traffic(const struct rp_filter *filter, const struct rp_frame *frame);

/* Likewise: is it a NAK, a resend, a gap, a REJ, an ICMP error, malformed or of a bad ICRC? */
bool rp_frame_is_error(const struct rp_frame *frame);
