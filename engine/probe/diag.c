#include "probe/diag.h"

#include "base/stop.h"
#include "probe/steps.h"

static bool report(const struct rp_diag *diag, enum rp_step step, bool go_on)
{
	rp_endpoint_testify(diag->ep, diag->evidence);
	if (diag->step_done && !rp_stop_requested())
		diag->step_done(step, diag->evidence);
	return go_on;
}

/* The steps before the operation use the key that the peer announced, so that the QP survives. */
static struct rp_qp harmless_qp(const struct rp_diag *diag)
{
	const struct rp_operation_evidence *operation = &diag->evidence->operation;
	struct rp_qp qp = diag->qp;

	qp.rkey = (uint32_t)rp_or(operation->announced_rkey, qp.rkey);
	qp.addr = rp_or(operation->announced_addr, qp.addr);
	return qp;
}

static uint32_t largest_payload(const struct rp_diag *diag)
{
	return (uint32_t)rp_min(diag->qp.pmtu, diag->work.message_bytes);
}

static void run_operation(struct rp_diag *diag, struct rp_transfer *transfer, uint64_t messages)
{
	const struct rp_size_evidence *size = &diag->evidence->size;
	struct rp_work work = diag->work;

	/* What does not fit the path would only fail for that reason again. */
	if (size->fitting_payload < largest_payload(diag))
		work.message_bytes = size->fitting_payload;
	rp_transfer_init(transfer, diag->ep, &diag->qp, &work);
	rp_requester_post(&transfer->requester, messages);
	while (rp_transfer_busy(transfer)) {
		rp_transfer_send(transfer, rp_now());
		rp_transfer_poll(transfer);
	}
	rp_transfer_finish(transfer, &diag->qp, &diag->evidence->operation);
}

void rp_diag_run(struct rp_diag *diag, struct rp_transfer *transfer)
{
	struct rp_evidence *evidence = diag->evidence;
	struct rp_qp qp = harmless_qp(diag);
	enum rp_verb verb = diag->work.verb;
	bool sends = verb == RP_VERB_SEND;
	struct rp_prober prober;
	uint32_t sends_used, expected;

	rp_prober_init(&prober, diag->ep, &qp, evidence);
	if (!report(diag, RP_STEP_QP, rp_step_qp(&prober, 0)) ||
	    !report(diag, RP_STEP_SIZE, rp_step_size(&prober, verb, largest_payload(diag))))
		return;
	sends_used = rp_psn_distance(diag->qp.psn, qp.psn);

	/* Each SEND uses up one of the peer's receives; an empty WRITE needs nothing. */
	if (!report(diag, RP_STEP_STREAM,
		    rp_step_stream(&prober, sends ? RP_VERB_WRITE : verb,
				   sends ? 0 : evidence->size.fitting_payload)))
		return;

	diag->qp.psn = qp.psn;
	run_operation(diag, transfer, diag->sends > sends_used ? diag->sends - sends_used : 1);
	qp.psn = diag->qp.psn;
	if (evidence->operation.outcome == RP_OPERATION_TIMED_OUT)
		rp_prober_ask_psn(&prober, &expected);
	evidence->complete = evidence->size.tested && evidence->operation.completed &&
			     evidence->operation.outcome == RP_OPERATION_DONE &&
			     !rp_stop_requested();
	report(diag, RP_STEP_OPERATION, true);
}

void rp_diag_explain(struct rp_diag *diag, const struct rp_requester *failed)
{
	struct rp_qp qp = harmless_qp(diag);
	enum rp_verb verb = diag->work.verb;
	struct rp_prober prober;
	uint64_t executed;

	rp_prober_init(&prober, diag->ep, &qp, diag->evidence);
	if (!rp_step_qp(&prober, (uint32_t)rp_min(failed->high - failed->acked, RP_PSN_MASK / 2)))
		return;
	/* In the middle of a message, any other request would put the QP in error. */
	executed = failed->acked + rp_psn_distance(diag->qp.psn, qp.psn);
	if (verb != RP_VERB_READ && executed % failed->message_packets)
		return;
	if (rp_step_size(&prober, verb, largest_payload(diag)) &&
	    !diag->evidence->size.vanished_frame)
		rp_step_stream(&prober, verb == RP_VERB_SEND ? RP_VERB_WRITE : verb, 0);
}
