/*
 * CM requests from a NIC whose RDMA device takes the REJs. We see only its count of them, so one
 * request is in flight at a time. Requests that will probably stay unanswered go in groups instead,
 * after the others. If such a group draws a REJ, its requests are repeated one by one.
 */
#include <stdlib.h>

#include "agent/late_rejects.h"
#include "agent/peer_set.h"
#include "base/random.h"
#include "base/time.h"

#define GROUP_MAX	 32
#define FIRST_SLOWEST_NS (25 * RP_MS)
#define PATIENCE_MIN_NS	 (30 * RP_MS)
#define PATIENCE_MAX_NS	 (400 * RP_MS)
#define POLL_MIN_NS	 (50 * RP_US)

struct peer_record {
	bool has_answered, has_lost;
	struct rp_scheduled_probe first_loss;
};

struct counted_job {
	struct rp_job base;
	struct rp_endpoint *end;
	const struct rp_order *order;
	struct rp_trial_result *results;
	struct rp_schedule schedule;
	struct rp_peer_set peer_set;
	struct peer_record *peers;

	RP_LIST(struct rp_scheduled_probe) postponed; /* until the end of their pass */
	size_t postponed_next;
	struct rp_scheduled_probe repeats[GROUP_MAX];
	unsigned int repeat_count;

	struct rp_scheduled_probe flying[GROUP_MAX];
	unsigned int flying_count;
	bool is_group;	    /* and not a request that is expected to be answered */
	bool is_confirming; /* the one in flight has been answered once, but perhaps not by its peer
			     */
	uint64_t before_send_ns, after_send_ns;
	uint64_t slowest_ns; /* of the recent answers */

	struct rp_late_rejects late;
};

static struct peer_record *peer_of(const struct counted_job *job, struct rp_scheduled_probe probe)
{
	const struct rp_gid *peer = &job->order->trials.at[probe.trial].flow.peer;

	return &job->peers[rp_peer_set_number(&job->peer_set, peer)];
}

static bool seems_dead(const struct counted_job *job, struct rp_scheduled_probe probe)
{
	const struct rp_trial_result *result = &job->results[probe.trial];
	const struct peer_record *peer = peer_of(job, probe);

	if (!peer->has_answered)
		return peer->has_lost;
	return !result->answered && __builtin_popcountll(result->sent) >= 2;
}

static uint64_t patience_ns(const struct counted_job *job)
{
	return rp_min(rp_max(4 * job->slowest_ns, PATIENCE_MIN_NS), PATIENCE_MAX_NS);
}

static void take_surplus(struct counted_job *job, uint64_t rejects, uint64_t now_ns)
{
	if (!rejects)
		return;
	job->slowest_ns = patience_ns(job);
	if (!rp_late_rejects_take(&job->late, rejects, now_ns))
		job->end->has_overrun = true;
}

static void take_loss(struct counted_job *job, struct rp_scheduled_probe probe)
{
	const struct rp_lost_request loss = { .probe = probe, .sent_ns = job->after_send_ns };
	struct peer_record *peer = peer_of(job, probe);

	rp_trial_record_send(&job->results[probe.trial], probe.number, 0);
	rp_late_rejects_add_loss(&job->late, loss, job->is_group);
	if (!peer->has_lost)
		peer->first_loss = probe;
	peer->has_lost = true;
}

static void take_silence(struct counted_job *job, uint64_t now_ns)
{
	if (job->is_confirming) {
		rp_late_rejects_suspect(&job->late, now_ns);
		job->is_confirming = false;
		return;
	}
	for (unsigned int i = 0; i < job->flying_count; i++)
		take_loss(job, job->flying[i]);
}

/* The very first request waits for ARP at both ends, so its silence shows nothing. */
static void note_living_peer(struct counted_job *job, struct peer_record *peer)
{
	if (peer->has_lost && !peer->has_answered)
		rp_late_rejects_strike(&job->late, peer->first_loss);
	peer->has_answered = true;
}

/* A flow's first answer must come twice if it could be the late REJ of another. */
static void take_answer(struct counted_job *job, uint64_t now_ns)
{
	struct rp_scheduled_probe probe = job->flying[0];
	struct rp_trial_result *result = &job->results[probe.trial];
	uint64_t rtt_ns = rp_time_ns(CLOCK_MONOTONIC) - job->before_send_ns;

	if (!job->is_confirming && !result->answered &&
	    rp_late_rejects_may_come(&job->late, now_ns)) {
		job->is_confirming = true;
		job->repeats[job->repeat_count++] = probe;
		return;
	}
	job->is_confirming = false;
	job->slowest_ns = rp_max(rtt_ns, job->slowest_ns - job->slowest_ns / 64);
	rp_trial_record_send(result, probe.number, 0);
	if (!job->end->has_woken_late &&
	    rp_trial_times_probe(&job->order->trials.at[probe.trial], probe.number))
		rp_trial_record_rtt(result, rtt_ns);
	result->answered |= UINT64_C(1) << probe.number;
	note_living_peer(job, peer_of(job, probe));
}

static void send_request(struct counted_job *job, struct rp_scheduled_probe probe)
{
	const struct rp_flow_key *flow = &job->order->trials.at[probe.trial].flow;
	struct rp_path path = rp_endpoint_path(job->end, &flow->peer, flow->sport);
	int failure;

	rp_endpoint_prepare(job->end, &path);
	job->before_send_ns = rp_time_ns(CLOCK_MONOTONIC);
	failure = rp_endpoint_send_request(job->end, &path, rp_random(&job->end->random));
	job->after_send_ns = rp_time_ns(CLOCK_MONOTONIC);
	rp_endpoint_keep_pace(job->end);
	if (!failure) {
		job->flying[job->flying_count++] = probe;
		return;
	}
	job->is_confirming = false;
	rp_trial_record_send(&job->results[probe.trial], probe.number, failure);
}

static bool has_postponed(const struct counted_job *job)
{
	return job->postponed_next < job->postponed.count;
}

static bool pass_goes_on(const struct counted_job *job)
{
	if (rp_schedule_is_done(&job->schedule))
		return false;
	return !has_postponed(job) ||
	       job->postponed.at[job->postponed_next].number == job->schedule.number;
}

static void send_postponed(struct counted_job *job)
{
	struct rp_scheduled_probe probe = job->postponed.at[job->postponed_next++];

	if (!has_postponed(job)) {
		rp_list_free(&job->postponed.any);
		job->postponed_next = 0;
	}
	job->is_group = seems_dead(job, probe);
	send_request(job, probe);
}

static void send_next(struct counted_job *job)
{
	job->is_group = false;
	if (job->repeat_count) {
		send_request(job, job->repeats[--job->repeat_count]);
		return;
	}
	while (pass_goes_on(job)) {
		struct rp_scheduled_probe probe = rp_schedule_take(&job->schedule);
		struct rp_scheduled_probe *place = NULL;

		if (seems_dead(job, probe))
			place = rp_list_add(&job->postponed);
		if (!place) {
			send_request(job, probe);
			return;
		}
		*place = probe;
	}
	send_postponed(job);
}

static bool group_can_grow(const struct counted_job *job)
{
	return job->is_group && job->flying_count < GROUP_MAX && has_postponed(job) &&
	       seems_dead(job, job->postponed.at[job->postponed_next]);
}

/* Its REJs are counted only at its end, so that none is left for the requests that follow. */
static uint64_t await_group(struct counted_job *job, uint64_t now_ns)
{
	uint64_t rejects;

	if (group_can_grow(job) && now_ns >= job->end->pace.next_ns)
		send_postponed(job);
	if (group_can_grow(job))
		return job->end->pace.next_ns;
	if (now_ns < job->after_send_ns + patience_ns(job))
		return job->after_send_ns + patience_ns(job);
	rejects = rp_endpoint_new_rejects(job->end).value;
	take_surplus(job, rp_excess(rejects, job->flying_count), now_ns);
	if (rejects) {
		rp_late_rejects_suspect(&job->late, now_ns);
		memcpy(job->repeats, job->flying, sizeof(job->repeats));
		job->repeat_count = job->flying_count;
	} else {
		take_silence(job, now_ns);
	}
	job->flying_count = 0;
	return now_ns;
}

static uint64_t await_answer(struct counted_job *job, uint64_t now_ns)
{
	uint64_t rejects = rp_endpoint_new_rejects(job->end).value;
	uint64_t waited_ns = rp_excess(now_ns, job->after_send_ns);

	if (!rejects && waited_ns < patience_ns(job))
		return now_ns + rp_max(waited_ns / 2, POLL_MIN_NS);
	take_surplus(job, rp_excess(rejects, 1), now_ns);
	if (rejects)
		take_answer(job, now_ns);
	else
		take_silence(job, now_ns);
	job->flying_count = 0;
	return now_ns;
}

static uint64_t await_late_rejects(const struct counted_job *job, uint64_t now_ns)
{
	if (now_ns >= job->late.last_loss_ns + PATIENCE_MAX_NS)
		return RP_NEVER;
	return job->late.last_loss_ns + PATIENCE_MAX_NS;
}

static uint64_t step(struct rp_job *base, uint64_t now_ns)
{
	struct counted_job *job = (struct counted_job *)base;

	if (job->flying_count && job->is_group)
		return await_group(job, now_ns);
	if (job->flying_count)
		return await_answer(job, now_ns);
	if (now_ns < job->end->pace.next_ns)
		return job->end->pace.next_ns;
	take_surplus(job, rp_endpoint_new_rejects(job->end).value, now_ns);
	if (!job->repeat_count && !has_postponed(job) && rp_schedule_is_done(&job->schedule))
		return await_late_rejects(job, now_ns);
	send_next(job);
	return now_ns;
}

static void close_job(struct rp_job *base, uint64_t now_ns)
{
	struct counted_job *job = (struct counted_job *)base;

	(void)now_ns;
	rp_schedule_free(&job->schedule);
	rp_peer_set_free(&job->peer_set);
	rp_list_free(&job->postponed.any);
	free(job->peers);
	free(job);
}

static bool prepare(struct counted_job *job)
{
	if (!rp_schedule_init(&job->schedule, job->end, job->order, true))
		return false;
	if (rp_schedule_is_done(&job->schedule) || !rp_endpoint_new_rejects(job->end).set) {
		job->base.due_ns = RP_NEVER;
		return true;
	}
	RP_EACH(trial, job->schedule.trials)
		if (!rp_peer_set_add(&job->peer_set, &job->order->trials.at[*trial].flow.peer))
			return false;
	job->peers = calloc(rp_peer_set_finish(&job->peer_set), sizeof(*job->peers));
	return job->peers;
}

bool rp_counted_trials_start(struct rp_endpoint *end, const struct rp_order *order,
			     struct rp_reply *reply)
{
	static const struct rp_job_ops ops = { .step = step, .close = close_job };
	struct counted_job *job = malloc(sizeof(*job));

	if (!job)
		return false;
	*job = (struct counted_job){ .base.ops = &ops,
				     .end = end,
				     .order = order,
				     .results = reply->trials.at,
				     .late.results = reply->trials.at,
				     .slowest_ns = FIRST_SLOWEST_NS };
	end->jobs.at[end->jobs.count++] = &job->base;
	return prepare(job);
}
