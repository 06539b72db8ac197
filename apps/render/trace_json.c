/* The paths of a trace as JSON. Nothing is folded or merged here. */
#include "render/json.h"
#include "render/trace.h"
#include "render/trace_routes.h"

static const char *const end_names[] = {
	[RP_PATH_ARRIVES] = "arrives",
	[RP_PATH_STOPS] = "stops",
	[RP_PATH_LOOPS] = "loops",
	[RP_PATH_UNFINISHED] = "unfinished",
};

static json_t *json_round_trip(uint64_t rtt_ns)
{
	if (!rtt_ns)
		return json_null();
	return json_count(rtt_ns);
}

static json_t *json_hop(const struct rp_hop *hop, const struct rp_hop_names *names)
{
	return json_pack("{so ss? so}", "address", json_gid(&hop->address), "name",
			 rp_hop_name(names, &hop->address), "rtt_ns", json_round_trip(hop->rtt_ns));
}

static void add_shared(json_t *object, const struct rp_path_map *map, unsigned int hop)
{
	const struct rp_address_set *set = &map->shared[hop - 1];
	json_t *addresses;

	if (!set->addresses.count)
		return;
	addresses = json_array();
	RP_EACH(address, set->addresses)
		json_array_append_new(addresses, json_gid(address));
	json_object_set_new(object, "addresses", addresses);
	json_object_set_new(object, "sprayed", json_boolean(hop_is_sprayed(map, hop)));
}

static json_t *json_path(const struct rp_trace *trace, enum rp_way way,
			 const struct rp_traced_path *path)
{
	json_t *ports = json_array();
	json_t *hops = json_array();

	for (unsigned int i = 0; i < path->ports.count; i++)
		json_array_append_new(ports, json_count(path->ports.at[i]));
	for (unsigned int i = 0; i < path->hop_count; i++) {
		json_t *hop = json_hop(&path->hops[i], &trace->names);

		add_shared(hop, &trace->maps[way], i + 1);
		json_array_append_new(hops, hop);
	}
	return json_pack("{ss so so so so ss so}", "direction", way_name(way), "source_ports",
			 ports, "sent", json_count(path->probes.asked), "lost",
			 json_count(rp_tries_lost(path->probes)), "rtt_ns",
			 json_round_trip(path->rtt_ns), "end", end_names[path->end], "hops", hops);
}

void trace_add_json(json_t *document, const struct rp_trace *trace)
{
	json_t *paths = json_array();

	for (enum rp_way way = RP_THERE; way < RP_WAYS; way++) {
		if (!trace->maps[way].is_traced)
			continue;
		RP_EACH(path, trace->maps[way].paths)
			json_array_append_new(paths, json_path(trace, way, path));
	}
	json_object_set_new(document, "paths", paths);
}
