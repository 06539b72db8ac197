/* What a client and 'rdmapkt serve' say in the private data of CM messages: docs/protocol.md. */
#pragma once

#include "wire/cm.h"
#include "wire/opcode.h"

#define RP_SERVE_PORT 14791

#define RP_OFFER_VERSION	     2
#define RP_OFFER_VERSION_WITH_PROBES 2 /* the first whose server answers wire/path_probe.h */

#define RP_USUAL_VERBS	(RP_BIT(RP_VERB_WRITE) | RP_BIT(RP_VERB_SEND) | RP_BIT(RP_VERB_READ))
#define RP_SERVED_VERBS (RP_USUAL_VERBS | RP_BIT(RP_VERB_ATOMIC))

/* What arrived at the server's QP. */
struct rp_arrivals {
	uint64_t packets, bad_icrc, ce_marks;
	uint64_t rx_dropped;	      /* by its port, meanwhile */
	uint64_t busy_ms;	      /* for which its core had frames waiting, meanwhile */
	uint64_t held_ns;	      /* from a request to its answer, the median; 0 if unknown */
	uint8_t dscp, ecn, hop_limit; /* of the latest packet */
};

struct rp_offer {
	uint8_t version;       /* of its sender; rp_offer_write() always writes ours */
	uint32_t memory_bytes; /* REQ: wanted. REP: granted. REJ: the most that it grants */
	uint32_t rkey;	       /* REP */
	uint64_t addr;
	uint8_t verbs; /* RP_BIT() of each that the QP executes. REQ: 0 is all. REP: 0 is the usual
			*/
	uint32_t pmtu; /* REJ: the most that its port carries */
	struct rp_arrivals arrivals; /* DREP */
};

void rp_offer_write(const struct rp_offer *offer, uint8_t data[RP_CM_PRIVATE_BYTES]);

/* False if the other end is no rdmapkt. A later version only adds to the end. */
bool rp_offer_read(const void *data, size_t bytes, struct rp_offer *offer);
