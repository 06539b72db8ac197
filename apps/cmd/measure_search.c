/* bw --search: runs the trials that measure/search.h asks for. */
#include <math.h>

#include "cmd/measurement.h"

#define WAITING_SHARE 0.2 /* a sender that waits for more of the time is not the limit */
#define KEPT_SHARE    0.95
#define BUSY_SHARE    0.7 /* a receiver that is busy for more of the time is */

#define LEAST_PACKETS  20.0 /* a second */
#define LEAST_MESSAGES 2    /* in a long trial */
#define COARSE_FACTOR  1.05

/* A queue that takes longer than both of these to empty has been growing. */
#define QUEUE_NS    (50 * RP_MS)
#define QUEUE_SHARE 0.02 /* of the trial */

static uint32_t packets_of(const struct measurement *m, uint32_t bytes)
{
	return options_raw(m->session.opt) ? 1 : rp_packets_for(bytes, m->results.path_mtu);
}

/* The round trips tell a queue from a peer that has merely stalled at the end. */
static bool has_filled_queue(const struct rp_result *result)
{
	const struct rp_distribution *rtt = &result->rtt_ns;
	uint64_t queued_ns = rp_excess(result->drained_ns, rtt->min);

	if (rp_result_lost(result) || rtt->max - rtt->min < QUEUE_NS / 2)
		return false;
	return queued_ns > QUEUE_NS && rp_ratio(queued_ns, result->elapsed_ns) > QUEUE_SHARE;
}

static enum rp_limit place_of_loss(const struct rp_result *result)
{
	uint64_t lost = rp_result_lost(result) + result->lost_reverse;
	uint64_t here = result->rx_dropped + result->tx_dropped;
	uint64_t there = result->peer_rx_dropped + result->rc.answers[RP_NAK_RNR];

	/* One lost packet causes many resends, so with RoCE any drop in a ring explains them. */
	if (result->roce || !lost)
		lost = 1;
	if (2 * (here + there) < lost)
		return RP_LIMIT_NETWORK;
	return here > there ? RP_LIMIT_SENDER : RP_LIMIT_RECEIVER;
}

static enum rp_limit cause_of_slowness(const struct measurement *m, const struct rp_result *result)
{
	bool receiver_is_busy = rp_ratio(result->peer_busy_ns, result->elapsed_ns) > BUSY_SHARE;

	if (rp_ratio(result->waited_ns, result->elapsed_ns) < WAITING_SHARE)
		return RP_LIMIT_SENDER;
	if (result->rc.rate_cuts)
		return RP_LIMIT_NETWORK;
	if (receiver_is_busy || m->session.local.device.profile->closed)
		return RP_LIMIT_RECEIVER;
	return RP_LIMIT_NETWORK;
}

static struct rp_plan plan_of(const struct measurement *m, uint32_t bytes,
			      const struct rp_rate_trial *trial)
{
	const struct rp_search *search = &m->results.search;
	struct rp_plan plan = measurement_plan(m, bytes);
	double packets = trial->rate * rp_ratio(trial->duration_ns, RP_SECOND);

	packets *= packets_of(m, bytes);
	plan.rate = trial->rate / options_queues(m->session.opt);
	plan.duration_ns = trial->duration_ns;
	plan.is_trial = true;
	plan.keeps_spacing = true;
	if (trial->kind != RP_TRIAL_CONTROL)
		plan.most_lost = rp_some((uint64_t)(search->tolerance * packets));
	return plan;
}

static bool run_trial(struct measurement *m, uint32_t bytes, phase_runner *run_phase,
		      struct rp_rate_trial *trial, struct rp_result *result)
{
	const struct rp_search *search = &m->results.search;
	struct rp_plan plan = plan_of(m, bytes, trial);
	uint64_t start = rp_now();
	bool go_on = run_phase(m, &plan, result);

	/* It ended for a loss that has turned out to be tolerable, and so proves nothing. */
	if (go_on && result->has_ended_early && rp_result_loss_share(result) <= search->tolerance) {
		plan.most_lost.set = false;
		go_on = run_phase(m, &plan, result);
	}
	trial->elapsed_ns = rp_now() - start;
	trial->offered = rp_result_per_second(result, result->sent);
	trial->delivered =
		rp_ratio(result->received.value, result->elapsed_ns + result->drained_ns) * 1e9;
	trial->has_filled_queue = has_filled_queue(result);
	trial->loss = rp_result_loss_share(result);
	if (rp_trial_has_passed(search, trial))
		trial->limit = cause_of_slowness(m, result);
	else
		trial->limit = place_of_loss(result);
	return go_on;
}

static void note_doubts(struct measurement *m, uint32_t bytes)
{
	const struct rp_search *search = &m->results.search;
	const struct rp_rate_trial *last = &search->trials[search->count - 1];
	const struct rp_rate_trial *found = rp_search_result(search);
	struct rp_report *report = &m->session.outcome.report;

	if (!found) {
		m->failed = true;
		rp_report_note(
			report, "no-lossless-rate",
			"With %u bytes, no rate passed. At %.3g a second, %.3g%% were lost. Run "
			"'rdmapkt diag' to find out why, or allow for that with --max-loss.",
			bytes, last->rate, 100 * last->loss);
	} else if (search->has_lost_above && found->offered < KEPT_SHARE * found->rate) {
		rp_report_note(
			report, "behind-schedule",
			"With %u bytes, the last passing trial sent only %.0f%% of its rate, so "
			"the path may carry more. Use a core that nothing else runs on.",
			bytes, 100 * found->offered / found->rate);
	}
	if (found && search->is_out_of_time && search->failing > COARSE_FACTOR * search->passing)
		rp_report_note(
			report, "out-of-time",
			"With %u bytes, the search ran out of time. The limit lies between %.4g "
			"and %.4g Mpps. Repeat it with --rate_limit at the higher rate.",
			bytes, search->passing / 1e6, search->failing / 1e6);
	if (search->is_loss_steady) {
		rp_report_note(
			report, "steady-loss",
			"With %u bytes, the path lost only %.3g%% at four times the lossless "
			"rate. So that rate is not its capacity, and something else drops frames. "
			"Run 'rdmapkt diag', or allow for that with --max-loss.",
			bytes, 100 * last->loss);
	}
}

bool measurement_search(struct measurement *m, uint32_t bytes, phase_runner *run_phase)
{
	const struct options *opt = m->session.opt;
	struct rp_search *search = &m->results.search;
	struct rp_result shown = { .bytes = bytes, .roce = !options_raw(opt) }, result;
	double least_rate = fmax(LEAST_PACKETS / packets_of(m, bytes),
				 LEAST_MESSAGES / rp_ratio(opt->run.duration_ns.value, RP_SECOND));
	bool go_on = true;

	rp_search_init(search, least_rate, measurement_per_second(opt, opt->run.rate, bytes),
		       opt->limits.loss.value, opt->run.duration_ns.value);
	while (go_on && !search->is_over) {
		struct rp_rate_trial trial = search->next;

		go_on = run_trial(m, bytes, run_phase, &trial, &result);
		if (!go_on)
			break;
		search_print_trial(m->session.outcome.progress, search, bytes, &trial);
		if (rp_search_take(search, &trial))
			shown = result;
	}
	if (go_on)
		note_doubts(m, bytes);
	shown.limit = search->limit;
	measurement_show(m, &shown);
	return go_on;
}
