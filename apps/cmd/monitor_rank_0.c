/* Rank 0 of monitor. Between two steps it does nothing that could wait. */
#include "base/stop.h"
#include "base/time.h"
#include "cli/signals.h"
#include "cmd/metrics_server.h"
#include "cmd/monitor.h"
#include "cmd/monitor_peers.h"
#include "host/socket.h"
#include "ranks/own_watcher.h"
#include "ranks/roster.h"
#include "ranks/router_names.h"

#define REFUSALS_GAP_NS (3600 * RP_SECOND) /* a task that is refused tries every few seconds */

struct run {
	const struct options *opt;
	const struct rp_launch *launch;
	uint64_t end_ns;
	struct rp_cluster cluster;
	struct rp_router_names *names;
	struct metrics_server *metrics; /* or NULL */
	struct rp_hub *hub;
	struct rp_own_watcher *own_task;
	struct rp_watch *watch;
	struct rp_monitor *monitor;
	struct rp_roster *roster;
	struct monitor_peers *peers;
	struct monitor_log log;

	uint64_t turns;
	struct rp_refusals noted_refusals;
	uint64_t next_refusals_ns;
};

static int serve_metrics(struct run *run, struct rp_error *err)
{
	const struct listen_option *listen = &run->opt->listen;
	struct sockaddr_storage address;
	socklen_t bytes;

	if (listen->is_off)
		return 0;
	bytes = rp_gid_to_sockaddr(&listen->address, listen->port, 0, &address);
	run->metrics = metrics_server_open((struct sockaddr *)&address, bytes, err);
	if (!run->metrics)
		return -EIO;
	return 0;
}

static int open_watch(struct run *run, struct rp_error *err)
{
	const struct rp_monitor_listener listener = { monitor_log_fault, &run->log };

	run->cluster.settings = cluster_settings(run->opt, RP_WATCH_PROBES_PER_SECOND);
	if (cluster_add_ranks(&run->cluster, run->launch, err))
		return -ENOMEM;
	cluster_name_absent_hosts(&run->cluster, run->launch);
	run->watch = rp_watch_open(&run->cluster);
	if (!run->watch)
		return lack_memory(err);
	run->monitor = rp_monitor_open(run->watch, listener);
	run->peers = monitor_peers_open(run->opt, run->watch, &run->log);
	if (!run->monitor || !run->peers)
		return lack_memory(err);
	return 0;
}

static int open_meeting(struct run *run, struct rp_survey survey, struct rp_error *err)
{
	struct rp_member *own;

	run->hub = cluster_open_hub(run->launch, &own, err);
	if (!run->hub)
		return -EIO;
	run->own_task = rp_own_watcher_start(own, survey);
	run->roster = rp_roster_open(run->hub, &run->cluster, run->watch, run->launch->ranks,
				     run->end_ns);
	if (!run->own_task || !run->roster)
		return lack_memory(err);
	return 0;
}

static struct rp_phrase metrics_url(const struct listen_option *listen)
{
	if (rp_gid_is_ipv4(&listen->address))
		return rp_phrase("http://%s:%u/metrics", rp_gid_text(&listen->address).s,
				 listen->port);
	return rp_phrase("http://[%s]:%u/metrics", rp_gid_text(&listen->address).s, listen->port);
}

static int open_log(struct run *run, struct rp_error *err)
{
	struct rp_phrase url = metrics_url(&run->opt->listen);
	struct monitor_opening opening = { .settings = &run->cluster.settings,
					   .tasks = run->launch->ranks,
					   .peers = run->opt->ping.peers.count };

	if (run->metrics)
		opening.metrics_url = url.s;
	if (!monitor_log_open(&run->log, run->opt->output.json, &opening))
		return lack_memory(err);
	return 0;
}

static int open_parts(struct run *run, struct rp_survey survey, struct rp_error *err)
{
	const struct trace_options *naming = &run->opt->trace;

	run->names =
		rp_router_names_open(&run->cluster, naming->names_file, !naming->is_numeric, err);
	if (!run->names)
		return -EINVAL;
	if (serve_metrics(run, err))
		return -EIO;
	if (open_watch(run, err))
		return -ENOMEM;
	if (open_meeting(run, survey, err))
		return -EIO;
	return open_log(run, err);
}

static void close_parts(struct run *run)
{
	rp_roster_close(run->roster);
	rp_hub_close(run->hub);
	rp_own_watcher_end(run->own_task);
	monitor_peers_close(run->peers);
	rp_monitor_close(run->monitor);
	rp_watch_close(run->watch);
	metrics_server_close(run->metrics);
	rp_router_names_close(run->names);
	rp_cluster_free(&run->cluster);
}

/* A taken rank is left to its task to tell, since that is usual for a moment after a reboot. */
static void note_refusals(struct run *run, uint64_t now_ns)
{
	struct rp_refusals all = rp_hub_refusals(run->hub);
	const struct rp_refusals *noted = &run->noted_refusals;
	const struct rp_refusals fresh = { .wrong_secret = all.wrong_secret - noted->wrong_secret,
					   .other_version =
						   all.other_version - noted->other_version,
					   .other_job = all.other_job - noted->other_job };
	struct rp_report report = { 0 };

	if (now_ns < run->next_refusals_ns)
		return;
	cluster_note_refusals(&fresh, &report);
	RP_EACH(note, report.notes) {
		monitor_log_note(&run->log, note->topic, "%s", note->summary);
		run->next_refusals_ns = now_ns + REFUSALS_GAP_NS;
	}
	run->noted_refusals = all;
	rp_report_free(&report);
}

static void finish_turn(struct run *run, const struct rp_figures *figures, uint64_t now_ns)
{
	run->turns = figures->turns;
	if (run->metrics)
		metrics_server_publish(run->metrics, figures);
	monitor_log_turn(&run->log, figures);
	rp_router_names_update(run->names, now_ns);
}

static void run_step(struct run *run)
{
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);
	struct rp_check_step step = rp_monitor_next(run->monitor, now_ns);
	const struct rp_figures *figures = rp_monitor_figures(run->monitor);

	if (run->cluster.lacked_memory)
		return;
	if (figures->turns != run->turns)
		finish_turn(run, figures, now_ns);
	rp_roster_run_step(run->roster, &step);
	rp_own_watcher_tend(run->own_task, run->hub);
	monitor_peers_tend(run->peers);
	note_refusals(run, now_ns);
}

/* Any other end may be a restart, so the tasks then stay and wait for the next rank 0. */
static int watch(struct run *run, struct rp_error *err)
{
	while (!rp_stop_requested()) {
		if (run->cluster.lacked_memory)
			return lack_memory(err);
		if (rp_time_ns(CLOCK_MONOTONIC) >= run->end_ns) {
			rp_roster_dismiss(run->roster);
			return 0;
		}
		run_step(run);
	}
	return 0;
}

enum status monitor_as_rank_0(const struct options *opt, const struct rp_launch *launch,
			      struct rp_survey survey, uint64_t end_ns)
{
	static const enum status statuses[] = {
		[MONITOR_OK] = STATUS_OK,
		[MONITOR_FAULTS] = STATUS_FINDING,
		[MONITOR_UNDETERMINED] = STATUS_UNDETERMINED,
	};
	struct run run = { .opt = opt, .launch = launch, .end_ns = end_ns };
	struct rp_error err;
	int failure = open_parts(&run, survey, &err);
	bool is_written;

	if (!failure)
		failure = watch(&run, &err);
	close_parts(&run);
	is_written = monitor_log_close(&run.log);
	if (failure)
		return refuse_with(&err);
	if (signals_had_sigterm())
		return STATUS_OK;
	if (!is_written)
		return STATUS_CANNOT_RUN;
	return statuses[monitor_result_of(&run.log.totals)];
}
