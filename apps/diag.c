#include <inttypes.h>

#include "probe/diag.h"
#include "session.h"
#include "text.h"

#define STOCK_SENDS 1000

static FILE *progress;

static const char *mark(bool passed)
{
	return passed ? "ok  " : "FAIL";
}

static void print_qp(const struct rp_qp_evidence *qp)
{
	if (qp->silent)
		text_line(progress, "QP", "FAIL  no answer to %u requests",
			  qp->asked - qp->answered);
	else if (qp->psn_mismatch)
		text_line(progress, "QP", "FAIL  answers, and expects PSN 0x%06x", qp->peer_psn);
	else if (qp->psn_doubtful)
		text_line(progress, "QP", "?     answers, and does not execute our request");
	else
		text_line(progress, "QP", "ok    answers in %.1f us, and expects our PSN",
			  rp_ratio(qp->rtt_ns, RP_US));
}

static void print_size(const struct rp_size_evidence *size)
{
	if (size->vanished_frame)
		text_line(progress, "Size", "FAIL  frames of %u bytes pass, frames of %u do not",
			  size->fitting_frame, size->vanished_frame);
	else if (size->tested)
		text_line(progress, "Size", "ok    the largest frame, of %u bytes, passes",
			  size->fitting_frame);
	else
		text_line(progress, "Size", "?     too much loss to tell");
}

static void print_operation(const struct rp_operation_evidence *op)
{
	static const char *const outcomes[] = {
		[RP_OPERATION_DONE] = "completed",
		[RP_OPERATION_TIMED_OUT] = "ran out of retries",
		[RP_OPERATION_REFUSED] = "drew a fatal NAK",
		[RP_OPERATION_NOT_READY] = "drew only RNR NAKs",
		[RP_OPERATION_BAD_LENGTH] = "drew a response of the wrong length",
	};

	text_line(progress, "Operation", "%s  a %s of %u bytes %s",
		  mark(op->outcome == RP_OPERATION_DONE), rp_verb_name(op->verb), op->bytes,
		  outcomes[op->outcome]);
}

static void print_step(enum rp_step step, const struct rp_evidence *ev)
{
	const struct rp_stream_evidence *stream = &ev->stream;

	/* A step that was cut short has no result of its own. */
	if (ev->operation.outcome != RP_OPERATION_NOT_RUN)
		print_operation(&ev->operation);
	else if (step == RP_STEP_QP || ev->qp.silent)
		print_qp(&ev->qp);
	else if (step == RP_STEP_SIZE)
		print_size(&ev->size);
	else
		text_line(progress, "Sustained",
			  "%s  %" PRIu64 " of %" PRIu64 " requests were answered",
			  mark(stream->unanswered < RP_LOSS_THRESHOLD),
			  stream->sent - stream->unanswered, stream->sent);
}

static void print_neighbour(const struct rp_neighbour_evidence *neighbour)
{
	if (neighbour->answered)
		text_line(progress, "Neighbour", "ok    %s is at %s", rp_gid_text(&neighbour->ip).s,
			  rp_mac_text(&neighbour->mac).s);
	else if (neighbour->asked)
		text_line(progress, "Neighbour",
			  "?     %s does not answer; going on with the known MAC",
			  rp_gid_text(&neighbour->ip).s);
}

static void climb(struct session *s)
{
	static struct rp_transfer transfer;
	const struct options *opt = s->opt;
	bool peer_counts = opt->qp.source == QP_PERFTEST && options_verb(opt) == RP_VERB_SEND;
	struct rp_diag diag = {
		.ep = &s->ep,
		.qp = *s->qp,
		.work = session_work(s, (uint32_t)rp_or(opt->run.size, 2 * s->qp->pmtu)),
		.sends = peer_counts ? rp_or(opt->run.iterations, STOCK_SENDS) : 0,
		.evidence = &s->evidence,
		.step_done = print_step,
	};

	progress = s->progress;
	session_describe(s);
	print_neighbour(&s->evidence.neighbour);
	rp_diag_run(&diag, &transfer);
	s->perftest_report.bytes = s->evidence.operation.bytes;
	s->perftest_report.iterations = s->evidence.operation.completed;
}

static enum status run(const struct options *opt)
{
	static struct session s;
	enum status status = session_begin(&s, &diag_command, opt);

	if (!status)
		status = session_open(&s);
	if (!status)
		status = session_connect(&s, (uint32_t)rp_or(opt->run.size, 2 * RP_PMTU_MAX));
	if (!status)
		climb(&s);
	return session_end(&s, status);
}

const struct command diag_command = {
	.name = "diag",
	.id = DIAG,
	.summary =
		"Vary one thing at a time, and say whether the wire, the MTU or the QP is at fault",
	.examples =
		"  rdmapkt diag --loopback --inject mtu=1500\n"
		"  rdmapkt diag -d v0 --peer perftest 192.0.2.2      # ib_write_bw runs there\n",
	.run = run,
};
