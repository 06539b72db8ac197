/* The probes that have come to one NIC in this round, and the echoes that it may send. */
#pragma once

#include "cluster/orders.h"
#include "wire/fabric_probe.h"

struct rp_probe_arrival {
	struct rp_fabric_probe probe;
	struct rp_gid from;
	uint8_t traffic_class, hop_limit;
	uint64_t at_ns; /* by CLOCK_REALTIME; or 0, which gives no echo and no round trip */
};

struct rp_tallies {
	uint64_t run;
	uint32_t collected_round; /* or 0 */
	uint32_t round;		  /* of the slots; or 0 */
	RP_LIST(struct rp_slot_tally) slots;
	uint64_t counted; /* probes, in all rounds */
	bool lacked_memory;
	uint64_t echo_gap_ns;
	uint64_t echoes_paid_ns; /* until when the echoes so far would last at that gap */
};

/* Another run has its own rounds. */
void rp_tallies_set_run(struct rp_tallies *tallies, uint64_t run);

/* False unless it is a probe of this run, and of the latest round that has not ended. */
bool rp_tallies_count(struct rp_tallies *tallies, const struct rp_probe_arrival *arrival);

/* True if a probe that was counted is to be echoed. That then counts against the rate. */
bool rp_tallies_grant_echo(struct rp_tallies *tallies, const struct rp_probe_arrival *arrival,
			   uint64_t now_ns);

/* Ends @round, and moves its tallies into @reply as those of @nic. Returns 0 or -ENOMEM. */
int rp_tallies_collect(struct rp_tallies *tallies, uint32_t round, uint32_t nic,
		       struct rp_reply *reply);
