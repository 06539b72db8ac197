/* Faults of the path between the two hosts. */
#include "verdict/patterns.h"

#define DEEP_QUEUE_NS (2 * RP_SECOND)

RP_RULE(rp_rule_no_raw_peer)
{
	const struct rp_raw_evidence *raw = &ev->raw;
	const char *other_end = raw->serving ? "client" : "server";
	struct rp_finding *finding;

	if (raw->gone)
		finding = rp_report_add_finding(
			report, RP_CAUSE_UNREACHABLE, RP_LIKELY,
			"Frames from the %s stopped arriving during the run.", other_end);
	else if (raw->nobody)
		finding = rp_report_add_finding(report, RP_CAUSE_UNREACHABLE, RP_LIKELY,
						"Nothing was received from the %s.", other_end);
	else
		return false;
	rp_finding_cite(finding, "No frame from the %s reached %s on %s in %.1f s.", other_end,
			rp_mac_text(&ev->path.src_mac).s, ev->port.name,
			rp_ratio(raw->waited_ns, RP_SECOND));
	rp_finding_cite(finding, "A %s that is not running looks the same as a broken path.",
			other_end);
	if (raw->serving)
		rp_finding_advise(finding,
				  "Check that the client is running with '-E %s'. Use --wait to "
				  "wait longer for it.",
				  rp_mac_text(&ev->path.src_mac).s);
	else
		rp_finding_advise(
			finding,
			"Check that the peer runs 'rdmapkt serve', or this command with --server. "
			"Then check that its MAC is %s, and that both ends use the same VLAN.",
			rp_mac_text(&ev->path.dst_mac).s);
	return true;
}

const struct rp_icmp_meaning rp_icmp_meanings[] = {
	[RP_ICMP_NO_ROUTE] = {
		.cause = RP_CAUSE_UNREACHABLE,
		.confidence = RP_PROVEN,
		.summary = "A router cannot reach the peer.",
		.next_step = "Check that router's route and neighbour entry for the peer.",
	},
	[RP_ICMP_PROHIBITED] = {
		.cause = RP_CAUSE_ROCE_FILTERED,
		.confidence = RP_PROVEN,
		.summary = "A filter rejects the RoCE frames.",
		.next_step = "Allow UDP port 4791 in the ACL or firewall at that address.",
	},
	[RP_ICMP_PORT_CLOSED] = {
		.cause = RP_CAUSE_NO_ROCE_STACK,
		.confidence = RP_LIKELY,
		.summary = "No RoCE stack on the peer listens on UDP port 4791.",
		.caveat = "A firewall that rejects the port sends the same error.",
		.next_step = "On the peer, check that 'rdma link' shows a device on this "
			     "interface.",
	},
	[RP_ICMP_HOP_LIMIT] = {
		.cause = RP_CAUSE_TTL_EXPIRED,
		.confidence = RP_PROVEN,
		.summary = "The frames run out of hops before they reach the peer.",
		.next_step = "Raise the hop limit (-L 64), here and in the application. If it is "
			     "already high, look for a routing loop.",
	},
};

static const struct rp_icmp_meaning stack_has_gone = {
	.cause = RP_CAUSE_NO_ROCE_STACK,
	.confidence = RP_LIKELY,
	.summary =
		"The peer answered RoCE at first, but now nothing there listens on UDP port 4791.",
	.caveat = "A firewall that began to reject the port would send the same error.",
	.next_step = "If the peer ran 'rdmapkt serve', check that it is still running. Otherwise, "
		     "check that 'rdma link' there still shows a device on this interface.",
};

RP_RULE(rp_rule_icmp)
{
	const struct rp_icmp_error *icmp = &ev->heard.icmp;
	const struct rp_icmp_meaning *meaning = &rp_icmp_meanings[icmp->reason];
	bool is_silent = ev->qp.silent || rp_no_roce_received(ev);
	struct rp_finding *finding;

	if (!is_silent || !meaning->summary || ev->cm.hung_up || ev->experiments.pattern_count)
		return false;
	if (icmp->reason == RP_ICMP_PORT_CLOSED && ev->qp.answered)
		meaning = &stack_has_gone;
	finding = rp_report_add_finding(report, meaning->cause, meaning->confidence, "%s",
					meaning->summary);
	rp_count_roce_requests(ev, finding);
	rp_finding_cite(finding,
			"%s answered a RoCE frame with ICMP %u/%u (%s). We sent that frame with "
			"hop limit %u.",
			rp_gid_text(&icmp->from).s, icmp->type, icmp->code,
			rp_icmp_reason_name(icmp->reason), ev->path.hop_limit);
	if (meaning->caveat)
		rp_finding_cite(finding, "%s", meaning->caveat);
	rp_finding_advise(finding, "%s", meaning->next_step);
	return true;
}

static const char *damaged_frames_text(const struct rp_evidence *ev)
{
	if (rp_damaged(ev) == ev->heard.bad_icrc)
		return "Frames from the peer";
	if (!ev->heard.bad_icrc)
		return "Frames to the peer";
	return "Frames to and from the peer";
}

/* Bad ICRCs are counted over the whole run, and the requests only in some of its steps. */
static void count_corruption(const struct rp_evidence *ev, struct rp_finding *finding)
{
	if (ev->stream.sent)
		rp_finding_count(finding, ev->stream.sent, ev->stream.unanswered);
	else
		rp_count_roce_requests(ev, finding);
}

RP_RULE(rp_rule_corruption)
{
	uint64_t at_peer = rp_damaged(ev) - ev->heard.bad_icrc;
	struct rp_finding *finding;

	if (rp_damaged(ev) < RP_LOSS_THRESHOLD)
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_CORRUPTION, RP_PROVEN,
					"%s are damaged on the way.", damaged_frames_text(ev));
	count_corruption(ev, finding);
	if (at_peer)
		rp_finding_cite(finding,
				"The peer received %s with a bad ICRC, and others with a good one.",
				rp_phrase_count(at_peer, "frame").s);
	if (ev->heard.bad_icrc)
		rp_finding_cite(finding,
				"We received %s with a bad ICRC, and others with a good one.",
				rp_phrase_count(ev->heard.bad_icrc, "frame").s);
	rp_finding_advise(finding,
			  "The damaged frames had a good FCS, so a cable is not the cause. Look "
			  "for a switch, a router or a NIC that rewrites frames.");
	return true;
}

/* Beside the other direction, one counts when it has a tenth of the loss, and not just one frame.
 */
static bool is_negligible(uint64_t losses, uint64_t others)
{
	return losses * 10 < losses + others || (losses == 1 && others > 2);
}

enum rp_direction rp_loss_direction(uint64_t forward, uint64_t reverse)
{
	if (!forward && !reverse)
		return RP_DIRECTION_UNKNOWN;
	if (is_negligible(reverse, forward))
		return RP_FORWARD;
	if (is_negligible(forward, reverse))
		return RP_REVERSE;
	return RP_BOTH;
}

const char *rp_direction_text(enum rp_direction direction)
{
	switch (direction) {
	case RP_FORWARD:
		return "on the way to the peer";
	case RP_REVERSE:
		return "on the way back";
	case RP_BOTH:
		return "in both directions";
	default:
		return "in one direction or the other";
	}
}

static bool loss_is_explained(const struct rp_evidence *ev, const struct rp_report *report)
{
	uint64_t threshold = RP_LOSS_THRESHOLD;

	if (rp_report_finding(report, RP_CAUSE_LOSS))
		return true;
	/* A damaged frame costs its own answer, and maybe the next. More is a second fault. */
	if (rp_report_finding(report, RP_CAUSE_CORRUPTION))
		threshold += 2 * rp_damaged(ev);
	return rp_lost_on_wire(ev) < threshold;
}

static void cite_loss_direction(const struct rp_evidence *ev, struct rp_finding *finding)
{
	if (finding->direction != RP_DIRECTION_UNKNOWN)
		rp_finding_cite(finding,
				"The peer's own count shows %" PRIu64
				" lost on the way to the peer, and %" PRIu64 " on the way back.",
				ev->stream.forward, ev->stream.reverse);
	else if (ev->by_verbs && !ev->trace)
		rp_finding_cite(finding, "Verbs do not show in which direction the frames were "
					 "lost, or whether the peer dropped them itself.");
	else
		rp_finding_cite(
			finding,
			"The peer could not report what it received, so it may have dropped the "
			"frames itself. 'rdmapkt serve' on the peer can report that.");
}

static void cite_factors(const struct rp_evidence *ev, struct rp_finding *finding)
{
	const struct rp_experiment_summary *experiment = ev->experiments.of;
	const struct rp_period *period = &experiment->loss_period;
	const struct rp_comparison *port = &experiment->port;

	if (port->dependence == RP_INDEPENDENT)
		rp_finding_cite(finding,
				"The loss does not depend on the path. We lost %s repeats from the "
				"same source ports, and %s from others.",
				rp_lost_text(port->suspects).s, rp_lost_text(port->controls).s);
	else if (port->dependence == RP_UNDECIDED)
		rp_finding_cite(finding,
				"The test could not tell whether the loss depends on the path. We "
				"lost %s repeats from the same source ports, and %s from others.",
				rp_lost_text(port->suspects).s, rp_lost_text(port->controls).s);
	if (period->start_unix_ns)
		rp_finding_cite(finding, "All losses fell into %.2f s, from %s on.",
				rp_ratio(period->ns, RP_SECOND),
				rp_time_of_day_text(period->start_unix_ns).s);
}

RP_RULE(rp_rule_loss)
{
	const struct rp_stream_evidence *stream = &ev->stream;
	enum rp_direction direction = rp_loss_direction(stream->forward, stream->reverse);
	bool may_be_sniffer = ev->roce_rx.way == RP_ROCE_RX_SNIFFER && direction != RP_FORWARD;
	bool may_be_queued = ev->experiments.peer_stalled_ns >= DEEP_QUEUE_NS;
	bool is_placed = stream->forward + stream->reverse >= RP_LOSS_THRESHOLD;
	bool is_proven = is_placed && !may_be_sniffer && !may_be_queued;
	const struct rp_period *period = &ev->experiments.of->loss_period;
	uint64_t lost = rp_lost_on_wire(ev);
	struct rp_finding *finding;

	if (loss_is_explained(ev, report))
		return false;
	finding = rp_report_add_finding(
		report, RP_CAUSE_LOSS, rp_proven_if(is_proven), "%.3g%% of frames are lost %s.",
		100 * rp_ratio(lost, stream->sent), rp_direction_text(direction));
	rp_finding_count(finding, stream->sent, lost);
	finding->direction = direction;
	rp_finding_cite(finding,
			"%" PRIu64 " of %" PRIu64 " frames of up to %u bytes were not answered.",
			stream->unanswered, stream->sent, stream->frame_bytes);
	cite_loss_direction(ev, finding);
	cite_factors(ev, finding);
	if (stream->forward && ev->experiments.count && !ev->cm.reported && !ev->loopback &&
	    !ev->trace)
		rp_finding_cite(finding,
				"A NIC silently drops a damaged request, so corruption is a "
				"suspect too. 'rdmapkt serve' on DPDK counts damaged requests.");
	if (may_be_sniffer)
		rp_finding_cite(
			finding,
			"A sniffer that loses copies without counting them would look the same. To "
			"be sure, repeat on a function that has RoCE switched off.");
	if (may_be_queued)
		rp_finding_cite(
			finding,
			"Some answers took %.1f s, so the missing ones may still have been in "
			"a queue. One slow link with a deep queue would look the same.",
			rp_ratio(ev->experiments.peer_stalled_ns, RP_SECOND));
	if (period->start_unix_ns)
		rp_finding_advise(finding, RP_LOG_REMEDY " If there is none, repeat the test.",
				  rp_time_of_day_text(period->start_unix_ns).s);
	else
		rp_finding_advise(finding, RP_LOSS_REMEDY);
	return true;
}

#define BURST_PACKETS 8

static bool gaps_show_loss(const struct rp_evidence *ev)
{
	const struct rp_operation_evidence *op = &ev->operation;
	bool only_reorders = ev->order.overtaken && !rp_tries_lost(ev->order.probes);

	if (op->outcome == RP_OPERATION_TIMED_OUT)
		return op->gaps > 0;
	if (only_reorders || op->packets - op->resends < BURST_PACKETS)
		return false;
	return op->gaps >= RP_LOSS_THRESHOLD;
}

/* Single requests can all arrive while packets that follow each other closely do not. */
RP_RULE(rp_rule_operation_gaps)
{
	const struct rp_operation_evidence *op = &ev->operation;
	struct rp_finding *finding;

	if (report->findings.count || !ev->qp.answered || !gaps_show_loss(ev))
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_LOSS, RP_LIKELY,
					"Packets are lost within a %s of %u bytes.",
					rp_verb_name(op->verb), op->bytes);
	/* Each gap is at least one lost packet. A READ's gaps are in responses, which @packets
	 * omits. */
	if (op->verb == RP_VERB_READ) {
		finding->direction = RP_DIRECTION_UNKNOWN;
	} else {
		finding->direction = RP_FORWARD;
		rp_finding_count(finding, op->packets, rp_min(op->gaps, op->packets));
	}
	rp_finding_cite(
		finding, "%s in the PSNs led to %s among %s.", rp_phrase_count(op->gaps, "gap").s,
		rp_phrase_count(op->resends, "resend").s, rp_phrase_count(op->packets, "packet").s);
	if (ev->stream.sent) {
		rp_finding_cite(finding, "Single requests were not lost, which points to a shallow "
					 "queue or a policer. Reordering causes such gaps too.");
		rp_finding_advise(finding,
				  "Repeat with '--window 4'. If that passes, look for a port that "
				  "drops bursts. Check its buffer, and PFC for this class.");
	} else {
		rp_finding_cite(finding, "The QP still answers. It is in the middle of a message, "
					 "so no other probe can safely be sent to it.");
		rp_finding_advise(finding, "Run 'rdmapkt diag' on a fresh QP to measure the loss.");
	}
	return true;
}
