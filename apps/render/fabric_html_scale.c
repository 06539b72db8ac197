#include "render/fabric_html_scale.h"

#include <math.h>
#include <stdlib.h>

/* With finer steps, the noise of a healthy fabric would look like a pattern. */
#define LEAST_LATENCY_STEP 1.3

static unsigned int loss_shade(const struct scale *scale, const struct measurement *measured)
{
	double loss = rp_ratio(measured->lost, measured->sent);

	(void)scale;
	if (!measured->lost)
		return 0;
	if (loss < 0.001)
		return 1;
	if (loss < 0.01)
		return 2;
	if (loss < 0.1)
		return 3;
	if (measured->lost < measured->sent)
		return 4;
	return 5;
}

static struct rp_phrase loss_figure(const struct measurement *measured)
{
	double percent = 100 * rp_ratio(measured->lost, measured->sent);

	if (!measured->lost)
		return rp_phrase("0");
	if (percent < 0.1)
		return rp_phrase("<0.1%%");
	return html_percent(measured->lost, measured->sent);
}

static struct rp_phrase loss_words(const struct measurement *measured)
{
	struct rp_phrase words = rp_phrase("%s of %s lost", html_number(measured->lost).s,
					   html_number(measured->sent).s);

	if (!measured->lost)
		return words;
	return rp_phrase("%s (%s)", words.s, html_percent(measured->lost, measured->sent).s);
}

void scale_for_loss(struct scale *scale)
{
	*scale = (struct scale){
		.id = "loss",
		.title = "Probes lost",
		.shades = SHADES_MAX,
		.legend = { { "none" },
			    { "under 0.1%" },
			    { "from 0.1%" },
			    { "from 1%" },
			    { "from 10%" },
			    { "all" } },
		.shade = loss_shade,
		.figure = loss_figure,
		.words = loss_words,
	};
}

static unsigned int latency_shade(const struct scale *scale, const struct measurement *measured)
{
	unsigned int shade = scale->shades - 1;

	while (measured->most_rtt_ns < scale->starts_ns[shade])
		shade--;
	return shade;
}

static struct rp_phrase latency_figure(const struct measurement *measured)
{
	if (!measured->most_rtt_ns)
		return rp_phrase("?");
	return rp_phrase_time(measured->most_rtt_ns);
}

static struct rp_phrase latency_words(const struct measurement *measured)
{
	if (!measured->most_rtt_ns)
		return rp_phrase("no round trip");
	if (measured->least_rtt_ns == measured->most_rtt_ns)
		return rp_phrase_time(measured->most_rtt_ns);
	return rp_phrase("%s to %s", rp_phrase_time(measured->least_rtt_ns).s,
			 rp_phrase_time(measured->most_rtt_ns).s);
}

static int compare_times(const void *left, const void *right)
{
	return compare_counts(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t html_rtt_percentile(struct page *page, const json_t *items, unsigned int percent)
{
	uint64_t *times = calloc(json_array_size(items) + 1, sizeof(*times));
	const json_t *item;
	size_t count = 0;
	uint64_t time;
	size_t i;

	if (!times) {
		page->lacks_memory = true;
		return 0;
	}
	json_array_foreach(items, i, item)
		if (count_at(item, "rtt_ns"))
			times[count++] = count_at(item, "rtt_ns");
	qsort(times, count, sizeof(*times), compare_times);
	time = times[rp_excess(count, 1) * percent / 100];
	free(times);
	return time;
}

/* The steps have equal ratios. The last is kept for cells that are far slower than the rest. */
void scale_for_latency(struct scale *scale, struct page *page, const json_t *cells)
{
	uint64_t least = html_rtt_percentile(page, cells, 0);
	uint64_t high = html_rtt_percentile(page, cells, 90);
	uint64_t most = html_rtt_percentile(page, cells, 100);
	double step = fmax(pow(rp_ratio(high, least), 1.0 / (SHADES_MAX - 2)), LEAST_LATENCY_STEP);
	double start = (double)least;

	*scale = (struct scale){
		.id = "latency",
		.title = "Round trip",
		.shades = 1,
		.legend = { { "not measured" } },
		.shade = latency_shade,
		.figure = latency_figure,
		.words = latency_words,
	};
	for (unsigned int shade = 1; least && shade < SHADES_MAX; shade++) {
		if (shade == SHADES_MAX - 1)
			start = fmax(start, 2 * (double)high);
		if (start > (double)most)
			return;
		scale->starts_ns[shade] = (uint64_t)start;
		scale->legend[shade] = rp_phrase("from %s", rp_phrase_time((uint64_t)start).s);
		scale->shades++;
		start *= step;
	}
}
