/* A UD QP of this host's RDMA device that only receives path probes and fabric probes. */
#pragma once

#include "peer/verbs_qp.h"
#include "wire/path_probe.h"

struct rp_datagram_qp {
	struct rp_verbs_qp verbs; /* its channel's descriptor is readable when a datagram waits */
	uint32_t receives;
	bool has_failed; /* a receive has, so datagrams may go unseen */
};

struct rp_datagram {
	struct rp_gid src, dst;
	uint8_t traffic_class, hop_limit; /* as they arrived */
	uint32_t payload_bytes;
	uint8_t payload[RP_PATH_PROBE_BYTES]; /* the rest is not kept */
};

/*
 * It takes fewer receives if 'ulimit -l' allows no more. Returns 0 or a negative errno, after which
 * there is nothing to close.
 */
int rp_datagram_qp_open(struct rp_datagram_qp *own, struct ibv_context *context, uint8_t port);
void rp_datagram_qp_close(struct rp_datagram_qp *own);

/* False if nothing waits. */
bool rp_datagram_qp_receive(struct rp_datagram_qp *own, struct rp_datagram *datagram);

/* Call it when the channel is readable, before the datagrams are received. */
void rp_datagram_qp_take_event(struct rp_datagram_qp *own);
