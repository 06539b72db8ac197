/* The ladder: vary one thing at a time, and leave what can kill the QP for last. */
#pragma once

#include "peer/transfer.h"

enum rp_step {
	RP_STEP_QP,
	RP_STEP_SIZE,
	RP_STEP_STREAM,
	RP_STEP_OPERATION,
};

struct rp_diag {
	struct rp_endpoint *ep;
	struct rp_qp qp;     /* as the user wants it, with any --rkey and --addr */
	struct rp_work work; /* the operation under test */
	uint64_t sends;	     /* how many SENDs the peer waits for in all; 0 if it does not count */
	struct rp_evidence *evidence;
	void (*step_done)(enum rp_step step, const struct rp_evidence *evidence);
};

/* @transfer is only room to work in. */
void rp_diag_run(struct rp_diag *diag, struct rp_transfer *transfer);

/* Finds out why @failed, a transfer on diag->qp, ran out of retries or drew no answer. */
void rp_diag_explain(struct rp_diag *diag, const struct rp_requester *failed);
