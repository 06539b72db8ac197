/* The round trip of raw frames. */
#pragma once

#include "measure/plan.h"
#include "peer/raw_client.h"

/*
 * Waits up to @wait_ns for a server. One of perftest's can be found only by using up one of its
 * iterations; then @used is 1. False if nobody answered; then @used is the probes that were lost.
 */
bool rp_raw_lat_contact(struct rp_raw_client *client, uint32_t frame_bytes, uint64_t wait_ns,
			uint64_t *used);

/*
 * A lost probe is counted and the run goes on. Returns false if it gave up, after
 * RP_RAW_SILENCE_NS in which no probe came back.
 */
#define RP_RAW_SILENCE_NS (2 * RP_SECOND)
bool rp_measure_raw_lat(struct rp_raw_client *client, const struct rp_plan *plan,
			struct rp_histogram *rtt, struct rp_result *result);
