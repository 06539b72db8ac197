#include "render/doctor.h"

#include <bsd/string.h>

#include "base/stop.h"
#include "base/sudo.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "host/job_settings.h"
#include "host/snapshot.h"
#include "host/snapshot_file.h"
#include "host/text_file.h"
#include "render/json.h"
#include "render/text.h"
#include "verdict/judge.h"
#include "verdict/usable.h"

struct checkup {
	const struct options *opt;
	struct rp_host here, there;
	struct rp_evidence evidence;
	struct rp_rails usable;
	struct rp_report report;
	struct rp_error err;
};

static bool is_stdin(const char *path)
{
	return path && !strcmp(path, "-");
}

static bool saves_to_stdout(const struct doctor_options *doctor)
{
	return doctor->save && rp_file_is_stdout(doctor->save);
}

static int check_options(const struct options *opt, struct rp_error *err)
{
	const struct doctor_options *doctor = &opt->doctor;

	if (doctor->from && (doctor->pid.set || doctor->watch_ns.set || doctor->save))
		return rp_fail(err, EINVAL,
			       "--from judges a snapshot as it was taken. Give --pid, --watch and "
			       "--save on the host that takes it.");
	if (is_stdin(doctor->from) && is_stdin(doctor->against))
		return rp_fail(
			err, EINVAL,
			"--from and --against cannot both read stdin. Give one of them a file.");
	if (saves_to_stdout(doctor) && (opt->output.json || doctor->against))
		return rp_fail(
			err, EINVAL,
			"--save and %s cannot both write to stdout. Give --save another file.",
			opt->output.json ? "--json" : "--against");
	if (rp_same_file(doctor->save, doctor->against))
		return rp_fail(err, EINVAL,
			       "--save would overwrite %.200s, the other end's snapshot. Name "
			       "another file.",
			       doctor->against);
	if (opt->port.ib_port.set && !opt->port.device)
		return rp_fail(err, EINVAL,
			       "-i names a port of a device. Name the device with -d.");
	if (opt->port.device &&
	    (!opt->port.device[0] || strlen(opt->port.device) >= RP_RDMA_NAME_BYTES))
		return rp_fail(err, EINVAL,
			       "-d '%.80s' cannot be a device. Leave -d out to list the devices.",
			       opt->port.device);
	return 0;
}

/* What is given now overrides what a saved snapshot was asked. */
static void override_question(const struct options *opt, struct rp_question *question)
{
	if (opt->port.device) {
		strlcpy(question->device, opt->port.device, sizeof(question->device));
		question->port = opt->port.ib_port;
	}
	if (opt->port.device || opt->address.gid_index.set)
		question->gid_index = opt->address.gid_index;
	if (!rp_gid_is_zero(&opt->address.dgid))
		question->peer = opt->address.dgid;
}

static int gather(struct checkup *c)
{
	const struct doctor_options *doctor = &c->opt->doctor;
	struct rp_rail asked = { 0 };

	if (doctor->from && rp_snapshot_load(&c->here, doctor->from, &c->err))
		return -EINVAL;
	if (doctor->against && rp_snapshot_load(&c->there, doctor->against, &c->err))
		return -EINVAL;
	override_question(c->opt, &c->here.question);
	if (doctor->from) {
		/* A snapshot of version 1 has no settings, so ours stand in for them. */
		if (c->here.version == 1)
			rp_job_settings_read(&c->here.process.settings, (struct rp_maybe){ 0 });
		rp_snapshot_tidy(&c->here);
	} else {
		c->here.process.pid = doctor->pid;
		if (rp_snapshot_take(&c->here, &c->err))
			return -EIO;
	}
	asked.here = (struct rp_end){ .host = &c->here, .question = c->here.question };
	if (doctor->against)
		asked.there = (struct rp_end){ .host = &c->there, .question = c->there.question };
	if (rp_rails_choose(&c->evidence.rails, &asked, &c->err))
		return -EINVAL;
	if (rp_find_usable_rails(&c->evidence.rails, &c->usable))
		return rp_fail(&c->err, ENOMEM, "Memory ran out. Free some and try again.");
	return 0;
}

static void watch(struct checkup *c)
{
	const struct rp_end *end = &c->evidence.rails.list.at->here;
	uint64_t ns = c->opt->doctor.watch_ns.value;

	signals_catch();
	fprintf(stderr, "Watching the error counters for %g s. Press Ctrl-C to stop sooner.\n",
		rp_ratio(ns, RP_SECOND));
	rp_snapshot_watch(&c->here, c->here.question.device[0] ? end->port : NULL, ns);
	c->evidence.interrupted = rp_stop_requested();
}

static void print_json(const struct checkup *c)
{
	json_t *document = json_document(doctor_command.name);

	doctor_add_settings_json(document, &c->usable, c->opt->doctor.against);
	json_add_counters(document, &c->evidence.counters);
	json_add_report(document, &c->report, true);
	json_object_set_new(document, "host", rp_snapshot_json(&c->here));
	json_emit(document);
}

static enum status examine(struct checkup *c)
{
	const struct doctor_options *doctor = &c->opt->doctor;
	bool unsaved = false;

	if (check_options(c->opt, &c->err))
		return refuse_with(&c->err);
	if (gather(c))
		return refuse_with(&c->err);
	if (doctor->watch_ns.set)
		watch(c);
	c->evidence.hosts_only = true;
	c->evidence.counters = c->here.counters;
	rp_judge(&c->evidence, &c->report);
	if (rp_runs_through_sudo() && !doctor->from && !doctor->pid.set)
		rp_report_note(
			&c->report, "sudo",
			"Through sudo, doctor sees root's limits and access, and not your NCCL "
			"variables. To judge a job's, run it without sudo or with --pid.");
	if (doctor->save)
		unsaved = rp_snapshot_save(&c->here, doctor->save, &c->err) != 0;
	/* A watch cannot be repeated, so its result is shown even if saving failed. */
	if (unsaved && !doctor->watch_ns.set)
		return refuse_with(&c->err);
	if (c->opt->output.json) {
		print_json(c);
	} else if (!saves_to_stdout(doctor)) {
		doctor_print(&c->evidence.rails, &c->usable);
		text_report(stdout, &c->report, true);
	}
	if (unsaved)
		return refuse_with(&c->err);
	if (c->report.findings.count)
		return STATUS_FINDING;
	if (c->report.verdict.cause == RP_CAUSE_OK)
		return STATUS_OK;
	return STATUS_UNDETERMINED;
}

static enum status run(const struct options *opt)
{
	static struct checkup checkup;
	enum status status;

	checkup.opt = opt;
	status = examine(&checkup);
	rp_rails_free(&checkup.evidence.rails);
	rp_rails_free(&checkup.usable);
	rp_host_free(&checkup.here);
	rp_host_free(&checkup.there);
	return status;
}

const struct command doctor_command = {
	.name = "doctor",
	.id = DOCTOR,
	.summary =
		"Say whether this host can do RoCE, and with which device and GID; needs no root",
	.examples =
		"  rdmapkt doctor\n"
		"  rdmapkt doctor 192.0.2.2                 # the device and GID for that peer\n"
		"  rdmapkt doctor --pid 4242 --watch 10s    # while that job fails\n"
		"  rdmapkt doctor --save b.json             # at the other end; then here:\n"
		"  rdmapkt doctor --against b.json\n",
	.statuses = "0 for ok; 1 for a finding; 2 if it could not run.",
	.run = run,
};
