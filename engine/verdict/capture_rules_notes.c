/* What is odd about a capture or its traffic, and is no fault. */
#include "verdict/capture_rules.h"

/* Over all flows; but what a finding has explained is left out. */
struct totals {
	struct rp_sightings missed, unreliable_gaps, losses, early, unexplained, reordered, strays;
	struct rp_sightings rnr, ce_marks, cnps, rejections, icmp, low_hop_limit, link_local,
		rocev1, one_way;
	struct rp_sightings two_classes, outages, left_open, probes;
	uint64_t missing, resent_for_order;
};

/*
 * Adds a note, unless the count is zero. It reads "@start 3 @nouns (first in frame 7). @rest".
 * @rest may be empty.
 */
static void note(struct rp_report *report, const char *topic, const struct rp_sightings *tally,
		 const char *start, const char *noun, const char *rest)
{
	const char *where = "frame";

	if (!tally->count)
		return;
	if (tally->count > 1)
		where = "first in frame";
	rp_report_note(report, topic, "%s %s (%s %" PRIu64 ").%s%s", start,
		       rp_phrase_count(tally->count, noun).s, where, tally->first_frame,
		       rest[0] ? " " : "", rest);
}

static void note_missing_frames(const struct rp_capture_summary *summary, struct rp_report *report)
{
	struct rp_phrase limit =
		rp_phrase("It follows only the first %s. Use --host, or raise --max-connections.",
			  rp_phrase_count(summary->max_connections, "connection").s);

	if (summary->damage)
		rp_report_note(report, "damaged-file",
			       "The capture ends early, after frame %" PRIu64 ": %s.",
			       summary->frames, summary->damage);
	if (summary->dropped)
		rp_report_note(report, "capture-drops",
			       "The capture itself dropped %s, so a frame that seems lost may have "
			       "been delivered.",
			       rp_phrase_count(summary->dropped, "frame").s);
	note(report, "too-many-connections", &summary->untracked, "rdmapkt left out", "frame",
	     limit.s);
}

static void note_odd_frames(const struct rp_capture_summary *summary, struct rp_report *report)
{
	struct rp_phrase flaws = { "" };

	note(report, "copies", &summary->copies, "The capture has a second copy of", "frame",
	     "A mirror can cause that. Each frame is counted once.");
	note(report, "truncated", &summary->truncated, "The snap length cut off", "RoCE frame",
	     "The ICRC of such a frame cannot be checked.");
	note(report, "hidden-truncation", &summary->hidden_cuts, "A mirror truncated", "RoCE frame",
	     "Such a frame is recorded as whole, but is shorter than its IP length says. Its ICRC "
	     "cannot be checked.");
	note(report, "unreadable", &summary->kinds[RP_FRAME_CUT], "rdmapkt could not read", "frame",
	     "Such a frame is cut too short. A snap length of 128 keeps the RoCE headers.");
	for (int flaw = 0; flaw < RP_FLAWS; flaw++)
		if (summary->flaws[flaw].count)
			rp_phrase_add(&flaws, "%" PRIu64 " %s", summary->flaws[flaw].count,
				      rp_flaw_name(flaw));
	note(report, "malformed", &summary->kinds[RP_FRAME_MALFORMED], "rdmapkt left out",
	     "malformed frame", rp_phrase("It counted %s.", flaws.s).s);
	note(report, "unknown-opcode", &summary->unknown_opcodes,
	     "rdmapkt does not follow the PSNs of", "frame",
	     rp_phrase("An opcode such as 0x%02x belongs to XRC or to a vendor's own transport.",
		       summary->unknown_opcode)
		     .s);
	note(report, "low-source-port", &summary->low_sports,
	     "The UDP source port is below 49152 in", "RoCE frame",
	     rp_phrase("Other tools may take a port such as %u for another protocol.",
		       summary->low_sport)
		     .s);
	if (!summary->kinds[RP_FRAME_ROCE].count)
		return;
	note(report, "iwarp", &summary->kinds[RP_FRAME_IWARP], "rdmapkt left out", "iWARP frame",
	     "iWARP runs over TCP, and is not analysed.");
	note(report, "infiniband", &summary->kinds[RP_FRAME_INFINIBAND], "rdmapkt left out",
	     "native InfiniBand frame", "");
	note(report, "unknown-link", &summary->kinds[RP_FRAME_FOREIGN],
	     "rdmapkt does not know the link type of", "frame", "Such frames are left out.");
}

static void add_flow_if(struct rp_sightings *tally, bool holds, uint64_t frame)
{
	if (holds)
		rp_sightings_merge(tally, &(struct rp_sightings){ 1, frame });
}

static void add_gaps(struct totals *totals, const struct rp_flow *flow)
{
	const struct rp_requests *requests = &flow->requests;
	const struct rp_trouble *trouble = flow->trouble;

	if (!trouble->missing || rp_flow_is_stuck(flow) || rp_flow_reuses_psn(flow))
		return;
	/* A READ that comes out of order fills only the first of its PSNs. */
	if (trouble->reordered.count && requests->verbs >> RP_VERB_READ & 1)
		return;
	if (flow->kind != RP_FLOW_RC) {
		rp_sightings_merge(&totals->unreliable_gaps, &trouble->gaps);
	} else if (!rp_flow_naks(flow)->requests_lost.count || trouble->resends.count) {
		rp_sightings_merge(&totals->missed, &trouble->gaps);
		totals->missing += trouble->missing;
	}
}

static void add_reordering(struct totals *totals, const struct rp_flow *flow)
{
	/* Beside another cause, a resend whose NAK the capture has missed is the better guess. */
	if (flow->causes && !flow->trouble->resent_for_order)
		return;
	rp_sightings_merge(&totals->reordered, &flow->trouble->reordered);
	totals->resent_for_order += flow->trouble->resent_for_order;
}

static void add_recoveries(struct totals *totals, const struct rp_flow *flow)
{
	const struct rp_requests *requests = &flow->requests;
	const struct rp_trouble *trouble = flow->trouble;
	const struct rp_naks *naks = rp_flow_naks(flow);

	if (flow->causes & ~(RP_CAUSE_BIT(RP_CAUSE_ECN) | RP_CAUSE_BIT(RP_CAUSE_NO_CNP)))
		return;
	if (!rp_flow_is_stuck(flow) && (rp_flow_losses(flow) || requests->executed)) {
		rp_sightings_merge(&totals->losses, &naks->requests_lost);
		rp_sightings_merge(&totals->losses, &trouble->refilled);
		rp_sightings_merge(&totals->losses, &trouble->answers_lost);
		rp_sightings_merge(&totals->losses, &trouble->timeouts);
		rp_sightings_merge(&totals->outages, &trouble->outages);
	}
	rp_sightings_merge(&totals->early, &trouble->early);
	rp_sightings_merge(&totals->unexplained, &trouble->unexplained);
	rp_sightings_merge(&totals->strays, &trouble->strays);
	rp_sightings_merge(&totals->rnr, &(struct rp_sightings){ naks->counts[RP_NAK_RNR],
								 naks->first_rnr_frame });
	rp_sightings_merge(&totals->rejections, &flow->trouble->rejections.tally);
}

static void add_settings(struct totals *totals, const struct rp_flow *flow)
{
	const struct rp_flow *seen = flow, *other = flow;

	if (flow->partner)
		other = flow->partner;
	if (!flow->frames)
		seen = other;
	if (!rp_flow_is_two_way(flow))
		other = seen;
	if (flow->kind == RP_FLOW_CM || !rp_flow_leads(flow) || flow->causes || !seen->dscps)
		return;
	add_flow_if(&totals->low_hop_limit,
		    !seen->rocev1 && (seen->hop_limit <= 1 || other->hop_limit <= 1),
		    seen->first_frame);
	add_flow_if(&totals->link_local, !seen->rocev1 && rp_gid_is_link_local(&flow->hosts->dst),
		    seen->first_frame);
	add_flow_if(&totals->two_classes, other->dscps && seen->dscp != other->dscp,
		    seen->first_frame);
	add_flow_if(&totals->rocev1, seen->rocev1, seen->first_frame);
	add_flow_if(&totals->one_way, flow->kind == RP_FLOW_RC && !rp_flow_is_two_way(flow),
		    seen->first_frame);
}

static struct totals add_up(const struct rp_capture_summary *summary)
{
	struct totals totals = { .probes = summary->hellos };

	RP_EACH_FLOW(flow, summary) {
		if (!rp_flow_is_chosen(summary, flow))
			continue;
		add_gaps(&totals, flow);
		add_reordering(&totals, flow);
		add_recoveries(&totals, flow);
		add_settings(&totals, flow);
		add_flow_if(&totals.left_open,
			    !flow->causes && flow->requests.unanswered_bytes &&
				    rp_since(flow->last_ns, summary->last_ns) >= RP_SECOND,
			    flow->last_frame);
		rp_sightings_merge(&totals.probes, &flow->trouble->probes);
		rp_sightings_merge(&totals.ce_marks, &flow->ce_marks);
		rp_sightings_merge(&totals.cnps, &flow->cnps);
		if (!flow->causes && !flow->hosts->has_stuck_flow && !totals.icmp.count)
			totals.icmp = flow->hosts->icmp_errors;
	}
	return totals;
}

static void note_reordering(const struct totals *totals, struct rp_report *report)
{
	struct rp_phrase cost = { "" };

	if (totals->resent_for_order)
		cost = rp_phrase(
			"That made a requester resend %s, which costs throughput. Look for "
			"a bond or a switch that spreads one connection over several links.",
			rp_phrase_count(totals->resent_for_order, "time").s);
	note(report, "reordering", &totals->reordered, "The capture shows", "reordered packet",
	     cost.s);
}

static void note_recoveries(const struct totals *totals, struct rp_report *report)
{
	note(report, "capture-gaps", &totals->missed, "The PSNs have", "gap",
	     rp_phrase("The requester never resent the %s, so only the capture missed %s.",
		       rp_phrase_count(totals->missing, "missing packet").s,
		       totals->missing == 1 ? "it" : "them")
		     .s);
	note(report, "uc-gaps", &totals->unreliable_gaps, "The PSNs of UC traffic have", "gap",
	     "UC never resends, so the packets were either lost on the wire or missed by the "
	     "capture.");
	note(report, "one-direction", &totals->one_way, "rdmapkt found only one direction of",
	     "connection",
	     "The other direction is not in the capture, or could not be paired with it.");
	note(report, "loss", &totals->losses, "A requester recovered from loss", "time",
	     "That is too rare for a finding.");
	note(report, "unanswered", &totals->left_open,
	     "The capture has no ACK and no resend for the last requests of", "connection", "");
	note(report, "outage", &totals->outages, "The capture shows", "outage",
	     "In an outage, one packet is resent three times or more.");
	note(report, "early-resends", &totals->early, "A requester resent needlessly", "time",
	     "Nothing was lost. Adaptive retransmission or a short timeout causes that.");
	note(report, "resends", &totals->unexplained, "A requester went back to an earlier PSN",
	     "time", "The capture has no answers that could show why.");
	note_reordering(totals, report);
	note(report, "stray-psn", &totals->strays, "The PSN is far from the PSNs around it in",
	     "request", "");
	note(report, "rnr", &totals->rnr, "A receiver was late in posting receives, and sent",
	     "RNR NAK", "");
	note(report, "cm-rejected", &totals->rejections, "A server sent", "REJ",
	     "A later connection to that port succeeded.");
}

static void note_signals(const struct rp_capture_summary *summary, const struct totals *totals,
			 struct rp_report *report)
{
	note(report, "ping", &summary->pings, "The capture has", "CM request",
	     "The port asked for is 0, as with 'rdmapkt ping'.");
	note(report, "probes", &totals->probes, "To test the path, rdmapkt sent", "probe",
	     "Probes vary in PSN, size, class and source port on purpose.");
	note(report, "icmp", &totals->icmp, "RoCE frames caused", "ICMP error",
	     "The peer still answers that traffic.");
	if (!rp_report_finding(report, RP_CAUSE_ECN) &&
	    !rp_report_finding(report, RP_CAUSE_NO_CNP)) {
		note(report, "ecn", &totals->ce_marks, "There is a CE mark (ECN) on", "frame", "");
		note(report, "cnp", &totals->cnps, "A sender was told to slow down by", "CNP", "");
	}
	if (!rp_report_finding(report, RP_CAUSE_PAUSE))
		note(report, "pause", &summary->pauses, "The link or a priority was stopped by",
		     "pause or PFC frame", "");
}

static void note_settings(const struct totals *totals, struct rp_report *report)
{
	note(report, "two-classes", &totals->two_classes,
	     "The DSCP differs between the two directions of", "connection",
	     "It may be that only one of the two classes is lossless.");
	note(report, "hop-limit", &totals->low_hop_limit, "The hop limit is 1 in", "connection",
	     "Such frames cannot cross a router.");
	note(report, "link-local", &totals->link_local, "The GIDs are link-local in", "connection",
	     "Such frames cannot cross a router.");
	note(report, "rocev1", &totals->rocev1, "RoCEv1 is used by", "connection",
	     "RoCEv1 cannot cross a router.");
}

void rp_add_capture_notes(const struct rp_capture_summary *summary, struct rp_report *report)
{
	struct totals totals = add_up(summary);

	note_missing_frames(summary, report);
	note_odd_frames(summary, report);
	rp_add_icrc_note(summary, report);
	rp_add_duplicate_note(summary, report);
	rp_add_odd_mac_note(summary, report);
	rp_add_no_neighbour_note(summary, report);
	note_recoveries(&totals, report);
	note_signals(summary, &totals, report);
	note_settings(&totals, report);
}
