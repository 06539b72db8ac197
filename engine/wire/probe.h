/*
 * diag sends WRITEs with old and with far PSNs on purpose. A QP executes neither, so their address
 * is free to tell a reader of captures what they are.
 */
#pragma once

#include "wire/opcode.h"
#include "wire/packet.h"

#define RP_PROBE_ADDR UINT64_C(0x72646d61706b743f) /* "rdmapkt?" */

static inline bool rp_packet_is_probe(const struct rp_packet *pkt)
{
	return rp_packet_has(pkt, RP_RETH) && pkt->reth.addr == RP_PROBE_ADDR &&
	       pkt->bth.opcode == RP_WRITE_ONLY;
}
