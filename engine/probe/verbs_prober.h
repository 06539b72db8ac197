/*
 * Single requests through a real QP, which is told never to resend.
 *
 * After a silence we cannot see whether the peer has executed the request. So the QP is reset to
 * the same PSN, and sends an empty request until that is answered. The peer either executes that,
 * or takes it for a duplicate, and expects the next PSN in both cases.
 */
#pragma once

#include "peer/verbs_qp.h"
#include "port/clock.h"
#include "probe/trial.h"
#include "rc/requester.h"

struct rp_verbs_prober {
	struct rp_verbs_qp *own;
	struct rp_qp *qp; /* as the user wants it; its PSN advances */
	enum rp_verb empty_verb;
	struct rp_evidence *evidence;
	uint64_t patience_ns;
	uint64_t sends; /* that the peer is known to have taken */
	bool started;	/* and has had no error since */
	uint8_t started_dscp;
};

void rp_verbs_prober_init(struct rp_verbs_prober *prober, struct rp_verbs_qp *own, struct rp_qp *qp,
			  enum rp_verb empty_verb, struct rp_evidence *evidence);

/* Sends empty requests until one is answered, for about two seconds, and sets the patience. */
bool rp_verbs_prober_knock(struct rp_verbs_prober *prober);

struct rp_trial rp_verbs_prober_trial(struct rp_verbs_prober *prober, enum rp_verb verb);

/* The real operation, with the NIC's own resends. */
void rp_verbs_prober_operate(struct rp_verbs_prober *prober, const struct rp_work *work,
			     uint8_t timeout_code, uint64_t messages);
