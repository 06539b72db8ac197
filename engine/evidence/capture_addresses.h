/* What a capture shows of MACs, and what its ARP and ND say. A part of capture_summary.h. */
#pragma once

#include "wire/addr.h"

#define RP_CLAIMS_KEPT 4

/* A segment is an interface's number times this, plus a VLAN ID. Without a tag, that is 0. */
#define RP_VLAN_IDS 4096

/* A NIC may add or strip the tags of only some frames, so an untagged one may be on any VLAN. */
static inline bool rp_segments_may_be_one(uint32_t one, uint32_t other)
{
	if (one / RP_VLAN_IDS != other / RP_VLAN_IDS)
		return false;
	return one == other || one % RP_VLAN_IDS == 0 || other % RP_VLAN_IDS == 0;
}

/* The MACs of a flow's latest frame. */
struct rp_flow_macs {
	struct rp_mac src, dst;
	uint32_t segment;     /* the interface and VLAN on which these two were first seen */
	uint64_t since_frame; /* of the first frame to @dst; 0 if the capture has no MACs */
	uint8_t src_changes;
};

/* An ARP or ND message that gave a MAC for an address. */
struct rp_claim {
	struct rp_mac mac;
	uint32_t segment;
	struct rp_gid told; /* to whom; zero for everybody */
	uint64_t frame;	    /* 0: there is none */
};

/* The latest ARP or ND requests for an address, with no sign of its owner since. */
struct rp_questions {
	uint64_t count, first_frame, last_frame, first_ns, last_ns;
	struct rp_gid asker; /* of the last one */
	struct rp_mac asker_mac;
};

/* How two MACs have shown that both own an address. */
enum rp_rivalry {
	RP_RIVALS_ANSWER_TOGETHER,
	RP_RIVALS_TAKE_TURNS,
	RP_RIVAL_IGNORES_OWNER, /* the second asked if it was free, and the first said no */
};

/* One IP address. */
struct rp_address {
	struct rp_address *next;
	struct rp_address *next_contested; /* of those that have had several MACs */
	struct rp_gid ip;
	struct rp_claim claims[RP_CLAIMS_KEPT]; /* the latest for each MAC */
	struct rp_claim rivals[2];		/* the first two answers that show two owners */
	enum rp_rivalry rivalry;
	bool concerns_roce; /* it, or its asker, is an end of a flow */
	struct rp_questions unanswered;
};

static inline const char *rp_address_protocol(const struct rp_address *address)
{
	return rp_gid_is_ipv4(&address->ip) ? "ARP" : "ND";
}

static inline bool rp_address_is_duplicate(const struct rp_address *address)
{
	return address && address->rivals[0].frame;
}
