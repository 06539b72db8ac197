/*
 * Pairs the NIC's timestamps of a probe and of its answer with the time that software took for that
 * probe, and checks the NIC's clock against the CPU's. The three may come in any order, or never.
 * It does no I/O and reads no clock.
 */
#pragma once

#include "base/histogram.h"
#include "port/nic_clock.h"

#define RP_NIC_MATCHER_SLOTS 4096 /* what comes so many probes late is ignored */

enum rp_clock_fault {
	RP_CLOCK_PLAUSIBLE,
	RP_CLOCK_STANDS_STILL,
	RP_CLOCK_TOO_FAST,
	RP_CLOCK_TOO_SLOW,
};

struct rp_nic_probe {
	uint64_t number;
	uint64_t from_ns, arrival_ns;
	uint64_t sent_ticks, answered_ticks;
	bool is_timed, has_sent, has_answer;
};

struct rp_nic_matcher {
	struct rp_nic_clock clock;
	struct rp_histogram *rtt, *host; /* the NIC's time, and the rest of the software time */
	enum rp_clock_fault fault;	 /* once there is one, the histograms are worthless */
	uint64_t timed, paired;
	uint64_t too_long; /* of those paired: the clock may have gone all the way round */

	/* Private. */
	struct rp_nic_probe reference; /* an early one, from which the clock's rate is checked */
	struct rp_nic_probe slots[RP_NIC_MATCHER_SLOTS];
};

/* Begins a run, whose probes count from 0. Clears both histograms. */
void rp_nic_matcher_init(struct rp_nic_matcher *matcher, struct rp_nic_clock clock,
			 struct rp_histogram *rtt, struct rp_histogram *host);

/* For each of these, only the first call for a probe counts. */
void rp_nic_matcher_sent(struct rp_nic_matcher *matcher, uint64_t number, uint64_t ticks);
void rp_nic_matcher_answered(struct rp_nic_matcher *matcher, uint64_t number, uint64_t ticks);
void rp_nic_matcher_timed(struct rp_nic_matcher *matcher, uint64_t number, uint64_t from_ns,
			  uint64_t arrival_ns);
