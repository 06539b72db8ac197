/* Bad ICRCs: damage on the way, a sender that computes them wrongly, or a faulty mirror. */
#include "verdict/capture_rules.h"

#define UNHINDERED_PACKETS 4096 /* more than a requester sends without an ACK */

enum pattern {
	NONE,
	SCATTERED,
	EVERY_FRAME,
	PADDED_FRAMES,
};

static bool fits_another_port(const struct rp_icrc_record *icrc)
{
	return icrc->tried && icrc->by_sport == icrc->tried;
}

static enum pattern pattern_of(const struct rp_icrc_record *icrc)
{
	if (icrc->bad.count < RP_LOSS_THRESHOLD) {
		if (icrc->bad.count && icrc->checked > 1)
			return SCATTERED;
		return NONE;
	}
	if (icrc->bad.count == icrc->checked)
		return EVERY_FRAME;
	/* A capture on both sides of what rewrites the frames has a good and a bad copy of each. */
	if (fits_another_port(icrc) && 3 * icrc->bad.count >= icrc->checked)
		return EVERY_FRAME;
	if (icrc->bad.count == icrc->padded && icrc->padded_bad == icrc->padded)
		return PADDED_FRAMES;
	return SCATTERED;
}

/* A receiver that dropped all such frames would leave their requester stuck. */
static bool is_harmful(const struct rp_hosts *hosts)
{
	const struct rp_icrc_record *icrc = &hosts->icrc;

	if (icrc->then_acked.count)
		return false;
	if (icrc->bad_requests && hosts->has_stuck_flow)
		return true;
	if (icrc->bad_requests < icrc->bad.count && hosts->back->has_stuck_flow &&
	    icrc->then_resent.count)
		return true;
	return icrc->bad_requests && icrc->bad_requests < UNHINDERED_PACKETS &&
	       !fits_another_port(icrc) && pattern_of(&hosts->back->icrc) != EVERY_FRAME;
}

/* The sender of the bad ICRCs that affect this flow, in its requests or its answers. */
static const struct rp_hosts *faulty_sender(const struct rp_flow *flow,
					    bool (*is_at_fault)(const struct rp_hosts *hosts))
{
	const struct rp_flow *other = flow->partner;
	const struct rp_hosts *hosts = flow->hosts;
	bool has_bad_requests =
		flow->trouble->bad_icrcs.count && (flow->requests.packets || !other);
	bool has_bad_answers = other && other->trouble->bad_icrcs.count &&
			       (flow->requests.packets || !other->requests.packets);
	/* The QPN may be what is damaged, and then the frame is counted for no flow. */
	bool has_unplaced = hosts->icrc.unplaced >= RP_LOSS_THRESHOLD && !hosts->has_stuck_flow;

	if (has_bad_requests && is_at_fault(hosts))
		return hosts;
	if (has_bad_answers && is_at_fault(other->hosts))
		return other->hosts;
	if (hosts->icrc.bad.count && (rp_flow_losses(flow) || has_unplaced) && is_at_fault(hosts))
		return hosts;
	return NULL;
}

static struct rp_phrase bad_icrcs_text(const struct rp_hosts *hosts)
{
	const struct rp_icrc_record *icrc = &hosts->icrc;

	return rp_phrase("The ICRC is bad in %" PRIu64 " of %s from %s. In frame %" PRIu64
			 ", rdmapkt got 0x%08x and wanted 0x%08x.",
			 icrc->bad.count, rp_phrase_count(icrc->checked, "frame").s,
			 rp_gid_text(&hosts->src).s, icrc->bad.first_frame, icrc->got,
			 icrc->wanted);
}

static void cite_bad_icrcs(struct rp_finding *finding, const struct rp_hosts *hosts)
{
	rp_finding_count(finding, hosts->icrc.checked, hosts->icrc.bad.count);
	rp_finding_frame(finding, hosts->icrc.bad.first_frame);
	rp_finding_cite(finding, "%s", bad_icrcs_text(hosts).s);
}

static bool miscomputes(const struct rp_hosts *hosts)
{
	enum pattern pattern = pattern_of(&hosts->icrc);

	return (pattern == EVERY_FRAME || pattern == PADDED_FRAMES) && is_harmful(hosts);
}

static uint64_t weigh_miscomputed(const struct rp_flow *flow)
{
	if (!faulty_sender(flow, miscomputes))
		return 0;
	if (rp_flow_is_stuck(flow))
		return 2;
	return 1;
}

static void explain_padding(struct rp_finding *finding)
{
	rp_finding_cite(finding,
			"Every frame whose payload is a multiple of 4 bytes has a good ICRC.");
	rp_finding_advise(
		finding,
		"The ICRC must cover the pad bytes. Update that sender's driver or firmware.");
}

static void explain_rewriting(struct rp_finding *finding, const struct rp_icrc_record *icrc)
{
	if (fits_another_port(icrc))
		rp_finding_cite(finding,
				"The ICRC would be right with UDP source port %u instead of %u. So "
				"something changes the port after the ICRC is computed.",
				icrc->fitting_sport, icrc->sport);
	else
		rp_finding_cite(
			finding,
			"A NAT or a mirror that rewrites headers would have the same effect.");
	rp_finding_advise(finding, "Capture at that sender's own port. If the ICRC is good there, "
				   "find what rewrites the IP or UDP header on the way.");
}

RP_CAPTURE_RULE(rp_capture_rule_bad_icrc)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_BAD_ICRC, weigh_miscomputed);
	const struct rp_hosts *hosts;
	struct rp_finding *finding;
	bool padded, stuck;

	if (!blame.flow)
		return;
	hosts = faulty_sender(blame.flow, miscomputes);
	if (!hosts)
		return;
	padded = pattern_of(&hosts->icrc) == PADDED_FRAMES;
	stuck = rp_flow_is_stuck(blame.flow);
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_BAD_ICRC, rp_capture_confidence(padded && stuck),
		"Every %s from %s has a wrong ICRC.", padded ? "padded frame" : "frame",
		rp_gid_text(&hosts->src).s);
	cite_bad_icrcs(finding, hosts);
	if (stuck)
		rp_cite_stall(finding, blame.flow);
	if (padded)
		explain_padding(finding);
	else
		explain_rewriting(finding, &hosts->icrc);
}

static bool is_corrupted(const struct rp_hosts *hosts)
{
	const struct rp_icrc_record *icrc = &hosts->icrc;
	bool acknowledged = icrc->then_acked.count || hosts->back->icrc.then_acked.count;

	/* Nothing acknowledges a CNP, so nothing could show that only its copy is bad. */
	if (pattern_of(icrc) != SCATTERED || icrc->bad.count <= icrc->bad_cnps)
		return false;
	return icrc->then_resent.count || !acknowledged;
}

static uint64_t weigh_corrupted(const struct rp_flow *flow)
{
	const struct rp_hosts *hosts = faulty_sender(flow, is_corrupted);

	if (!hosts || hosts->icrc.bad.count + hosts->back->icrc.bad.count < RP_LOSS_THRESHOLD)
		return 0;
	return hosts->icrc.bad.count + flow->trouble->after_damage;
}

RP_CAPTURE_RULE(rp_capture_rule_corruption)
{
	struct rp_blame blame =
		rp_capture_summary_blame(summary, RP_CAUSE_CORRUPTION, weigh_corrupted);
	const struct rp_sightings *resent;
	const struct rp_hosts *hosts;
	struct rp_finding *finding;
	bool proven;

	if (!blame.flow)
		return;
	hosts = blame.flow->hosts;
	if (!is_corrupted(hosts))
		hosts = hosts->back;
	resent = &hosts->icrc.then_resent;
	proven = resent->count >= RP_LOSS_THRESHOLD;
	finding = rp_blame_add_finding(
		report, blame, RP_CAUSE_CORRUPTION, rp_capture_confidence(proven),
		"Frames from %s are damaged before they reach the capture point.",
		rp_gid_text(&hosts->src).s);
	cite_bad_icrcs(finding, hosts);
	if (resent->count)
		rp_finding_cite(finding,
				"A NAK or a resend follows %" PRIu64
				" of the bad frames, first in frame %" PRIu64 ".",
				resent->count, RP_FRAME(resent->first_frame));
	if (!proven)
		rp_finding_cite(finding,
				"A mirror that damages only its own copies would look the same.");
	rp_finding_advise(finding,
			  "Read the FCS error counters of each port before the capture point. "
			  "Errors there point to a cable or an optic. If there are none, suspect a "
			  "switch, a router or a NIC that rewrites frames.");
}

static struct rp_phrase why_no_finding(const struct rp_icrc_record *icrc)
{
	struct rp_phrase acked = { "" }, port = { "" };

	if (!icrc->then_acked.count && !fits_another_port(icrc))
		return rp_phrase("That is too little evidence for a finding.");
	if (icrc->then_acked.count)
		acked = rp_phrase("The peer still acknowledges such frames (frame %" PRIu64 "). ",
				  icrc->then_acked.first_frame);
	if (fits_another_port(icrc))
		port = rp_phrase("The ICRC is right for UDP source port %u, not %u. ",
				 icrc->fitting_sport, icrc->sport);
	return rp_phrase("%s%sSo a mirror has probably changed the copies.", acked.s, port.s);
}

void rp_add_icrc_note(const struct rp_capture_summary *summary, struct rp_report *report)
{
	bool has_finding = rp_report_finding(report, RP_CAUSE_BAD_ICRC) ||
			   rp_report_finding(report, RP_CAUSE_CORRUPTION);
	const struct rp_hosts *worst = NULL;
	uint64_t most_bad = 0;

	RP_EACH_FLOW(flow, summary) {
		const struct rp_hosts *hosts = flow->hosts;

		if (!rp_flow_is_chosen(summary, flow) || hosts->icrc.bad.count <= most_bad)
			continue;
		if (has_finding && (miscomputes(hosts) || is_corrupted(hosts)))
			continue;
		worst = hosts;
		most_bad = hosts->icrc.bad.count;
	}
	if (worst)
		rp_report_note(report, "bad-icrc", "%s %s", bad_icrcs_text(worst).s,
			       why_no_finding(&worst->icrc).s);
}
