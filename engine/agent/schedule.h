/* The order in which a NIC sends: probe n of every trial, at random, before probe n + 1 of any. */
#pragma once

#include "agent/endpoint.h"

struct rp_scheduled_probe {
	uint16_t trial; /* its place in the order */
	uint8_t number;
};

struct rp_schedule {
	const struct rp_order *order;
	RP_LIST(uint16_t) trials; /* those that have a probe with this number */
	size_t next;
	uint8_t number;
	uint64_t random;
};

/* True if an RDMA device takes the answers to that trial, so that they can only be counted. */
bool rp_trial_is_counted(const struct rp_endpoint *end, const struct rp_trial *trial);

/* The shortest of several times is less than a typical one, so a short trial has only one. */
bool rp_trial_times_probe(const struct rp_trial *trial, uint8_t number);

/* Takes those trials of @end that are counted, or else the others. False without memory. */
bool rp_schedule_init(struct rp_schedule *schedule, struct rp_endpoint *end,
		      const struct rp_order *order, bool are_counted);
void rp_schedule_free(struct rp_schedule *schedule);

static inline bool rp_schedule_is_done(const struct rp_schedule *schedule)
{
	return !schedule->trials.count;
}

/* It must not be done. */
struct rp_scheduled_probe rp_schedule_take(struct rp_schedule *schedule);

/* Records what became of a probe, from what its sending has returned. True if it has left. */
bool rp_trial_record_send(struct rp_trial_result *result, uint8_t number, int failure);
void rp_trial_record_rtt(struct rp_trial_result *result, uint64_t rtt_ns);
