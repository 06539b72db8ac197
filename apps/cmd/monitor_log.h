/* What rank 0 prints, and the totals for its last event. Nothing here waits but the closing. */
#pragma once

#include "cli/event_queue.h"
#include "render/monitor.h"

/* All zeros is a closed one. */
struct monitor_log {
	struct monitor_totals totals;

	/* Private. */
	struct event_queue *queue;
	bool is_json, is_incomplete;
	uint64_t start_ns, idle_turns;
	uint64_t left_out;	 /* events that no note has owned up to */
	struct rp_counts probes; /* in the last figures */
};

/* False without memory. */
bool monitor_log_open(struct monitor_log *log, bool is_json, const struct monitor_opening *opening);

/* The context is the log. */
void monitor_log_fault(void *context, const struct rp_event *event);

void monitor_log_note(struct monitor_log *log, const char *topic, const char *format, ...)
	RP_PRINTF(3, 4);

/* Call it after each turn. It requests a stop if stdout is closed. */
void monitor_log_turn(struct monitor_log *log, const struct rp_figures *figures);

/* Prints the summary. False if an event was not written. */
bool monitor_log_close(struct monitor_log *log);
