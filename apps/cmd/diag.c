#include "diag/diag.h"
#include "cmd/bundle.h"
#include "cmd/session.h"
#include "cmd/tracing.h"
#include "render/json.h"

#define PERFTEST_SENDS 1000

static struct tracing tracing;
static struct bundle bundle;

static struct rp_peer_snapshot *wanted_snapshot(const struct options *opt)
{
	if (opt->output.bundle && !opt->port.loopback)
		return &bundle.peer;
	return NULL;
}

static void record_host_step(struct session *s)
{
	if (s->outcome.evidence.here.host)
		session_record_step(s, RP_STEP_HOST);
}

/* Two packets by default, but nothing if the peer has announced no memory. */
static uint32_t message_bytes(const struct session *s)
{
	if (s->opt->run.size.set)
		return (uint32_t)s->opt->run.size.value;
	if (connection_lacks_memory(&s->connection))
		return 0;
	return 2 * s->connection.qp->pmtu;
}

/* The most that it can be, before the path MTU is known. */
static uint32_t most_bytes(const struct options *opt)
{
	return (uint32_t)rp_or(opt->run.size, 2 * RP_PMTU_MAX);
}

static uint64_t sends_awaited(const struct options *opt)
{
	bool counted = opt->qp.source == QP_PERFTEST && options_verb(opt) == RP_VERB_SEND;

	if (counted)
		return rp_or(opt->run.iterations, PERFTEST_SENDS);
	return 0;
}

static bool use_connection(struct session *s, struct rp_diag *diag)
{
	if (connection_check_memory(&s->connection, message_bytes(s)))
		return false;
	session_record_setup(s);
	diag->qp = *s->connection.qp;
	diag->work = connection_work(&s->connection, message_bytes(s));
	return true;
}

static bool connect_by_cm(struct rp_diag *diag)
{
	struct session *s = diag->context;

	rp_cm_client_close(&s->connection.cm, diag->evidence); /* an earlier try */
	if (connection_ask_cm(&s->connection, most_bytes(s->opt)))
		return false;
	return use_connection(s, diag);
}

/* What frames and verbs have in common. */
static struct rp_diag plan_diag(struct session *s)
{
	return (struct rp_diag){
		.sends = sends_awaited(s->opt),
		.context = s,
		.tracing = tracing_for_diag(&tracing),
		.peer_snapshot = wanted_snapshot(s->opt),
		.evidence = &s->outcome.evidence,
		.step_done = session_record_step,
	};
}

static enum status diagnose_with_frames(struct session *s)
{
	struct rp_diag diag = plan_diag(s);
	enum status status;

	diag.via = &s->connection.via;
	if (s->opt->qp.source == QP_CM)
		diag.connect = connect_by_cm;
	local_end_survey(&s->local);
	if (diag.connect)
		status = connection_approach(&s->connection);
	else
		status = connection_open(&s->connection, most_bytes(s->opt));
	if (status)
		return status;
	diag.sends_trailers = s->opt->trailers && rp_gid_equal(&s->connection.peer.next_hop_ip,
							       &s->connection.peer.path.dgid);
	diag.qp = *s->connection.qp;
	diag.work = connection_work(&s->connection, message_bytes(s));
	session_describe(s);
	record_host_step(s);
	rp_iface_collect_evidence(&s->connection.via, &s->outcome.evidence);
	if (s->outcome.evidence.neighbour.asked)
		session_record_step(s, RP_STEP_NEIGHBOUR);
	rp_diag_run(&diag);
	return STATUS_OK;
}

static bool connect_by_verbs(struct rp_diag *diag)
{
	struct session *s = diag->context;

	s->connection.peer.path = diag->qp.path;
	if (connection_open_verbs(&s->connection))
		return false;
	return use_connection(s, diag);
}

static enum status diagnose_through_verbs(struct session *s)
{
	struct rp_diag diag = plan_diag(s);
	enum status status = connection_prepare_verbs(&s->connection, most_bytes(s->opt));

	if (status)
		return status;
	diag.verbs = &s->local.verbs;
	diag.connect = connect_by_verbs;
	diag.connects_without_cm = s->opt->qp.source != QP_CM;
	if (s->opt->qp.timeout_code.set)
		diag.least_patience_ns = rp_timeout_ns(connection_timeout_code(&s->connection));
	diag.qp = *s->connection.qp;
	session_describe(s);
	record_host_step(s);
	rp_diag_run(&diag);
	return STATUS_OK;
}

static void save_bundle(struct outcome *outcome)
{
	(void)outcome;
	bundle_save(&bundle);
}

static enum status begin_bundle(struct session *s)
{
	tracing.evidence.wants_whole_map = true;
	s->outcome.save_results = save_bundle;
	return bundle_begin(&bundle, s, &tracing.evidence.trace);
}

static enum status run(const struct options *opt)
{
	static struct session s;
	const struct port_needs needs = { .leaves_kernel_undisturbed = true };
	enum status status = session_begin(&s, &diag_command, opt, needs);

	s.outcome.gives_verdict = true;
	s.connection.params.verifies_mac = true;
	s.outcome.evidence.cm.optional = !opt->qp.cm_port.set;
	if (opt->output.bundle && !s.outcome.err.text[0] && begin_bundle(&s))
		status = STATUS_CANNOT_RUN;
	if (!status)
		status = tracing_begin(&tracing, &s.outcome);
	if (!status)
		status = session_open_or_fall_back(&s);
	if (!status && s.local.by_verbs)
		status = diagnose_through_verbs(&s);
	else if (!status)
		status = diagnose_with_frames(&s);
	s.connection.perftest_report.bytes = s.outcome.evidence.operation.bytes;
	s.connection.perftest_report.iterations = s.outcome.evidence.operation.completed;
	json_add_steps(s.outcome.document, &s.outcome.report);
	tracing_take_names(&tracing);
	if (bundle.session)
		bundle_take_counters(&bundle);
	status = session_end(&s, status);
	bundle_free(&bundle);
	tracing_end(&tracing);
	return status;
}

const struct command diag_command = {
	.name = "diag",
	.id = DIAG,
	.summary = "Test every path, and say whether the wire, the MTU or the QP is at fault",
	.examples = "  rdmapkt diag --loopback --inject mtu=1500\n"
		    "  rdmapkt diag 192.0.2.2                      # with or without 'rdmapkt "
		    "serve' there\n"
		    "  rdmapkt diag --peer perftest 192.0.2.2      # ib_write_bw runs there\n"
		    "  rdmapkt diag --driver verbs 192.0.2.2       # through this host's RDMA "
		    "stack; no root\n"
		    "  rdmapkt diag --bundle case.tar.gz 192.0.2.2 # one file for the vendor\n",
	.statuses = "0 for ok; 1 for a finding; 2 if it could not run; 3 for undetermined.",
	.run = run,
};
