#include "cmd/monitor.h"

#include "base/time.h"
#include "cli/commands.h"
#include "cli/signals.h"

static int survey_this_host(const void *opt, struct rp_task_report *report)
{
	return cluster_survey(opt, report);
}

static enum status run(const struct options *opt)
{
	const struct rp_survey survey = { .run = survey_this_host, .context = opt };
	uint64_t end_ns = RP_NEVER;
	struct rp_launch launch;
	struct rp_error err;

	signals_catch_as_service();
	if (cluster_read_launch(opt, &launch, &err))
		return refuse_with(&err);
	if (opt->run.duration_ns.set)
		end_ns = rp_time_ns(CLOCK_MONOTONIC) + opt->run.duration_ns.value;
	if (launch.rank)
		return monitor_as_other_rank(&launch, survey, end_ns);
	return monitor_as_rank_0(opt, &launch, survey, end_ns);
}

const struct command monitor_command = {
	.name = "monitor",
	.id = MONITOR,
	.operands = "[PEER]...",
	.summary = "Watch a cluster for weeks, log its faults, and serve metrics; needs no root",
	.examples =
		"  srun -N 128 rdmapkt monitor -D 12h --json                 # or under mpirun\n"
		"  rdmapkt monitor --rank 5 --ranks 128 --coordinator node1  # as a service on "
		"each host\n"
		"  rdmapkt monitor --hosts rack7.txt --listen 0.0.0.0:9791   # from this host "
		"alone\n",
	.statuses = "At rank 0: 0 if no fault started, or after SIGTERM; 1 if one started; 2 if it "
		    "could not run, or not write its events; 3 if no probe arrived, a task was "
		    "missing, or a suspected fault was still being tested.",
	.run = run,
};
