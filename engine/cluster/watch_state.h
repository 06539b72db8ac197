/* What the files of the watch share. Private to cluster/. */
#pragma once

#include "cluster/state.h"
#include "cluster/watch.h"

/* For suspects, a NIC may send so many halves of its steady rate. */
#define RP_RAISED_RATE_HALVES 5

struct rp_past_turn {
	uint64_t number, at_ns;
	struct rp_outcomes outcomes;
};

struct rp_flows {
	RP_LIST(struct rp_cluster_flow);
};

struct rp_joining_task {
	bool has_report;
	struct rp_task_report report;
};

struct rp_watch {
	struct rp_cluster *cluster;
	struct rp_check *check;
	uint64_t now_ns;
	uint64_t turn; /* the present one, from 1 */
	uint64_t turn_began_ns;
	struct rp_turn measured;

	RP_LIST(struct rp_past_turn) window; /* the oldest first */
	bool has_forgotten_turns; /* some flows have, since the window was last counted */
	uint64_t episodes, new_fault_turn, wide_loss_turn;

	uint32_t ranks;
	struct rp_joining_task *joining; /* of each rank */
	RP_LIST(struct rp_listed_peer) new_peers;
	bool has_new_peers;
	uint64_t enrolled_ns;
	uint64_t changed_ns; /* when it first saw a change that waits for an enrolment */
	bool has_seen_change;
	struct rp_flows kept_flows; /* while the rails are probed */
	uint32_t earlier_rails;	    /* before this enrolment */
	uint64_t earlier_reaches[RP_TASK_NICS_MAX];
	uint64_t rotated_ns, rotated_turn;

	/* For the choice of traces. */
	bool has_untraced_flows, checks_spraying;
	uint64_t first_traces_turn; /* after which many new flows are traced at once; or 0 */
	uint64_t turns_with_faults;
	uint64_t long_trace_turn, repeat_turn, reroute_turn; /* the last of each */
};

/*
 * enrolment.c makes the list of NICs afresh, and rotation.c retires flows. After either, the flows
 * wait in kept_flows while the rails are probed, and then rp_renew_flows() adds new ones.
 */
bool rp_enrolment_is_due(struct rp_watch *watch);
void rp_begin_enrolment(struct rp_watch *watch);
void rp_finish_enrolment(struct rp_watch *watch); /* once the NICs are open */
bool rp_rotation_is_due(const struct rp_watch *watch);
void rp_begin_rotation(struct rp_watch *watch);
void rp_set_flows_aside(struct rp_watch *watch);
void rp_renew_flows(struct rp_watch *watch);

/* window.c */

/* Moves the outcomes of the last round into the window, and forgets the oldest. */
void rp_slide_window(struct rp_watch *watch);

/* Makes the counts of all flows afresh from the window. */
void rp_count_window(struct rp_watch *watch);

/* Removes the flows whose sender is RP_NO_INDEX from the cluster and from the window. */
void rp_remove_marked_flows(struct rp_watch *watch);
void rp_free_window(struct rp_watch *watch);

/* history.c: gives each fault its history, and drops the counts from before it last changed. */
void rp_follow_faults(struct rp_watch *watch);

/* listed_history.c */
void rp_follow_listed_flows(struct rp_watch *watch);

/* steady.c */
uint32_t rp_steady_probes(const struct rp_watch *watch); /* of one NIC in one turn */
void rp_plan_turn(struct rp_watch *watch);

/* path_upkeep.c. False if nothing is to be traced after this turn. */
bool rp_plan_path_upkeep(struct rp_watch *watch);
void rp_forget_moved_paths(struct rp_watch *watch);

void rp_ask_for_first_traces(struct rp_watch *watch);

/* Lets the flow be traced again, for the hops that it lacks. */
void rp_allow_more_traces(struct rp_cluster_flow *flow);
