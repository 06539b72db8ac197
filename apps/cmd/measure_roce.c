/* lat and bw with RoCE operations. */
#include <stdlib.h>

#include "base/stop.h"
#include "cmd/measurement.h"
#include "diag/diag.h"

/* perftest's defaults, and its range for -a. */
#define LAT_BYTES  2
#define BW_BYTES   65536
#define SWEEP_FROM 2
#define SWEEP_TO   (8u << 20)

#define SEARCH_FROM 64

/* perftest's server walks through a page with small messages, and takes twice that to be safe. */
#define MEMORY_MIN_BYTES (2 * 65536)

static void keep_for_perftest(struct session *s, const struct rp_result *result)
{
	uint64_t messages = rp_or(result->received, result->sent);

	s->connection.perftest_report = (struct rp_perftest_report){
		.bytes = result->bytes,
		.iterations = messages,
		.peak_mib_per_second =
			rp_series_peak(result->series, result->elapsed_ns) * result->bytes / 0x1p20,
		.mib_per_second = rp_result_per_second(result, messages) * result->bytes / 0x1p20,
		.mpps = rp_result_per_second(result, messages) / 1e6,
	};
}

/* Runs diag's steps on the QP that had the trouble, to find its cause. */
static void explain(struct session *s, const struct rp_qp *qp, const struct rp_requester *troubled,
		    const char *trouble)
{
	struct rp_diag diag = { .via = &s->connection.via,
				.qp = *qp,
				.work = troubled->work,
				.evidence = &s->outcome.evidence };

	diag.work.least_rate = 0;
	fprintf(s->outcome.progress, "%s. Looking for the cause.\n\n", trouble);
	s->connection.peer.path.sport = qp->path.sport;
	s->connection.peer.path.dscp = qp->path.dscp;
	s->connection.peer.path.pcp = qp->path.pcp;
	if (qp != s->connection.qp) /* the key on record is the first QP's */
		s->outcome.evidence.operation.announced_rkey.set =
			s->outcome.evidence.operation.announced_addr.set = false;
	if (!s->opt->port.loopback)
		rp_next_hop_verify(&s->connection.via, &s->outcome.evidence);
	rp_diag_explain(&diag, troubled);
}

static bool can_send(const struct session *s)
{
	return !rp_stop_requested() && !s->connection.via.queue->stalled;
}

static bool has_failed(const struct session *s, const struct rp_requester *rq)
{
	bool unanswered =
		s->opt->run.open_loop && s->opt->qp.source != QP_MADE_UP && rq->acked < rq->high;

	return rq->status != RP_RC_OK || unanswered;
}

/*
 * Returns false if a QP has failed. The evidence is then about that one. What a trial or a
 * background load has only had to resend is no evidence of a fault.
 */
static bool finish_transfers(struct session *s, const struct rp_plan *plan,
			     const struct rp_qp_set *qps)
{
	const struct rp_requester *rq;
	unsigned int failed = 0;
	bool peer_is_silent;

	while (failed + 1 < qps->count && !has_failed(s, &qps->transfers[failed].requester))
		failed++;
	for (unsigned int n = 1; n <= qps->count; n++) {
		unsigned int i = (failed + n) % qps->count;
		struct rp_operation_evidence unused = { 0 },
					     *evidence = &s->outcome.evidence.operation;

		rq = &qps->transfers[i].requester;
		if ((plan->is_trial || i >= options_queues(s->opt)) && !has_failed(s, rq))
			evidence = &unused;
		rp_transfer_finish(&qps->transfers[i], &s->connection.qp[i], evidence);
		if (s->opt->qp.source == QP_MADE_UP)
			s->connection.qp[i].psn = rp_psn_add(rq->qp.psn, rq->high);
	}
	rq = &qps->transfers[failed].requester;
	if (!has_failed(s, rq))
		return true;
	s->outcome.evidence.qp.qpn = rq->qp.remote_qpn;
	peer_is_silent = rq->status == RP_RC_RETRY_EXCEEDED || rq->status == RP_RC_OK;
	if (peer_is_silent && can_send(s))
		explain(s, &s->connection.qp[failed], rq, "The peer stopped acknowledging");
	return false;
}

/* The margin of -D is there to let the rate settle, so DCQCN goes on from where it was. */
static void restart_transfer(struct measurement *m, unsigned int i, const struct rp_work *work)
{
	struct rp_transfer *transfer = &m->lanes->qps.transfers[i];
	struct rp_dcqcn earlier = transfer->requester.dcqcn;

	rp_transfer_init(transfer, m->lanes[i % rp_lane_count(m->lanes)].via,
			 &m->session.connection.qp[i], work);
	if (rp_dcqcn_has_limit(&earlier))
		transfer->requester.dcqcn = earlier;
}

static uint32_t largest_message(const struct measurement *m)
{
	return (uint32_t)rp_max(m->results.sizes[m->results.size_count - 1], m->results.load_bytes);
}

/* 'serve' says whether it has dropped frames or been busy, but only when the connection ends. */
static bool ask_peer_about_trial(struct measurement *m, struct rp_result *result)
{
	struct session *s = &m->session;
	struct rp_evidence *evidence = &s->outcome.evidence;
	struct rp_arrivals *arrivals = &evidence->cm.arrivals;

	if (s->opt->qp.source != QP_CM || !evidence->cm.by_rdmapkt)
		return true;
	if (connection_renew(&s->connection, largest_message(m)))
		return false;
	result->peer_rx_dropped = arrivals->rx_dropped;
	result->peer_busy_ns = arrivals->busy_ms * RP_MS;
	arrivals->rx_dropped = 0;
	arrivals->busy_ms = 0;
	return true;
}

static bool run_phase(struct measurement *m, const struct rp_plan *plan, struct rp_result *result)
{
	struct session *s = &m->session;
	struct rp_work work = connection_work(&s->connection, plan->bytes);
	const struct rp_qp_set *qps = &m->lanes->qps;

	if (options_have_load(s->opt)) {
		struct rp_work load = connection_work(&s->connection, m->results.load_bytes);

		restart_transfer(m, qps->count - 1, &load);
		work.least_rate = 0;
	}
	for (unsigned int i = 0; i < options_queues(s->opt); i++)
		restart_transfer(m, i, &work);
	if (s->opt->command == LAT)
		measurement_drive(m, rp_loop_rc_lat, plan, result);
	else if (plan->open_loop)
		measurement_drive(m, rp_loop_open, plan, result);
	else
		measurement_drive(m, rp_loop_rc_bw, plan, result);
	if (plan->counted)
		keep_for_perftest(s, result);
	if (!finish_transfers(s, plan, qps))
		return false;
	if (plan->is_trial && can_send(s) && !ask_peer_about_trial(m, result))
		return false;
	return can_send(s);
}

/* The set is never freed, since perftest's server may send until the session has ended. */
static enum status create_qp_set(struct measurement *m, uint32_t message_bytes)
{
	static struct rp_qp_set set;
	static uint8_t *memory;
	struct session *s = &m->session;
	const struct rp_qp *in = s->connection.connections.in;
	uint64_t memory_bytes = rp_max(message_bytes, MEMORY_MIN_BYTES);

	set = (struct rp_qp_set){ .count = s->connection.connections.count,
				  .first_qpn = s->connection.qp->local_qpn };
	set.transfers = calloc(set.count, sizeof(*set.transfers));
	if (in) {
		set.responders = calloc(set.count, sizeof(*set.responders));
		memory = calloc(1, memory_bytes);
	}
	if (!set.transfers || (in && (!set.responders || !memory)))
		return outcome_fail(&s->outcome,
				    "There is not enough memory for %u QPs and messages of %u "
				    "bytes. Use a smaller -q or -s.",
				    set.count, message_bytes);
	for (unsigned int i = 0; in && i < set.count; i++)
		rp_responder_init(&set.responders[i], &in[i], memory, memory_bytes);
	for (unsigned int i = 0; i < rp_lane_count(m->lanes); i++) {
		m->lanes[i].qps = set;
		m->lanes[i].qps.via = m->lanes[i].via;
		m->lanes[i].qps.predictor = &m->lanes[i].predictor;
	}
	if (in) {
		set.via = &s->connection.via;
		set.alone = true;
		s->connection.perftest.stream.qps = &set;
	}
	return STATUS_OK;
}

static void choose_sizes(struct measurement *m)
{
	const struct options *opt = m->session.opt;
	uint32_t by_default = opt->command == LAT ? LAT_BYTES : BW_BYTES;
	uint32_t least = SWEEP_FROM, most = SWEEP_TO;

	if (opt->run.searches)
		by_default = RP_PMTU_MAX;
	if (!opt->run.all_sizes) {
		m->results.sizes[m->results.size_count++] =
			(uint32_t)rp_or(opt->run.size, by_default);
		return;
	}
	if (opt->run.searches) {
		least = SEARCH_FROM;
		most = RP_PMTU_MAX;
	}
	for (uint32_t bytes = least; bytes <= most; bytes *= 2)
		m->results.sizes[m->results.size_count++] = bytes;
}

/* A search is about frames, so unless -s says otherwise, each message is one packet. */
static void fit_sizes_to_packets(struct measurement *m)
{
	const struct run_options *run = &m->session.opt->run;
	struct results *results = &m->results;
	uint32_t pmtu = m->session.connection.qp->pmtu;

	if (!run->searches || (run->size.set && !run->all_sizes))
		return;
	while (results->size_count > 1 && results->sizes[results->size_count - 1] > pmtu)
		results->size_count--;
	results->sizes[0] = (uint32_t)rp_min(results->sizes[0], pmtu);
}

static void measure_sizes(struct measurement *m)
{
	struct session *s = &m->session;

	for (unsigned int i = 0; i < m->results.size_count; i++) {
		if (i > 0 && s->opt->qp.source == QP_PERFTEST && !s->opt->run.searches) {
			if (!rp_perftest_next_size(&s->connection.perftest))
				return;
		}
		if (!measurement_of_size(m, m->results.sizes[i], run_phase))
			return;
	}
}

/* A QP that is idle again can show whether the path loses frames, or only did under this load. */
static void explain_resends(struct measurement *m)
{
	struct session *s = &m->session;
	const struct rp_operation_evidence *operation = &s->outcome.evidence.operation;
	const struct rp_transfer *worst = m->lanes->qps.transfers;
	bool many_resends = operation->resends >= operation->rnr_naks + RP_LOSS_THRESHOLD;

	if (operation->outcome != RP_OPERATION_DONE || !many_resends)
		return;
	if (s->outcome.evidence.qp.asked || s->opt->run.both_ways || !can_send(s))
		return;
	for (unsigned int i = 1; i < options_queues(s->opt); i++)
		if (m->lanes->qps.transfers[i].requester.counters.resends >
		    worst->requester.counters.resends)
			worst = &m->lanes->qps.transfers[i];
	explain(s, &s->connection.qp[worst - m->lanes->qps.transfers], &worst->requester,
		"Packets were resent");
}

enum status measure_roce(struct measurement *m)
{
	struct session *s = &m->session;
	enum status status = measurement_check_dcqcn(s);

	if (status)
		return status;
	s->outcome.evidence.slows_for_cnps = options_use_dcqcn(s->opt);
	choose_sizes(m);
	status = connection_open(&s->connection, largest_message(m));
	if (!status)
		status = create_qp_set(m, largest_message(m));
	if (status)
		return status;
	fit_sizes_to_packets(m);
	rp_lanes_follow(m->lanes);
	measurement_announce(m);
	measure_sizes(m);
	measurement_time_cnps(m);
	explain_resends(m);
	return STATUS_OK;
}
