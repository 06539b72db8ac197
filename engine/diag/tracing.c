/* The tracer as a step, for the command trace and at the end of diag. */
#include "base/stop.h"
#include "diag/probers.h"
#include "port/clock.h"
#include "wire/path_probe.h"

#define END_NS	      (27 * RP_SECOND) /* from the start of the run */
#define IN_DIAG_NS    (16 * RP_SECOND)
#define WORTHWHILE_NS (1 * RP_SECOND)

struct rp_tracer *rp_diag_open_tracer(struct rp_diag_state *state)
{
	const struct rp_diag *diag = state->diag;
	struct rp_tracer_setup setup = {
		.channel = rp_diag_channel(state),
		.scope = &state->scope,
		.results = &state->port_results,
		.earlier_error = &state->evidence->heard.icmp_on_any_path,
		.flows = (uint16_t)state->ports,
		.pmtu = state->evidence->pmtu,
		.rtt_ns = state->evidence->qp1.rtt_ns,
		.evidence = diag->tracing.evidence,
		.found_router = diag->tracing.found_router,
		.context = diag->tracing.context,
	};

	if (!setup.channel)
		return NULL;
	if (state->serve) {
		setup.server_qpn = rp_serve_prober_qpn(state->serve);
		setup.working = state->serve->working;
		setup.rtt_ns = state->serve->rtt_ns;
		setup.pmtu = state->serve->largest_frame_bytes -
			     state->serve->smallest_frame_bytes + RP_PATH_PROBE_BYTES;
	}
	setup.working.is_marked = true;
	return rp_tracer_open(&setup);
}

static void find_faults(struct rp_diag_state *state, struct rp_report *report)
{
	state->stack->collect_evidence(state);
	state->diag->tracing.judge(state->evidence, report);
}

void rp_diag_finish_trace(struct rp_diag_state *state, struct rp_tracer *tracer)
{
	struct rp_report report = { 0 };

	find_faults(state, &report);
	rp_tracer_finish(tracer, &report, state->start_ns + END_NS);
	rp_report_free(&report);
	rp_tracer_close(tracer);
}

static bool has_fault_of_a_path(const struct rp_report *report)
{
	RP_EACH(finding, report->findings)
		if (rp_finding_depends_on_path(finding) && finding->cause != RP_CAUSE_OUTAGE)
			return true;
	return false;
}

void rp_diag_end_with_trace(struct rp_diag_state *state)
{
	struct rp_trace_evidence *trace = state->diag->tracing.evidence;
	uint64_t end_ns = rp_now() + IN_DIAG_NS;
	struct rp_report report = { 0 };
	struct rp_tracer *tracer = NULL;

	if (!trace)
		return;
	if (!trace->wants_whole_map)
		end_ns = rp_min(end_ns, state->start_ns + END_NS);
	if (rp_now() + WORTHWHILE_NS > end_ns)
		return;
	find_faults(state, &report);
	if (trace->wants_whole_map || has_fault_of_a_path(&report))
		tracer = rp_diag_open_tracer(state);
	if (tracer) {
		rp_tracer_finish(tracer, &report, end_ns);
		rp_tracer_close(tracer);
	}
	if (tracer && has_fault_of_a_path(&report))
		state->evidence->trace = trace;
	rp_report_free(&report);
}
