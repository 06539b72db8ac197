/* Latency and throughput of acknowledged RoCE operations. @transfer is fresh, and of plan->bytes.
 */
#pragma once

#include "measure/plan.h"
#include "peer/transfer.h"

/* One message at a time, from its first packet to its ACK or its last READ response. */
void rp_measure_rc_lat(struct rp_transfer *transfer, const struct rp_plan *plan,
		       struct rp_histogram *rtt, struct rp_result *result);

void rp_measure_rc_bw(struct rp_transfer *transfer, const struct rp_plan *plan,
		      struct rp_result *result);
