/*
 * What rank 0 asks of a task, and the task's reply. Rank 0 has every reply to one order before it
 * gives the next. A NIC is named by its place in the task's report.
 */
#pragma once

#include "evidence/cluster.h"
#include "evidence/counters.h"

#define RP_TRIAL_PROBES_MAX 64
#define RP_SLOTS_MAX	    8192  /* trials to one NIC in one round */
#define RP_ORDER_ITEMS_MAX  65536 /* in each list */

#define RP_PROBES_PER_SECOND_MAX 20000

/* RP_ORDER_COLLECT ends once no probe has come for this share of its time limit. */
#define RP_LINGERS_MAX 20

/* A NIC sends one hop probe for so many of the probes that it may send. */
#define RP_PROBES_PER_HOP_PROBE 8

enum rp_order_kind {
	RP_ORDER_OPEN,	  /* @nics. The reply has @nics */
	RP_ORDER_SEND,	  /* @trials. The reply has @trials, in the same order */
	RP_ORDER_COLLECT, /* The reply has @nics, and the @tallies of the round that ends with it */
	RP_ORDER_TRACE,	  /* @traces. The reply has @traces, in the same order */
	RP_ORDER_MAKE_QP, /* @writes, for this and the next two. The reply has them in that order */
	RP_ORDER_CONNECT,
	RP_ORDER_WRITE,
	RP_ORDER_END, /* It has no reply */
};

struct rp_flow_key {
	uint32_t nic;
	struct rp_gid peer;
	uint32_t peer_qpn; /* 0 if no task runs there */
	uint16_t sport;
};

/*
 * Some probes of one flow and one size, spread over the whole round. Where no task runs on the
 * peer, they are CM requests, or with source port 0 ICMP echoes as long as such a RoCE frame.
 */
struct rp_trial {
	struct rp_flow_key flow;
	uint32_t slot; /* in which the receiver counts them */
	uint16_t payload_bytes;
	uint8_t probes;
};

/* Bit n stands for probe n. A probe that is in neither of the first two was not tried. */
struct rp_trial_result {
	uint64_t sent, unsent;
	uint64_t answered; /* only where no task runs on the peer */
	uint32_t rtt_ns;   /* the shortest; or 0 */
	uint32_t error;	   /* the errno for the last that is unsent */
};

/* Only a slot at which something has arrived has one. */
struct rp_slot_tally {
	uint32_t nic, slot;
	uint64_t arrived;
	uint8_t dscp_changes, ecn_clearings;
	uint8_t arrived_class; /* of the last that was rewritten */
	uint8_t hops;	       /* by the hop limit that arrived */
};

/* The orders of one NIC come with the most important first. */
struct rp_trace_order {
	struct rp_flow_key flow;
	uint16_t payload_bytes;
	uint8_t wanted_hops;  /* bit 0 is the first router */
	bool knows_length;    /* otherwise the path may end before the last of those */
	bool is_lossy;	      /* so a hop is worth many tries, and one that stays silent matters */
	bool checks_spraying; /* each hop is to answer three times */
};

struct rp_trace_result {
	struct rp_gid hops[RP_CLUSTER_HOPS_MAX]; /* zero if it was not wanted, or is silent */
	bool has_ended;	   /* each wanted hop has answered, or has had all its tries */
	bool is_sprayed;   /* one hop has answered from two addresses */
	bool knows_length; /* a peer without a task has answered a hop probe */
	uint8_t length;
};

/* One end of an RC connection. */
struct rp_write_end {
	uint32_t qpn, rkey;
	uint64_t addr;
};

/* A NIC has one at a time. The peer is set from RP_ORDER_CONNECT on. */
struct rp_write_order {
	uint32_t nic;
	struct rp_gid peer;
	struct rp_write_end theirs;
	uint32_t roce_mtu, flow_label;
};

struct rp_write_result {
	struct rp_write_end ours;
	char error[160]; /* a whole sentence; empty after a success */
};

struct rp_nic_state {
	uint32_t nic, qpn;
	bool has_overrun; /* in this round, so its counts may be wrong through no fault of the wire
			   */
	char error[160];  /* why it could not be opened, as a whole sentence */
};

struct rp_nic_counter {
	uint32_t nic;
	enum rp_counted kind;
	uint64_t value; /* as the NIC has it */
};

struct rp_order {
	enum rp_order_kind kind;
	uint64_t run;	/* a random number that every probe carries */
	uint32_t round; /* from 1. RP_ORDER_COLLECT ends it */
	uint8_t traffic_class;
	uint32_t probes_per_second; /* for each NIC */
	uint64_t limit_ns;	    /* after this long, the task replies with what it has */
	bool wants_counters;	    /* with RP_ORDER_COLLECT, for the reply's @counters */
	RP_LIST(uint32_t) nics;
	RP_LIST(struct rp_trial) trials;
	RP_LIST(struct rp_trace_order) traces;
	RP_LIST(struct rp_write_order) writes;
};

struct rp_reply {
	enum rp_order_kind kind;
	uint64_t longest_stall_ns; /* since the last reply */
	RP_LIST(struct rp_nic_state) nics;
	RP_LIST(struct rp_trial_result) trials;
	RP_LIST(struct rp_slot_tally) tallies;
	RP_LIST(struct rp_trace_result) traces;
	RP_LIST(struct rp_write_result) writes;
	RP_LIST(struct rp_nic_counter) counters; /* one for each kind that a NIC has */
};

static inline void rp_order_free(struct rp_order *order)
{
	rp_list_free(&order->nics.any);
	rp_list_free(&order->trials.any);
	rp_list_free(&order->traces.any);
	rp_list_free(&order->writes.any);
}

static inline void rp_reply_free(struct rp_reply *reply)
{
	rp_list_free(&reply->nics.any);
	rp_list_free(&reply->trials.any);
	rp_list_free(&reply->tallies.any);
	rp_list_free(&reply->traces.any);
	rp_list_free(&reply->writes.any);
	rp_list_free(&reply->counters.any);
}
