#include <inttypes.h>

#include "json.h"
#include "measurement.h"

static void print_heading(void)
{
	printf("%31s  %s\n%8s %11s %10s %9s %9s %9s %9s %9s %9s %9s\n", "",
	       "round trip in microseconds", "bytes", "sent", "lost", "min", "p50", "p99", "p99.9",
	       "max", "mean", "stdev");
}

static void print_row(const struct rp_result *result)
{
	const struct rp_distribution *rtt = &result->rtt_ns;
	const double *ns, columns[] = {
		(double)rtt->min, (double)rtt->p50, (double)rtt->p99, (double)rtt->p999,
		(double)rtt->max, rtt->mean,	    rtt->stdev,
	};

	printf("%8u %11" PRIu64 " %10" PRIu64, result->bytes, result->sent, rp_result_lost(result));
	RP_FOR_EACH(ns, columns) {
		if (rtt->samples)
			printf(" %9.2f", *ns / 1e3);
		else
			printf(" %9s", "-");
	}
	putchar('\n');
}

static void add_json(json_t *object, const struct rp_result *result)
{
	const struct rp_distribution *rtt = &result->rtt_ns;
	const struct {
		const char *key;
		uint64_t ns;
	} * point, points[] = {
		{ "min", rtt->min },	   { "p50", rtt->p50 },	  { "p90", rtt->p90 },
		{ "p99", rtt->p99 },	   { "p999", rtt->p999 }, { "p9999", rtt->p9999 },
		{ "p99999", rtt->p99999 }, { "max", rtt->max },
	};
	json_t *times = json_object();

	RP_FOR_EACH(point, points)
		json_object_set_new(times, point->key,
				    json_maybe((struct rp_maybe){ rtt->samples, point->ns }));
	json_object_set_new(times, "mean", rtt->samples ? json_real(rtt->mean) : json_null());
	json_object_set_new(times, "stdev", rtt->samples ? json_real(rtt->stdev) : json_null());
	json_object_set_new(object, "samples", json_count(rtt->samples));
	json_object_set_new(object, "rtt_ns", times);
}

static enum status run(const struct options *opt)
{
	static const struct presentation presentation = { print_heading, print_row, add_json };

	return measurement_run(&lat_command, opt, &presentation);
}

const struct command lat_command = {
	.name = "lat",
	.id = LAT,
	.summary = "Measure the latency of raw frames or RoCE operations",
	.examples =
		"  rdmapkt lat --loopback\n"
		"  rdmapkt lat -d v1 --server                        # raw frames: the far end "
		"...\n"
		"  rdmapkt lat -d v0 --client -E 02:00:00:00:00:02   # ... and the near one\n"
		"  rdmapkt lat -d v0 --peer perftest 192.0.2.2       # ib_write_bw runs there\n",
	.run = run,
};
