/* What an experiment has covered, and the loss that none of its patterns explains. */
#include "base/statistics.h"
#include "experiment/state.h"

#define ECHO_OUTAGES_MAX 2
#define LONG_ANSWER_NS	 (500 * RP_MS)

#define MISPLACED_SHARE	       0.005
#define MISPLACED_SERIAL_SHARE 0.03

/* So many losses fall into a quarter of the probes by chance less than once in 1,000 times. */
#define CLUSTERED_LOSSES 8

/* Not every port of a lossy path can be found, so further loss is put down to that path. */
static bool view_is_explained(const struct rp_experiment *experiment, enum rp_view view)
{
	const struct rp_view_state *state = &experiment->views[view];

	return state->bad_port_loss > 0 && !state->has_general_loss;
}

static bool is_explained(const struct rp_experiment *experiment, const struct rp_sample *sample)
{
	bool may_be_there = sample->reception != RP_RECEIVED;
	bool may_be_back = sample->reception != RP_NOT_RECEIVED;

	if (view_is_explained(experiment, RP_VIEW_ROUND_TRIP))
		return true;
	return (may_be_there && view_is_explained(experiment, RP_VIEW_THERE)) ||
	       (may_be_back && view_is_explained(experiment, RP_VIEW_BACK));
}

static bool is_unexplained_loss(const struct rp_experiment *experiment,
				const struct rp_sample *sample)
{
	return sample->outcome == RP_LOST && !is_explained(experiment, sample);
}

static bool belongs_to_rest(const struct rp_experiment *experiment, const struct rp_sample *sample)
{
	if (sample->place)
		return false;
	return rp_sample_counts(sample, RP_VIEW_ROUND_TRIP) &&
	       rp_scope_holds(experiment->scope, &sample->conditions);
}

struct rp_stream_evidence rp_unexplained_loss(const struct rp_experiment *experiment)
{
	struct rp_stream_evidence stream = { 0 };

	RP_EACH_SAMPLE(sample, &experiment->log, 0) {
		if (!belongs_to_rest(experiment, sample))
			continue;
		stream.sent++;
		stream.frame_bytes =
			(uint32_t)rp_max(stream.frame_bytes, sample->conditions.frame_bytes);
		if (!is_unexplained_loss(experiment, sample))
			continue;
		stream.unanswered++;
		if (sample->reception == RP_NOT_RECEIVED)
			stream.forward++;
		else if (sample->reception == RP_RECEIVED)
			stream.reverse++;
	}
	return stream;
}

/* Where frames are late as well as lost, a few losses are placed in the wrong direction. */
static bool may_be_misplaced(const struct rp_experiment *experiment, uint64_t losses)
{
	double share = experiment->prober->is_serial ? MISPLACED_SERIAL_SHARE : MISPLACED_SHARE;
	uint32_t all_losses = 0;

	RP_EACH_SAMPLE(sample, &experiment->log, 0)
		all_losses += sample->outcome == RP_LOST && !sample->is_excused;
	return (double)losses <= share * all_losses;
}

static void add_to_stream(const struct rp_experiment *experiment)
{
	struct rp_stream_evidence *sum = &experiment->evidence->stream;
	struct rp_stream_evidence rest = rp_unexplained_loss(experiment);

	sum->frame_bytes = (uint32_t)rp_max(sum->frame_bytes, rest.frame_bytes);
	sum->sent += rest.sent;
	if (may_be_misplaced(experiment, rest.unanswered))
		return;
	sum->unanswered += rest.unanswered;
	sum->forward += rest.forward;
	sum->reverse += rest.reverse;
}

static struct rp_period find_loss_period(const struct rp_experiment *experiment)
{
	const struct rp_sample *first = NULL, *last = NULL;
	uint32_t losses = 0;

	RP_EACH_SAMPLE(sample, &experiment->log, 0) {
		if (!belongs_to_rest(experiment, sample) ||
		    !is_unexplained_loss(experiment, sample))
			continue;
		if (!first)
			first = sample;
		last = sample;
		losses++;
	}
	if (!first || losses < CLUSTERED_LOSSES || last - first > experiment->log.count / 4)
		return (struct rp_period){ 0 };
	return (struct rp_period){ .start_unix_ns = rp_unix_time_of(first->sent_ns),
				   .ns = last->sent_ns - first->sent_ns };
}

static uint32_t count_ports(const struct rp_experiment *experiment, enum rp_way way,
			    uint32_t least_frame_bytes)
{
	bool is_used[RP_PORTS_MAX] = { 0 };
	uint32_t count = 0;

	RP_EACH_SAMPLE(sample, &experiment->log, 0) {
		uint16_t port = sample->conditions.port[way];

		if (sample->outcome != RP_ANSWERED || is_used[port] ||
		    sample->conditions.frame_bytes < least_frame_bytes)
			continue;
		is_used[port] = true;
		count++;
	}
	return count;
}

/* Only the survey is spread evenly over the ports, so only it gives a bound for them all. */
static void bound_loss(const struct rp_experiment *experiment, uint32_t full_bytes,
		       struct rp_bounds *bounds)
{
	uint32_t *full_size_lost = &experiment->summary->full_size_lost;

	RP_EACH_SAMPLE(sample, &experiment->log, 0) {
		bool is_full_size = sample->conditions.frame_bytes >= full_bytes;

		if (sample->role != RP_ROLE_SURVEY || !belongs_to_rest(experiment, sample))
			continue;
		bounds->probes++;
		bounds->full_size_probes += is_full_size;
		if (sample->outcome != RP_LOST)
			continue;
		bounds->lost++;
		*full_size_lost += is_full_size;
	}
	bounds->loss_ruled_out = rp_loss_upper_bound(bounds->lost, bounds->probes);
	bounds->full_size_loss_ruled_out =
		rp_loss_upper_bound(*full_size_lost, bounds->full_size_probes);
}

static uint32_t largest_answered(const struct rp_experiment *experiment)
{
	uint64_t bytes = 0;

	RP_EACH_SAMPLE(sample, &experiment->log, 0)
		if (sample->outcome == RP_ANSWERED && belongs_to_rest(experiment, sample))
			bytes = rp_max(bytes, sample->conditions.frame_bytes);
	return (uint32_t)bytes;
}

static void sum_bursts(const struct rp_experiment *experiment, struct rp_bounds *bounds)
{
	struct rp_order_evidence *order = &experiment->evidence->order;
	uint64_t bits = 0, ns = 0;

	RP_EACH_SAMPLE(sample, &experiment->log, 0) {
		if (!sample->place)
			continue;
		rp_sample_tally(sample, RP_VIEW_ROUND_TRIP, &order->probes);
		order->overtaken += sample->is_overtaken;
		bounds->bursts += sample->place == 1;
		bounds->burst_frames = experiment->prober->burst_frames;
		if (sample->place == 1)
			continue;
		bits += UINT64_C(8) * sample->conditions.frame_bytes;
		ns += sample->sent_ns - sample[-1].sent_ns;
	}
	bounds->burst_gbps = rp_ratio(bits, ns);
}

static struct rp_bounds find_bounds(const struct rp_experiment *experiment)
{
	const struct rp_prober *prober = experiment->prober;
	uint32_t largest = largest_answered(experiment);
	struct rp_bounds bounds = {
		.source_ports = count_ports(experiment, RP_THERE, 0),
		.return_ports = count_ports(experiment, RP_BACK, 0),
		.full_size_source_ports = count_ports(experiment, RP_THERE, largest),
		.smallest_frame_bytes = prober->smallest_frame_bytes,
		.largest_frame_bytes = largest,
		.largest_return_frame_bytes = largest,
	};

	if (prober->size_direction == RP_FORWARD)
		bounds.largest_return_frame_bytes = 0;
	if (prober->size_direction == RP_REVERSE)
		bounds.largest_frame_bytes = prober->smallest_frame_bytes;
	experiment->summary->full_size_return_ports = count_ports(experiment, RP_BACK, largest);
	bound_loss(experiment, largest, &bounds);
	bounds.probes_per_second =
		(uint32_t)rp_ratio(bounds.probes * RP_SECOND, experiment->survey_ns);
	sum_bursts(experiment, &bounds);
	return bounds;
}

static void add_outages(struct rp_outages *sum, const struct rp_outages *more)
{
	sum->lost_in_stalls += more->lost_in_stalls;
	if (!more->count)
		return;
	if (!sum->count) {
		sum->first = more->first;
		sum->by = more->by;
	}
	if (more->longest.ns > sum->longest.ns)
		sum->longest = more->longest;
	sum->count += more->count;
	sum->had_few_paths |= more->had_few_paths;
	sum->last_is_open = more->last_is_open;
	sum->lost += more->lost;
	sum->lost_there += more->lost_there;
	sum->lost_back += more->lost_back;
	rp_tries_add(&sum->outside, more->outside);
}

/* An answer that was late while we went on sending was held up elsewhere, and not by us. */
static uint64_t longest_peer_stall(const struct rp_log *log)
{
	uint64_t longest_ns = 0;

	for (uint32_t id = 0; id + 1 < log->count; id++) {
		const struct rp_sample *sample = &log->samples[id];
		uint64_t delay_ns =
			rp_excess(sample->answered_ns, sample->sent_ns + log->least_rtt_ns);
		const struct rp_sample *later = &log->samples[rp_min(id + 32, log->count - 1)];

		if (delay_ns >= LONG_ANSWER_NS && later->sent_ns < sample->answered_ns)
			longest_ns = rp_max(longest_ns, delay_ns);
	}
	return longest_ns;
}

bool rp_icmp_is_limited(const struct rp_experiment *experiment, const struct rp_outages *outages)
{
	return experiment->plan->aim == RP_AIM_SIZE && outages->count > ECHO_OUTAGES_MAX;
}

/* A rate limit on ICMP silences echoes again and again, and an outage does not. */
static bool may_be_icmp_limit(const struct rp_experiment *experiment,
			      const struct rp_outages *outages)
{
	if (experiment->plan->aim != RP_AIM_SIZE || (outages->count == 1 && outages->last_is_open))
		return false;
	return rp_icmp_is_limited(experiment, outages) ||
	       outages->outside.answered < experiment->plan->least_probes;
}

static void add_to_port(const struct rp_sample *sample, enum rp_view view,
			struct rp_port_results *results)
{
	enum rp_way way = rp_view_way(view);
	struct rp_port_result *port = &results->of[way][sample->conditions.port[way]];
	uint64_t rtt_ns = sample->answered_ns - sample->sent_ns;

	rp_sample_tally(sample, view, &port->probes);
	if (sample->outcome == RP_ANSWERED && (!port->least_rtt_ns || rtt_ns < port->least_rtt_ns))
		port->least_rtt_ns = rtt_ns;
}

static void sum_ports(const struct rp_experiment *experiment, struct rp_port_results *results)
{
	RP_EACH_SAMPLE(sample, &experiment->log, 0) {
		if (!rp_sample_is_fair(sample))
			continue;
		if (!experiment->prober->asks_for_receptions) {
			add_to_port(sample, RP_VIEW_ROUND_TRIP, results);
			continue;
		}
		add_to_port(sample, RP_VIEW_THERE, results);
		add_to_port(sample, RP_VIEW_BACK, results);
	}
}

void rp_summarise(struct rp_experiment *experiment)
{
	struct rp_experiment_evidence *evidence = &experiment->evidence->experiments;
	struct rp_experiment_summary *summary = experiment->summary;
	struct rp_outages outages = rp_find_outages(experiment);

	rp_find_episode(experiment, &outages);
	if (!may_be_icmp_limit(experiment, &outages))
		add_outages(&evidence->outages, &outages);
	rp_sum_class_arrivals(experiment);
	summary->sent = experiment->log.count;
	summary->bounds = find_bounds(experiment);
	summary->loss_period = find_loss_period(experiment);
	if (experiment->plan->aim == RP_AIM_ALL_LOSS)
		add_to_stream(experiment);
	if (experiment->plan->aim == RP_AIM_ALL_LOSS && experiment->plan->ports)
		sum_ports(experiment, experiment->plan->ports);
	evidence->damaged_at_peer += experiment->prober->damaged_at_peer;
	evidence->unsent_by_peer += experiment->prober->unsent_by_peer;
	if (experiment->plan->aim == RP_AIM_ALL_LOSS && !evidence->unsent) {
		evidence->unsent = experiment->prober->unsent;
		evidence->send_error = experiment->prober->send_error;
	}
	evidence->peer_stalled_ns =
		rp_max(evidence->peer_stalled_ns, longest_peer_stall(&experiment->log));
}
