#include "render/json.h"

#define DUMP_REALS    JSON_REAL_PRECISION(9)
#define DUMP_INDENTED (JSON_INDENT(2) | DUMP_REALS)

static bool is_streaming; /* stdout has the start of a document, whose "results" are still open */

void json_add_answers(json_t *object, const uint64_t answers[RP_ANSWER_COUNT])
{
	json_t *naks = json_object();

	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++)
		if (answer != RP_ANSWER_ACK)
			json_object_set_new(naks, rp_answer_name(answer),
					    json_count(answers[answer]));
	json_object_set_new(object, "acks", json_count(answers[RP_ANSWER_ACK]));
	json_object_set_new(object, "naks", naks);
}

static void add_rc(json_t *object, const struct rp_rc_counters *rc)
{
	json_t *lowest = rc->rate_cuts ? json_real(rc->lowest_rate * 8) : json_null();

	json_object_set_new(object, "packets", json_count(rc->packets));
	json_object_set_new(object, "resends", json_count(rc->resends));
	json_add_answers(object, rc->answers);
	json_object_set_new(object, "read_responses", json_count(rc->read_responses));
	json_object_set_new(object, "read_gaps", json_count(rc->read_gaps));
	json_object_set_new(object, "cnps", json_count(rc->cnps));
	json_object_set_new(object, "timeouts", json_count(rc->timeouts));
	json_object_set_new(object, "rate_cuts", json_count(rc->rate_cuts));
	json_object_set_new(object, "lowest_qp_gbps", lowest);
}

static void add_tally(json_t *object, const struct rp_result *result)
{
	const struct {
		const char *key;
		uint64_t value;
	} * count, counts[] = {
		{ "lost_forward", result->lost_forward },
		{ "lost_reverse", result->lost_reverse },
		{ "late", result->late },
		{ "duplicated", result->duplicated },
		{ "reordered", result->reordered },
		{ "peer_rx_dropped", result->peer_rx_dropped },
	};

	RP_FOR_EACH(count, counts)
		json_object_set_new(object, count->key,
				    json_maybe((struct rp_maybe){ result->tallied, count->value }));
}

json_t *json_result(const struct rp_result *result)
{
	struct rp_maybe lost = { result->received.set, rp_result_lost(result) };
	json_t *object = json_pack("{so so so so sf}", "bytes", json_count(result->bytes), "sent",
				   json_count(result->sent), "received",
				   json_maybe(result->received), "lost", json_maybe(lost),
				   "seconds", rp_ratio(result->elapsed_ns, RP_SECOND));

	json_object_set_new(object, "rx_dropped", json_count(result->rx_dropped));
	json_object_set_new(object, "preemptions", json_count(result->preemptions));
	if (result->roce)
		add_rc(object, &result->rc);
	else
		add_tally(object, result);
	return object;
}

void json_add_arrivals(json_t *document, const struct rp_cm_evidence *cm)
{
	const struct rp_arrivals *got = &cm->arrivals;

	if (cm->reported)
		json_object_set_new(
			document, "peer_received",
			json_pack("{so so so so so so so so}", "packets", json_count(got->packets),
				  "held_ns",
				  json_maybe((struct rp_maybe){ got->held_ns, got->held_ns }),
				  "bad_icrc", json_count(got->bad_icrc), "ce_marks",
				  json_count(got->ce_marks), "rx_dropped",
				  json_count(got->rx_dropped), "dscp",
				  json_maybe((struct rp_maybe){ got->packets, got->dscp }), "ecn",
				  json_maybe((struct rp_maybe){ got->packets, got->ecn }),
				  "hop_limit",
				  json_maybe((struct rp_maybe){ got->packets, got->hop_limit })));
}

void json_add_counters(json_t *document, const struct rp_counters *counters)
{
	json_t *array = json_array();

	RP_EACH(counter, counters->list) {
		enum rp_counted kind = rp_counter_kind(counter);
		const char *event = NULL, *explanation = NULL;

		/* A snapshot from a newer rdmapkt may have kinds that we do not know. */
		if (kind < RP_COUNTED_KINDS) {
			event = rp_counter_meanings[kind].event;
			explanation = rp_counter_meanings[kind].explanation;
		}
		json_array_append_new(array,
				      json_pack("{ss ss ss so ss? ss?}", "name", counter->name,
						"owner", counter->owner, "source",
						rp_counter_source_names[counter->source], "delta",
						json_count(counter->value), "event", event,
						"explanation", explanation));
	}
	json_object_set_new(document, "counters", array);
}

json_t *json_counter_values(const struct rp_counters *counters)
{
	json_t *array = json_array();

	RP_EACH(counter, counters->list)
		json_array_append_new(array, json_pack("{ss ss ss so}", "name", counter->name,
						       "owner", counter->owner, "source",
						       rp_counter_source_names[counter->source],
						       "value", json_count(counter->value)));
	return array;
}

void json_add_steps(json_t *document, const struct rp_report *report)
{
	json_t *steps = json_array();

	RP_EACH(result, report->steps)
		json_array_append_new(
			steps,
			json_pack("{ss ss ss so so so so}", "step", rp_step_name(result->step),
				  "result", rp_step_outcome_name(result->outcome), "summary",
				  result->summary.s, "sent", json_maybe(result->sent), "lost",
				  json_maybe(result->lost), "rtt_ns", json_maybe(result->rtt_ns),
				  "frame_bytes", json_maybe(result->frame_bytes)));
	json_object_set_new(document, "steps", steps);
}

void json_add_report(json_t *document, const struct rp_report *report, bool verdict)
{
	json_t *findings = json_array(), *notes = json_array();

	RP_EACH(finding, report->findings)
		json_array_append_new(findings, json_finding(finding));
	RP_EACH(note, report->notes)
		json_array_append_new(notes,
				      json_pack("{ss so ss}", "topic", note->topic, "peer",
						json_gid(&note->peer), "summary", note->summary));
	if (verdict)
		json_object_set_new(document, "verdict", json_finding(&report->verdict));
	json_object_set_new(document, "findings", findings);
	json_object_set_new(document, "notes", notes);
}

void json_stream_result(json_t *result)
{
	/* The comma goes before a result, so that each is a whole line as soon as it is known. */
	if (is_streaming)
		fputs("  , ", stdout);
	else
		fputs("{\n  \"results\": [\n    ", stdout);
	is_streaming = true;
	json_dumpf(result, stdout, DUMP_REALS);
	putchar('\n');
	fflush(stdout);
	json_decref(result);
}

static void end_stream(json_t *document)
{
	json_object_del(document, "results");
	fputs("  ],", stdout);
	json_dumpf(document, stdout, DUMP_INDENTED | JSON_EMBED);
	fputs("}\n", stdout);
	is_streaming = false;
}

void json_abandon_stream(json_t *document)
{
	if (!is_streaming)
		return;
	json_object_update_missing_new(document,
				       json_pack("{s[] s[] s[]}", "counters", "findings", "notes"));
	end_stream(document);
}

void json_print(FILE *out, const json_t *document)
{
	json_dumpf(document, out, DUMP_INDENTED);
	fputc('\n', out);
}

void json_emit(json_t *document)
{
	if (is_streaming)
		end_stream(document);
	else
		json_print(stdout, document);
	json_decref(document);
}
