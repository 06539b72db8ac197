#include "probe/prober.h"

#include "base/stop.h"
#include "probe/trial.h"

#define SILENCE_NS	  (2 * RP_SECOND)
#define SILENCE_TRIES_MIN 8

/* Far enough back that a duplicate is still one where our PSN is a few too high. */
#define DUPLICATE_AGE 61

void rp_prober_init(struct rp_prober *prober, struct rp_endpoint *ep, struct rp_qp *qp,
		    struct rp_evidence *evidence)
{
	*prober = (struct rp_prober){
		.ep = ep,
		.qp = qp,
		.evidence = evidence,
		.patience_ns = RP_FIRST_PATIENCE_NS,
	};
}

static void count_request(struct rp_prober *prober, uint32_t psn)
{
	prober->sent++;
	if (psn == prober->qp->psn && psn != rp_or(prober->fresh_psn, RP_NEVER)) {
		prober->fresh_psn = rp_some(psn);
		prober->repeats_since_fresh = 0;
	} else {
		prober->repeats_since_fresh++;
		prober->repeats_due++;
	}
}

static void count_answer(struct rp_prober *prober, const struct rp_packet *pkt)
{
	bool same = pkt->bth.psn == prober->latest.psn &&
		    rp_syndrome_answer(pkt->aeth.syndrome) == prober->latest.kind;

	prober->answered++;
	if (same && prober->repeats_due)
		prober->repeats_due--;
	else if (same)
		prober->copies++;
	else if (pkt->bth.psn == prober->qp->psn)
		prober->repeats_due = prober->repeats_since_fresh;
}

/* Returns when its answer is overdue. */
static uint64_t send_on(struct rp_prober *prober, const struct rp_path *path, enum rp_verb verb,
			uint32_t psn, uint32_t bytes)
{
	struct rp_operation_evidence *operation = &prober->evidence->operation;
	struct rp_qp qp = *prober->qp;
	struct rp_packet pkt;

	qp.path = *path;
	rp_qp_packet(&qp, rp_opcode_for(verb, RP_ONLY), psn, &pkt);
	pkt.bth.ackreq = 1;
	pkt.reth.rkey = prober->qp->rkey;
	pkt.reth.addr = prober->qp->addr;
	pkt.reth.length = bytes;
	pkt.payload_bytes = verb == RP_VERB_READ ? 0 : bytes;
	rp_queue_send_packet(prober->ep->queue, &pkt);
	count_request(prober, psn);
	if (psn == prober->qp->psn && operation->outcome == RP_OPERATION_NOT_RUN) {
		operation->verb = verb; /* in case it is refused */
		operation->bytes = bytes;
	}
	return rp_now() + prober->patience_ns;
}

static uint64_t send_request(struct rp_prober *prober, enum rp_verb verb, uint32_t psn,
			     uint32_t bytes)
{
	return send_on(prober, &prober->qp->path, verb, psn, bytes);
}

static void take_answer(struct rp_prober *prober, const struct rp_packet *pkt)
{
	struct rp_operation_evidence *operation = &prober->evidence->operation;

	count_answer(prober, pkt);
	prober->latest = (struct rp_probe_answer){
		.psn = pkt->bth.psn,
		.syndrome = pkt->aeth.syndrome,
		.kind = rp_syndrome_answer(pkt->aeth.syndrome),
		.has_data = pkt->bth.opcode != RP_ACK,
		.data_bytes = pkt->payload_bytes,
	};
	if (pkt->bth.opcode != RP_READ_RESPONSE_ONLY && prober->latest.has_data &&
	    rp_psn_distance(prober->qp->psn, pkt->bth.psn) < RP_PMTU_MAX / RP_PMTU_MIN)
		prober->piece_bytes = pkt->payload_bytes;
	prober->rnr_naks += prober->latest.kind == RP_NAK_RNR;
	if (!rp_prober_refused(prober))
		return;
	operation->outcome = RP_OPERATION_REFUSED;
	operation->psn = pkt->bth.psn;
	operation->syndrome = pkt->aeth.syndrome;
	operation->rkey = prober->qp->rkey;
	operation->addr = prober->qp->addr;
}

/* Of several answers in one burst the last counts: it tells the peer's latest state. */
static bool await_answer(struct rp_prober *prober, uint64_t deadline_ns)
{
	uint64_t before = prober->answered;
	struct rp_burst burst;
	struct rp_packet pkt;
	bool overdue = false;

	while (prober->answered == before && !overdue) {
		overdue =
			rp_now() >= deadline_ns || rp_stop_requested() || rp_prober_refused(prober);
		rp_queue_receive(prober->ep->queue, &burst);
		for (unsigned int i = 0; i < burst.count; i++)
			if (rp_endpoint_take(prober->ep, &burst, i, &pkt) &&
			    rp_qp_owns(prober->qp, &pkt) && rp_packet_has(&pkt, RP_AETH) &&
			    !rp_prober_refused(prober))
				take_answer(prober, &pkt);
		rp_burst_free(&burst);
	}
	return prober->answered != before;
}

/* An answer that is late for an earlier request has an older PSN, and is passed over. */
static bool await_psn(struct rp_prober *prober, uint32_t psn, uint64_t deadline_ns)
{
	while (await_answer(prober, deadline_ns)) {
		if (prober->latest.psn == psn || prober->latest.kind == RP_NAK_SEQUENCE)
			return true;
		if (rp_now() >= deadline_ns)
			break;
	}
	return false;
}

static bool ended(const struct rp_prober *prober)
{
	return rp_prober_refused(prober) || rp_stop_requested();
}

bool rp_prober_ask(struct rp_prober *prober, enum rp_verb verb, uint32_t psn)
{
	return await_answer(prober, send_request(prober, verb, psn, 0));
}

/* Repeats @attempt until it is answered. False if the QP falls silent, or the run ends. */
static bool insist(struct rp_prober *prober, bool (*attempt)(struct rp_prober *))
{
	struct rp_qp_evidence *evidence = &prober->evidence->qp;
	uint64_t give_up = rp_now() + SILENCE_NS;

	for (unsigned int tries = 0; tries < SILENCE_TRIES_MIN || rp_now() < give_up; tries++) {
		bool answered = attempt(prober);

		evidence->asked++;
		evidence->answered += answered;
		if (answered || ended(prober))
			return !ended(prober);
	}
	evidence->silent = true;
	return false;
}

bool rp_prober_duplicate(struct rp_prober *prober, uint32_t bytes)
{
	uint32_t psn = rp_psn_add(prober->qp->psn, -DUPLICATE_AGE);

	return await_answer(prober, send_request(prober, RP_VERB_WRITE, psn, bytes));
}

static bool ask_with_duplicate(struct rp_prober *prober)
{
	return rp_prober_duplicate(prober, 0);
}

bool rp_prober_knock(struct rp_prober *prober)
{
	return insist(prober, ask_with_duplicate);
}

static enum rp_fate try_write(struct rp_prober *prober, const struct rp_path *path,
			      enum rp_verb verb, uint32_t bytes)
{
	struct rp_qp *qp = prober->qp;
	bool answered = await_psn(prober, qp->psn, send_on(prober, path, verb, qp->psn, bytes));

	if (ended(prober) || (!answered && !rp_prober_knock(prober)))
		return RP_FATE_ENDED;
	/* An RNR NAK proves that the request arrived, and leaves its PSN unused. */
	if (prober->latest.kind == RP_NAK_RNR)
		return RP_FATE_ANSWERED;
	if (rp_prober_expected(prober) != rp_psn_add(qp->psn, 1)) /* unless an RNR NAK was lost */
		return prober->rnr_naks && bytes ? RP_FATE_UNKNOWN : RP_FATE_REQUEST_LOST;
	qp->psn = rp_psn_add(qp->psn, 1);
	return answered ? RP_FATE_ANSWERED : RP_FATE_ANSWER_LOST;
}

static bool await_data(struct rp_prober *prober, uint32_t psn, uint64_t deadline_ns)
{
	return await_psn(prober, psn, deadline_ns) && prober->latest.has_data;
}

/* Uses up the PSNs of a READ and of its control, whichever of them the peer has seen. */
static bool fill_gap(struct rp_prober *prober)
{
	uint32_t psn = prober->qp->psn, next = rp_psn_add(psn, 1);

	send_request(prober, RP_VERB_READ, psn, 0);
	return await_data(prober, next, send_request(prober, RP_VERB_READ, next, 0));
}

/* The peer has cut its response at another path MTU, and so used up more PSNs than we think. */
static enum rp_fate note_bad_length(struct rp_prober *prober, uint32_t bytes)
{
	prober->evidence->operation.outcome = RP_OPERATION_BAD_LENGTH;
	prober->evidence->operation.response_bytes = bytes;
	return RP_FATE_ENDED;
}

static enum rp_fate try_read(struct rp_prober *prober, const struct rp_path *path, uint32_t bytes)
{
	struct rp_qp *qp = prober->qp;
	uint32_t next = rp_psn_add(qp->psn, 1);
	enum rp_fate fate = RP_FATE_UNKNOWN;
	bool answered;

	prober->piece_bytes = 0;
	answered = await_data(prober, qp->psn, send_on(prober, path, RP_VERB_READ, qp->psn, bytes));
	if (prober->piece_bytes || (answered && prober->latest.data_bytes != bytes))
		return note_bad_length(prober, prober->piece_bytes ? prober->piece_bytes
								   : prober->latest.data_bytes);
	if (answered) {
		qp->psn = next;
		return RP_FATE_ANSWERED;
	}
	if (prober->latest.kind == RP_NAK_RNR && prober->latest.psn == qp->psn) {
		prober->evidence->operation.outcome = RP_OPERATION_NOT_READY;
		prober->evidence->operation.syndrome = prober->latest.syndrome;
		prober->evidence->operation.psn = qp->psn;
		prober->evidence->operation.rnr_naks = prober->rnr_naks;
		return RP_FATE_ENDED;
	}
	if (ended(prober))
		return RP_FATE_ENDED;
	if (await_psn(prober, next, send_request(prober, RP_VERB_READ, next, 0)))
		fate = prober->latest.has_data ? RP_FATE_ANSWER_LOST : RP_FATE_REQUEST_LOST;
	if (ended(prober) || (fate != RP_FATE_ANSWER_LOST && !insist(prober, fill_gap)))
		return RP_FATE_ENDED;
	qp->psn = rp_psn_add(next, 1);
	return fate;
}

enum rp_fate rp_prober_try(struct rp_prober *prober, const struct rp_path *path, enum rp_verb verb,
			   uint32_t bytes)
{
	return verb == RP_VERB_READ ? try_read(prober, path, bytes)
				    : try_write(prober, path, verb, bytes);
}

void rp_prober_settle(struct rp_prober *prober, uint64_t wait_ns)
{
	uint64_t deadline = rp_now() + wait_ns;

	while (prober->answered - prober->copies < prober->sent && await_answer(prober, deadline))
		;
	prober->unanswered +=
		prober->sent - rp_min(prober->sent, prober->answered - prober->copies);
	prober->answered = prober->sent;
	prober->copies = 0;
}
