/*
 * The lost CM requests whose REJs may yet come. An RDMA device's count does not say which request
 * a late REJ answers, so all that it may answer are struck out of the results, as if never tried.
 */
#pragma once

#include "agent/schedule.h"

#define RP_LOSSES_KEPT 64

struct rp_lost_request {
	struct rp_scheduled_probe probe;
	uint64_t sent_ns; /* 0 if there is none */
};

struct rp_lost_requests {
	struct rp_lost_request ring[RP_LOSSES_KEPT];
	uint64_t count;
};

struct rp_late_rejects {
	struct rp_trial_result *results;
	struct rp_lost_requests unexpected, expected; /* the second are on flows that seem dead */
	uint64_t last_loss_ns;
	uint64_t surplus, struck;
};

void rp_late_rejects_add_loss(struct rp_late_rejects *late, struct rp_lost_request loss,
			      bool was_expected);
bool rp_late_rejects_may_come(const struct rp_late_rejects *late, uint64_t now_ns);

/* A REJ has come that may or may not be a late one. */
void rp_late_rejects_suspect(struct rp_late_rejects *late, uint64_t now_ns);

/* So many have come with no request in flight. False if they must be for another program. */
bool rp_late_rejects_take(struct rp_late_rejects *late, uint64_t rejects, uint64_t now_ns);

void rp_late_rejects_strike(struct rp_late_rejects *late, struct rp_scheduled_probe probe);
