/* Where a trace has placed each fault, and on what grounds. */
#pragma once

#include "evidence/finding.h"

enum rp_grounds {
	/* With these, the link is unknown. */
	RP_NO_ROUTERS,
	RP_FRAMES_ARE_SPRAYED,
	RP_NO_CLASS_IS_QUOTED,
	RP_ALL_ROUTERS_ARE_PASSED,
	RP_TOO_FEW_ANSWERS,

	RP_NOTHING_ANSWERS_BEYOND,
	RP_ROUTER_DOES_NOT_FORWARD,
	RP_ROUTER_REFUSES,
	RP_ROUTE_LOOPS,
	RP_QUOTES_DIFFER,
	RP_LOSS_BEGINS,
};

struct rp_placement {
	/* The finding that it belongs to. */
	enum rp_cause cause;
	uint16_t first_port; /* of that finding in link.way; 0 if it has none */
	struct rp_rewrite rewrite;
	bool is_from_routers; /* only their errors show the fault, so there is no finding yet */

	struct rp_link link;
	enum rp_grounds grounds;
	struct rp_port_list ports; /* of the flows that were followed to that link */
	struct rp_tries probes;	   /* of this link, if its loss is not that of the whole finding */
	struct rp_icmp_error icmp; /* with RP_ROUTER_REFUSES */

	/* With RP_LOSS_BEGINS: the probes that should have drawn an error at the two hops. */
	struct rp_tries at_from, at_to;
	uint32_t flows_on_link, flows_elsewhere;
};

struct rp_trace_evidence {
	struct rp_trace trace;
	RP_LIST(struct rp_placement) placements;
	double confidence;	   /* that was asked for */
	bool is_the_command;	   /* and not the last step of diag */
	bool wants_whole_map;	   /* and not only the places of the faults */
	bool is_of_one_flow;	   /* that of asked_sport */
	bool has_classes[RP_WAYS]; /* the routers' quotes were read */
	bool server_cannot_trace;
};

static inline const struct rp_port_list *rp_finding_ports(const struct rp_finding *finding,
							  enum rp_way way)
{
	return way == RP_THERE ? &finding->ports : &finding->return_ports;
}

static inline bool rp_finding_depends_on_path(const struct rp_finding *finding)
{
	return finding->cause == RP_CAUSE_BAD_PATH || finding->ports.count ||
	       finding->return_ports.count;
}

static inline void rp_trace_evidence_free(struct rp_trace_evidence *evidence)
{
	rp_trace_free(&evidence->trace);
	rp_list_free(&evidence->placements.any);
}
