/* The round trip of raw frames. */
#include "measure/raw_lat.h"

#include "base/stop.h"
#include "measure/nic_timer.h"
#include "measure/raw_result.h"
#include "port/queue.h"

#define SLOTS		      RP_SEQUENCE_WINDOW
#define POLLS_PER_TIMER_CHECK 256 /* an empty poll is cheaper than a look at the clock */
#define GREETING_NS	      (100 * RP_MS)
#define LOSSES_BEFORE_SILENCE 3

/*
 * perftest's replies are matched by order alone, so one that came after its timeout would be
 * taken for the next. It also calibrates its clock for 0.2 s before it answers the first.
 */
#define PERFTEST_TIMEOUT_NS RP_SECOND

struct run {
	struct rp_lane *lane;
	struct rp_raw_client *client;
	const struct rp_plan *plan;
	struct rp_nic_timer *nic_timer; /* NULL without the NIC's timestamps */
	uint64_t start_ns, timeout_ns, last_answer_ns, last_keepalive_ns;
	bool overlaps; /* a burst need not wait for the answers to the one before */

	uint64_t frames;
	uint64_t settled, probes; /* those before @settled have come back or timed out */
	uint64_t unstamped_replies, late;
	uint64_t losses_in_a_row, first_loss_ns;
	struct slot {
		uint64_t from_ns; /* where its round trip is measured from; 0 once it is back */
		uint64_t deadline_ns;
	} slots[SLOTS];
};

/* Sends the current burst, or as much of it as the driver takes in one call. */
static void send_frames(struct run *run, uint64_t due_ns)
{
	const struct rp_plan *plan = run->plan;
	uint64_t left = rp_min(plan->burst - run->frames % plan->burst, plan->count - run->frames);
	struct rp_queue *queue = run->lane->via->queue;
	struct rp_burst burst;
	uint64_t now;

	if (!rp_queue_take(queue, &burst, (unsigned int)rp_min(left, plan->batch)))
		return;
	rp_raw_client_fill(run->client, &burst, run->frames, plan->reply_every);
	run->frames += burst.count;
	now = rp_now();
	rp_queue_send(queue, &burst);
	for (; (run->probes + 1) * plan->reply_every <= run->frames; run->probes++)
		run->slots[run->probes % SLOTS] = (struct slot){
			.from_ns = plan->rate > 0 ? due_ns : now,
			.deadline_ns = now + run->timeout_ns,
		};
}

static void record(struct run *run, uint64_t probe, uint64_t arrival_ns)
{
	struct slot *slot = &run->slots[probe % SLOTS];

	run->losses_in_a_row = 0;
	run->last_answer_ns = arrival_ns;
	if (probe < run->settled)
		run->late++;
	if (run->probes - probe > SLOTS || !slot->from_ns)
		return;
	rp_histogram_add(run->lane->rtt, arrival_ns - slot->from_ns);
	if (rp_unlikely(run->nic_timer))
		rp_nic_timer_add(run->nic_timer, probe, slot->from_ns, arrival_ns);
	slot->from_ns = 0;
}

static void record_hold(struct run *run, const struct rp_burst *burst, unsigned int i)
{
	uint32_t at = run->client->stamp_at + RP_STAMP_BYTES;
	uint64_t held_ns;

	if (at + RP_HELD_BYTES > rp_burst_bytes(burst, i))
		return;
	held_ns = rp_load_be(rp_burst_frame(burst, i) + at, RP_HELD_BYTES);
	if (held_ns)
		rp_histogram_add(run->lane->held, held_ns);
}

static void receive(struct run *run, int polls)
{
	struct rp_queue *queue = run->lane->via->queue;
	struct rp_burst burst;
	uint32_t number;
	uint64_t now;

	while (!rp_queue_receive(queue, &burst)) {
		polls--;
		if (!polls)
			return;
	}
	now = rp_now();
	for (unsigned int i = 0; i < burst.count; i++) {
		enum rp_raw_arrival arrival = rp_raw_client_sort(run->client, &burst, i, &number);
		uint64_t age = 0;

		if (arrival == RP_RAW_ECHO)
			age = (uint32_t)(run->frames - number);
		if (age && age <= run->frames) {
			record(run, (run->frames - age) / run->plan->reply_every, now);
			record_hold(run, &burst, i);
		} else if (arrival == RP_RAW_UNSTAMPED && run->settled < run->probes) {
			record(run, run->settled, now);
			run->settled++;
			run->unstamped_replies++;
		}
	}
	rp_burst_free(&burst);
}

/* Moves past the probes that are back or overdue. False once the peer has been silent too long. */
static bool settle(struct run *run, uint64_t now)
{
	for (; run->settled < run->probes; run->settled++) {
		const struct slot *slot = &run->slots[run->settled % SLOTS];

		if (!slot->from_ns)
			continue;
		if (now < slot->deadline_ns)
			break;
		if (!run->losses_in_a_row)
			run->first_loss_ns = slot->deadline_ns - run->timeout_ns;
		run->losses_in_a_row++;
	}
	rp_meter_progress(&run->lane->meter, run->frames);
	return run->losses_in_a_row < LOSSES_BEFORE_SILENCE ||
	       now - run->first_loss_ns < RP_RAW_SILENCE_NS;
}

static bool is_within_burst(const struct run *run)
{
	return run->frames % run->plan->burst != 0;
}

static bool has_room(const struct run *run)
{
	uint64_t in_flight = run->probes - run->settled;

	if (run->overlaps || is_within_burst(run))
		return in_flight <= SLOTS - RP_BURST;
	return in_flight == 0;
}

static uint64_t next_due_ns(const struct run *run, const struct rp_plan *plan, uint64_t now)
{
	if (plan->rate > 0)
		return run->start_ns + rp_plan_schedule(plan, run->frames);
	if (is_within_burst(run))
		return now;
	return run->last_answer_ns + plan->gap_ns;
}

/* Only between round trips, so that it lengthens none. */
static void collect_timestamps(struct run *run, uint64_t due_ns)
{
	if (run->settled < run->probes || is_within_burst(run))
		return;
	rp_nic_timer_collect(run->nic_timer, run->probes, run->plan->rate > 0 ? due_ns : RP_NEVER);
}

static bool ping_pong(struct run *run)
{
	const struct rp_plan *plan = run->plan;
	uint64_t end = rp_plan_end(plan, run->start_ns);

	while (!rp_stop_requested() && !run->lane->via->queue->stalled) {
		uint64_t now = rp_now();
		uint64_t due = next_due_ns(run, plan, now);
		bool more = run->frames < plan->count && rp_max(now, due) < end, only_waiting;

		if (!settle(run, now))
			return false;
		if (!more && run->settled == run->probes)
			break;
		if (rp_unlikely(run->nic_timer))
			collect_timestamps(run, due);
		if (more && now >= due && has_room(run))
			send_frames(run, due);
		/* A server that receives nothing for a long time assumes that we have left. */
		if (rp_unlikely(now < due && now - run->last_keepalive_ns >= RP_SECOND)) {
			rp_raw_client_ask(run->client, 1, run->frames);
			run->last_keepalive_ns = now;
		}
		only_waiting = !has_room(run) && !run->lane->via->queue->yields;
		receive(run, only_waiting ? POLLS_PER_TIMER_CHECK : 1);
	}
	return true;
}

void rp_loop_raw_lat(struct rp_lane *lane)
{
	struct rp_raw_client *client = &lane->raw;
	struct run run = { .lane = lane, .client = client, .plan = &lane->plan };
	bool stamped = client->peer_counts && client->stamp_at;
	struct rp_probe_frames frames = { .raw = client, .reply_every = lane->plan.reply_every };
	struct rp_result *result = &lane->result;
	uint64_t received;

	run.timeout_ns = lane->plan.timeout_ns;
	if (!stamped)
		run.timeout_ns = rp_max(run.timeout_ns, PERFTEST_TIMEOUT_NS);
	/* A paced run keeps its schedule whatever becomes of earlier probes. */
	run.overlaps = stamped && lane->plan.rate > 0;
	run.nic_timer = rp_nic_timer_begin(lane->nic_timer, frames);
	run.start_ns = run.last_answer_ns = run.last_keepalive_ns = rp_now();
	lane->gave_up = !ping_pong(&run);

	result->elapsed_ns = rp_now() - run.start_ns;
	if (run.nic_timer)
		result->nic = rp_nic_timer_end(run.nic_timer, run.probes);
	/* With -D, perftest's server stops by its own clock, which started before ours. */
	if (!stamped && lane->plan.duration_ns != RP_NEVER && run.losses_in_a_row == 1 &&
	    run.unstamped_replies) {
		run.settled--;
		run.probes = run.settled;
		result->elapsed_ns = run.last_answer_ns - run.start_ns;
	}
	result->tx_frames = run.frames;
	if (lane->plan.counted)
		rp_raw_result_tally(client, result);
	received = stamped ? client->echoes.received : run.unstamped_replies;
	/* Without a tally, what was in flight when the user stopped us is not known to be lost. */
	if (result->tallied)
		result->sent = run.probes;
	else
		result->sent = rp_max(run.settled, received);
	result->received = rp_some(received);
	result->rx_frames = received;
	result->late = run.late;
	if (result->tallied) {
		result->lost_reverse = rp_excess(client->tally.echoed, received);
		result->lost_forward = rp_excess(rp_result_lost(result), result->lost_reverse);
	}
	rp_raw_result_volume(client, result);
}

/* Sends enough frames for one reply. While it waits for that, it greets any rdmapkt there. */
static bool exchange_once(struct rp_raw_client *client, uint32_t reply_every)
{
	uint64_t overdue = rp_now() + PERFTEST_TIMEOUT_NS, before = client->unstamped;
	struct rp_burst burst;

	for (uint32_t i = 0; i < reply_every; i++) {
		if (!rp_queue_take(client->via->queue, &burst, 1))
			break;
		rp_raw_client_fill(client, &burst, i, reply_every);
		rp_queue_send(client->via->queue, &burst);
	}
	while (client->unstamped == before && !(client->peer_counts && client->stamp_at)) {
		if (rp_stop_requested() || rp_now() >= overdue)
			return false;
		if (!rp_raw_client_greet(client, GREETING_NS / 5))
			rp_raw_client_poll(client);
	}
	return true;
}

bool rp_raw_lat_contact(struct rp_raw_client *client, const struct rp_plan *plan, uint64_t wait_ns,
			uint64_t *probes)
{
	uint64_t deadline = rp_now() + wait_ns;
	bool answered;

	rp_raw_client_begin(client, plan->bytes - RP_FCS_BYTES, RP_RUN_UNCOUNTED);
	answered = rp_raw_client_greet(client, GREETING_NS);
	*probes = 0;
	while (!answered && !rp_stop_requested()) {
		if (*probes > 0 && rp_now() >= deadline)
			break;
		answered = exchange_once(client, plan->reply_every);
		(*probes)++;
	}
	if (answered)
		*probes = client->peer_counts ? 0 : 1;
	return answered;
}

void rp_raw_lat_top_up(struct rp_raw_client *client, uint64_t lost)
{
	/* If it was the replies that were lost, the server is done and stays silent. */
	for (int silences = 0; lost && silences < 2;) {
		if (exchange_once(client, 1)) {
			silences = 0;
			lost--;
		} else {
			silences++;
		}
	}
}
