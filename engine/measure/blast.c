#include "measure/blast.h"

#include "base/stop.h"
#include "measure/raw_result.h"

/* Answers are few, so a busy sender looks for them only now and then. */
#define BURSTS_PER_POLL 16

struct source {
	struct rp_endpoint *ep;
	void *context;
	uint32_t frames_per_message;
	void (*fill)(void *context, struct rp_burst *burst, uint64_t first_frame);
	void (*poll)(void *context);
};

/* Sets result->tx_frames and ->elapsed_ns. A run that reaches its end finishes its message. */
static void blast(const struct source *source, const struct rp_plan *plan, struct rp_result *result)
{
	uint64_t per_message = source->frames_per_message, sent = 0;
	uint64_t start = rp_now(), end = rp_plan_end(plan, start), now = start;
	uint64_t limit = rp_min(plan->count, RP_NEVER / per_message);
	struct rp_queue *queue = source->ep->queue;
	bool listens = !source->ep->port->device.profile->mute;
	struct rp_burst burst;

	for (unsigned int round = 1; sent < limit * per_message; round++, now = rp_now()) {
		uint64_t due;

		if (rp_unlikely(queue->stalled || rp_stop_requested()))
			break;
		if (rp_unlikely(now >= end))
			limit = (sent + per_message - 1) / per_message;
		due = rp_min(rp_plan_due(plan, now - start), limit) * per_message - sent;
		if (due && rp_queue_take(queue, &burst, (unsigned int)rp_min(due, RP_BURST))) {
			source->fill(source->context, &burst, sent);
			sent += rp_queue_send(queue, &burst);
		}
		if (listens && (!due || round % BURSTS_PER_POLL == 0))
			source->poll(source->context);
	}
	*result = (struct rp_result){ .bytes = plan->bytes, .tx_frames = sent };
	result->sent = sent / per_message;
	result->elapsed_ns = rp_plan_elapsed(plan, result->sent, now - start);
}

static void fill_raw(void *context, struct rp_burst *burst, uint64_t first_frame)
{
	for (unsigned int i = 0, count = burst->count; i < count; i++)
		rp_raw_client_fill(context, burst, i, RP_STAMP_DATA, first_frame + i);
}

static void poll_raw(void *context)
{
	rp_raw_client_poll(context);
}

void rp_measure_raw_bw(struct rp_raw_client *client, const struct rp_plan *plan,
		       struct rp_result *result)
{
	const struct source source = { client->ep, client, 1, fill_raw, poll_raw };

	rp_raw_client_begin(client, plan->bytes - RP_FCS_BYTES, plan->counted);
	blast(&source, plan, result);
	if (plan->counted && rp_raw_result_tally(client, result))
		result->received = rp_some(client->tally.received);
	rp_raw_result_volume(client, result);
}

/* Only the last frame of a burst asks for an ACK. */
static void fill_roce(void *context, struct rp_burst *burst, uint64_t first_frame)
{
	struct rp_transfer *transfer = context;
	uint32_t packets = transfer->requester.message_packets, count = burst->count;
	uint32_t psn = rp_psn_add(transfer->requester.qp.psn, first_frame);
	uint32_t index = (uint32_t)(first_frame % packets);
	const struct rp_template *tpl = &transfer->templates[RP_ONLY];

	for (uint32_t i = 0; i < count; i++) {
		if (packets > 1) {
			tpl = &transfer->templates[rp_place_of(index, packets)];
			index = index + 1 == packets ? 0 : index + 1;
		}
		rp_template_stamp(tpl, rp_burst_fill(burst, i, tpl), rp_psn_add(psn, i));
	}
	rp_template_stamp(tpl, rp_burst_frame(burst, count - 1),
			  rp_psn_add(psn, count - 1) | RP_ACKREQ_BIT);
	transfer->requester.high = first_frame + count;
}

static void poll_roce(void *context)
{
	rp_transfer_poll(context);
}

static uint64_t open_loop_bytes(const struct rp_transfer *transfer, uint64_t frames)
{
	uint32_t packets = transfer->requester.message_packets;
	uint64_t firsts = (frames + packets - 1) / packets, lasts = frames / packets;
	const struct rp_template *tpl = transfer->templates;

	if (packets == 1)
		return frames * tpl[RP_ONLY].bytes;
	return firsts * tpl[RP_FIRST].bytes + lasts * tpl[RP_LAST].bytes +
	       (frames - firsts - lasts) * tpl[RP_MIDDLE].bytes;
}

/* Waits for the ACKs that are still under way, for as long as they keep coming. */
static void drain(struct rp_transfer *transfer)
{
	const struct rp_requester *rq = &transfer->requester;
	uint64_t acked = rq->acked, deadline = rp_now() + 4 * rq->work.timeout_ns;

	while (rq->acked < rq->high && rq->status == RP_RC_OK && rp_now() < deadline) {
		rp_transfer_poll(transfer);
		if (rq->acked != acked)
			deadline = rp_now() + 4 * rq->work.timeout_ns;
		acked = rq->acked;
	}
}

void rp_measure_open_loop(struct rp_transfer *transfer, const struct rp_plan *plan,
			  struct rp_result *result)
{
	struct rp_requester *rq = &transfer->requester;
	const struct source source = {
		transfer->ep, transfer, rq->message_packets, fill_roce, poll_roce,
	};

	/* The requester only keeps score: rp_requester_next() is never called, so it never resends.
	 */
	rq->work.retry_count = UINT32_MAX;
	blast(&source, plan, result);
	rq->counters.packets = rq->high = result->tx_frames;
	if (!transfer->ep->port->device.profile->mute)
		drain(transfer);

	result->roce = true;
	result->rc = rq->counters;
	if (transfer->rx_bytes)
		result->received = rp_some(rp_requester_completed(rq));
	result->tx_bytes = open_loop_bytes(transfer, rq->high) + rq->high * RP_FCS_BYTES;
	result->payload_bytes = rp_or(result->received, result->sent) * plan->bytes;
}
