/* Which flows belong to which fault of a watch. Private to cluster/. */
#pragma once

#include "cluster/symptom.h"
#include "cluster/watch_state.h"

struct rp_followed_fault {
	struct rp_cluster_fault *fault;
	struct rp_flow_counts *turns; /* of the flows that have no other fault */
	uint64_t first_turn;	      /* that its flows keep; or 0 */
	uint64_t end_turn;	      /* from which they wait; or 0 */
	uint32_t votes;		      /* for its episode */
};

/* The faults with one symptom. They are numbered from 1, and 0 is none. */
struct rp_followed_faults {
	struct rp_watch *watch;
	enum rp_symptom symptom;
	RP_LIST(struct rp_followed_fault) faults;
	uint32_t *fault_at_site;
	uint32_t *fault_of_flow; /* if it has only one */
	uint32_t everywhere;
	uint32_t between_routers; /* the worst there, which a flow with an unknown path may cross */
};

static inline struct rp_followed_fault *rp_fault_numbered(const struct rp_followed_faults *set,
							  uint32_t number)
{
	return &set->faults.at[number - 1];
}

/* Call the first for each fault with the symptom, and then the second. */
void rp_follow_fault(struct rp_followed_faults *set, struct rp_cluster_fault *fault);
void rp_assign_flows(struct rp_followed_faults *set);

/* The faults on its path, or else the one that it was counted for or probably crosses. */
unsigned int rp_faults_of_flow(const struct rp_followed_faults *set, uint32_t flow,
			       uint32_t numbers[RP_FLOW_SITES_MAX]);

/* Gives each fault the episode of its lossy flows, or a new one, and hands it on to them. */
void rp_name_episodes(const struct rp_followed_faults *set);
