/* Frames that pass one capture point and not the other, and what they have in common. */
#include <math.h>

#include "base/statistics.h"
#include "verdict/transit_losses.h"

#define FACTOR_ODDS	 1e6 /* against chance, for a class or a port to be named */
#define SIZE_ODDS	 1e4
#define CONTROLS_MIN	 4
#define OUTAGE_FRAMES	 4
#define OUTAGE_NS	 (50 * RP_MS)
#define CLOCK_SLACK_NS	 (500 * RP_MS)
#define MOST_LOSSES	 0.9
#define CLUSTERED_LOSSES 8

static void cite_count(const struct rp_route_losses *losses, struct rp_finding *finding)
{
	const char *from = rp_point_name(losses->route->from),
		   *to = rp_point_name(!losses->route->from);

	rp_finding_count(finding, losses->sent, losses->lost.count);
	rp_finding_cite(finding,
			"Of %s that passed %s, %" PRIu64 " never reached %s. One is frame %" PRIu64
			" of %s, for QP 0x%06x.",
			rp_phrase_count(losses->sent, "frame").s, from, losses->lost.count, to,
			rp_finding_frame(finding, losses->lost.first_frame), from,
			losses->lossy.worst->qpn);
	if (losses->sign == RP_WAS_RESENT)
		rp_finding_cite(finding,
				"They had to be sent again, so the receiver lacked them too.");
	else
		rp_finding_cite(
			finding,
			"Nobody acknowledges such frames or sends them again, so capture %s "
			"may have missed them.",
			to);
	if (losses->missed)
		rp_finding_cite(finding, "Capture %s has missed %s, so the count may be too high.",
				to, rp_phrase_count(losses->missed, "other frame").s);
}

static struct rp_finding *add_finding(const struct rp_route_losses *losses, enum rp_cause cause,
				      enum rp_confidence confidence, const char *what,
				      struct rp_report *report)
{
	struct rp_finding *finding = rp_transit_add_finding(
		report, losses->lossy.worst, cause, confidence,
		rp_phrase("%s %s.", what, rp_transit_where(losses->route).s).s);

	if (finding)
		cite_count(losses, finding);
	return finding;
}

static const struct rp_transit_times *times_of(const struct rp_route_losses *losses)
{
	return &losses->route->times[losses->route->from][losses->sign];
}

static bool is_outage(const struct rp_transit_gap *gap)
{
	return gap->frames >= OUTAGE_FRAMES && rp_since(gap->first_ns, gap->last_ns) >= OUTAGE_NS;
}

static void cite_ports(const struct rp_route_losses *losses, struct rp_finding *finding)
{
	finding->ports = losses->lossy.ports;
	if (finding->direction == RP_REVERSE)
		finding->return_ports = losses->lossy.ports;
	rp_finding_cite(finding,
			"The lost frames have these UDP source ports: %s. On %s, all %" PRIu64
			" frames arrive.",
			rp_port_list_text(&losses->lossy.ports).s,
			rp_phrase_count(losses->clean.flows, "other QP").s, losses->clean.matched);
}

static bool explain_size_limit(const struct rp_route_losses *losses, struct rp_report *report)
{
	uint32_t lost_bytes = losses->lost.smallest_bytes;
	bool has_controls = losses->lost.controls >= CONTROLS_MIN;
	struct rp_finding *finding;

	if (!rp_losses_are_real(losses))
		return false;
	if (!losses->lost.controls && losses->clean.largest_matched_bytes >= lost_bytes)
		return false;
	finding = add_finding(losses, RP_CAUSE_PATH_MTU,
			      has_controls ? rp_losses_confidence(losses) : RP_LIKELY,
			      rp_phrase("Frames of %u bytes or more vanish", lost_bytes).s, report);
	if (!finding)
		return true;
	if (losses->lost.controls)
		rp_finding_cite(
			finding,
			"No such frame arrives. In the same time and on the same QPs, %s of up "
			"to %u bytes did.",
			rp_phrase_count(losses->lost.controls, "frame").s,
			losses->lossy.largest_matched_bytes);
	else
		rp_finding_cite(finding,
				"Those QPs sent no small frame in that time, so a filter or "
				"a dead link would look the same.");
	if (losses->clean.largest_matched_bytes >= lost_bytes)
		cite_ports(losses, finding);
	rp_finding_advise(
		finding,
		"Raise the MTU of every switch and router port between the two points to %u "
		"or more, or use a smaller path MTU at both ends. Run 'rdmapkt diag' to "
		"find the exact limit.",
		losses->lost.largest_bytes - RP_ETH_BYTES);
	return true;
}

static bool explain_filter(const struct rp_route_losses *losses, struct rp_report *report)
{
	struct rp_finding *finding;

	if (losses->lossy.matched || losses->clean.matched)
		return false;
	finding = add_finding(losses, RP_CAUSE_ROCE_FILTERED, RP_LIKELY, "All RoCE frames vanish",
			      report);
	if (!finding)
		return true;
	rp_finding_cite(
		finding,
		"Both captures have other frames of these hosts. A dead link on that one "
		"path would look the same, and so would a NIC that keeps RoCE from tcpdump.");
	rp_finding_advise(finding, "Look between the two points for an ACL on UDP port 4791, or on "
				   "its DSCP. Run 'rdmapkt diag' to try other paths and classes.");
	return true;
}

static bool explain_outage(const struct rp_route_losses *losses, struct rp_report *report)
{
	const struct rp_transit_gap *gap = &times_of(losses)->longest_gap;
	uint64_t ns = rp_since(gap->first_ns, gap->last_ns);
	struct rp_phrase start = rp_time_of_day_text(gap->first_ns);
	struct rp_finding *finding;

	if (!is_outage(gap) || !losses->lossy.matched ||
	    (double)gap->frames < MOST_LOSSES * (double)losses->lost.count)
		return false;
	finding = add_finding(
		losses, RP_CAUSE_OUTAGE, gap->has_ended ? rp_losses_confidence(losses) : RP_LIKELY,
		rp_phrase("For %s from %s on, nothing passed", rp_phrase_time(ns).s, start.s).s,
		report);
	if (!finding)
		return true;
	finding->period = (struct rp_period){ .start_unix_ns = gap->first_ns,
					      .ns = ns,
					      .is_open = !gap->has_ended };
	rp_finding_cite(finding, "In that time, %s in a row were lost. The clock is that of %s.",
			rp_phrase_count(gap->frames, "frame").s,
			rp_point_name(losses->route->from));
	if (!gap->has_ended)
		rp_finding_cite(finding,
				"No frame passed after that, so it may have lasted longer.");
	rp_finding_advise(finding, RP_LOG_REMEDY, start.s);
	return true;
}

/* If a link fails both ways, the answers that are on their way are lost, and no more are sent. */
static bool joins_outage(const struct rp_transit *transit, const struct rp_route_losses *losses,
			 struct rp_report *report)
{
	const struct rp_transit_route *back = losses->route->back;
	const struct rp_transit_gap *outage = &back->times[back->from][RP_WAS_RESENT].longest_gap;
	const struct rp_transit_gap *gap = &times_of(losses)->longest_gap;
	uint64_t offset_ns = (uint64_t)transit->clock_offset_ns;

	if (!rp_report_finding(report, RP_CAUSE_OUTAGE) || !is_outage(outage) ||
	    back == losses->route || gap->frames < losses->lost.count)
		return false;
	if (back->from == RP_POINT_A)
		offset_ns = -offset_ns;
	if (gap->first_ns + offset_ns + CLOCK_SLACK_NS < outage->first_ns ||
	    gap->last_ns + offset_ns > outage->last_ns + CLOCK_SLACK_NS)
		return false;
	add_finding(
		losses, RP_CAUSE_OUTAGE, RP_LIKELY,
		rp_phrase("At that time, %s also vanished", rp_phrase_count(gap->frames, "frame").s)
			.s,
		report);
	return true;
}

/* Each lossy flow was chosen for one run of losses, which therefore does not count. */
static bool spares_other_flows(const struct rp_route_losses *losses)
{
	const struct rp_flow_group *lossy = &losses->lossy;
	uint64_t runs = rp_excess(losses->lost.runs, lossy->flows);
	uint64_t tries = lossy->matched + runs;
	double share = rp_ratio(tries, tries + losses->clean.matched);

	return rp_log_evidence_of_excess(runs, 0, share) >= log(FACTOR_ODDS);
}

static bool explain_class(const struct rp_route_losses *losses, struct rp_report *report)
{
	uint64_t dscps = losses->lost.dscps;
	struct rp_finding *finding;

	if (__builtin_popcountll(dscps) != 1 || dscps & losses->clean.dscps ||
	    !spares_other_flows(losses))
		return false;
	finding = add_finding(
		losses, RP_CAUSE_CLASS_DROP, RP_LIKELY,
		rp_phrase("Only frames with DSCP %d are lost", __builtin_ctzll(dscps)).s, report);
	if (!finding)
		return true;
	rp_finding_cite(finding,
			"All %s in other classes arrive. They belong to other QPs, so one bad path "
			"would look the same.",
			rp_phrase_count(losses->clean.matched, "frame").s);
	cite_ports(losses, finding);
	rp_finding_advise(finding, RP_CLASS_REMEDY);
	return true;
}

static void cite_sizes(const struct rp_route_losses *losses, struct rp_finding *finding)
{
	const struct rp_flow_group *lossy = &losses->lossy;
	uint64_t large = losses->lost.large + lossy->matched_large;
	uint64_t all = losses->lost.count + lossy->matched;
	uint64_t small_lost = losses->lost.count - losses->lost.large;

	finding->depends_on_size =
		rp_log_evidence_of_excess(losses->lost.large, small_lost, rp_ratio(large, all)) >=
		log(SIZE_ODDS);
	if (finding->depends_on_size)
		rp_finding_cite(
			finding,
			"The loss depends on the size. It hits %" PRIu64 " of %" PRIu64
			" frames above %u bytes, and %" PRIu64 " of %" PRIu64 " smaller ones.",
			losses->lost.large, large, RP_LARGE_ABOVE_BYTES, small_lost, all - large);
}

static void cite_times(const struct rp_route_losses *losses, struct rp_finding *finding)
{
	const struct rp_transit_times *times = times_of(losses);
	const struct rp_transit_gap *gap = &times->longest_gap;
	uint64_t ns = rp_since(times->first_lost_ns, times->last_lost_ns);

	if (losses->lost.count >= CLUSTERED_LOSSES &&
	    ns <= rp_since(times->first_ns, times->last_ns) / 4)
		rp_finding_cite(finding, "All losses fell into %s, from %s on by the clock of %s.",
				rp_phrase_time(ns).s, rp_time_of_day_text(times->first_lost_ns).s,
				rp_point_name(losses->route->from));
	if (is_outage(gap) && losses->lossy.matched)
		rp_finding_cite(finding, "Nothing passed for %s, from %s on by the clock of %s.",
				rp_phrase_time(rp_since(gap->first_ns, gap->last_ns)).s,
				rp_time_of_day_text(gap->first_ns).s,
				rp_point_name(losses->route->from));
}

static bool explain_bad_path(const struct rp_route_losses *losses, struct rp_report *report)
{
	struct rp_finding *finding;

	if (!losses->lossy.ports.count || !spares_other_flows(losses))
		return false;
	RP_EACH_TRANSIT_FLOW(flow, losses->route)
		if (flow->matched && !rp_transit_missing(flow)->suspects[losses->sign].count &&
		    flow->sport == losses->lossy.worst->sport)
			return false;
	finding = add_finding(losses, RP_CAUSE_BAD_PATH, RP_LIKELY, "Only some QPs lose frames",
			      report);
	if (!finding)
		return true;
	cite_ports(losses, finding);
	cite_sizes(losses, finding);
	cite_times(losses, finding);
	rp_finding_advise(
		finding,
		"Switches choose a link by the source port. Run 'rdmapkt diag --sport %u %s' "
		"on %s to test that path among others.",
		losses->lossy.worst->sport, rp_gid_text(&losses->route->dst).s,
		rp_gid_text(&losses->route->src).s);
	return true;
}

static void explain_loss(const struct rp_route_losses *losses, struct rp_report *report)
{
	struct rp_finding *finding =
		add_finding(losses, RP_CAUSE_LOSS, rp_losses_confidence(losses),
			    rp_phrase("%.3g%% of frames are lost",
				      100 * rp_ratio(losses->lost.count, losses->sent))
				    .s,
			    report);

	if (!finding)
		return;
	cite_sizes(losses, finding);
	cite_times(losses, finding);
	rp_finding_advise(finding, RP_LOSS_REMEDY);
}

/* False if the lost frames have nothing in common. */
static bool explain_pattern(const struct rp_transit *transit, const struct rp_route_losses *losses,
			    struct rp_report *report)
{
	if (explain_filter(losses, report) || explain_outage(losses, report))
		return true;
	if (joins_outage(transit, losses, report))
		return true;
	return explain_class(losses, report) || explain_bad_path(losses, report);
}

/* False if those suspects give no finding. */
static bool explain(const struct rp_transit *transit, const struct rp_transit_route *route,
		    enum rp_loss_sign sign, struct rp_report *report)
{
	struct rp_route_losses losses = rp_sum_losses(transit, route, sign, RP_ONLY_OVERSIZE);
	bool has_limit = explain_size_limit(&losses, report);

	losses = rp_sum_losses(transit, route, sign, has_limit ? RP_NO_OVERSIZE : RP_ALL_SIZES);
	if (!rp_losses_are_real(&losses))
		return has_limit;
	if (has_limit || !explain_pattern(transit, &losses, report))
		explain_loss(&losses, report);
	return true;
}

void rp_transit_rule_loss(const struct rp_transit *transit, const struct rp_transit_route *route,
			  struct rp_report *report)
{
	if (explain(transit, route, RP_WAS_RESENT, report) ||
	    explain(transit, route, RP_IS_UNCONFIRMED, report))
		return;
	if (rp_sum_losses(transit, route, RP_IS_UNCONFIRMED, RP_ALL_SIZES).lost.count)
		rp_report_note(
			report, "unconfirmed",
			"Capture %s lacks frames that were neither acknowledged nor sent again, "
			"such as ACKs. It may have missed them, so they do not count as lost.",
			rp_point_name(!route->from));
}
