#include <inttypes.h>

#include "render/analyze.h"
#include "render/frame_time.h"
#include "render/text.h"

static void add_count(struct rp_phrase *list, uint64_t count, const char *noun)
{
	if (count)
		rp_phrase_add(list, "%s", rp_phrase_count(count, noun).s);
}

static struct rp_phrase rate_text(double gbps)
{
	if (gbps >= 1)
		return rp_phrase("%.3g Gb/s", gbps);
	if (gbps >= 1e-3)
		return rp_phrase("%.3g Mb/s", gbps * 1e3);
	return rp_phrase("%.3g kb/s", gbps * 1e6);
}

static struct rp_phrase end_text(const struct rp_gid *gid, const struct rp_flow *towards)
{
	if (!towards || towards->qpn == RP_QPN_UNKNOWN)
		return rp_phrase("%s", rp_gid_text(gid).s);
	return rp_phrase("%s QP 0x%06x", rp_gid_text(gid).s, towards->qpn);
}

/* One value, or "forward / back" where the directions differ. */
static struct rp_phrase both_text(const struct rp_flow *flow, const char *name, uint32_t forward,
				  uint32_t back)
{
	if (flow->partner && flow->partner->dscps && back != forward)
		return rp_phrase("%s %u / %u", name, forward, back);
	return rp_phrase("%s %u", name, forward);
}

static struct rp_phrase transport_text(const struct rp_flow *flow)
{
	int version = flow->rocev1 ? 1 : 2;

	if (flow->kind == RP_FLOW_UNKNOWN)
		return rp_phrase("%s opcodes on RoCEv%d", flow_kind_name(flow), version);
	return rp_phrase("%s on RoCEv%d", flow_kind_name(flow), version);
}

static struct rp_phrase dscp_text(const struct rp_flow *flow, const struct rp_flow *back)
{
	struct rp_phrase text = both_text(flow, "DSCP", flow->dscp, back->dscp);

	if (__builtin_popcountll(flow->dscps) > 1)
		return rp_phrase("%s (changing)", text.s);
	return text;
}

static struct rp_phrase sport_text(const struct rp_flow *flow, const struct rp_flow *back)
{
	struct rp_phrase text = both_text(flow, "UDP source port", flow->sport, back->sport);

	if (flow->sport_varies || back->sport_varies)
		return rp_phrase("%s (changing)", text.s);
	return text;
}

static void print_settings(const struct rp_flow *leader)
{
	const struct rp_flow *flow = connection_sample(leader);
	const struct rp_flow *back = flow->partner ? flow->partner : flow;
	uint32_t pmtu = rp_flow_pmtu(flow);
	uint32_t back_pmtu = back->pmtu ? back->pmtu : pmtu;
	struct rp_phrase list = { "" };

	if (flow->dscps)
		rp_phrase_add(&list, "%s", transport_text(flow).s);
	rp_phrase_add(&list, "%s GIDs", rp_gid_scope_name(&flow->hosts->dst));
	if (pmtu)
		rp_phrase_add(&list, "%s", both_text(flow, "path MTU", pmtu, back_pmtu).s);
	if (flow->dscps) {
		rp_phrase_add(&list, "%s", dscp_text(flow, back).s);
		rp_phrase_add(&list, "%s",
			      both_text(flow, "TTL", flow->hop_limit, back->hop_limit).s);
	}
	if (flow->dscps && !flow->rocev1)
		rp_phrase_add(&list, "%s", sport_text(flow, back).s);
	if (flow->tagged)
		rp_phrase_add(&list, "VLAN %u with priority %u", flow->vlan, flow->pcp);
	if (flow->handshake_frame && flow->disconnect_frame)
		rp_phrase_add(&list, "by CM to port %u and closed", flow->cm_port);
	else if (flow->handshake_frame)
		rp_phrase_add(&list, "by CM to port %u", flow->cm_port);
	text_line(stdout, "", "%s", list.s);
}

static struct rp_phrase messages_text(const struct rp_requests *requests)
{
	static const char *const verbs[] = {
		[RP_VERB_WRITE] = "WRITE", "SEND", "READ", "atomic", "FLUSH"
	};
	struct rp_phrase messages = rp_phrase_count(requests->messages, "message");
	struct rp_phrase kinds = { "" };

	for (size_t verb = RP_VERB_WRITE; verb < RP_COUNT(verbs); verb++)
		if (requests->verbs >> verb & 1)
			rp_phrase_add(&kinds, "%s", verbs[verb]);
	if (!kinds.s[0])
		return messages;
	return rp_phrase("%s (%s)", messages.s, kinds.s);
}

static struct rp_phrase volume_text(const struct rp_flow *flow)
{
	struct rp_phrase bytes = rp_phrase_bytes(flow->requests.bytes);
	double gbps = flow_goodput_gbps(flow);

	if (gbps > 0)
		return rp_phrase("%s at %s", bytes.s, rate_text(gbps).s);
	return bytes;
}

static struct rp_phrase ack_time_text(const struct rp_requests *requests)
{
	struct rp_phrase mean = rp_phrase_time(requests->ack_sum_ns / requests->ack_samples);

	if (requests->ack_samples == 1)
		return mean;
	return rp_phrase("%s (%s to %s)", mean.s, rp_phrase_time(requests->ack_min_ns).s,
			 rp_phrase_time(requests->ack_max_ns).s);
}

static struct rp_phrase work_text(const struct rp_flow *flow)
{
	const struct rp_requests *requests = &flow->requests;
	struct rp_phrase list;

	if (flow->kind == RP_FLOW_UNKNOWN)
		return rp_phrase("%s, not followed", rp_phrase_count(flow->frames, "frame").s);
	if (flow->kind == RP_FLOW_CM)
		return rp_phrase_count(requests->packets, "REQ");
	if (!requests->packets)
		return rp_phrase("not in the capture");
	list = messages_text(requests);
	rp_phrase_add(&list, "%s", volume_text(flow).s);
	if (requests->most_reads)
		rp_phrase_add(&list, "up to %s outstanding",
			      rp_phrase_count(requests->most_reads, "READ").s);
	if (requests->ack_samples)
		rp_phrase_add(&list, "ACK time %s", ack_time_text(requests).s);
	return list;
}

static struct rp_phrase nak_text(enum rp_answer answer)
{
	if (answer == RP_NAK_RNR)
		return rp_phrase("RNR NAK");
	return rp_phrase("%s NAK", rp_answer_name(answer));
}

static void print_requests(const struct rp_flow *flow, const char *label)
{
	const struct rp_answers *answers = rp_flow_answers(flow);
	const struct rp_naks *naks = rp_flow_naks(flow);
	const struct rp_flow *back = flow->partner;
	uint64_t ce_marks = flow->ce_marks.count, bad_icrcs = flow->trouble->bad_icrcs.count;
	struct rp_phrase list = { "" };

	/* A direction that has only answers is counted with the requests that it answers. */
	if (back && !back->requests.packets) {
		ce_marks += back->ce_marks.count;
		bad_icrcs += back->trouble->bad_icrcs.count;
	}
	text_line(stdout, label, "%s", work_text(flow).s);
	add_count(&list, answers->acks, "ACK");
	add_count(&list, answers->read_responses, "READ response");
	if (flow->kind == RP_FLOW_RC && flow->requests.packets && !answers->first_frame)
		rp_phrase_add(&list, "no answer seen");
	for (int answer = 0; answer < RP_ANSWER_COUNT; answer++)
		if (answer != RP_ANSWER_ACK)
			add_count(&list, naks->counts[answer], nak_text(answer).s);
	add_count(&list, flow->trouble->rejections.tally.count, "REJ");
	add_count(&list, flow->trouble->gaps.count, "gap");
	add_count(&list, flow->trouble->resends.count, "resend");
	add_count(&list, ce_marks, "CE mark");
	add_count(&list, rp_flow_cnps_received(flow), "CNP");
	add_count(&list, bad_icrcs, "bad ICRC");
	if (list.s[0])
		text_line(stdout, "", "%s", list.s);
}

static void print_period(const char *label, struct rp_moment first, struct rp_moment last)
{
	if (!first.frame)
		return;
	if (first.frame == last.frame)
		text_line(stdout, label, "%s (frame %" PRIu64 ")", time_in_local_zone(first.ns).s,
			  first.frame);
	else
		text_line(stdout, label, "%s to %s (frames %" PRIu64 " to %" PRIu64 ")",
			  time_in_local_zone(first.ns).s, time_in_local_zone(last.ns).s,
			  first.frame, last.frame);
}

static void print_times(const struct rp_flow *flow)
{
	struct connection_times times = connection_times(flow);

	print_period("  Active", times.first, times.last);
	print_period("  Errors", times.first_error, times.last_error);
}

static void print_connection(const struct rp_flow *flow)
{
	const struct rp_flow *back = flow->partner;
	struct rp_phrase causes = { "" };

	for (int cause = 0; cause < RP_CAUSE_COUNT; cause++)
		if (connection_causes(flow) & RP_CAUSE_BIT(cause))
			rp_phrase_add(&causes, "%s/%s", rp_cause_layer(cause),
				      rp_cause_name(cause));
	putchar('\n');
	text_line(stdout, "Connection", "%s > %s%s%s", end_text(&flow->hosts->src, back).s,
		  end_text(&flow->hosts->dst, flow).s, causes.s[0] ? ": " : "", causes.s);
	print_settings(flow);
	print_requests(flow, "  Requests");
	if (back && (back->requests.packets || flow->answers.first_frame))
		print_requests(back, "  The peer");
}

static void print_left_out(const struct analysis *analysis)
{
	size_t with_finding = 0;

	for (size_t i = analysis->shown; i < analysis->flows.count; i++)
		if (connection_causes(analysis->flows.at[i]))
			with_finding++;
	putchar('\n');
	text_line(stdout, "",
		  "This list leaves out %s, %zu of them with a finding. Use --top N or --verbose "
		  "to see them.",
		  rp_phrase_count(analysis->flows.count - analysis->shown, "more connection").s,
		  with_finding);
}

void analyze_print_text(const struct analysis *analysis)
{
	const struct rp_capture_summary *summary = analysis->summary;
	struct rp_phrase list = { "" };

	rp_phrase_add(&list, "%" PRIu64 " RoCE", summary->kinds[RP_FRAME_ROCE].count);
	add_count(&list, summary->pauses.count, "pause");
	rp_phrase_add(&list, "%s", rp_phrase_count(summary->connections, "connection").s);
	text_line(stdout, "Capture", "%s in %s: %s", rp_phrase_count(summary->frames, "frame").s,
		  rp_phrase_time(summary->last_ns - summary->first_ns).s, list.s);
	if (analysis->time_of_day && summary->frames)
		text_line(stdout, "", "%s to %s", time_in_local_zone(summary->first_ns).s,
			  time_in_local_zone(summary->last_ns).s);
	for (size_t i = 0; i < analysis->shown; i++) {
		print_connection(analysis->flows.at[i]);
		if (analysis->time_of_day)
			print_times(analysis->flows.at[i]);
	}
	if (analysis->shown < analysis->flows.count)
		print_left_out(analysis);
	text_report(stdout, analysis->report, true);
}
