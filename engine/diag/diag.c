/* The order of the steps. */
#include "base/stop.h"
#include "diag/state.h"
#include "port/clock.h"

#define MEASURING_END_NS  (22 * RP_SECOND)
#define PROBES		  2048
#define PROBES_TO_EXPLAIN 1024

#define TRACE_MEASURING_END_NS (14 * RP_SECOND)
#define TRACE_PROBES	       4096
#define ONE_FLOW_PORTS	       12 /* the others are its controls */

void rp_diag_report(struct rp_diag_state *state, enum rp_step step)
{
	state->stack->collect_evidence(state);
	if (state->diag->step_done && !state->is_quiet && !rp_stop_requested())
		state->diag->step_done(state->diag->context, step);
}

struct rp_channel *rp_diag_channel(struct rp_diag_state *state)
{
	if (!state->channel)
		state->channel = state->stack->open_channel(state);
	return state->channel;
}

static bool uses_cm(const struct rp_diag *diag)
{
	return diag->connect && !diag->connects_without_cm;
}

static bool is_connected(const struct rp_diag_state *state)
{
	const struct rp_evidence *evidence = state->evidence;

	return !state->diag->connect || evidence->cm.outcome == RP_CONNECTION_MADE ||
	       evidence->exchange.connected;
}

/* Silence may be the fault of a path, so it is shown only at the last try. */
static enum rp_qp_state connect_to_peer(struct rp_diag_state *state, bool is_last_try)
{
	struct rp_diag *diag = state->diag;
	const struct rp_cm_evidence *cm = &state->evidence->cm;
	bool connected;

	if (uses_cm(diag) && state->evidence->qp1.silent)
		return RP_QP_SILENT;
	connected = diag->connect(diag);
	if (cm->outcome == RP_CONNECTION_UNANSWERED && !is_last_try)
		return RP_QP_SILENT;
	rp_diag_report(state, RP_STEP_CONNECT);
	if (connected)
		return RP_QP_WORKS;
	if (cm->outcome == RP_CONNECTION_REJECTED || cm->outcome == RP_CONNECTION_UNANSWERED)
		return RP_QP_NONE;
	return RP_QP_FAULTY;
}

static enum rp_qp_state get_qp(struct rp_diag_state *state, bool is_last_try)
{
	enum rp_qp_state qp = RP_QP_WORKS;

	/* Through verbs a QP keeps its first class, so the experiment has to choose that. */
	if (state->diag->verbs && state->evidence->qp1.by_detour && !is_last_try)
		return RP_QP_SILENT;
	if (!is_connected(state))
		qp = connect_to_peer(state, is_last_try);
	if (qp != RP_QP_WORKS || rp_stop_requested())
		return qp;
	qp = state->stack->check_qp(state);
	if (qp != RP_QP_SILENT || is_last_try)
		rp_diag_report(state, RP_STEP_QP);
	return qp;
}

static bool may_be_serve(const struct rp_diag_state *state)
{
	const struct rp_cm_evidence *cm = &state->evidence->cm;

	if (state->path->rocev1 || rp_stop_requested())
		return false;
	if (cm->by_rdmapkt)
		return cm->offer.version >= RP_OFFER_VERSION_WITH_PROBES;
	if (cm->outcome == RP_CONNECTION_NOT_TRIED)
		return uses_cm(state->diag) || state->evidence->loopback || state->evidence->trace;
	return cm->outcome == RP_CONNECTION_UNANSWERED;
}

/* The server can be found even if the one path of its CM's answers is dead. */
static void find_serve(struct rp_diag_state *state)
{
	if (!state->serve && may_be_serve(state))
		state->serve = state->stack->open_prober(state, RP_BY_SERVE);
}

static bool anything_answers(const struct rp_diag_state *state)
{
	return state->serve || state->qp == RP_QP_WORKS || !state->evidence->qp1.silent;
}

/* What answered before the silence says nothing about it, so the controls are sent again too. */
static bool answers_after_all(struct rp_diag_state *state)
{
	bool answers;

	if (rp_stop_requested() || state->evidence->heard.icmp.reason != RP_ICMP_NONE)
		return false;
	state->is_quiet = true;
	answers = state->stack->reach(state, true);
	state->is_quiet = false;
	if (!answers)
		return false;
	rp_diag_report(state, RP_STEP_QP1);
	find_serve(state);
	return true;
}

/* The first steps were silent for a time, and now they work. */
static void add_early_outage(struct rp_diag_state *state)
{
	struct rp_outages *outages = &state->evidence->experiments.outages;
	struct rp_period silence = state->stack->find_early_silence(state);

	if (!silence.ns || rp_has_down_paths(&state->evidence->experiments.down_paths))
		return;
	if (outages->count == 1 &&
	    outages->first.start_unix_ns < silence.start_unix_ns + silence.ns) {
		outages->first = silence;
		outages->longest = silence;
	} else if (!outages->count && rp_found_no_loss(state->evidence)) {
		*outages = (struct rp_outages){
			.count = 1, .first = silence, .longest = silence, .is_inferred = true
		};
	}
}

/* QP1's silence counts only if other probes were answered between two tries. */
static void ask_qp1_again(struct rp_diag_state *state)
{
	const struct rp_experiment_summary *between = state->evidence->experiments.of;
	struct rp_qp1_evidence *qp1 = &state->evidence->qp1;

	if (!qp1->silent || !between->is_complete)
		return;
	state->stack->ask_qp1(state);
	qp1->controls.asked = between->bounds.probes;
	qp1->controls.answered = between->bounds.probes - between->bounds.lost;
	rp_diag_report(state, RP_STEP_QP1);
}

/* What does not fit the path would only fail for that again. */
static struct rp_work fitting_work(const struct rp_diag_state *state)
{
	struct rp_work work = state->diag->work;
	uint32_t header_bytes = rp_verb_frame_bytes(state->path, work.verb, 0);
	uint64_t fitting_bytes = rp_excess(state->scope.largest_frame_bytes, header_bytes);

	if (fitting_bytes < rp_min(state->diag->qp.pmtu, work.message_bytes))
		work.message_bytes = (uint32_t)fitting_bytes;
	return work;
}

static void operate(struct rp_diag_state *state)
{
	const struct rp_operation_evidence *operation = &state->evidence->operation;
	struct rp_work work = fitting_work(state);

	state->stack->operate(state, &work);
	if (state->evidence->qp.silent && !state->evidence->qp1.silent)
		state->stack->ask_qp1(state);
	if (state->evidence->qp.ended)
		return;
	rp_diag_report(state, RP_STEP_OPERATION);
	state->evidence->complete = operation->completed && operation->outcome == RP_OPERATION_DONE;
}

static void measure_and_try_again(struct rp_diag_state *state)
{
	struct rp_evidence *evidence = state->evidence;
	bool needs_another_try = state->qp == RP_QP_SILENT;

	rp_diag_measure(state, PROBES);
	if (evidence->experiments.outages.last_is_open || rp_stop_requested())
		return;
	ask_qp1_again(state);
	if (needs_another_try && rp_now() < state->end_ns + RP_OVERTIME_NS / 2)
		state->qp = get_qp(state, true);
	if (state->qp != RP_QP_SILENT && evidence->cm.outcome != RP_CONNECTION_UNANSWERED)
		add_early_outage(state);
}

static void take_all_steps(struct rp_diag_state *state)
{
	struct rp_evidence *evidence = state->evidence;

	state->stack->reach(state, !uses_cm(state->diag));
	if (rp_stop_requested() || (state->diag->verbs && !evidence->neighbour.answered))
		return;
	state->qp = get_qp(state, false);
	if (state->qp == RP_QP_FAULTY)
		return;
	find_serve(state);
	if (!anything_answers(state) && !answers_after_all(state)) {
		if (evidence->qp.asked)
			rp_diag_report(state, RP_STEP_QP);
		return;
	}
	measure_and_try_again(state);
	if (rp_stop_requested() || rp_now() >= state->end_ns + RP_OVERTIME_NS / 2)
		return;
	if (state->qp == RP_QP_WORKS) {
		operate(state);
	} else if (state->qp == RP_QP_NONE && !evidence->qp.ended && !evidence->qp.silent) {
		evidence->qp1.alone = true;
		evidence->complete = true;
	}
}

/* NULL without memory. Then nothing is tested, and the verdict says so. */
static struct rp_diag_state *open_state(struct rp_diag *diag)
{
	struct rp_diag_state *state;

	if (diag->verbs)
		state = rp_verbs_stack_open(diag);
	else if (diag->sockets)
		state = rp_socket_stack_open(diag);
	else
		state = rp_frames_stack_open(diag);
	if (!state)
		return NULL;
	state->scope = rp_scope_of(state->path);
	state->ports = RP_PORTS_MAX;
	state->start_ns = rp_now();
	state->end_ns = state->start_ns + MEASURING_END_NS;
	diag->evidence->asked_dscp = state->path->dscp;
	diag->evidence->asked_pcp = state->path->pcp;
	diag->evidence->asked_sport = state->path->sport;
	diag->evidence->asked_flow_label = state->path->flow_label;
	return state;
}

static void close_state(struct rp_diag_state *state)
{
	if (state->serve)
		state->serve->ops->close(state->serve);
	if (state->channel)
		state->channel->ops->close(state->channel);
	state->stack->close(state);
}

static bool can_send_probes(const struct rp_diag_state *state)
{
	const struct rp_neighbour_evidence *next_hop = &state->evidence->neighbour;

	if (next_hop->asked && !next_hop->answered)
		return false;
	return !state->path->rocev1 && !rp_stop_requested();
}

/* The server may run beside the program that gave us the QP, so it is greeted in any case. */
static void ask_for_snapshot(struct rp_diag_state *state)
{
	if (!state->serve)
		state->serve = state->stack->open_prober(state, RP_BY_SERVE);
	rp_fetch_peer_snapshot(state, state->diag->peer_snapshot);
}

void rp_diag_run(struct rp_diag *diag)
{
	struct rp_diag_state *state = open_state(diag);

	if (!state)
		return;
	take_all_steps(state);
	if (diag->peer_snapshot && can_send_probes(state))
		ask_for_snapshot(state);
	if (can_send_probes(state))
		rp_diag_end_with_trace(state);
	close_state(state);
}

static bool cannot_send(const struct rp_evidence *evidence)
{
	bool lacks_next_hop = evidence->neighbour.asked && !evidence->neighbour.answered;

	return evidence->qp1.silent && (evidence->experiments.send_error || lacks_next_hop);
}

static void take_steps_of_trace(struct rp_diag_state *state)
{
	struct rp_evidence *evidence = state->evidence;
	struct rp_tracer *tracer;
	bool answers;

	state->stack->reach(state, true);
	if (!rp_peer_has_no_roce(evidence, state->path))
		find_serve(state);
	answers = anything_answers(state) || answers_after_all(state);
	if (rp_stop_requested() || (!answers && state->diag->sockets && cannot_send(evidence)))
		return;
	tracer = rp_diag_open_tracer(state);
	if (!tracer)
		return;
	rp_tracer_begin(tracer);
	if (answers) {
		rp_diag_measure(state, TRACE_PROBES);
		ask_qp1_again(state);
	}
	rp_diag_finish_trace(state, tracer);
	evidence->complete = !rp_stop_requested();
}

void rp_diag_trace(struct rp_diag *diag)
{
	struct rp_diag_state *state = open_state(diag);

	if (!state)
		return;
	diag->evidence->trace = diag->tracing.evidence;
	diag->evidence->qp1.alone = true;
	state->end_ns = state->start_ns + TRACE_MEASURING_END_NS;
	if (diag->tracing.evidence->is_of_one_flow)
		state->ports = ONE_FLOW_PORTS;
	take_steps_of_trace(state);
	close_state(state);
}

void rp_diag_explain_silence(struct rp_diag *diag)
{
	struct rp_diag_state *state = open_state(diag);

	if (!state)
		return;
	diag->evidence->qp1.alone = true;
	state->stack->reach(state, false);
	if (diag->evidence->cm.outcome == RP_CONNECTION_UNANSWERED)
		find_serve(state);
	if (state->serve || diag->evidence->qp1.by_detour) {
		rp_diag_measure(state, PROBES_TO_EXPLAIN);
		ask_qp1_again(state);
	}
	rp_diag_report(state, RP_STEP_QP1);
	close_state(state);
}

void rp_diag_explain(struct rp_diag *diag, const struct rp_requester *troubled)
{
	struct rp_diag_state *state = open_state(diag);

	if (!state)
		return;
	state->stack->reach(state, true);
	state->qp = rp_frames_check_troubled_qp(state, troubled);
	if (state->qp != RP_QP_FAULTY && !rp_peer_refuses_roce(diag->via->peer))
		find_serve(state);
	if (state->qp != RP_QP_FAULTY && anything_answers(state)) {
		rp_diag_measure(state, PROBES_TO_EXPLAIN);
		ask_qp1_again(state);
	}
	rp_diag_report(state, RP_STEP_QP);
	close_state(state);
}
