/* Pass or fail, for scripts. */
#include "cmd/measurement.h"
#include "render/perftest_layout.h"

static bool is_met(const struct threshold *threshold)
{
	if (!threshold->is_measured)
		return false;
	if (threshold->is_maximum)
		return threshold->measured <= threshold->limit;
	return threshold->measured >= threshold->limit;
}

/* A miss with a figure says more than one without, so it counts as the worse. */
static bool is_worse(const struct threshold *miss, const struct threshold *earlier)
{
	if (!miss->is_measured)
		return false;
	if (!earlier->is_measured)
		return true;
	if (miss->is_maximum)
		return miss->measured > earlier->measured;
	return miss->measured < earlier->measured;
}

static void keep(struct measurement *m, const struct threshold *threshold)
{
	struct threshold *added = rp_list_add(&m->results.thresholds);

	if (added)
		*added = *threshold;
	else
		m->session.outcome.report.is_incomplete = true;
}

/* An endless run must not grow, so it keeps only the worst miss of each limit, and a count. */
static void keep_worst(struct measurement *m, const struct threshold *miss)
{
	RP_EACH(earlier, m->results.thresholds) {
		uint64_t misses = earlier->misses + 1;

		if (strcmp(earlier->name, miss->name) != 0)
			continue;
		if (is_worse(miss, earlier))
			*earlier = *miss;
		earlier->misses = misses;
		return;
	}
	keep(m, miss);
}

static void check(struct measurement *m, const struct rp_result *result, struct threshold threshold)
{
	threshold.bytes = result->bytes;
	if (result->uncounted)
		threshold.is_measured = false;
	if (!is_met(&threshold)) {
		threshold.misses = 1;
		m->failed = true;
	}
	if (!m->session.opt->run.endless)
		keep(m, &threshold);
	else if (threshold.misses)
		keep_worst(m, &threshold);
}

void limits_check(struct measurement *m, const struct rp_result *result)
{
	const struct options *opt = m->session.opt;
	const struct limit_options *limits = &opt->limits;
	struct perftest_rates rates = perftest_rates(opt, result);
	/* As in perftest, a raw client judges the rate that it sent. */
	bool has_rate = result->received.set || options_raw(opt);

	if (limits->rtt_p99_ns.set)
		check(m, result,
		      (struct threshold){
			      .name = "max-rtt-p99",
			      .unit = "us",
			      .is_maximum = true,
			      .limit = rp_ratio(limits->rtt_p99_ns.value, RP_US),
			      .is_measured = result->rtt_ns.samples,
			      .measured = rp_ratio(result->rtt_ns.p99, RP_US),
		      });
	if (limits->loss.set)
		check(m, result,
		      (struct threshold){
			      .name = "max-loss",
			      .unit = "%",
			      .is_maximum = true,
			      .limit = 100 * limits->loss.value,
			      .is_measured = result->received.set,
			      .measured = 100 * rp_result_loss_share(result),
		      });
	if (opt->command == BW && limits->bandwidth > 0)
		check(m, result,
		      (struct threshold){
			      .name = "limit_bw",
			      .unit = opt->output.gbits ? "Gb/s" : "MiB/s",
			      .limit = limits->bandwidth,
			      .is_measured = has_rate,
			      .measured = rates.average,
		      });
	/* perftest's raw tools take -y and never act on it, and scripts may rely on that. */
	if (opt->command == BW && limits->message_rate > 0 && !options_raw(opt))
		check(m, result,
		      (struct threshold){
			      .name = "limit_msgrate",
			      .unit = "Mpps",
			      .limit = limits->message_rate,
			      .is_measured = has_rate,
			      .measured = rates.mpps,
		      });
}

void limits_check_regression(struct measurement *m, uint32_t bytes, struct regression worst)
{
	const struct share *limit = &m->session.opt->limits.regression;

	if (limit->set)
		check(m, &(struct rp_result){ .bytes = bytes },
		      (struct threshold){
			      .name = "max-regression",
			      .unit = "%",
			      .is_maximum = true,
			      .limit = 100 * limit->value,
			      .is_measured = worst.is_known,
			      .measured = worst.percent,
			      .figure = worst.figure,
		      });
}
