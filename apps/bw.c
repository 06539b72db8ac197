#include <inttypes.h>

#include "json.h"
#include "measurement.h"

static double mpps(uint64_t frames, const struct rp_result *result)
{
	return rp_ratio(frames, result->elapsed_ns) * 1e3;
}

static double gbps(uint64_t bytes, const struct rp_result *result)
{
	return rp_ratio(bytes, result->elapsed_ns) * 8;
}

static void print_heading(void)
{
	printf("%8s %11s %11s %8s %8s %9s %9s %9s %9s %14s\n", "bytes", "sent", "received", "lost",
	       "seconds", "tx Mpps", "tx Gb/s", "rx Mpps", "rx Gb/s", "goodput Gb/s");
}

static void print_row(const struct rp_result *result)
{
	printf("%8u %11" PRIu64, result->bytes, result->sent);
	if (result->received.set)
		printf(" %11" PRIu64 " %8" PRIu64, result->received.value, rp_result_lost(result));
	else
		printf(" %11s %8s", "-", "-");
	printf(" %8.3f %9.4f %9.3f %9.4f %9.3f %14.3f\n", rp_ratio(result->elapsed_ns, RP_SECOND),
	       mpps(result->tx_frames, result), gbps(result->tx_bytes, result),
	       mpps(result->rx_frames, result), gbps(result->rx_bytes, result),
	       gbps(result->payload_bytes, result));
}

static void add_json(json_t *object, const struct rp_result *result)
{
	json_object_update_new(object, json_pack("{sf sf sf sf sf}", "tx_mpps",
						 mpps(result->tx_frames, result), "tx_gbps",
						 gbps(result->tx_bytes, result), "rx_mpps",
						 mpps(result->rx_frames, result), "rx_gbps",
						 gbps(result->rx_bytes, result), "goodput_gbps",
						 gbps(result->payload_bytes, result)));
}

static enum status run(const struct options *opt)
{
	static const struct presentation presentation = { print_heading, print_row, add_json };

	return measurement_run(&bw_command, opt, &presentation);
}

const struct command bw_command = {
	.name = "bw",
	.id = BW,
	.summary = "Measure the throughput and loss of raw frames or RoCE operations",
	.examples =
		"  rdmapkt bw --loopback -D 2\n"
		"  rdmapkt bw -d v1 --server                         # raw frames: the far end "
		"...\n"
		"  rdmapkt bw -d v0 --client -E 02:00:00:00:00:02    # ... and the near one\n"
		"  rdmapkt bw -d v0 --peer perftest 192.0.2.2        # ib_write_bw runs there\n",
	.run = run,
};
