/* Fills in the addresses that the user left out, from the kernel's tables and from ARP or ND. */
#pragma once

#include "peer/endpoint.h"

/* What the user gave. An address of all zeros was left out. */
struct rp_addressing {
	struct rp_mac src_mac, dst_mac;
	struct rp_gid sgid, dgid, gateway;
	struct rp_maybe gid_index, vlan, pcp, dscp, ecn, sport, hop_limit, flow_label;
	bool rocev1;
	bool ipv6;	     /* where no address says which family */
	bool peer_announces; /* its GID, so that a @dgid of the other family is only its host name
			      */
	bool serving;	     /* we are the far end */
};

/* Where the rest came from, in words for the user; NULL for an address that we do not have. */
struct rp_origins {
	const char *sgid, *dst_mac;
	struct rp_gid next_hop;
};

/* The path as far as the user gave it, with the @tag of a VLAN that the port is on. */
struct rp_path rp_address_given(const struct rp_addressing *given, struct rp_maybe tag);

/* The same without any port: what the user left out is made up. */
int rp_address_make_up(const struct rp_addressing *given, struct rp_path *path,
		       struct rp_error *err);

/*
 * Sets @ep up on the port's first queue, with all but the peer's MAC. Without @needs_ip it gets an
 * IP address only if the user gave one. -ENOENT: there is no such GID; -EADDRNOTAVAIL: no address.
 */
int rp_address_local(struct rp_endpoint *ep, struct rp_port *port,
		     const struct rp_addressing *given, bool needs_ip, struct rp_origins *origins,
		     struct rp_error *err);

/*
 * Finds the MAC of the next hop to ep->path.dgid. One that the user gave is used in any case, and
 * with @verify is asked for as well. False if there is none; @evidence tells what was tried.
 */
bool rp_address_remote(struct rp_endpoint *ep, const struct rp_addressing *given, bool verify,
		       struct rp_origins *origins, struct rp_evidence *evidence);

/* For a server: lets @ep be reached at the kernel's addresses, unless it has one of its own. */
void rp_address_take_all(struct rp_endpoint *ep, struct rp_origins *origins);

/* For a port that leads nowhere: makes up the peer's MAC, unless the user gave one. */
void rp_address_assume_remote(struct rp_endpoint *ep, struct rp_origins *origins);

/*
 * Keeps the kernel from answering frames to @udp_port of @ip, or with NULL of any of its addresses,
 * with ICMP errors. Returns a descriptor to close afterwards, or -1 if there is nothing to hold.
 */
int rp_address_hold_port(const struct rp_port *port, const struct rp_gid *ip, uint16_t udp_port);
