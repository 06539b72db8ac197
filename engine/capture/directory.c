#include "capture/directory.h"

#include <stdlib.h>

#include "capture/pairing.h"
#include "capture/warm.h"
#include "wire/bytes.h"

#define MIXER	       UINT64_C(0x9e3779b97f4a7c15)
#define WARM_FLOWS_MAX 256

struct rp_host_pair {
	struct rp_hosts ways[2];
	struct rp_host_pair *same_hash, *next;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * MIXER;
	return hash ^ hash >> 32;
}

uint64_t rp_directory_hash_gid(uint64_t seed, const struct rp_gid *gid)
{
	return mix(mix(seed, rp_load_be(gid->bytes, 8)), rp_load_be(gid->bytes + 8, 8));
}

/* A connection is two flows. */
static bool has_room(const struct rp_directory *directory, uint64_t count)
{
	return count < 2 * directory->summary->max_connections;
}

static bool has_ends(const struct rp_hosts *hosts, const struct rp_gid *src,
		     const struct rp_gid *dst)
{
	return rp_gid_equal(&hosts->src, src) && rp_gid_equal(&hosts->dst, dst);
}

static void init_pair(struct rp_host_pair *pair, const struct rp_gid *src, const struct rp_gid *dst,
		      uint32_t ordinal)
{
	struct rp_hosts *forward = &pair->ways[0], *back = &pair->ways[1];

	*forward = (struct rp_hosts){ .src = *src, .dst = *dst, .ordinal = ordinal, .back = back };
	*back = (struct rp_hosts){
		.src = *dst, .dst = *src, .ordinal = ordinal + 1, .back = forward
	};
	/* Two QPs of one host have the same addresses in both directions. */
	if (rp_gid_equal(src, dst)) {
		forward->back = forward;
		back->back = back;
	}
}

static struct rp_hosts *look_up_hosts(struct rp_directory *directory, const struct rp_gid *src,
				      const struct rp_gid *dst, bool create)
{
	uint64_t hash = rp_directory_hash_gid(directory->seed, src) +
			rp_directory_hash_gid(directory->seed, dst);
	struct rp_host_pair **head = &directory->pairs[hash % RP_DIRECTORY_BUCKETS], *pair;

	for (pair = *head; pair; pair = pair->same_hash)
		for (int way = 0; way < 2; way++)
			if (has_ends(&pair->ways[way], src, dst))
				return &pair->ways[way];
	if (!create || !has_room(directory, rp_max(directory->pair_count, directory->flow_count)))
		return NULL;
	pair = calloc(1, sizeof(*pair));
	if (!pair)
		return NULL;
	init_pair(pair, src, dst, (uint32_t)(2 * directory->pair_count));
	pair->same_hash = *head;
	pair->next = directory->all_pairs;
	directory->all_pairs = pair;
	*head = pair;
	directory->pair_count++;
	return pair->ways;
}

/* Frames come in bursts, so most need no hash. */
struct rp_hosts *rp_directory_hosts(struct rp_directory *directory, const struct rp_gid *src,
				    const struct rp_gid *dst, bool create)
{
	struct rp_hosts *latest = directory->latest_hosts;

	if (latest && has_ends(latest, src, dst))
		return latest;
	if (latest && has_ends(latest, dst, src))
		return latest->back;
	directory->latest_hosts = look_up_hosts(directory, src, dst, create);
	return directory->latest_hosts;
}

struct rp_flow_state *rp_directory_add_unlisted(struct rp_directory *directory,
						struct rp_hosts *hosts)
{
	struct rp_flow_state *s = rp_flow_pool_take(&directory->pool);

	if (!s)
		return NULL;
	s->flow.hosts = hosts;
	s->flow.next_of_hosts = hosts->flows;
	hosts->flows = &s->flow;
	s->flow.qpn = RP_QPN_UNKNOWN;
	if (directory->last)
		directory->last->next = &s->flow;
	else
		directory->summary->flows = &s->flow;
	directory->last = &s->flow;
	return s;
}

/* The link that leads to that flow, or the one at the end of its chain. */
static struct rp_flow_state **find(struct rp_directory *directory, const struct rp_hosts *hosts,
				   uint32_t qpn)
{
	uint64_t hash = mix(directory->seed, (uint64_t)hosts->ordinal << 24 | qpn);
	struct rp_flow_state **link = &directory->flows[hash % RP_DIRECTORY_BUCKETS];

	while (*link && ((*link)->flow.hosts != hosts || (*link)->key != qpn))
		link = &(*link)->same_hash;
	return link;
}

static struct rp_flow_state *look_up_flow(struct rp_directory *directory, struct rp_hosts *hosts,
					  uint32_t qpn, bool create)
{
	struct rp_flow_state **link = find(directory, hosts, qpn);

	if (*link || !create || !has_room(directory, directory->flow_count))
		return *link;
	*link = rp_directory_add_unlisted(directory, hosts);
	if (*link) {
		(*link)->key = qpn;
		(*link)->flow.qpn = qpn & ~RP_DATAGRAM_PROBES;
		(*link)->ordinal = (uint32_t)directory->flow_count;
		directory->flow_count++;
	}
	return *link;
}

struct rp_flow_state *rp_directory_flow(struct rp_directory *directory, struct rp_hosts *hosts,
					uint32_t qpn, bool create)
{
	struct rp_flow_state *s = rp_flow_state_of(hosts->memory.latest);

	if (s && s->key == qpn)
		return s;
	s = look_up_flow(directory, hosts, qpn, create);
	if (s)
		hosts->memory.latest = &s->flow;
	return s;
}

void rp_directory_retire(struct rp_directory *directory, struct rp_flow_state *s)
{
	struct rp_flow_state *both[] = { s, rp_flow_state_of(s->flow.partner) };

	rp_pairing_withdraw(s);
	for (size_t i = 0; i < RP_COUNT(both) && both[i]; i++) {
		struct rp_flow_state **link = find(directory, both[i]->flow.hosts, both[i]->key);

		if (*link == both[i])
			*link = both[i]->same_hash;
		both[i]->flow.hosts->memory.latest = NULL;
	}
}

void rp_directory_warm(const struct rp_directory *directory)
{
	if (directory->flow_count > WARM_FLOWS_MAX)
		return;
	RP_EACH_FLOW(flow, directory->summary) {
		rp_warm(flow, sizeof(struct rp_flow_state));
		rp_warm(flow->hosts, sizeof(*flow->hosts));
	}
}

void rp_directory_free(struct rp_directory *directory)
{
	rp_flow_pool_free(&directory->pool);
	for (struct rp_host_pair *pair = directory->all_pairs, *next; pair; pair = next) {
		next = pair->next;
		free(pair);
	}
}
