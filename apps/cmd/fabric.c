#include "render/fabric.h"

#include <unistd.h>

#include "base/stop.h"
#include "base/time.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "cmd/cluster_setup.h"
#include "cmd/fabric_run.h"
#include "host/text_file.h"
#include "ranks/worker.h"
#include "render/json.h"
#include "verdict/cluster_judge.h"

static int fail_to_write(const char *path, int code, struct rp_error *err)
{
	return rp_fail(err, code,
		       "%.200s cannot be written (%s). Give --html a path that you may write to.",
		       path, strerror(code));
}

/* This is told before the run, and not after it. */
static int check_html_path(const struct options *opt, struct rp_error *err)
{
	const char *path = opt->fabric.html;
	int failure;

	if (!path)
		return 0;
	if (rp_same_file(opt->fabric.from, path) || rp_same_file(opt->ping.hosts_file, path) ||
	    rp_same_file(opt->trace.names_file, path))
		return rp_fail(
			err, EINVAL,
			"--html would overwrite %.200s, which this run reads. Name another file.",
			path);
	failure = rp_file_check_writable(path);
	if (failure)
		return fail_to_write(path, -failure, err);
	return 0;
}

static enum status status_of(const json_t *document)
{
	const char *layer =
		json_string_value(json_object_get(json_object_get(document, "verdict"), "layer"));

	if (json_array_size(json_object_get(document, "findings")))
		return STATUS_FINDING;
	if (layer && !strcmp(layer, rp_cause_layer(RP_CAUSE_OK)))
		return STATUS_OK;
	return STATUS_UNDETERMINED;
}

/* Frees @document. The result is printed even if the page cannot be written. */
static enum status show(const struct options *opt, json_t *document)
{
	enum status status = status_of(document);
	struct rp_error err;
	int failure = 0;

	if (opt->fabric.html)
		failure = fabric_write_html(document, opt->fabric.html);
	if (opt->output.json) {
		json_emit(document);
	} else {
		fabric_print(stdout, document);
		json_decref(document);
	}
	if (!failure)
		return status;
	fail_to_write(opt->fabric.html, -failure, &err);
	return refuse_with(&err);
}

static enum status show_saved(const struct options *opt)
{
	struct rp_error err;
	json_t *document = check_html_path(opt, &err) ? NULL : fabric_load(opt->fabric.from, &err);

	return document ? show(opt, document) : refuse_with(&err);
}

static enum status run_as_rank_0(const struct options *opt, const struct rp_launch *launch)
{
	struct rp_cluster cluster = { 0 };
	struct rp_cluster_report report = { 0 };
	json_t *document = NULL;
	struct rp_error err;

	if (!check_html_path(opt, &err) &&
	    !fabric_run(opt, launch, &cluster, &report.report, &err)) {
		rp_judge_cluster(&cluster, &report);
		document = fabric_json(&cluster, &report);
		rp_error_set(&err, "Memory ran out. Free some, and run this again.");
	}
	rp_cluster_report_free(&report);
	rp_cluster_free(&cluster);
	if (!document)
		return refuse_with(&err);
	if (!opt->output.json)
		putchar('\n');
	return show(opt, document);
}

static int join_and_work(const struct options *opt, const struct rp_launch *launch,
			 struct rp_task_report *report, struct rp_error *err)
{
	uint64_t wait_ns = rp_or(opt->fabric.wait_ns, FABRIC_WAIT_NS);
	struct rp_member *member;
	struct rp_secret secret;
	int failure;

	if (cluster_survey(opt, report))
		return lack_memory(err);
	if (rp_secret_read(&secret, err))
		return -EIO;
	signals_catch();
	member = rp_member_join(launch, &secret, rp_time_ns(CLOCK_MONOTONIC) + wait_ns, err);
	explicit_bzero(&secret, sizeof(secret));
	if (!member)
		return -ENOTCONN;
	failure = rp_work(member, report, wait_ns, err);
	rp_member_leave(member);
	return failure;
}

static enum status run_as_other_rank(const struct options *opt, const struct rp_launch *launch)
{
	struct rp_task_report report = { 0 };
	struct rp_error err;
	int failure = join_and_work(opt, launch, &report, &err);

	rp_task_report_free(&report);
	if (!failure || rp_stop_requested())
		return STATUS_OK;
	cluster_complain(launch, err.text);
	return cluster_failed_status(launch);
}

static enum status run(const struct options *opt)
{
	struct rp_launch launch;
	struct rp_error err;

	if (opt->fabric.from)
		return show_saved(opt);
	if (cluster_read_launch(opt, &launch, &err))
		return refuse_with(&err);
	if (launch.rank)
		return run_as_other_rank(opt, &launch);
	return run_as_rank_0(opt, &launch);
}

const struct command fabric_command = {
	.name = "fabric",
	.id = FABRIC,
	.operands = "",
	.summary = "Check a whole cluster, and name the bad NIC, link or switch; needs no root",
	.examples =
		"  srun -N 128 rdmapkt fabric --html report.html   # or under mpirun or torchrun\n"
		"  rdmapkt fabric --hosts rack7.txt                # from this host alone\n"
		"  rdmapkt fabric --from result.json               # what --json has saved\n",
	.statuses = "At rank 0: 0 for ok; 1 for a finding; 2 if it could not run; 3 if it is "
		    "undetermined.",
	.run = run,
};
