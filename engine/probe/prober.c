#include "probe/prober.h"

#include "base/stop.h"

#define FIRST_PATIENCE_NS (100 * RP_MS)
#define SILENCE_NS	  (2 * RP_SECOND)
#define SILENCE_TRIES_MIN 8

void rp_prober_init(struct rp_prober *prober, struct rp_endpoint *ep, struct rp_qp *qp,
		    struct rp_evidence *evidence)
{
	*prober = (struct rp_prober){
		.ep = ep,
		.qp = qp,
		.evidence = evidence,
		.patience_ns = FIRST_PATIENCE_NS,
	};
}

static void send_request(struct rp_prober *prober, enum rp_verb verb, uint32_t psn, uint32_t bytes)
{
	struct rp_packet pkt;

	rp_qp_packet(prober->qp, rp_opcode_for(verb, RP_ONLY), psn, &pkt);
	pkt.bth.ackreq = 1;
	pkt.reth.rkey = prober->qp->rkey;
	pkt.reth.addr = prober->qp->addr;
	pkt.reth.length = bytes;
	pkt.payload_bytes = verb == RP_VERB_READ ? 0 : bytes;
	rp_queue_send_packet(prober->ep->queue, &pkt);
	prober->sent++;
}

static bool refused(const struct rp_prober *prober)
{
	return rp_answer_is_fatal(rp_syndrome_answer(prober->syndrome));
}

/* Takes one burst, and keeps the last answer in it: that is the peer's latest state. */
static bool poll_answers(struct rp_prober *prober)
{
	uint64_t before = prober->answered;
	struct rp_burst burst;
	struct rp_packet pkt;

	rp_queue_receive(prober->ep->queue, &burst);
	for (unsigned int i = 0; i < burst.count; i++) {
		if (!rp_endpoint_take(prober->ep, &burst, i, &pkt) ||
		    !rp_qp_owns(prober->qp, &pkt) || !rp_packet_has(&pkt, RP_AETH) ||
		    refused(prober))
			continue;
		prober->psn = pkt.bth.psn;
		prober->syndrome = pkt.aeth.syndrome;
		prober->is_response = pkt.bth.opcode != RP_ACK;
		prober->answered++;
	}
	rp_burst_free(&burst);
	return prober->answered != before;
}

static bool await_answer(struct rp_prober *prober, uint64_t deadline_ns)
{
	while (!poll_answers(prober))
		if (rp_now() >= deadline_ns || rp_stop_requested())
			return false;
	return true;
}

bool rp_prober_ask_psn(struct rp_prober *prober, uint32_t *expected)
{
	struct rp_qp_evidence *evidence = &prober->evidence->qp;
	uint64_t give_up = rp_now() + SILENCE_NS;

	for (unsigned int tries = 0; tries < SILENCE_TRIES_MIN || rp_now() < give_up; tries++) {
		send_request(prober, RP_VERB_WRITE, rp_psn_before(prober->qp->psn), 0);
		evidence->asked++;
		if (await_answer(prober, rp_now() + prober->patience_ns)) {
			/* An ACK names the last PSN executed, a NAK the one that is wanted. */
			*expected = rp_psn_add(prober->psn, prober->syndrome <= RP_SYNDROME_ACK);
			evidence->answered++;
			return true;
		}
		if (rp_stop_requested())
			return false;
	}
	evidence->silent = true;
	return false;
}

static enum rp_fate note_refusal(struct rp_prober *prober, enum rp_verb verb, uint32_t bytes)
{
	struct rp_operation_evidence *operation = &prober->evidence->operation;

	operation->outcome = RP_OPERATION_REFUSED;
	operation->verb = verb;
	operation->bytes = bytes;
	operation->psn = prober->psn;
	operation->syndrome = prober->syndrome;
	operation->rkey = prober->qp->rkey;
	operation->addr = prober->qp->addr;
	return RP_FATE_ENDED;
}

/* An ACK that is late for an earlier control has an older PSN, and is no answer to this request. */
static bool answers(const struct rp_prober *prober, enum rp_verb verb)
{
	enum rp_answer answer = rp_syndrome_answer(prober->syndrome);

	return prober->psn == prober->qp->psn && answer != RP_NAK_SEQUENCE &&
	       (answer != RP_ANSWER_ACK || prober->is_response == (verb == RP_VERB_READ));
}

enum rp_fate rp_prober_try(struct rp_prober *prober, enum rp_verb verb, uint32_t bytes)
{
	uint64_t deadline = rp_now() + prober->patience_ns;
	struct rp_qp *qp = prober->qp;
	bool answered = false;
	uint32_t expected;

	send_request(prober, verb, qp->psn, bytes);
	while (!answered && !refused(prober) && await_answer(prober, deadline))
		answered = answers(prober, verb);
	if (!answered && !refused(prober)) {
		if (rp_stop_requested() || !rp_prober_ask_psn(prober, &expected))
			return RP_FATE_ENDED;
		answered = verb == RP_VERB_READ && answers(prober, verb);
		if (expected == qp->psn && !refused(prober))
			return RP_FATE_REQUEST_LOST;
	}
	if (refused(prober))
		return note_refusal(prober, verb, bytes);
	/* An RNR NAK proves that the request arrived, and leaves its PSN unused. */
	if (rp_syndrome_answer(prober->syndrome) != RP_NAK_RNR)
		qp->psn = rp_psn_add(qp->psn, 1);
	return answered ? RP_FATE_ANSWERED : RP_FATE_ANSWER_LOST;
}

void rp_prober_settle(struct rp_prober *prober, uint64_t wait_ns)
{
	uint64_t deadline = rp_now() + wait_ns;

	while (prober->answered < prober->sent && await_answer(prober, deadline))
		;
}
