/* What the parts of the tracer share. Private to trace/. Hops count from 1, and 0 is the sender. */
#pragma once

#include "trace/tracer.h"

#define RP_HOP_PROBES_MAX  32768 /* the ID travels in 16 bits */
#define RP_ROUND_PROBES	   48
#define RP_DEAD_LOSS	   0.995
#define RP_SUSPECTS_MAX	   8
#define RP_SUSPECT_FLOWS   6 /* Linux sends so many errors at once */
#define RP_SILENT_HOPS_MAX 3 /* in a row, where the length of the path is unknown */

enum rp_hop_state {
	RP_HOP_UNKNOWN,
	RP_HOP_ANSWERS,
	RP_HOP_SILENT,
	RP_HOP_RECEIVER,
};

struct rp_flow_hop {
	enum rp_hop_state state;
	struct rp_gid address; /* the first that answered */
	uint64_t rtt_ns;
	uint16_t answers, misses;
	uint8_t silent_rounds;
	bool has_varied;
	struct rp_maybe traffic_class; /* in which a frame of the asked class arrived */
};

/* The frames of one source port. */
struct rp_flow {
	struct rp_flow_hop hops[RP_HOPS_MAX + 1];
	struct rp_icmp_error refusal; /* any error but that about the hop limit */
	bool is_unusable;	      /* another program has its port, or it loses too much */
	bool is_needed;		      /* so none of its hops may be inferred */
};

/* What a hop probe looks like. */
struct rp_form {
	bool is_large;
	bool is_marked; /* in the class that was asked for */
};

enum rp_hop_outcome {
	RP_HOP_PROBE_PENDING,
	RP_HOP_PROBE_EXPIRED,
	RP_HOP_PROBE_ARRIVED,
	RP_HOP_PROBE_REFUSED,
};

struct rp_hop_probe {
	enum rp_way way;
	uint16_t flow;
	uint8_t hop;
	struct rp_form form;
	enum rp_hop_outcome outcome;
	uint64_t sent_ns;
};

/* Probes with one hop limit, sent together. A router with few errors left answers the first. */
struct rp_round {
	enum rp_way way;
	unsigned int hop;
	struct rp_form form;
	uint16_t flows[RP_ROUND_PROBES];
	unsigned int count;
	bool is_train;	/* they leave back to back, so that no router recovers in between */
	bool is_rested; /* every router at that hop has had time to earn an error */
	bool is_spare;	/* nobody waits for it */
	bool must_wait; /* an error could not be told from that of an earlier round */

	/* The result. */
	const struct rp_hop_probe *probes;
	unsigned int answered;
};

/* What is known of the routers at one hop. */
struct rp_level {
	uint64_t asked_ns, due_ns;
	bool is_limited;	/* a flow got an answer only when it asked again */
	bool needs_one_at_once; /* because the arrivals can only be counted */
};

#define RP_NO_NODE UINT16_MAX
#define RP_NODES   (RP_HOPS_MAX * RP_PORTS_MAX + 1)

/* The flows that have the same hops up to one. */
struct rp_node {
	struct rp_flow_hop at;
	uint16_t parent, first_child, next_sibling;
	uint8_t hop;
	bool is_last;
	enum rp_path_end end; /* if it is the last */
	bool has_arrivals;    /* a flow of it has lost no probe from end to end */
	bool leads_on;	      /* a flow of it gets further, or nothing says otherwise */

	/* About the next hop. */
	uint16_t flows, measured, children;
	uint16_t missing; /* flows that must still be measured for the confidence */
	bool must_supply; /* a later node has too few flows */
};

struct rp_tree {
	struct rp_node nodes[RP_NODES]; /* by hop; the first is the sender */
	uint16_t count;
	uint16_t node_of[RP_HOPS_MAX + 1][RP_PORTS_MAX];
	bool is_strict; /* it infers a hop only at the stated confidence */
	bool branches[RP_HOPS_MAX + 1];
	unsigned int shared_hop; /* from it on, addresses do not tell flows apart; or 0 */
	unsigned int sprayed_hop, doubtful_hop, limited_hop;
};

/* One direction. */
struct rp_side {
	bool is_traced;
	struct rp_flow flows[RP_PORTS_MAX];
	struct rp_level levels[RP_HOPS_MAX + 1];
	unsigned int receiver_hop; /* the least hop limit that has arrived; or 0 */
	struct rp_tree tree;
};

struct rp_suspect;

/* How one kind of fault is placed. */
struct rp_method {
	/* Adds the flows that it wants to ask at round->hop, and sets the form. */
	void (*plan)(struct rp_tracer *tracer, struct rp_suspect *suspect, struct rp_round *round);
	void (*learn)(struct rp_suspect *suspect, const struct rp_round *round);
	void (*place)(struct rp_tracer *tracer, const struct rp_suspect *suspect);
	bool needs_all_errors; /* so the map waits for it */
};

extern const struct rp_method rp_vanishing_method, rp_loss_method, rp_rewrite_method;

/* A fault in one direction that is yet to be placed. */
struct rp_suspect {
	const struct rp_method *method;
	struct rp_placement blank; /* with the finding and the direction */
	struct rp_form form;	   /* of the frames that have the fault */
	double loss;
	bool is_on_some_paths, has_direction;
	uint16_t flows[RP_SUSPECT_FLOWS]; /* that have it; the worst first */
	unsigned int flow_count;

	/* For frames that vanish. */
	uint8_t silent_rounds[RP_SUSPECT_FLOWS][RP_HOPS_MAX + 1];
	uint64_t answered_ns;

	/* For loss. */
	struct rp_train_counts {
		struct rp_tries probes; /* up to the last answer of each train */
		uint32_t sent, latest_answers;
	} trains[RP_HOPS_MAX + 1];
};

struct rp_tracer {
	struct rp_tracer_setup setup;
	struct rp_channel_user user;
	struct rp_side sides[RP_WAYS];
	struct rp_suspect suspects[RP_SUSPECTS_MAX];
	unsigned int suspect_count;
	bool wants_spare_flows;

	uint32_t run;
	struct rp_hop_probe probes[RP_HOP_PROBES_MAX];
	uint32_t probe_count;
	uint64_t slowest_answer_ns;
	bool has_short_quotes;
	bool may_mismatch; /* those come so late that one may be taken for that of another probe */

	/* The server's record of errors. */
	uint16_t next_server_error;
	uint16_t server_questions; /* it numbers them, so that a capture has no two alike */
	uint64_t server_asked_ns, server_answered_ns, server_error_ns;
	bool server_has_answered;
	bool server_is_shared; /* so another trace uses up errors on the way back */
};

static inline struct rp_form rp_plain_form(const struct rp_tracer *tracer)
{
	return (struct rp_form){ .is_marked = tracer->setup.working.is_marked };
}

static inline bool rp_form_equal(struct rp_form a, struct rp_form b)
{
	return a.is_large == b.is_large && a.is_marked == b.is_marked;
}

static inline bool rp_hop_probe_is_answered(const struct rp_hop_probe *probe)
{
	return probe->outcome == RP_HOP_PROBE_EXPIRED || probe->outcome == RP_HOP_PROBE_ARRIVED;
}

static inline uint16_t rp_flow_port(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow)
{
	return rp_scope_port(tracer->setup.scope, way, flow);
}

static inline const struct rp_side *rp_side_of(const struct rp_tracer *tracer,
					       const struct rp_suspect *suspect)
{
	return &tracer->sides[suspect->blank.link.way];
}

/* How far the suspect's frames get on one flow. */
struct rp_reach {
	unsigned int hop;
	bool has_arrived;
};

/* flows.c */
struct rp_reach rp_reach_of(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			    uint16_t flow);

/* The hop at which @flow has arrived, or else the one at which any has; or 0. */
unsigned int rp_length_of(const struct rp_side *side, uint32_t flow);

/* True if a flow arrives later than another. */
bool rp_has_longer_paths(const struct rp_tracer *tracer, enum rp_way way);

/* The first hop of @flow before @end that has @address; or 0. */
unsigned int rp_find_hop(const struct rp_flow *flow, const struct rp_gid *address,
			 unsigned int end);

/* The first hop whose address an earlier one has too; or 0. */
unsigned int rp_first_repeated_hop(const struct rp_flow *flow);

/* True if an address that repeats at @hop shows a loop. */
bool rp_may_be_in_loop(const struct rp_side *side, unsigned int hop);
bool rp_flow_always_arrives(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow);
bool rp_flow_loops(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow);

/* probes.c: the first returns 0 or a negative errno. */
int rp_send_hop_probe(const struct rp_tracer *tracer, uint32_t id);
void rp_ask_server_for_error(struct rp_tracer *tracer);

/* answers.c */
void rp_listen(struct rp_tracer *tracer, bool is_on);
void rp_take_arrival(struct rp_tracer *tracer, uint32_t id);
struct rp_flow_hop *rp_hop_of(struct rp_tracer *tracer, const struct rp_hop_probe *probe);

/* An error without a PSN fits any probe of its flow that was sent since then. */
uint64_t rp_ambiguous_since(const struct rp_tracer *tracer);

/* round.c */
bool rp_round_server_can_trace(struct rp_tracer *tracer);
void rp_round_poll(struct rp_tracer *tracer);
void rp_round_add(const struct rp_tracer *tracer, struct rp_round *round, uint16_t flow);
void rp_round_run(struct rp_tracer *tracer, struct rp_round *round);

/* tree.c: sorts the flows of one direction by what is known of their hops. */
void rp_tree_build(struct rp_tracer *tracer, enum rp_way way);

/* The hop of @flow as far as it is known or inferred; NULL if it is neither. */
const struct rp_node *rp_tree_node(const struct rp_tree *tree, uint32_t flow, unsigned int hop);

/* wanted.c: adds the flows that the map needs at round->hop, the most needed first. */
void rp_plan_map_round(struct rp_tracer *tracer, struct rp_round *round);
void rp_learn_from_map_round(struct rp_tracer *tracer, const struct rp_round *round);

/* map.c */
void rp_write_map(struct rp_tracer *tracer, enum rp_way way);

/* suspects.c */
void rp_suspect_finding(struct rp_tracer *tracer, const struct rp_finding *finding);
void rp_add_suspect(struct rp_tracer *tracer, const struct rp_finding *finding, enum rp_way way,
		    bool is_from_routers);
void rp_suspect_other_lossy_paths(struct rp_tracer *tracer, enum rp_way way);

/* router_errors.c */
void rp_suspect_router_errors(struct rp_tracer *tracer);

/* placement.c: a placement for @suspect between two hops of @flow. It gets their addresses if they
 * are known. */
struct rp_placement rp_placement_between(const struct rp_tracer *tracer,
					 const struct rp_suspect *suspect, uint16_t flow,
					 unsigned int from_hop, unsigned int to_hop);
void rp_record_placement(struct rp_tracer *tracer, const struct rp_placement *placement);
void rp_record_no_placement(struct rp_tracer *tracer, const struct rp_suspect *suspect,
			    enum rp_grounds grounds);

void rp_fill_in_next_hop(const struct rp_tracer *tracer, uint16_t flow, struct rp_link *link);

/* refusal.c: if a router has refused the frames of that flow, places the fault and returns true. */
bool rp_place_refusal(struct rp_tracer *tracer, const struct rp_suspect *suspect, uint16_t index);
bool rp_refusal_is_placed(const struct rp_suspect *suspect, const struct rp_flow *flow);
void rp_move_to_refusing_router(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
				struct rp_placement *placement);

/* loop.c */
unsigned int rp_find_looping_flow(const struct rp_tracer *tracer, const struct rp_suspect *suspect);
unsigned int rp_next_hop_of_loop(const struct rp_side *side, const struct rp_suspect *suspect,
				 unsigned int index);
void rp_place_loop(struct rp_tracer *tracer, const struct rp_suspect *suspect, uint16_t index);

/* silence.c: for a flow whose frames get as far as @hop. */
struct rp_placement rp_placement_after(const struct rp_tracer *tracer,
				       const struct rp_suspect *suspect, uint16_t flow,
				       unsigned int hop);
