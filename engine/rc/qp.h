/* One end of a reliable connection. */
#pragma once

#include "wire/opcode.h"
#include "wire/path.h"
#include "wire/psn.h"

#define RP_CNP_DSCP 48

struct rp_qp {
	struct rp_path path;
	uint32_t local_qpn, remote_qpn;
	uint32_t pmtu;

	/* These describe the responder, whichever end that is. */
	uint32_t psn; /* the next one that it expects */
	uint32_t rkey;
	uint64_t addr;
	uint32_t max_reads; /* how many READs it remembers, and so may be outstanding */
};

static inline uint32_t rp_qp_packets(const struct rp_qp *qp, uint32_t message_bytes)
{
	return rp_packets_for(message_bytes, qp->pmtu);
}

/* Starts @pkt afresh as a packet to the other end. */
static inline void rp_qp_packet(const struct rp_qp *qp, uint8_t opcode, uint32_t psn,
				struct rp_packet *pkt)
{
	rp_path_bth(&qp->path, opcode, pkt);
	pkt->bth.dqpn = qp->remote_qpn;
	pkt->bth.psn = psn;
}

/* Makes @pkt the CNP that tells the other end of a CE mark. */
static inline void rp_qp_cnp(const struct rp_qp *qp, struct rp_packet *pkt)
{
	rp_qp_packet(qp, RP_CNP, 0, pkt);
	pkt->ip.dscp = RP_CNP_DSCP;
	pkt->bth.migreq = 0;
	pkt->bth.becn = 1;
}

/* True if the RoCE packet @pkt is for this end. A CNP may come from a switch, with any source. */
static inline bool rp_qp_owns(const struct rp_qp *qp, const struct rp_packet *pkt)
{
	return pkt->bth.dqpn == qp->local_qpn &&
	       (rp_gid_equal(&pkt->ip.src, &qp->path.dgid) || pkt->bth.opcode == RP_CNP);
}
