/* The faults that only the errors of routers show. */
#include "trace/state.h"

static bool find_rewrite(const struct rp_tracer *tracer, const struct rp_flow *flow,
			 struct rp_rewrite *found)
{
	const struct rp_path *asked = &tracer->setup.scope->asked;

	for (unsigned int hop = 1; hop <= RP_HOPS_MAX; hop++) {
		struct rp_maybe arrived = flow->hops[hop].traffic_class;
		const struct rp_rewrite rewrite = { asked->dscp, asked->ecn,
						    (uint8_t)(arrived.value >> 2),
						    arrived.value & RP_ECN_CE };

		if (arrived.set && rp_rewrite_is_harmful(&rewrite)) {
			*found = rewrite;
			return true;
		}
	}
	return false;
}

static bool shows(const struct rp_tracer *tracer, uint32_t index, struct rp_finding *finding)
{
	const struct rp_flow *flow = &tracer->sides[RP_THERE].flows[index];

	if (finding->cause == RP_CAUSE_REMARKED)
		return find_rewrite(tracer, flow, &finding->rewrite);
	if (finding->cause == RP_CAUSE_PATH_MTU)
		return flow->refusal.reason == RP_ICMP_TOO_BIG;
	if (flow->refusal.reason != RP_ICMP_NONE && flow->refusal.reason != RP_ICMP_TOO_BIG)
		return true;
	return rp_flow_loops(tracer, RP_THERE, index);
}

static bool is_suspected(const struct rp_tracer *tracer, enum rp_cause cause)
{
	for (unsigned int i = 0; i < tracer->suspect_count; i++) {
		enum rp_cause other = tracer->suspects[i].blank.cause;
		bool loses_small_frames = other != RP_CAUSE_REMARKED && other != RP_CAUSE_PATH_MTU;

		if (other == cause || (cause == RP_CAUSE_BAD_PATH && loses_small_frames))
			return true;
	}
	return false;
}

/* Without a server, these errors show what the probes from end to end may not. */
void rp_suspect_router_errors(struct rp_tracer *tracer)
{
	static const enum rp_cause causes[] = { RP_CAUSE_BAD_PATH, RP_CAUSE_PATH_MTU,
						RP_CAUSE_REMARKED };
	uint32_t flows = tracer->setup.evidence->is_of_one_flow ? 1 : tracer->setup.flows;
	const enum rp_cause *cause;

	RP_FOR_EACH(cause, causes) {
		struct rp_finding finding = { .cause = *cause, .direction = RP_FORWARD };

		for (uint32_t flow = 0; flow < flows; flow++)
			if (shows(tracer, flow, &finding))
				rp_port_list_add(&finding.ports,
						 rp_flow_port(tracer, RP_THERE, flow));
		if (finding.ports.count && !is_suspected(tracer, *cause))
			rp_add_suspect(tracer, &finding, RP_THERE, true);
	}
}
