/* What became of the frames between two capture points: docs/two-points.md has the method. */
#pragma once

#include "evidence/capture_summary.h"
#include "evidence/figures.h"

/* In the order of the command line. */
enum rp_point {
	RP_POINT_A,
	RP_POINT_B,
	RP_POINTS,
};

static inline const char *rp_point_name(enum rp_point point)
{
	return point == RP_POINT_A ? "A" : "B";
}

/* What may differ between the two copies of a frame. */
enum rp_change {
	RP_CHANGE_DSCP,
	RP_CHANGE_ECN, /* to or from "not ECN-capable" */
	RP_CHANGE_CE,
	RP_CHANGE_VLAN, /* RP_NO_VLAN without a tag */
	RP_CHANGE_PCP,
	RP_CHANGE_SPORT,
	RP_CHANGE_PAYLOAD, /* or anything else that the ICRC covers; it has no values */
	RP_CHANGES,
};

#define RP_NO_VLAN UINT16_MAX

struct rp_changes {
	uint64_t count;
	uint64_t frames[RP_POINTS]; /* the first ... */
	uint16_t values[RP_POINTS]; /* ... and what it had */
	struct rp_rewrite classes;  /* as if it went from A to B */
};

/* Why a frame that only one point has may have been lost. */
enum rp_loss_sign {
	RP_WAS_RESENT,
	RP_IS_UNCONFIRMED, /* it was neither resent nor acknowledged, as with an ACK or a datagram
			    */
	RP_LOSS_SIGNS,
};

/* The frames of a flow that have one of those signs. */
struct rp_suspects {
	uint64_t count, first_frame, first_ns;
	uint64_t runs, large;
	uint64_t dscps; /* a bit for each */
	uint32_t smallest_bytes, largest_bytes;

	/* Those that are larger than any frame of the flow that both points have. */
	uint64_t oversize;
	uint32_t smallest_oversize_bytes;
	uint32_t
		controls; /* the frames that both points have since the first of those; saturates */
};

/* The frames of a flow that only one point has, while both were capturing. */
struct rp_unmatched {
	struct rp_suspects suspects[RP_LOSS_SIGNS];
	uint64_t acknowledged;	/* so their receiver had them */
	uint64_t resent_anyway; /* for another reason, so they may have been lost or missed */
};

/* The frames from one host to one QP. */
struct rp_transit_flow {
	struct rp_transit_route *route;
	struct rp_transit_flow *next; /* of that route */
	uint32_t qpn, source_qpn;     /* the second may be RP_QPN_UNKNOWN */
	uint16_t sport;		      /* 0 with RoCEv1 */
	bool has_requests, is_chosen;
	bool has_other_resends[RP_POINTS]; /* of frames that have passed both points in vain */

	uint64_t matched; /* both points have them */
	uint64_t matched_large, matched_resent;
	uint64_t matched_dscps[RP_POINTS];
	uint32_t largest_matched_bytes;
	struct rp_unmatched only_at[RP_POINTS];
	struct rp_changes changes[RP_CHANGES][RP_POINTS]; /* by the point with the higher value */
};

/* Suspects with no frame between them that both points have. */
struct rp_transit_gap {
	uint64_t frames, first_ns, last_ns;
	bool has_ended;
};

/* The frames from one host to another. */
struct rp_transit_route {
	struct rp_gid src, dst;
	struct rp_transit_route *next, *back;
	struct rp_transit_flow *flows;
	uint64_t matched; /* with TCP and ping */

	enum rp_point from; /* the point that they pass first */
	bool order_is_assumed;

	/* Of the RC frames that only that point has, those next to a gap in the other capture. */
	uint64_t beside_gaps[RP_POINTS][RP_LOSS_SIGNS];

	/* By the clock of that point. */
	struct rp_transit_times {
		uint64_t first_ns, last_ns;
		uint64_t first_lost_ns, last_lost_ns;
		struct rp_transit_gap longest_gap;
	} times[RP_POINTS][RP_LOSS_SIGNS];
};

struct rp_transit {
	struct rp_transit_route *routes;
	bool has_overlap;
	uint64_t matched; /* RoCE frames */
	uint64_t overlap_ns;
	int64_t clock_offset_ns;     /* by which B was ahead at the first match */
	uint64_t outside[RP_POINTS]; /* RoCE frames from when the other point was not capturing */
	uint64_t missed_by[RP_POINTS];
	uint64_t untracked; /* beyond the limit of flows */
};

/* Every path that carries IPv6 takes frames up to this size. */
#define RP_LARGE_ABOVE_BYTES (1280 + RP_ETH_BYTES)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RP_EACH_ROUTE(route, transit)                                                              \
	for (struct rp_transit_route *route = (transit)->routes; route; route = route->next)
#define RP_EACH_TRANSIT_FLOW(flow, route)                                                          \
	for (const struct rp_transit_flow *flow = (route)->flows; flow; flow = flow->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline uint64_t rp_unmatched_count(const struct rp_unmatched *unmatched)
{
	return unmatched->suspects[RP_WAS_RESENT].count +
	       unmatched->suspects[RP_IS_UNCONFIRMED].count + unmatched->acknowledged +
	       unmatched->resent_anyway;
}

/* The frames that left the first point, and that the second does not have. */
static inline const struct rp_unmatched *rp_transit_missing(const struct rp_transit_flow *flow)
{
	return &flow->only_at[flow->route->from];
}

static inline const struct rp_suspects *rp_transit_lost(const struct rp_transit_flow *flow)
{
	return &rp_transit_missing(flow)->suspects[RP_WAS_RESENT];
}

static inline const struct rp_suspects *rp_transit_unconfirmed(const struct rp_transit_flow *flow)
{
	return &rp_transit_missing(flow)->suspects[RP_IS_UNCONFIRMED];
}

static inline uint64_t rp_transit_lost_or_missed(const struct rp_transit_flow *flow)
{
	return rp_transit_unconfirmed(flow)->count + rp_transit_missing(flow)->resent_anyway;
}

/* The frames that only the second point has, so the first capture has missed them. */
static inline uint64_t rp_transit_appeared(const struct rp_transit_flow *flow)
{
	return rp_unmatched_count(&flow->only_at[!flow->route->from]);
}

static inline uint64_t rp_transit_sent(const struct rp_transit_flow *flow)
{
	return flow->matched + rp_unmatched_count(rp_transit_missing(flow));
}

/* False if only one point has the flow, and nothing says that it should have passed both. */
static inline bool rp_transit_is_compared(const struct rp_transit_flow *flow)
{
	if (flow->matched)
		return true;
	if (!flow->route->matched && !flow->route->back->matched)
		return false;
	return !rp_transit_missing(flow)->acknowledged &&
	       rp_transit_lost(flow)->count > rp_transit_unconfirmed(flow)->count;
}
