#include "cmd/bundle.h"

#include <stdlib.h>

#include "base/shell.h"
#include "host/text_file.h"
#include "render/json.h"
#include "render/text.h"

static int refuse_path(struct rp_error *err, const char *path, int cause)
{
	return rp_fail(
		err, cause,
		"%.200s cannot be written (%s). Give --bundle a file in a directory that has "
		"room and that you may write to.",
		path, strerror(cause));
}

static int check_path(const struct options *opt, struct rp_error *err)
{
	const char *path = opt->output.bundle;
	int cause = -rp_file_check_writable(path);

	if (rp_same_file(path, opt->output.pcap) || rp_same_file(path, opt->trace.names_file))
		return rp_fail(err, EINVAL,
			       "--bundle would overwrite %.200s, which another option names. Give "
			       "it a file of its own.",
			       path);
	if (cause)
		return refuse_path(err, path, cause);
	return 0;
}

enum status bundle_begin(struct bundle *bundle, struct session *s, const struct rp_trace *trace)
{
	if (check_path(s->opt, &s->outcome.err))
		return STATUS_CANNOT_RUN;
	bundle->session = s;
	bundle->trace = trace;
	bundle->capture = rp_own_capture_open();
	if (!bundle->capture || !transcript_open(&bundle->transcript, s->outcome.progress))
		return outcome_fail(&s->outcome,
				    "--bundle cannot keep this run in memory (%s). Check 'ulimit "
				    "-n', and free some memory.",
				    strerror(errno));
	bundle->capture->own.qp = s->connection.qp;
	bundle->capture->own.shares_qpn = s->opt->qp.dqpn.set || s->opt->qp.sqpn.set;
	s->local.own_capture = bundle->capture;
	s->outcome.progress = bundle->transcript.both;
	return STATUS_OK;
}

void bundle_take_counters(struct bundle *bundle)
{
	bundle->counters_at_start = json_counter_values(&bundle->session->local.port.marks);
}

/* With --json, the terminal has not got the lines that follow the steps. */
static void complete_transcript(struct bundle *bundle)
{
	const struct outcome *outcome = &bundle->session->outcome;
	struct transcript *transcript = &bundle->transcript;

	fflush(transcript->both);
	if (outcome->opt->output.json)
		text_arrivals(transcript->copy, &outcome->evidence.cm, false);
	text_report(transcript->copy, &outcome->report, true);
	fflush(transcript->copy);
}

static void announce(const struct bundle *bundle, const struct bundle_contents *contents)
{
	FILE *out = bundle->transcript.stream;

	fputc('\n', out);
	text_label(out, "Bundle");
	fprintf(out, "%s\n", rp_shell_word(bundle->session->opt->output.bundle).s);
	text_line(out, "", "It holds %s.", contents->names.s);
	for (unsigned int i = 0; i < contents->missing_count; i++)
		text_line(out, "", "%s", contents->missing[i].s);
}

static struct rp_phrase directory_name(void)
{
	char name[sizeof("rdmapkt-20000101T000000Z")] = "rdmapkt";
	time_t now = time(NULL);
	struct tm utc;

	strftime(name, sizeof(name), "rdmapkt-%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
	return rp_phrase("%s", name);
}

void bundle_save(struct bundle *bundle)
{
	struct outcome *outcome = &bundle->session->outcome;
	const char *path = outcome->opt->output.bundle;
	struct bundle_contents contents = { 0 };
	struct tarball tarball;
	int failure = -ENOMEM;

	complete_transcript(bundle);
	tarball_begin(&tarball, directory_name().s);
	bundle_add_parts(bundle, &tarball, &contents);
	if (tarball_finish(&tarball))
		failure = rp_file_write(path, tarball.content, tarball.bytes);
	free(tarball.content);
	if (failure)
		refuse_path(&outcome->late_error, path, -failure);
	else
		announce(bundle, &contents);
}

void bundle_free(struct bundle *bundle)
{
	transcript_close(&bundle->transcript);
	rp_own_capture_free(bundle->capture);
	rp_host_free(&bundle->peer.host);
	json_decref(bundle->counters_at_start);
}
