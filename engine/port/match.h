/* A kind of incoming frame, as narrow as a steering rule can make it. Private to port/. */
#pragma once

#include "wire/packet.h"

/* A type of 0 stands for those that raw frames have by default: a length, or the experimental. */
struct rp_match {
	struct rp_mac src, dst; /* src is zero while the sender is unknown */
	bool tagged;
	uint16_t type;
	struct rp_gid ip_src, ip_dst; /* zero: any */
	uint8_t protocol;
	uint16_t port;	/* the first destination port, of ... */
	uint32_t ports; /* ... so many; 0 unless it is UDP or TCP */
};

/* One rule matches every type below this, which covers the lengths and no protocol in use. */
#define RP_LENGTH_TYPES 0x800

struct rp_match rp_match_of(const struct rp_packet *pkt);

/* The frames that answer @sent, whose source port may count up through @ports values. */
struct rp_match rp_match_answers(const struct rp_packet *sent, uint32_t ports);

/* True if @frame is of the kind @wanted, whatever their MACs. */
bool rp_match_covers(const struct rp_match *wanted, const struct rp_match *frame);

/* True for a kind that the kernel depends on, or that says too little to tell. */
bool rp_match_is_the_kernels(const struct rp_match *match);

static inline bool rp_match_is_ip(const struct rp_match *match)
{
	return match->type == RP_TYPE_IPV4 || match->type == RP_TYPE_IPV6;
}

static inline bool rp_match_is_roce(const struct rp_match *match)
{
	return match->protocol == RP_PROTO_UDP && match->port == RP_ROCE_UDP_PORT;
}
