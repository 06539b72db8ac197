#include "cmd/measurement.h"

static enum status run(const struct options *opt)
{
	static const struct kind kind = {
		.command = &lat_command,
		.view = &lat_view,
		.add_json = lat_add_json,
	};

	return measurement_run(&kind, opt);
}

const struct command lat_command = {
	.name = "lat",
	.id = LAT,
	.summary = "Measure the latency of raw frames or RoCE operations",
	.examples =
		"  rdmapkt lat --loopback\n"
		"  rdmapkt lat 192.0.2.2                             # 'rdmapkt serve' runs there\n"
		"  rdmapkt lat --load 10 --load-dscp 8 192.0.2.2     # beside 10 Gb/s in another "
		"class\n"
		"  rdmapkt lat -d v1 --server                        # raw frames: the far end\n"
		"  rdmapkt lat -d v0 --client -E 02:00:00:00:00:02   # and the near one\n"
		"  rdmapkt lat -d v0 --peer perftest 192.0.2.2       # ib_write_bw runs there\n",
	.statuses = "0 without a fault; 1 for a finding, a lost probe or a missed threshold; 2 if "
		    "it could not run.",
	.run = run,
};
