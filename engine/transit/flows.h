/* The flows and routes of both captures, with what the matching needs. Private to transit/. */
#pragma once

#include "evidence/transit.h"

#ifndef RP_FLOW_BUCKETS /* the fuzzer has few, so that flows collide */
#define RP_FLOW_BUCKETS (1 << 16)
#endif

/* For TCP and ping, which help to align the captures and are not reported. */
#define RP_NO_QPN (UINT32_C(1) << 24)

struct rp_tracked_route {
	struct rp_transit_route route; /* first, so that it leads back here */
	struct rp_tracked_route *next_in_bucket;
	struct rp_transit_gap gap[RP_POINTS][RP_LOSS_SIGNS]; /* the one that is open */

	/* The frames that only that point has had since its latest match. */
	struct rp_unmatched_run {
		uint64_t frames, acknowledged;
		uint64_t suspects[RP_LOSS_SIGNS]; /* and not yet counted as beside a gap */
	} run[RP_POINTS];

	/* Of its latest match. */
	uint64_t match_number, match_ns, offset_ns;

	/* The signs that its frames pass that point first. */
	uint64_t by_hop_limit[RP_POINTS], by_delay[RP_POINTS];
};

/* A flow may have both requests and READ responses, and their PSNs are unrelated. */
#define RP_STREAMS 2

struct rp_stream {
	uint64_t delivered_frame; /* the frame that first showed ... */
	uint32_t delivered_psn;	  /* ... the last PSN that the receiver is known to have */
	uint32_t latest_psn;	  /* of the frames that have been judged */
	uint32_t stall_psn;
	bool is_stalled;       /* at that PSN, for a reason that is no missing frame */
	bool pass_lacks_frame; /* since the sender last went back */
};

struct rp_tracked_flow {
	struct rp_transit_flow flow; /* likewise */
	struct rp_tracked_flow *next_in_bucket;
	uint64_t match_ns, offset_ns; /* of its latest match */

	struct rp_flow_at_point {
		struct rp_stream streams[RP_STREAMS];
		uint64_t nak_frame; /* the latest NAK ... */
		uint32_t nak_psn;   /* ... and the request that it names */
		uint32_t unmatched; /* frames in the window */
		uint32_t run_psn;   /* the first of a run of lost frames */
		bool is_in_run, nak_is_rnr;
	} at[RP_POINTS];
};

/* All zeros but for the first three. */
struct rp_flow_table {
	struct rp_transit *transit;
	uint64_t seed; /* so that no sender can choose what collides */
	uint64_t room; /* for so many more flows */
	struct rp_tracked_route *routes[RP_FLOW_BUCKETS];
	struct rp_tracked_flow *flows[RP_FLOW_BUCKETS];
};

/* Adds it if need be. NULL if there is no room, or no memory. */
struct rp_tracked_flow *rp_flow_table_get(struct rp_flow_table *table, const struct rp_gid *src,
					  const struct rp_gid *dst, uint32_t qpn);
void rp_flow_table_free(struct rp_flow_table *table);

static inline struct rp_tracked_route *rp_tracked_route_of(struct rp_transit_route *route)
{
	return (struct rp_tracked_route *)route;
}
