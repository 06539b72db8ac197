/* What --plot draws. */
#include <inttypes.h>
#include <math.h>

#include "base/phrase.h"
#include "render/chart.h"
#include "render/results.h"

#define BARS	    80
#define TAIL_POINTS 200
#define NINES_MAX   5
#define TIME_POINTS 128

static double us(uint64_t ns)
{
	return rp_ratio(rp_max(ns, 1), RP_US);
}

/* The edges of the bars, each a fixed factor above the one before. */
struct bars {
	double low, factor;
};

static struct bars bars_for(const struct rp_histogram *one, const struct rp_histogram *other)
{
	uint64_t least = one->min_ns, most = one->max_ns;
	double low;

	if (other->count) {
		least = rp_min(least, other->min_ns);
		most = rp_max(most, other->max_ns);
	}
	low = (double)rp_max(least, 2) - 1;
	return (struct bars){ low, pow(((double)most + 1) / low, 1.0 / BARS) };
}

static void add_bars(struct curve *curve, const struct rp_histogram *rtt, struct bars bars)
{
	uint64_t above = rtt->count;

	for (int bar = 0; bar <= BARS && rtt->count; bar++) {
		double edge = bars.low * pow(bars.factor, bar);
		uint64_t beyond = rp_histogram_above(rtt, (uint64_t)(edge * bars.factor));

		curve_add(curve, edge / 1e3, (double)(above - beyond));
		above = beyond;
	}
}

static double nines_of(const struct rp_histogram *rtt)
{
	return fmin(log10((double)rtt->count), NINES_MAX);
}

static void add_tail(struct curve *curve, const struct rp_histogram *rtt)
{
	for (int i = 0; i <= TAIL_POINTS && rtt->count; i++) {
		double at = nines_of(rtt) * i / TAIL_POINTS;

		curve_add(curve, at, us(rp_histogram_percentile(rtt, 1 - pow(10, -at))));
	}
}

static unsigned int chart_distribution(const struct results *all, struct chart *charts)
{
	const struct rp_histogram *rtt = &all->rtt, *idle = &all->idle_rtt;
	struct bars bars = bars_for(rtt, idle);

	charts[0] = (struct chart){
		.title = "Distribution",
		.x = { "round trip [us]", SCALE_LOG },
		.y = { "samples", SCALE_LOG },
		.curves = { { .stroke = STROKE_BARS }, { .name = "idle", .stroke = STROKE_BARS } },
	};
	charts[1] = (struct chart){
		.title = "Tail",
		.x = { "percentile", SCALE_NINES },
		.y = { "round trip [us]", SCALE_LOG },
		.curves[1] = { .name = "maximum", .stroke = STROKE_DASHED },
	};
	add_bars(&charts[0].curves[0], rtt, bars);
	add_tail(&charts[1].curves[0], rtt);
	if (idle->count) {
		charts[0].curves[0].name = "under load";
		charts[1].curves[0].name = "under load";
		charts[1].curves[1] = (struct curve){ .name = "idle" };
		add_bars(&charts[0].curves[1], idle, bars);
		add_tail(&charts[1].curves[1], idle);
	} else if (rtt->count) {
		curve_add(&charts[1].curves[1], 0, us(rtt->max_ns));
		curve_add(&charts[1].curves[1], nines_of(rtt), us(rtt->max_ns));
	}
	charts[1].curves[2].name = idle->count ? "NIC, under load" : "NIC's clock";
	add_tail(&charts[1].curves[2], &all->nic_rtt);
	return 2;
}

static unsigned int kept_results(const struct results *all)
{
	return (unsigned int)rp_min(all->count, RESULTS_MAX);
}

static unsigned int chart_latency_by_size(const struct results *all, struct chart *chart)
{
	*chart = (struct chart){
		.title = "Round trip by size",
		.x = { "bytes", SCALE_BYTES },
		.y = { "round trip [us]", SCALE_LOG },
		.curves = { { .name = "p50", .stroke = STROKE_DOTS },
			    { .name = "p99", .stroke = STROKE_DOTS },
			    { .name = "maximum", .stroke = STROKE_DASHED },
			    { .name = "p50, NIC's clock", .stroke = STROKE_DOTS } },
	};
	for (const struct rp_result *result = all->first; result < all->first + kept_results(all);
	     result++) {
		if (!result->rtt_ns.samples)
			continue;
		curve_add(&chart->curves[0], result->bytes, us(result->rtt_ns.p50));
		curve_add(&chart->curves[1], result->bytes, us(result->rtt_ns.p99));
		curve_add(&chart->curves[2], result->bytes, us(result->rtt_ns.max));
		if (result->nic.rtt_ns.samples)
			curve_add(&chart->curves[3], result->bytes, us(result->nic.rtt_ns.p50));
	}
	return 1;
}

static unsigned int chart_load_by_size(const struct results *all, struct chart *chart)
{
	*chart = (struct chart){
		.title = "Round trip by size",
		.x = { "bytes", SCALE_BYTES },
		.y = { "round trip [us]", SCALE_LOG },
		.curves = { { .name = "p50 under load", .stroke = STROKE_DOTS },
			    { .name = "p50 idle", .stroke = STROKE_DOTS },
			    { .name = "p99 under load", .stroke = STROKE_DASHED },
			    { .name = "p99 idle", .stroke = STROKE_DASHED } },
	};
	for (unsigned int i = 0; i < kept_results(all); i++) {
		const struct rp_result *result = &all->first[i];
		const struct rp_distribution *rtts[] = { &result->rtt_ns, &result->idle.rtt_ns };

		for (size_t k = 0; k < RP_COUNT(rtts); k++) {
			if (!rtts[k]->samples)
				continue;
			curve_add(&chart->curves[k], result->bytes, us(rtts[k]->p50));
			curve_add(&chart->curves[2 + k], result->bytes, us(rtts[k]->p99));
		}
	}
	return 1;
}

static unsigned int chart_trials(const struct results *all, struct chart *chart)
{
	const struct rp_search *search = &all->search;
	const struct rp_rate_trial *found = rp_search_result(search);

	*chart = (struct chart){
		.title = "Trials",
		.x = { "trial", SCALE_LINEAR },
		.y = { "Mpps", SCALE_LOG },
		.curves = { { .name = "passed", .stroke = STROKE_SPOTS },
			    { .name = "lost too many", .stroke = STROKE_CROSSES },
			    { .name = "lossless rate", .stroke = STROKE_DASHED } },
	};
	for (unsigned int i = 0; i < search->count; i++) {
		const struct rp_rate_trial *trial = &search->trials[i];

		/* What a failed trial has sent includes the time that RoCE took to recover. */
		if (!rp_trial_has_passed(search, trial))
			curve_add(&chart->curves[1], i + 1,
				  fmax(trial->rate, trial->offered) / 1e6);
		else if (trial->offered > 0)
			curve_add(&chart->curves[0], i + 1, trial->offered / 1e6);
	}
	if (found) {
		curve_add(&chart->curves[2], 0, found->offered / 1e6);
		curve_add(&chart->curves[2], search->count, found->offered / 1e6);
	}
	return 1;
}

static struct chart rate_chart(const char *title, const char *unit)
{
	return (struct chart){
		.title = title,
		.x = { "bytes", SCALE_BYTES },
		.y = { unit, SCALE_LINEAR },
		.curves = { { .name = "offered", .stroke = STROKE_DASHED },
			    { .name = "received", .stroke = STROKE_DOTS } },
	};
}

static void add_rates(struct chart *chart, const struct rp_result *result, double unit)
{
	curve_add(&chart->curves[0], result->bytes,
		  rp_result_per_second(result, result->sent) * unit);
	if (result->received.set)
		curve_add(&chart->curves[1], result->bytes,
			  rp_result_per_second(result, result->received.value) * unit);
}

static unsigned int chart_rate_by_size(const struct results *all, struct chart *charts)
{
	charts[0] = rate_chart("Throughput", "Gb/s");
	charts[1] = rate_chart("Rate", "Mpps");
	for (unsigned int i = 0; i < kept_results(all); i++) {
		const struct rp_result *result = &all->first[i];

		add_rates(&charts[0], result, result->bytes * 8 / 1e9);
		add_rates(&charts[1], result, 1e-6);
	}
	return 2;
}

static unsigned int chart_rate_over_time(const struct rp_result *result, bool serving,
					 struct chart *chart)
{
	double unit = 1e-6, time_unit = 1e9;
	struct rate_over_time rates = rate_over_time(result, TIME_POINTS);

	*chart = (struct chart){
		.title = "Rate over time",
		.x = { "seconds", SCALE_LINEAR },
		.y = { "Mpps", SCALE_LINEAR },
		.curves = { { .name = "offered" },
			    { .name = "received, mean", .stroke = STROKE_DASHED } },
	};
	if (result->roce && result->received.set)
		chart->curves[0].name = "messages";
	if (result->bytes) {
		unit = result->bytes * 8 / 1e9;
		chart->y = (struct axis){ "Gb/s", SCALE_LINEAR };
	}
	if (result->elapsed_ns < RP_SECOND) {
		time_unit = 1e6;
		chart->x = (struct axis){ "milliseconds", SCALE_LINEAR };
	}
	for (unsigned int i = 0; !serving && i < rates.count; i++)
		curve_add(chart->curves, (i + 0.5) * rates.interval_seconds * 1e9 / time_unit,
			  rates.per_second[i] * unit);
	for (int end = 0; end < 2 && result->received.set; end++)
		curve_add(&chart->curves[1], end * (double)result->elapsed_ns / time_unit,
			  rp_result_per_second(result, result->received.value) * unit);
	return 1;
}

/* Returns how many charts it has filled. */
static unsigned int make_charts(const struct results *all, struct chart *charts)
{
	if (options_have_load(all->opt) && all->sweeps)
		return chart_load_by_size(all, charts);
	if (all->opt->command == LAT && all->sweeps)
		return chart_latency_by_size(all, charts);
	if (all->opt->command == LAT)
		return chart_distribution(all, charts);
	if (all->sweeps)
		return chart_rate_by_size(all, charts);
	if (all->opt->run.searches)
		return chart_trials(all, charts);
	return chart_rate_over_time(all->first, all->opt->address.serving, charts);
}

static struct rp_phrase heading_of(const struct results *all)
{
	const struct options *opt = all->opt;
	const char *quantity = opt->command == LAT ? "Latency" : "Throughput";
	struct rp_phrase traffic = rp_phrase("raw frames");

	if (opt->run.searches)
		quantity = "Lossless rate";
	if (!options_raw(opt))
		traffic = rp_phrase("RoCE %ss", rp_verb_name(options_verb(opt)));
	if (all->sweeps)
		return rp_phrase("%s of %s", quantity, traffic.s);
	return rp_phrase("%s of %s of %u bytes", quantity, traffic.s, all->total.bytes);
}

static struct rp_phrase subheading_of(const struct results *all)
{
	struct rp_phrase lost = rp_phrase("loss not counted");
	struct rp_phrase source = rp_phrase("driver %s", all->driver_name);
	const char *caveat = "";

	if (all->total.received.set)
		lost = rp_phrase("%" PRIu64 " lost", rp_result_lost(&all->total));
	if (all->opt->command == LAT)
		source = rp_phrase("%s; %s", clocks_name(all), source.s);
	if (all->opt->port.loopback)
		caveat = "; loopback, which measures software";
	else if (all->uses_sniffer)
		caveat = "; answers through a sniffer";
	if (all->first->load.bytes)
		return rp_phrase("Load: %s; %s%s", load_phrase(all, all->first).s, source.s,
				 caveat);
	return rp_phrase("%" PRIu64 " sent, %s; %s%s", all->total.sent, lost.s, source.s, caveat);
}

void plot_results(FILE *out, const struct results *all)
{
	static struct chart charts[2];
	unsigned int count = make_charts(all, charts);

	charts_draw(out, heading_of(all).s, subheading_of(all).s, charts, count);
}
