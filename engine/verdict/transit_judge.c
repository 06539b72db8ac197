#include "verdict/transit_judge.h"

#include "verdict/transit_rules.h"

#define CAUSE(name) RP_CAUSE_BIT(RP_CAUSE_##name)

#define LIGHT_LOSS 0.05 /* too little to stop a QP */

/* What one capture alone may make of frames that are lost. */
#define SYMPTOMS_OF_LOSS                                                                           \
	(CAUSE(LOSS) | CAUSE(BAD_PATH) | CAUSE(CLASS_DROP) | CAUSE(OUTAGE) | CAUSE(PATH_MTU) |     \
	 CAUSE(QP_SILENT) | CAUSE(CM_UNANSWERED))

struct rp_phrase rp_transit_where(const struct rp_transit_route *route)
{
	return rp_phrase("between %s and %s, on the way from %s to %s", rp_point_name(route->from),
			 rp_point_name(!route->from), rp_gid_text(&route->src).s,
			 rp_gid_text(&route->dst).s);
}

struct rp_finding *rp_transit_add_finding(struct rp_report *report,
					  const struct rp_transit_flow *flow, enum rp_cause cause,
					  enum rp_confidence confidence, const char *summary)
{
	enum rp_direction direction = flow->has_requests ? RP_FORWARD : RP_REVERSE;
	struct rp_finding *finding;

	RP_EACH(known, report->findings) {
		if (known->cause != cause)
			continue;
		if (known->direction != direction)
			known->direction = RP_BOTH;
		rp_finding_cite(known, "%s", summary);
		return NULL;
	}
	finding = rp_report_add_finding(report, cause, confidence, "%s", summary);
	finding->direction = direction;
	return finding;
}

static uint64_t count_lost(const struct rp_transit_route *route)
{
	uint64_t lost = 0;

	RP_EACH_TRANSIT_FLOW(flow, route)
		if (rp_transit_is_judged(flow))
			lost += rp_transit_lost(flow)->count;
	return lost;
}

/* A finding describes the first route that has its cause, so the worst goes first. */
static void judge_losses(const struct rp_transit *transit, struct rp_report *report)
{
	const struct rp_transit_route *worst = NULL;
	uint64_t most = 0;

	RP_EACH_ROUTE(route, transit) {
		if (count_lost(route) <= most)
			continue;
		most = count_lost(route);
		worst = route;
	}
	if (worst)
		rp_transit_rule_loss(transit, worst, report);
	RP_EACH_ROUTE(route, transit)
		if (route != worst)
			rp_transit_rule_loss(transit, route, report);
}

static uint64_t causes_of(const struct rp_report *report)
{
	uint64_t causes = 0;

	RP_EACH(finding, report->findings)
		causes |= RP_CAUSE_BIT(finding->cause);
	return causes;
}

/* Loss that only the capture with gaps shows may be those gaps. */
static bool may_be_gaps(const struct rp_transit *transit, enum rp_point point,
			const struct rp_report *other)
{
	return transit->missed_by[point] && !transit->outside[point] &&
	       other->verdict.cause == RP_CAUSE_OK;
}

static uint64_t count_matched(const struct rp_transit *transit)
{
	uint64_t matched = 0;

	RP_EACH_ROUTE(route, transit)
		RP_EACH_TRANSIT_FLOW(flow, route)
			matched += flow->is_chosen ? flow->matched : 0;
	return matched;
}

static bool lacks_resent_frames(const struct rp_transit *transit)
{
	RP_EACH_ROUTE(route, transit)
		if (count_lost(route))
			return true;
	return false;
}

/* Of the frames that pass the other point first. */
static uint64_t count_resent_anyway(const struct rp_transit *transit, enum rp_point lacking)
{
	uint64_t frames = 0;

	RP_EACH_ROUTE(route, transit)
		RP_EACH_TRANSIT_FLOW(flow, route)
			if (route->from != lacking && rp_transit_is_judged(flow))
				frames += rp_transit_missing(flow)->resent_anyway;
	return frames;
}

static bool may_have_gaps(const struct rp_transit *transit, enum rp_point point)
{
	return transit->missed_by[point] || count_resent_anyway(transit, point);
}

/* A capture lacks frames that were resent anyway, and is not known to have gaps. */
static bool may_hide_loss(const struct rp_transit *transit)
{
	for (enum rp_point point = 0; point < RP_POINTS; point++)
		if (!transit->missed_by[point] &&
		    count_resent_anyway(transit, point) >= RP_LOSS_THRESHOLD)
			return true;
	return false;
}

/* Only one point has the flow, nothing shows that it arrived, and both have others of its hosts. */
static bool has_unexplained_flow(const struct rp_transit *transit)
{
	RP_EACH_ROUTE(route, transit) {
		RP_EACH_TRANSIT_FLOW(flow, route) {
			if (flow->is_chosen && !flow->matched &&
			    route->matched + route->back->matched &&
			    !rp_transit_missing(flow)->acknowledged &&
			    rp_transit_unconfirmed(flow)->count >= RP_LOSS_THRESHOLD)
				return true;
		}
	}
	return false;
}

static void cite_passage(const struct rp_transit *transit, struct rp_finding *finding)
{
	if (lacks_resent_frames(transit) || !count_matched(transit))
		return;
	if (transit->outside[RP_POINT_A] || transit->outside[RP_POINT_B])
		rp_finding_cite(finding,
				"The captures show no loss between A and B, but this may have "
				"happened while only one of them was running.");
	else if (count_resent_anyway(transit, RP_POINT_A) ||
		 count_resent_anyway(transit, RP_POINT_B))
		rp_finding_cite(finding,
				"Frames that passed both A and B had to be sent again, so look "
				"outside that part of the path first.");
	else
		rp_finding_cite(finding,
				"No frame that was resent was lost between A and B, so look "
				"outside that part of the path.");
}

static void adopt(const struct rp_transit *transit, const struct rp_finding *alone,
		  enum rp_point point, struct rp_finding *finding)
{
	*finding = *alone;
	if (finding->frame_count)
		rp_finding_cite(finding, "These frame numbers are those of capture %s.",
				rp_point_name(point));
	if (RP_CAUSE_BIT(alone->cause) & (SYMPTOMS_OF_LOSS | CAUSE(UNDETERMINED)))
		cite_passage(transit, finding);
}

/* The causes that one capture may show as mere effects of @finding. */
static uint64_t symptoms_of(const struct rp_transit *transit, const struct rp_finding *finding)
{
	uint64_t cause = RP_CAUSE_BIT(finding->cause);
	bool has_gaps = transit->missed_by[RP_POINT_A] || transit->missed_by[RP_POINT_B];
	bool is_light = rp_ratio(finding->lost.value, finding->sent.value) < LIGHT_LOSS;

	if (cause == CAUSE(REMARKED))
		return cause | CAUSE(NO_CNP);
	if (cause == CAUSE(CORRUPTION))
		return cause | CAUSE(BAD_ICRC) | (is_light ? CAUSE(LOSS) : SYMPTOMS_OF_LOSS);
	if ((cause == CAUSE(LOSS) && is_light) || (has_gaps && finding->confidence == RP_LIKELY))
		return cause | CAUSE(LOSS);
	return cause | SYMPTOMS_OF_LOSS;
}

/* A gap can look like loss or like a skipped PSN. The complete capture then knows better. */
static bool has_complete_rival(const struct rp_transit *transit, enum rp_point point,
			       const struct rp_report *other)
{
	if (!other->findings.count || transit->outside[point])
		return false;
	return may_have_gaps(transit, point) && !may_have_gaps(transit, !point);
}

static void adopt_findings(const struct rp_transit *transit,
			   const struct rp_report *const alone[RP_POINTS], struct rp_report *report)
{
	uint64_t explained = 0;

	RP_EACH(finding, report->findings)
		explained |= symptoms_of(transit, finding);
	for (enum rp_point point = 0; point < RP_POINTS; point++) {
		uint64_t left_out = explained | causes_of(report);

		if (may_be_gaps(transit, point, alone[!point]))
			left_out |= SYMPTOMS_OF_LOSS;
		if (has_complete_rival(transit, point, alone[!point]))
			left_out |= CAUSE(LOSS) | CAUSE(PSN_MISMATCH);
		RP_EACH(own, alone[point]->findings) {
			struct rp_finding finding;

			if (left_out & RP_CAUSE_BIT(own->cause))
				continue;
			adopt(transit, own, point, &finding);
			rp_report_copy_finding(report, &finding);
		}
	}
}

static void note_coverage(const struct rp_transit *transit, struct rp_report *report)
{
	uint64_t uncompared = 0;

	for (enum rp_point point = 0; transit->has_overlap && point < RP_POINTS; point++) {
		if (transit->missed_by[point])
			rp_report_note(
				report, "missed",
				"Capture %s missed %s. The other capture or an ACK shows that "
				"they passed, so they do not count as lost.",
				rp_point_name(point),
				rp_phrase_count(transit->missed_by[point], "frame").s);
		if (count_resent_anyway(transit, point))
			rp_report_note(
				report, "resent-anyway",
				"Capture %s lacks %s from a time when even frames that passed both "
				"points were sent again. It may have missed them, so they do not "
				"count as lost.",
				rp_point_name(point),
				rp_phrase_count(count_resent_anyway(transit, point), "frame").s);
		if (transit->outside[point])
			rp_report_note(
				report, "overlap",
				"Capture %s has %s from a time that the other does not cover. "
				"They are not compared.",
				rp_point_name(point),
				rp_phrase_count(transit->outside[point], "RoCE frame").s);
	}
	RP_EACH_ROUTE(route, transit)
		RP_EACH_TRANSIT_FLOW(flow, route)
			if (flow->is_chosen && !rp_transit_is_compared(flow))
				uncompared += rp_transit_sent(flow) + rp_transit_appeared(flow);
	if (uncompared)
		rp_report_note(
			report, "one-point",
			"Only one capture has the QPs of %s. They may take another path, or a "
			"filter may have left them out. They are not compared.",
			rp_phrase_count(uncompared, "frame").s);
	if (transit->untracked)
		rp_report_note(report, "untracked",
			       "There are too many connections, so %s are not compared. Narrow the "
			       "captures with --host.",
			       rp_phrase_count(transit->untracked, "frame").s);
}

static void adopt_notes(const struct rp_report *const alone[RP_POINTS], struct rp_report *report)
{
	for (enum rp_point point = 0; point < RP_POINTS; point++)
		RP_EACH(note, alone[point]->notes)
			rp_report_note(report, note->topic, "At %s: %.600s", rp_point_name(point),
				       note->summary);
}

static void declare_no_overlap(const struct rp_transit *transit, struct rp_report *report)
{
	struct rp_finding *verdict =
		rp_report_add_finding(report, RP_CAUSE_UNDETERMINED, RP_LIKELY,
				      "The two captures have no RoCE frame in common.");

	if (transit->has_overlap)
		rp_finding_cite(verdict,
				"They cover the same time, because other frames are in both. A NIC "
				"may keep RoCE from tcpdump.");
	else
		rp_finding_cite(
			verdict,
			"They may be from different times or paths, or nothing got from one "
			"point to the other.");
	rp_finding_advise(
		verdict, "Start both captures, ping one host from the other, and run the job. Stop "
			 "the captures only after a second ping. Keep ICMP in the filters.");
}

static bool has_chosen_flow(const struct rp_transit *transit)
{
	RP_EACH_ROUTE(route, transit)
		RP_EACH_TRANSIT_FLOW(flow, route)
			if (flow->is_chosen)
				return true;
	return false;
}

static void declare_incomplete(struct rp_report *report)
{
	struct rp_finding *verdict = rp_report_add_finding(
		report, RP_CAUSE_UNDETERMINED, RP_LIKELY,
		"The captures are too incomplete to judge the path between them.");

	rp_finding_cite(verdict,
			"Some frames are in only one of them, and may have been lost or missed.");
	rp_finding_advise(verdict,
			  "Capture both directions at both points, with the same filter and a "
			  "larger buffer.");
}

static void declare_verdict(const struct rp_transit *transit,
			    const struct rp_report *const alone[RP_POINTS],
			    struct rp_report *report)
{
	struct rp_finding *verdict = &report->verdict;

	if (report->findings.count) {
		*verdict = report->findings.at[0];
		return;
	}
	if (!transit->matched && has_chosen_flow(transit)) {
		declare_no_overlap(transit, report);
		return;
	}
	for (enum rp_point point = 0; point < RP_POINTS; point++) {
		if (alone[point]->verdict.cause != RP_CAUSE_UNDETERMINED ||
		    may_be_gaps(transit, point, alone[!point]))
			continue;
		adopt(transit, &alone[point]->verdict, point, verdict);
		if (count_matched(transit))
			rp_finding_advise(
				verdict, "Capture nearer to the two hosts, or run 'rdmapkt diag'.");
		return;
	}
	if (transit->untracked || lacks_resent_frames(transit) || has_unexplained_flow(transit) ||
	    may_hide_loss(transit) || !count_matched(transit)) {
		declare_incomplete(report);
		return;
	}
	rp_report_add_finding(report, RP_CAUSE_OK, RP_PROVEN,
			      "No frame is lost or damaged between the two points.");
	rp_finding_cite(verdict, "Both captures have %s.",
			rp_phrase_count(count_matched(transit), "RoCE frame").s);
	rp_finding_advise(verdict, "If the job still fails, capture while it does.");
}

void rp_judge_transit(const struct rp_transit *transit,
		      const struct rp_report *const alone[RP_POINTS], struct rp_report *report)
{
	judge_losses(transit, report);
	RP_EACH_ROUTE(route, transit)
		rp_transit_rule_changes(route, report);
	adopt_findings(transit, alone, report);
	note_coverage(transit, report);
	adopt_notes(alone, report);
	declare_verdict(transit, alone, report);
}
