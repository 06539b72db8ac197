/* The steps as our own frames, but for those that need a QP. */
#include "diag/frames_stack.h"

#include <stdlib.h>

#include "base/stop.h"
#include "diag/probers.h"

#define QP1_NS	     (1500 * RP_MS) /* a Linux peer may take a second to find our MAC */
#define BRIEF_QP1_NS (300 * RP_MS)
#define QP1_AGAIN_NS (800 * RP_MS)
#define NEIGHBOUR_NS (300 * RP_MS)
#define PROBES_KEPT  2048
#define ECHO_TRIES   12

static void check_plain_ip(struct rp_frames_stack *frames)
{
	struct rp_evidence *evidence = frames->state.evidence;
	struct rp_iface_queue *via = frames->probes.via;
	bool is_repeated = evidence->control.echo.asked > 0;

	rp_step_control(&frames->probes, &evidence->control);
	if (is_repeated && !evidence->control.echo.answered && via->peer->next_hop)
		evidence->neighbour = rp_iface_ask(via, &via->peer->next_hop_ip, NEIGHBOUR_NS);
	rp_diag_report(&frames->state, RP_STEP_CONTROL);
}

static bool reach(struct rp_diag_state *state, bool is_brief)
{
	struct rp_frames_stack *frames = rp_frames_of(state);
	struct rp_qp1_evidence *qp1 = &state->evidence->qp1;

	if (!state->path->rocev1)
		check_plain_ip(frames);
	if (!qp1->calls.asked) {
		rp_silence_watch_forget(&frames->watch);
		frames->qp1_asked_ns = rp_now();
		frames->peer_knew_our_mac = state->evidence->control.echo.answered;
	}
	if (!rp_step_qp1(&frames->probes, is_brief ? BRIEF_QP1_NS : QP1_NS, qp1) &&
	    !rp_stop_requested()) {
		rp_step_roce_port(&frames->probes);
		qp1->by_detour = rp_step_qp1_detour(&frames->probes, &state->scope.asked, qp1);
	}
	rp_diag_report(state, RP_STEP_QP1);
	return !qp1->silent;
}

static bool ask_qp1(struct rp_diag_state *state)
{
	return rp_step_qp1(&rp_frames_of(state)->probes, QP1_AGAIN_NS, &state->evidence->qp1);
}

static bool echo_passes(struct rp_diag_state *state, uint32_t frame_bytes)
{
	struct rp_probe_table *probes = &rp_frames_of(state)->probes;
	uint64_t first = probes->sent;

	for (int i = 0; i < ECHO_TRIES && state->evidence->control.echo.answered; i++) {
		rp_probe_table_send(probes, RP_PROBE_ECHO, state->path, frame_bytes);
		if (rp_probe_table_await(probes, first, 1, probes->patience_ns))
			return true;
	}
	return false;
}

static struct rp_channel *open_channel(struct rp_diag_state *state)
{
	return rp_frames_channel_open(state->diag->via, state->diag->qp.local_qpn);
}

static struct rp_prober *open_prober(struct rp_diag_state *state, enum rp_probe_kind kind)
{
	struct rp_frames_stack *frames = rp_frames_of(state);
	struct rp_control_evidence *control = &state->evidence->control;

	if (kind == RP_BY_SERVE)
		return rp_serve_prober_open(state);
	if (kind == RP_BY_QP) {
		frames->qp.path = *state->path;
		return rp_qp_prober_open(state, &frames->tester);
	}
	/* The first echoes may have met a fault that the path in use does not have. */
	if (kind == RP_BY_ECHO && !control->echo.answered)
		rp_step_control(&frames->probes, control);
	if (kind == RP_BY_ECHO && !control->echo.answered)
		return NULL;
	return rp_frames_prober_open(state, &frames->probes, kind);
}

static void run_experiment(struct rp_diag_state *state, struct rp_prober *prober,
			   const struct rp_experiment_plan *plan)
{
	struct rp_stream_evidence *stream = &state->evidence->stream, meanwhile = { 0 };
	struct rp_stream_mark mark = rp_stream_mark(state->diag->via);
	struct rp_silence_watch *watch = &rp_frames_of(state)->watch;
	bool has_run;

	watch->until_ns = rp_min(watch->until_ns, rp_now());
	has_run = rp_experiment_run(prober, &state->scope, plan, state->evidence);
	rp_stream_since(state->diag->via, mark, &meanwhile);
	if (!has_run || plan->aim == RP_AIM_SIZE)
		return;
	stream->rx_dropped += meanwhile.rx_dropped;
	stream->cnps += meanwhile.cnps;
	stream->ce_marks += meanwhile.ce_marks;
	stream->pauses += meanwhile.pauses;
}

static struct rp_period find_early_silence(struct rp_diag_state *state)
{
	struct rp_frames_stack *frames = rp_frames_of(state);
	struct rp_silence silence = rp_silence_watch_stop(&frames->watch);
	bool is_at_start = silence.start_ns <= frames->qp1_asked_ns;
	bool may_be_its_arp = is_at_start && !frames->peer_knew_our_mac &&
			      silence.end_ns - silence.start_ns < QP1_NS;

	if (!silence.missing || may_be_its_arp)
		return (struct rp_period){ 0 };
	return (struct rp_period){ .start_unix_ns = rp_unix_time_of(silence.start_ns),
				   .ns = silence.end_ns - silence.start_ns };
}

static void collect_evidence(struct rp_diag_state *state)
{
	rp_iface_collect_evidence(state->diag->via, state->evidence);
}

static void close_stack(struct rp_diag_state *state)
{
	struct rp_frames_stack *frames = rp_frames_of(state);

	rp_silence_watch_stop(&frames->watch);
	rp_probe_table_close(&frames->probes);
	free(frames);
}

struct rp_diag_state *rp_frames_stack_open(struct rp_diag *diag)
{
	static const struct rp_stack stack = {
		.reach = reach,
		.ask_qp1 = ask_qp1,
		.echo_passes = echo_passes,
		.check_qp = rp_frames_check_qp,
		.open_channel = open_channel,
		.open_prober = open_prober,
		.experiment = run_experiment,
		.operate = rp_frames_operate,
		.find_early_silence = find_early_silence,
		.collect_evidence = collect_evidence,
		.close = close_stack,
	};
	struct rp_frames_stack *frames = calloc(1, sizeof(*frames));

	if (!frames)
		return NULL;
	if (!rp_probe_table_open(&frames->probes, diag->via, PROBES_KEPT)) {
		free(frames);
		return NULL;
	}
	rp_silence_watch_start(&frames->watch, diag->via);
	frames->probes.patience_ns = RP_FIRST_PATIENCE_NS;
	frames->state = (struct rp_diag_state){ .stack = &stack,
						.diag = diag,
						.evidence = diag->evidence,
						.path = &diag->via->peer->path };
	return &frames->state;
}
