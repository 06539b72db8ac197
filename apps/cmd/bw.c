#include "cmd/measurement.h"

static enum status run(const struct options *opt)
{
	static const struct kind kind = {
		.command = &bw_command,
		.view = &bw_view,
		.add_json = bw_add_json,
	};

	return measurement_run(&kind, opt);
}

const struct command bw_command = {
	.name = "bw",
	.id = BW,
	.summary = "Measure the throughput and loss of raw frames or RoCE operations",
	.examples =
		"  rdmapkt bw --loopback -D 2\n"
		"  rdmapkt bw 192.0.2.2                              # 'rdmapkt serve' runs there\n"
		"  rdmapkt bw --search 192.0.2.2                     # the highest rate without "
		"loss\n"
		"  rdmapkt bw -d v1 --server                         # raw frames: the far end\n"
		"  rdmapkt bw -d v0 --client -E 02:00:00:00:00:02    # and the near one\n"
		"  rdmapkt bw -d v0 --peer perftest 192.0.2.2        # ib_write_bw runs there\n",
	.statuses =
		"0 without a fault; 1 for a finding or a missed threshold; 2 if it could not run.",
	.run = run,
};
