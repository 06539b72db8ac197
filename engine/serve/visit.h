/* What a server grants its clients, and how it tells of their coming and going. */
#pragma once

#include "rc/responder.h"
#include "wire/offer.h"

#define RP_SERVED_MEMORY_MAX (UINT64_C(1) << 30) /* for all clients together */
#define RP_CLIENT_IDLE_NS    (600 * RP_SECOND)	 /* after which one is taken for gone */

enum rp_visitor {
	RP_NOBODY,
	RP_VISITOR_BY_HAND,
	RP_VISITOR_BY_CM,
	RP_VISITOR_PERFTEST,
	RP_VISITOR_BY_VERBS,
};

struct rp_visit {
	enum rp_visitor kind;
	bool over;
	struct rp_qp qp;
	const struct rp_responder_counters
		*counters; /* once it is over; NULL where the NIC had them */
	bool in_error;
};

struct rp_hosting {
	uint32_t memory_bytes; /* the most for one QP */
	void (*tell)(const struct rp_visit *visit);
};

/* What a client gets: what an rdmapkt asks for, and else a little. */
static inline uint32_t rp_memory_for(const void *private_data, size_t bytes)
{
	struct rp_offer offer;

	rp_offer_read(private_data, bytes, &offer);
	return (uint32_t)rp_max(offer.memory_bytes, RP_PMTU_MAX);
}
