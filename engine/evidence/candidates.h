/* The NICs of one host that fabric may use, each with its address. */
#pragma once

#include "evidence/rails.h"
#include "evidence/task.h"

struct rp_candidate {
	struct rp_end end; /* it has no port if this is a plain interface */
	const struct rp_host_netdev *netdev;
	struct rp_gid address; /* zero if it has none that fabric can use */
	bool is_named;
};

struct rp_candidates {
	const struct rp_host *host;
	struct rp_maybe gid_index;
	bool prefers_ipv6;
	RP_LIST(struct rp_candidate) list;
};

/* True if this network namespace has a RoCE port, even one that cannot be a rail. */
bool rp_host_has_roce(const struct rp_host *host);

/* Adds every rail, or on a host without RoCE every plain interface. Returns 0 or -ENOMEM. */
int rp_candidates_add_all(struct rp_candidates *candidates);

/*
 * @name is an RDMA device, perhaps with ":PORT", an interface or a PCI address. Returns 0, -ENOMEM,
 * or -ENODEV if the host has no such thing.
 */
int rp_candidates_add_named(struct rp_candidates *candidates, const char *name);

/* True if it has a link and an address, and so is meant to carry traffic. */
bool rp_candidate_is_in_service(const struct rp_candidate *candidate);

/* Another interface in its subnet that answers ARP for its address too; or NULL. */
const struct rp_host_netdev *rp_candidate_arp_rival(const struct rp_candidate *candidate);

struct rp_nic rp_candidate_nic(const struct rp_candidate *candidate);
