/* bw --search: runs the trials that measure/search.h asks for. */
#include "cmd/measurement.h"

#define WAITING_SHARE 0.2 /* a sender that waits for more of the time is not the limit */
#define KEPT_SHARE    0.95
#define BUSY_SHARE    0.7 /* a receiver that is busy for more of the time is */

static enum rp_limit place_of_loss(const struct rp_result *result)
{
	uint64_t lost = rp_result_lost(result) + result->lost_reverse;
	uint64_t here = result->rx_dropped + result->tx_dropped;
	uint64_t there = result->peer_rx_dropped + result->rc.answers[RP_NAK_RNR];

	/* One lost packet causes many resends, so with RoCE any drop in a ring explains them. */
	if (result->roce)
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

	if (!options_raw(m->session.opt))
		packets *= rp_packets_for(bytes, m->results.path_mtu);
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
	trial->delivered = rp_result_per_second(result, result->received.value);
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
			"With %u bytes, no rate passed. At %.0f a second, %.3g%% were lost. Run "
			"'rdmapkt diag' to find out why, or allow for that with --max-loss.",
			bytes, last->rate, 100 * last->loss);
	} else if (search->has_lost_above && found->offered < KEPT_SHARE * found->rate) {
		rp_report_note(report, "behind-schedule",
			       "With %u bytes, the last passing trial sent only %.0f%% of its "
			       "rate, so the "
			       "path may carry more. Use a core that nothing else runs on.",
			       bytes, 100 * found->offered / found->rate);
	}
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
	bool go_on = true;

	rp_search_init(search, measurement_per_second(opt, opt->run.rate, bytes),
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
