#include "cmd/fabric_run.h"

#include <stdlib.h>

#include "base/background.h"
#include "base/time.h"
#include "cli/signals.h"
#include "cmd/cluster_setup.h"
#include "host/hop_names.h"
#include "ranks/coordinator.h"
#include "ranks/worker.h"
#include "render/fabric_progress.h"

#define PROBES_PER_SECOND   250
#define REQUESTS_PER_SECOND 1000 /* with --hosts; they are a twelfth of the size */
#define RESOLVER_NS	    RP_SECOND
#define OWN_TASK_END_NS	    (5 * RP_SECOND)

/* Rank 0's own task, in a thread. One that hangs keeps this memory. */
struct own_task {
	struct rp_background background;
	struct rp_member *member;
	struct rp_task_report report;
	uint64_t wait_ns;
};

struct run {
	const struct options *opt;
	const struct rp_launch *launch;
	struct rp_coordinator coordinator;
	struct fabric_progress progress;
	struct rp_name_finder *names;
	struct rp_report *report;
	struct rp_error *err;
};

static uint32_t usual_rate(const struct options *opt)
{
	if (options_list_peers(opt))
		return REQUESTS_PER_SECOND;
	return PROBES_PER_SECOND;
}

static int list_hosts(const struct run *run)
{
	const struct ping_options *listed = &run->opt->ping;
	struct rp_cluster *cluster = run->coordinator.cluster;

	if (cluster_add_ranks(cluster, run->launch, run->err))
		return -ENOMEM;
	for (size_t i = 0; i < listed->peers.count; i++)
		if (!rp_cluster_add_listed_peer(cluster, listed->names.at[i].text,
						&listed->peers.at[i]))
			return lack_memory(run->err);
	return 0;
}

static void note_refusals(const struct run *run)
{
	struct rp_refusals refusals = rp_hub_refusals(run->coordinator.hub);

	cluster_note_refusals(&refusals, run->report);
}

static int check_size(const struct run *run)
{
	size_t nics = 0;

	RP_EACH(host, run->coordinator.cluster->hosts)
		nics += host->report.nics.count;
	if (run->opt->fabric.all_pairs && nics > RP_ALL_PAIRS_NICS_MAX)
		return rp_fail(
			run->err, E2BIG,
			"--all-pairs is for at most %d NICs, and the tasks have %zu. Leave it "
			"out, or choose a rail with -d.",
			RP_ALL_PAIRS_NICS_MAX, nics);
	return 0;
}

static void ask_for_names(const struct run *run, uint32_t router)
{
	if (router != RP_NO_INDEX)
		RP_EACH(address, run->coordinator.cluster->routers.at[router].addresses)
			rp_name_finder_ask(run->names, address);
}

/* The resolver may not have time for all, so the routers at a fault come first. */
static void name_routers(const struct run *run)
{
	struct rp_cluster *cluster = run->coordinator.cluster;

	RP_EACH(fault, cluster->faults) {
		if (fault->site.kind == RP_AT_ROUTER)
			ask_for_names(run, fault->site.index);
		if (fault->site.kind != RP_AT_LINK)
			continue;
		ask_for_names(run, cluster->links.at[fault->site.index].from.router);
		ask_for_names(run, cluster->links.at[fault->site.index].to.router);
	}
	for (uint32_t router = 0; router < cluster->routers.count; router++)
		ask_for_names(run, router);
	rp_name_finder_collect(run->names, RESOLVER_NS, &cluster->names);
}

static int coordinate(struct run *run, uint64_t wait_ns)
{
	struct rp_cluster *cluster = run->coordinator.cluster;
	uint32_t joined = rp_gather_tasks(&run->coordinator, wait_ns);
	uint64_t start_ns = rp_time_ns(CLOCK_MONOTONIC);
	int failure = check_size(run);

	cluster_name_absent_hosts(cluster, run->launch);
	fabric_show_joined(&run->progress, joined);
	cluster->started_unix_ns = rp_time_ns(CLOCK_REALTIME);
	if (!failure && !rp_run_check(&run->coordinator))
		failure = lack_memory(run->err);
	cluster->duration_ns = rp_time_ns(CLOCK_MONOTONIC) - start_ns;
	rp_dismiss_tasks(&run->coordinator);
	note_refusals(run);
	return failure;
}

/* If it fails, the report has that task as one that died. */
static void work(void *context)
{
	struct own_task *task = context;
	struct rp_error unused;

	rp_work(task->member, &task->report, task->wait_ns, &unused);
	rp_member_leave(task->member);
	task->member = NULL;
}

static void free_own_task(struct own_task *task)
{
	rp_member_leave(task->member);
	rp_task_report_free(&task->report);
	free(task);
}

static int start_own_task(struct run *run, struct own_task *task)
{
	run->coordinator.hub = cluster_open_hub(run->launch, &task->member, run->err);
	if (!run->coordinator.hub)
		return -EIO;
	if (cluster_survey(run->opt, &task->report))
		return lack_memory(run->err);
	signals_catch();
	if (!rp_background_start(&task->background, "rdmapkt-task", work, task))
		return lack_memory(run->err);
	return 0;
}

static int meet_and_check(struct run *run)
{
	struct own_task *task = calloc(1, sizeof(*task));
	int failure;

	if (!task)
		return lack_memory(run->err);
	task->wait_ns = rp_or(run->opt->fabric.wait_ns, FABRIC_WAIT_NS);
	failure = start_own_task(run, task);
	if (failure) {
		free_own_task(task);
		rp_hub_close(run->coordinator.hub);
		return failure;
	}
	failure = coordinate(run, task->wait_ns);
	rp_hub_close(run->coordinator.hub);
	if (rp_background_finish(&task->background, OWN_TASK_END_NS))
		free_own_task(task);
	return failure;
}

int fabric_run(const struct options *opt, const struct rp_launch *launch,
	       struct rp_cluster *cluster, struct rp_report *report, struct rp_error *err)
{
	struct run run = { .opt = opt, .launch = launch, .report = report, .err = err };
	int failure;

	cluster->settings = cluster_settings(opt, usual_rate(opt));
	run.progress = (struct fabric_progress){ .out = opt->output.json ? stderr : stdout,
						 .cluster = cluster,
						 .ranks = launch->ranks };
	run.coordinator = (struct rp_coordinator){ .cluster = cluster,
						   .ranks = launch->ranks,
						   .show_joining = fabric_show_joining,
						   .show_step = fabric_show_step,
						   .context = &run.progress };
	failure =
		rp_name_finder_open(&run.names, opt->trace.names_file, !opt->trace.is_numeric, err);
	if (!failure)
		failure = list_hosts(&run);
	if (!failure)
		failure = meet_and_check(&run);
	if (!failure)
		name_routers(&run);
	rp_name_finder_close(run.names);
	return failure;
}
