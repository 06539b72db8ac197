#include "probe/verbs_diag.h"

#include "base/stop.h"
#include "host/closed_port.h"
#include "host/echo.h"
#include "probe/verbs_prober.h"

#define LADDER_NS	   (19 * RP_SECOND)
#define CALL_NS		   (200 * RP_MS)
#define CALL_TRIES	   8
#define ECHO_TRIES	   4
#define STEP_NS		   (3 * RP_SECOND)
#define SIZE_NS		   (7 * RP_SECOND)
#define STREAM_REQUESTS	   1000
#define STREAM_LOSSES	   6
#define STREAM_PATIENCE_NS (400 * RP_MS) /* a late answer cannot be told from a lost one */

static bool report(const struct rp_verbs_diag *diag, enum rp_step step, bool go_on)
{
	diag->evidence->path = diag->qp.path;
	if (diag->step_done && !rp_stop_requested())
		diag->step_done(step, diag->evidence);
	return go_on && !rp_stop_requested();
}

static bool call(struct rp_verbs_diag *diag, unsigned int tries)
{
	struct rp_qp1_evidence *qp1 = &diag->evidence->qp1;
	uint64_t rtt_ns = 0;

	for (unsigned int i = 0; i < tries && !rtt_ns && !rp_stop_requested();
	     i++, qp1->calls.asked++)
		rtt_ns = rp_verbs_cm_call(diag->cm, &diag->qp.path, CALL_NS);
	qp1->silent = !rtt_ns && !rp_stop_requested();
	qp1->calls.answered += rtt_ns != 0;
	qp1->rtt_ns = rtt_ns;
	return rtt_ns;
}

static enum rp_passage try_call(const struct rp_trial *trial, const struct rp_path *path,
				uint32_t bytes)
{
	const struct rp_verbs_diag *diag = trial->context;

	(void)bytes;
	if (rp_verbs_cm_call(diag->cm, path, CALL_NS))
		return RP_PASSED;
	return rp_stop_requested() ? RP_ENDED : RP_VANISHED;
}

static struct rp_trial call_trial(struct rp_verbs_diag *diag)
{
	return (struct rp_trial){
		.run = try_call, .context = diag, .path = &diag->qp.path, .kind = RP_BY_QP1
	};
}

/* Leaves the path in a class that works. */
static bool check_class(struct rp_verbs_diag *diag, const struct rp_trial *trial)
{
	struct rp_class_evidence *class = &diag->evidence->class;

	if (!diag->qp.path.dscp || class->tested)
		return true;
	if (!rp_step_class(trial, &diag->qp.path, rp_step_deadline(diag->end_ns, STEP_NS), class))
		return false;
	if (!class->marked.answered && class->plain.answered)
		diag->qp.path.dscp = 0;
	return report(diag, RP_STEP_CLASS, true);
}

bool rp_verbs_diag_reach(struct rp_verbs_diag *diag)
{
	struct rp_trial calls = call_trial(diag);
	struct rp_evidence *evidence = diag->evidence;
	uint8_t dscp = diag->qp.path.dscp;

	diag->end_ns = rp_now() + LADDER_NS;
	evidence->by_verbs = true;
	evidence->neighbour.asked = 1;
	evidence->neighbour.answered = rp_verbs_cm_resolve(diag->cm, &diag->qp.path);
	evidence->stack_error = diag->cm->error;
	if (!report(diag, RP_STEP_NEIGHBOUR, evidence->neighbour.answered))
		return false;
	evidence->control.closed_port = rp_closed_port_ask(&diag->qp.path, diag->cm->netdev_index);
	if (!report(diag, RP_STEP_CONTROL, true) ||
	    report(diag, RP_STEP_QP1, call(diag, diag->by_cm ? CALL_TRIES : 2)))
		return !rp_stop_requested();
	return check_class(diag, &calls) && dscp != diag->qp.path.dscp && call(diag, CALL_TRIES);
}

static bool stream(struct rp_verbs_diag *diag, const struct rp_trial *trial, uint32_t bytes,
		   uint64_t requests)
{
	struct rp_stream_evidence *stream = &diag->evidence->stream;
	uint64_t deadline = rp_step_deadline(diag->end_ns, STEP_NS);

	stream->frame_bytes =
		trial->kind == RP_BY_QP1
			? rp_path_frame_bytes(trial->path, RP_UD | RP_SEND_ONLY, RP_MAD_BYTES)
			: rp_trial_frame_bytes(trial, bytes);
	while (stream->sent < requests && stream->unanswered < STREAM_LOSSES &&
	       rp_now() < deadline) {
		enum rp_passage passage = trial->run(trial, trial->path, bytes);

		if (passage == RP_ENDED)
			return report(diag, RP_STEP_STREAM, false);
		stream->sent++;
		stream->unanswered += passage == RP_VANISHED;
	}
	return report(diag, RP_STEP_STREAM, true);
}

static bool check_qp1_beside(struct rp_verbs_diag *diag, const struct rp_trial *control)
{
	struct rp_qp1_evidence *qp1 = &diag->evidence->qp1;

	if (!qp1->silent)
		return true;
	while (qp1->controls.asked < 2 * RP_CONTROL_ARRIVALS &&
	       qp1->controls.answered < RP_CONTROL_ARRIVALS && !call(diag, 1)) {
		enum rp_passage passage = control->run(control, control->path, 0);

		if (passage == RP_ENDED)
			return false;
		qp1->controls.asked++;
		qp1->controls.answered += passage == RP_PASSED;
	}
	return report(diag, RP_STEP_QP1, true);
}

static bool check_size(struct rp_verbs_diag *diag, struct rp_verbs_prober *prober)
{
	struct rp_evidence *evidence = diag->evidence;
	enum rp_verb verb = diag->work.verb;
	bool has_room = rp_peer_has_room(evidence, verb);
	struct rp_trial trial = rp_verbs_prober_trial(prober, verb);
	struct rp_trial back =
		rp_verbs_prober_trial(prober, verb == RP_VERB_READ ? RP_VERB_WRITE : RP_VERB_READ);
	bool go_on =
		rp_step_size(&trial,
			     has_room ? diag->qp.pmtu
				      : (uint32_t)rp_min(diag->qp.pmtu, diag->work.message_bytes),
			     rp_step_deadline(diag->end_ns, SIZE_NS), &evidence->size);

	if (go_on && evidence->cm.by_rdmapkt && evidence->size.tested &&
	    evidence->size.fitting_payload)
		go_on = rp_step_size(&back, evidence->size.fitting_payload,
				     rp_step_deadline(diag->end_ns, SIZE_NS / 2),
				     &evidence->size_back);
	return report(diag, RP_STEP_SIZE, go_on);
}

static void climb_with_qp(struct rp_verbs_diag *diag)
{
	struct rp_evidence *evidence = diag->evidence;
	enum rp_verb verb = diag->work.verb;
	struct rp_verbs_prober prober;
	struct rp_trial empty, full;
	struct rp_work work = diag->work;
	uint64_t left;

	rp_verbs_prober_init(&prober, &diag->cm->own, &diag->qp,
			     verb == RP_VERB_READ ? verb : RP_VERB_WRITE, evidence);
	empty = rp_verbs_prober_trial(&prober, prober.empty_verb);
	full = rp_verbs_prober_trial(&prober, verb);
	if (!report(diag, RP_STEP_QP, rp_verbs_prober_knock(&prober)) ||
	    !check_class(diag, &empty) || !check_qp1_beside(diag, &empty) ||
	    !check_size(diag, &prober))
		return;
	prober.patience_ns = rp_max(prober.patience_ns, STREAM_PATIENCE_NS);
	/* A SEND that is lost may or may not have used up a receive. */
	if (!stream(diag, diag->sends ? &empty : &full,
		    diag->sends ? 0 : evidence->size.fitting_payload, STREAM_REQUESTS))
		return;
	if (evidence->size.fitting_payload < rp_min(diag->qp.pmtu, work.message_bytes))
		work.message_bytes = evidence->size.fitting_payload;
	left = rp_excess(diag->sends, prober.sends);
	evidence->out_of_sends = diag->sends && !left;
	rp_verbs_prober_operate(&prober, &work, diag->timeout_code, diag->sends ? left : 1);
	evidence->complete = report(diag, RP_STEP_OPERATION,
				    evidence->operation.completed &&
					    evidence->operation.outcome == RP_OPERATION_DONE);
}

struct echoing {
	struct rp_echo echo;
	uint64_t patience_ns;
};

static enum rp_passage try_echo(const struct rp_trial *trial, const struct rp_path *path,
				uint32_t bytes)
{
	struct echoing *echoing = trial->context;

	(void)path;
	if (rp_echo_ask(&echoing->echo, rp_trial_frame_bytes(trial, bytes), echoing->patience_ns))
		return RP_PASSED;
	return rp_stop_requested() ? RP_ENDED : RP_VANISHED;
}

/* The kernel's CM sends no trailer, so only echoes can be large. */
static bool check_size_by_echo(struct rp_verbs_diag *diag)
{
	struct rp_evidence *evidence = diag->evidence;
	struct rp_tries *tries = &evidence->control.echo;
	struct echoing echoing = { .patience_ns = rp_patience_for(evidence->qp1.rtt_ns) };
	struct rp_trial echoes = { .run = try_echo,
				   .context = &echoing,
				   .path = &diag->qp.path,
				   .verb = RP_VERB_WRITE,
				   .kind = RP_BY_ECHO,
				   .direction = RP_DIRECTION_UNKNOWN };
	bool go_on = true;

	if (!rp_echo_open(&echoing.echo, &diag->qp.path, diag->cm->netdev_index))
		return true;
	for (; !tries->answered && tries->asked < ECHO_TRIES; tries->asked++)
		tries->answered = try_echo(&echoes, echoes.path, 0) == RP_PASSED;
	if (tries->answered)
		go_on = report(diag, RP_STEP_SIZE,
			       rp_step_size(&echoes, evidence->pmtu,
					    rp_step_deadline(diag->end_ns, SIZE_NS),
					    &evidence->size));
	rp_echo_close(&echoing.echo);
	return go_on;
}

static void climb_with_qp1_alone(struct rp_verbs_diag *diag)
{
	struct rp_trial calls = call_trial(diag);

	diag->evidence->qp1.alone = true;
	diag->evidence->complete = check_class(diag, &calls) && check_size_by_echo(diag) &&
				   stream(diag, &calls, 0, STREAM_REQUESTS / 4);
}

void rp_verbs_diag_run(struct rp_verbs_diag *diag)
{
	struct rp_evidence *evidence = diag->evidence;
	bool reached = rp_verbs_diag_reach(diag);

	if (rp_stop_requested() || !evidence->neighbour.answered || (diag->by_cm && !reached))
		return;
	if (report(diag, RP_STEP_CONNECT, diag->connect(diag)))
		climb_with_qp(diag);
	else if (evidence->cm.outcome && evidence->cm.outcome != RP_CONNECTION_MADE &&
		 !rp_stop_requested())
		climb_with_qp1_alone(diag);
}
