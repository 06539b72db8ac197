/* The JSON document. Its keys are public: add to them, and change none. */
#pragma once

#include <jansson.h>

#include "evidence/report.h"
#include "measure/result.h"
#include "render/record.h"

static inline json_t *json_count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static inline json_t *json_maybe(struct rp_maybe maybe)
{
	return maybe.set ? json_count(maybe.value) : json_null();
}

static inline json_t *json_gid(const struct rp_gid *gid)
{
	return rp_gid_is_zero(gid) ? json_null() : json_string(rp_gid_text(gid).s);
}

/* In UTC and in the format of RFC 3339, with milliseconds. */
json_t *json_timestamp(uint64_t unix_ns);

json_t *json_link(const struct rp_link *link);
json_t *json_finding(const struct rp_finding *finding);

/* Adds "steps": the result of each step of diag. */
void json_add_steps(json_t *document, const struct rp_report *report);

/* "ack", and "naks" by kind. */
void json_add_answers(json_t *object, const uint64_t answers[RP_ANSWER_COUNT]);

/* What lat and bw both say of a result. */
json_t *json_result(const struct rp_result *result);

/* Adds "peer_received", if an rdmapkt has said what that was. */
void json_add_arrivals(json_t *document, const struct rp_cm_evidence *cm);

/* Adds "counters": those that rose, and what that means. */
void json_add_counters(json_t *document, const struct rp_counters *counters);

/* An array with the value of each. */
json_t *json_counter_values(const struct rp_counters *counters);

/* Adds "findings" and "notes", and with @verdict that as well. */
void json_add_report(json_t *document, const struct rp_report *report, bool verdict);

/* Prints one item of "results" at once, and frees it. json_emit() prints the other keys later. */
void json_stream_result(json_t *result);

/* For a run that an error has ended: if results were streamed, completes their document. */
void json_abandon_stream(json_t *document);

void json_print(FILE *out, const json_t *document);

/* Prints @document to stdout and frees it. */
void json_emit(json_t *document);
