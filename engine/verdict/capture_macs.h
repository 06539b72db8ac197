/* Is the destination MAC of a flow in doubt? Private to verdict/. */
#pragma once

#include "verdict/capture_rules.h"

enum rp_mac_fault {
	RP_MAC_IS_FINE,
	RP_MAC_IS_ZERO,
	RP_MAC_IS_GROUP,
	RP_MAC_IS_OWN,
	RP_MAC_IS_STALE,   /* ARP or ND has given another since it was right */
	RP_MAC_NOT_GIVEN,  /* ARP or ND gives another */
	RP_MAC_NOT_HEARD,  /* frames to another arrive */
	RP_MAC_NOT_SOURCE, /* the peer sends from another */
};

struct rp_mac_doubt {
	enum rp_mac_fault fault;
	const struct rp_flow *sender;	  /* of the frames with that MAC */
	const struct rp_address *address; /* the peer's or the gateway's, if ARP or ND tells */
	struct rp_mac better;
	uint64_t better_frame;
};

/* The flow whose frames do not arrive: the requests, or the answers that their requester ignores.
 */
const struct rp_flow *rp_flow_unheard_sender(const struct rp_flow *flow);

bool rp_flow_has_rewritten_macs(const struct rp_flow *flow);

/* True if frames to the sender's present MAC have arrived at any time. */
bool rp_mac_has_worked(const struct rp_flow *flow, const struct rp_flow *sender);

/* The segment whose claims count for frames with @macs: their own, or the only one that may be. */
uint32_t rp_address_segment_for(const struct rp_address *address, const struct rp_flow_macs *macs);

/* The peer's address or its gateway's, as far as ARP or ND tells. May be NULL. */
const struct rp_address *rp_flow_next_hop(const struct rp_flow *sender);

/* Neither can be a host's own MAC. */
enum rp_mac_fault rp_flow_impossible_mac(const struct rp_flow *sender);

bool rp_flow_goes_to_own_mac(const struct rp_flow *sender);

struct rp_mac_doubt rp_flow_doubt_mac(const struct rp_flow *flow);
