#include "diag/verbs_tester.h"

#include "base/stop.h"
#include "diag/state.h"

#define SILENCE_NS	      (2 * RP_SECOND)
#define PATIENCE_MIN_NS	      (400 * RP_MS) /* a late answer cannot be told from a lost one */
#define RTT_SAMPLES	      3
#define SILENCE_TRIES_MIN     3
#define OPERATION_RETRIES_MAX 2
#define OPERATION_NS	      (2 * RP_SECOND)
#define LAST_CHANCE_NS	      (2 * RP_SECOND) /* for a request whose loss would end the QP for good */
#define RNR_RETRIES	      6		      /* 7 would be for ever */

struct request {
	enum rp_verb verb;
	uint32_t bytes;
	/* Otherwise it has the key that the peer announced, so that the peer's QP survives. */
	bool with_users_key;
	uint64_t patience_ns;
};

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

static bool is_silence(enum ibv_wc_status status)
{
	return status == IBV_WC_RESP_TIMEOUT_ERR || status == IBV_WC_RETRY_EXC_ERR;
}

static struct rp_qp qp_for(const struct rp_verbs_tester *tester, const struct request *request)
{
	const struct rp_operation_evidence *operation = &tester->evidence->operation;
	struct rp_qp qp = *tester->qp;

	if (request->with_users_key)
		return qp;
	qp.rkey = (uint32_t)rp_or(operation->announced_rkey, qp.rkey);
	qp.addr = rp_or(operation->announced_addr, qp.addr);
	return qp;
}

static void record(struct rp_verbs_tester *tester, const struct request *request,
		   enum rp_operation_outcome outcome)
{
	struct rp_operation_evidence *operation = &tester->evidence->operation;
	struct rp_qp qp = qp_for(tester, request);

	operation->outcome = outcome;
	operation->verb = request->verb;
	operation->bytes = request->bytes;
	operation->psn = qp.psn;
	operation->rkey = qp.rkey;
	operation->addr = qp.addr;
}

static bool start(struct rp_verbs_tester *tester)
{
	/* A CM listener may ask for 655 ms between RNR retries, which would pass for silence. */
	uint8_t rnr_retries = tester->reconnect ? 0 : RNR_RETRIES;
	struct rp_qp qp = *tester->qp;
	int failure;

	qp.path.flow_label = tester->flow_label;
	failure = rp_verbs_qp_start(tester->own, &qp, rnr_retries);
	if (failure) {
		tester->evidence->stack_error = strerror(-failure);
		return false;
	}
	tester->state = RP_VERBS_QP_LIVE;
	return true;
}

static bool ensure_live_qp(struct rp_verbs_tester *tester)
{
	if (tester->state == RP_VERBS_QP_LIVE)
		return true;
	if (tester->state == RP_VERBS_QP_NEW)
		return start(tester);
	if (tester->reconnect && tester->reconnect(tester->context))
		return start(tester);
	tester->reconnect = NULL;
	return false;
}

static enum ibv_wc_status run(struct rp_verbs_tester *tester, const struct request *request)
{
	uint32_t packet_bytes = (uint32_t)rp_min(request->bytes, tester->qp->pmtu);
	uint32_t frame_bytes = rp_verb_frame_bytes(&tester->qp->path, request->verb, packet_bytes);
	uint64_t patience_ns = rp_max(request->patience_ns, tester->least_patience_ns);
	struct rp_qp qp = qp_for(tester, request);
	enum ibv_wc_status status;

	if (!tester->evidence->cm.by_rdmapkt)
		patience_ns = rp_max(patience_ns, LAST_CHANCE_NS);
	status = rp_verbs_qp_run(tester->own, &qp, request->verb, request->bytes, patience_ns);
	if (status) {
		tester->state = RP_VERBS_QP_FAILED;
		tester->lost_frame_bytes = frame_bytes;
		return status;
	}
	tester->passed_frame_bytes = (uint32_t)rp_max(tester->passed_frame_bytes, frame_bytes);
	tester->evidence->qp.executed_bytes =
		(uint32_t)rp_max(tester->evidence->qp.executed_bytes, packet_bytes);
	tester->qp->psn = rp_psn_add(qp.psn, rp_qp_packets(&qp, request->bytes));
	if (request->verb == RP_VERB_SEND)
		tester->sends++;
	return status;
}

void rp_verbs_tester_end(struct rp_verbs_tester *tester)
{
	struct rp_qp_evidence *qp = &tester->evidence->qp;

	qp->ended = !tester->evidence->stack_error && !rp_stop_requested();
	qp->lost_frame_bytes = tester->lost_frame_bytes;
	qp->passed_frame_bytes = tester->passed_frame_bytes;
}

static enum rp_passage ask(struct rp_verbs_tester *tester, const struct request *request)
{
	enum ibv_wc_status status;

	if (!ensure_live_qp(tester)) {
		rp_verbs_tester_end(tester);
		return RP_ENDED;
	}
	status = run(tester, request);
	for (int i = 0; i < RNR_RETRIES && status == IBV_WC_RNR_RETRY_EXC_ERR; i++)
		if (ensure_live_qp(tester))
			status = run(tester, request);
	if (rp_stop_requested())
		return RP_ENDED;
	if (status == IBV_WC_SUCCESS)
		return RP_PASSED;
	if (is_silence(status))
		return RP_VANISHED;
	tester->evidence->operation.syndrome = syndrome_of(status);
	if (status == IBV_WC_RNR_RETRY_EXC_ERR)
		record(tester, request, RP_OPERATION_NOT_READY);
	else if (syndrome_of(status))
		record(tester, request, RP_OPERATION_REFUSED);
	else /* Neither an answer nor a silence: the request may never have left. */
		tester->evidence->stack_error = ibv_wc_status_str(status);
	return RP_ENDED;
}

static bool send_until_answered(struct rp_verbs_tester *tester)
{
	const struct request empty = { tester->empty_verb, .patience_ns = tester->patience_ns };
	struct rp_qp_evidence *evidence = &tester->evidence->qp;
	uint64_t give_up = rp_now() + SILENCE_NS + tester->patience_ns, start_ns;
	enum rp_passage passage;
	unsigned int tries = 0;

	do {
		if (!ensure_live_qp(tester)) {
			rp_verbs_tester_end(tester);
			return false;
		}
		start_ns = rp_now();
		passage = ask(tester, &empty);
		evidence->asked++;
		tries++;
	} while (passage == RP_VANISHED && (rp_now() < give_up || tries < SILENCE_TRIES_MIN));
	evidence->silent = passage == RP_VANISHED;
	if (passage != RP_PASSED)
		return false;
	evidence->answered++;
	evidence->rtt_ns = rp_min(evidence->rtt_ns, rp_now() - start_ns);
	return true;
}

bool rp_verbs_tester_check_alive(struct rp_verbs_tester *tester)
{
	tester->patience_ns = 2 * RP_FIRST_PATIENCE_NS;
	if (!tester->evidence->qp.answered)
		tester->evidence->qp.rtt_ns = RP_NEVER;
	for (int i = 0; i < RTT_SAMPLES; i++)
		if (!send_until_answered(tester))
			return false;
	tester->patience_ns = rp_max(PATIENCE_MIN_NS, rp_patience_for(tester->evidence->qp.rtt_ns));
	return true;
}

enum rp_passage rp_verbs_tester_try(struct rp_verbs_tester *tester, enum rp_verb verb,
				    uint32_t bytes)
{
	const struct request request = { verb, bytes, .patience_ns = tester->patience_ns };

	return ask(tester, &request);
}

void rp_verbs_tester_operate(struct rp_verbs_tester *tester, const struct rp_work *work,
			     uint64_t messages)
{
	const struct request request = { .verb = work->verb,
					 .bytes = work->message_bytes,
					 .with_users_key = true,
					 .patience_ns = OPERATION_NS };
	struct rp_operation_evidence *operation = &tester->evidence->operation;
	uint32_t losses = 0;

	while (operation->completed < messages) {
		enum rp_passage passage = ask(tester, &request);

		if (passage == RP_ENDED)
			return;
		if (passage == RP_PASSED) {
			operation->completed++;
			continue;
		}
		losses++;
		if (losses > rp_min(work->retry_count, OPERATION_RETRIES_MAX)) {
			record(tester, &request, RP_OPERATION_TIMED_OUT);
			return;
		}
	}
	record(tester, &request, RP_OPERATION_DONE);
}
