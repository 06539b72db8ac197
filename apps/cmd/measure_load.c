/* lat --load: the same probes when idle, and beside a background load. */
#include "base/stop.h"
#include "cmd/measurement.h"
#include "measure/nic_timer.h"

#define MESSAGE_BYTES	65536
#define STEADY_MESSAGES 10
#define SHORTFALL	0.9

enum status measurement_prepare_load(struct measurement *m)
{
	struct session *s = &m->session;
	const struct options *opt = s->opt;
	const struct rp_path *path = &s->connection.peer.path;
	unsigned int lanes = rp_lane_count(m->lanes);

	if (lanes < 2)
		return outcome_fail(
			&s->outcome,
			"--load needs a transmit queue of its own, and the %s driver has "
			"only one. Use another port, or '--driver af_packet'.",
			s->local.device.profile->name);
	if (opt->load.pcp.set && !path->tagged)
		return outcome_fail(&s->outcome, "--load-pcp needs a VLAN tag. Add --vlan, or use "
						 "--load-dscp.");
	if (!rp_histogram_init(&m->results.idle_rtt, RP_HISTOGRAM_FINE))
		return outcome_fail(&s->outcome, "There is no memory for the results. Free some.");
	m->lanes[lanes - 1].is_for_load = true;
	m->results.load_dscp = (uint8_t)rp_or(opt->load.dscp, path->dscp);
	if (!options_raw(opt))
		m->results.load_bytes = (uint32_t)rp_or(opt->load.size, MESSAGE_BYTES);
	return STATUS_OK;
}

static struct rp_plan load_plan(const struct measurement *m)
{
	const struct options *opt = m->session.opt;

	return (struct rp_plan){
		.bytes = m->results.load_bytes,
		.count = RP_NEVER,
		.duration_ns = RP_NEVER, /* it ends with the probes */
		.counted = true,
		.rate = measurement_per_second(opt, opt->load.rate, m->results.load_bytes),
		.burst = 1,
		.batch = RP_BURST,
		.keeps_spacing = true,
	};
}

static void note_shortfall(struct measurement *m, const struct rp_result *result, double rate)
{
	const struct rp_load_result *load = &result->load;
	double share = rp_ratio(load->sent, load->elapsed_ns) * 1e9 / rate;
	const char *cause = "This host or the path could not carry more.";

	if (rate * rp_ratio(load->elapsed_ns, RP_SECOND) < STEADY_MESSAGES) {
		rp_report_note(&m->session.outcome.report, "load-sparse",
			       "The load sends only once in %s, so most probes of %u bytes met an "
			       "idle path. Use a smaller --load-size, or a higher --load.",
			       rp_phrase_time((uint64_t)(1e9 / rate)).s, result->bytes);
		return;
	}
	if (share >= SHORTFALL || rp_stop_requested())
		return;
	if (load->rate_cuts)
		cause = "DCQCN slowed it down. Add --no-dcqcn to keep its rate.";
	rp_report_note(
		&m->session.outcome.report, "load-short",
		"Beside the probes of %u bytes, the load reached only %.0f%% of its rate. %s",
		result->bytes, 100 * share, cause);
}

/* Probes that stay fast beside a load that never arrives say nothing about a queue. */
static void check_arrival(struct measurement *m, const struct rp_result *result)
{
	const struct rp_load_result *load = &result->load;
	const char *what = "None of the load arrived";

	if (!load->sent || rp_stop_requested() || 2 * load->received.value >= load->sent)
		return;
	if (load->received.value) {
		rp_report_note(
			&m->session.outcome.report, "load-lost",
			"Only %.2g%% of the load arrived. If a policer dropped the rest, and not a "
			"full queue, the probes of %u bytes had little to wait behind.",
			100 * rp_ratio(load->received.value, load->sent), result->bytes);
		return;
	}
	if (!load->received.set)
		what = "Nothing came back in the load's class, so none of the load may have "
		       "arrived";
	m->failed = true;
	rp_report_note(&m->session.outcome.report, "load-lost",
		       "%s. The times for %u bytes may be those of an idle path. Run 'rdmapkt diag "
		       "--dscp %u' to find out why.",
		       what, result->bytes, m->results.load_dscp);
}

bool measurement_beside_load(struct measurement *m, const struct rp_plan *plan,
			     phase_runner *run_phase, struct rp_result *result)
{
	struct rp_evidence *evidence = &m->session.outcome.evidence;
	struct rp_plan loaded = *plan, load = load_plan(m);
	struct rp_result idle;
	bool go_on = run_phase(m, plan, &idle);

	m->lost_when_idle |= rp_result_lost(&idle) || idle.rc.resends;
	*result = (struct rp_result){ .bytes = plan->bytes, .roce = idle.roce };
	if (go_on) {
		loaded.load = &load;
		go_on = run_phase(m, &loaded, result);
		note_shortfall(m, result, load.rate);
		check_arrival(m, result);
	}
	result->idle =
		(struct rp_idle_result){ idle.sent, rp_result_lost(&idle), idle.rtt_ns, idle.nic };
	if (m->clocks.timer && m->clocks.timer->fault)
		result->idle.nic = (struct rp_nic_times){ 0 };
	/* What only our own load makes the path lose is no fault of the path. */
	evidence->loss_is_a_result = !m->lost_when_idle || m->session.opt->limits.loss.set;
	return go_on;
}
