/*
 * Single requests to a QP, and what became of each.
 *
 * Silence alone says nothing, so a silent request is followed by a control: a duplicate, which
 * cannot harm a QP and which a live one acknowledges with the last PSN that it has executed.
 */
#pragma once

#include "peer/endpoint.h"
#include "rc/qp.h"

enum rp_fate {
	RP_FATE_ANSWERED,
	RP_FATE_REQUEST_LOST,
	RP_FATE_ANSWER_LOST, /* or late: the request did arrive */
	RP_FATE_ENDED,	     /* by a fatal NAK, a silent QP or the user; the evidence tells which */
};

struct rp_prober {
	struct rp_endpoint *ep;
	struct rp_qp *qp; /* its PSN advances with each request that arrives */
	struct rp_evidence *evidence;
	uint64_t patience_ns;
	uint64_t sent, answered; /* frames, controls included; each should draw one answer */

	/* The latest answer. */
	uint32_t psn;
	uint8_t syndrome;
	bool is_response;
};

void rp_prober_init(struct rp_prober *prober, struct rp_endpoint *ep, struct rp_qp *qp,
		    struct rp_evidence *evidence);

/* Sends duplicates until one is answered, for about two seconds. Gives the PSN that is expected. */
bool rp_prober_ask_psn(struct rp_prober *prober, uint32_t *expected);

/* One single-packet request of @bytes, with a fresh PSN. */
enum rp_fate rp_prober_try(struct rp_prober *prober, enum rp_verb verb, uint32_t bytes);

/* Collects late answers, until none is missing or @wait_ns have passed. */
void rp_prober_settle(struct rp_prober *prober, uint64_t wait_ns);
