#include "measure/cnp_delay.h"

#include "base/stop.h"
#include "peer/qp_set.h"

#define MARKS	     20
#define SILENCES_MAX 3
#define GAP_NS	     (2 * RP_MS) /* far above the time that a NIC keeps between two CNPs */
#define PATIENCE_NS  (50 * RP_MS)

static void poll_for(struct rp_qp_set *qps, uint64_t ns)
{
	uint64_t end = rp_now() + ns;

	while (rp_now() < end)
		rp_qp_set_poll(qps);
}

/* Returns the time until the CNP, or 0 if none came. */
static uint64_t time_one_mark(struct rp_qp_set *qps)
{
	struct rp_transfer *transfer = qps->transfers;
	struct rp_requester *rq = &transfer->requester;
	const struct rp_rc_counters before = rq->counters;
	uint64_t start = rp_now(), delay = 0;

	rp_requester_post(rq, 1);
	for (uint64_t now = start;
	     rp_transfer_busy(transfer) || (!delay && now < start + PATIENCE_NS); now = rp_now()) {
		uint64_t arrival;

		rp_transfer_send(transfer, now, 1);
		arrival = rp_qp_set_poll(qps);
		if (!delay && rq->counters.cnps > before.cnps)
			delay = rp_max(arrival - start, 1);
	}
	/* After a resend, the CNP may belong to either packet. */
	if (rq->counters.resends > before.resends)
		return 0;
	return delay;
}

static void time_marks(struct rp_transfer *transfer, struct rp_histogram *delays)
{
	struct rp_qp_set qps = rp_qp_set_of_one(transfer);
	unsigned int silences = 0;

	for (int mark = 0; mark < MARKS && silences < SILENCES_MAX; mark++) {
		uint64_t delay;

		if (transfer->requester.status != RP_RC_OK || rp_stop_requested())
			return;
		poll_for(&qps, GAP_NS);
		delay = time_one_mark(&qps);
		if (delay)
			rp_histogram_add(delays, delay);
		else
			silences++;
	}
}

static void finish(const struct rp_transfer *transfer, struct rp_qp *qp,
		   struct rp_marked_traffic *traffic)
{
	qp->psn = rp_requester_psn(&transfer->requester);
	traffic->packets += transfer->requester.acked;
	traffic->ce_marks += transfer->requester.counters.cnps;
}

/* The peer reports the class of the last packet, which must be that of the run. */
static void send_unmarked(struct rp_transfer *transfer)
{
	struct rp_qp_set qps = rp_qp_set_of_one(transfer);

	rp_requester_post(&transfer->requester, 1);
	while (rp_transfer_busy(transfer)) {
		rp_transfer_send(transfer, rp_now(), 1);
		rp_qp_set_poll(&qps);
	}
	poll_for(&qps, GAP_NS);
}

struct rp_marked_traffic rp_measure_cnp_delay(struct rp_iface_queue *via, struct rp_qp *qp,
					      const struct rp_work *work,
					      struct rp_histogram *delays)
{
	static struct rp_transfer transfer;
	struct rp_heard heard = via->peer->counters;
	struct rp_marked_traffic traffic = { 0 };
	struct rp_qp marked = *qp;

	marked.path.ecn = RP_ECN_CE;
	rp_transfer_init(&transfer, via, &marked, work);
	time_marks(&transfer, delays);
	finish(&transfer, qp, &traffic);
	if (transfer.requester.status == RP_RC_OK) {
		rp_transfer_init(&transfer, via, qp, work);
		send_unmarked(&transfer);
		finish(&transfer, qp, &traffic);
	}
	via->peer->counters = heard;
	return traffic;
}
