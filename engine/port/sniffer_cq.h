/* The sniffer's completion queue, with the NIC's timestamps or without. Private to port/. */
#pragma once

#include "host/verbs.h"
#include "port/nic_clock.h"

#define RP_SNIFFER_POLL_MAX 64

struct rp_sniffer_cq {
	struct ibv_cq *plain;
	struct ibv_cq_ex *extended; /* the same queue, if it has timestamps */
};

struct rp_completion {
	uint64_t buffer; /* its index */
	bool is_good;	 /* otherwise the rest is zero */
	uint32_t bytes;
	uint64_t ticks;
};

/* Fills in @clock with what the device reports, and tells whether that is of any use. */
enum rp_timestamps_status rp_sniffer_cq_find_clock(struct ibv_context *context,
						   struct rp_nic_clock *clock);

/* False, with errno set, if the device refuses it. */
bool rp_sniffer_cq_create(struct rp_sniffer_cq *cq, struct ibv_context *context,
			  unsigned int entries, bool with_timestamps);
void rp_sniffer_cq_destroy(struct rp_sniffer_cq *cq);

/* Takes up to @most completions, from 1 to RP_SNIFFER_POLL_MAX, and returns how many. */
unsigned int rp_sniffer_cq_poll(struct rp_sniffer_cq *cq, struct rp_completion *done,
				unsigned int most);
