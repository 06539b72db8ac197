/*
 * The requester of a reliable connection, as a state machine: answers and time go in, packets to
 * send come out. It sends any number of messages of one verb and size, so that its state is a few
 * counters however many are in flight.
 */
#pragma once

#include "rc/dcqcn.h"
#include "rc/qp.h"
#include "wire/aeth.h"

/* How long a peer may answer nothing but RNR NAKs. The longest RNR timer is 655 ms. */
#define RP_RNR_PATIENCE_NS (3 * RP_SECOND)

struct rp_work {
	enum rp_verb verb; /* WRITE, SEND or READ */
	uint32_t message_bytes;
	uint32_t depth;	 /* messages in flight */
	uint32_t window; /* packets in flight; a READ may overshoot it by its own length */
	uint64_t timeout_ns;
	uint32_t retry_count; /* resends without progress before it gives up */
	double least_rate;    /* to which DCQCN may slow it. 0: it ignores congestion */
};

enum rp_rc_status {
	RP_RC_OK,
	RP_RC_RETRY_EXCEEDED,
	RP_RC_RNR_EXCEEDED,
	RP_RC_REFUSED,	    /* a fatal NAK */
	RP_RC_BAD_RESPONSE, /* a READ response of the wrong length */
};

struct rp_rc_counters {
	uint64_t packets; /* sent, resends included */
	uint64_t resends;
	uint64_t answers[RP_ANSWER_COUNT];
	uint64_t read_responses;
	uint64_t read_gaps; /* times that a missing response made us ask again */
	uint64_t timeouts;
	uint64_t cnps;
	uint64_t rate_cuts;
	double lowest_rate; /* that a cut has left */
};

/* One packet to send. */
struct rp_request {
	uint32_t psn;
	bool ackreq;
	bool partial; /* a READ for less than the whole message */
	enum rp_place place;
	uint32_t index;	  /* of the packet within its message */
	uint32_t packets; /* the PSNs that it covers: more than one only for a READ */
};

struct rp_requester {
	struct rp_qp qp;
	struct rp_work work;
	uint32_t message_packets;
	uint32_t packet_bytes; /* the mean, with headers */
	struct rp_dcqcn dcqcn;

	/* Packets, counted from the first PSN without wrapping: acked <= next <= high <= posted. */
	uint64_t acked, next, high, posted;
	uint64_t stray; /* the last READ response that came after a gap; 0 without a gap */

	uint64_t deadline_ns; /* of the ACK timeout, or of the wait after an RNR NAK */
	uint64_t rnr_since_ns;
	bool rnr_waiting;
	bool cautious; /* only one packet may be in flight */
	uint32_t retries;

	enum rp_rc_status status; /* once it is not OK, nothing more is sent */
	uint8_t syndrome;	  /* of the NAK behind REFUSED or RNR_EXCEEDED */
	uint32_t response_bytes;  /* of the BAD_RESPONSE */
	struct rp_rc_counters counters;
};

void rp_requester_init(struct rp_requester *rq, const struct rp_qp *qp, const struct rp_work *work);

/* Runs the timers, then hands out at most @room packets, which the caller must send in order. */
unsigned int rp_requester_next(struct rp_requester *rq, uint64_t now_ns, struct rp_request *out,
			       unsigned int room);

/* Takes a packet that rp_qp_owns() and whose ICRC is good. */
void rp_requester_receive(struct rp_requester *rq, const struct rp_packet *pkt, uint64_t now_ns);

/* Fills in the packet for @request, with a payload of zeros. */
void rp_requester_packet(const struct rp_requester *rq, const struct rp_request *request,
			 struct rp_packet *pkt);

void rp_rc_counters_add(struct rp_rc_counters *sum, const struct rp_rc_counters *more);

static inline void rp_requester_post(struct rp_requester *rq, uint64_t messages)
{
	rq->posted += messages * rq->message_packets;
}

/* Withdraws the posted messages that have not begun. */
void rp_requester_withdraw(struct rp_requester *rq);

static inline bool rp_requester_busy(const struct rp_requester *rq)
{
	return rq->status == RP_RC_OK && rq->acked < rq->posted;
}

static inline uint64_t rp_requester_posted(const struct rp_requester *rq)
{
	return rq->posted / rq->message_packets;
}

static inline uint64_t rp_requester_started(const struct rp_requester *rq)
{
	return (rq->high + rq->message_packets - 1) / rq->message_packets;
}

static inline uint64_t rp_requester_completed(const struct rp_requester *rq)
{
	return rq->acked / rq->message_packets;
}

/* The first PSN that the peer has not acknowledged. */
static inline uint32_t rp_requester_psn(const struct rp_requester *rq)
{
	return rp_psn_add(rq->qp.psn, rq->acked);
}
