/* Sends the trials whose answers say what they answer: probes to a task, CM requests and pings. */
#include <stdlib.h>

#include "agent/schedule.h"
#include "base/random.h"
#include "base/time.h"

#define LAST_ECHO_NS   (50 * RP_MS)  /* without it, only a time is missing */
#define LAST_ANSWER_NS (500 * RP_MS) /* without it, a probe is lost */
#define NUMBER_BITS    8

/* Only the latest request of a trial is timed. */
struct latest_request {
	uint64_t sent_ns;    /* by CLOCK_REALTIME */
	uint64_t overdue_ns; /* by CLOCK_MONOTONIC */
	uint8_t number;
};

struct trial_job {
	struct rp_job base;
	struct rp_endpoint *end;
	const struct rp_order *order;
	struct rp_trial_result *results;
	struct rp_schedule schedule;
	uint32_t key; /* tells its requests from those of other orders */
	bool can_ping;
	uint32_t awaited_echoes, awaited_answers;
	uint64_t start_ns, last_send_ns;
	uint64_t last_sends_ns[RP_TRIAL_PROBES_MAX]; /* of the probes with each number */
	struct latest_request *latest; /* for each trial of the order, if any peer has no task */
};

static struct trial_job *trials_of(struct rp_job *job)
{
	return (struct trial_job *)job;
}

static void send_probe(struct trial_job *job, struct rp_scheduled_probe next)
{
	const struct rp_trial *trial = &job->order->trials.at[next.trial];
	struct rp_path path = rp_endpoint_path(job->end, &trial->flow.peer, trial->flow.sport);
	struct rp_fabric_probe probe = { .kind = RP_FABRIC_PROBE,
					 .round = job->order->round,
					 .slot = (uint16_t)rp_min(trial->slot, RP_SLOTS_MAX),
					 .trial = next.trial,
					 .number = next.number,
					 .traffic_class = job->end->traffic_class };
	int failure;

	if (rp_trial_times_probe(trial, next.number)) {
		rp_endpoint_prepare(job->end, &path);
		probe.kind = RP_FABRIC_TIMED_PROBE;
		probe.sent_ns = rp_time_ns(CLOCK_REALTIME);
	}
	failure = rp_endpoint_send_probe(job->end, &path, trial->flow.peer_qpn, probe,
					 trial->payload_bytes, next.number);
	rp_trial_record_send(&job->results[next.trial], next.number, failure);
	if (!failure && probe.kind == RP_FABRIC_TIMED_PROBE)
		job->awaited_echoes++;
}

static void send_request(struct trial_job *job, struct rp_scheduled_probe next)
{
	const struct rp_trial *trial = &job->order->trials.at[next.trial];
	struct rp_path path = rp_endpoint_path(job->end, &trial->flow.peer, trial->flow.sport);
	uint32_t id = (uint32_t)next.trial << NUMBER_BITS | next.number;
	int failure;

	if (trial->flow.sport)
		rp_endpoint_prepare(job->end, &path);
	job->latest[next.trial].number = next.number;
	job->latest[next.trial].sent_ns = rp_time_ns(CLOCK_REALTIME);
	if (trial->flow.sport)
		failure = rp_endpoint_send_request(job->end, &path, (uint64_t)job->key << 32 | id);
	else
		failure = rp_endpoint_send_ping(job->end, &path.dgid, id, trial->payload_bytes);
	job->latest[next.trial].overdue_ns = rp_time_ns(CLOCK_MONOTONIC) + LAST_ANSWER_NS;
	if (rp_trial_record_send(&job->results[next.trial], next.number, failure))
		job->awaited_answers++;
}

static void send_next(struct trial_job *job)
{
	struct rp_scheduled_probe next = rp_schedule_take(&job->schedule);
	const struct rp_flow_key *flow = &job->order->trials.at[next.trial].flow;

	if (flow->peer_qpn)
		send_probe(job, next);
	else if (flow->sport || job->can_ping)
		send_request(job, next);
	else
		return;
	rp_endpoint_keep_pace(job->end);
	job->last_send_ns = rp_time_ns(CLOCK_MONOTONIC);
	job->last_sends_ns[next.number] = job->last_send_ns;
}

static uint64_t step(struct rp_job *base, uint64_t now_ns)
{
	struct trial_job *job = trials_of(base);
	uint64_t end_ns = 0;

	if (!rp_schedule_is_done(&job->schedule) && now_ns >= job->end->pace.next_ns)
		send_next(job);
	if (!rp_schedule_is_done(&job->schedule))
		return job->end->pace.next_ns;
	if (job->awaited_answers)
		end_ns = job->last_send_ns + LAST_ANSWER_NS;
	else if (job->awaited_echoes)
		end_ns = job->last_send_ns + LAST_ECHO_NS;
	if (now_ns >= end_ns)
		return RP_NEVER;
	return end_ns;
}

/* NULL unless this job has sent that probe. */
static struct rp_trial_result *find_result(const struct trial_job *job, uint32_t trial,
					   uint8_t number)
{
	if (trial >= job->order->trials.count || number >= RP_TRIAL_PROBES_MAX)
		return NULL;
	if (job->order->trials.at[trial].flow.nic != job->end->index)
		return NULL;
	if (!(job->results[trial].sent >> number & 1))
		return NULL;
	return &job->results[trial];
}

static void record_rtt(struct trial_job *job, struct rp_trial_result *result, uint64_t rtt_ns)
{
	if (!rp_wall_clock_has_stepped(&job->end->clock, job->start_ns))
		rp_trial_record_rtt(result, rtt_ns);
}

static void take_echo(struct rp_job *base, const struct rp_probe_arrival *arrival)
{
	struct trial_job *job = trials_of(base);
	const struct rp_fabric_probe *echo = &arrival->probe;
	struct rp_trial_result *result = find_result(job, echo->trial, echo->number);

	if (!result || echo->round != job->order->round)
		return;
	record_rtt(job, result, rp_excess(arrival->at_ns, echo->sent_ns + echo->held_ns));
	if (job->awaited_echoes)
		job->awaited_echoes--;
	if (!job->awaited_echoes)
		base->due_ns = 0;
}

static void take_answer(struct trial_job *job, uint32_t id, uint64_t arrived_ns)
{
	uint32_t trial = id >> NUMBER_BITS;
	uint8_t number = (uint8_t)id;
	struct rp_trial_result *result = find_result(job, trial, number);

	if (!job->awaited_answers || !result || (result->answered >> number & 1))
		return;
	result->answered |= UINT64_C(1) << number;
	if (job->latest[trial].number == number &&
	    rp_trial_times_probe(&job->order->trials.at[trial], number))
		record_rtt(job, result, rp_excess(arrived_ns, job->latest[trial].sent_ns));
	job->awaited_answers--;
	if (!job->awaited_answers)
		job->base.due_ns = 0;
}

static void take_reject(struct rp_job *job, uint64_t transaction, uint64_t arrived_ns)
{
	if (transaction >> 32 == trials_of(job)->key)
		take_answer(trials_of(job), (uint32_t)transaction, arrived_ns);
}

static void take_ping_reply(struct rp_job *job, uint32_t id)
{
	take_answer(trials_of(job), id, rp_time_ns(CLOCK_REALTIME));
}

/* If time has run out, a request whose answer may still come has not been tried. */
static void strike_recent_requests(const struct trial_job *job, uint64_t now_ns)
{
	uint64_t recent = 0;

	for (int number = 0; number < RP_TRIAL_PROBES_MAX; number++)
		if (now_ns < job->last_sends_ns[number] + LAST_ANSWER_NS)
			recent |= UINT64_C(1) << number;
	for (size_t i = 0; i < job->order->trials.count; i++) {
		const struct rp_trial *trial = &job->order->trials.at[i];

		if (trial->flow.nic != job->end->index || trial->flow.peer_qpn)
			continue;
		if (now_ns >= job->latest[i].overdue_ns)
			continue;
		if (!rp_trial_is_counted(job->end, trial))
			job->results[i].sent &= ~recent | job->results[i].answered;
	}
}

static void close_job(struct rp_job *base, uint64_t now_ns)
{
	struct trial_job *job = trials_of(base);

	if (job->awaited_answers)
		strike_recent_requests(job, now_ns);
	rp_pinger_close(&job->end->pinger);
	rp_schedule_free(&job->schedule);
	free(job->latest);
	free(job);
}

static bool prepare_requests(struct trial_job *job)
{
	bool has_requests = false, has_pings = false;

	RP_EACH(trial, job->schedule.trials) {
		const struct rp_flow_key *flow = &job->order->trials.at[*trial].flow;

		has_requests |= !flow->peer_qpn;
		has_pings |= !flow->peer_qpn && !flow->sport;
	}
	if (has_pings) {
		job->end->pinger.path = rp_endpoint_path(job->end, &(struct rp_gid){ 0 }, 0);
		job->can_ping = rp_pinger_open(&job->end->pinger);
		job->base.times_by_waking = true;
	}
	if (has_requests)
		job->latest = calloc(job->order->trials.count, sizeof(*job->latest));
	return !has_requests || job->latest;
}

bool rp_trials_start(struct rp_endpoint *end, const struct rp_order *order, struct rp_reply *reply)
{
	static const struct rp_job_ops ops = { .step = step,
					       .close = close_job,
					       .take_echo = take_echo,
					       .take_reject = take_reject,
					       .take_ping_reply = take_ping_reply };
	struct trial_job *job = malloc(sizeof(*job));

	if (!job)
		return false;
	*job = (struct trial_job){ .base.ops = &ops,
				   .end = end,
				   .order = order,
				   .results = reply->trials.at,
				   .key = (uint32_t)rp_random(&end->random) };
	rp_wall_clock_has_stepped(&end->clock, 0); /* an earlier step spoils none of its times */
	job->start_ns = rp_time_ns(CLOCK_MONOTONIC);
	end->jobs.at[end->jobs.count++] = &job->base;
	if (!rp_schedule_init(&job->schedule, end, order, false))
		return false;
	return prepare_requests(job);
}
