/* What one run found. */
#pragma once

#include "base/histogram.h"
#include "measure/meter.h"
#include "measure/search.h"
#include "rc/requester.h"

/* What went beside the probes of lat --load. */
struct rp_load_result {
	uint32_t bytes; /* 0 if there was no load */
	uint64_t sent;
	struct rp_maybe received;
	uint64_t elapsed_ns;
	uint64_t resends, rate_cuts;
};

/* Those round trips of lat for which the NIC gave timestamps. */
struct rp_nic_times {
	struct rp_distribution rtt_ns;
	struct rp_distribution host_ns; /* by how much the software time of each was longer */
};

/* The same probes before that load began. */
struct rp_idle_result {
	uint64_t sent, lost;
	struct rp_distribution rtt_ns;
	struct rp_nic_times nic;
};

struct rp_result {
	uint32_t bytes;
	bool uncounted;		  /* of a warm-up or a margin */
	bool has_ended_early;	  /* because of plan->most_lost */
	uint64_t sent;		  /* messages, frames, or for lat probes */
	struct rp_maybe received; /* unset where nobody counted */
	uint64_t elapsed_ns;
	uint64_t tx_frames, tx_bytes; /* resends included, and with FCS */
	uint64_t rx_frames, rx_bytes;
	uint64_t payload_bytes;				  /* delivered; 0 where nobody counted */
	uint64_t reverse_received, reverse_payload_bytes; /* the other way, when both carry load */
	bool reverse_is_counted;
	struct rp_distribution rtt_ns;
	struct rp_nic_times nic;
	struct rp_distribution held_ns; /* by the far end, of some raw probes */
	struct rp_series series;	/* of frames sent or messages completed */

	uint64_t rx_dropped;  /* by our own port */
	uint64_t preemptions; /* of the poll loops */
	uint64_t waited_ns;   /* for room in the port, or in the window of a QP */
	uint64_t tx_dropped;  /* by our own port */
	double cpu_share;     /* of one core, that the first loop got */

	bool roce;
	struct rp_rc_counters rc;

	/* Raw frames between two rdmapkts. */
	bool tallied;
	uint64_t lost_forward, lost_reverse;
	uint64_t late, duplicated, reordered;
	uint64_t peer_rx_dropped;
	uint64_t drained_ns;   /* from the last frame until the tally had come */
	uint64_t peer_busy_ns; /* only in a search, with RoCE */

	enum rp_limit limit; /* that a search has found */
	struct rp_load_result load;
	struct rp_idle_result idle;
};

/* For runs that went side by side: adds the counts, and keeps the longer time. */
void rp_result_add(struct rp_result *sum, const struct rp_result *more);

/* RoCE recovers from loss, so there the share of resends counts as loss too. */
double rp_result_loss_share(const struct rp_result *result);

static inline uint64_t rp_result_lost(const struct rp_result *result)
{
	return rp_excess(result->sent, rp_or(result->received, result->sent));
}

static inline double rp_result_per_second(const struct rp_result *result, uint64_t count)
{
	return rp_ratio(count, result->elapsed_ns) * 1e9;
}
