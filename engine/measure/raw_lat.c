#include "measure/raw_lat.h"

#include "base/stop.h"
#include "measure/raw_result.h"

#define SLOTS		      RP_SEQUENCE_WINDOW
#define POLLS_PER_TIMER_CHECK 32 /* an empty poll is cheaper than a look at the clock */
#define GREETING_NS	      (100 * RP_MS)
#define LOSSES_BEFORE_SILENCE 3

/*
 * perftest's replies are matched by order alone, so one that came after its timeout would be
 * taken for the next. It also calibrates its clock for 0.2 s before it answers the first.
 */
#define STOCK_TIMEOUT_NS RP_SECOND

struct run {
	struct rp_raw_client *client;
	const struct rp_plan *plan;
	struct rp_histogram *rtt;
	uint64_t start_ns, timeout_ns;
	uint64_t window; /* probes in flight */

	/* Probes before @settled have come back or timed out. */
	uint64_t settled, sent;
	uint64_t unstamped_replies, late;
	uint64_t losses_in_a_row, first_loss_ns;
	struct slot {
		uint64_t from_ns; /* where its round trip is measured from; 0 once it is back */
		uint64_t deadline_ns;
	} slots[SLOTS];
};

static void send_probe(struct run *run, uint64_t scheduled_ns)
{
	struct slot *slot = &run->slots[run->sent % SLOTS];
	struct rp_queue *queue = run->client->ep->queue;
	struct rp_burst burst;
	uint64_t now;

	if (!rp_queue_take(queue, &burst, 1))
		return;
	rp_raw_client_fill(run->client, &burst, 0, RP_STAMP_PROBE, run->sent);
	now = rp_now();
	rp_queue_send(queue, &burst);
	slot->from_ns = run->plan->rate > 0 ? scheduled_ns : now;
	slot->deadline_ns = now + run->timeout_ns;
	run->sent++;
}

static void record(struct run *run, uint64_t probe, uint64_t arrival_ns)
{
	struct slot *slot = &run->slots[probe % SLOTS];

	run->losses_in_a_row = 0;
	run->late += probe < run->settled;
	if (run->sent - probe > SLOTS || !slot->from_ns)
		return;
	rp_histogram_add(run->rtt, arrival_ns - slot->from_ns);
	slot->from_ns = 0;
}

static void receive(struct run *run, int polls)
{
	struct rp_burst burst;
	uint32_t number;
	uint64_t now;

	while (!rp_queue_receive(run->client->ep->queue, &burst))
		if (!--polls)
			return;
	now = rp_now();
	for (unsigned int i = 0; i < burst.count; i++) {
		enum rp_raw_arrival arrival = rp_raw_client_sort(run->client, &burst, i, &number);
		uint64_t age = arrival == RP_RAW_ECHO ? (uint32_t)(run->sent - number) : 0;

		if (age && age <= run->sent) {
			record(run, run->sent - age, now);
		} else if (arrival == RP_RAW_UNSTAMPED && run->settled < run->sent) {
			record(run, run->settled++, now);
			run->unstamped_replies++;
		}
	}
	rp_burst_free(&burst);
}

/* Moves past the probes that are back or overdue. False once the peer has been silent too long. */
static bool settle(struct run *run, uint64_t now)
{
	for (; run->settled < run->sent; run->settled++) {
		const struct slot *slot = &run->slots[run->settled % SLOTS];

		if (!slot->from_ns)
			continue;
		if (now < slot->deadline_ns)
			break;
		if (!run->losses_in_a_row++)
			run->first_loss_ns = slot->deadline_ns - run->timeout_ns;
	}
	return run->losses_in_a_row < LOSSES_BEFORE_SILENCE ||
	       now - run->first_loss_ns < RP_RAW_SILENCE_NS;
}

static bool ping_pong(struct run *run)
{
	const struct rp_plan *plan = run->plan;
	uint64_t end = rp_plan_end(plan, run->start_ns);

	while (!rp_stop_requested() && !run->client->ep->queue->stalled) {
		uint64_t now = rp_now();
		uint64_t next =
			plan->rate > 0 ? run->start_ns + rp_plan_schedule(plan, run->sent) : now;
		bool more = run->sent < plan->count && rp_max(now, next) < end;

		if (!settle(run, now))
			return false;
		if (!more && run->settled == run->sent)
			break;
		if (more && now >= next && run->sent - run->settled < run->window)
			send_probe(run, next);
		receive(run, plan->rate > 0 ? 1 : POLLS_PER_TIMER_CHECK);
	}
	return true;
}

bool rp_measure_raw_lat(struct rp_raw_client *client, const struct rp_plan *plan,
			struct rp_histogram *rtt, struct rp_result *result)
{
	struct run run = { .client = client, .plan = plan, .rtt = rtt };
	bool stamped, heard_to_the_end;
	uint64_t received;

	rp_raw_client_begin(client, plan->bytes - RP_FCS_BYTES, plan->counted);
	rp_histogram_clear(rtt);
	stamped = client->peer_counts && client->stamp_at;
	run.timeout_ns = stamped ? plan->timeout_ns : rp_max(plan->timeout_ns, STOCK_TIMEOUT_NS);
	/* A paced run keeps its schedule whatever becomes of earlier probes. */
	run.window = stamped && plan->rate > 0 ? SLOTS : 1;
	run.start_ns = rp_now();
	heard_to_the_end = ping_pong(&run);

	*result = (struct rp_result){ .bytes = plan->bytes, .tx_frames = run.sent };
	result->elapsed_ns = rp_now() - run.start_ns;
	if (plan->counted)
		rp_raw_result_tally(client, result);
	received = stamped ? client->echoes.received : run.unstamped_replies;
	/* Without a tally, what was in flight when the user stopped us is not known to be lost. */
	result->sent = result->tallied ? run.sent : rp_max(run.settled, received);
	result->received = rp_some(received);
	result->rx_frames = received;
	result->late = run.late;
	if (result->tallied)
		result->lost_reverse =
			client->tally.received - rp_min(client->tally.received, received);
	result->rtt_ns = rp_histogram_summary(rtt);
	rp_raw_result_volume(client, result);
	return heard_to_the_end;
}

bool rp_raw_lat_contact(struct rp_raw_client *client, uint32_t frame_bytes, uint64_t wait_ns,
			uint64_t *used)
{
	uint64_t deadline = rp_now() + wait_ns;
	struct rp_burst burst;

	rp_raw_client_begin(client, frame_bytes, false);
	*used = 0;
	rp_raw_client_greet(client, GREETING_NS);
	while (!client->peer_heard && !rp_stop_requested() && (!*used || rp_now() < deadline) &&
	       rp_queue_take(client->ep->queue, &burst, 1)) {
		uint64_t overdue = rp_now() + STOCK_TIMEOUT_NS;

		rp_raw_client_fill(client, &burst, 0, RP_STAMP_PROBE, (*used)++);
		rp_queue_send(client->ep->queue, &burst);
		while (!client->peer_heard && !rp_stop_requested() && rp_now() < overdue)
			rp_raw_client_greet(client, GREETING_NS / 5);
	}
	if (client->peer_heard)
		*used = !client->peer_counts;
	return client->peer_heard;
}
