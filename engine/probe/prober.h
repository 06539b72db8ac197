/*
 * Single requests to a QP, and what became of each.
 *
 * Silence alone says nothing, so a silent request is followed by a control that tells whether it
 * arrived. For a WRITE or SEND that is a duplicate, which cannot harm a QP and which a live one
 * acknowledges with the last PSN that it has executed. Linux's Soft-RoCE leaves READs out of that
 * PSN, and gives 0xffffff before its first WRITE or SEND. So the control for a READ is the next
 * request, which draws its response or else a sequence NAK.
 */
#pragma once

#include "peer/endpoint.h"
#include "rc/qp.h"

enum rp_fate {
	RP_FATE_ANSWERED,
	RP_FATE_REQUEST_LOST,
	RP_FATE_ANSWER_LOST, /* or late: the request did arrive */
	RP_FATE_UNKNOWN,     /* the control was silent too */
	RP_FATE_ENDED,	     /* by a fatal NAK, a silent QP or the user; the evidence tells which */
};

struct rp_prober {
	struct rp_endpoint *ep;
	struct rp_qp *qp; /* its PSN advances with each request that arrives */
	struct rp_evidence *evidence;
	uint64_t patience_ns;
	uint64_t sent, answered; /* frames, controls included; each should draw one answer */
	uint64_t copies;	 /* answers that came twice, which make up for no loss */
	uint64_t rnr_naks;
	uint32_t piece_bytes; /* of a response in several packets, where we expected one */
	uint64_t unanswered;  /* of those sent, the ones given up by rp_prober_settle() */

	/* A control, or a request that is sent again, may rightly draw the same answer again. */
	struct rp_maybe fresh_psn;
	uint32_t repeats_since_fresh, repeats_due;

	struct rp_probe_answer {
		uint32_t psn;
		uint8_t syndrome;
		enum rp_answer kind;
		bool has_data;
		uint32_t data_bytes;
	} latest;
};

void rp_prober_init(struct rp_prober *prober, struct rp_endpoint *ep, struct rp_qp *qp,
		    struct rp_evidence *evidence);

/* Sends duplicates until one is answered, for about two seconds. */
bool rp_prober_knock(struct rp_prober *prober);

/* One empty request with any PSN, and no control. False if nothing comes back. */
bool rp_prober_ask(struct rp_prober *prober, enum rp_verb verb, uint32_t psn);

/* One duplicate with a payload of @bytes, likewise. */
bool rp_prober_duplicate(struct rp_prober *prober, uint32_t bytes);

/* One single-packet request of @bytes on @path, with a fresh PSN. Its control takes the QP's. */
enum rp_fate rp_prober_try(struct rp_prober *prober, const struct rp_path *path, enum rp_verb verb,
			   uint32_t bytes);

/* Collects late answers for up to @wait_ns, and gives up the rest. */
void rp_prober_settle(struct rp_prober *prober, uint64_t wait_ns);

/* The PSN that the latest answer says is next: an ACK names the one before, a NAK that one. */
static inline uint32_t rp_prober_expected(const struct rp_prober *prober)
{
	return rp_psn_add(prober->latest.psn, prober->latest.kind == RP_ANSWER_ACK);
}

static inline bool rp_prober_refused(const struct rp_prober *prober)
{
	return rp_answer_is_fatal(prober->latest.kind);
}
