/* What one run found. */
#pragma once

#include "base/histogram.h"
#include "measure/meter.h"
#include "rc/requester.h"

struct rp_result {
	uint32_t bytes;
	bool uncounted;		  /* of a warm-up or a margin */
	uint64_t sent;		  /* messages, frames, or for lat probes */
	struct rp_maybe received; /* unset where nobody counted */
	uint64_t elapsed_ns;
	uint64_t tx_frames, tx_bytes; /* resends included, and with FCS */
	uint64_t rx_frames, rx_bytes;
	uint64_t payload_bytes;				  /* delivered; 0 where nobody counted */
	uint64_t reverse_received, reverse_payload_bytes; /* the other way, when both carry load */
	bool reverse_is_counted;
	struct rp_distribution rtt_ns;
	struct rp_distribution held_ns; /* by the far end, of some raw probes */
	struct rp_series series; /* of frames sent or messages completed */

	uint64_t rx_dropped;  /* by our own port */
	uint64_t preemptions; /* of the poll loops */
	double cpu_share;     /* of one core, that the first loop got */

	bool roce;
	struct rp_rc_counters rc;

	/* Raw frames between two rdmapkts. */
	bool tallied;
	uint64_t lost_forward, lost_reverse;
	uint64_t late, duplicated, reordered;
	uint64_t peer_rx_dropped;
};

/* For runs that went side by side: adds the counts, and keeps the longer time. */
void rp_result_add(struct rp_result *sum, const struct rp_result *more);

static inline uint64_t rp_result_lost(const struct rp_result *result)
{
	return rp_excess(result->sent, rp_or(result->received, result->sent));
}

static inline double rp_result_per_second(const struct rp_result *result, uint64_t count)
{
	return rp_ratio(count, result->elapsed_ns) * 1e9;
}
