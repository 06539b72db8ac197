/* lat and bw with RoCE operations. */
#include "base/stop.h"
#include "measure/blast.h"
#include "measure/rc.h"
#include "measurement.h"
#include "probe/diag.h"

#define LAT_BYTES 2 /* perftest's defaults */
#define BW_BYTES  65536

static struct rp_transfer transfer;

static void keep_for_perftest(struct session *s, const struct rp_result *result)
{
	s->perftest_report = (struct rp_perftest_report){
		.bytes = result->bytes,
		.iterations = rp_or(result->received, result->sent),
		.mib_per_second =
			rp_ratio(result->payload_bytes, result->elapsed_ns) * 1e9 / 0x1p20,
		.mpps = rp_ratio(rp_or(result->received, result->sent), result->elapsed_ns) * 1e3,
	};
}

/* "Retry counter exceeded" is where other tools stop. */
static void explain(struct session *s)
{
	struct rp_diag diag = {
		.ep = &s->ep,
		.qp = s->qp,
		.work = transfer.requester.work,
		.evidence = &s->evidence,
	};

	fprintf(s->progress, "The peer stopped acknowledging; finding out why.\n\n");
	if (!s->evidence.neighbour.asked && !s->opt->port.loopback)
		rp_address_remote(&s->ep, &s->opt->address, true, &s->origins, &s->evidence);
	rp_diag_explain(&diag, &transfer.requester);
}

static bool run_phase(struct measurement *m, const struct rp_plan *plan, struct rp_result *result)
{
	struct session *s = &m->session;
	struct rp_work work = session_work(s, plan->bytes);
	const struct rp_requester *rq = &transfer.requester;
	bool unanswered;

	rp_transfer_init(&transfer, &s->ep, &s->qp, &work);
	if (s->opt->command == LAT)
		rp_measure_rc_lat(&transfer, plan, &m->rtt, result);
	else if (s->opt->run.open_loop)
		rp_measure_open_loop(&transfer, plan, result);
	else
		rp_measure_rc_bw(&transfer, plan, result);
	rp_transfer_finish(&transfer, &s->qp, &s->evidence.operation);
	if (s->opt->qp.source == QP_MADE_UP)
		s->qp.psn = rp_psn_add(rq->qp.psn, rq->high);
	if (plan->counted)
		keep_for_perftest(s, result);
	if (rp_stop_requested() || s->ep.queue->stalled)
		return false;
	unanswered = s->opt->run.open_loop && s->opt->qp.source != QP_MADE_UP && !rq->acked &&
		     !rq->counters.answers[RP_NAK_SEQUENCE] && rq->status == RP_RC_OK;
	if (rq->status == RP_RC_RETRY_EXCEEDED || unanswered)
		explain(s);
	return rq->status == RP_RC_OK && !unanswered;
}

enum status measure_roce(struct measurement *m)
{
	struct session *s = &m->session;
	const struct options *opt = s->opt;
	uint32_t bytes = (uint32_t)rp_or(opt->run.size, opt->command == LAT ? LAT_BYTES : BW_BYTES);
	enum status status;

	if (opt->run.open_loop && opt->run.rate == 0 && rp_device_is_physical(&s->device) &&
	    !opt->force)
		return session_fail(
			s,
			"--open-loop ignores congestion control and can pause the fabric "
			"behind %s; add --rate_limit, or --force",
			s->device.name);
	status = session_connect(s, bytes);
	if (status)
		return status;
	session_describe(s);
	measurement_of_size(m, bytes, run_phase);
	return STATUS_OK;
}
