/* The time from a CE mark to its CNP. */
#pragma once

#include "base/histogram.h"
#include "peer/transfer.h"

/* What the peer has counted of such a measurement. */
struct rp_marked_traffic {
	uint64_t packets, ce_marks;
};

/*
 * A CNP does not say which packet drew it. So this sends single packets on @qp that we mark
 * ourselves, and adds the time until each one's CNP to @delays. The messages of @work must fit one
 * packet, and no other QP may be sending. The counters of @via's peer stay as they were.
 */
struct rp_marked_traffic rp_measure_cnp_delay(struct rp_iface_queue *via, struct rp_qp *qp,
					      const struct rp_work *work,
					      struct rp_histogram *delays);
