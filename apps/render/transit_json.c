#include "render/json.h"
#include "render/transit.h"

static json_t *json_capture(const struct transit_view *view, enum rp_point point)
{
	const struct rp_capture_summary *summary = view->summaries[point];

	return json_pack("{ss so sf so so so}", "point", rp_point_name(point), "frames",
			 json_count(summary->frames), "seconds",
			 rp_ratio(summary->last_ns - summary->first_ns, RP_SECOND), "roce_frames",
			 json_count(summary->kinds[RP_FRAME_ROCE].count), "missed",
			 json_count(view->transit->missed_by[point]), "outside_overlap",
			 json_count(view->transit->outside[point]));
}

static json_t *json_overlap(const struct rp_transit *transit)
{
	if (!transit->has_overlap)
		return json_null();
	return json_pack("{so sf sI}", "roce_frames", json_count(transit->matched), "seconds",
			 rp_ratio(transit->overlap_ns, RP_SECOND), "clock_offset_ns",
			 (json_int_t)transit->clock_offset_ns);
}

static json_t *json_value(enum rp_change change, uint16_t value)
{
	if (change == RP_CHANGE_PAYLOAD || (change == RP_CHANGE_VLAN && value == RP_NO_VLAN))
		return json_null();
	return json_count(value);
}

static json_t *json_changes(const struct rp_transit_flow *flow)
{
	static const char *const keys[RP_CHANGES] = {
		[RP_CHANGE_DSCP] = "dscp",	 [RP_CHANGE_ECN] = "ecn",
		[RP_CHANGE_CE] = "ce",		 [RP_CHANGE_VLAN] = "vlan",
		[RP_CHANGE_PCP] = "pcp",	 [RP_CHANGE_SPORT] = "sport",
		[RP_CHANGE_PAYLOAD] = "payload",
	};
	enum rp_point from = flow->route->from;
	json_t *object = json_object();

	for (enum rp_change change = 0; change < RP_CHANGES; change++) {
		const struct rp_changes *changes = &flow->changes[change][RP_POINT_A];

		if (flow->changes[change][RP_POINT_B].count > changes->count)
			changes = &flow->changes[change][RP_POINT_B];
		if (!changes->count)
			continue;
		json_object_set_new(object, keys[change],
				    json_pack("{so so so so}", "frames", json_count(changes->count),
					      "first_frame", json_count(changes->frames[from]),
					      "sent", json_value(change, changes->values[from]),
					      "arrived",
					      json_value(change, changes->values[!from])));
	}
	return object;
}

static json_t *json_losses(const struct rp_suspects *lost)
{
	json_t *dscps;

	if (!lost->count)
		return json_null();
	dscps = json_array();
	for (uint64_t left = lost->dscps; left; left &= left - 1)
		json_array_append_new(dscps, json_integer(__builtin_ctzll(left)));
	return json_pack("{so so so so so}", "first_frame", json_count(lost->first_frame),
			 "started_at", json_timestamp(lost->first_ns), "smallest_bytes",
			 json_count(lost->smallest_bytes), "largest_bytes",
			 json_count(lost->largest_bytes), "dscps", dscps);
}

static json_t *json_end(const struct rp_gid *gid, uint32_t qpn)
{
	return json_pack("{so so}", "gid", json_gid(gid), "qpn",
			 json_maybe((struct rp_maybe){ qpn != RP_QPN_UNKNOWN, qpn }));
}

static json_t *json_flow(const struct rp_transit_flow *flow)
{
	const struct rp_transit_route *route = flow->route;

	return json_pack("{so so so ss ss so so so so so so so so}", "source",
			 json_end(&route->src, flow->source_qpn), "destination",
			 json_end(&route->dst, flow->qpn), "sport",
			 json_maybe((struct rp_maybe){ flow->sport, flow->sport }), "from",
			 rp_point_name(route->from), "to", rp_point_name(!route->from), "sent",
			 json_count(rp_transit_sent(flow)), "arrived", json_count(flow->matched),
			 "lost", json_count(rp_transit_lost(flow)->count), "missed",
			 json_count(rp_transit_missing(flow)->acknowledged), "lost_or_missed",
			 json_count(rp_transit_lost_or_missed(flow)), "missed_at_first_point",
			 json_count(rp_transit_appeared(flow)), "lost_frames",
			 json_losses(rp_transit_lost(flow)), "changes", json_changes(flow));
}

void transit_print_json(const struct transit_view *view)
{
	json_t *document = json_document("analyze");
	json_t *flows = json_array();

	json_object_set_new(
		document, "captures",
		json_pack("[oo]", json_capture(view, RP_POINT_A), json_capture(view, RP_POINT_B)));
	json_object_set_new(document, "overlap", json_overlap(view->transit));
	for (size_t i = 0; i < view->shown; i++)
		json_array_append_new(flows, json_flow(view->flows.at[i]));
	json_object_set_new(document, "flows", flows);
	json_add_report(document, view->report, true);
	json_emit(document);
}
