/* The options and the software that shape the figures of lat and bw, for a later --baseline. */
#include <sys/utsname.h>

#include "cmd/measurement.h"
#include "host/sysfs.h"
#include "render/json.h"

static json_t *count_if(bool applies, uint64_t value)
{
	return json_maybe((struct rp_maybe){ applies, value });
}

static json_t *real_if(bool applies, double value)
{
	return applies ? json_real(value) : json_null();
}

static json_t *text_or_null(const char *text)
{
	json_t *string = text && text[0] ? json_string(text) : NULL;

	return string ? string : json_null();
}

static void add_host(json_t *settings, const struct local_end *local)
{
	const struct rp_cores *named = &local->opt->port.cores;
	struct rp_phrase cores = { "" };
	struct utsname system = { 0 };
	char firmware[64] = "";

	uname(&system);
	if (local->device.rdma.device[0])
		rp_sysfs_read(firmware, sizeof(firmware), "/sys/class/infiniband/%s/fw_ver",
			      local->device.rdma.device);
	for (unsigned int i = 0; i < named->count; i++)
		rp_phrase_add(&cores, "%u", named->ids[i]);
	json_object_set_new(settings, "kernel", text_or_null(system.release));
	json_object_set_new(settings, "firmware", text_or_null(firmware));
	json_object_set_new(settings, "cores", text_or_null(cores.s));
	json_object_set_new(settings, "software_clock",
			    json_boolean(local->opt->port.software_clock));
	json_object_set_new(settings, "rx_depth", json_maybe(local->opt->port.rx_depth));
}

static void add_kind(json_t *settings, const struct options *opt)
{
	static const char *const operations[] = {
		[OP_RAW] = "raw",   [OP_WRITE] = "write",   [OP_SEND] = "send",
		[OP_READ] = "read", [OP_ATOMIC] = "atomic",
	};
	static const char *const sources[] = {
		[QP_LOOPBACK] = "loopback", [QP_CM] = "cm",	      [QP_PERFTEST] = "perftest",
		[QP_BY_HAND] = "by-hand",   [QP_MADE_UP] = "made-up",
	};
	const char *source = options_raw(opt) ? NULL : sources[opt->qp.source];

	json_object_set_new(settings, "role",
			    json_string(opt->address.serving ? "server" : "client"));
	json_object_set_new(settings, "op", json_string(operations[opt->run.op.value]));
	json_object_set_new(settings, "peer_qp", text_or_null(source));
	json_object_set_new(settings, "both_ways", json_boolean(opt->run.both_ways));
	json_object_set_new(settings, "open_loop", json_boolean(opt->run.open_loop));
	json_object_set_new(settings, "dcqcn", json_boolean(options_use_dcqcn(opt)));
	json_object_set_new(settings, "search_loss_percent",
			    real_if(opt->run.searches, 100 * opt->limits.loss.value));
	json_object_set_new(settings, "injects", json_boolean(opt->port.injects));
	json_object_set_new(settings, "captures", json_boolean(opt->output.pcap));
}

static void add_length(json_t *settings, const struct options *opt)
{
	const struct run_options *run = &opt->run;
	bool is_timed = run->duration_ns.set;

	json_object_set_new(settings, "count", count_if(!is_timed, options_iterations(opt)));
	json_object_set_new(settings, "seconds",
			    real_if(is_timed, rp_ratio(run->duration_ns.value, RP_SECOND)));
	json_object_set_new(
		settings, "margin_seconds",
		real_if(run->margin_ns.value, rp_ratio(run->margin_ns.value, RP_SECOND)));
	json_object_set_new(settings, "warmup", json_maybe(run->warmup));
	json_object_set_new(settings, "endless", json_boolean(run->endless));
}

static void add_pace(json_t *settings, const struct measurement *m)
{
	static const char *const units[] = {
		[RATE_GBITS] = "Gb/s",
		[RATE_MIB] = "MiB/s",
		[RATE_PACKETS] = "pps",
	};
	const struct options *opt = m->session.opt;
	const struct run_options *run = &opt->run;
	const struct rp_plan plan = measurement_plan(m, 0);
	bool has_a_rate = run->rate > 0 || options_have_load(opt);

	json_object_set_new(settings, "queues", json_count(options_queues(opt)));
	json_object_set_new(settings, "rate_limit", real_if(run->rate > 0, run->rate));
	json_object_set_new(settings, "rate_units",
			    text_or_null(has_a_rate ? units[run->rate_unit.value] : NULL));
	json_object_set_new(settings, "gap_us", count_if(run->gap_us.value, run->gap_us.value));
	json_object_set_new(settings, "burst", json_count(plan.burst));
	json_object_set_new(settings, "reply_every",
			    count_if(plan.reply_every > 1, plan.reply_every));
	json_object_set_new(settings, "batch", count_if(opt->command == BW, plan.batch));
	json_object_set_new(settings, "timeout_ns", json_maybe(run->timeout_ns));
}

static void add_qp(json_t *settings, const struct options *opt)
{
	bool has_depth = opt->command == BW && !options_raw(opt);

	json_object_set_new(settings, "depth",
			    count_if(has_depth || opt->qp.depth.set, options_depth(opt)));
	json_object_set_new(settings, "window", json_maybe(opt->qp.window));
	json_object_set_new(settings, "reads", json_maybe(opt->qp.reads));
	json_object_set_new(settings, "qp_timeout", json_maybe(opt->qp.timeout_code));
}

static void add_headers(json_t *settings, const struct measurement *m)
{
	const struct options *opt = m->session.opt;
	const struct rp_path *path = &m->session.connection.peer.path;

	json_object_set_new(settings, "pcp", count_if(path->tagged, path->pcp));
	json_object_set_new(settings, "ecn", json_maybe(opt->address.ecn));
	json_object_set_new(settings, "sport", json_maybe(opt->address.sport));
	json_object_set_new(settings, "flow_label", json_maybe(opt->address.flow_label));
	json_object_set_new(settings, "flows", json_maybe(opt->flow.flows));
}

static void add_load(json_t *settings, const struct results *all)
{
	const struct load_options *load = &all->opt->load;
	bool has_load = options_have_load(all->opt);

	json_object_set_new(settings, "load", real_if(has_load, load->rate));
	json_object_set_new(settings, "load_bytes", count_if(has_load, all->load_bytes));
	json_object_set_new(settings, "load_dscp", count_if(has_load, all->load_dscp));
	json_object_set_new(settings, "load_pcp", json_maybe(load->pcp));
}

json_t *measurement_settings_json(const struct measurement *m)
{
	json_t *settings = json_object();

	add_kind(settings, m->session.opt);
	add_length(settings, m->session.opt);
	add_pace(settings, m);
	add_qp(settings, m->session.opt);
	add_headers(settings, m);
	add_load(settings, &m->results);
	add_host(settings, &m->session.local);
	return settings;
}
