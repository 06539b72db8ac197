/*
 * DCQCN's sender for one QP, as a state machine: CNPs and time go in, leave to send comes out.
 * It follows "Congestion Control for Large-Scale RDMA Deployments" (SIGCOMM 2015), and
 * docs/congestion.md says where it differs. All zeros is a sender that ignores CNPs.
 */
#pragma once

#include "base/util.h"

/* The shortest time between two cuts of a sender's rate, and between two CNPs of a receiver. */
#define RP_CNP_INTERVAL_NS (50 * RP_US)

/* Rates are bytes a nanosecond. */
#define RP_MBIT_PER_SECOND (1.0 / 8000)

struct rp_dcqcn {
	double least_rate;
	double rate; /* 0 while there is no limit */
	double target;
	double alpha; /* the estimate of how much of the time the path is congested */

	bool is_notified;  /* a CNP waits for the next cut */
	bool has_progress; /* packets have got through since the last cut or step */
	uint64_t cut_ns, stepped_ns;
	uint32_t timer_steps, byte_steps; /* since that cut */
	uint64_t unstepped_bytes;

	double credit_bytes; /* what it may send at once. Nothing goes while this is below 0 */
	uint64_t credited_ns;
	uint64_t waited_ns; /* when the limit last kept a packet back */

	/* What it has sent lately, from which the first cut starts. */
	struct rp_dcqcn_period {
		uint64_t start_ns, bytes;
	} earlier, latest;
};

static inline struct rp_dcqcn rp_dcqcn_start(double least_rate)
{
	return (struct rp_dcqcn){ .least_rate = least_rate };
}

static inline bool rp_dcqcn_has_limit(const struct rp_dcqcn *dcqcn)
{
	return dcqcn->rate > 0;
}

/* Takes a CNP. Returns true if it has cut the rate now, and not left that for later. */
bool rp_dcqcn_notify(struct rp_dcqcn *dcqcn, uint64_t now_ns);

/* Time without a CNP counts only if packets get through in it. */
static inline void rp_dcqcn_note_progress(struct rp_dcqcn *dcqcn)
{
	dcqcn->has_progress = true;
}

/* Runs the timers of a sender with a limit. Returns true if it has cut the rate. */
bool rp_dcqcn_advance(struct rp_dcqcn *dcqcn, uint64_t now_ns);

/* Of @wanted packets of @bytes each, how many may go now. Call rp_dcqcn_advance() first. */
unsigned int rp_dcqcn_allowance(const struct rp_dcqcn *dcqcn, uint64_t bytes, unsigned int wanted);

void rp_dcqcn_count(struct rp_dcqcn *dcqcn, uint64_t now_ns, uint64_t sent_bytes);
