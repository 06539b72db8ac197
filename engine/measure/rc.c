/* Latency and throughput of acknowledged RoCE operations. */
#include "base/stop.h"
#include "measure/nic_timer.h"
#include "measure/rc_result.h"

/* An empty poll is cheaper than a look at the clock. */
#define POLLS_PER_TIMER_CHECK 32

static bool can_go_on(const struct rp_transfer *transfer)
{
	return transfer->requester.status == RP_RC_OK && !transfer->via->queue->stalled &&
	       !rp_stop_requested();
}

/* Returns when the last answer arrived, or 0 if the message failed. */
static uint64_t complete_one(struct rp_qp_set *qps, uint64_t now)
{
	struct rp_transfer *transfer = qps->transfers;
	const struct rp_requester *rq = &transfer->requester;

	rp_requester_post(&transfer->requester, 1);
	for (; rp_transfer_busy(transfer); now = rp_now()) {
		bool has_sent = rp_transfer_send(transfer, now, RP_BURST);
		bool more_to_send = has_sent && rq->next < rq->posted;
		uint64_t arrival = 0;

		for (int i = more_to_send ? 1 : POLLS_PER_TIMER_CHECK; i && !arrival; i--)
			arrival = rp_qp_set_poll(qps);
		if (rq->acked == rq->posted)
			return arrival;
	}
	return 0;
}

/* After a resend, nothing tells which try an answer belongs to. */
static void time_by_nic(struct rp_nic_timer *timer, const struct rp_requester *rq, bool was_resent,
			uint64_t from_ns, uint64_t arrival_ns)
{
	if (was_resent)
		timer->resent++;
	else
		rp_nic_timer_add(timer, rp_requester_completed(rq) - 1, from_ns, arrival_ns);
}

/* Sends one message, and times it from @from_ns. Returns what complete_one() does. */
static uint64_t time_one(struct rp_lane *lane, struct rp_nic_timer *timer, uint64_t now,
			 uint64_t from_ns)
{
	const struct rp_requester *rq = &lane->qps.transfers->requester;
	uint64_t resends = rq->counters.resends;
	uint64_t arrival = complete_one(&lane->qps, now);

	if (!arrival)
		return 0;
	rp_histogram_add(lane->rtt, arrival - from_ns);
	if (rp_unlikely(timer))
		time_by_nic(timer, rq, rq->counters.resends != resends, from_ns, arrival);
	return arrival;
}

void rp_loop_rc_lat(struct rp_lane *lane)
{
	const struct rp_plan *plan = &lane->plan;
	struct rp_probe_frames frames = { .requester = &lane->qps.transfers->requester };
	struct rp_nic_timer *timer = rp_nic_timer_begin(lane->nic_timer, frames);
	uint64_t start = rp_now(), end = rp_plan_end(plan, start), arrival = start, done = 0;
	bool is_paced = plan->rate > 0;

	while (done < plan->count && can_go_on(lane->qps.transfers)) {
		uint64_t due = arrival + plan->gap_ns, now;

		if (is_paced)
			due = start + rp_plan_schedule(plan, done);
		if (rp_unlikely(timer))
			rp_nic_timer_collect(timer, done, is_paced ? due : RP_NEVER);
		now = rp_now();
		if (rp_max(now, due) >= end)
			break;
		if (now < due) {
			rp_qp_set_poll(&lane->qps);
			continue;
		}
		arrival = time_one(lane, timer, now, is_paced ? due : now);
		done++;
		rp_meter_progress(&lane->meter, done);
	}
	lane->result.elapsed_ns = rp_now() - start;
	if (timer)
		lane->result.nic = rp_nic_timer_end(timer, done);
	rp_rc_result_collect(lane);
}

/* Posts what is due by @scheduled_ns. Returns whether the QP has more to do. */
static bool post_due(struct rp_requester *rq, const struct rp_plan *plan, uint64_t elapsed_ns,
		     uint64_t scheduled_ns)
{
	uint64_t posted = rp_requester_posted(rq), limit = rp_plan_limit(plan);
	bool posting = posted < limit && elapsed_ns < plan->duration_ns;

	if (posting)
		rp_requester_post(rq,
				  rp_excess(rp_min(rp_min(rp_plan_due(plan, scheduled_ns), limit),
						   rp_requester_completed(rq) + rq->work.depth),
					    posted));
	else if (posted < limit)
		rp_requester_withdraw(rq);
	return posting || rp_requester_busy(rq) || elapsed_ns < rp_plan_span(plan, posted);
}

/* True if it has packets to send, or would have if more messages could be in flight. */
static bool is_kept_back(const struct rp_requester *rq)
{
	return rq->next < rq->posted ||
	       rq->posted - rq->acked > (uint64_t)(rq->work.depth - 1) * rq->message_packets;
}

static void follow_trial(struct rp_lane *lane, const struct rp_transfer *transfer, bool has_sent,
			 uint64_t sent_ns)
{
	const struct rp_requester *rq = &transfer->requester;
	struct rp_sampler *sampler = &lane->sampler;
	struct rp_maybe most_lost = lane->plan.most_lost;

	if (most_lost.set && rq->counters.resends > most_lost.value)
		atomic_store(&lane->is_ending, true);
	if (!sampler->rtt || transfer != lane->qps.transfers)
		return;
	if (has_sent)
		rp_sampler_begin(sampler, rq->next - 1, sent_ns);
	if (rp_sampler_is_answered(sampler, rq->acked))
		rp_sampler_end(sampler, rp_now());
}

static struct rp_responder_counters reverse_totals(const struct rp_qp_set *qps)
{
	struct rp_responder_counters sum = { 0 };
	const struct rp_transfer *transfer;

	RP_FOR_OWN_QPS(transfer, qps) {
		const struct rp_responder *responder = &qps->responders[transfer - qps->transfers];

		sum.messages += responder->counters.messages;
		sum.bytes += responder->counters.bytes;
		sum.packets += responder->counters.packets;
	}
	return sum;
}

/* Waits until the peer has sent us @messages in all, for as long as it makes progress. */
static uint64_t await_reverse(struct rp_qp_set *qps, uint64_t messages, uint64_t now)
{
	uint64_t patience = RP_SECOND + 4 * qps->transfers->requester.work.timeout_ns, packets = 0;

	while (rp_now() < now + patience && !rp_stop_requested()) {
		struct rp_responder_counters totals = reverse_totals(qps);

		if (totals.packets != packets)
			now = rp_now();
		if (totals.messages >= messages)
			break;
		packets = totals.packets;
		rp_qp_set_poll(qps);
	}
	return now;
}

static uint64_t keep_sending(struct rp_lane *lane, uint64_t start)
{
	const struct rp_requester *first = &lane->qps.transfers[lane->via->queue->index].requester;
	const struct rp_plan *plan = &lane->plan;
	bool busy = true, healthy = true;
	uint64_t now = start, slipped = 0;
	struct rp_transfer *transfer;

	while (busy && healthy) {
		uint64_t completed = 0, round_start = now;
		bool any_has_sent = false;

		busy = false;
		rp_lane_check_end(lane, now - start);
		if (plan->keeps_spacing)
			slipped += rp_plan_slip(plan, rp_requester_posted(first),
						now - start - slipped);
		RP_FOR_OWN_QPS(transfer, &lane->qps) {
			bool has_sent;

			busy |= post_due(&transfer->requester, plan, now - start,
					 now - start - slipped);
			has_sent = rp_transfer_send(transfer, now, plan->batch);
			any_has_sent |= has_sent;
			rp_qp_set_poll(&lane->qps);
			if (rp_unlikely(plan->is_trial))
				follow_trial(lane, transfer, has_sent, now);
			healthy &= can_go_on(transfer);
			completed += rp_requester_completed(&transfer->requester);
			now = rp_now();
		}
		if (!any_has_sent && is_kept_back(first))
			lane->result.waited_ns += now - round_start;
		if (rp_meter_count(&lane->meter, now - start, completed))
			rp_meter_tick(&lane->meter, rp_rc_progress(lane).started, completed);
	}
	return now;
}

void rp_loop_rc_bw(struct rp_lane *lane)
{
	struct rp_responder_counters before = { 0 }, after;
	struct rp_result *result = &lane->result;
	uint64_t start, end;

	if (lane->plan.both_ways)
		before = reverse_totals(&lane->qps);
	start = rp_now();
	end = keep_sending(lane, start);
	if (lane->plan.both_ways) {
		if (lane->plan.count != RP_NEVER)
			end = await_reverse(&lane->qps,
					    before.messages + rp_rc_progress(lane).completed, end);
		after = reverse_totals(&lane->qps);
		result->reverse_received = after.messages - before.messages;
		result->reverse_payload_bytes = after.bytes - before.bytes;
		result->reverse_is_counted = true;
	}
	rp_rc_result_collect(lane);
	result->elapsed_ns = end - start;
}
