/* One fault that the tracker follows, and the rules for it alone. Private to monitor/. */
#pragma once

#include "monitor/sightings.h"

enum rp_tracked_state {
	RP_FAULT_IS_NEW, /* it has had no event yet */
	RP_FAULT_IS_OPEN,
	RP_FAULT_HAS_ENDED, /* it is remembered, in case it comes back */
	RP_FAULT_IS_DROPPED,
};

struct rp_tracked_fault {
	enum rp_tracked_state state;
	struct rp_sighting latest; /* its finding is valid only in the turn @seen_turn */
	struct rp_subject subject; /* as of its last event */
	struct rp_fault_place place;
	char summary[RP_SENTENCE_BYTES]; /* likewise */
	double worst_told_loss;
	bool is_on_wire;
	uint64_t number;
	uint64_t first_turn, seen_turn;
	uint64_t current_turn; /* the last in which it had not eased */
	uint64_t shown_turn;   /* the last in which it, or another view of it, had not eased */
	uint32_t turns_seen, current_turns; /* the second since it last eased */
	uint32_t returns, changes;
	uint64_t first_ns, last_ns;
	uint64_t hidden_ns;	 /* when a larger fault last kept it from showing */
	uint64_t longest_gap_ns; /* after which it, or an earlier one in its place, came back */
};

/* Adds a sighting of the fault itself, or of a fault that is only another view of it. */
void rp_tracked_see(struct rp_tracked_fault *fault, const struct rp_sighting *sighting,
		    uint64_t turn);
void rp_tracked_prolong(struct rp_tracked_fault *fault, const struct rp_fault_history *history,
			uint64_t turn);

/* It has been the same for long enough to be reported. */
bool rp_tracked_is_ready(const struct rp_tracked_fault *fault, const struct rp_cluster *cluster,
			 uint64_t now_ns);

/* It goes on, and has stayed the same for much longer than that. */
bool rp_tracked_is_lasting(const struct rp_tracked_fault *fault);

/* @seen loses far more than any event of @open has said. They may be the same fault. */
bool rp_tracked_is_far_worse(const struct rp_tracked_fault *seen,
			     const struct rp_tracked_fault *open);
bool rp_tracked_is_over(const struct rp_tracked_fault *fault, uint64_t turn, uint64_t now_ns);
bool rp_tracked_can_be_forgotten(const struct rp_tracked_fault *fault, uint64_t turn,
				 uint64_t now_ns);

/* One break in one place, such as a cable that is pulled, can give both causes. */
bool rp_tracked_share_place(const struct rp_tracked_fault *seen,
			    const struct rp_tracked_fault *other, const struct rp_cluster *cluster);
bool rp_tracked_share_flows(const struct rp_tracked_fault *a, const struct rp_tracked_fault *b);

/* While its switch is bad, or all frames are lost, the probes say nothing about a cable. */
bool rp_tracked_hides(const struct rp_tracked_fault *seen, const struct rp_tracked_fault *other,
		      const struct rp_cluster *cluster);
