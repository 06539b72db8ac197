/* What surrounds the runs of rp_loop_raw_lat(). */
#pragma once

#include "measure/lane.h"

/* A lost probe is counted and the run goes on, until none has come back for this long. */
#define RP_RAW_SILENCE_NS (2 * RP_SECOND)

/*
 * Waits up to @wait_ns for a server. One of perftest's can be found only by using up one of its
 * exchanges; then @probes is 1. False if nobody answered; then @probes is how many were lost.
 */
bool rp_raw_lat_contact(struct rp_raw_client *client, const struct rp_plan *plan, uint64_t wait_ns,
			uint64_t *probes);

/* perftest's server waits for ever for a request that was lost, so makes up for up to @lost. */
void rp_raw_lat_top_up(struct rp_raw_client *client, uint64_t lost);
