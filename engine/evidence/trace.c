#include "evidence/trace.h"

const char *rp_hop_name(const struct rp_hop_names *names, const struct rp_gid *address)
{
	RP_EACH(entry, names->list)
		if (rp_gid_equal(&entry->address, address))
			return entry->name;
	return NULL;
}

struct rp_phrase rp_hop_text(const struct rp_hop_names *names, const struct rp_gid *address)
{
	const char *name = rp_hop_name(names, address);

	if (!name)
		return rp_phrase("%s", rp_gid_text(address).s);
	return rp_phrase("%s (%s)", name, rp_gid_text(address).s);
}

void rp_trace_free(struct rp_trace *trace)
{
	struct rp_path_map *map;

	RP_FOR_EACH(map, trace->maps) {
		rp_list_free(&map->paths.any);
		for (unsigned int hop = 0; hop < RP_HOPS_MAX; hop++)
			rp_list_free(&map->shared[hop].addresses.any);
	}
	rp_list_free(&trace->names.list.any);
}
