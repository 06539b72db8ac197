#include "measure/rc.h"

#include "base/stop.h"

/* An empty poll is cheaper than a look at the clock. */
#define POLLS_PER_TIMER_CHECK 32

static void collect(const struct rp_transfer *transfer, struct rp_result *result)
{
	const struct rp_requester *rq = &transfer->requester;
	uint64_t completed = rp_requester_completed(rq);

	result->roce = true;
	result->rc = rq->counters;
	/* What was still in flight when the user stopped us is neither received nor lost. */
	result->sent = rq->status == RP_RC_OK ? completed : rp_requester_started(rq);
	result->received = rp_some(completed);
	result->payload_bytes = completed * rq->work.message_bytes;
	result->tx_frames = rq->counters.packets;
	result->tx_bytes = transfer->tx_bytes + result->tx_frames * RP_FCS_BYTES;
	result->rx_frames = rq->counters.read_responses + rq->counters.cnps;
	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++)
		result->rx_frames += rq->counters.answers[answer];
	result->rx_bytes = transfer->rx_bytes + result->rx_frames * RP_FCS_BYTES;
}

static bool can_go_on(const struct rp_transfer *transfer)
{
	return transfer->requester.status == RP_RC_OK && !transfer->ep->queue->stalled &&
	       !rp_stop_requested();
}

/* Returns when the last answer arrived, or 0 if the message failed. */
static uint64_t complete_one(struct rp_transfer *transfer, uint64_t now)
{
	const struct rp_requester *rq = &transfer->requester;

	rp_requester_post(&transfer->requester, 1);
	for (; rp_transfer_busy(transfer); now = rp_now()) {
		bool more_to_send = rp_transfer_send(transfer, now) && rq->next < rq->posted;
		uint64_t arrival = 0;

		for (int i = more_to_send ? 1 : POLLS_PER_TIMER_CHECK; i && !arrival; i--)
			arrival = rp_transfer_poll(transfer);
		if (rq->acked == rq->posted)
			return arrival;
	}
	return 0;
}

void rp_measure_rc_lat(struct rp_transfer *transfer, const struct rp_plan *plan,
		       struct rp_histogram *rtt, struct rp_result *result)
{
	uint64_t start = rp_now(), end = rp_plan_end(plan, start);

	*result = (struct rp_result){ .bytes = plan->bytes };
	rp_histogram_clear(rtt);
	for (uint64_t done = 0; done < plan->count && can_go_on(transfer);) {
		uint64_t now = rp_now(), arrival;
		uint64_t from = plan->rate > 0 ? start + rp_plan_schedule(plan, done) : now;

		if (rp_max(now, from) >= end)
			break;
		if (now < from) {
			rp_transfer_poll(transfer);
			continue;
		}
		arrival = complete_one(transfer, now);
		if (arrival)
			rp_histogram_add(rtt, arrival - from);
		done++;
	}
	result->elapsed_ns = rp_now() - start;
	result->rtt_ns = rp_histogram_summary(rtt);
	collect(transfer, result);
}

void rp_measure_rc_bw(struct rp_transfer *transfer, const struct rp_plan *plan,
		      struct rp_result *result)
{
	struct rp_requester *rq = &transfer->requester;
	uint64_t start = rp_now(), end = rp_plan_end(plan, start), now = start, posted = 0;

	for (; posted < plan->count && now < end && can_go_on(transfer); now = rp_now()) {
		uint64_t wanted = rp_min(rp_plan_due(plan, now - start),
					 rp_requester_completed(rq) + rq->work.depth);

		rp_requester_post(rq, wanted - posted);
		posted = wanted;
		rp_transfer_send(transfer, now);
		rp_transfer_poll(transfer);
	}
	if (now >= end)
		rp_requester_withdraw(rq);
	for (; rp_transfer_busy(transfer); now = rp_now()) {
		rp_transfer_send(transfer, now);
		rp_transfer_poll(transfer);
	}
	*result = (struct rp_result){ .bytes = plan->bytes };
	collect(transfer, result);
	result->elapsed_ns = rp_plan_elapsed(plan, result->sent, now - start);
}
