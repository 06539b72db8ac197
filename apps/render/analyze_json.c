#include <stdlib.h>
#include <string.h>

#include "render/analyze.h"
#include "render/frame_time.h"
#include "render/json.h"

static void set_count(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_count(value));
}

static void set_known(json_t *object, const char *key, bool known, uint64_t value)
{
	json_object_set_new(object, key, json_maybe((struct rp_maybe){ known, value }));
}

static void set_time(json_t *object, const char *key, bool known, uint64_t unix_ns)
{
	json_t *time = json_null();

	if (known)
		time = json_string(time_in_utc(unix_ns).s);
	json_object_set_new(object, key, time);
}

static json_t *json_moment(struct rp_moment moment)
{
	if (!moment.frame)
		return json_null();
	return json_pack("{so ss}", "frame", json_count(moment.frame), "time_of_day",
			 time_in_utc(moment.ns).s);
}

static void set_times(json_t *object, const struct rp_flow *flow)
{
	struct connection_times times = connection_times(flow);

	set_time(object, "started_at", times.first.frame, times.first.ns);
	set_time(object, "ended_at", times.last.frame, times.last.ns);
	json_object_set_new(object, "first_error", json_moment(times.first_error));
	json_object_set_new(object, "last_error", json_moment(times.last_error));
}

static json_t *json_ack_time(const struct rp_requests *requests)
{
	if (!requests->ack_samples)
		return json_null();
	return json_pack("{so so so so}", "samples", json_count(requests->ack_samples), "min",
			 json_count(requests->ack_min_ns), "mean",
			 json_count(requests->ack_sum_ns / requests->ack_samples), "max",
			 json_count(requests->ack_max_ns));
}

/* What one end sends, and the answers to its requests. Either flow may be NULL. */
static json_t *json_end(const struct rp_flow *flow, const struct rp_flow *towards,
			const struct rp_gid *gid)
{
	static struct rp_trouble no_trouble;
	static const struct rp_flow unseen = { .qpn = RP_QPN_UNKNOWN, .trouble = &no_trouble };
	json_t *end = json_pack("{ss}", "gid", rp_gid_text(gid).s);
	const struct rp_requests *requests;
	const struct rp_answers *answers;
	uint64_t counts[RP_ANSWER_COUNT];

	if (!flow)
		flow = &unseen;
	if (!towards)
		towards = &unseen;
	requests = &flow->requests;
	answers = rp_flow_answers(flow);
	set_known(end, "qpn", towards->qpn != RP_QPN_UNKNOWN, towards->qpn);
	set_count(end, "frames", flow->frames);
	set_known(end, "first_frame", flow->frames, flow->first_frame);
	set_known(end, "last_frame", flow->frames, flow->last_frame);
	set_known(end, "pmtu_bytes", rp_flow_pmtu(flow), rp_flow_pmtu(flow));
	set_known(end, "dscp", flow->dscps, flow->dscp);
	set_known(end, "hop_limit", flow->dscps, flow->hop_limit);
	set_known(end, "vlan", flow->tagged, flow->vlan);
	set_known(end, "sport", flow->dscps && !flow->rocev1, flow->sport);
	json_object_set_new(end, "sport_varies", json_boolean(flow->sport_varies));
	set_count(end, "packets", requests->packets);
	set_count(end, "messages", requests->messages);
	set_count(end, "bytes", requests->bytes);
	json_object_set_new(end, "goodput_gbps", json_real(flow_goodput_gbps(flow)));
	json_object_set_new(end, "ack_time_ns", json_ack_time(requests));
	set_count(end, "outstanding_reads", requests->most_reads);
	set_count(end, "gaps", flow->trouble->gaps.count);
	set_count(end, "resends", flow->trouble->resends.count);
	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++)
		counts[answer] = rp_flow_naks(flow)->counts[answer];
	counts[RP_ANSWER_ACK] = answers->acks;
	json_add_answers(end, counts);
	set_count(end, "read_responses", answers->read_responses);
	set_count(end, "cnps", towards->cnps.count);
	set_count(end, "ce_marks", flow->ce_marks.count);
	set_count(end, "bad_icrc", flow->trouble->bad_icrcs.count);
	return end;
}

static json_t *json_connection(const struct rp_flow *flow)
{
	const struct rp_flow *sample = connection_sample(flow);
	json_t *causes = json_array();
	json_t *object = json_pack("{ss ss so sb}", "transport", flow_kind_name(flow), "gid_scope",
				   rp_gid_scope_name(&flow->hosts->dst), "causes", causes, "paired",
				   flow->partner && flow->qpn != RP_QPN_UNKNOWN);

	for (uint64_t left = connection_causes(flow); left; left &= left - 1)
		json_array_append_new(causes, json_string(rp_cause_name(__builtin_ctzll(left))));
	set_known(object, "roce_version", sample->frames, sample->rocev1 ? 1 : 2);
	set_known(object, "cm_port", flow->handshake_frame, flow->cm_port);
	set_times(object, flow);
	json_object_set_new(object, "requester", json_end(flow, flow->partner, &flow->hosts->src));
	json_object_set_new(object, "responder", json_end(flow->partner, flow, &flow->hosts->dst));
	return object;
}

static json_t *json_capture(const struct rp_capture_summary *summary)
{
	json_t *malformed = json_object();
	json_t *object = json_pack("{so sf}", "frames", json_count(summary->frames), "seconds",
				   rp_ratio(summary->last_ns - summary->first_ns, RP_SECOND));

	set_time(object, "started_at", summary->frames, summary->first_ns);
	set_time(object, "ended_at", summary->frames, summary->last_ns);
	set_count(object, "roce_frames", summary->kinds[RP_FRAME_ROCE].count);
	set_count(object, "connections", summary->connections);
	set_count(object, "pauses", summary->pauses.count);
	set_count(object, "copies", summary->copies.count);
	set_count(object, "truncated", summary->truncated.count + summary->hidden_cuts.count);
	set_count(object, "dropped", summary->dropped);
	set_count(object, "untracked_frames", summary->untracked.count);
	for (int flaw = 0; flaw < RP_FLAWS; flaw++)
		if (summary->flaws[flaw].count)
			set_count(malformed, rp_flaw_name(flaw), summary->flaws[flaw].count);
	json_object_set_new(object, "malformed", malformed);
	return object;
}

/* The connections go out one at a time, since a tree of them all would take too much memory. */
void analyze_print_json(const struct analysis *analysis)
{
	json_t *document = json_document("analyze");
	char *head;

	json_object_set_new(document, "capture", json_capture(analysis->summary));
	json_add_report(document, analysis->report, true);
	head = json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(9) | JSON_EMBED);
	json_decref(document);
	putchar('{');
	if (head)
		printf("%.*s", (int)strlen(head) - 1, head); /* without its last newline */
	printf(",\n  \"connections\": [");
	free(head);
	for (size_t i = 0; i < analysis->shown; i++) {
		json_t *connection = json_connection(analysis->flows.at[i]);
		char text[4096];
		size_t bytes = json_dumpb(connection, text, sizeof(text), JSON_REAL_PRECISION(9));

		if (i > 0)
			putchar(',');
		printf("\n    %.*s", (int)rp_min(bytes, sizeof(text)), text);
		json_decref(connection);
	}
	printf("\n  ]\n}\n");
}
