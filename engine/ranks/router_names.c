#include "ranks/router_names.h"

#include <stdlib.h>

#include "agent/peer_set.h"
#include "host/hop_names.h"

#define BATCH_MAX     256
#define ADDRESSES_MAX 65536 /* beyond those of the file */
#define RETRY_NS      (3600 * RP_SECOND)

struct rp_router_names {
	struct rp_cluster *cluster;
	bool uses_dns;
	size_t most_addresses;
	struct rp_peer_set settled;   /* the addresses that have a name, or were asked for lately */
	struct rp_name_finder *batch; /* NULL unless questions are open */
	uint64_t retry_ns;
};

struct rp_router_names *rp_router_names_open(struct rp_cluster *cluster, const char *file,
					     bool uses_dns, struct rp_error *err)
{
	struct rp_router_names *names;

	if (file && rp_hop_names_read(&cluster->names, file, err))
		return NULL;
	names = calloc(1, sizeof(*names));
	if (!names) {
		rp_error_set(err, "There is no memory for the names of routers. Free some.");
		return NULL;
	}
	names->cluster = cluster;
	names->uses_dns = uses_dns;
	names->most_addresses = cluster->names.list.count + ADDRESSES_MAX;
	return names;
}

/* DNS may have been out of order when they were asked for. */
static void forget_nameless(struct rp_router_names *names)
{
	rp_peer_set_free(&names->settled);
	RP_EACH(hop, names->cluster->names.list)
		rp_peer_set_add(&names->settled, &hop->address);
	rp_peer_set_finish(&names->settled);
}

static size_t find_new_addresses(const struct rp_router_names *names,
				 struct rp_gid found[BATCH_MAX])
{
	size_t room =
		rp_min(rp_excess(names->most_addresses, names->settled.peers.count), BATCH_MAX);
	size_t count = 0;

	RP_EACH(router, names->cluster->routers)
		RP_EACH(address, router->addresses)
			if (count < room && !rp_peer_set_has(&names->settled, address))
				found[count++] = *address;
	return count;
}

static void ask(struct rp_router_names *names)
{
	struct rp_gid addresses[BATCH_MAX];
	size_t count = find_new_addresses(names, addresses);
	struct rp_error unused;

	if (!count || rp_name_finder_open(&names->batch, NULL, true, &unused))
		return;
	for (size_t i = 0; i < count; i++)
		if (rp_peer_set_add(&names->settled, &addresses[i]))
			rp_name_finder_ask(names->batch, &addresses[i]);
	rp_peer_set_finish(&names->settled);
}

static void take_answers(struct rp_router_names *names)
{
	bool is_complete = !rp_name_finder_is_resolving(names->batch);

	rp_name_finder_collect(names->batch, 0, &names->cluster->names);
	if (!is_complete)
		return;
	rp_name_finder_close(names->batch);
	names->batch = NULL;
}

void rp_router_names_update(struct rp_router_names *names, uint64_t now_ns)
{
	if (names->batch)
		take_answers(names);
	if (names->batch || !names->uses_dns)
		return;
	if (now_ns >= names->retry_ns) {
		forget_nameless(names);
		names->retry_ns = now_ns + RETRY_NS;
	}
	ask(names);
}

void rp_router_names_close(struct rp_router_names *names)
{
	if (!names)
		return;
	rp_name_finder_close(names->batch);
	rp_peer_set_free(&names->settled);
	free(names);
}
