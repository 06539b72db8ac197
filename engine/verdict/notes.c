/* What healthy fabrics have too, and what the reader needs in order to trust a figure. */
#include "verdict/rules.h"

#define SLOW_NS (20 * RP_MS)

/* After lat or bw, the experiment may find that the path loses nothing at a low rate. */
static void note_cause_of_resends(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_experiment_evidence *experiments = &ev->experiments;
	const char *cause =
		"The load itself caused the resends. A queue on the path overflowed, or the peer "
		"could not keep up. Repeat with a smaller --window, or with --rate_limit.";

	if (!experiments->count || ev->complete || ev->interrupted || experiments->pattern_count ||
	    experiments->outages.count || ev->stream.unanswered >= RP_LOSS_THRESHOLD)
		return;
	if (ev->order.overtaken && ev->operation.gaps)
		cause = "The path reorders packets, and a QP takes that for loss.";
	else if (!ev->operation.gaps)
		cause = "The peer reported no gap. Either the path was down for a moment, or its "
			"ACKs were late or lost. To rule out late ones, repeat with a longer "
			"timeout "
			"(-u).";
	rp_report_note(report, "why-resends",
		       "Afterwards, %" PRIu64 " of %" PRIu64
		       " probes at a low rate were answered. %s",
		       ev->stream.sent - ev->stream.unanswered, ev->stream.sent, cause);
}

static void note_recovery(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_operation_evidence *op = &ev->operation;
	bool is_done = op->outcome == RP_OPERATION_DONE;
	uint64_t lost = rp_lost_on_wire(ev);
	const char *advice = "";

	if (!ev->qp.asked)
		advice = " Run 'rdmapkt diag' to find out why.";
	if (is_done && op->resends > op->rnr_naks)
		rp_report_note(report, "resends",
			       "%" PRIu64 " of %" PRIu64 " packets were resends.%s", op->resends,
			       op->packets, advice);
	if (is_done && op->resends > op->rnr_naks)
		note_cause_of_resends(ev, report);
	if (is_done && op->rnr_naks)
		rp_report_note(report, "rnr", "The peer ran out of receive buffers %s.",
			       rp_phrase_count(op->rnr_naks, "time").s);
	if (lost > 0 && lost < RP_LOSS_THRESHOLD)
		rp_report_note(report, "loss", "1 frame of %" PRIu64 " was not answered.",
			       ev->stream.sent);
	if (ev->stream.rx_dropped && !ev->stream.unanswered)
		rp_report_note(report, "rx-overrun",
			       "Our own receive ring was full, and dropped %s.",
			       rp_phrase_count(ev->stream.rx_dropped, "frame").s);
}

static void note_received_frames(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_heard *received = &ev->heard;
	bool congested =
		(received->cnps || received->ce_marks) && !rp_is_provoked(ev, RP_CAUSE_ECN);
	bool one_is_damaged = received->bad_icrc > 0 && received->bad_icrc < RP_LOSS_THRESHOLD;
	const char *reaction = "This run did not slow down for them.";

	if (ev->slows_for_cnps)
		reaction = "DCQCN lowers the rate for such signs of congestion.";
	if (congested && !rp_report_finding(report, RP_CAUSE_ECN) &&
	    !rp_report_finding(report, RP_CAUSE_NO_CNP))
		rp_report_note(report, "ecn", "%s and %s arrived. %s",
			       rp_phrase_count(received->cnps, "CNP").s,
			       rp_phrase_count(received->ce_marks, "CE-marked frame").s, reaction);
	if (received->pauses && !rp_report_finding(report, RP_CAUSE_PAUSE))
		rp_report_note(report, "pause", "%s arrived.",
			       rp_phrase_count(received->pauses, "pause or PFC frame").s);
	if (one_is_damaged && !rp_is_provoked(ev, RP_CAUSE_CORRUPTION))
		rp_report_note(report, "corruption", "One frame arrived with a bad ICRC.");
}

static void note_slow_peer(const struct rp_evidence *ev, struct rp_report *report)
{
	uint64_t rtt_ns = ev->qp.answered ? ev->qp.rtt_ns : ev->qp1.rtt_ns;
	uint64_t timeout_ns = ev->operation.timeout_ns;
	const char *advice = "";

	if (rtt_ns < SLOW_NS || rtt_ns == RP_NEVER)
		return;
	if (timeout_ns && 2 * rtt_ns > timeout_ns)
		advice = " A QP needs a longer timeout than this -u, or it resends packets that "
			 "were not lost.";
	rp_report_note(report, "slow", "The peer takes %.0f ms to answer.%s",
		       rp_ratio(rtt_ns, RP_MS), advice);
}

static void note_dscp(uint8_t sent, uint8_t arrived, struct rp_report *report)
{
	if (arrived != sent)
		rp_report_note(report, "remarked",
			       "A switch or router changes DSCP %u to %u, so the fabric may treat "
			       "this traffic as another class.",
			       sent, arrived);
}

static void note_remarking(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_arrivals *arrivals = &ev->cm.arrivals;
	const struct rp_class_arrivals *probes = &ev->experiments.arrivals[RP_THERE];
	const struct rp_rewrite *changed = &probes->of[RP_DSCP_CHANGED].first;

	if (rp_report_finding(report, RP_CAUSE_REMARKED) || ev->crafts_headers)
		return;
	if (probes->by == RP_BY_SERVE && probes->seen) {
		note_dscp(changed->sent_dscp, changed->arrived_dscp, report);
		return;
	}
	if (!arrivals->packets)
		return;
	note_dscp(ev->path.dscp, arrivals->dscp, report);
	if (ev->path.ecn && !arrivals->ecn)
		rp_report_note(report, "remarked",
			       "A switch or router clears ECN, so congestion control cannot work. "
			       "Our packets leave with ECN %u and arrive with 0.",
			       ev->path.ecn);
}

static void note_path(const struct rp_evidence *ev, struct rp_report *report)
{
	bool found_no_listener =
		ev->qp1.alone && ev->cm.optional && ev->cm.outcome != RP_CONNECTION_NOT_TRIED;

	note_slow_peer(ev, report);
	if (ev->order.overtaken)
		rp_report_note(report, "reordering",
			       "%u of %u probes in bursts arrived out of order. A QP treats "
			       "that as loss, and resends.",
			       ev->order.overtaken, ev->order.probes.asked);
	note_remarking(ev, report);
	if (found_no_listener && report->findings.count)
		rp_report_note(report, "qp1-alone",
			       "Only the peer's QP1 could be tested. With 'rdmapkt serve' on the "
			       "peer, diag can prove more and test a QP.");
}

static void note_peer_traits(const struct rp_evidence *ev, struct rp_report *report)
{
	const char *advice = "";

	if (!ev->cm.by_rdmapkt)
		advice = " 'rdmapkt serve' accepts as many connections as diag needs.";
	if (ev->qp.needs_key)
		rp_report_note(
			report, "needs-key",
			"The peer's QP answered, and then refused an empty request for which "
			"we had no key. Either its NIC checks every key, or the QP does not "
			"allow that operation. The QP is now in error, so the later steps used "
			"QP1. To test a QP, run 'rdmapkt serve' there.");
	if (ev->qp1.longest_frame_bytes)
		rp_report_note(report, "trailers",
			       "The peer ignores CM requests above %u bytes. That limit belongs to "
			       "its NIC, and is not the MTU of the path.",
			       ev->qp1.longest_frame_bytes);
	if (ev->qp.ended && !ev->qp.silent)
		rp_report_note(report, "qp-ended",
			       "A request was lost, which ends a connection through verbs. The "
			       "later steps ran without a QP.%s",
			       advice);
	if (ev->qp.nic_resends)
		rp_report_note(
			report, "nic-resends",
			"This host's NIC resent packets although it was told not to. That can "
			"hide loss, so the test was repeated with CM requests.");
}

static void note_missing_probes(const struct rp_evidence *ev, struct rp_report *report)
{
	if (!ev->cm.by_rdmapkt || !ev->experiments.count || ev->path.rocev1 ||
	    rp_experiment_by(&ev->experiments, RP_BY_SERVE))
		return;
	if (ev->cm.offer.version < RP_OFFER_VERSION_WITH_PROBES)
		rp_report_note(
			report, "old-serve",
			"The peer runs an older rdmapkt, which cannot answer from other source "
			"ports. Upgrade it to test every path back.");
	else
		rp_report_note(
			report, "no-datagrams",
			"The server took our connection, but none of its datagrams reached us, "
			"so only one path back was tested. On both hosts, check 'ulimit -l', and "
			"that the firewall lets "
			"UDP port 4791 out.");
}

static void note_experiments(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_experiment_summary *echoes = rp_experiment_by(&ev->experiments, RP_BY_ECHO);

	note_missing_probes(ev, report);
	if (ev->experiments.peer_stalled_ns)
		rp_report_note(
			report, "peer-stalled",
			"Some answers came %.1f s late. A queue on the path was full, PFC paused "
			"the path, or the peer was too busy to run. That does not count as loss.",
			rp_ratio(ev->experiments.peer_stalled_ns, RP_SECOND));
	if (rp_tries_lost(ev->order.probes) && !report->findings.count)
		rp_report_note(
			report, "burst-loss",
			"%u of %u frames in short bursts were lost, but that did not go on when "
			"the bursts were repeated.",
			rp_tries_lost(ev->order.probes), ev->order.probes.asked);
	if (echoes && echoes->bounds.lost >= RP_LOSS_THRESHOLD && !report->findings.count)
		rp_report_note(
			report, "echo-loss",
			"%u of %u ICMP echoes were lost. Hosts and switches often limit ICMP, "
			"so that is not counted against RoCE.",
			echoes->bounds.lost, echoes->bounds.probes);
}

void rp_add_notes(const struct rp_evidence *ev, struct rp_report *report)
{
	bool ended_normally = !report->findings.count && !ev->interrupted && !ev->qp.ended;

	if (ev->interrupted)
		rp_report_note(
			report, "interrupted",
			"The run was stopped early. These results cover only the part that ran.");
	if (ev->loopback)
		rp_report_note(
			report, "loopback",
			"Both ends ran in this process, so this measures software, not a network.");
	if (ev->peer_netdev[0] && !rp_report_finding(report, RP_CAUSE_ROUTE_NOT_RDMA))
		rp_report_note(report, "own-address",
			       "%s is this host's own address, on %s, so no other host was tested.",
			       rp_gid_text(&ev->path.dgid).s, ev->peer_netdev);
	note_path(ev, report);
	note_peer_traits(ev, report);
	note_experiments(ev, report);
	note_recovery(ev, report);
	note_received_frames(ev, report);
	if (ev->exchange.unsettled && ended_normally)
		rp_report_note(report, "server-waiting",
			       "%s did not finish when we did. Start it with the same -n, -q, -a "
			       "and -b as rdmapkt.",
			       ev->exchange.server);
}
