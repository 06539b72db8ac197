/* The verdict on a capture without a finding: what "ok" covers, or what a capture cannot tell. */
#include "verdict/capture_rules.h"

#define BOTH_WAYS                                                                                  \
	"Capture both directions while the job fails, preferably at the requester. Or run "        \
	"'rdmapkt diag'."

static struct rp_finding *undetermined(struct rp_report *report, const char *summary)
{
	return rp_report_add_finding(report, RP_CAUSE_UNDETERMINED, RP_LIKELY, "%s", summary);
}

static void cite_frames_of_kind(const struct rp_capture_summary *summary,
				struct rp_finding *finding, enum rp_frame_kind kind)
{
	struct rp_phrase link = { "" };

	if (kind == RP_FRAME_FOREIGN)
		link = rp_phrase(" The link type is %u.", summary->foreign_link);
	rp_finding_cite(finding, "The capture has %s, from frame %" PRIu64 " on.%s",
			rp_phrase_count(summary->kinds[kind].count, "such frame").s,
			RP_FRAME(summary->kinds[kind].first_frame), link.s);
}

static void declare_no_roce(const struct rp_capture_summary *summary, struct rp_report *report)
{
	static const struct reason {
		enum rp_frame_kind kind;
		const char *summary, *next_step;
	} reasons[] = {
		{ RP_FRAME_INFINIBAND, "This traffic is native InfiniBand, not RoCE.",
		  "Read the capture with Wireshark, and check the fabric with ibdiagnet or "
		  "perfquery." },
		{ RP_FRAME_IWARP, "This traffic is iWARP, not RoCE.",
		  "Read the capture with Wireshark. iWARP runs over TCP, so the tools for TCP "
		  "apply." },
		{ RP_FRAME_FOREIGN, "rdmapkt cannot read RoCE from the link type of this capture.",
		  "Capture on an Ethernet port, or with 'tcpdump -i any'." },
		{ RP_FRAME_CUT, "No RoCE frame can be read, because the frames are cut too short.",
		  "Capture again with a snap length of 128 or more (tcpdump -s)." },
	};
	const struct reason *reason;
	struct rp_finding *finding;
	const char *tcp = "";

	RP_FOR_EACH(reason, reasons) {
		if (!summary->kinds[reason->kind].count)
			continue;
		finding = undetermined(report, reason->summary);
		cite_frames_of_kind(summary, finding, reason->kind);
		rp_finding_advise(finding, "%s", reason->next_step);
		return;
	}
	if (summary->tcp.count)
		tcp = " Some frames are TCP, and could be iWARP.";
	finding = undetermined(report, "The capture has no RoCE frames.");
	rp_finding_cite(finding,
			"The capture has %s. No readable frame goes to UDP port 4791 or has "
			"EtherType 0x8915.%s",
			rp_phrase_count(summary->frames, "frame").s, tcp);
	rp_finding_advise(finding,
			  "An RDMA NIC hides RoCE from tcpdump. On a ConnectX, use 'rdmapkt "
			  "analyze -d DEV'. With other NICs, use a switch's mirror port. If the "
			  "job sends nothing, run 'rdmapkt doctor PEER'.");
}

static void declare_unanswered(const struct rp_flow *flow, struct rp_report *report)
{
	const char *summary =
		"Requests are resent without success, and the capture does not show why.";
	struct rp_phrase causes = { "" };
	struct rp_finding *finding;

	if (flow->trouble->stall.ignored_answers)
		summary = "A requester resends requests that were answered, and the capture does "
			  "not show why.";
	finding = undetermined(report, summary);
	rp_cite_flow(finding, flow);
	rp_cite_stall(finding, flow);
	if (rp_flow_stalls_on_size(flow))
		rp_phrase_add(&causes, "a small MTU on the path");
	if (flow->hop_limit <= 1)
		rp_phrase_add(&causes, "the hop limit of %u", flow->hop_limit);
	rp_phrase_add(&causes, "a filter, a wrong MAC, GID or QPN, or a QP in the error state");
	rp_finding_cite(finding, "The cause could be %s.", causes.s);
	rp_finding_advise(finding,
			  "Run 'rdmapkt diag --dscp %u -L %u %s' on %s. It sends probes that tell "
			  "these causes apart.",
			  flow->dscp, flow->hop_limit, rp_gid_text(&flow->hosts->dst).s,
			  rp_gid_text(&flow->hosts->src).s);
}

/* The peer has not recovered since its first RNR NAK, as when the requester may not retry. */
static bool ends_not_ready(const struct rp_flow *flow)
{
	const struct rp_naks *naks = rp_flow_naks(flow);

	return naks->rnr_run && naks->rnr_run == naks->counts[RP_NAK_RNR];
}

static void declare_not_ready(const struct rp_flow *flow, struct rp_report *report)
{
	struct rp_finding *finding = undetermined(
		report, "A receiver was not ready, and the capture ends before it recovers.");

	rp_finding_cite(finding, "Frame %" PRIu64 " is an RNR NAK for the requests from %s.",
			RP_FRAME(rp_flow_naks(flow)->last_rnr_frame), rp_flow_text(flow).s);
	rp_finding_advise(finding,
			  "If the job failed there, post receives sooner, and set rnr_retry to 7.");
}

static bool lacks_acks(const struct rp_flow *flow)
{
	return flow->requests.waiting_ns >= RP_SECOND ||
	       (flow->kind == RP_FLOW_RC && flow->requests.answer_frame &&
		!flow->requests.executed);
}

static void declare_waiting(const struct rp_flow *flow, struct rp_report *report)
{
	struct rp_finding *finding = undetermined(
		report, "Requests are left without an ACK, and the capture does not show why.");

	rp_cite_flow(finding, flow);
	rp_finding_cite(finding,
			"The last answer is frame %" PRIu64
			", and the last request is frame %" PRIu64 ".",
			RP_FRAME(flow->requests.answer_frame), RP_FRAME(flow->last_frame));
	rp_finding_advise(finding,
			  "Capture both directions for a longer time, or run 'rdmapkt diag'.");
}

static bool resends_unseen(const struct rp_flow *flow)
{
	return flow->trouble->unexplained.count >= RP_LOSS_THRESHOLD;
}

static void declare_resends(const struct rp_flow *flow, struct rp_report *report)
{
	struct rp_finding *finding =
		undetermined(report, "A requester keeps going back to earlier PSNs, and its peer's "
				     "answers are not in the capture.");

	rp_finding_cite(finding,
			"The capture has %s from %s, starting at frame %" PRIu64
			". Either loss or RNR NAKs could be the cause.",
			rp_phrase_count(flow->trouble->resends.count, "resend").s,
			rp_flow_text(flow).s, RP_FRAME(flow->trouble->resends.first_frame));
	rp_finding_advise(finding, BOTH_WAYS);
}

static bool may_hide_loss(const struct rp_flow *flow)
{
	return flow->trouble->unclear_naks >= RP_LOSS_THRESHOLD;
}

static void declare_reordered(const struct rp_flow *flow, struct rp_report *report)
{
	struct rp_finding *finding = undetermined(
		report,
		"Requests are reordered beyond the capture point, so often that this capture "
		"cannot rule out loss.");

	rp_cite_flow(finding, flow);
	rp_finding_cite(finding,
			"From frame %" PRIu64 " on, the peer's answers show %s. Either loss or "
			"reordering could have drawn %s.",
			RP_FRAME(flow->trouble->reordered.first_frame),
			rp_phrase_count(flow->trouble->resent_for_order, "late request").s,
			rp_phrase_count(flow->trouble->unclear_naks, "more sequence NAK").s);
	rp_finding_advise(finding,
			  "Capture at %s, where a late request and a lost one look different.",
			  rp_gid_text(&flow->hosts->dst).s);
}

/* A QP reports a gap once at most, so a probe far ahead of its PSN may rightly draw nothing. */
static uint64_t count_unanswered_questions(const struct rp_flow *flow)
{
	const struct rp_answers *answers = rp_flow_answers(flow);
	const struct rp_naks *naks = rp_flow_naks(flow);
	uint64_t early = flow->trouble->early_probes;
	uint64_t early_answers = rp_min(early, naks->counts[RP_NAK_SEQUENCE]);

	return rp_excess(flow->trouble->questions,
			 early + rp_excess(answers->replies, early_answers));
}

/* A peer may answer no pings or no echoes at all, which is no fault. */
static uint64_t count_missing_answers(const struct rp_flow *flow)
{
	const struct rp_hosts *hosts = flow->hosts;
	uint64_t missing = count_unanswered_questions(flow);

	if (flow->kind == RP_FLOW_UD)
		return rp_hosts_unanswered_datagrams(hosts);
	if (hosts->pings_answered)
		missing += rp_excess(hosts->pings, hosts->pings_answered);
	if (hosts->echoes_answered)
		missing += rp_excess(hosts->echoes, hosts->echoes_answered);
	return missing;
}

static bool has_executed_nothing(const struct rp_flow *flow)
{
	return flow->kind != RP_FLOW_UD && !flow->requests.executed;
}

static bool has_failed_probes(const struct rp_flow *flow)
{
	return flow->trouble->probes.count &&
	       (has_executed_nothing(flow) || count_missing_answers(flow) >= RP_LOSS_THRESHOLD);
}

static void declare_probed(const struct rp_flow *flow, struct rp_report *report)
{
	struct rp_finding *finding = undetermined(
		report, "Some of rdmapkt's probes fail, and only their sender can tell why.");
	uint64_t missing = count_missing_answers(flow);

	rp_finding_cite(finding, "The probes go from %s, as in frame %" PRIu64 ".",
			rp_flow_text(flow).s, RP_FRAME(flow->trouble->probes.first_frame));
	if (missing)
		rp_finding_cite(finding,
				"The capture lacks %s. The probes vary in size, class and source "
				"port on purpose.",
				rp_phrase_count(missing, "answer").s);
	if (has_executed_nothing(flow))
		rp_finding_cite(finding, "The capture shows no request that the QP has executed.");
	rp_finding_advise(
		finding,
		"Read the verdict of the run that sent the probes, or run 'rdmapkt diag' again.");
}

/* Requests that could not be paired still count if there are answers that could not either. */
static bool is_answered(const struct rp_flow *flow)
{
	return flow->kind == RP_FLOW_RC && flow->requests.packets &&
	       (flow->requests.executed ||
		(!flow->requests.answer_frame && flow->hosts->back->has_unpaired_answers));
}

static const struct rp_flow *first_flow(const struct rp_capture_summary *summary,
					bool (*holds)(const struct rp_flow *flow))
{
	RP_EACH_FLOW(flow, summary)
		if (rp_flow_is_chosen(summary, flow) && holds(flow))
			return flow;
	return NULL;
}

static bool has_traffic(const struct rp_flow *flow)
{
	return flow->frames || flow->handshake_frame;
}

static bool is_reliable(const struct rp_flow *flow)
{
	return flow->kind == RP_FLOW_RC && flow->frames;
}

static void declare_unconfirmed(const struct rp_capture_summary *summary, struct rp_report *report)
{
	const struct rp_flow *flow = first_flow(summary, is_reliable);
	struct rp_finding *finding;

	if (flow) {
		finding = undetermined(report,
				       "The capture shows no request together with its answer.");
		rp_finding_cite(finding,
				"The capture has only the %s from %s, from frame %" PRIu64 " on.",
				flow->requests.packets ? "requests" : "answers",
				rp_gid_text(&flow->hosts->src).s, RP_FRAME(flow->first_frame));
		rp_finding_advise(finding, BOTH_WAYS);
	} else {
		finding = undetermined(
			report, "The capture has no RC traffic, and only RC is acknowledged.");
		rp_finding_advise(finding, "Capture at both ends and run 'rdmapkt analyze A.pcap "
					   "B.pcap', or run 'rdmapkt diag'.");
	}
	rp_finding_cite(finding, "Nothing in the capture shows a fault.");
}

static void declare_ok(const struct rp_capture_summary *summary, struct rp_report *report)
{
	uint64_t answered = 0, messages = 0, dscps = 0, largest = 0, hop_limit = UINT8_MAX;
	struct rp_phrase classes = { "" }, size = { "" };
	struct rp_finding *finding;

	RP_EACH_FLOW(flow, summary) {
		if (!rp_flow_is_chosen(summary, flow) || !is_answered(flow))
			continue;
		if (rp_flow_leads(flow) || !is_answered(flow->partner))
			answered++;
		messages += flow->requests.messages;
		dscps |= flow->dscps;
		largest = rp_max(largest, flow->hosts->largest_answered);
		largest = rp_max(largest, flow->requests.largest_response);
		hop_limit = rp_min(hop_limit, flow->hop_limit);
	}
	for (unsigned int dscp = 0; dscp < 64; dscp++)
		if (dscps >> dscp & 1)
			rp_phrase_add(&classes, "%u", dscp);
	if (largest)
		size = rp_phrase(", in frames of up to %" PRIu64 " bytes", largest);
	finding =
		rp_report_add_finding(report, RP_CAUSE_OK, RP_PROVEN,
				      "The requests of %s are answered, and nothing shows a fault.",
				      rp_phrase_count(answered, "RC connection").s);
	rp_finding_cite(finding, "This covers %s in %s, with DSCP %s and hop limit %" PRIu64 "%s.",
			rp_phrase_count(messages, "message").s,
			rp_phrase_time(summary->last_ns - summary->first_ns).s, classes.s,
			hop_limit, size.s);
	rp_finding_advise(finding, "If the job still fails, capture while it does, and run "
				   "'rdmapkt doctor' at both ends.");
}

static void declare_abandoned(const struct rp_capture_summary *summary, struct rp_report *report)
{
	struct rp_finding *finding =
		undetermined(report, "rdmapkt was stopped before the end of the file.");

	rp_finding_cite(finding, "No fault shows in the first %s.",
			rp_phrase_count(summary->frames + summary->passed_over, "frame").s);
	rp_finding_advise(finding, "Let rdmapkt read the whole file.");
}

static bool filter_matches_nothing(const struct rp_capture_summary *summary)
{
	if (!summary->kinds[RP_FRAME_ROCE].count)
		return summary->passed_over > 0;
	return summary->filtered && !first_flow(summary, has_traffic);
}

static void declare_no_match(const struct rp_capture_summary *summary, struct rp_report *report)
{
	struct rp_finding *finding = undetermined(report, "No RoCE frame matches the filter.");

	rp_finding_cite(finding, "The capture has %s.",
			rp_phrase_count(summary->frames + summary->passed_over, "frame").s);
	rp_finding_advise(finding,
			  "Leave out --host, --qp and --opcode to see what the capture holds.");
}

static void declare_untracked(const struct rp_capture_summary *summary, struct rp_report *report)
{
	struct rp_finding *finding =
		undetermined(report, "The capture has more connections than rdmapkt followed.");

	rp_finding_cite(finding,
			"No fault shows in the first %s. Frame %" PRIu64
			" is the first frame that was left out.",
			rp_phrase_count(summary->max_connections, "connection").s,
			RP_FRAME(summary->untracked.first_frame));
	rp_finding_advise(finding, "Choose hosts with --host, or raise --max-connections.");
}

/* What keeps a flow from being called ok. The first that applies gives the verdict. */
static const struct doubt {
	bool (*applies)(const struct rp_flow *flow);
	void (*declare)(const struct rp_flow *flow, struct rp_report *report);
} doubts[] = {
	{ rp_flow_ends_unanswered, declare_unanswered },
	{ has_failed_probes, declare_probed },
	{ ends_not_ready, declare_not_ready },
	{ lacks_acks, declare_waiting },
	{ resends_unseen, declare_resends },
	{ may_hide_loss, declare_reordered },
};

static void declare_roce(const struct rp_capture_summary *summary, struct rp_report *report)
{
	const struct doubt *doubt;

	RP_FOR_EACH(doubt, doubts) {
		const struct rp_flow *flow = first_flow(summary, doubt->applies);

		if (flow) {
			doubt->declare(flow, report);
			return;
		}
	}
	if (summary->untracked.count)
		declare_untracked(summary, report);
	else if (first_flow(summary, is_answered))
		declare_ok(summary, report);
	else
		declare_unconfirmed(summary, report);
}

void rp_declare_capture(const struct rp_capture_summary *summary, struct rp_report *report)
{
	if (summary->abandoned)
		declare_abandoned(summary, report);
	else if (filter_matches_nothing(summary))
		declare_no_match(summary, report);
	else if (!summary->kinds[RP_FRAME_ROCE].count)
		declare_no_roce(summary, report);
	else
		declare_roce(summary, report);
}
