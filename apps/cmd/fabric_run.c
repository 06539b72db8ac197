#include "cmd/fabric_run.h"

#include <bsd/string.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/time.h"
#include "base/utf8.h"
#include "cli/signals.h"
#include "cmd/fabric_survey.h"
#include "host/hop_names.h"
#include "host/process.h"
#include "ranks/coordinator.h"
#include "ranks/worker.h"
#include "render/fabric_progress.h"

#define PROBES_PER_SECOND   250
#define REQUESTS_PER_SECOND 1000 /* with --hosts; they are a twelfth of the size */
#define RESOLVER_NS	    RP_SECOND
#define OWN_TASK_END_S	    5

/* Rank 0's own task, in a thread. One that hangs keeps this memory. */
struct own_task {
	pthread_t thread;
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

static int lack_memory(struct rp_error *err)
{
	return rp_fail(err, ENOMEM, "Memory ran out. Free some, and run this again.");
}

int fabric_survey(const struct options *opt, struct rp_task_report *report, struct rp_error *err)
{
	const char *devices[RP_TASK_NICS_MAX];
	struct survey_question question = { .devices = devices,
					    .device_count = opt->fabric.device_count,
					    .gid_index = opt->address.gid_index,
					    .prefers_ipv6 = opt->fabric.ipv6 };

	for (unsigned int i = 0; i < question.device_count; i++)
		devices[i] = opt->fabric.devices[i];
	if (opt->ping.peers.count)
		question.prefers_ipv6 = !rp_gid_is_ipv4(opt->ping.peers.at);
	return survey_host(&question, report) ? lack_memory(err) : 0;
}

static struct rp_cluster_settings settings_of(const struct options *opt)
{
	const struct rp_addressing *address = &opt->address;
	bool from_one_host = opt->ping.hosts_file;
	uint64_t usual_rate = from_one_host ? REQUESTS_PER_SECOND : PROBES_PER_SECOND;

	return (struct rp_cluster_settings){
		.from_one_host = from_one_host,
		.all_pairs = opt->fabric.all_pairs,
		.names_dscp = address->dscp.set,
		.traffic_class =
			(uint8_t)(address->dscp.value << 2 | rp_or(address->ecn, RP_ECN_ECT0)),
		.probes_per_second = (uint32_t)rp_or(opt->fabric.rate, usual_rate),
		.seed = rp_process_entropy(),
	};
}

static bool add_listed_peer(struct rp_cluster *cluster, const char *name,
			    const struct rp_gid *address)
{
	struct rp_cluster_host *host = rp_list_add(&cluster->hosts);
	struct rp_nic *nic = host ? rp_list_add(&host->report.nics) : NULL;

	if (!nic)
		return false;
	host->state = RP_TASK_NOT_NEEDED;
	strlcpy(host->report.name, name, sizeof(host->report.name));
	rp_utf8_tidy(host->report.name);
	nic->address = *address;
	nic->is_usable = true;
	return true;
}

static int list_hosts(const struct run *run)
{
	const struct ping_options *listed = &run->opt->ping;
	struct rp_cluster *cluster = run->coordinator.cluster;

	for (uint32_t rank = 0; rank < run->launch->ranks; rank++) {
		struct rp_cluster_host *host = rp_list_add(&cluster->hosts);

		if (!host)
			return lack_memory(run->err);
		host->state = RP_TASK_NEVER_JOINED;
	}
	for (size_t i = 0; i < listed->peers.count; i++)
		if (!add_listed_peer(cluster, listed->names.at[i].text, &listed->peers.at[i]))
			return lack_memory(run->err);
	return 0;
}

static void name_absent_hosts(const struct run *run)
{
	const struct rp_cluster *cluster = run->coordinator.cluster;

	RP_EACH(host, cluster->hosts) {
		uint32_t rank = (uint32_t)(host - cluster->hosts.at);
		char *name = host->report.name;

		if (!name[0] && rank < run->launch->ranks &&
		    rp_launch_host_of(run->launch, rank, name))
			rp_utf8_tidy(name);
	}
}

static void note_refusal(const struct run *run, uint32_t count, const char *reason)
{
	if (count)
		rp_report_note(run->report, "refused", "Rank 0 turned away %s %s",
			       rp_phrase_count(count, "connection").s, reason);
}

static void note_refusals(const struct run *run)
{
	struct rp_refusals refusals = rp_hub_refusals(run->coordinator.hub);

	note_refusal(run, refusals.wrong_secret,
		     "with another secret. If the hosts share no home directory, set RDMAPKT_TOKEN "
		     "to the same value for every task.");
	note_refusal(run, refusals.other_version,
		     "from another version of rdmapkt. Run the same version on all hosts.");
	note_refusal(run, refusals.other_job,
		     "from another job. Give each job its own port with --coordinator.");
	note_refusal(run, refusals.taken_rank,
		     "whose rank was taken. Give each task its own rank.");
	note_refusal(run, refusals.too_late, "that came too late. Allow more time with --wait.");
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

	name_absent_hosts(run);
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
static void *work(void *context)
{
	struct own_task *task = context;
	struct rp_error unused;

	rp_work(task->member, &task->report, task->wait_ns, &unused);
	rp_member_leave(task->member);
	task->member = NULL;
	return NULL;
}

static void free_own_task(struct own_task *task)
{
	rp_member_leave(task->member);
	rp_task_report_free(&task->report);
	free(task);
}

static void end_own_task(struct own_task *task)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += OWN_TASK_END_S;
	if (!pthread_timedjoin_np(task->thread, NULL, &deadline))
		free_own_task(task);
}

static int start_own_task(struct run *run, struct own_task *task)
{
	struct rp_secret secret = { 0 };

	if (run->launch->ranks > 1 && rp_secret_read(&secret, run->err))
		return -EACCES;
	run->coordinator.hub = rp_hub_open(run->launch, &secret, &task->member, run->err);
	explicit_bzero(&secret, sizeof(secret));
	if (!run->coordinator.hub || fabric_survey(run->opt, &task->report, run->err))
		return -EIO;
	signals_catch();
	return pthread_create(&task->thread, NULL, work, task) ? lack_memory(run->err) : 0;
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
	end_own_task(task);
	return failure;
}

int fabric_run(const struct options *opt, const struct rp_launch *launch,
	       struct rp_cluster *cluster, struct rp_report *report, struct rp_error *err)
{
	struct run run = { .opt = opt, .launch = launch, .report = report, .err = err };
	int failure;

	cluster->settings = settings_of(opt);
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
