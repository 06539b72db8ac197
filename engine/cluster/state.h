/* What the files of cluster/ share. Private to that folder. */
#pragma once

#include "cluster/check.h"
#include "cluster/outcome.h"

#define RP_SMALL_PAYLOAD_BYTES 64

struct rp_planned_trial {
	uint32_t flow;
	enum rp_purpose purpose;
	uint16_t payload_bytes;
	uint8_t probes;
	uint8_t tries;
	bool is_in_round, has_result;
	uint32_t slot;
	struct rp_trial_result result;
	struct rp_slot_tally tally;
};

struct rp_planned_trace {
	uint32_t flow;
	uint8_t wanted_hops;
	bool is_full_size, checks_spraying;
	bool is_repeat; /* of hops that have answered before */
};

/* The links that a flow is known to cross, in no order. */
struct rp_route_links {
	uint32_t at[RP_ROUTE_LINKS_MAX];
	uint8_t hops[RP_ROUTE_LINKS_MAX]; /* to which each leads, from 1 */
	uint8_t count;
	uint8_t passed_hops; /* of a dead flow: the routers that its frames surely reach */
	bool has_gap;
};

struct rp_write_plan {
	uint32_t partner; /* RP_NO_INDEX in a round without a WRITE */
	uint32_t flow;	  /* to the partner, on a path that works */
	struct rp_write_end end;
	enum rp_order_kind passed; /* the last order of this round that has gone well */
	enum rp_write_state from_before, to_before; /* this round */
	uint32_t last_partner;
	unsigned int failures;
};

/* What only the check needs to know of a NIC. */
struct rp_nic_plan {
	uint32_t machine;	  /* the first host with the identity of its own */
	uint32_t next_on_machine; /* a NIC, or RP_NO_INDEX */
	uint16_t next_port;
	uint32_t flows;
	uint32_t budget;     /* of probes, or of flows to trace, in what is being planned */
	uint32_t first_hop;  /* its place in the table of addresses, or 0 */
	uint32_t first_slot; /* in rp_check.trial_of_slot */
	uint32_t slots;
	bool has_collected, has_overrun;
	bool has_delivered, has_received; /* at least one probe */
	struct rp_write_plan write;

	/* Only a watch uses these. */
	uint32_t next_flow;    /* among its own, for the steady probes */
	bool has_new_refusals; /* its kernel has refused probes in the last few turns */
	uint32_t extra_probes; /* that it has sent for suspects, and not yet made up for */
};

/* A link, or from the number of links on a router. */
struct rp_suspicion {
	uint32_t site;
	double rate;
};

struct rp_check {
	struct rp_cluster *cluster;
	uint64_t random, run;
	struct rp_check_step step;
	bool has_begun;
	uint32_t round;
	uint64_t live_rails; /* a bit for each that has delivered or received a probe */
	bool retries_rails;  /* as a watch does hundreds of times a day */
	unsigned int write_rounds;

	struct rp_nic_plan *nics;
	uint32_t *first_nic;	    /* of each host, and one more */
	uint32_t *first_on_machine; /* of each host that is a machine: a NIC, or RP_NO_INDEX */
	uint32_t *first_item; /* like first_nic, among the trials or the traces of this step */

	RP_LIST(struct rp_planned_trial) trials; /* those of the present round come first */
	uint32_t *trial_of_slot;
	struct rp_outcomes outcomes; /* of the last round, in a watch */
	RP_LIST(struct rp_planned_trace) traces;

	RP_LIST(struct rp_gid) addresses; /* of the routers */
	void *address_tree;

	struct rp_route_links *routes; /* of each flow, as of the last rp_map_links() */
	size_t route_count;
	RP_LIST(struct rp_suspicion) suspicions;
};

/* Like calloc() and rp_list_add(), and they record a failure in the cluster. */
void *rp_check_array(struct rp_check *check, size_t count, size_t item_bytes);
void *rp_check_append(struct rp_check *check, struct rp_list *list, size_t item_bytes);
#define rp_check_add(check, list) rp_check_append(check, &(list)->any, sizeof(*(list)->at))

/* check.c: the stages that a watch shares. Each plans the trials that follow. */
void rp_finish_opening(struct rp_check *check);
void rp_finish_rails(struct rp_check *check);
void rp_judge_flows(struct rp_check *check);
void rp_free_check(struct rp_check *check);

#define RP_OPENING_NS (10 * RP_SECOND)
#define RP_LINGER_NS  (RP_LINGERS_MAX * (300 * RP_MS)) /* for probes that are still on their way */

/* members.c: the NICs that take part. */
void rp_enrol_nics(struct rp_check *check);
void rp_order_opening(struct rp_check *check, uint32_t host, struct rp_order *order);
bool rp_take_opening(struct rp_check *check, uint32_t host, const struct rp_reply *reply);
/* A machine may run several tasks. Only NICs that take part are linked, so they must be open. */
void rp_link_nics_of_machines(struct rp_check *check);

/* Declares @nic, and sets it to each in turn. */
#define RP_EACH_NIC_OF(nic, check, machine)                                                        \
	for (uint32_t nic = (check)->first_on_machine[machine]; (nic) != RP_NO_INDEX;              \
	     (nic) = (check)->nics[nic].next_on_machine)

bool rp_nic_takes_part(const struct rp_check *check, uint32_t nic);
bool rp_flow_takes_part(const struct rp_check *check, const struct rp_cluster_flow *flow);

/* The NIC that has this place in the report of @host, or RP_NO_INDEX. */
uint32_t rp_nic_of_host(const struct rp_check *check, uint32_t host, uint32_t index_on_host);

/* rails.c */
static inline uint64_t rp_rail_bit(const struct rp_cluster_nic *nic)
{
	if (nic->rail >= RP_TASK_NICS_MAX)
		return 0;
	return UINT64_C(1) << nic->rail;
}

void rp_label_rails(struct rp_check *check);
void rp_plan_rail_probes(struct rp_check *check);
void rp_settle_rails(struct rp_check *check);

/* peers.c and listed_peers.c: the first flows. The second is for --hosts. */
void rp_plan_flows(struct rp_check *check);
void rp_plan_listed_rail_probes(struct rp_check *check);
void rp_plan_listed_flows(struct rp_check *check);

/* How many leading bits two addresses have in common. */
unsigned int rp_common_bits(const struct rp_gid *a, const struct rp_gid *b);

/* flows.c */

/* Adds a flow with a new source port. RP_NO_INDEX without memory. */
uint32_t rp_add_flow(struct rp_check *check, uint32_t from, uint32_t to);
void rp_forget_flows(struct rp_check *check);
struct rp_flow_key rp_flow_key_of(const struct rp_check *check, const struct rp_cluster_flow *flow);
uint16_t rp_flow_payload_bytes(const struct rp_check *check, const struct rp_cluster_flow *flow);

/* All of its probes were lost, but for those of smaller sizes. */
bool rp_flow_is_silent(const struct rp_cluster_flow *flow);

/* It passes small frames, and no full-size one. */
bool rp_flow_has_hole(const struct rp_cluster_flow *flow);

/* It loses most frames of any size. */
bool rp_flow_is_failing(const struct rp_cluster_flow *flow);

/* The number of the last router that has answered, from 1; or 0. */
unsigned int rp_flow_last_answer(const struct rp_cluster_flow *flow);

/* It is failing, and the routers after its last answer were asked in vain. */
bool rp_flow_is_cut(const struct rp_cluster_flow *flow);

/* round.c: a round sends as many of the planned trials as fit, and collects their tallies. */
void rp_plan_trial(struct rp_check *check, uint32_t flow, enum rp_purpose purpose,
		   uint32_t payload_bytes, uint32_t probes);
bool rp_begin_round(struct rp_check *check);
void rp_order_trials(struct rp_check *check, uint32_t host, struct rp_order *order);
bool rp_take_trials(struct rp_check *check, uint32_t host, const struct rp_reply *reply);
bool rp_take_tallies(struct rp_check *check, uint32_t host, const struct rp_reply *reply);
void rp_end_round(struct rp_check *check);

/* counting.c: adds one trial of a finished round to its flow. */
void rp_count_trial(struct rp_check *check, const struct rp_planned_trial *trial);
void rp_count_outcome(struct rp_check *check, const struct rp_outcome *outcome);
void rp_note_arrival(struct rp_check *check, const struct rp_outcome *outcome); /* a part of that */
void rp_sum_up_nics(struct rp_cluster *cluster);

/* follow_up.c */
void rp_plan_sizes(struct rp_check *check);
void rp_plan_middle_sizes(struct rp_check *check, uint32_t flow);
void rp_plan_follow_up(struct rp_check *check);

/* coverage.c: counts the thin routers, and if asked plans more flows through them. */
void rp_check_coverage(struct rp_check *check, bool adds_flows);

/* traces.c */
enum rp_trace_choice {
	RP_TRACE_ALL,
	RP_TRACE_LOSSY,
	RP_TRACE_PASSING, /* the others take seconds */
};

#define RP_TRACES_PER_NIC_MAX (RP_ORDER_ITEMS_MAX / RP_TASK_NICS_MAX)

bool rp_plan_traces(struct rp_check *check, enum rp_trace_choice choice, uint32_t flows_per_nic);
void rp_index_traces(struct rp_check *check);
bool rp_has_unplaced_fault(const struct rp_cluster *cluster);
bool rp_lacks_traces(const struct rp_check *check); /* that could place a fault better */
void rp_order_traces(struct rp_check *check, uint32_t host, struct rp_order *order);
bool rp_take_traces(struct rp_check *check, uint32_t host, const struct rp_reply *reply);

/* addresses.c. A place in check->addresses counts from 1, and 0 is none. */
uint32_t rp_find_address(const struct rp_check *check, const struct rp_gid *address);
uint32_t rp_add_address(struct rp_check *check, const struct rp_gid *address);
void rp_drop_unused_addresses(struct rp_check *check);
void rp_free_addresses(struct rp_check *check);

/* map.c: makes the routers, the links and the routes afresh. */
void rp_map_links(struct rp_check *check);

/* The links of NIC n are 2n and 2n + 1. */
static inline uint32_t rp_link_from_nic(uint32_t nic)
{
	return 2 * nic;
}

static inline uint32_t rp_link_to_nic(uint32_t nic)
{
	return 2 * nic + 1;
}

/* faults.c: makes the faults and the suspicions afresh, on the present map. */
void rp_find_faults(struct rp_check *check);

/* writes.c */
bool rp_plan_writes(struct rp_check *check);
void rp_order_writes(struct rp_check *check, uint32_t host, struct rp_order *order);
bool rp_take_writes(struct rp_check *check, uint32_t host, const struct rp_reply *reply);
