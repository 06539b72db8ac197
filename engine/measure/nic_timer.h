/*
 * Times the probes of lat by the NIC's clock. A loop tells it of each round trip that it has timed,
 * and lets it work only while no probe is on its way.
 */
#pragma once

#include "measure/nic_matcher.h"
#include "measure/probe_frames.h"
#include "measure/result.h"
#include "port/timestamps.h"

#define RP_NIC_TIMER_FRAMES 1024

struct rp_nic_timer {
	struct rp_timestamps timestamps;
	bool even_if_busy;
	struct rp_histogram *rtt, *host; /* for the next run */

	/* Of all runs. After a fault it times no more. */
	enum rp_clock_fault fault;
	uint64_t resent; /* messages that it left out for that reason */
	uint64_t too_long;

	/* Private. */
	struct rp_probe_frames frames;
	bool is_running;
	struct rp_maybe unanswered;	    /* the latest probe that left, until perftest answers */
	uint64_t foreign, foreign_since_ns; /* frames that are not ours */
	unsigned int seen_count;
	struct rp_seen_frame {
		uint64_t ticks;
		uint32_t sequence;
		enum rp_frame_role role;
	} seen[RP_NIC_TIMER_FRAMES];
	struct rp_nic_matcher matcher;
};

/* Begins a run. Returns @timer, or NULL if that is NULL or cannot time the run. */
struct rp_nic_timer *rp_nic_timer_begin(struct rp_nic_timer *timer, struct rp_probe_frames frames);

void rp_nic_timer_add(struct rp_nic_timer *timer, uint64_t probe, uint64_t from_ns,
		      uint64_t arrival_ns);

/*
 * Goes through the timestamps that have come, after @begun probes. It leaves some for later rather
 * than delay a probe whose round trip counts from @due_ns, which may be RP_NEVER.
 */
void rp_nic_timer_collect(struct rp_nic_timer *timer, uint64_t begun, uint64_t due_ns);

/* Waits a moment for the last timestamps. The result has no samples if the clock is wrong. */
struct rp_nic_times rp_nic_timer_end(struct rp_nic_timer *timer, uint64_t begun);
