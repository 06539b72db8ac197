#include "probe/steps.h"

#include "base/random.h"
#include "base/stop.h"

#define RTT_SAMPLES	3
#define PSN_TRIES	20
#define PATIENCE_MIN_NS (20 * RP_MS)
#define PATIENCE_RTTS	4

#define SEARCH_TRIES   3
#define SIZE_BUDGET_NS (15 * RP_SECOND)

/* With as many arrivals of one size and none of the other, chance explains 1 case in 2.7 million.
 */
#define CONTROL_ARRIVALS 12
#define CONTROL_TRIES	 60

#define STREAM_LOSSES	 40 /* enough to give the rate and the direction */
#define STREAM_BUDGET_NS (4 * RP_SECOND)
#define SETTLE_NS	 (300 * RP_MS)

uint32_t rp_probe_frame_bytes(const struct rp_qp *qp, enum rp_verb verb, uint32_t bytes)
{
	enum rp_verb carrier = verb == RP_VERB_READ ? RP_VERB_READ_RESPONSE : verb;

	return rp_path_frame_bytes(&qp->path, rp_opcode_for(carrier, RP_ONLY), bytes);
}

bool rp_step_qp(struct rp_prober *prober)
{
	struct rp_qp_evidence *evidence = &prober->evidence->qp;

	evidence->rtt_ns = RP_NEVER;
	/* A QP reports a gap only once, so asking again after a NAK would pass for silence. */
	for (int i = 0; i < RTT_SAMPLES && prober->latest.kind == RP_ANSWER_ACK; i++) {
		uint64_t start = rp_now();

		if (!rp_prober_knock(prober))
			return false;
		evidence->rtt_ns = rp_min(evidence->rtt_ns, rp_now() - start);
		rp_prober_settle(prober, SETTLE_NS);
	}
	prober->patience_ns = rp_max(PATIENCE_MIN_NS, PATIENCE_RTTS * evidence->rtt_ns);
	return true;
}

/* True if the latest answer is a NAK that names another PSN than ours. */
static bool wants_another_psn(struct rp_prober *prober)
{
	struct rp_qp_evidence *evidence = &prober->evidence->qp;

	evidence->our_psn = prober->qp->psn;
	evidence->peer_psn = rp_prober_expected(prober);
	evidence->psn_mismatch =
		prober->latest.kind == RP_NAK_SEQUENCE && evidence->peer_psn != evidence->our_psn;
	return evidence->psn_mismatch;
}

bool rp_step_psn(struct rp_prober *prober, enum rp_verb verb)
{
	struct rp_qp *qp = prober->qp;
	uint32_t next = rp_psn_add(qp->psn, 1);

	/* Only a sequence NAK is sure to name the PSN that a QP expects, so provoke one. */
	if (prober->latest.kind != RP_NAK_SEQUENCE) {
		rp_prober_ask(prober, RP_VERB_WRITE, rp_psn_add(qp->psn, RP_PSN_MASK / 4));
		rp_prober_settle(prober, SETTLE_NS);
	}
	for (int i = 0; i < PSN_TRIES && !wants_another_psn(prober) && !rp_prober_refused(prober);
	     i++) {
		if (!rp_prober_ask(prober, verb, qp->psn))
			continue;
		rp_prober_settle(prober, SETTLE_NS);
		if (prober->latest.kind == RP_ANSWER_ACK && rp_prober_expected(prober) == next) {
			qp->psn = next;
			return true;
		}
	}
	prober->evidence->qp.psn_doubtful = !rp_prober_refused(prober) && !rp_stop_requested();
	return false;
}

enum passage {
	PASSED,
	VANISHED,
	ENDED,
};

/* Did the frame with the payload get through? It is the request, or for a READ the response. */
static enum passage try_size(struct rp_prober *prober, enum rp_verb verb, uint32_t bytes)
{
	switch (rp_prober_try(prober, verb, bytes)) {
	case RP_FATE_ANSWERED:
		return PASSED;
	case RP_FATE_ANSWER_LOST:
		return verb == RP_VERB_READ ? VANISHED : PASSED;
	case RP_FATE_REQUEST_LOST:
	case RP_FATE_UNKNOWN:
		return VANISHED;
	default:
		return ENDED;
	}
}

/*
 * Narrows *fits, which passes, towards @max_bytes, in the steps of four bytes that padding allows.
 * Loss can make it stop short, never go too far.
 */
static bool search(struct rp_prober *prober, enum rp_verb verb, uint32_t *fits, uint32_t max_bytes)
{
	uint32_t bytes = max_bytes, fails = max_bytes;

	while (bytes > *fits) {
		enum passage passage = VANISHED;

		for (int i = 0; i < SEARCH_TRIES && passage == VANISHED; i++)
			passage = try_size(prober, verb, bytes);
		if (passage == ENDED)
			return false;
		if (passage == PASSED)
			*fits = bytes;
		else
			fails = bytes;
		bytes = (*fits + fails) / 2 & ~3u;
	}
	return true;
}

/* Sends the size that fits and the next one up, in random order, so that no loss favours either. */
static enum passage confirm(struct rp_prober *prober, enum rp_verb verb, uint32_t larger)
{
	struct rp_size_evidence *size = &prober->evidence->size;
	uint64_t random = larger;

	size->vanished_tries = size->fitting_tries = size->fitting_arrivals = 0;
	while (size->fitting_arrivals < CONTROL_ARRIVALS && size->fitting_tries < CONTROL_TRIES) {
		bool larger_first = rp_random(&random) & 1;

		for (int i = 0; i < 2; i++) {
			bool is_larger = (i == 0) == larger_first;
			enum passage passage =
				try_size(prober, verb, is_larger ? larger : size->fitting_payload);

			if (passage == ENDED || (is_larger && passage == PASSED))
				return passage;
			size->fitting_arrivals += passage == PASSED;
		}
		size->vanished_tries++;
		size->fitting_tries++;
	}
	return VANISHED;
}

bool rp_step_size(struct rp_prober *prober, enum rp_verb verb, uint32_t max_bytes)
{
	struct rp_size_evidence *size = &prober->evidence->size;
	uint64_t deadline = rp_now() + SIZE_BUDGET_NS;
	uint32_t *fits = &size->fitting_payload;

	size->direction = verb == RP_VERB_READ ? RP_REVERSE : RP_FORWARD;
	while (!size->tested && rp_now() < deadline) {
		enum passage passage = PASSED;
		uint32_t larger;

		if (!search(prober, verb, fits, max_bytes))
			return false;
		larger = (uint32_t)rp_min(*fits + 4, max_bytes);
		if (*fits < max_bytes)
			passage = confirm(prober, verb, larger);
		if (passage == ENDED)
			return false;
		if (passage == VANISHED && size->fitting_arrivals < CONTROL_ARRIVALS)
			break; /* too much loss to tell; the next step will show that */
		if (passage == PASSED)
			*fits = larger;
		else
			size->vanished_frame = rp_probe_frame_bytes(prober->qp, verb, larger);
		size->tested = passage == VANISHED || *fits == max_bytes;
	}
	size->fitting_frame = rp_probe_frame_bytes(prober->qp, verb, *fits);
	return true;
}

/* A slow answer is no loss, so the loss is what the totals lack once the stragglers are in. */
bool rp_step_stream(struct rp_prober *prober, enum rp_verb verb, uint32_t bytes, uint32_t requests)
{
	struct rp_stream_evidence *stream = &prober->evidence->stream;
	enum rp_fate fate = RP_FATE_ANSWERED;
	uint64_t deadline, forward = 0, reverse = 0;
	struct rp_port_drops before;

	rp_prober_settle(prober, SETTLE_NS);
	prober->sent = prober->answered = prober->unanswered = 0;
	before = rp_port_drops(prober->ep->port);
	deadline = rp_now() + STREAM_BUDGET_NS;
	for (uint32_t i = 0; i < requests && forward + reverse < STREAM_LOSSES &&
			     fate != RP_FATE_ENDED && rp_now() < deadline;
	     i++) {
		fate = rp_prober_try(prober, verb, bytes);
		forward += fate == RP_FATE_REQUEST_LOST;
		reverse += fate == RP_FATE_ANSWER_LOST;
	}
	if (fate == RP_FATE_ENDED)
		return false;
	rp_prober_settle(prober, SETTLE_NS + prober->patience_ns);

	stream->frame_bytes = rp_probe_frame_bytes(prober->qp, verb, bytes);
	stream->rx_dropped = rp_port_drops(prober->ep->port).rx - before.rx;
	stream->sent = prober->sent;
	stream->unanswered = prober->unanswered;
	stream->forward = rp_min(forward, stream->unanswered);
	stream->reverse = rp_min(reverse, stream->unanswered - stream->forward);
	return true;
}
