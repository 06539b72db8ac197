/* The next hops that a route names by a number, as 'ip nexthop' lists them. */
#pragma once

#include "wire/addr.h"

#define RP_GROUP_MEMBERS_MAX 256

/* Either one next hop, or a group of such. */
struct rp_next_hop_object {
	struct rp_gid gateway;
	unsigned int netdev_index; /* 0 for a group */
	uint32_t members[RP_GROUP_MEMBERS_MAX];
	size_t member_count;
};

/* It is all zeros if the kernel has no such object. */
struct rp_next_hop_object rp_next_hop_object(uint32_t id);
