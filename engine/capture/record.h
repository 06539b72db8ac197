/* A frame as a capture holds it. */
#pragma once

#include "base/time.h"
#include "base/util.h"

/* The numbers that capture files give them. */
enum rp_link_type {
	RP_LINK_NULL = 0,
	RP_LINK_ETHERNET = 1,
	RP_LINK_OLD_RAW = 12,
	RP_LINK_RAW = 101,
	RP_LINK_LOOP = 108,
	RP_LINK_COOKED = 113,
	RP_LINK_ERF = 197,
	RP_LINK_IPV4 = 228,
	RP_LINK_IPV6 = 229,
	RP_LINK_IPOIB = 242,
	RP_LINK_INFINIBAND = 247,
	RP_LINK_COOKED2 = 276,
};

struct rp_record {
	uint64_t time_ns; /* since 1970 */
	const uint8_t *bytes;
	uint32_t kept, length; /* in @bytes, and on the wire */
	uint32_t link_type, interface;
	bool has_siblings; /* the capture has other interfaces too */
};

/* A whole Ethernet frame, with the time of day. */
static inline struct rp_record rp_record_now(const uint8_t *frame, uint32_t bytes)
{
	return (struct rp_record){
		.time_ns = rp_time_ns(CLOCK_REALTIME),
		.bytes = frame,
		.kept = bytes,
		.length = bytes,
		.link_type = RP_LINK_ETHERNET,
	};
}
