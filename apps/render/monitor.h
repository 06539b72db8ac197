/* The events of monitor. Each is a JSON object, and its text is made from that. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "monitor/monitor.h"

struct monitor_opening {
	const struct rp_cluster_settings *settings;
	uint32_t tasks;
	size_t peers;
	const char *metrics_url; /* or NULL */
};

/* A fault whose start has been printed, and whose end has not. */
struct monitor_open_fault {
	uint64_t number;
	uint64_t first_seen_ns; /* by CLOCK_MONOTONIC */
	struct rp_subject subject;
	char summary[RP_SENTENCE_BYTES];
};

struct monitor_totals {
	uint64_t duration_ns, started_faults;
	struct rp_counts probes;
	uint32_t working_tasks, missing_tasks, suspects;
	RP_LIST(struct monitor_open_fault) open_faults;
};

enum monitor_result {
	MONITOR_OK,
	MONITOR_FAULTS,
	MONITOR_UNDETERMINED,
};

enum monitor_result monitor_result_of(const struct monitor_totals *totals);

/* Each reads the wall clock for its "time". NULL without memory. */
json_t *monitor_json_opening(const struct monitor_opening *opening);
json_t *monitor_json_fault(const struct rp_event *event);
json_t *monitor_json_note(const char *topic, const char *summary);
json_t *monitor_json_closing(const struct monitor_totals *totals);

void monitor_print_json(FILE *out, const json_t *event);
void monitor_print_text(FILE *out, const json_t *event);
