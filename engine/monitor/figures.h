/* What monitor has counted since it began, for the metrics. All names are valid UTF-8. */
#pragma once

#include "evidence/cluster.h"
#include "evidence/counters.h"

#define RP_LABEL_BYTES 160
#define RP_RTT_BOUNDS  14

/* The upper bounds of the buckets, in rising order. */
extern const uint64_t rp_rtt_bounds_ns[RP_RTT_BOUNDS];

struct rp_rtt_histogram {
	uint64_t counts[RP_RTT_BOUNDS + 1]; /* not cumulative; the last is above all bounds */
	double sum_seconds;
};

/* No two have the same host, NIC and address. A listed peer has an empty @nic. */
struct rp_nic_figures {
	char host[RP_LABEL_BYTES], nic[RP_LABEL_BYTES];
	struct rp_gid address;
	bool is_listed_peer; /* no task runs there, so it sends no probes */

	struct rp_counts out, in; /* probes from it and to it */
	struct rp_rtt_histogram
		rtt; /* of those from it; with listed peers, of those to each peer */
	struct rp_maybe
		counters[RP_COUNTED_KINDS]; /* as the NIC has them, so they may start anew */
};

/* One direction of a cable between two routers. No two have the same addresses. */
struct rp_link_figures {
	struct rp_gid from, to;
	char name[2 * RP_LABEL_BYTES]; /* "FROM -> TO", as in a finding about it */
	struct rp_counts probes;       /* that were to cross it, wherever they were lost */
	uint64_t seen_ns;	       /* private to monitor/ */
};

/* What a finding is about. Each name is empty if it does not apply. */
struct rp_subject {
	enum rp_cause cause;
	char host[RP_LABEL_BYTES], nic[RP_LABEL_BYTES];
	char link[2 * RP_LABEL_BYTES]; /* "FROM -> TO", or "A <-> B" for both directions */
	char router[RP_LABEL_BYTES];
};

struct rp_figures {
	RP_LIST(struct rp_nic_figures) nics;
	RP_LIST(struct rp_link_figures) links;
	RP_LIST(struct rp_subject) open_findings; /* no two are equal */
	uint64_t started_findings;
	uint32_t suspects; /* faults of the wire that are being tested, and have not started */
	uint32_t working_tasks, missing_tasks;
	uint64_t
		turns; /* a turn sends a round of probes and judges the window, in about a second */
};

/* False without memory, and then @copy is empty. */
bool rp_figures_copy(struct rp_figures *copy, const struct rp_figures *figures);
void rp_figures_free(struct rp_figures *figures);
