/* The time from a CE mark to its CNP. */
#pragma once

#include "base/histogram.h"
#include "peer/transfer.h"

/*
 * A CNP does not say which packet drew it. So this sends single packets that we mark ourselves,
 * and adds the time until each one's CNP to @delays. @transfer's path must have ECN CE, and its
 * messages must fit one packet. No other QP may be sending.
 */
void rp_measure_cnp_delay(struct rp_transfer *transfer, struct rp_histogram *delays);
