#include "probe/verbs_prober.h"

#include "base/stop.h"

#define SILENCE_NS	(2 * RP_SECOND)
#define PATIENCE_MIN_NS (50 * RP_MS)
#define RTT_SAMPLES	3
#define OPERATION_NS	(5 * RP_SECOND)

void rp_verbs_prober_init(struct rp_verbs_prober *prober, struct rp_verbs_qp *own, struct rp_qp *qp,
			  enum rp_verb empty_verb, struct rp_evidence *evidence)
{
	*prober = (struct rp_verbs_prober){ own, qp, empty_verb, evidence,
					    .patience_ns = 2 * RP_FIRST_PATIENCE_NS };
}

static uint8_t syndrome_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_REM_INV_REQ_ERR:
		return RP_SYNDROME_INVALID_REQUEST;
	case IBV_WC_REM_ACCESS_ERR:
		return RP_SYNDROME_REMOTE_ACCESS;
	case IBV_WC_REM_OP_ERR:
		return RP_SYNDROME_REMOTE_OPERATION;
	default:
		return 0;
	}
}

/* Neither an answer nor a silence: the request may never have left. */
static bool failed_here(struct rp_verbs_prober *prober, enum ibv_wc_status status)
{
	if (status && !syndrome_of(status) && status != IBV_WC_RETRY_EXC_ERR &&
	    status != IBV_WC_RNR_RETRY_EXC_ERR)
		prober->evidence->stack_error = ibv_wc_status_str(status);
	return prober->evidence->stack_error;
}

static void record(struct rp_verbs_prober *prober, const struct rp_qp *qp, enum rp_verb verb,
		   uint32_t bytes, enum ibv_wc_status status)
{
	struct rp_operation_evidence *operation = &prober->evidence->operation;

	operation->syndrome = syndrome_of(status);
	operation->outcome = !status				  ? RP_OPERATION_DONE
			     : operation->syndrome		  ? RP_OPERATION_REFUSED
			     : status == IBV_WC_RNR_RETRY_EXC_ERR ? RP_OPERATION_NOT_READY
								  : RP_OPERATION_TIMED_OUT;
	operation->verb = verb;
	operation->bytes = bytes;
	operation->psn = qp->psn;
	operation->rkey = qp->rkey;
	operation->addr = qp->addr;
}

/* With the key that the peer announced, so that its QP survives. */
static enum rp_passage ask(struct rp_verbs_prober *prober, const struct rp_path *path,
			   enum rp_verb verb, uint32_t bytes)
{
	const struct rp_operation_evidence *operation = &prober->evidence->operation;
	enum ibv_wc_status status = IBV_WC_GENERAL_ERR;
	struct rp_qp qp = *prober->qp;

	qp.path = *path;
	qp.rkey = (uint32_t)rp_or(operation->announced_rkey, qp.rkey);
	qp.addr = rp_or(operation->announced_addr, qp.addr);
	if ((prober->started && prober->started_dscp == path->dscp) ||
	    !rp_verbs_qp_start(prober->own, &qp, (struct rp_verbs_retries){ 0 }))
		status = rp_verbs_qp_run(prober->own, &qp, verb, bytes, prober->patience_ns);
	prober->started = !status;
	prober->started_dscp = path->dscp;
	if (!status) {
		prober->qp->psn = rp_psn_add(qp.psn, 1);
		prober->sends += verb == RP_VERB_SEND;
	}
	if (syndrome_of(status))
		record(prober, &qp, verb, bytes, status);
	if (syndrome_of(status) || failed_here(prober, status) || rp_stop_requested())
		return RP_ENDED;
	/* An RNR NAK proves that the request arrived. */
	return !status || status == IBV_WC_RNR_RETRY_EXC_ERR ? RP_PASSED : RP_VANISHED;
}

static bool insist(struct rp_verbs_prober *prober)
{
	struct rp_qp_evidence *evidence = &prober->evidence->qp;
	uint64_t give_up = rp_now() + SILENCE_NS + prober->patience_ns, start;
	enum rp_passage passage;

	do {
		start = rp_now();
		passage = ask(prober, &prober->qp->path, prober->empty_verb, 0);
		evidence->asked++;
	} while (passage == RP_VANISHED && rp_now() < give_up);
	evidence->silent = passage == RP_VANISHED;
	evidence->answered += passage == RP_PASSED;
	evidence->rtt_ns = rp_min(evidence->rtt_ns, rp_now() - start);
	return passage == RP_PASSED;
}

bool rp_verbs_prober_knock(struct rp_verbs_prober *prober)
{
	prober->evidence->qp.rtt_ns = RP_NEVER;
	for (int i = 0; i < RTT_SAMPLES; i++)
		if (!insist(prober))
			return false;
	prober->patience_ns = rp_max(PATIENCE_MIN_NS, rp_patience_for(prober->evidence->qp.rtt_ns));
	return true;
}

static enum rp_passage try_request(const struct rp_trial *trial, const struct rp_path *path,
				   uint32_t bytes)
{
	struct rp_verbs_prober *prober = trial->context;
	enum rp_passage passage = ask(prober, path, trial->verb, bytes);

	return passage == RP_VANISHED && !insist(prober) ? RP_ENDED : passage;
}

struct rp_trial rp_verbs_prober_trial(struct rp_verbs_prober *prober, enum rp_verb verb)
{
	return (struct rp_trial){
		.run = try_request,
		.context = prober,
		.path = &prober->qp->path,
		.verb = verb,
		.kind = RP_BY_QP,
		.direction = verb == RP_VERB_READ ? RP_REVERSE : RP_FORWARD,
	};
}

void rp_verbs_prober_operate(struct rp_verbs_prober *prober, const struct rp_work *work,
			     uint8_t timeout_code, uint64_t messages)
{
	struct rp_verbs_retries retries = { timeout_code, (uint8_t)work->retry_count };
	struct rp_operation_evidence *operation = &prober->evidence->operation;
	enum ibv_wc_status status = rp_verbs_qp_start(prober->own, prober->qp, retries)
					    ? IBV_WC_GENERAL_ERR
					    : IBV_WC_SUCCESS;

	while (!status && operation->completed < messages) {
		status = rp_verbs_qp_run(prober->own, prober->qp, work->verb, work->message_bytes,
					 OPERATION_NS);
		operation->completed += !status;
	}
	if (!failed_here(prober, status) && !rp_stop_requested())
		record(prober, prober->qp, work->verb, work->message_bytes, status);
}
