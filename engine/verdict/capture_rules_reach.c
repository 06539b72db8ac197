/* Requests that nobody answers. Silence names no cause by itself, so each rule needs more. */
#include "verdict/capture_rules.h"

/* Linux asks three times, a second apart, before it gives up. */
#define QUESTIONS_MIN 3
#define QUESTIONS_NS  RP_SECOND

#define NEIGHBOUR_REMEDY                                                                           \
	"Check the address, the VLAN and the cabling, and that the peer's port is up. On %s, run " \
	"'rdmapkt ping %s'."

static bool is_missing(const struct rp_address *address)
{
	const struct rp_questions *questions = &address->unanswered;

	return questions->count >= QUESTIONS_MIN &&
	       rp_since(questions->first_ns, questions->last_ns) >= QUESTIONS_NS;
}

/* The answers to another host's requests need not pass the capture point. */
static bool has_asked(const struct rp_flow *flow, const struct rp_questions *questions)
{
	if (rp_gid_equal(&questions->asker, &flow->hosts->src))
		return true;
	return flow->macs.since_frame && rp_mac_equal(&questions->asker_mac, &flow->macs.src);
}

static uint64_t weigh_no_neighbour(const struct rp_flow *flow)
{
	const struct rp_hosts *hosts = flow->hosts;
	const struct rp_address *peer = hosts->dst_address;

	if (!peer || !is_missing(peer) || !has_asked(flow, &peer->unanswered))
		return 0;
	if (hosts->icmp_errors.count || hosts->back->last_ns >= peer->unanswered.first_ns)
		return 0;
	return rp_flow_ends_in_silence(flow);
}

static void cite_questions(struct rp_finding *finding, const struct rp_address *address)
{
	const struct rp_questions *questions = &address->unanswered;

	rp_finding_count(finding, questions->count, questions->count);
	rp_finding_cite(finding,
			"%s asks for that address %" PRIu64 " times in %s (frames %" PRIu64
			" to %" PRIu64 "), and the capture has no answer.",
			rp_gid_text(&questions->asker).s, questions->count,
			rp_phrase_time(rp_since(questions->first_ns, questions->last_ns)).s,
			RP_FRAME(questions->first_frame), RP_FRAME(questions->last_frame));
	rp_finding_advise(finding, NEIGHBOUR_REMEDY, rp_gid_text(&questions->asker).s,
			  rp_gid_text(&address->ip).s);
}

RP_CAPTURE_RULE(rp_capture_rule_no_neighbour)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_UNREACHABLE, weigh_no_neighbour);
	const struct rp_address *peer;
	struct rp_finding *finding;

	if (!blame.flow)
		return;
	peer = blame.flow->hosts->dst_address;
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_UNREACHABLE, RP_LIKELY,
				       "%s answers neither RoCE nor %s.", rp_gid_text(&peer->ip).s,
				       rp_address_protocol(peer));
	rp_cite_stall(finding, blame.flow);
	cite_questions(finding, peer);
	rp_finding_cite(finding, "A capture of only one direction would look the same.");
}

void rp_add_no_neighbour_note(const struct rp_capture_summary *summary, struct rp_report *report)
{
	struct rp_phrase list = { "" };
	uint64_t first_frame = 0;

	if (rp_report_finding(report, RP_CAUSE_UNREACHABLE))
		return;
	RP_EACH_ADDRESS(address, summary) {
		if (!is_missing(address) || (summary->flows && !address->concerns_roce))
			continue;
		if (!first_frame)
			first_frame = address->unanswered.first_frame;
		rp_phrase_add(&list, "%s", rp_gid_text(&address->ip).s);
	}
	if (first_frame)
		rp_report_note(
			report, "no-neighbour",
			"The capture has no answer to repeated ARP or ND requests for %s (as in "
			"frame %" PRIu64 "). A new QP cannot be connected without that MAC.",
			list.s, first_frame);
}

static bool peer_is_silent(const struct rp_flow *flow)
{
	return rp_flow_is_unanswered(flow) && !flow->hosts->back->answer_frame &&
	       !flow->hosts->icmp_errors.count;
}

static uint64_t weigh_gid(const struct rp_flow *flow)
{
	return peer_is_silent(flow) && (flow->rocev1 || rp_gid_is_link_local(&flow->hosts->src) ||
					rp_gid_is_link_local(&flow->hosts->dst));
}

RP_CAPTURE_RULE(rp_capture_rule_gid)
{
	struct rp_blame blame = rp_capture_summary_blame(summary, RP_CAUSE_GID_MISMATCH, weigh_gid);
	const char *other_causes = "A filter or a wrong QPN";
	struct rp_finding *finding;

	if (!blame.flow)
		return;
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_GID_MISMATCH, RP_LIKELY,
				       "The application uses a %s GID, and gets no answer.",
				       blame.flow->rocev1 ? "RoCEv1" : "link-local");
	rp_count_stall(finding, blame.flow);
	rp_cite_stall(finding, blame.flow);
	if (rp_flow_stalls_on_size(blame.flow))
		other_causes = "A filter, a small MTU or a wrong QPN";
	rp_finding_cite(finding,
			"Such frames cannot cross a router, and a peer with another kind of GID "
			"ignores them. %s would look the same.",
			other_causes);
	rp_finding_advise(finding,
			  "Give the application the GID index that 'rdmapkt doctor PEER' names, at "
			  "both ends (-x, -g or NCCL_IB_GID_INDEX).");
}

static uint64_t weigh_icmp(const struct rp_flow *flow, enum rp_icmp_reason reason)
{
	const struct rp_hosts *hosts = flow->hosts;

	return hosts->icmp_errors.count && hosts->icmp.reason == reason &&
	       (rp_flow_is_stuck(flow) || !hosts->back->answer_frame);
}

static uint64_t weigh_no_route(const struct rp_flow *flow)
{
	return weigh_icmp(flow, RP_ICMP_NO_ROUTE);
}

static uint64_t weigh_prohibited(const struct rp_flow *flow)
{
	return weigh_icmp(flow, RP_ICMP_PROHIBITED);
}

static uint64_t weigh_port_closed(const struct rp_flow *flow)
{
	return weigh_icmp(flow, RP_ICMP_PORT_CLOSED);
}

static uint64_t weigh_expired(const struct rp_flow *flow)
{
	return weigh_icmp(flow, RP_ICMP_HOP_LIMIT);
}

static void explain_icmp(struct rp_blame blame, struct rp_report *report)
{
	const struct rp_hosts *hosts = blame.flow->hosts;
	const struct rp_icmp_meaning *meaning = &rp_icmp_meanings[hosts->icmp.reason];
	struct rp_finding *finding = rp_blame_add_finding(
		report, blame, meaning->cause, meaning->confidence, "%s", meaning->summary);

	rp_finding_cite(finding,
			"%s answers with ICMP %u/%u, %s. The capture has %s, from frame %" PRIu64
			" on.",
			rp_gid_text(&hosts->icmp.from).s, hosts->icmp.type, hosts->icmp.code,
			rp_icmp_reason_name(hosts->icmp.reason),
			rp_phrase_count(hosts->icmp_errors.count, "ICMP error").s,
			RP_FRAME(hosts->icmp_errors.first_frame));
	if (hosts->icmp.reason == RP_ICMP_HOP_LIMIT && blame.flow->frames)
		rp_finding_cite(finding, "Frame %" PRIu64 " has hop limit %u.",
				RP_FRAME(blame.flow->last_frame), blame.flow->hop_limit);
	if (meaning->caveat)
		rp_finding_cite(finding, "%s", meaning->caveat);
	rp_finding_advise(finding, "%s", meaning->next_step);
}

/* The flow whose frames have no hop left: the requests, or else the answers that do not arrive. */
static const struct rp_flow *flow_without_hops(const struct rp_flow *flow)
{
	const struct rp_stall *stall = &flow->trouble->stall;

	if (rp_flow_is_unanswered(flow) && flow->hop_limit <= 1 &&
	    flow->hosts->least_answered_hops != 1)
		return flow;
	if (rp_flow_stalls(flow) && rp_flow_ignores_answers(flow) && flow->partner &&
	    stall->psn == flow->requests.first_psn && flow->partner->hop_limit <= 1)
		return flow->partner;
	return NULL;
}

/* Between neighbours, a hop limit of 1 is common, and a small MTU the better guess. */
static uint64_t weigh_hop_limit(const struct rp_flow *flow)
{
	return flow_without_hops(flow) &&
	       !(rp_gids_share_a_subnet(&flow->hosts->src, &flow->hosts->dst) &&
		 rp_flow_stalls_on_size(flow));
}

static void explain_hop_limit(struct rp_capture_summary *summary, struct rp_report *report)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_TTL_EXPIRED, weigh_hop_limit);
	const struct rp_flow *flow = blame.flow, *sender = blame.flow;
	const char *frames = "requests";
	struct rp_finding *finding;

	if (!flow || rp_report_finding(report, RP_CAUSE_TTL_EXPIRED))
		return;
	/* Now that the flow has its cause, flow_without_hops() no longer sees a stall. */
	if (flow->trouble->stall.ignored_answers && flow->partner) {
		sender = flow->partner;
		frames = "answers";
	}
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_TTL_EXPIRED, RP_LIKELY,
				       "The %s have hop limit %u, so the next router drops them.",
				       frames, sender->hop_limit);
	rp_count_stall(finding, flow);
	rp_cite_stall(finding, flow);
	if (flow->hosts->least_answered_hops > 1 && sender == flow)
		rp_finding_cite(finding,
				"Requests with hop limit %u are answered, as in frame %" PRIu64 ".",
				flow->hosts->least_answered_hops,
				RP_FRAME(flow->hosts->back->answer_frame));
	rp_finding_cite(finding, "No ICMP error confirms this. If there is no router on the path, "
				 "a filter or a wrong QPN would look the same.");
	rp_finding_advise(finding,
			  "Raise the hop limit in the application on %s, by setting "
			  "ah_attr.grh.hop_limit to 64.",
			  rp_gid_text(&sender->hosts->src).s);
}

RP_CAPTURE_RULE(rp_capture_rule_reach)
{
	static uint64_t (*const weighers[])(const struct rp_flow *) = {
		[RP_ICMP_NO_ROUTE] = weigh_no_route,
		[RP_ICMP_PROHIBITED] = weigh_prohibited,
		[RP_ICMP_PORT_CLOSED] = weigh_port_closed,
		[RP_ICMP_HOP_LIMIT] = weigh_expired,
	};

	for (size_t reason = 0; reason < RP_COUNT(weighers); reason++) {
		struct rp_blame blame = { 0 };

		if (weighers[reason])
			blame = rp_capture_summary_blame(summary, rp_icmp_meanings[reason].cause,
							 weighers[reason]);
		if (blame.flow)
			explain_icmp(blame, report);
	}
	explain_hop_limit(summary, report);
}

static const struct rp_class_record *answered_class(const struct rp_flow *flow)
{
	const struct rp_class_record *class;

	RP_FOR_EACH(class, flow->hosts->classes)
		if (class->answer_frame)
			return class;
	return NULL;
}

static uint64_t weigh_class(const struct rp_flow *flow)
{
	const struct rp_class_record *own = rp_flow_class(flow);

	return rp_flow_is_unanswered(flow) && !rp_flow_stalls_on_size(flow) && own &&
	       !own->answer_frame && answered_class(flow);
}

RP_CAPTURE_RULE(rp_capture_rule_class_drop)
{
	struct rp_blame blame = rp_capture_summary_blame(summary, RP_CAUSE_CLASS_DROP, weigh_class);
	const struct rp_class_record *other;
	struct rp_finding *finding;

	if (!blame.flow)
		return;
	other = answered_class(blame.flow);
	if (!other)
		return;
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_CLASS_DROP, RP_LIKELY,
				       "Requests with %s get no answer, but those with %s do.",
				       rp_class_text(blame.flow->dscp, blame.flow->pcp).s,
				       rp_class_text(other->dscp, other->pcp).s);
	rp_count_stall(finding, blame.flow);
	rp_cite_stall(finding, blame.flow);
	rp_finding_cite(finding,
			"Frame %" PRIu64
			" answers the other class between the same hosts. A fault of this one QP "
			"would look the same. Run 'rdmapkt diag --dscp %u' to tell the two apart.",
			RP_FRAME(other->answer_frame), blame.flow->dscp);
	rp_finding_advise(finding, RP_CLASS_REMEDY);
}

static uint64_t weigh_cm(const struct rp_flow *flow)
{
	/* diag has sent controls beside that request, and only it knows what became of them. */
	if (flow->hosts->hellos)
		return 0;
	return flow->kind == RP_FLOW_CM && rp_flow_stalls(flow) &&
	       !flow->trouble->stall.ignored_answers && flow->hosts->back->answer_frame;
}

RP_CAPTURE_RULE(rp_capture_rule_cm_unanswered)
{
	struct rp_blame blame = rp_capture_summary_blame(summary, RP_CAUSE_CM_UNANSWERED, weigh_cm);
	struct rp_finding *finding;

	if (!blame.flow)
		return;
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_CM_UNANSWERED, RP_LIKELY,
		"The peer answers other RoCE frames, but not a connection request.");
	rp_count_stall(finding, blame.flow);
	rp_cite_stall(finding, blame.flow);
	rp_finding_cite(finding,
			"Frame %" PRIu64 " is one of the peer's answers. A path that works only at "
			"times would look the same.",
			RP_FRAME(blame.flow->hosts->back->answer_frame));
	rp_finding_advise(
		finding,
		"On the peer, check that ib_cm is loaded, and that 'ip route get %s' takes the "
		"right port, since the CM answers by its routes. Then look for an ACL on QPN 1.",
		rp_gid_text(&blame.flow->hosts->src).s);
}

static uint64_t weigh_silent(const struct rp_flow *flow)
{
	return flow->kind == RP_FLOW_RC && rp_flow_stalls(flow) && !rp_flow_ignores_answers(flow) &&
	       flow->hosts->back->answer_frame && rp_flow_losses(flow) < RP_LOSSES_THAT_EXPLAIN;
}

RP_CAPTURE_RULE(rp_capture_rule_qp_silent)
{
	struct rp_blame blame = rp_capture_summary_blame(summary, RP_CAUSE_QP_SILENT, weigh_silent);
	const struct rp_flow *flow = blame.flow;
	const char *problem = "does not answer";
	struct rp_finding *finding;

	if (!flow)
		return;
	if (flow->requests.answer_frame)
		problem = "has stopped answering";
	finding = rp_blame_add_finding(report, blame, RP_CAUSE_QP_SILENT, RP_LIKELY,
				       "QP 0x%06x on %s %s.", flow->qpn,
				       rp_gid_text(&flow->hosts->dst).s, problem);
	rp_count_stall(finding, flow);
	rp_cite_stall(finding, flow);
	if (flow->requests.answer_frame)
		rp_finding_cite(
			finding,
			"The QP's last answer is frame %" PRIu64
			". A broken path, or a fatal NAK that was lost, would look the same.",
			RP_FRAME(flow->requests.answer_frame));
	else
		rp_finding_cite(finding,
				"That host answers other RoCE frames (frame %" PRIu64
				"). It would look the same if only source port %u were hashed to a "
				"dead link.",
				RP_FRAME(flow->hosts->back->answer_frame), flow->sport);
	if (flow->disconnect_frame)
		rp_finding_cite(finding, "Frame %" PRIu64 " closes the connection.",
				RP_FRAME(flow->disconnect_frame));
	rp_finding_advise(finding, RP_SILENCE_REMEDY);
}
