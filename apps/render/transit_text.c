#include <inttypes.h>

#include "render/text.h"
#include "render/transit.h"

static void print_capture(const struct transit_view *view, enum rp_point point)
{
	const struct rp_capture_summary *summary = view->summaries[point];

	text_line(stdout, rp_phrase("Capture %s", rp_point_name(point)).s,
		  "%s: %s in %s, %" PRIu64 " RoCE", rp_phrase_quote(view->names[point]).s,
		  rp_phrase_count(summary->frames, "frame").s,
		  rp_phrase_time(summary->last_ns - summary->first_ns).s,
		  summary->kinds[RP_FRAME_ROCE].count);
}

static void print_overlap(const struct rp_transit *transit)
{
	uint64_t offset_ns = (uint64_t)transit->clock_offset_ns;

	if (!transit->has_overlap) {
		text_line(stdout, "Overlap", "No frame is in both captures.");
		return;
	}
	text_line(stdout, "Overlap", "Both have %s, over %s. B's clock is about %s %s A's.",
		  rp_phrase_count(transit->matched, "RoCE frame").s,
		  rp_phrase_time(transit->overlap_ns).s,
		  rp_phrase_time(rp_min(offset_ns, -offset_ns)).s,
		  transit->clock_offset_ns < 0 ? "behind" : "ahead of");
}

static struct rp_phrase end_text(const struct rp_gid *gid, uint32_t qpn)
{
	if (qpn == RP_QPN_UNKNOWN)
		return rp_phrase("%s", rp_gid_text(gid).s);
	return rp_phrase("%s QP 0x%06x", rp_gid_text(gid).s, qpn);
}

static void print_counts(const struct rp_transit_flow *flow)
{
	const struct rp_unmatched *missing = rp_transit_missing(flow);
	const char *from = rp_point_name(flow->route->from),
		   *to = rp_point_name(!flow->route->from);
	struct rp_phrase list = { "" };

	rp_phrase_add(&list, "%s at %s", rp_phrase_count(rp_transit_sent(flow), "frame").s, from);
	rp_phrase_add(&list, "%" PRIu64 " also at %s", flow->matched, to);
	if (missing->acknowledged)
		rp_phrase_add(&list, "%" PRIu64 " missed by capture %s", missing->acknowledged, to);
	if (rp_transit_lost_or_missed(flow))
		rp_phrase_add(&list, "%" PRIu64 " lost or missed", rp_transit_lost_or_missed(flow));
	if (rp_transit_appeared(flow))
		rp_phrase_add(&list, "%" PRIu64 " more missed by capture %s",
			      rp_transit_appeared(flow), from);
	text_line(stdout, rp_phrase("  %s to %s", from, to).s, "%s", list.s);
}

static void print_losses(const struct rp_transit_flow *flow)
{
	const struct rp_suspects *lost = rp_transit_lost(flow);
	struct rp_phrase sizes = rp_phrase("%u", lost->smallest_bytes), dscps = { "" };

	if (!lost->count)
		return;
	if (lost->largest_bytes > lost->smallest_bytes)
		sizes = rp_phrase("%u to %u", lost->smallest_bytes, lost->largest_bytes);
	for (uint64_t left = lost->dscps; left; left &= left - 1)
		rp_phrase_add(&dscps, "%d", __builtin_ctzll(left));
	text_line(stdout, "  Lost",
		  "%s of %s bytes with DSCP %s, from frame %" PRIu64 " of %s on, at %s",
		  rp_phrase_count(lost->count, "frame").s, sizes.s, dscps.s, lost->first_frame,
		  rp_point_name(flow->route->from), rp_time_of_day_text(lost->first_ns).s);
}

static struct rp_phrase value_text(enum rp_change change, uint16_t value)
{
	if (change == RP_CHANGE_VLAN && value == RP_NO_VLAN)
		return rp_phrase("none");
	return rp_phrase("%u", value);
}

static void add_change(const struct rp_changes *changes, enum rp_change change, enum rp_point from,
		       struct rp_phrase *list)
{
	static const char *const fields[RP_CHANGES] = {
		[RP_CHANGE_DSCP] = "DSCP",
		[RP_CHANGE_ECN] = "ECN",
		[RP_CHANGE_CE] = "ECN",
		[RP_CHANGE_VLAN] = "VLAN",
		[RP_CHANGE_PCP] = "VLAN priority",
		[RP_CHANGE_SPORT] = "source port",
	};
	struct rp_phrase frames = rp_phrase_count(changes->count, "frame");

	if (!changes->count)
		return;
	if (change == RP_CHANGE_PAYLOAD)
		rp_phrase_add(list, "the contents of %s", frames.s);
	else
		rp_phrase_add(list, "%s from %s to %s in %s", fields[change],
			      value_text(change, changes->values[from]).s,
			      value_text(change, changes->values[!from]).s, frames.s);
}

static void print_changes(const struct rp_transit_flow *flow)
{
	struct rp_phrase list = { "" };

	for (enum rp_change change = 0; change < RP_CHANGES; change++)
		for (enum rp_point higher = 0; higher < RP_POINTS; higher++)
			add_change(&flow->changes[change][higher], change, flow->route->from,
				   &list);
	if (list.s[0])
		text_line(stdout, "  Changed", "%s", list.s);
}

static void print_flow(const struct rp_transit_flow *flow)
{
	struct rp_phrase port = { "" };

	if (flow->sport)
		port = rp_phrase(", source port %u", flow->sport);
	putchar('\n');
	text_line(stdout, "Connection", "%s > %s%s",
		  end_text(&flow->route->src, flow->source_qpn).s,
		  end_text(&flow->route->dst, flow->qpn).s, port.s);
	print_counts(flow);
	print_losses(flow);
	print_changes(flow);
}

void transit_print_text(const struct transit_view *view)
{
	print_capture(view, RP_POINT_A);
	print_capture(view, RP_POINT_B);
	print_overlap(view->transit);
	for (size_t i = 0; i < view->shown; i++)
		print_flow(view->flows.at[i]);
	if (view->shown < view->flows.count) {
		putchar('\n');
		text_line(stdout, "",
			  "This list leaves out %zu more. Use --top N or --verbose to see them.",
			  view->flows.count - view->shown);
	}
	text_report(stdout, view->report, true);
}
