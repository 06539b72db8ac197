/* Frames in, a trace out. Its memory grows with the connections, up to a limit, and not with time.
 */
#pragma once

#include "capture/frame.h"

#define RP_CONNECTIONS_MAX 250000

struct rp_tracker;

/* NULL without memory. @seed should be random; no result depends on it. */
struct rp_tracker *rp_tracker_create(uint64_t max_connections, uint64_t seed);
void rp_tracker_free(struct rp_tracker *tracker);

/* Also fills in the frame's marks, flow and position. */
void rp_tracker_take(struct rp_tracker *tracker, struct rp_frame *frame);

/* Speeds up the next few thousand frames, if another core has taken the last ones. */
void rp_tracker_warm(const struct rp_tracker *tracker);

/* Takes no more frames. The trace lasts as long as the tracker. */
struct rp_capture_summary *rp_tracker_finish(struct rp_tracker *tracker);
