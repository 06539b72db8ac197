/* Frames of a capture that are too large for something. */
#include "verdict/capture_rules.h"

#define TINY_FRAME_BYTES 590 /* what IPv4 itself asks of a path */

static struct rp_path path_of(const struct rp_flow *flow)
{
	return (struct rp_path){ .sgid = flow->hosts->src, .rocev1 = flow->rocev1 };
}

static bool is_too_big(const struct rp_hosts *hosts)
{
	return hosts->icmp_errors.count && hosts->icmp.reason == RP_ICMP_TOO_BIG &&
	       (hosts->largest_answered <= hosts->icmp.mtu + RP_ETH_BYTES || hosts->has_stuck_flow);
}

static bool has_holes(const struct rp_stall *stall)
{
	return stall->unseen || stall->skips >= stall->passes;
}

/* Some packets never come, and it is not just the first PSN that is in dispute. */
static bool lacks_large(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;

	return !stall->starts_message || flow->requests.verbs_executed ||
	       stall->skips >= stall->passes;
}

/* A sequence NAK shows that a later packet arrived. An MTU fits only if that one is smaller. */
static bool loses_large(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;

	if (stall->nak_frame)
		return stall->frame_bytes >
			       rp_max(TINY_FRAME_BYTES, rp_flow_largest_passed(flow)) &&
		       stall->smallest_bytes < stall->frame_bytes;
	return rp_flow_stalls_on_size(flow) && flow->hosts->largest_answered;
}

static bool loses_large_responses(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;
	/* If other QPs get large responses, their small ones say nothing about this QP's path. */
	bool has_own_path = flow->hosts->largest_response > RP_SMALL_FRAME_BYTES;

	if (!rp_flow_stalls_on_size(flow))
		return false;
	/* An answer that passes this point counts only if the requester acted on it. */
	if (rp_flow_ignores_answers(flow))
		return stall->taken_bytes || (flow->hosts->established_frame && !has_own_path) ||
		       stall->psn != flow->requests.first_psn || stall->prompted;
	if (has_own_path)
		return flow->requests.answer_frame;
	return flow->hosts->back->answer_frame;
}

static bool waits_for_responses(const struct rp_flow *flow)
{
	return flow->trouble->stall.read_bytes || rp_flow_ignores_answers(flow);
}

/* An ICMP error names only the hosts. If a flow between them is stuck, the error is for that one.
 */
static bool has_icmp_too_big(const struct rp_flow *flow)
{
	if (!is_too_big(flow->hosts))
		return false;
	if (flow->hosts->has_stuck_flow && !rp_flow_is_stuck(flow))
		return false;
	return flow->requests.packets || !flow->hosts->back->has_stuck_flow;
}

static uint64_t weigh_path_mtu(const struct rp_flow *flow)
{
	uint32_t own, other;

	if (has_icmp_too_big(flow))
		return rp_flow_is_stuck(flow) ? 4 : 3;
	if (is_too_big(flow->hosts->back) && rp_flow_stalls(flow))
		return 3;
	if (flow->kind != RP_FLOW_RC || !rp_flow_stalls(flow))
		return 0;
	if (rp_flow_pmtus_differ(flow, &own, &other))
		return 0;
	if (waits_for_responses(flow))
		return loses_large_responses(flow);
	if (has_holes(&flow->trouble->stall))
		return lacks_large(flow);
	if (!loses_large(flow))
		return 0;
	if (flow->trouble->stall.nak_frame)
		return 2;
	return 1;
}

static void advise(struct rp_finding *finding, const struct rp_flow *flow, uint32_t pmtu)
{
	struct rp_path path = path_of(flow);

	if (!pmtu)
		pmtu = RP_PMTU_MAX;
	if (finding->roce_mtu.value)
		rp_finding_advise(finding,
				  "Raise the MTU of that router's port, or use path MTU %" PRIu64
				  " at both ends.",
				  finding->roce_mtu.value);
	else
		rp_finding_advise(
			finding,
			"Raise the MTU of every switch and router port on the path to %u or more, "
			"or use a smaller path MTU at both ends. Path MTU 1024 fits an MTU of "
			"1500. Run 'rdmapkt diag' to find the exact limit.",
			rp_path_mtu_needed(&path, pmtu));
}

static struct rp_finding *explain_icmp(struct rp_report *report, struct rp_blame blame)
{
	const struct rp_hosts *hosts = blame.flow->hosts;
	struct rp_path path = path_of(blame.flow);
	enum rp_direction direction = RP_FORWARD;
	struct rp_finding *finding;

	if (!is_too_big(hosts)) {
		hosts = hosts->back;
		direction = RP_REVERSE;
	}
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_PATH_MTU, RP_PROVEN,
		"A router drops the frames from %s, because they are too large for its next hop.",
		rp_gid_text(&hosts->src).s);
	finding->direction = direction;
	if (hosts->icmp.mtu && hosts->icmp.mtu <= UINT16_MAX) {
		finding->largest_frame_bytes = hosts->icmp.mtu + RP_ETH_BYTES;
		finding->roce_mtu = rp_some(rp_path_pmtu_within(&path, hosts->icmp.mtu));
	}
	rp_finding_cite(finding, "%s reports an MTU of %u in frame %" PRIu64 ".",
			rp_gid_text(&hosts->icmp.from).s, hosts->icmp.mtu,
			RP_FRAME(hosts->icmp_errors.first_frame));
	return finding;
}

static struct rp_finding *explain_reverse(struct rp_report *report, struct rp_blame blame)
{
	const struct rp_stall *stall = &blame.flow->trouble->stall;
	bool proven = !stall->ignored_answers && stall->later_answers.count >= stall->passes;
	struct rp_finding *finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_PATH_MTU, rp_capture_confidence(proven),
		"Full-size READ responses are lost on the way back, but smaller frames pass.");

	finding->direction = RP_REVERSE;
	rp_count_stall(finding, blame.flow);
	rp_cite_stall(finding, blame.flow);
	if (stall->ignored_answers)
		rp_finding_cite(finding,
				"Those answers are frames of %u bytes, and the requester has "
				"accepted none so large. A broken path would look the same.",
				stall->answer_bytes);
	else if (stall->later_answers.count)
		rp_finding_cite(finding,
				"The first response to the READ never arrives. The capture has %s "
				"of up to %u bytes, from frame %" PRIu64 " on.",
				rp_phrase_count(stall->later_answers.count, "later response").s,
				stall->later_bytes, RP_FRAME(stall->later_answers.first_frame));
	else
		rp_finding_cite(finding,
				"No response to the READ arrives, although smaller answers did "
				"(frame %" PRIu64 "). A QP that has failed would look the same.",
				RP_FRAME(blame.flow->hosts->back->answer_frame));
	return finding;
}

static void cite_lost_request(struct rp_finding *finding, const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;

	if (stall->unseen)
		rp_finding_cite(finding,
				"The NAK in frame %" PRIu64
				" asks for an earlier packet, which is missing from every round of "
				"resends. A filter on that kind of packet would look the same.",
				RP_FRAME(stall->nak_frame));
	else if (has_holes(stall))
		rp_finding_cite(finding,
				"Every round of resends lacks the same packets, which were first "
				"missing before frame %" PRIu64
				". A filter on that kind of packet would look the same.",
				RP_FRAME(flow->trouble->gaps.first_frame));
	else if (stall->nak_frame)
		rp_finding_cite(finding,
				"The NAK in frame %" PRIu64
				" asks for that PSN, so a later packet did arrive. The smallest "
				"later packet has %u bytes.",
				RP_FRAME(stall->nak_frame), stall->smallest_bytes);
	else
		rp_finding_cite(finding,
				"The largest frame that the peer has answered on that path has %u "
				"bytes. The "
				"peer's last answer is frame %" PRIu64 ".",
				rp_flow_largest_passed(flow),
				RP_FRAME(flow->hosts->back->answer_frame));
}

static void cite_other_causes(struct rp_finding *finding, const struct rp_flow *flow)
{
	const struct rp_class_record *class = rp_flow_class(flow);

	if (class && !class->answer_frame)
		rp_finding_cite(finding,
				"No request with DSCP %u is answered at all, so a drop of that "
				"class would look the same.",
				class->dscp);
	else
		rp_finding_cite(
			finding,
			"A path or a QP that failed at exactly that packet would look the same.");
}

static struct rp_finding *explain_forward(struct rp_report *report, struct rp_blame blame)
{
	const struct rp_stall *stall = &blame.flow->trouble->stall;
	/* NAKs that go on during the stall show that the path has not simply broken. */
	bool proven = stall->nak_frame > stall->first_frame && !has_holes(stall);
	struct rp_phrase frames = rp_phrase("Frames of %u bytes", stall->frame_bytes);
	struct rp_finding *finding;

	if (has_holes(stall))
		frames = rp_phrase("Full-size frames");
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_PATH_MTU, rp_capture_confidence(proven),
		"%s are lost on the way to the peer, but smaller ones pass.", frames.s);
	finding->direction = RP_FORWARD;
	rp_count_stall(finding, blame.flow);
	rp_cite_stall(finding, blame.flow);
	cite_lost_request(finding, blame.flow);
	if (!proven && !has_holes(stall))
		cite_other_causes(finding, blame.flow);
	return finding;
}

RP_CAPTURE_RULE(rp_capture_rule_path_mtu)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_PATH_MTU, weigh_path_mtu);
	const struct rp_flow *flow = blame.flow;
	struct rp_finding *finding;

	if (!flow)
		return;
	if (is_too_big(flow->hosts) || is_too_big(flow->hosts->back))
		finding = explain_icmp(report, blame);
	else if (waits_for_responses(flow))
		finding = explain_reverse(report, blame);
	else
		finding = explain_forward(report, blame);
	advise(finding, flow, rp_flow_pmtu(flow));
	rp_name_small_paths(finding, flow);
}

/* A QP that has executed a WRITE or a SEND refuses the first packet of another for its length. */
static bool is_refused_for_length(const struct rp_flow *flow)
{
	const struct rp_message_head *refused = &flow->trouble->refused;
	const struct rp_opcode *opcode = &rp_opcodes[refused->opcode];
	const struct rp_naks *naks = rp_flow_naks(flow);
	bool has_executed_write = flow->requests.verbs_executed >> RP_VERB_WRITE & 1;

	if (!naks->fatal_frame || naks->fatal_syndrome != RP_SYNDROME_INVALID_REQUEST)
		return false;
	/* diag's empty WRITEs are executed by a QP that refuses all data, too. */
	if (flow->trouble->probes.count)
		return false;
	if (!refused->frame || refused->psn != naks->fatal_psn)
		return false;
	if (opcode->verb != RP_VERB_WRITE || !has_executed_write ||
	    refused->payload_bytes < RP_PMTU_MIN)
		return false;
	if (opcode->place == RP_FIRST)
		return !flow->requests.long_message_executed;
	return refused->payload_bytes > rp_max(flow->hosts->largest_answered, RP_PMTU_MIN);
}

static uint64_t weigh_pmtu(const struct rp_flow *flow)
{
	uint32_t own, other;
	bool differ;

	if (flow->kind != RP_FLOW_RC)
		return 0;
	differ = rp_flow_pmtus_differ(flow, &own, &other);
	if (differ && rp_flow_naks(flow)->fatal_frame)
		return 3;
	if (differ && rp_flow_leads(flow))
		return 2;
	return is_refused_for_length(flow);
}

static struct rp_finding *explain_two_pmtus(struct rp_report *report, struct rp_blame blame,
					    uint32_t own, uint32_t other)
{
	const struct rp_flow *flow = blame.flow;
	const char *requester = "The requester splits its messages into packets of";
	struct rp_finding *finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_PMTU_MISMATCH, rp_capture_confidence(flow->pmtu != 0),
		"One QP has path MTU %u, and the other has path MTU %u.", own, other);

	if (!flow->pmtu)
		requester = "The requester's READs reserve one PSN for every";
	rp_finding_cite(finding,
			"%s %u bytes (from frame %" PRIu64
			" on). The peer sends packets of %u bytes (from frame %" PRIu64 " on).",
			requester, own, RP_FRAME(flow->first_frame), other,
			RP_FRAME(flow->partner->first_frame));
	return finding;
}

static struct rp_finding *explain_refused_length(struct rp_report *report, struct rp_blame blame)
{
	const struct rp_message_head *refused = &blame.flow->trouble->refused;
	struct rp_finding *finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_PMTU_MISMATCH, RP_LIKELY,
		"The peer's QP does not accept packets of %u bytes, so its path MTU differs.",
		refused->payload_bytes);

	rp_finding_cite(finding,
			"The QP executed smaller WRITEs before it refused the one in frame %" PRIu64
			". A wrong length in the RETH would cause the same NAK.",
			RP_FRAME(refused->frame));
	return finding;
}

RP_CAPTURE_RULE(rp_capture_rule_pmtu_mismatch)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_PMTU_MISMATCH, weigh_pmtu);
	const struct rp_naks *naks;
	struct rp_finding *finding;
	uint32_t own, other;

	if (!blame.flow)
		return;
	if (rp_flow_pmtus_differ(blame.flow, &own, &other))
		finding = explain_two_pmtus(report, blame, own, other);
	else
		finding = explain_refused_length(report, blame);
	naks = rp_flow_naks(blame.flow);
	if (naks->fatal_frame)
		rp_finding_cite(finding,
				"Frame %" PRIu64
				" is a NAK (%s), which puts the QP into the error state.",
				RP_FRAME(naks->fatal_frame),
				rp_answer_name(rp_syndrome_answer(naks->fatal_syndrome)));
	rp_finding_advise(finding, "Give both QPs the same path MTU. If the application uses each "
				   "port's active MTU, set the same MTU on both hosts.");
}
