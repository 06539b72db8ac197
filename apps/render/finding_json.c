/* A finding as JSON. Beside the common keys, it has those that its cause fills in. */
#include <time.h>

#include "render/json.h"

json_t *json_timestamp(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / RP_SECOND);
	char text[sizeof("2000-01-01T00:00:00")] = "";
	struct tm utc;

	if (gmtime_r(&seconds, &utc))
		strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &utc);
	return json_sprintf("%s.%03uZ", text, (unsigned int)(unix_ns % RP_SECOND / RP_MS));
}

static void add_ports(json_t *object, const char *key, const struct rp_port_list *ports)
{
	json_t *array;

	if (!ports->count)
		return;
	array = json_array();
	for (unsigned int i = 0; i < ports->count; i++)
		json_array_append_new(array, json_count(ports->at[i]));
	json_object_set_new(object, key, array);
}

static void add_frames(json_t *object, const struct rp_finding *finding)
{
	json_t *array;

	if (!finding->frame_count)
		return;
	array = json_array();
	for (unsigned int i = 0; i < finding->frame_count; i++)
		json_array_append_new(array, json_count(finding->frames[i]));
	json_object_set_new(object, "frames", array);
}

static json_t *json_period(const struct rp_period *period)
{
	return json_pack("{so sf sb}", "started_at", json_timestamp(period->start_unix_ns),
			 "seconds", rp_ratio(period->ns, RP_SECOND), "ended", !period->is_open);
}

static json_t *json_rewrite(const struct rp_rewrite *rewrite)
{
	return json_pack("{si si si si}", "sent_dscp", rewrite->sent_dscp, "sent_ecn",
			 rewrite->sent_ecn, "arrived_dscp", rewrite->arrived_dscp, "arrived_ecn",
			 rewrite->arrived_ecn);
}

static json_t *json_bounds(const struct rp_bounds *bounds)
{
	json_t *directions = json_array();
	json_t *object = json_pack(
		"{so so so so so so so so so so so}", "source_ports",
		json_count(bounds->source_ports), "return_ports", json_count(bounds->return_ports),
		"directions", directions, "smallest_frame_bytes",
		json_count(bounds->smallest_frame_bytes), "largest_frame_bytes",
		json_count(bounds->largest_frame_bytes), "largest_return_frame_bytes",
		json_count(bounds->largest_return_frame_bytes), "probes",
		json_count(bounds->probes), "full_size_probes",
		json_count(bounds->full_size_probes), "probes_per_second",
		json_count(bounds->probes_per_second), "bursts", json_count(bounds->bursts),
		"burst_frames", json_count(bounds->burst_frames));

	if (bounds->source_ports > 1)
		json_array_append_new(directions, json_string(rp_direction_name(RP_FORWARD)));
	if (bounds->return_ports > 1)
		json_array_append_new(directions, json_string(rp_direction_name(RP_REVERSE)));
	json_object_set_new(object, "full_size_source_ports",
			    json_count(bounds->full_size_source_ports));
	json_object_set_new(object, "burst_gbps", json_real(bounds->burst_gbps));
	json_object_set_new(object, "loss_ruled_out", json_real(bounds->loss_ruled_out));
	json_object_set_new(object, "full_size_loss_ruled_out",
			    json_real(bounds->full_size_loss_ruled_out));
	json_object_set_new(object, "confidence", json_real(0.95));
	return object;
}

json_t *json_link(const struct rp_link *link)
{
	enum rp_direction direction = link->way == RP_THERE ? RP_FORWARD : RP_REVERSE;
	enum rp_confidence confidence = link->is_proven ? RP_PROVEN : RP_LIKELY;

	return json_pack("{so so ss so so ss}", "from", json_gid(&link->from), "to",
			 json_gid(&link->to), "direction", rp_direction_name(direction), "from_hop",
			 json_count(link->from_hop), "to_hop", json_count(link->to_hop),
			 "confidence", rp_confidence_name(confidence));
}

static void add_keys_of_cause(json_t *object, const struct rp_finding *finding)
{
	if (finding->cnps.set || finding->cause == RP_CAUSE_ECN)
		json_object_set_new(object, "cnps", json_maybe(finding->cnps));
	if (finding->roce_mtu.set) {
		json_object_set_new(object, "largest_frame_bytes",
				    json_count(finding->largest_frame_bytes));
		json_object_set_new(object, "roce_mtu", json_maybe(finding->roce_mtu));
	}
	if (finding->cause == RP_CAUSE_LOSS || finding->cause == RP_CAUSE_BAD_PATH)
		json_object_set_new(object, "depends_on_size",
				    json_boolean(finding->depends_on_size));
	if (finding->period.start_unix_ns)
		json_object_update_new(object, json_period(&finding->period));
	if (!rp_mac_is_zero(&finding->macs[0]) || !rp_mac_is_zero(&finding->macs[1]))
		json_object_set_new(object, "macs",
				    json_pack("[ss]", rp_mac_text(&finding->macs[0]).s,
					      rp_mac_text(&finding->macs[1]).s));
	if (finding->cause == RP_CAUSE_REMARKED)
		json_object_update_new(object, json_rewrite(&finding->rewrite));
	if (finding->bounds.probes)
		json_object_set_new(object, "bounds", json_bounds(&finding->bounds));
}

json_t *json_finding(const struct rp_finding *finding)
{
	json_t *evidence = json_array();
	json_t *object = json_pack(
		"{ss ss? ss so ss so ss so so}", "layer", rp_cause_layer(finding->cause), "cause",
		rp_cause_name(finding->cause), "confidence",
		rp_confidence_name(finding->confidence), "peer", json_gid(&finding->peer),
		"summary", finding->summary, "evidence", evidence, "next_step", finding->next_step,
		"sent", json_maybe(finding->sent), "lost", json_maybe(finding->lost));

	for (unsigned int i = 0; i < finding->evidence_count; i++)
		json_array_append_new(evidence, json_string(finding->evidence[i]));
	if (finding->direction)
		json_object_set_new(object, "direction",
				    json_string(rp_direction_name(finding->direction)));
	if (finding->ports.count)
		add_ports(object, "source_ports", &finding->ports);
	else
		add_ports(object, "source_ports", &finding->return_ports);
	add_ports(object, "return_ports", &finding->return_ports);
	if (finding->link.is_known)
		json_object_set_new(object, "link", json_link(&finding->link));
	if (finding->return_link.is_known)
		json_object_set_new(object, "return_link", json_link(&finding->return_link));
	add_frames(object, finding);
	add_keys_of_cause(object, finding);
	return object;
}
