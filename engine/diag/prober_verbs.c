/* The probes that this host's own stack can send to a peer that does not run 'rdmapkt serve'. */
#include <stdlib.h>

#include "diag/probers.h"
#include "peer/wait.h"
#include "probe/backend.h"

#define CM_GAP_NS     (2 * RP_MS)     /* each request costs both kernels some work */
#define CM_TIMEOUT_NS (3 * RP_SECOND) /* before the kernel repeats it */
#define QP_LOSSES_MAX 3		      /* each needs a new connection */

struct qp1_prober {
	struct rp_prober base;
	struct rp_backend *backend;
	struct rp_evidence *evidence;
};

static void send_cm_request(struct rp_prober *prober, uint32_t id)
{
	struct rp_backend *backend = ((struct qp1_prober *)prober)->backend;
	const struct rp_probe request = { .path = rp_prober_path(prober, id), .sequence = id };

	if (backend->ops->send(backend, &request))
		prober->log->samples[id].outcome = RP_VOID;
}

static void take_cm_result(void *context, const struct rp_probe *probe)
{
	struct qp1_prober *qp1 = context;

	if (probe->state == RP_PROBE_ANSWERED)
		rp_log_answer(qp1->base.log, (uint32_t)probe->sequence, rp_now());
	if (!probe->reply.stack_error)
		return;
	qp1->base.log->samples[probe->sequence].outcome = RP_VOID;
	qp1->base.has_ended = true;
	qp1->evidence->stack_error = probe->reply.stack_error;
}

static void poll_cm(struct rp_prober *prober)
{
	struct rp_backend *backend = ((struct qp1_prober *)prober)->backend;

	backend->ops->poll(backend);
}

static void close_qp1(struct rp_prober *prober)
{
	struct rp_backend *backend = ((struct qp1_prober *)prober)->backend;

	backend->ops->close(backend);
	free(prober);
}

struct rp_prober *rp_verbs_qp1_prober_open(struct rp_diag_state *state)
{
	static const struct rp_prober_ops ops = {
		.send = send_cm_request,
		.poll = poll_cm,
		.close = close_qp1,
	};
	struct qp1_prober *qp1 = calloc(1, sizeof(*qp1));

	if (qp1)
		qp1->backend = rp_verbs_backend_open(state->diag->verbs);
	if (!qp1 || !qp1->backend) {
		free(qp1);
		return NULL;
	}
	qp1->evidence = state->evidence;
	qp1->backend->timeout_ns = CM_TIMEOUT_NS;
	qp1->backend->on_done = take_cm_result;
	qp1->backend->context = qp1;
	qp1->base = (struct rp_prober){
		.ops = &ops,
		.kind = RP_BY_QP1,
		.ports = { 1, 1 },
		.smallest_frame_bytes = rp_probe_cm_request_bytes(state->path),
		.largest_frame_bytes = rp_probe_cm_request_bytes(state->path),
		.gap_ns = CM_GAP_NS,
		.rtt_ns = state->evidence->qp1.rtt_ns,
	};
	return &qp1->base;
}

struct qp_prober {
	struct rp_prober base;
	struct rp_verbs_tester *tester;
	enum rp_verb verb;
	uint64_t sends; /* the most that it may use up of a peer's receives */
	unsigned int losses;
};

static void send_request(struct rp_prober *prober, uint32_t id)
{
	struct qp_prober *qp = (struct qp_prober *)prober;
	struct rp_sample *sample = &prober->log->samples[id];
	enum rp_verb verb = qp->verb;
	enum rp_passage passage;

	if (qp->tester->sends >= qp->sends)
		sample->conditions.frame_bytes = prober->smallest_frame_bytes;
	if (sample->conditions.frame_bytes == prober->smallest_frame_bytes)
		verb = qp->tester->empty_verb;
	passage = rp_verbs_tester_try(
		qp->tester, verb, sample->conditions.frame_bytes - prober->smallest_frame_bytes);
	if (passage == RP_PASSED) {
		rp_log_answer(prober->log, id, rp_now());
		return;
	}
	sample->outcome = passage == RP_VANISHED ? RP_LOST : RP_VOID;
	qp->losses++;
	if (passage == RP_VANISHED && (qp->losses == QP_LOSSES_MAX || !qp->tester->reconnect))
		rp_verbs_tester_end(qp->tester);
	prober->has_ended = passage == RP_ENDED || qp->tester->evidence->qp.ended;
}

static void pause_between_requests(struct rp_prober *prober)
{
	(void)prober;
	rp_wait_pause(0);
}

/* If only its largest frames were lost, that is no rate of loss. The evidence keeps their size. */
static void finish_requests(struct rp_prober *prober)
{
	const struct rp_qp_evidence *qp = &((struct qp_prober *)prober)->tester->evidence->qp;

	if (!qp->ended || qp->lost_frame_bytes <= qp->passed_frame_bytes)
		return;
	RP_EACH_SAMPLE(sample, prober->log, 0)
		if (sample->outcome == RP_LOST)
			sample->outcome = RP_VOID;
}

static void close_qp(struct rp_prober *prober)
{
	free(prober);
}

struct rp_prober *rp_verbs_qp_prober_open(struct rp_diag_state *state,
					  struct rp_verbs_tester *tester)
{
	static const struct rp_prober_ops ops = {
		.send = send_request,
		.poll = pause_between_requests,
		.finish = finish_requests,
		.close = close_qp,
	};
	const struct rp_diag *diag = state->diag;
	struct qp_prober *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return NULL;
	qp->tester = tester;
	qp->verb = diag->work.verb;
	qp->sends = diag->sends ? diag->sends / 2 : RP_NEVER;
	qp->base = rp_request_prober(state, &ops, qp->verb, rp_largest_payload(diag));
	return &qp->base;
}
