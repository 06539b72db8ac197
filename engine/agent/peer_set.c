#include "agent/peer_set.h"

#include <stdlib.h>

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct rp_gid));
}

bool rp_peer_set_add(struct rp_peer_set *set, const struct rp_gid *peer)
{
	struct rp_gid *added = rp_list_add(&set->peers);

	if (added)
		*added = *peer;
	return added;
}

size_t rp_peer_set_finish(struct rp_peer_set *set)
{
	size_t count = 0;

	if (!set->peers.count)
		return 0;
	qsort(set->peers.at, set->peers.count, sizeof(struct rp_gid), compare);
	RP_EACH(peer, set->peers)
		if (!count || !rp_gid_equal(peer, &set->peers.at[count - 1]))
			set->peers.at[count++] = *peer;
	set->peers.count = count;
	return count;
}

bool rp_peer_set_has(const struct rp_peer_set *set, const struct rp_gid *peer)
{
	if (!set->peers.count)
		return false;
	return bsearch(peer, set->peers.at, set->peers.count, sizeof(*peer), compare);
}

size_t rp_peer_set_number(const struct rp_peer_set *set, const struct rp_gid *peer)
{
	const struct rp_gid *found =
		bsearch(peer, set->peers.at, set->peers.count, sizeof(*peer), compare);

	return (size_t)(found - set->peers.at);
}

void rp_peer_set_free(struct rp_peer_set *set)
{
	rp_list_free(&set->peers.any);
}
