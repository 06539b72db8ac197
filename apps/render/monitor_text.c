/* Each event has one line that begins with the time. Its details follow on further lines. */
#include <inttypes.h>
#include <time.h>

#include "render/fabric.h"
#include "render/monitor.h"
#include "render/text.h"

#define MINUTE_S 60
#define HOUR_S	 3600
#define DAY_S	 86400

static const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	if (!text)
		return "";
	return text;
}

static uint64_t count_at(const json_t *object, const char *key)
{
	return (uint64_t)json_number_value(json_object_get(object, key));
}

/* "2026-03-01 02:14:07 +0100" */
static struct rp_phrase local_time_at(const json_t *object, const char *key)
{
	struct rp_phrase text = { "" };
	struct tm utc = { 0 }, local;
	time_t seconds;

	strptime(text_at(object, key), "%Y-%m-%dT%H:%M:%S", &utc);
	seconds = timegm(&utc);
	tzset();
	if (localtime_r(&seconds, &local))
		strftime(text.s, sizeof(text.s), "%Y-%m-%d %H:%M:%S %z", &local);
	return text;
}

static struct rp_phrase duration_of(const json_t *event)
{
	uint64_t seconds = count_at(event, "seconds");

	if (seconds >= DAY_S)
		return rp_phrase("%" PRIu64 " d %" PRIu64 " h", seconds / DAY_S,
				 seconds % DAY_S / HOUR_S);
	if (seconds >= HOUR_S)
		return rp_phrase("%" PRIu64 " h %" PRIu64 " min", seconds / HOUR_S,
				 seconds % HOUR_S / MINUTE_S);
	if (seconds >= MINUTE_S)
		return rp_phrase("%" PRIu64 " min %" PRIu64 " s", seconds / MINUTE_S,
				 seconds % MINUTE_S);
	if (!seconds)
		return rp_phrase("less than 1 s");
	return rp_phrase("%" PRIu64 " s", seconds);
}

static void print_opening(FILE *out, const json_t *event)
{
	uint64_t peers = count_at(event, "peers");

	if (peers)
		fprintf(out, "Watching %s from this host.", rp_phrase_count(peers, "peer").s);
	else
		fprintf(out, "Watching the NICs of %s.",
			rp_phrase_count(count_at(event, "tasks"), "task").s);
	fprintf(out,
		" Each NIC sends %" PRIu64 " probes a second with DSCP %" PRIu64
		", and more while it tests a suspect.",
		count_at(event, "probes_per_second"), count_at(event, "dscp"));
	if (*text_at(event, "metrics"))
		fprintf(out, " The metrics are at %s.\n", text_at(event, "metrics"));
	else
		fputs(" No metrics are served.\n", out);
}

/* "wire/bad-path on the link spine1 -> leaf2" */
static void print_subject(FILE *out, const json_t *fault)
{
	fprintf(out, "%s/%s", text_at(fault, "layer"), text_at(fault, "cause"));
	if (*text_at(fault, "host") && *text_at(fault, "nic"))
		fprintf(out, " at %s %s", text_at(fault, "host"), text_at(fault, "nic"));
	else if (*text_at(fault, "host"))
		fprintf(out, " at %s", text_at(fault, "host"));
	else if (*text_at(fault, "link"))
		fprintf(out, " on the link %s", text_at(fault, "link"));
	else if (*text_at(fault, "switch"))
		fprintf(out, " at the switch %s", text_at(fault, "switch"));
}

static void print_fault(FILE *out, const json_t *event, const char *news)
{
	fprintf(out, "Fault %" PRIu64 " %s ", count_at(event, "number"), news);
	print_subject(out, event);
	if (!json_object_get(event, "finding")) {
		fputs(". The finding above is about this one too.\n", out);
		return;
	}
	fprintf(out, ". It was first seen at %s.\n", local_time_at(event, "first_seen").s);
	fabric_print_finding(out, "Finding", json_object_get(event, "finding"), RP_EVIDENCE_LINES);
	fputc('\n', out);
}

static void print_end(FILE *out, const json_t *event)
{
	uint64_t returns = count_at(event, "returns");

	fprintf(out, "Fault %" PRIu64 " ends: ", count_at(event, "number"));
	print_subject(out, event);
	fprintf(out, ". It lasted %s, and was last seen at %s.", duration_of(event).s,
		local_time_at(event, "last_seen").s);
	if (returns)
		fprintf(out, " In between, it went away and came back %s.",
			rp_phrase_count(returns, "time").s);
	if (json_is_true(json_object_get(event, "unwatched")))
		fputs(" It is no longer probed, so it may still be there.", out);
	fputc('\n', out);
}

static void print_result(FILE *out, const json_t *event)
{
	uint64_t faults = count_at(event, "faults");
	size_t open = json_array_size(json_object_get(event, "open_faults"));

	if (faults)
		text_line(out, "Result", "%s started. Still open: %zu.",
			  rp_phrase_count(faults, "fault").s, open);
	else if (!strcmp(text_at(event, "result"), "ok"))
		text_line(out, "Result", "ok: No fault was found on the paths that were probed.");
	else if (count_at(event, "missing_tasks"))
		text_line(out, "Result",
			  "undetermined: Not all tasks took part. Start the missing ones, or run "
			  "this for longer.");
	else if (count_at(event, "lost") < count_at(event, "sent"))
		text_line(out, "Result",
			  "undetermined: The probes point to a fault that was not yet confirmed "
			  "or placed. Run this for longer, or run 'rdmapkt fabric'.");
	else
		text_line(out, "Result",
			  "undetermined: No probe is known to have arrived. Run this for longer, "
			  "and with at least two hosts.");
}

static void print_closing(FILE *out, const json_t *event)
{
	uint64_t missing = count_at(event, "missing_tasks");
	const json_t *fault;
	size_t place;

	fprintf(out, "The watch ends after %s.\n", duration_of(event).s);
	text_line(out, "Probes", "%" PRIu64 " of %s were lost.", count_at(event, "lost"),
		  rp_phrase_count(count_at(event, "sent"), "probe").s);
	if (missing)
		text_line(out, "Tasks", "%" PRIu64 " of %s took part at the end.",
			  count_at(event, "working_tasks"),
			  rp_phrase_count(count_at(event, "working_tasks") + missing, "task").s);
	print_result(out, event);
	json_array_foreach(json_object_get(event, "open_faults"), place, fault) {
		text_label(out, "Open");
		fprintf(out, "Fault %" PRIu64 ": ", count_at(fault, "number"));
		print_subject(out, fault);
		fprintf(out, ", since %s.\n", local_time_at(fault, "first_seen").s);
	}
}

void monitor_print_text(FILE *out, const json_t *event)
{
	const char *kind = text_at(event, "event");

	fprintf(out, "%s  ", local_time_at(event, "time").s);
	if (!strcmp(kind, "monitor-starts"))
		print_opening(out, event);
	else if (!strcmp(kind, "fault-starts"))
		print_fault(out, event, "starts:");
	else if (!strcmp(kind, "fault-changes"))
		print_fault(out, event, "is now");
	else if (!strcmp(kind, "fault-ends"))
		print_end(out, event);
	else if (!strcmp(kind, "monitor-ends"))
		print_closing(out, event);
	else
		fprintf(out, "%s\n", text_at(event, "summary"));
}
