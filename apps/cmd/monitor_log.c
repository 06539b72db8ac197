#include "cmd/monitor_log.h"

#include <bsd/string.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/stop.h"
#include "base/time.h"
#include "cli/output.h"

#define IDLE_TURNS 15

/* Frees @event. */
static bool enqueue(struct monitor_log *log, json_t *event)
{
	char *text = NULL;
	size_t bytes = 0;
	FILE *out = open_memstream(&text, &bytes);
	bool is_queued = false;

	if (out && event && log->is_json)
		monitor_print_json(out, event);
	else if (out && event)
		monitor_print_text(out, event);
	if (out && !fclose(out) && bytes)
		is_queued = event_queue_add(log->queue, text, bytes);
	free(text);
	json_decref(event);
	return is_queued;
}

static void note_left_out(struct monitor_log *log)
{
	struct rp_phrase summary;

	if (!log->left_out)
		return;
	summary = rp_phrase("The output lacks %s, because it was not read or could not be written. "
			    "Check the program or the disk that it goes to.",
			    rp_phrase_count(log->left_out, "event").s);
	if (enqueue(log, monitor_json_note("left-out", summary.s)))
		log->left_out = 0;
}

/* Frees @event. */
static void emit(struct monitor_log *log, json_t *event)
{
	log->left_out += event_queue_take_failures(log->queue);
	note_left_out(log);
	if (enqueue(log, event))
		return;
	log->left_out++;
	log->is_incomplete = true;
}

bool monitor_log_open(struct monitor_log *log, bool is_json, const struct monitor_opening *opening)
{
	*log = (struct monitor_log){ .queue = event_queue_open(),
				     .is_json = is_json,
				     .start_ns = rp_time_ns(CLOCK_MONOTONIC) };
	if (!log->queue)
		return false;
	emit(log, monitor_json_opening(opening));
	return true;
}

static struct monitor_open_fault *find_open_fault(const struct monitor_totals *totals,
						  uint64_t number)
{
	RP_EACH(fault, totals->open_faults)
		if (fault->number == number)
			return fault;
	return NULL;
}

static void describe(struct monitor_open_fault *fault, const struct rp_event *event)
{
	fault->number = event->number;
	fault->first_seen_ns = rp_excess(rp_time_ns(CLOCK_MONOTONIC), event->first_seen_ago_ns);
	fault->subject = *event->subject;
	strlcpy(fault->summary, event->summary, sizeof(fault->summary));
}

static void remove_open_fault(struct monitor_totals *totals, struct monitor_open_fault *fault)
{
	size_t place = (size_t)(fault - totals->open_faults.at);

	totals->open_faults.count--;
	memmove(fault, fault + 1, (totals->open_faults.count - place) * sizeof(*fault));
}

void monitor_log_fault(void *context, const struct rp_event *event)
{
	struct monitor_log *log = context;
	struct monitor_open_fault *fault = find_open_fault(&log->totals, event->number);
	json_t *json;

	if (event->kind == RP_FAULT_STARTS) {
		log->totals.started_faults++;
		fault = rp_list_add(&log->totals.open_faults);
	}
	if (fault && event->kind == RP_FAULT_ENDS)
		remove_open_fault(&log->totals, fault);
	else if (fault)
		describe(fault, event);
	json = monitor_json_fault(event);
	if (event->is_like_last && !log->is_json)
		json_object_del(json, "finding");
	emit(log, json);
}

void monitor_log_note(struct monitor_log *log, const char *topic, const char *format, ...)
{
	char summary[2 * RP_SENTENCE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(summary, sizeof(summary), format, args);
	va_end(args);
	emit(log, monitor_json_note(topic, summary));
}

/* The sums fall when a NIC leaves the figures. */
static void add_probes(struct monitor_log *log, const struct rp_figures *figures)
{
	struct rp_counts sum = { 0 };

	RP_EACH(nic, figures->nics) {
		sum.sent += nic->out.sent;
		sum.lost += nic->out.lost;
	}
	log->totals.probes.sent += rp_excess(sum.sent, log->probes.sent);
	log->totals.probes.lost += rp_excess(sum.lost, log->probes.lost);
	log->probes = sum;
}

static void note_idleness(struct monitor_log *log, const struct rp_figures *figures,
			  bool has_probed)
{
	log->idle_turns++;
	if (has_probed || figures->open_findings.count || figures->missing_tasks)
		log->idle_turns = 0;
	if (log->idle_turns == IDLE_TURNS)
		monitor_log_note(
			log, "idle",
			"No probes are being sent, so nothing is watched. Start tasks on at "
			"least two hosts, or list peers with --hosts.");
}

void monitor_log_turn(struct monitor_log *log, const struct rp_figures *figures)
{
	uint64_t sent_before = log->totals.probes.sent;

	add_probes(log, figures);
	note_idleness(log, figures, log->totals.probes.sent > sent_before);
	log->totals.working_tasks = figures->working_tasks;
	log->totals.missing_tasks = figures->missing_tasks;
	log->totals.suspects = figures->suspects;
	note_left_out(log);
	/* The next event may be days away. The write of the summary then explains the stop. */
	if (event_queue_has_lost_reader(log->queue) || output_reader_has_left())
		rp_stop_request();
}

bool monitor_log_close(struct monitor_log *log)
{
	bool is_written;

	if (!log->queue)
		return true;
	log->totals.duration_ns = rp_time_ns(CLOCK_MONOTONIC) - log->start_ns;
	emit(log, monitor_json_closing(&log->totals));
	is_written = event_queue_close(log->queue);
	log->queue = NULL;
	rp_list_free(&log->totals.open_faults.any);
	return is_written && !log->is_incomplete;
}
