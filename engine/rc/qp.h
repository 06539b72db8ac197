/* One end of a reliable connection, and the arithmetic of its PSNs. */
#pragma once

#include "wire/opcode.h"
#include "wire/path.h"

#define RP_PSN_MASK 0xffffffu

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

static inline uint32_t rp_psn_add(uint32_t psn, uint64_t count)
{
	return (uint32_t)(psn + count) & RP_PSN_MASK;
}

static inline uint32_t rp_psn_before(uint32_t psn)
{
	return (psn - 1) & RP_PSN_MASK;
}

/* How many steps forward lead from @from to @to. */
static inline uint32_t rp_psn_distance(uint32_t from, uint32_t to)
{
	return (to - from) & RP_PSN_MASK;
}

/* PSNs wrap at 24 bits, so "after" means less than half the circle ahead. */
static inline bool rp_psn_after(uint32_t psn, uint32_t other)
{
	uint32_t ahead = rp_psn_distance(other, psn);

	return ahead != 0 && ahead <= RP_PSN_MASK / 2;
}

/* The PSNs that a message uses up. An empty one is still a packet. */
static inline uint32_t rp_qp_packets(const struct rp_qp *qp, uint32_t message_bytes)
{
	return message_bytes ? (message_bytes - 1) / qp->pmtu + 1 : 1;
}

/* Starts @pkt afresh as a packet to the other end. */
static inline void rp_qp_packet(const struct rp_qp *qp, uint8_t opcode, uint32_t psn,
				struct rp_packet *pkt)
{
	rp_path_bth(&qp->path, opcode, pkt);
	pkt->bth.dqpn = qp->remote_qpn;
	pkt->bth.psn = psn;
}

/* True if the RoCE packet @pkt is for this end. A CNP may come from a switch, with any source. */
static inline bool rp_qp_owns(const struct rp_qp *qp, const struct rp_packet *pkt)
{
	return pkt->bth.dqpn == qp->local_qpn &&
	       (rp_gid_equal(&pkt->ip.src, &qp->path.dgid) || pkt->bth.opcode == RP_CNP);
}
