/* The steps through this host's own RDMA stack and its sockets, which need no privilege. */
#include <bsd/string.h>
#include <stdlib.h>

#include "base/stop.h"
#include "diag/probers.h"
#include "host/closed_port.h"
#include "host/counters.h"
#include "peer/cm_client.h"
#include "port/clock.h"

#define REQ_WAIT_NS	(200 * RP_MS)
#define REQ_TRIES	8
#define BRIEF_REQ_TRIES 2
#define REQ_TRIES_AGAIN 4

/* Verbs hide late answers. A busy peer, or one that has yet to find our MAC, takes less. */
#define EARLY_SILENCE_NS (2500 * RP_MS)

struct verbs_stack {
	struct rp_diag_state state; /* first, so that it leads back here */
	struct rp_path path;
	struct rp_verbs_tester tester;
	uint64_t start_ns, measuring_ns;
	bool was_silent; /* at QP1 or at the QP, before the experiments */
};

static struct verbs_stack *verbs_of(struct rp_diag_state *state)
{
	return (struct verbs_stack *)state;
}

static bool send_cm_requests(struct rp_diag_state *state, unsigned int tries)
{
	struct rp_qp1_evidence *qp1 = &state->evidence->qp1;
	uint64_t rtt_ns = 0;

	for (unsigned int i = 0; i < tries && !rtt_ns && !rp_stop_requested(); i++) {
		rtt_ns = rp_verbs_cm_ping(state->diag->verbs, state->path, REQ_WAIT_NS);
		rp_tries_count(&qp1->calls, rtt_ns);
	}
	qp1->silent = !rtt_ns && !rp_stop_requested();
	if (rtt_ns)
		qp1->rtt_ns = rtt_ns;
	return rtt_ns;
}

/* The kernel's CM has one source port, so the only other way is class 0. */
static bool answers_in_class_0(struct rp_diag_state *state)
{
	uint8_t dscp = state->path->dscp;

	if (!dscp)
		return false;
	state->path->dscp = 0;
	if (send_cm_requests(state, REQ_TRIES_AGAIN))
		return true;
	state->path->dscp = dscp;
	return false;
}

static bool reach(struct rp_diag_state *state, bool is_brief)
{
	struct rp_evidence *evidence = state->evidence;
	struct rp_verbs_cm *verbs = state->diag->verbs;

	evidence->by_verbs = true;
	if (!evidence->neighbour.answered) {
		evidence->neighbour.asked = 1;
		evidence->neighbour.answered = rp_verbs_cm_resolve(verbs, state->path);
		evidence->stack_error = verbs->error;
		rp_diag_report(state, RP_STEP_NEIGHBOUR);
	}
	if (!evidence->neighbour.answered)
		return false;
	evidence->control.closed_port = rp_closed_port_ask(state->path, verbs->netdev_index);
	rp_diag_report(state, RP_STEP_CONTROL);
	if (!send_cm_requests(state, is_brief ? BRIEF_REQ_TRIES : REQ_TRIES))
		evidence->qp1.by_detour = answers_in_class_0(state);
	state->diag->qp.path = *state->path;
	rp_diag_report(state, RP_STEP_QP1);
	return !evidence->qp1.silent;
}

static bool ask_qp1(struct rp_diag_state *state)
{
	state->diag->qp.path = *state->path;
	return send_cm_requests(state, REQ_TRIES_AGAIN);
}

/* The evidence keeps the first connection. A peer that refuses a second one has no fault. */
static bool reconnect(void *context)
{
	struct verbs_stack *stack = context;
	struct rp_diag *diag = stack->state.diag;
	const struct rp_cm_evidence first = diag->evidence->cm;
	bool connected;
	int failure;

	if (rp_now() >= stack->state.end_ns + RP_OVERTIME_NS / 4)
		return false;
	failure = rp_verbs_cm_renew(diag->verbs);
	if (failure) {
		diag->evidence->stack_error = strerror(-failure);
		return false;
	}
	/* A QP that has never answered tries other paths. The peer derives its own from our port.
	 */
	if (!diag->evidence->qp.answered) {
		diag->verbs->own_port = 0;
		stack->tester.flow_label = (stack->tester.flow_label + 1) & RP_SOURCE_PORT_MASK;
	}
	diag->qp.path = stack->path;
	connected = diag->connect(diag);
	diag->evidence->cm = first;
	diag->evidence->cm.hung_up = !connected && first.by_rdmapkt && diag->verbs->peer_hung_up;
	return connected;
}

static enum rp_qp_state check_qp(struct rp_diag_state *state)
{
	struct rp_verbs_tester *tester = &verbs_of(state)->tester;
	struct rp_evidence *evidence = state->evidence;
	struct rp_diag *diag = state->diag;

	if (!tester->qp)
		*tester = (struct rp_verbs_tester){
			.own = &diag->verbs->own,
			.qp = &diag->qp,
			.empty_verb =
				diag->work.verb == RP_VERB_READ ? RP_VERB_READ : RP_VERB_WRITE,
			.evidence = evidence,
			.least_patience_ns = diag->least_patience_ns,
			.reconnect = diag->connects_without_cm ? NULL : reconnect,
			.context = state,
		};
	tester->flow_label = state->path->flow_label;
	if (rp_verbs_tester_check_alive(tester))
		return RP_QP_WORKS;
	if (evidence->qp.ended || rp_take_missing_key(evidence))
		return RP_QP_NONE;
	return evidence->qp.silent ? RP_QP_SILENT : RP_QP_FAULTY;
}

static struct rp_channel *open_channel(struct rp_diag_state *state)
{
	const struct rp_verbs_cm *verbs = state->diag->verbs;
	const struct rp_socket_end end = { .path = *state->path,
					   .netdev_index = verbs->netdev_index,
					   .context = verbs->context,
					   .port.number = verbs->own.port };
	struct rp_error unused;

	return rp_socket_channel_open(&end, &unused);
}

static struct rp_prober *open_prober(struct rp_diag_state *state, enum rp_probe_kind kind)
{
	if (kind == RP_BY_SERVE)
		return rp_serve_prober_open(state);
	if (kind == RP_BY_QP)
		return rp_verbs_qp_prober_open(state, &verbs_of(state)->tester);
	if (kind == RP_BY_QP1)
		return rp_verbs_qp1_prober_open(state);
	return rp_echo_prober_open(state);
}

static struct rp_counters read_counters(const struct rp_evidence *evidence)
{
	const struct rp_host_port *own = evidence->here.port;
	struct rp_rdma_port port = { 0 };

	if (!own)
		return (struct rp_counters){ 0 };
	port.number = own->number;
	strlcpy(port.device, own->device, sizeof(port.device));
	return rp_counters_read_fresh(own->netdev, &port);
}

static void run_experiment(struct rp_diag_state *state, struct rp_prober *prober,
			   const struct rp_experiment_plan *plan)
{
	struct rp_evidence *evidence = state->evidence;
	struct rp_counters before = read_counters(evidence), risen;
	uint64_t resends;

	if (!verbs_of(state)->measuring_ns) {
		verbs_of(state)->measuring_ns = rp_now();
		verbs_of(state)->was_silent = state->qp == RP_QP_SILENT;
	}
	rp_experiment_run(prober, &state->scope, plan, evidence);
	risen = read_counters(evidence);
	rp_counters_subtract(&risen, &before);
	if (plan->aim != RP_AIM_SIZE)
		evidence->stream.pauses += rp_counters_pauses(&risen);
	/* Resends may have hidden the loss of requests. No NIC resends a datagram. */
	resends = rp_counters_most(&risen, RP_COUNTED_TIMEOUT);
	if (prober->kind == RP_BY_QP && !state->serve && !evidence->qp.ended &&
	    !evidence->stream.unanswered && resends >= RP_LOSS_THRESHOLD)
		evidence->qp.nic_resends = resends;
	rp_list_free(&risen.list.any);
	rp_list_free(&before.list.any);
}

static void operate(struct rp_diag_state *state, const struct rp_work *work)
{
	struct rp_verbs_tester *tester = &verbs_of(state)->tester;
	uint64_t sends = state->diag->sends;

	tester->flow_label = state->path->flow_label;
	rp_verbs_tester_operate(tester, work, sends ? sends - tester->sends : 1);
}

static struct rp_period find_early_silence(struct rp_diag_state *state)
{
	const struct verbs_stack *verbs = verbs_of(state);

	if (!verbs->was_silent || verbs->measuring_ns < verbs->start_ns + EARLY_SILENCE_NS)
		return (struct rp_period){ 0 };
	return (struct rp_period){ .start_unix_ns = rp_unix_time_of(verbs->start_ns),
				   .ns = verbs->measuring_ns - verbs->start_ns };
}

static void collect_evidence(struct rp_diag_state *state)
{
	state->evidence->path = *state->path;
}

static void close_stack(struct rp_diag_state *state)
{
	free(state);
}

struct rp_diag_state *rp_verbs_stack_open(struct rp_diag *diag)
{
	static const struct rp_stack stack = {
		.reach = reach,
		.ask_qp1 = ask_qp1,
		.echo_passes = rp_echo_passes,
		.check_qp = check_qp,
		.open_channel = open_channel,
		.open_prober = open_prober,
		.experiment = run_experiment,
		.operate = operate,
		.find_early_silence = find_early_silence,
		.collect_evidence = collect_evidence,
		.close = close_stack,
	};
	struct verbs_stack *verbs = calloc(1, sizeof(*verbs));
	struct rp_path *path;

	if (!verbs)
		return NULL;
	verbs->start_ns = rp_now();
	path = &verbs->path;
	*path = diag->qp.path;
	/* A QP takes its source port from the flow label. With label 0, it would depend on the
	 * QPNs. */
	if (!path->sport)
		path->sport = rp_roce_source_port(path->flow_label, rp_unused_qpns(1), RP_CM_QPN);
	if (!path->flow_label)
		rp_path_set_port(path, path->sport);
	verbs->state = (struct rp_diag_state){
		.stack = &stack,
		.diag = diag,
		.evidence = diag->evidence,
		.path = path,
		.netdev_index = diag->verbs->netdev_index,
	};
	return &verbs->state;
}
