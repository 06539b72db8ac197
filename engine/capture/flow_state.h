/* Following the PSNs of one requester, and the answers to them. Private to capture/. */
#pragma once

#include <bsd/sys/queue.h>

#include "capture/frame.h"
#include "rc/qp.h"
#include "wire/probe.h"

#define RP_FLOW_STATE_WINDOW 512 /* further back than this, a late packet passes for a resend */

/* A packet that waits for its answer. */
struct rp_awaited {
	int64_t at;
	uint64_t value; /* 0: none does */
};

struct rp_sent_read {
	uint64_t time_ns;
	uint64_t frame; /* 0: there is none */
	int64_t at;
	uint64_t addr;
	uint32_t bytes;
};

/* The tracker's own part of struct rp_trouble, with the same rule for stores. */
struct rp_recovery {
	uint64_t unseen[RP_FLOW_STATE_WINDOW / 64];
	uint64_t resend_frame;
	uint32_t stray_psn;
	uint32_t first_probe_psn;
	uint16_t probe_sport;		  /* of the latest request, if it is probed */
	struct rp_sightings copied_marks; /* CE marks on copies, which a later hop has made */
	int64_t late_end;		  /* where a run of packets that filled a gap ends */
	struct rp_awaited damaged, damaged_answer;

	int64_t stall_at, rnr_at, nak_at;
	uint64_t stalled_request_frame; /* of the CM, whose REQs have no position */
	uint64_t nak_frame;
	uint64_t withdrawn_naks; /* whose request was acknowledged without a resend */
	struct rp_reordering *reordering;

	uint64_t timeout_frame;
	uint32_t owed; /* the resends since then that ask for an ACK */

	/* As a responder. */
	uint32_t nak_psn;
	uint64_t own_nak_frame;
};

/* A flow, with what only the tracker needs. Positions are PSNs that do not wrap. */
struct rp_flow_state {
	struct rp_flow flow;
	struct rp_recovery *recovery; /* never NULL */
	struct rp_flow_state *same_hash;
	LIST_ENTRY(rp_flow_state) by_sport, by_psn;
	uint32_t key; /* in the directory */
	uint32_t ordinal, psn_block;
	bool begun, waits_for_partner;
	bool after_stray, resending, may_restart;
	bool had_rnr, nak_open;

	/* The latest request, if it is a READ and we do not know how many PSNs that takes. */
	bool read_open;
	uint32_t read_bytes, reads;
	int64_t read_at;

	int64_t lowest, high; /* the first position, and the one after the last */
	int64_t last, acked;  /* the latest that was sent, and the first without an answer */
	uint64_t request_ns, answer_ns, response_ns;
	uint64_t flight_ns; /* of the latest request that was sent with none outstanding */
	uint32_t late_run;  /* the packets of the run that ends at recovery->late_end */
	uint32_t surplus;   /* the ACKs since the latest timeout that say nothing new */

	struct rp_sent_read previous_read; /* the latest request, new or resent, if it is a READ */
	uint64_t logged_read; /* the number of the latest new one in the log of READs */

	struct rp_awaited timed, larger, largest;
	int64_t largest_response_at;
	struct rp_message_head oldest, latest; /* of those without an answer, as far as we know */
};

static inline struct rp_flow_state *rp_flow_state_of(struct rp_flow *flow)
{
	return (struct rp_flow_state *)flow;
}

static inline void rp_flow_note_error(struct rp_flow *flow, const struct rp_frame *frame)
{
	flow->trouble->last_error = (struct rp_moment){ frame->number, frame->record.time_ns };
	if (!flow->trouble->first_error.frame)
		flow->trouble->first_error = flow->trouble->last_error;
}

/* The position with that PSN which is nearest to the flow's end. */
static inline int64_t rp_flow_state_position(const struct rp_flow_state *s, uint32_t psn)
{
	return s->high +
	       rp_psn_offset(rp_psn_add(s->flow.requests.first_psn, (uint64_t)s->high), psn);
}

static inline bool rp_flow_state_is_probed(const struct rp_flow_state *s,
					   const struct rp_frame *frame)
{
	return rp_unlikely(s->flow.trouble->probes.count || rp_packet_is_probe(&frame->pkt));
}

/*
 * True if @frame begins a new connection with this QPN, or is the second request of one. The probes
 * that follow a measurement count as a new one.
 */
bool rp_flow_state_is_over(const struct rp_flow_state *s, const struct rp_frame *frame);

struct rp_read_log;

void rp_flow_state_request(struct rp_flow_state *s, struct rp_read_log *reads,
			   struct rp_frame *frame);

/* @responder sent the answer. */
void rp_flow_state_answer(struct rp_flow_state *responder, struct rp_frame *frame);

/* The same for an answer that the requester should have dropped for its ICRC. */
void rp_flow_state_damaged_answer(struct rp_flow_state *responder, const struct rp_frame *frame);

/* The capture has ended. */
void rp_flow_state_finish(struct rp_flow_state *s);

/* The rest is shared by requests.c, answers.c, probes.c and rewinds.c. */

#define RP_PSNS_AHEAD_MAX (1 << 20)
#define RP_PSNS_RUN_MAX	  1024		/* from a stray to the next packet of a new connection */
#define RP_RECONNECT_NS	  (500 * RP_MS) /* between two connections with one QPN */

/* Returns true if diag sent @frame out of order or again. That does not advance the flow. */
bool rp_flow_state_take_probe(struct rp_flow_state *s, struct rp_frame *frame);

/* True if @frame comes from the next user of a QP that diag has probed. */
bool rp_flow_state_probing_has_ended(const struct rp_flow_state *s, const struct rp_frame *frame);

/* The requester has gone back to @at. @lacked: the capture had not seen that packet. */
void rp_flow_state_rewind(struct rp_flow_state *s, const struct rp_frame *frame, int64_t at,
			  bool lacked);

/* Counts the latest timeout, by the answers that its resends have had. */
void rp_flow_state_settle_timeout(struct rp_flow_state *s);

/* The bytes that a READ asks for, or UINT32_MAX if the capture has cut off its RETH. */
static inline uint32_t rp_read_length(const struct rp_packet *pkt)
{
	return rp_packet_has(pkt, RP_RETH) ? pkt->reth.length : UINT32_MAX;
}

/* False for a position too far off to be part of this run of PSNs. */
bool rp_flow_state_is_near(const struct rp_flow_state *s, int64_t at);

/* Once the path MTU is known, so are the PSNs that the latest READ takes. */
void rp_flow_state_close_read(struct rp_flow_state *s);

/* Counts a NAK or a resend at @at against a bad ICRC, if there was one. */
void rp_flow_state_blame_damage(struct rp_flow_state *s, int64_t at, uint64_t frame);

static inline bool rp_flow_state_lacks(const struct rp_flow_state *s, int64_t at)
{
	uint64_t bit = (uint64_t)at % RP_FLOW_STATE_WINDOW;

	return at < s->lowest || (at < s->high && s->high - at <= RP_FLOW_STATE_WINDOW &&
				  s->recovery->unseen[bit / 64] >> bit % 64 & 1);
}

/* A capture may begin behind packets that have had no answer yet. */
static inline void rp_flow_state_reach_back(struct rp_flow_state *s, int64_t at)
{
	if (at < s->acked && !s->answer_ns)
		s->acked = at;
}
