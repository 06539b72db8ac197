#include "probe/diag.h"

#include "base/stop.h"
#include "peer/qp_set.h"
#include "probe/steps.h"

#define STREAM_REQUESTS 2000u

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
	struct rp_qp_set alone;

	/* What does not fit the path would only fail for that reason again. */
	if (size->fitting_payload < largest_payload(diag))
		work.message_bytes = size->fitting_payload;
	rp_transfer_init(transfer, diag->ep, &diag->qp, &work);
	alone = rp_qp_set_of_one(transfer);
	rp_requester_post(&transfer->requester, messages);
	while (rp_transfer_busy(transfer)) {
		rp_transfer_send(transfer, rp_now(), RP_BURST);
		rp_qp_set_poll(&alone);
	}
	rp_transfer_finish(transfer, &diag->qp, &diag->evidence->operation);
}

/* Each SEND uses up one of the peer's receives; an empty WRITE needs nothing. */
static enum rp_verb cheap_verb(const struct rp_diag *diag)
{
	return diag->work.verb == RP_VERB_SEND ? RP_VERB_WRITE : diag->work.verb;
}

/* How many more SENDs the peer takes, after those that have moved the PSN on from @first_psn. */
static uint64_t sends_left(const struct rp_diag *diag, uint32_t first_psn, uint32_t psn)
{
	return diag->sends ? diag->sends - rp_min(diag->sends, rp_psn_distance(first_psn, psn))
			   : RP_NEVER;
}

static void climb_to_operation(struct rp_diag *diag, struct rp_prober *prober,
			       struct rp_transfer *transfer, uint64_t messages)
{
	struct rp_evidence *evidence = diag->evidence;

	diag->qp.psn = prober->qp->psn;
	run_operation(diag, transfer, messages);
	prober->qp->psn = diag->qp.psn;
	if (evidence->operation.outcome == RP_OPERATION_TIMED_OUT)
		rp_prober_knock(prober);
	evidence->complete = evidence->size.tested && evidence->operation.completed &&
			     evidence->operation.outcome == RP_OPERATION_DONE &&
			     !rp_stop_requested();
	report(diag, RP_STEP_OPERATION, true);
}

void rp_diag_run(struct rp_diag *diag, struct rp_transfer *transfer)
{
	struct rp_evidence *evidence = diag->evidence;
	struct rp_qp qp = harmless_qp(diag);
	enum rp_verb verb = diag->work.verb;
	/* A peer that announces its memory has a page of it; of any other we know only -s. */
	bool has_room = verb != RP_VERB_SEND && evidence->operation.announced_rkey.set;
	struct rp_prober prober;
	uint32_t first_psn;
	uint64_t left;

	rp_prober_init(&prober, diag->ep, &qp, evidence);
	if (!report(diag, RP_STEP_QP,
		    rp_step_qp(&prober) && rp_step_psn(&prober, cheap_verb(diag))))
		return;
	first_psn = qp.psn;
	if (!report(diag, RP_STEP_SIZE,
		    rp_step_size(&prober, verb, has_room ? qp.pmtu : largest_payload(diag))))
		return;
	left = sends_left(diag, first_psn, qp.psn);
	evidence->out_of_sends = left < 2;
	if (evidence->out_of_sends ||
	    !report(diag, RP_STEP_STREAM,
		    rp_step_stream(&prober, verb, evidence->size.fitting_payload,
				   (uint32_t)rp_min(left - 1, STREAM_REQUESTS))))
		return;
	climb_to_operation(diag, &prober, transfer,
			   diag->sends ? sends_left(diag, first_psn, qp.psn) : 1);
}

/* Moves the PSN past what the peer has executed. False if that leaves it within a message. */
static bool catch_up(struct rp_prober *prober, const struct rp_requester *failed)
{
	uint64_t in_flight = failed->high - failed->acked, executed;

	if (failed->work.verb == RP_VERB_READ) {
		/* If the request after the last is early, its NAK tells how far the peer has got.
		 */
		uint32_t next = rp_psn_add(prober->qp->psn, in_flight);

		if (rp_prober_ask(prober, RP_VERB_READ, next) && prober->latest.has_data)
			in_flight++;
	}
	executed = rp_psn_distance(prober->qp->psn, rp_prober_expected(prober));
	if (executed > in_flight)
		executed = 0;
	prober->qp->psn = rp_psn_add(prober->qp->psn, executed);
	return failed->work.verb == RP_VERB_READ ||
	       (failed->acked + executed) % failed->message_packets == 0;
}

void rp_diag_explain(struct rp_diag *diag, const struct rp_requester *failed)
{
	struct rp_qp qp = harmless_qp(diag);
	struct rp_prober prober;

	rp_prober_init(&prober, diag->ep, &qp, diag->evidence);
	/* In the middle of a message, any other request would put the QP in error. */
	if (rp_step_qp(&prober) && catch_up(&prober, failed) &&
	    rp_step_psn(&prober, cheap_verb(diag)) &&
	    rp_step_size(&prober, diag->work.verb, largest_payload(diag)) &&
	    !diag->evidence->size.vanished_frame)
		rp_step_stream(&prober, cheap_verb(diag), 0, STREAM_REQUESTS);
}
