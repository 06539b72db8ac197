/*
 * Real QPs that do nothing. The peer's answers reach the NIC's RDMA engine too, and while we hold
 * their QPNs they cannot be taken for some application's. Private to port/.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct ibv_qp;

struct rp_reservation {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	RP_LIST(struct ibv_qp *) qps;
};

/* Holds @count QPNs in a row, from *@first_qpn on. Release it after a failure too. */
int rp_reservation_make(struct rp_reservation *held, const char *device, unsigned int count,
			uint32_t *first_qpn, struct rp_error *err);
void rp_reservation_release(struct rp_reservation *held);
