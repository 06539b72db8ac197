/* What bw does about congestion, before and after its run. */
#include "base/stop.h"
#include "cmd/measurement.h"
#include "measure/cnp_delay.h"

#define MARKED_BYTES 64

static bool can_time_cnps(const struct measurement *m)
{
	const struct session *s = &m->session;
	const struct options *opt = s->opt;
	bool peer_counts_messages =
		opt->qp.source == QP_PERFTEST && options_verb(opt) == RP_VERB_SEND;

	if (opt->command != BW || opt->run.open_loop || opt->run.both_ways || peer_counts_messages)
		return false;
	if (rp_stop_requested() || s->connection.via.queue->stalled)
		return false;
	return s->outcome.evidence.operation.outcome <= RP_OPERATION_DONE;
}

/* Only after a run with CNPs, so that a fabric without congestion counts no marks of ours. */
void measurement_time_cnps(struct measurement *m)
{
	struct session *s = &m->session;
	struct rp_marked_traffic own;
	struct rp_work work;

	if (!m->results.total.rc.cnps || !can_time_cnps(m))
		return;
	work = connection_work(&s->connection, (uint32_t)rp_min(m->results.sizes[0], MARKED_BYTES));
	work.least_rate = 0;
	rp_histogram_clear(&m->uncounted_rtt);
	own = rp_measure_cnp_delay(&s->connection.via, s->connection.qp, &work, &m->uncounted_rtt);
	s->connection.cm.uncounted_packets = own.packets;
	s->connection.cm.uncounted_marks = own.ce_marks;
	m->results.cnp_delay_ns = rp_histogram_summary(&m->uncounted_rtt);
}

enum status measurement_check_dcqcn(struct session *s)
{
	const struct options *opt = s->opt;
	bool ignores_cnps = opt->run.open_loop || opt->run.ignores_cnps;

	if (!ignores_cnps || opt->command != BW || opt->run.rate > 0 || opt->force ||
	    !rp_device_is_physical(&s->local.device))
		return STATUS_OK;
	return outcome_fail(&s->outcome,
			    "%s ignores congestion control and can pause the fabric behind %s. Add "
			    "--rate_limit, or add --force to run it anyway.",
			    opt->run.open_loop ? "--open-loop" : "--no-dcqcn",
			    s->local.device.name);
}
