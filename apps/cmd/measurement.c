#include "cmd/measurement.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/stop.h"
#include "cmd/progress.h"
#include "render/columns.h"
#include "render/json.h"
#include "render/perftest_layout.h"
#include "render/plot_file.h"

#define DEFAULT_TIMEOUT_NS (100 * RP_MS)
#define LISTED_SAMPLES_MAX 100000000

/* Only --loopback warms up unasked: no peer counts what it sends. */
#define LOOPBACK_WARMUP	   2048
#define LOOPBACK_WARMUP_NS (20 * RP_MS)

double measurement_per_second(const struct options *opt, double rate, uint32_t bytes)
{
	const struct run_options *run = &opt->run;
	double bytes_per_unit = 1e9 / 8;

	if (run->rate_unit.value == RATE_MIB)
		bytes_per_unit = 0x1p20;
	if (run->rate_unit.value == RATE_PACKETS)
		return rate;
	return rate * bytes_per_unit / (double)rp_max(bytes, 1);
}

static uint32_t batch_of(const struct options *opt)
{
	uint64_t by_default = RP_BURST;

	if (options_raw(opt))
		by_default = rp_or(opt->qp.depth, RP_BURST);
	return (uint32_t)rp_min(rp_or(opt->run.batch, by_default), RP_BURST);
}

struct rp_plan measurement_plan(const struct measurement *m, uint32_t bytes)
{
	const struct options *opt = m->session.opt;
	const struct run_options *run = &opt->run;
	struct rp_plan plan = {
		.bytes = bytes,
		.count = options_iterations(opt),
		.duration_ns = RP_NEVER,
		.counted = true,
		.rate = measurement_per_second(opt, run->rate, bytes) / options_queues(opt),
		.burst = (uint32_t)rp_or(run->burst, rp_or(run->reply_every, 1)),
		.batch = batch_of(opt),
		.open_loop = run->open_loop,
		.both_ways = run->both_ways,
		.gap_ns = run->gap_us.value * RP_US,
		.timeout_ns = rp_or(run->timeout_ns, DEFAULT_TIMEOUT_NS),
		.reply_every = (uint32_t)rp_or(run->reply_every, 1),
	};

	if (run->duration_ns.set) {
		plan.count = RP_NEVER;
		plan.duration_ns = run->duration_ns.value - 2 * run->margin_ns.value;
	}
	return plan;
}

static struct rp_plan warmup_for(const struct options *opt, struct rp_plan plan)
{
	bool unasked = opt->port.loopback && !opt->port.injects && !opt->run.warmup.set;
	bool by_perftest_flag =
		opt->run.warms_up && !options_raw(opt) && options_verb(opt) != RP_VERB_SEND;

	plan.counted = false;
	plan.count = rp_or(opt->run.warmup, 0);
	if (by_perftest_flag && !opt->run.warmup.set)
		plan.count = options_depth(opt);
	plan.duration_ns = RP_NEVER;
	if (unasked && !plan.count && !plan.both_ways) {
		plan.count = LOOPBACK_WARMUP;
		plan.duration_ns = LOOPBACK_WARMUP_NS;
		plan.rate = 0;
		plan.gap_ns = 0;
	}
	return plan;
}

bool measurement_of_size(struct measurement *m, uint32_t bytes, phase_runner *run_phase)
{
	const struct options *opt = m->session.opt;
	struct rp_plan plan = measurement_plan(m, bytes), warmup = warmup_for(opt, plan),
		       margin = plan;
	struct rp_result result;
	bool go_on = true;

	if (opt->run.searches)
		return measurement_search(m, bytes, run_phase);
	margin.counted = false;
	margin.duration_ns = opt->run.duration_ns.set ? opt->run.margin_ns.value : 0;
	if (warmup.count)
		go_on = run_phase(m, &warmup, &result);
	if (go_on && margin.duration_ns)
		go_on = run_phase(m, &margin, &result);
	/* If it ends before the counted part, what was measured so far is all there is to show. */
	do {
		if (go_on && options_have_load(opt))
			go_on = measurement_beside_load(m, &plan, run_phase, &result);
		else if (go_on)
			go_on = run_phase(m, &plan, &result);
		measurement_show(m, &result);
	} while (go_on && opt->run.endless);
	if (go_on && margin.duration_ns)
		go_on = run_phase(m, &margin, &result);
	return go_on;
}

void measurement_drive(struct measurement *m, void (*loop)(struct rp_lane *),
		       const struct rp_plan *plan, struct rp_result *result)
{
	struct rp_histogram *rtt = &m->results.rtt;
	struct progress progress;

	/* An uncounted run must not overwrite the samples of a result. */
	if (!plan->counted && m->results.count)
		rtt = &m->uncounted_rtt;
	else if (plan->counted && options_have_load(m->session.opt) && !plan->load)
		rtt = &m->results.idle_rtt;
	m->lanes->rtt = rtt;
	m->lanes->held = &m->held;
	m->lanes->nic_timer = measurement_nic_timer(m, plan);
	rp_histogram_clear(rtt);
	rp_histogram_clear(&m->held);
	progress_start(&progress, m, plan);
	rp_lanes_run(m->lanes, loop, plan, result);
	progress_stop(&progress);
	result->rtt_ns = rp_histogram_summary(rtt);
	result->held_ns = rp_histogram_summary(&m->held);
}

json_t *measurement_result_json(const struct measurement *m, const struct rp_result *result)
{
	json_t *object = json_result(result);

	m->kind->add_json(object, result);
	if (m->session.opt->run.searches)
		search_add_json(object, &m->results, result);
	if (options_have_load(m->session.opt))
		load_add_json(object, &m->results, result);
	return object;
}

static void show_json(struct measurement *m, const struct rp_result *result)
{
	json_t *object = measurement_result_json(m, result);

	if (m->session.opt->run.endless)
		json_stream_result(object);
	else
		json_array_append_new(json_object_get(m->session.outcome.document, "results"),
				      object);
}

void measurement_show(struct measurement *m, const struct rp_result *result)
{
	const struct options *opt = m->session.opt;

	if (opt->output.json)
		show_json(m, result);
	else
		m->view->row(&m->results, result);
	if (opt->output.json_file)
		perftest_write_json(&m->results, result, &m->session.outcome.late_error);
	if (result->uncounted)
		rp_report_note(&m->session.outcome.report, "margin",
			       "The run ended before its counted part. The figures for %u bytes "
			       "are those of the warm-up or of the first margin of -D.",
			       result->bytes);
	limits_check(m, result);
	measurement_count_clocks(m, result);
	measurement_compare(m, result);
	if (m->results.count < RESULTS_MAX)
		m->results.first[m->results.count] = *result;
	m->results.count++;
	rp_result_add(&m->results.total, result);
}

static void record_device(struct measurement *m)
{
	const struct local_end *local = &m->session.local;

	m->results.device_name = local->device.name;
	m->results.rdma_device_name = local->device.rdma.device;
	m->results.driver_name = local->device.profile->name;
	m->results.uses_sniffer = local_end_sniffs(local);
}

void measurement_announce(struct measurement *m)
{
	record_device(m);
	if (!options_raw(m->session.opt))
		m->results.path_mtu = m->session.connection.qp->pmtu;
	measurement_open_clocks(m);
	m->session.local.memory_locked = rp_port_lock_memory(&m->session.local.port);
	session_describe(&m->session);
	if (!m->session.opt->output.json && m->view->begin)
		m->view->begin(&m->results);
}

/* What can fail for want of memory or of a writable path should do so before the run. */
static enum status prepare_output(struct measurement *m)
{
	struct session *s = &m->session;
	const struct options *opt = s->opt;
	const char *plot = opt->output.plot;

	if (!rp_histogram_init(&m->results.rtt, RP_HISTOGRAM_FINE) ||
	    !rp_histogram_init(&m->uncounted_rtt, RP_HISTOGRAM_FINE) ||
	    !rp_histogram_init(&m->held, RP_HISTOGRAM_FINE))
		return outcome_fail(&s->outcome, "There is no memory for the results. Free some.");
	if ((opt->output.sorted || opt->output.unsorted) && !opt->run.duration_ns.set) {
		m->results.rtt.log_room = options_iterations(opt);
		if (m->results.rtt.log_room <= LISTED_SAMPLES_MAX)
			m->results.rtt.log =
				calloc(m->results.rtt.log_room, sizeof(*m->results.rtt.log));
		if (!m->results.rtt.log)
			return outcome_fail(&s->outcome,
					    "-H and -U keep every sample in memory, and -n %" PRIu64
					    " is too many. Use a smaller -n.",
					    m->results.rtt.log_room);
	}
	if (plot) {
		m->plot = plot_file_create(plot, &s->outcome.err);
		if (!m->plot)
			return STATUS_CANNOT_RUN;
	}
	if (opt->output.json_file && !perftest_check_json(opt, &s->outcome.err))
		return STATUS_CANNOT_RUN;
	return STATUS_OK;
}

static void finish_output(struct measurement *m)
{
	const struct options *opt = m->session.opt;
	struct outcome *outcome = &m->session.outcome;

	json_object_set_new(outcome->document, "settings", measurement_settings_json(m));
	measurement_end_comparison(m);
	if (m->results.count) {
		measurement_note_clocks(m);
		measurement_add_notes(m);
		if (!opt->output.json && m->view->end)
			m->view->end(&m->results);
	} else if (rp_stop_requested()) { /* what was not measured cannot pass */
		limits_check(m, &(struct rp_result){ .uncounted = true });
		if (!opt->output.json)
			thresholds_print(&m->results);
	}
	json_object_set_new(outcome->document, "thresholds", thresholds_json(&m->results));
	if (opt->command == BW && !options_raw(opt)) {
		json_object_set_new(outcome->document, "dcqcn",
				    json_boolean(options_use_dcqcn(opt)));
		json_object_set_new(outcome->document, "cnp_delay_ns",
				    json_times(&m->results.cnp_delay_ns, false));
	}
	if (m->plot) {
		record_device(m);
		plot_results(m->plot, &m->results);
		plot_file_close(m->plot, opt->output.plot, &outcome->late_error);
	}
}

static enum status final_status(const struct measurement *m, enum status status)
{
	const struct options *opt = m->session.opt;
	bool loss_is_a_fault = opt->command == LAT && !opt->limits.loss.set;

	if (status == STATUS_SEE_EVIDENCE && m->failed)
		return STATUS_FINDING;
	if (status)
		return status;
	if (m->failed ||
	    (loss_is_a_fault && (rp_result_lost(&m->results.total) || m->lost_when_idle)))
		return STATUS_FINDING;
	return STATUS_OK;
}

static void free_measurement(struct measurement *m)
{
	free(m->results.rtt.log);
	rp_histogram_free(&m->results.rtt);
	rp_histogram_free(&m->uncounted_rtt);
	rp_histogram_free(&m->held);
	rp_histogram_free(&m->results.idle_rtt);
	rp_list_free(&m->results.thresholds.any);
	comparison_free(&m->results.comparison);
	free(m->lanes);
}

static enum status measure(struct measurement *m)
{
	const struct options *opt = m->session.opt;

	m->lanes = rp_lanes_create(&m->session.connection.via);
	if (!m->lanes)
		return outcome_fail(&m->session.outcome,
				    "There is not enough memory for -q %u. Use a smaller -q.",
				    options_queues(opt));
	if (options_have_load(opt) && measurement_prepare_load(m))
		return STATUS_CANNOT_RUN;
	if (!options_raw(opt))
		return measure_roce(m);
	if (opt->address.serving)
		return measure_raw_server(m);
	return measure_raw_client(m);
}

enum status measurement_run(const struct kind *kind, const struct options *opt)
{
	static struct measurement m;
	const struct port_needs needs = { .low_latency = opt->command == LAT,
					  .nic_timestamps = opt->command == LAT &&
							    !opt->port.software_clock };
	struct session *s = &m.session;
	enum status status = session_begin(s, kind->command, opt, needs);
	json_t *document = json_incref(s->outcome.document); /* it must outlast the session */

	m.kind = kind;
	m.results.opt = opt;
	m.results.sweeps = opt->run.all_sizes;
	m.view = options_perftest_layout(opt) ? &perftest_view : kind->view;
	if (opt->run.searches)
		m.view = &search_view;
	json_object_set_new(s->outcome.document, "results", json_array());
	json_object_set_new(s->outcome.document, "thresholds", json_array());
	s->outcome.evidence.loss_is_a_result = opt->command == BW || opt->limits.loss.set;
	if (!status)
		status = measurement_load_baseline(&m);
	if (!status)
		status = prepare_output(&m);
	if (!status)
		status = session_open(s);
	if (!status)
		status = measure(&m);
	finish_output(&m);
	measurement_close_clocks(&m);
	status = session_end(s, final_status(&m, status));
	json_abandon_stream(document);
	json_decref(document);
	free_measurement(&m);
	return status;
}
