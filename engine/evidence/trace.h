/* What a trace has found: the paths in each direction, and where each fault lies on them. */
#pragma once

#include "base/list.h"
#include "evidence/experiment.h"
#include "wire/icmp.h"

#define RP_HOPS_MAX	  16
#define RP_HOP_NAME_BYTES 128

struct rp_hop {
	struct rp_gid address; /* zero if the router is silent */
	uint64_t rtt_ns;       /* the shortest; 0 if it is unknown */
};

enum rp_path_end {
	RP_PATH_ARRIVES,
	RP_PATH_STOPS,	    /* nothing answers after its last hop */
	RP_PATH_LOOPS,	    /* its last hop repeats an earlier one */
	RP_PATH_UNFINISHED, /* time ran out before the next hop answered */
};

/* The routers that some flows cross. Neither host is among the hops. */
struct rp_traced_path {
	struct rp_hop hops[RP_HOPS_MAX];
	unsigned int hop_count;
	enum rp_path_end end;
	struct rp_port_list ports;
	struct rp_tries probes; /* from end to end, in this direction */
	uint64_t rtt_ns;	/* the shortest to the peer and back; 0 if it is unknown */
};

/* A router that answers from many addresses cannot be told from many routers that share flows. */
struct rp_address_set {
	RP_LIST(struct rp_gid) addresses;
};

/* The paths of one direction, in the order of their hops' addresses. */
struct rp_path_map {
	bool is_traced;
	RP_LIST(struct rp_traced_path) paths;

	/* For a hop at which a flow has no address of its own: all that answered there. */
	struct rp_address_set shared[RP_HOPS_MAX];
	unsigned int sprayed_hop; /* from 1: the first that differs within one flow; or 0 */

	bool is_complete;	   /* at the confidence that was asked for */
	unsigned int doubtful_hop; /* from 1: otherwise the first at which a path may be missing */
	unsigned int
		limited_hop; /* from 1: the first at which the routers were taken to be alike */
};

/* Where a fault lies. */
struct rp_link {
	bool is_known;
	enum rp_way way;
	unsigned int from_hop, to_hop; /* 0 is the sender, and the last may be the receiver */
	struct rp_gid from, to;	       /* zero if that never answered */
	bool is_proven;
};

struct rp_hop_name {
	struct rp_gid address;
	char name[RP_HOP_NAME_BYTES]; /* valid UTF-8 without control characters */
};

struct rp_hop_names {
	RP_LIST(struct rp_hop_name) list;
};

/* NULL if @address has none. */
const char *rp_hop_name(const struct rp_hop_names *names, const struct rp_gid *address);

/* "spine3 (10.128.3.2)", or the address alone. */
struct rp_phrase rp_hop_text(const struct rp_hop_names *names, const struct rp_gid *address);

struct rp_trace {
	struct rp_gid ends[RP_WAYS]; /* the sender of each direction */
	struct rp_path_map maps[RP_WAYS];
	struct rp_hop_names names;
};

void rp_trace_free(struct rp_trace *trace);
