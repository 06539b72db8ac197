#include "measurement.h"

#include <inttypes.h>

#include "json.h"
#include "text.h"

#define DEFAULT_TIMEOUT_NS (100 * RP_MS)

/* Only --loopback warms up unasked: the first pass over its rings is all page faults. */
#define LOOPBACK_WARMUP	   2048
#define LOOPBACK_WARMUP_NS (200 * RP_MS)

uint64_t measurement_iterations(const struct options *opt)
{
	bool writes = opt->command == BW && opt->run.op.value == OP_WRITE;

	return rp_or(opt->run.iterations, writes ? 5000 : 1000);
}

static double per_second(const struct run_options *run, uint32_t bytes)
{
	if (run->rate_unit.value == RATE_PACKETS)
		return run->rate;
	return run->rate * (run->rate_unit.value == RATE_MIB ? 0x1p20 : 1e9 / 8) /
	       (double)rp_max(bytes, 1);
}

void measurement_show(struct measurement *m, const struct rp_result *result)
{
	struct rp_result *total = &m->total;
	json_t *object = json_result(result);

	m->presentation->add_json(object, result);
	json_array_append_new(json_object_get(m->session.document, "results"), object);
	if (!m->session.opt->output.json) {
		if (!m->result_count)
			m->presentation->print_heading();
		m->presentation->print_row(result);
	}
	m->result_count++;
	total->sent += result->sent;
	total->received = rp_some(total->received.value + rp_or(result->received, result->sent));
	rp_rc_counters_add(&total->rc, &result->rc);
	total->tallied |= result->tallied;
	total->lost_forward += result->lost_forward;
	total->lost_reverse += result->lost_reverse;
	total->late += result->late;
	total->duplicated += result->duplicated;
	total->reordered += result->reordered;
	total->peer_rx_dropped += result->peer_rx_dropped;
}

bool measurement_of_size(struct measurement *m, uint32_t bytes, phase_runner *run_phase)
{
	const struct run_options *run = &m->session.opt->run;
	const struct port_options *port = &m->session.opt->port;
	uint64_t margin_ns = run->duration_ns.set ? run->margin_ns.value : 0;
	struct rp_plan plan = {
		.bytes = bytes,
		.rate = per_second(run, bytes),
		.burst = (uint32_t)rp_or(run->burst, 1),
		.timeout_ns = rp_or(run->timeout_ns, DEFAULT_TIMEOUT_NS),
	};
	struct rp_plan warmup = plan, margin = plan;
	struct rp_result result;
	bool go_on = true;

	warmup.count = rp_or(run->warmup, port->loopback && !port->injects ? LOOPBACK_WARMUP : 0);
	warmup.duration_ns = run->warmup.set ? RP_NEVER : LOOPBACK_WARMUP_NS;
	warmup.rate = run->warmup.set ? plan.rate : 0;
	margin.count = RP_NEVER;
	margin.duration_ns = margin_ns;
	plan.counted = true;
	plan.count = run->duration_ns.set ? RP_NEVER : measurement_iterations(m->session.opt);
	plan.duration_ns = run->duration_ns.set ? run->duration_ns.value - 2 * margin_ns : RP_NEVER;

	if (warmup.count)
		go_on = run_phase(m, &warmup, &result);
	if (go_on && margin_ns)
		go_on = run_phase(m, &margin, &result);
	/* If it ends before the counted part, what was measured so far is all there is to show. */
	if (go_on)
		go_on = run_phase(m, &plan, &result);
	measurement_show(m, &result);
	if (go_on && margin_ns)
		go_on = run_phase(m, &margin, &result);
	return go_on;
}

static void print_totals(const struct measurement *m)
{
	const struct rp_result *total = &m->total;
	const struct rp_rc_counters *rc = &total->rc;

	if (!options_raw(m->session.opt)) {
		putchar('\n');
		text_line(stdout, "Packets",
			  "%" PRIu64 " sent, %" PRIu64 " of them resends; %" PRIu64 " timeouts",
			  rc->packets, rc->resends, rc->timeouts);
		text_answers(stdout, "Answers", rc->answers, rc->cnps);
		if (rc->read_responses)
			text_line(stdout, "Responses",
				  "%" PRIu64 " READ responses, with %" PRIu64 " gaps",
				  rc->read_responses, rc->read_gaps);
	} else if (total->tallied) {
		putchar('\n');
		text_line(stdout, "Frames",
			  "%" PRIu64 " lost on the way there and %" PRIu64 " on the way "
			  "back, %" PRIu64 " late, %" PRIu64 " duplicated, %" PRIu64 " reordered",
			  total->lost_forward, total->lost_reverse, total->late, total->duplicated,
			  total->reordered);
	}
}

enum status measurement_run(const struct command *command, const struct options *opt,
			    const struct presentation *presentation)
{
	static struct measurement m;
	struct session *s = &m.session;
	enum status status = session_begin(s, command, opt);

	m.presentation = presentation;
	json_object_set_new(s->document, "results", json_array());
	s->evidence.loss_is_a_result = opt->command == BW;
	if (!status)
		status = session_open(s);
	if (!status)
		status = !options_raw(opt)	? measure_roce(&m)
			 : opt->address.serving ? measure_raw_server(&m)
						: measure_raw_client(&m);
	if (m.result_count && !opt->output.json)
		print_totals(&m);
	if (!status && opt->command == LAT && rp_result_lost(&m.total))
		status = STATUS_FINDING;
	return session_end(s, status);
}
