/* The state of the traces of one NIC. Hops are numbered from 1, as their hop limits are. */
#pragma once

#include "agent/endpoint.h"

#define RP_HOPS		    (RP_CLUSTER_HOPS_MAX + 2) /* the last can only be the peer */
#define RP_HOP_PROBES_KEPT  1024
#define RP_AMBIGUOUS_NS	    (500 * RP_MS) /* for so long, an error may answer an earlier probe */
#define RP_TRIES_FOR_LENGTH 3

struct rp_traced_hop {
	uint8_t answers;
	uint8_t silences;
	uint8_t fair_silences; /* when no other probe of ours can have used up the router's errors
				*/
	uint8_t refusals;      /* errors which say that the probe went no further */
	uint8_t counted_rejects;
	uint64_t ready_ns;
};

/* What the flows to one peer share. */
struct rp_traced_peer {
	uint8_t farthest_router;
	uint8_t reached_at;	/* the least hop limit with which a probe has reached it; or 0 */
	bool is_length_checked; /* one less has often failed to, on a flow that works */
};

struct rp_traced_flow {
	const struct rp_trace_order *order;
	struct rp_trace_result *result;
	struct rp_traced_peer *peer;
	struct rp_traced_hop hops[RP_HOPS];
	uint8_t reached_at;
	uint8_t unsent;	    /* probes in a row that our own kernel has refused */
	uint8_t flying_hop; /* or 0 */
	uint8_t silent_hop; /* of the last probe that was not answered */
	uint64_t sent_ns, silent_sent_ns;
};

struct rp_sent_hop_probe {
	struct rp_traced_flow *flow; /* NULL if there is none */
	uint16_t id;
	uint8_t hop;
	bool is_answered;
	uint64_t sent_ns;
};

struct rp_hop_tracer {
	struct rp_job base;
	struct rp_endpoint *end;
	RP_LIST(struct rp_traced_flow) flows;
	struct rp_traced_peer *peers;
	uint32_t key; /* tells its requests from those of other orders */
	uint16_t next_id;
	struct rp_sent_hop_probe probes[RP_HOP_PROBES_KEPT]; /* by their IDs */
	uint64_t last_errors_ns[RP_HOPS];		     /* from any router at each hop */
	uint64_t patience_ns;
	bool has_short_quotes;
	bool counts_rejects;
	struct rp_traced_flow *counted_flow; /* the one whose probe in flight may draw a REJ */
};

struct rp_hop_choice {
	uint8_t hop; /* 0 if the flow has ended */
	uint64_t ready_ns;
};

/* The hop of @flow that is to be asked next. */
struct rp_hop_choice rp_hop_choose(const struct rp_hop_tracer *tracer,
				   const struct rp_traced_flow *flow, uint64_t now_ns);

/* The probe in flight has had its time. */
void rp_hop_take_silence(const struct rp_hop_tracer *tracer, struct rp_traced_flow *flow);

void rp_hop_take_error(struct rp_job *job, const struct rp_roce_error *error);
void rp_hop_take_reject(struct rp_job *job, uint64_t transaction, uint64_t arrived_ns);

/* The RDMA device has counted a REJ while the probe of tracer->counted_flow was in flight. */
void rp_hop_take_counted_reject(struct rp_hop_tracer *tracer);

static inline bool rp_hop_is_wanted(const struct rp_traced_flow *flow, unsigned int hop)
{
	return hop && hop <= RP_CLUSTER_HOPS_MAX && (flow->order->wanted_hops >> (hop - 1) & 1);
}

static inline bool rp_peer_length_is_known(const struct rp_traced_peer *peer)
{
	if (!peer->reached_at)
		return false;
	return peer->reached_at == peer->farthest_router + 1 || peer->is_length_checked;
}

static inline void rp_count_up(uint8_t *count)
{
	if (*count < UINT8_MAX)
		(*count)++;
}
