#include "host/shared_snapshot.h"

#include <stdlib.h>

#include "base/background.h"
#include "base/time.h"
#include "host/snapshot.h"
#include "host/snapshot_pieces.h"

/* No client that is still fetching pauses for so long, so none gets pieces of two snapshots. */
#define PAUSE_NS   (6 * RP_SECOND)
#define CLOSING_NS (5 * RP_SECOND)

struct rp_shared_snapshot {
	uint64_t stale_at_ns;
	struct rp_background taking;
	struct rp_snapshot_pieces pieces; /* that thread's while it runs; empty after a failure */
};

struct rp_shared_snapshot *rp_shared_snapshot_open(void)
{
	return calloc(1, sizeof(struct rp_shared_snapshot));
}

void rp_shared_snapshot_close(struct rp_shared_snapshot *shared)
{
	if (shared && rp_background_finish(&shared->taking, CLOSING_NS))
		free(shared);
}

static void take_snapshot(void *pieces)
{
	struct rp_host host = { 0 };
	struct rp_error unused;

	if (!rp_snapshot_take(&host, &unused))
		rp_snapshot_pack(&host, pieces);
	rp_host_free(&host);
}

struct rp_snapshot_piece rp_shared_snapshot_piece(struct rp_shared_snapshot *shared, uint32_t index,
						  uint64_t now_ns)
{
	struct rp_snapshot_piece piece = { .state = RP_SNAPSHOT_READY };

	if (!shared)
		return (struct rp_snapshot_piece){ .state = RP_SNAPSHOT_NOT_SHARED };
	if (now_ns >= shared->stale_at_ns && rp_background_finish(&shared->taking, 0)) {
		shared->pieces.total_bytes = 0;
		rp_background_start(&shared->taking, "rdmapkt-share", take_snapshot,
				    &shared->pieces);
	}
	shared->stale_at_ns = now_ns + PAUSE_NS;
	if (!rp_background_finish(&shared->taking, 0))
		return (struct rp_snapshot_piece){ .state = RP_SNAPSHOT_BEING_TAKEN };
	if (!shared->pieces.total_bytes)
		return (struct rp_snapshot_piece){ .state = RP_SNAPSHOT_FAILED };
	piece.total_bytes = shared->pieces.total_bytes;
	if (index < rp_snapshot_piece_count(&shared->pieces))
		memcpy(piece.bytes, shared->pieces.bytes[index], sizeof(piece.bytes));
	return piece;
}
