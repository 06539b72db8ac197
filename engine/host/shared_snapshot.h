/* The snapshot that a server hands out. A thread takes it anew when a client asks after a pause. */
#pragma once

#include "wire/path_probe.h"

/* Only one thread may ask it for pieces. */
struct rp_shared_snapshot;

/* NULL without memory. */
struct rp_shared_snapshot *rp_shared_snapshot_open(void);
void rp_shared_snapshot_close(struct rp_shared_snapshot *shared);

/* It never waits. @shared is NULL if the server may not hand out a snapshot. */
struct rp_snapshot_piece rp_shared_snapshot_piece(struct rp_shared_snapshot *shared, uint32_t index,
						  uint64_t now_ns);
