/* A requester at work on a port: its packets go out from templates. peer/qp_set.h brings its
 * answers. */
#pragma once

#include "peer/iface.h"
#include "rc/requester.h"
#include "wire/template.h"

struct rp_transfer {
	struct rp_iface_queue *via;
	struct rp_requester requester;
	uint64_t tx_bytes, rx_bytes; /* of frames, without FCS */
	uint64_t rx_frames;
	uint64_t next_cnp_ns; /* the earliest time for a CNP of ours */
	struct rp_template templates[RP_PLACE_COUNT];
};

void rp_transfer_init(struct rp_transfer *transfer, struct rp_iface_queue *via,
		      const struct rp_qp *qp, const struct rp_work *work);

/* Sends up to @most frames, at most RP_BURST, of what the requester has due. Returns how many. */
unsigned int rp_transfer_send(struct rp_transfer *transfer, uint64_t now_ns, unsigned int most);

/* Messages are outstanding, and nothing has happened that ends the run. */
bool rp_transfer_busy(const struct rp_transfer *transfer);

/* Records how the transfer ended, and moves @qp's PSN past what was acknowledged. */
void rp_transfer_finish(const struct rp_transfer *transfer, struct rp_qp *qp,
			struct rp_operation_evidence *evidence);
