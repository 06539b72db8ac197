#include "measure/nic_timer.h"

#include "port/clock.h"

#define BATCH	       8
#define BATCH_NS       (2 * RP_US) /* more than a batch takes */
#define BATCHES_MAX    512	   /* twice what a sniffer holds */
#define LAST_COPIES_NS (20 * RP_MS)

/* This may run while a round trip is being timed, so it only takes a note. */
static void see_frame(void *context, const struct rp_packet *pkt, uint64_t ticks)
{
	struct rp_nic_timer *timer = context;
	struct rp_seen_frame frame = { .ticks = ticks };

	frame.role = rp_probe_frames_role(&timer->frames, pkt, &frame.sequence);
	if (frame.role == RP_ROLE_FOREIGN)
		timer->foreign++;
	if (frame.role == RP_ROLE_FOREIGN || frame.role == RP_ROLE_OURS)
		return;
	/* Of the many ACKs that a long message may draw, only the last one matters. */
	if (timer->seen_count == RP_NIC_TIMER_FRAMES)
		timer->seen_count--;
	timer->seen[timer->seen_count] = frame;
	timer->seen_count++;
}

struct rp_nic_timer *rp_nic_timer_begin(struct rp_nic_timer *timer, struct rp_probe_frames frames)
{
	if (!timer || timer->fault || timer->timestamps.status != RP_TIMESTAMPS_ON)
		return NULL;
	rp_nic_matcher_init(&timer->matcher, timer->timestamps.clock, timer->rtt, timer->host);
	timer->frames = frames;
	timer->unanswered.set = false;
	timer->seen_count = 0;
	timer->foreign = 0;
	timer->foreign_since_ns = rp_now();
	rp_timestamps_start(&timer->timestamps, (struct rp_frame_observer){ see_frame, timer });
	timer->is_running = timer->timestamps.status == RP_TIMESTAMPS_ON;
	return timer->is_running ? timer : NULL;
}

void rp_nic_timer_add(struct rp_nic_timer *timer, uint64_t probe, uint64_t from_ns,
		      uint64_t arrival_ns)
{
	rp_nic_matcher_timed(&timer->matcher, probe, from_ns, arrival_ns);
}

static void match_frame(struct rp_nic_timer *timer, const struct rp_seen_frame *frame,
			uint64_t begun)
{
	struct rp_maybe probe = timer->unanswered;

	if (frame->role != RP_ROLE_PLAIN_ANSWER)
		probe = rp_probe_frames_number(&timer->frames, frame->role, frame->sequence, begun);
	if (!probe.set)
		return;
	if (frame->role == RP_ROLE_PROBE) {
		rp_nic_matcher_sent(&timer->matcher, probe.value, frame->ticks);
		timer->unanswered = probe;
	} else {
		rp_nic_matcher_answered(&timer->matcher, probe.value, frame->ticks);
		timer->unanswered.set = false;
	}
}

static void match_seen_frames(struct rp_nic_timer *timer, uint64_t begun)
{
	for (unsigned int i = 0; i < timer->seen_count; i++)
		match_frame(timer, &timer->seen[i], begun);
	timer->seen_count = 0;
}

static void stop(struct rp_nic_timer *timer)
{
	rp_timestamps_stop(&timer->timestamps);
	timer->is_running = false;
}

/* A port that was quiet at the start can get a job during a long run. */
static void stop_if_busy(struct rp_nic_timer *timer)
{
	uint64_t elapsed_ns = rp_now() - timer->foreign_since_ns;

	if (elapsed_ns >= RP_SECOND) {
		timer->foreign = 0;
		timer->foreign_since_ns += elapsed_ns;
	} else if (timer->foreign > RP_BUSY_FRAMES_PER_SECOND) {
		timer->timestamps.status = RP_TIMESTAMPS_BUSY;
		timer->timestamps.attempt.frames_per_second =
			(uint64_t)(rp_ratio(timer->foreign, elapsed_ns) * 1e9);
		stop(timer);
	}
}

void rp_nic_timer_collect(struct rp_nic_timer *timer, uint64_t begun, uint64_t due_ns)
{
	unsigned int polled = BATCH;

	match_seen_frames(timer, begun);
	if (!timer->is_running || !timer->timestamps.has_own_sniffer)
		return;
	for (unsigned int i = 0; i < BATCHES_MAX && polled == BATCH; i++) {
		if (rp_now() + BATCH_NS > due_ns)
			return;
		polled = rp_timestamps_poll(&timer->timestamps, BATCH);
		match_seen_frames(timer, begun);
	}
	if (!timer->even_if_busy)
		stop_if_busy(timer);
}

struct rp_nic_times rp_nic_timer_end(struct rp_nic_timer *timer, uint64_t begun)
{
	const struct rp_nic_matcher *matcher = &timer->matcher;
	uint64_t deadline = rp_now();

	if (timer->is_running && timer->timestamps.has_own_sniffer)
		deadline += LAST_COPIES_NS;
	do {
		rp_nic_timer_collect(timer, begun, RP_NEVER);
	} while (matcher->paired < matcher->timed && rp_now() < deadline);
	if (timer->is_running)
		stop(timer);
	timer->too_long += matcher->too_long;
	timer->fault = matcher->fault;
	if (timer->fault) {
		rp_histogram_clear(timer->rtt);
		rp_histogram_clear(timer->host);
	}
	return (struct rp_nic_times){ rp_histogram_summary(timer->rtt),
				      rp_histogram_summary(timer->host) };
}
