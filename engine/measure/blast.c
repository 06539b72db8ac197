/* Sending without waiting for answers: raw frames, and RoCE in an open loop. */
#include "base/stop.h"
#include "measure/raw_result.h"
#include "measure/rc_result.h"
#include "port/queue.h"

/* Where answers are few, a busy sender looks for them only now and then. */
#define BURSTS_PER_POLL	  16
#define PERFTEST_DRAIN_NS (500 * RP_MS)

/* A question about loss has this bit in its number, and in the others the frames sent so far. */
#define CHECK_BIT	  0x80000000u
#define CHECK_INTERVAL_NS (50 * RP_MS)
#define CHECK_SPACING	  128 /* frames */
#define OVERTAKEN_FRAMES  8   /* by the question, which so far are not lost */

/* A lane has one or more streams, which follow the same plan and take turns. */
struct source {
	unsigned int streams;
	uint32_t frames_per_message;
	unsigned int (*send)(struct rp_lane *lane, unsigned int stream, uint64_t first_frame,
			     struct rp_burst *burst);
	void (*poll)(struct rp_lane *lane);
	void (*tick)(struct rp_lane *lane, uint64_t messages);
};

static uint64_t send_round(struct rp_lane *lane, const struct source *source, uint64_t first_frame,
			   unsigned int count)
{
	struct rp_burst burst;
	uint64_t sent = 0;

	for (unsigned int stream = 0; stream < source->streams; stream++)
		if (rp_queue_take(lane->via->queue, &burst, count))
			sent += source->send(lane, stream, first_frame, &burst);
	return sent;
}

/* Sets the result's tx_frames and elapsed_ns. A run that reaches its end finishes its message. */
static void blast(struct rp_lane *lane, const struct source *source)
{
	const struct rp_plan *plan = &lane->plan;
	uint64_t per_message = source->frames_per_message, each = 0, total = 0;
	uint64_t limit = rp_min(rp_plan_limit(plan), RP_NEVER / per_message), start = rp_now(),
		 elapsed = 0, slipped = 0;
	bool many_answers = plan->both_ways || plan->is_trial || source->streams > 1;
	unsigned int poll_every = many_answers ? 1 : BURSTS_PER_POLL;
	bool receives = !lane->via->iface->port->device.profile->mute;

	for (unsigned int unpolled = 1;
	     each < limit * per_message || elapsed < rp_plan_span(plan, limit); unpolled++) {
		uint64_t due, messages;

		if (rp_unlikely(lane->via->queue->stalled || rp_stop_requested()))
			break;
		rp_lane_check_end(lane, elapsed);
		if (rp_unlikely(elapsed >= plan->duration_ns))
			limit = (each + per_message - 1) / per_message;
		slipped += rp_plan_slip(plan, each, elapsed - slipped);
		due = rp_min(rp_min(rp_plan_due(plan, elapsed - slipped), limit) * per_message -
				     each,
			     plan->batch);
		if (due)
			total += send_round(lane, source, each, (unsigned int)due);
		each += due;
		if (receives && (!due || unpolled >= poll_every)) {
			source->poll(lane);
			unpolled = 0;
		}
		elapsed = rp_now() - start;
		messages = per_message == 1 ? total : total / per_message; /* division is slow */
		if (rp_meter_count(&lane->meter, elapsed, messages))
			source->tick(lane, messages);
	}
	lane->result.tx_frames = total;
	lane->result.elapsed_ns = elapsed;
}

static unsigned int send_raw(struct rp_lane *lane, unsigned int stream, uint64_t first_frame,
			     struct rp_burst *burst)
{
	unsigned int last = burst->count - 1;

	(void)stream;
	rp_raw_client_fill(&lane->raw, burst, first_frame, lane->plan.both_ways ? 1 : 0);
	if (rp_unlikely(lane->sampler.rtt) &&
	    rp_sampler_begin(&lane->sampler, first_frame + last, rp_now()))
		rp_raw_client_make_probe(&lane->raw, rp_burst_frame(burst, last));
	return rp_queue_send(lane->via->queue, burst);
}

static bool has_lost_too_many(const struct rp_raw_client *client, uint64_t most_lost)
{
	uint32_t missing = (client->tally_number - (uint32_t)client->tally.received) & ~CHECK_BIT;
	bool answers_a_check = client->tallied && client->tally_number & CHECK_BIT;

	return answers_a_check && missing < CHECK_BIT / 2 && missing > most_lost + OVERTAKEN_FRAMES;
}

/* Asks the peer now and then, so that an overload lasts no longer than it must. */
static void check_loss(struct rp_lane *lane)
{
	uint64_t frames = atomic_load_explicit(&lane->meter.done, memory_order_relaxed);

	if (has_lost_too_many(&lane->raw, lane->plan.most_lost.value))
		atomic_store(&lane->is_ending, true);
	if (frames < lane->checked_frames + CHECK_SPACING ||
	    rp_now() < lane->checked_ns + CHECK_INTERVAL_NS)
		return;
	rp_raw_client_ask(&lane->raw, CHECK_BIT | (uint32_t)frames, frames);
	lane->checked_frames = frames;
	lane->checked_ns = rp_now();
}

/* With load both ways it receives more than all lanes send, so that neither end blocks. */
static void poll_raw(struct rp_lane *lane)
{
	struct rp_raw_client *client = &lane->raw;
	uint64_t ticks = lane->meter.tick_count;
	unsigned int polls = 1;

	if (lane->plan.both_ways)
		polls = 2 * rp_lane_count(lane);
	for (; polls; polls--)
		rp_raw_client_poll(client);
	if (rp_sampler_is_answered(&lane->sampler, client->echoes.next))
		rp_sampler_end(&lane->sampler, rp_now());
	if (lane->plan.most_lost.set)
		check_loss(lane);
	if (ticks && client->tallied && client->tally_number == (uint32_t)ticks)
		rp_meter_last_tick(&lane->meter)->received = client->tally.received;
}

/* The question follows the frames that it is about, so its answer counts exactly those. */
static void tick_raw(struct rp_lane *lane, uint64_t frames)
{
	rp_meter_tick(&lane->meter, frames, RP_NEVER);
	rp_raw_client_ask(&lane->raw, (uint32_t)lane->meter.tick_count, frames);
}

/* With -b, perftest's server sends as many frames as we do, in its own time. */
static void await_perftest_frames(struct rp_raw_client *client, uint64_t wanted)
{
	uint64_t seen = 0, deadline = rp_now() + PERFTEST_DRAIN_NS;

	while (client->unstamped < wanted && rp_now() < deadline && !rp_stop_requested()) {
		rp_raw_client_poll(client);
		if (client->unstamped != seen)
			deadline = rp_now() + PERFTEST_DRAIN_NS;
		seen = client->unstamped;
	}
}

void rp_loop_raw_bw(struct rp_lane *lane)
{
	const struct source source = { 1, 1, send_raw, poll_raw, tick_raw };
	struct rp_raw_client *client = &lane->raw;
	struct rp_result *result = &lane->result;
	struct rp_plan *plan = &lane->plan;

	plan->rate *= lane->raw_queues;
	if (plan->count != RP_NEVER)
		plan->count *= lane->raw_queues;
	blast(lane, &source);
	result->sent = result->tx_frames;
	if (plan->counted)
		rp_raw_result_tally(client, result);
	if (result->tallied) {
		struct rp_tick *last = rp_meter_last_tick(&lane->meter);

		result->received = rp_some(client->tally.received);
		if (last->sent == result->sent)
			last->received = client->tally.received;
	}
	if (plan->both_ways) {
		if (!result->tallied && plan->count != RP_NEVER)
			await_perftest_frames(client, result->sent);
		result->reverse_received = result->rx_frames = rp_raw_client_answers(client);
		result->reverse_is_counted = !lane->via->iface->port->device.profile->mute;
		if (result->tallied)
			result->lost_reverse = rp_excess(client->tally.received, result->rx_frames);
	}
	rp_raw_result_volume(client, result);
}

static struct rp_transfer *transfer_of(const struct rp_lane *lane, unsigned int stream)
{
	return &lane->qps.transfers[lane->via->queue->index + stream * rp_lane_count(lane)];
}

/* Only the last frame of a burst asks for an ACK. The requester only counts. */
static unsigned int send_roce(struct rp_lane *lane, unsigned int stream, uint64_t first_frame,
			      struct rp_burst *burst)
{
	struct rp_transfer *transfer = transfer_of(lane, stream);
	struct rp_requester *rq = &transfer->requester;
	uint32_t packets = rq->message_packets, count = burst->count, sent;
	uint32_t psn = rp_psn_add(rq->qp.psn, first_frame);
	const struct rp_template *tpl = &transfer->templates[RP_ONLY];

	if (packets == 1) {
		rp_burst_fill_run(burst, tpl, psn);
		transfer->tx_bytes += (uint64_t)count * tpl->bytes;
	}
	for (uint32_t i = 0, index = (uint32_t)(first_frame % packets); packets > 1 && i < count;
	     i++) {
		tpl = &transfer->templates[rp_place_of(index, packets)];
		index = index + 1 == packets ? 0 : index + 1;
		rp_template_stamp(tpl, rp_burst_fill(burst, i, tpl), rp_psn_add(psn, i));
		transfer->tx_bytes += tpl->bytes;
	}
	rp_template_stamp(tpl, rp_burst_frame(burst, count - 1),
			  rp_psn_add(psn, count - 1) | RP_ACKREQ_BIT);
	sent = rp_queue_send(lane->via->queue, burst);
	rq->high += sent;
	rq->counters.packets = rq->high;
	return sent;
}

static void poll_roce(struct rp_lane *lane)
{
	rp_qp_set_poll(&lane->qps);
}

static void tick_roce(struct rp_lane *lane, uint64_t messages)
{
	uint64_t received = RP_NEVER;

	if (!lane->via->iface->port->device.profile->mute)
		received = rp_rc_progress(lane).completed;
	rp_meter_tick(&lane->meter, messages, received);
}

/* Waits for the ACKs that are still under way, for as long as they keep coming. */
static void drain(struct rp_lane *lane)
{
	uint64_t patience = 4 * lane->qps.transfers->requester.work.timeout_ns;
	uint64_t deadline = rp_now() + patience, completed = 0;
	struct rp_rc_progress progress = rp_rc_progress(lane);

	for (; progress.completed < progress.started && rp_now() < deadline;
	     progress = rp_rc_progress(lane)) {
		if (progress.completed != completed)
			deadline = rp_now() + patience;
		if (rp_stop_requested())
			deadline = rp_min(deadline, rp_now() + 300 * RP_MS);
		completed = progress.completed;
		rp_qp_set_poll(&lane->qps);
	}
}

void rp_loop_open(struct rp_lane *lane)
{
	struct source source = { 0, lane->qps.transfers->requester.message_packets, send_roce,
				 poll_roce, tick_roce };
	struct rp_result *result = &lane->result;
	struct rp_transfer *transfer;

	RP_FOR_OWN_QPS(transfer, &lane->qps) {
		transfer->requester.work.retry_count = UINT32_MAX;
		source.streams++;
	}
	if (!source.streams)
		return;
	blast(lane, &source);
	if (!lane->via->iface->port->device.profile->mute)
		drain(lane);
	rp_rc_result_collect(lane);
	result->received.set = result->rx_frames;
	/* A message that was cut off by the user is not a lost one. */
	result->sent =
		result->tx_frames / source.streams / source.frames_per_message * source.streams;
	result->payload_bytes = rp_or(result->received, 0) * result->bytes;
}
