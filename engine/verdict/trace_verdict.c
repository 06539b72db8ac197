/* What a trace has covered: its notes, and its verdict where it has found no fault. */
#include "base/statistics.h"
#include "verdict/links.h"
#include "verdict/patterns.h"

#define LOSS_BOUND_MAX 0.01
#define STRAYS_MAX     2

static const char *way_text(enum rp_way way)
{
	return rp_direction_text(way == RP_THERE ? RP_FORWARD : RP_REVERSE);
}

static bool has_silent_router(const struct rp_path_map *map)
{
	RP_EACH(path, map->paths)
		for (unsigned int i = 0; path->end == RP_PATH_ARRIVES && i < path->hop_count; i++)
			if (rp_gid_is_zero(&path->hops[i].address))
				return true;
	return false;
}

static unsigned int first_shared_hop(const struct rp_path_map *map)
{
	for (unsigned int i = 0; i < RP_HOPS_MAX; i++)
		if (map->shared[i].addresses.count)
			return i + 1;
	return 0;
}

static bool has_routers(const struct rp_path_map *map)
{
	RP_EACH(path, map->paths)
		if (path->hop_count)
			return true;
	return false;
}

static void note_addresses(const struct rp_path_map *map, struct rp_report *report)
{
	if (map->sprayed_hop)
		rp_report_note(
			report, "sprayed",
			"From hop %u on, one flow does not keep its path. The routers spread "
			"single packets, or their routes changed during the trace.",
			map->sprayed_hop);
	else if (first_shared_hop(map))
		rp_report_note(report, "hop-addresses",
			       "Hop %u answers from several addresses, whichever way a frame came. "
			       "They may belong to one router, so they count as one hop. Another "
			       "router that does this counts as several.",
			       first_shared_hop(map));
	if (has_silent_router(map))
		rp_report_note(
			report, "silent-hops",
			"Some routers sent no ICMP error, which is no fault. A hop that is "
			"shown as * may stand for several routers, and so for several paths.");
}

static struct rp_phrase ways_text(bool there, bool back)
{
	if (there && back)
		return rp_phrase("%s", rp_direction_text(RP_BOTH));
	return rp_phrase("%s", way_text(there ? RP_THERE : RP_BACK));
}

static void note_confidence(const struct rp_trace_evidence *trace, struct rp_report *report)
{
	const struct rp_path_map *there = &trace->trace.maps[RP_THERE];
	const struct rp_path_map *back = &trace->trace.maps[RP_BACK];
	bool is_complete[RP_WAYS];

	for (enum rp_way way = 0; way < RP_WAYS; way++) {
		const struct rp_path_map *map = &trace->trace.maps[way];

		is_complete[way] = map->is_complete && has_routers(map) && !has_silent_router(map);
		if (map->doubtful_hop)
			rp_report_note(
				report, "paths-missing",
				"Paths %s may be missing from hop %u on, because the time or "
				"the source ports ran out.",
				way_text(way), map->doubtful_hop);
	}
	if (is_complete[RP_THERE] || is_complete[RP_BACK])
		rp_report_note(report, "confidence",
			       "With %g%% confidence, these are all paths %s, if the routers share "
			       "flows evenly.",
			       100 * trace->confidence,
			       ways_text(is_complete[RP_THERE], is_complete[RP_BACK]).s);
	if (there->limited_hop || back->limited_hop)
		rp_report_note(
			report, "icmp-limit",
			"Hop %u limits its ICMP errors, so each path was followed there with "
			"only a few flows. A second link into that hop could be missing.",
			there->limited_hop ? there->limited_hop : back->limited_hop);
}

/* Without answers from end to end, only missing ICMP errors show it. */
static void note_stopping_paths(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_traced_path *stopping = NULL;
	bool one_arrives = false;

	RP_EACH(path, ev->trace->trace.maps[RP_THERE].paths) {
		one_arrives |= path->end == RP_PATH_ARRIVES;
		if (path->end == RP_PATH_STOPS)
			stopping = path;
	}
	if (stopping && one_arrives && !ev->experiments.count)
		rp_report_note(
			report, "path-stops",
			"Some paths reach the peer, but that of UDP source port %u stops before "
			"it. A link of that path may be dead. To be sure, start 'rdmapkt serve' on "
			"the peer and repeat.",
			stopping->ports.at[0]);
}

static void note_untested(const struct rp_evidence *ev, struct rp_report *report)
{
	if (ev->trace->server_cannot_trace)
		rp_report_note(report, "no-way-back",
			       "The server did not answer our questions about its routers, so the "
			       "way back was not traced.");
	else if (!ev->experiments.count)
		rp_report_note(
			report, "untested",
			"The peer answers no RoCE, so loss and the way back were not tested.");
	else if (!ev->trace->trace.maps[RP_BACK].is_traced)
		rp_report_note(report, "untested",
			       "The way back was not traced, and only one path back was tested. A "
			       "small MTU shows on a path only if its router reports it. Start "
			       "'rdmapkt serve' on the peer to test both.");
	if (!ev->trace->trace.maps[RP_BACK].is_traced && !ev->trace->has_classes[RP_THERE])
		rp_report_note(report, "untested-class",
			       "Rewrites of DSCP and ECN were not tested. That needs CAP_NET_RAW "
			       "here, or 'rdmapkt serve' on the peer.");
}

void rp_add_trace_notes(const struct rp_evidence *ev, struct rp_report *report)
{
	const struct rp_path_map *map;

	if (!rp_is_trace_command(ev) || !ev->trace->trace.maps[RP_THERE].is_traced)
		return;
	if (!ev->trace->is_of_one_flow && !ev->interrupted)
		note_confidence(ev->trace, report);
	RP_FOR_EACH(map, ev->trace->trace.maps)
		note_addresses(map, report);
	note_stopping_paths(ev, report);
	note_untested(ev, report);
}

static struct rp_tries probes_of_flow(const struct rp_trace *trace)
{
	struct rp_tries most_lost = { 0 };
	const struct rp_path_map *map;

	RP_FOR_EACH(map, trace->maps)
		RP_EACH(path, map->paths)
			if (!most_lost.asked ||
			    rp_tries_lost(path->probes) > rp_tries_lost(most_lost))
				most_lost = path->probes;
	return most_lost;
}

static struct rp_bounds bounds_of(const struct rp_evidence *ev)
{
	struct rp_bounds bounds = rp_total_bounds(ev);
	struct rp_tries flow = probes_of_flow(&ev->trace->trace);

	if (!ev->trace->is_of_one_flow)
		return bounds;
	bounds.probes = flow.asked;
	bounds.lost = rp_tries_lost(flow);
	bounds.loss_ruled_out = rp_loss_upper_bound(bounds.lost, bounds.probes);
	return bounds;
}

/* Why a run without a finding is not ok; or NULL. */
static const char *doubt_of(const struct rp_evidence *ev, const struct rp_bounds *bounds)
{
	if (ev->interrupted || !ev->complete)
		return "The trace was stopped before its end.";
	if (!ev->experiments.of->is_complete || ev->experiments.outages.lost_in_stalls)
		return "The peer stopped answering probes, although the path may still work.";
	if (ev->qp1.strays > STRAYS_MAX)
		return "Other programs drew REJs during the trace. Those could hide loss, because "
		       "an RDMA device only counts them.";
	if (ev->trace->is_of_one_flow && bounds->lost >= RP_LOSS_THRESHOLD)
		return "That flow lost probes, but too few to tell why.";
	if (rp_total_bounds(ev).loss_ruled_out > LOSS_BOUND_MAX || !bounds->probes)
		return "Too few probes could be sent in time to rule out a loss of 1%.";
	return NULL;
}

static struct rp_phrase paths_text(const struct rp_path_map *map)
{
	struct rp_phrase count = rp_phrase_count(map->paths.count, "path");

	if (map->is_complete && !map->sprayed_hop && !has_silent_router(map))
		return count;
	return rp_phrase("at least %s", count.s);
}

static struct rp_phrase ok_summary(const struct rp_evidence *ev)
{
	const struct rp_path_map *maps = ev->trace->trace.maps;
	struct rp_addr_text peer = rp_gid_text(&ev->path.dgid);
	struct rp_phrase there = paths_text(&maps[RP_THERE]);

	if (ev->trace->is_of_one_flow)
		return rp_phrase("RoCEv2 passes to %s from UDP source port %u.", peer.s,
				 ev->asked_sport);
	if (!has_routers(&maps[RP_THERE]))
		return rp_phrase("RoCEv2 passes to %s. There are no hops, because no router lies "
				 "between the two hosts.",
				 peer.s);
	if (!maps[RP_BACK].is_traced)
		return rp_phrase("RoCEv2 passes on %s to %s.", there.s, peer.s);
	return rp_phrase("RoCEv2 passes on %s to %s, and on %s back.", there.s, peer.s,
			 paths_text(&maps[RP_BACK]).s);
}

static void declare_ok(const struct rp_evidence *ev, const struct rp_bounds *bounds,
		       struct rp_report *report)
{
	struct rp_finding *ok =
		rp_report_add_finding(report, RP_CAUSE_OK, RP_PROVEN, "%s", ok_summary(ev).s);
	bool has_server = rp_experiment_by(&ev->experiments, RP_BY_SERVE);

	rp_finding_cite(
		ok,
		"%u of %u probes were answered. With 95%% confidence, the loss is below %.2g%%.",
		bounds->probes - bounds->lost, bounds->probes, 100 * bounds->loss_ruled_out);
	if (!ev->trace->is_of_one_flow) {
		ok->bounds = *bounds;
		rp_finding_cite(
			ok,
			"That holds for all %u UDP source ports together. One path may lose more.",
			bounds->source_ports);
	}
	if (has_server)
		rp_finding_cite(
			ok, "Frames of %u bytes pass both ways, and the probes left with DSCP %u.",
			bounds->largest_frame_bytes, ev->path.dscp);
	else
		rp_finding_cite(ok, "The probes were small CM requests with DSCP %u.",
				ev->path.dscp);
	if (has_server)
		rp_finding_advise(
			ok,
			"No QP was tested. If an application still fails, run 'rdmapkt diag %s'.",
			rp_gid_text(&ev->path.dgid).s);
	else
		rp_finding_advise(ok, "To test full-size frames and the way back, start 'rdmapkt "
				      "serve' on the peer and repeat.");
}

void rp_declare_trace_verdict(const struct rp_evidence *ev, struct rp_report *report)
{
	struct rp_bounds bounds = bounds_of(ev);
	const char *doubt = doubt_of(ev, &bounds);
	struct rp_finding *verdict;

	if (!doubt && !report->is_incomplete) {
		declare_ok(ev, &bounds, report);
		return;
	}
	verdict = rp_report_add_finding(report, RP_CAUSE_UNDETERMINED, RP_LIKELY, "%s",
					doubt ? doubt : "Memory ran out.");
	rp_finding_cite(verdict, "The steps that ran found no fault.");
	if (rp_experiment_by(&ev->experiments, RP_BY_SERVE))
		rp_finding_advise(verdict,
				  "Check that the server is still running, and repeat the trace.");
	else
		rp_finding_advise(verdict, "Repeat the trace, with 'rdmapkt serve' on the peer.");
}
