/*
 * Which frames an isolated port takes from the kernel: only ours, by both MACs and the type or the
 * ports. The sender's MAC is not always known beforehand. A server has yet to meet its client, and
 * a router may answer from another MAC than the one that we send to. So the first frame comes
 * through the kernel, and we learn from it. Private to port/.
 */
#pragma once

#include "port/match.h"

#define RP_STEERING_WANTED 8
#define RP_STEERING_RULES  256

struct rp_steering {
	uint16_t port_id;
	struct rp_mac mac;
	bool spares_roce; /* Soft-RoCE on this netdev needs those frames too */
	struct rp_match wanted[RP_STEERING_WANTED], rules[RP_STEERING_RULES];
	unsigned int wanted_count, rule_count;
	uint64_t unsteered;
};

/* Those frames are ours. Steers them now, if it knows their sender. */
void rp_steering_want(struct rp_steering *steering, const struct rp_match *match);

/* Takes a frame that came through the kernel, and steers the next of its kind if it is ours. */
void rp_steering_learn(struct rp_steering *steering, const struct rp_packet *pkt);
