/* Which probes the experiments use, and in which order. */
#include "base/stop.h"
#include "diag/state.h"
#include "evidence/own_drops.h"
#include "port/clock.h"

/* These bound the loss below 1%. Against serve, each port should carry a large probe too. */
#define LEAST_PROBES	   420
#define LEAST_SERVE_PROBES 800
#define QP_CHECK_PROBES	   128
#define LEAST_CHECK_PROBES 64
#define QP1_PROBES	   1024
#define ECHO_PROBES	   512

#define SLOW_QP_NS	(20 * RP_MS)
#define LOOPBACK_GAP_NS (20 * RP_US) /* no fabric can be disturbed, and none has outages */

/* Every IPv4 host must take datagrams of 576 bytes, so no link in use carries less. */
#define SMALLEST_LINK_FRAME_BYTES (576 + RP_ETH_BYTES)

static struct rp_conditions conditions_in_use(const struct rp_diag_state *state)
{
	const struct rp_path *asked = &state->scope.asked, *path = state->path;

	return (struct rp_conditions){
		.port[RP_THERE] = (uint16_t)(path->sport - asked->sport) & RP_SOURCE_PORT_MASK,
		.is_marked = path->dscp == asked->dscp && path->pcp == asked->pcp,
	};
}

/* Returns to the port and class that were asked for, unless they have a fault. */
static void use_working_path(struct rp_diag_state *state)
{
	const struct rp_scope *scope = &state->scope;
	struct rp_conditions conditions = { .is_marked = scope->is_marked };
	uint16_t *port = &conditions.port[RP_THERE];

	while (*port + 1 < RP_PORTS_MAX && scope->is_bad[RP_THERE][*port])
		(*port)++;
	*state->path = rp_scope_path(scope, &conditions);
	if (state->diag->verbs)
		state->diag->qp.path = *state->path;
}

static bool answers_again(struct rp_diag_state *state, enum rp_probe_kind kind)
{
	struct rp_prober *serve;

	if (kind == RP_BY_ECHO)
		return state->stack->echo_passes(state, 0);
	if (kind != RP_BY_SERVE) {
		state->qp = state->stack->check_qp(state);
		return state->qp == RP_QP_WORKS;
	}
	serve = state->stack->open_prober(state, RP_BY_SERVE);
	if (!serve)
		return false;
	serve->ops->close(serve);
	return true;
}

static void close_outage(struct rp_outages *outages, uint64_t end_unix_ns)
{
	struct rp_period *periods[] = { &outages->first, &outages->longest };

	outages->last_is_open = false;
	outages->end_is_estimated = true;
	for (size_t i = 0; i < RP_COUNT(periods); i++) {
		struct rp_period *period = periods[i];

		if (period->is_open)
			period->ns = rp_excess(end_unix_ns, period->start_unix_ns);
		period->is_open = false;
	}
}

static void withdraw_outage(struct rp_outages *outages)
{
	outages->count--;
	outages->last_is_open = false;
	if (outages->longest.is_open)
		outages->longest = outages->first;
}

/* A server that was not running answers its backlog once it runs again. */
static bool serve_had_stalled(struct rp_prober *serve)
{
	serve->ops->poll(serve);
	return serve->answers_after_end > 0;
}

/* If only other probes pass, the path works, and the server or its QP has stopped. */
static void explain_lasting_silence(struct rp_diag_state *state, enum rp_probe_kind silent_kind)
{
	struct rp_evidence *evidence = state->evidence;
	struct rp_outages *outages = &evidence->experiments.outages;
	bool has_others = evidence->qp1.calls.answered || evidence->control.echo.answered;
	bool others_pass = false;
	uint64_t passed_ns;

	if (silent_kind != RP_BY_QP1 && !evidence->qp1.silent)
		others_pass = state->stack->ask_qp1(state);
	passed_ns = rp_now();
	if (silent_kind == RP_BY_SERVE && state->qp == RP_QP_WORKS) {
		state->qp = state->stack->check_qp(state);
		if (!others_pass)
			passed_ns = rp_now();
		others_pass |= state->qp == RP_QP_WORKS;
	}
	if (!outages->last_is_open || (has_others && !others_pass))
		return;
	if (!others_pass || !answers_again(state, silent_kind)) {
		withdraw_outage(outages);
	} else if (silent_kind == RP_BY_SERVE && serve_had_stalled(state->serve)) {
		outages->lost_in_stalls += outages->lost;
		withdraw_outage(outages);
	} else {
		close_outage(outages, rp_unix_time_of(passed_ns));
	}
}

static void run(struct rp_diag_state *state, struct rp_prober *prober,
		struct rp_experiment_plan plan)
{
	if (rp_stop_requested() || rp_now() >= state->end_ns)
		return;
	if (state->evidence->loopback)
		prober->gap_ns = LOOPBACK_GAP_NS;
	plan.least_probes = (uint32_t)rp_min(plan.least_probes, plan.probes);
	plan.end_ns = state->end_ns;
	plan.ports = &state->port_results;
	for (enum rp_way way = 0; way < RP_WAYS; way++)
		prober->ports[way] = (uint32_t)rp_min(prober->ports[way], state->ports);
	state->stack->experiment(state, prober, &plan);
}

static void run_and_close(struct rp_diag_state *state, enum rp_probe_kind kind,
			  struct rp_experiment_plan plan)
{
	struct rp_prober *prober = state->stack->open_prober(state, kind);
	const struct rp_evidence *evidence = state->evidence;
	enum rp_operation_outcome before = evidence->operation.outcome;
	bool is_silent;

	if (!prober)
		return;
	prober->working = conditions_in_use(state);
	if (prober->ports[RP_THERE] == 1)
		prober->working.port[RP_THERE] = 0;
	run(state, prober, plan);
	is_silent = prober->is_silent;
	prober->ops->close(prober);
	if (is_silent)
		explain_lasting_silence(state, kind);
	if (kind != RP_BY_QP)
		return;
	if (evidence->qp.ended || rp_take_missing_key(state->evidence))
		state->qp = RP_QP_NONE;
	else if (evidence->qp.silent || evidence->operation.outcome != before)
		state->qp = RP_QP_FAULTY;
}

/* A QP takes one probe at a time, which is too slow on a long path. */
static bool qp_is_too_slow(const struct rp_diag_state *state)
{
	const struct rp_evidence *evidence = state->evidence;

	return evidence->qp.rtt_ns >= SLOW_QP_NS && !evidence->qp1.silent;
}

/* A limit that only trailers meet belongs to the peer's QP1, and not to the path. */
static void discount_trailer_limit(struct rp_diag_state *state)
{
	struct rp_experiment_evidence *experiments = &state->evidence->experiments;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < experiments->pattern_count; i++) {
		const struct rp_pattern *pattern = &experiments->patterns[i];
		const struct rp_size_limit *limit = &pattern->limit;
		bool is_peers = false;

		if (pattern->by == RP_BY_QP1 && limit->vanished_frame_bytes &&
		    !pattern->ports.count)
			is_peers = limit->fitting_frame_bytes < SMALLEST_LINK_FRAME_BYTES ||
				   state->stack->echo_passes(state, limit->vanished_frame_bytes);
		if (is_peers) {
			state->evidence->qp1.longest_frame_bytes = limit->fitting_frame_bytes;
			state->scope.largest_frame_bytes = UINT32_MAX;
		} else {
			experiments->patterns[kept++] = *pattern;
		}
	}
	experiments->pattern_count = kept;
}

static void measure_with_qp1(struct rp_diag_state *state)
{
	if (state->evidence->qp1.silent)
		return;
	run_and_close(
		state, RP_BY_QP1,
		(struct rp_experiment_plan){ .probes = QP1_PROBES, .least_probes = LEAST_PROBES });
	discount_trailer_limit(state);
}

static void measure_with_qp(struct rp_diag_state *state, uint32_t probes)
{
	struct rp_evidence *evidence = state->evidence;

	run_and_close(
		state, RP_BY_QP,
		(struct rp_experiment_plan){ .probes = probes, .least_probes = LEAST_PROBES });
	if (evidence->qp.ended || evidence->qp.nic_resends || evidence->qp.needs_key)
		measure_with_qp1(state);
}

/* An echo goes both ways. If RoCE frames of its size have passed one way, the other has the fault.
 */
static enum rp_direction direction_of_echo_loss(const struct rp_experiment_evidence *experiments,
						const struct rp_pattern *pattern)
{
	uint32_t lost_bytes = pattern->limit.vanished_frame_bytes;

	if (!lost_bytes)
		return RP_DIRECTION_UNKNOWN;
	for (unsigned int i = 0; i < experiments->count; i++) {
		const struct rp_experiment_summary *earlier = &experiments->of[i];

		if (earlier->by == RP_BY_ECHO)
			continue;
		if (earlier->bounds.largest_frame_bytes >= lost_bytes)
			return RP_REVERSE;
		if (earlier->bounds.largest_return_frame_bytes >= lost_bytes)
			return RP_FORWARD;
	}
	return RP_DIRECTION_UNKNOWN;
}

/* Echoes take one path, which may be one whose fault is known already. */
static bool echoes_can_add_anything(const struct rp_diag_state *state)
{
	const struct rp_experiment_evidence *experiments = &state->evidence->experiments;

	RP_EACH_PATTERN(pattern, experiments)
		if (rp_depends(&pattern->size) &&
		    (rp_depends(&pattern->port) || !pattern->limit.vanished_frame_bytes))
			return false;
	return !state->path->rocev1 && !experiments->outages.last_is_open &&
	       state->qp != RP_QP_FAULTY;
}

static void measure_with_echoes(struct rp_diag_state *state)
{
	struct rp_experiment_evidence *experiments = &state->evidence->experiments;
	const struct rp_scope scope = state->scope;
	unsigned int first = experiments->pattern_count;

	if (!echoes_can_add_anything(state))
		return;
	memset(state->scope.is_bad, 0, sizeof(state->scope.is_bad));
	run_and_close(state, RP_BY_ECHO,
		      (struct rp_experiment_plan){ .aim = RP_AIM_SIZE,
						   .probes = ECHO_PROBES,
						   .least_probes = LEAST_PROBES });
	memcpy(state->scope.is_bad, scope.is_bad, sizeof(scope.is_bad));
	for (unsigned int i = first; i < experiments->pattern_count; i++)
		experiments->patterns[i].direction =
			direction_of_echo_loss(experiments, &experiments->patterns[i]);
}

static void report_steps(struct rp_diag_state *state)
{
	const struct rp_evidence *evidence = state->evidence;
	const struct rp_experiment_evidence *experiments = &evidence->experiments;
	bool has_sizes = false, has_bursts = false;

	if (state->qp == RP_QP_FAULTY || evidence->qp.ended)
		rp_diag_report(state, RP_STEP_QP);
	if (!experiments->count || (state->qp == RP_QP_FAULTY && !experiments->of->is_complete))
		return;
	for (unsigned int i = 0; i < experiments->count; i++) {
		has_sizes |= experiments->of[i].size_direction != RP_DIRECTION_NONE;
		has_bursts |= experiments->of[i].bounds.bursts > 0;
	}
	if (evidence->asked_dscp || evidence->asked_pcp)
		rp_diag_report(state, RP_STEP_CLASS);
	if (experiments->of->bounds.source_ports > 1)
		rp_diag_report(state, RP_STEP_PATHS);
	if (has_sizes)
		rp_diag_report(state, RP_STEP_SIZE);
	rp_diag_report(state, RP_STEP_STREAM);
	if (has_bursts)
		rp_diag_report(state, RP_STEP_BURSTS);
}

/* Through verbs, a QP that ended at its first request looks silent only on a path without loss. */
static void judge_ended_qp(struct rp_evidence *evidence)
{
	if (!evidence->qp.ended)
		return;
	evidence->qp.silent =
		evidence->cm.hung_up || (!evidence->qp.answered && !evidence->stream.unanswered);
}

void rp_diag_measure(struct rp_diag_state *state, uint32_t probes)
{
	bool qp_goes_first = !state->serve && state->qp == RP_QP_WORKS && !qp_is_too_slow(state);

	if (state->serve)
		run(state, state->serve,
		    (struct rp_experiment_plan){ .probes = probes,
						 .least_probes = LEAST_SERVE_PROBES });
	else if (qp_goes_first)
		measure_with_qp(state, probes);
	else
		measure_with_qp1(state);
	use_working_path(state);
	if (state->serve && state->serve->is_silent)
		explain_lasting_silence(state, RP_BY_SERVE);
	if (!qp_goes_first && state->qp == RP_QP_WORKS && rp_found_no_loss(state->evidence))
		run_and_close(state, RP_BY_QP,
			      (struct rp_experiment_plan){ .probes = QP_CHECK_PROBES,
							   .least_probes = LEAST_CHECK_PROBES });
	if (!state->serve)
		measure_with_echoes(state);
	use_working_path(state);
	rp_withdraw_own_outages(state->evidence);
	judge_ended_qp(state->evidence);
	report_steps(state);
}
