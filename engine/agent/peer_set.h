/* Numbers the peers that the items of an order name. All zeros is an empty set. */
#pragma once

#include "base/list.h"
#include "wire/addr.h"

struct rp_peer_set {
	RP_LIST(struct rp_gid) peers;
};

/* A peer may be added again. False without memory. */
bool rp_peer_set_add(struct rp_peer_set *set, const struct rp_gid *peer);

/* Call it after the last has been added. Returns how many different ones there are. */
size_t rp_peer_set_finish(struct rp_peer_set *set);

/* The set must be finished. */
bool rp_peer_set_has(const struct rp_peer_set *set, const struct rp_gid *peer);

/* @peer must be in the set. */
size_t rp_peer_set_number(const struct rp_peer_set *set, const struct rp_gid *peer);

void rp_peer_set_free(struct rp_peer_set *set);
