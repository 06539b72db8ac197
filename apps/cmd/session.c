#include "cmd/session.h"

#include <stdlib.h>

#include "render/text.h"
#include "verdict/judge.h"
#include "verdict/steps.h"

enum status session_begin(struct session *s, const struct command *command,
			  const struct options *opt, struct port_needs needs)
{
	enum status status;

	s->opt = opt;
	outcome_begin(&s->outcome, command, opt);
	status = local_end_begin(&s->local, &s->outcome, needs);
	if (connection_begin(&s->connection, &s->local))
		return STATUS_CANNOT_RUN;
	return status;
}

enum status session_open(struct session *s)
{
	enum status status = local_end_open(&s->local);

	connection_attach(&s->connection);
	return status;
}

enum status session_open_or_fall_back(struct session *s)
{
	enum status status = local_end_open_or_fall_back(&s->local);

	connection_attach(&s->connection);
	return status;
}

void session_record_step(void *context, enum rp_step step)
{
	struct session *s = context;
	struct rp_step_result result = rp_judge_step(step, &s->outcome.evidence);

	rp_report_add_step(&s->outcome.report, &result);
	text_step(s->outcome.progress, &result);
}

static bool has_failed(struct session *s)
{
	struct rp_evidence *evidence = &s->outcome.evidence;
	struct rp_report report = { 0 };
	bool has_findings;

	if (evidence->operation.outcome == RP_OPERATION_TIMED_OUT)
		return true;
	if (s->connection.via.iface)
		rp_peer_collect_evidence(&s->connection.peer, evidence);
	rp_judge(evidence, &report);
	has_findings = report.findings.count > 0;
	rp_report_free(&report);
	return has_findings;
}

/* A measurement that has worked stands, whoever else has the peer's address. */
static void check_for_duplicate(struct session *s)
{
	const struct rp_peer *peer = &s->connection.peer;
	bool failed;

	if (s->judges_own_peers || s->opt->address.serving || s->outcome.err.text[0])
		return;
	failed = has_failed(s);
	if (!failed && !s->outcome.gives_verdict)
		return;
	local_end_seek_duplicate(&s->local, peer, failed);
	local_end_await_duplicates(&s->local);
	s->outcome.evidence.duplicate = local_end_duplicate(&s->local, peer);
}

enum status session_end(struct session *s, enum status status)
{
	connection_close(&s->connection);
	if (!s->judges_own_peers && !s->opt->address.serving)
		local_end_check_own_address(&s->local, &s->opt->address.dgid, &s->outcome.evidence);
	check_for_duplicate(s);
	status = local_end_close(&s->local, &s->connection.via, status);
	free(s->connection.qp);
	return outcome_finish(&s->outcome, status);
}
