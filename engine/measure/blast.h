/* Sending without waiting for answers: raw frames, and RoCE in an open loop. */
#pragma once

#include "measure/plan.h"
#include "peer/raw_client.h"
#include "peer/transfer.h"

void rp_measure_raw_bw(struct rp_raw_client *client, const struct rp_plan *plan,
		       struct rp_result *result);

/*
 * Sends @transfer's WRITEs or SENDs with advancing PSNs and never resends, so a responder executes
 * nothing after the first loss. Its requester is left with the counts.
 */
void rp_measure_open_loop(struct rp_transfer *transfer, const struct rp_plan *plan,
			  struct rp_result *result);
