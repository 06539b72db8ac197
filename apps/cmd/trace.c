#include "render/trace.h"
#include "cmd/session.h"
#include "cmd/tracing.h"
#include "host/roce_socket.h"
#include "render/json.h"
#include "render/plot_file.h"

static struct tracing tracing;
static FILE *plot;

static bool uses_frames(const struct session *s)
{
	const struct port_options *port = &s->opt->port;

	if (port->driver.value == RP_DRIVER_VERBS)
		return false;
	return port->vdev || port->driver.value != RP_DRIVER_AUTO || !s->local.device.netdev.index;
}

static enum status prepare_frames(struct session *s, struct rp_diag *diag)
{
	enum status status = session_open(s);

	if (!status)
		status = connection_approach(&s->connection);
	diag->via = &s->connection.via;
	return status;
}

static void choose_source_port(struct session *s)
{
	struct rp_path *path = &s->connection.peer.path;
	uint32_t flow_label = path->flow_label;

	if (!path->sport)
		path->sport = rp_roce_source_port(flow_label, rp_unused_qpns(1), RP_CM_QPN);
	rp_path_set_port(path, path->sport);
	if (!s->opt->address.label_follows_port)
		path->flow_label = flow_label;
}

static enum status check_source_port(struct session *s)
{
	const struct rp_path *path = &s->connection.peer.path;
	int failure = rp_roce_socket_try_port(path, s->local.verbs.netdev_index);

	if (!failure || !s->opt->address.sport.set)
		return STATUS_OK;
	return outcome_fail(&s->outcome,
			    "UDP source port %u cannot be used (%s). 'ss -uanp' shows who has it, "
			    "and a port below 1024 needs root.",
			    path->sport, strerror(-failure));
}

static enum status prepare_sockets(struct session *s, struct rp_diag *diag)
{
	enum status status = local_end_find_sockets(&s->local);
	struct rp_socket_end end;

	if (status)
		return status;
	connection_attach(&s->connection);
	choose_source_port(s);
	status = connection_choose_pmtu(&s->connection);
	if (!status)
		status = check_source_port(s);
	if (status)
		return status;
	end = (struct rp_socket_end){ .path = s->connection.peer.path,
				      .netdev_index = s->local.verbs.netdev_index,
				      .context = s->local.verbs.context,
				      .port = s->local.device.rdma };
	s->connection.qp->path = end.path;
	diag->netdev_index = end.netdev_index;
	diag->sockets = rp_socket_channel_open(&end, &s->outcome.err);
	return diag->sockets ? STATUS_OK : STATUS_CANNOT_RUN;
}

static enum status trace(struct session *s)
{
	const struct rp_evidence *evidence = &s->outcome.evidence;
	struct rp_diag diag = {
		.tracing = tracing_for_diag(&tracing),
		.context = s,
		.evidence = &s->outcome.evidence,
		.step_done = session_record_step,
	};
	enum status status = uses_frames(s) ? prepare_frames(s, &diag) : prepare_sockets(s, &diag);

	if (status)
		return status;
	diag.qp = *s->connection.qp;
	session_describe(s);
	rp_diag_trace(&diag);
	tracing_take_names(&tracing);
	if (evidence->experiments.send_error && !evidence->experiments.count)
		return outcome_fail(&s->outcome,
				    "This host's kernel refused to send the frames (%s). Check "
				    "that its firewall lets UDP port 4791 out.",
				    strerror(evidence->experiments.send_error));
	return STATUS_OK;
}

static void show_paths(struct outcome *outcome)
{
	const struct rp_trace *paths = &tracing.evidence.trace;

	if (outcome->opt->output.json)
		trace_add_json(outcome->document, paths);
	else
		trace_print(stdout, paths, &outcome->report);
	if (plot && !trace_plot_draw(plot, paths, &outcome->report))
		outcome->report.is_incomplete = true;
	if (plot)
		plot_file_close(plot, outcome->opt->output.plot, &outcome->late_error);
	plot = NULL;
}

static enum status create_plot(struct outcome *outcome)
{
	if (!outcome->opt->output.plot)
		return STATUS_OK;
	plot = plot_file_create(outcome->opt->output.plot, &outcome->err);
	return plot ? STATUS_OK : STATUS_CANNOT_RUN;
}

static enum status run(const struct options *opt)
{
	static struct session s;
	const struct port_needs needs = { .leaves_kernel_undisturbed = true };
	enum status status = session_begin(&s, &trace_command, opt, needs);

	s.qps = SESSION_NO_QP;
	s.outcome.gives_verdict = true;
	s.outcome.show_results = show_paths;
	tracing.evidence.is_the_command = true;
	tracing.evidence.wants_whole_map = true;
	tracing.evidence.is_of_one_flow = opt->address.sport.set;
	if (!status)
		status = tracing_begin(&tracing, &s.outcome);
	if (!status)
		status = create_plot(&s.outcome);
	if (!status)
		status = trace(&s);
	json_add_steps(s.outcome.document, &s.outcome.report);
	status = session_end(&s, status);
	if (plot)
		fclose(plot);
	tracing_end(&tracing);
	return status;
}

const struct command trace_command = {
	.name = "trace",
	.id = TRACE,
	.operands = "PEER",
	.summary = "Map the paths to a peer, and name the link that drops or changes RoCE",
	.examples = "  rdmapkt trace 192.0.2.2                     # with or without 'rdmapkt "
		    "serve' there\n"
		    "  rdmapkt trace --sport 49152 192.0.2.2       # one flow, such as that of a "
		    "stuck QP\n"
		    "  rdmapkt trace --dscp 26 --plot paths.svg 192.0.2.2\n",
	.statuses = "0 for ok; 1 for a finding; 2 if it could not run; 3 for undetermined.",
	.run = run,
};
