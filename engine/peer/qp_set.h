/* The QPs that one poll loop drives, and the handling of what arrives for them. */
#pragma once

#include "peer/transfer.h"
#include "rc/responder.h"
#include "wire/predictor.h"

/*
 * All loops share the two arrays. QP number i of the run has the first one's local QPN plus i, and
 * belongs to the loop whose queue has the index i modulo the number of queues.
 */
struct rp_qp_set {
	struct rp_iface_queue *via;
	struct rp_transfer *transfers;
	struct rp_responder *responders; /* for the peer's requests; NULL if it makes none */
	struct rp_predictor *predictor;	 /* of this loop; NULL where speed does not matter */
	unsigned int count;
	uint32_t first_qpn;
	bool alone; /* the other loops are not running, so their QPs are ours for now */
};

/* Handles one burst. Returns when it arrived, or 0 if there was none. */
uint64_t rp_qp_set_poll(struct rp_qp_set *set);

/* Visits the transfers of this loop. */
#define RP_FOR_OWN_QPS(transfer, set)                                                              \
	for (size_t i_ = (set)->via->queue->index;                                                 \
	     i_ < (set)->count && ((transfer) = &(set)->transfers[i_]);                            \
	     i_ += (set)->via->iface->port->device.queues)

static inline struct rp_qp_set rp_qp_set_of_one(struct rp_transfer *transfer)
{
	return (struct rp_qp_set){
		.via = transfer->via,
		.transfers = transfer,
		.count = 1,
		.alone = true,
		.first_qpn = transfer->requester.qp.local_qpn,
	};
}
