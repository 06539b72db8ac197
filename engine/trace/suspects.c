/* Which faults are to be placed, and on which flows. */
#include "trace/state.h"

#define VANISHING_LOSS 0.97

static const struct rp_method *method_for(const struct rp_finding *finding, double loss)
{
	switch (finding->cause) {
	case RP_CAUSE_REMARKED:
		return &rp_rewrite_method;
	case RP_CAUSE_PATH_MTU:
	case RP_CAUSE_ROCE_FILTERED:
	case RP_CAUSE_TTL_EXPIRED:
	case RP_CAUSE_UNREACHABLE:
		return &rp_vanishing_method;
	case RP_CAUSE_BAD_PATH:
	case RP_CAUSE_CLASS_DROP:
	case RP_CAUSE_LOSS:
		return loss >= VANISHING_LOSS ? &rp_vanishing_method : &rp_loss_method;
	default:
		return NULL;
	}
}

/* The flow that the user has named comes first, and then those that have lost most. */
static uint32_t priority_of(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow)
{
	struct rp_tries probes = tracer->setup.results->of[way][flow].probes;

	if (tracer->setup.evidence->is_of_one_flow && flow == 0)
		return UINT32_MAX;
	return 1 + rp_tries_lost(probes);
}

static void choose_flows(const struct rp_tracer *tracer, const struct rp_port_list *ports,
			 struct rp_suspect *suspect)
{
	enum rp_way way = suspect->blank.link.way;
	uint32_t priorities[RP_PORTS_MAX] = { 0 };

	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		if (!ports->count || rp_port_list_has(ports, rp_flow_port(tracer, way, flow)))
			priorities[flow] = priority_of(tracer, way, flow);
	while (suspect->flow_count < RP_SUSPECT_FLOWS) {
		uint16_t best = 0;

		for (uint16_t flow = 0; flow < tracer->setup.flows; flow++)
			if (priorities[flow] > priorities[best])
				best = flow;
		if (!priorities[best])
			return;
		priorities[best] = 0;
		suspect->flows[suspect->flow_count++] = best;
	}
}

static void add_suspect(struct rp_tracer *tracer, const struct rp_finding *finding, enum rp_way way,
			bool is_from_routers)
{
	const struct rp_port_list *ports = rp_finding_ports(finding, way);
	double loss = finding->sent.value ? rp_ratio(finding->lost.value, finding->sent.value) : 1;
	bool needs_class =
		finding->cause == RP_CAUSE_CLASS_DROP || finding->cause == RP_CAUSE_REMARKED;
	struct rp_suspect *suspect = &tracer->suspects[tracer->suspect_count];

	if (tracer->suspect_count == RP_SUSPECTS_MAX || !tracer->sides[way].is_traced ||
	    !method_for(finding, loss))
		return;
	*suspect = (struct rp_suspect){
		.method = method_for(finding, loss),
		.blank = { .cause = finding->cause,
			   .first_port = ports->count ? ports->at[0] : 0,
			   .rewrite = finding->rewrite,
			   .is_from_routers = is_from_routers,
			   .link.way = way },
		.form = { .is_large =
				  finding->cause == RP_CAUSE_PATH_MTU || finding->depends_on_size,
			  .is_marked = needs_class || rp_plain_form(tracer).is_marked },
		.loss = loss,
		.is_on_some_paths = rp_finding_depends_on_path(finding),
		.has_direction = finding->direction && finding->direction != RP_DIRECTION_UNKNOWN,
	};
	choose_flows(tracer, ports, suspect);
	if (!suspect->flow_count)
		return;
	tracer->sides[way].flows[suspect->flows[0]].is_needed = true;
	tracer->suspect_count++;
}

void rp_suspect_finding(struct rp_tracer *tracer, const struct rp_finding *finding)
{
	if (finding->direction != RP_REVERSE)
		add_suspect(tracer, finding, RP_THERE, false);
	if (finding->direction == RP_REVERSE || finding->direction == RP_BOTH)
		add_suspect(tracer, finding, RP_BACK, false);
}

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
			add_suspect(tracer, &finding, RP_THERE, true);
	}
}

static struct rp_gid address_at(const struct rp_tracer *tracer, enum rp_way way, uint16_t flow,
				unsigned int hop)
{
	const struct rp_gid *ends = tracer->setup.evidence->trace.ends;
	const struct rp_side *side = &tracer->sides[way];
	const struct rp_flow_hop *at = &side->flows[flow].hops[rp_min(hop, RP_HOPS_MAX)];

	if (hop == 0)
		return ends[way];
	if (at->state == RP_HOP_RECEIVER)
		return ends[!way];
	if (hop == side->receiver_hop && !at->answers && !rp_has_longer_paths(tracer, way))
		return ends[!way];
	return at->address;
}

struct rp_placement rp_placement_between(const struct rp_tracer *tracer,
					 const struct rp_suspect *suspect, uint16_t flow,
					 unsigned int from_hop, unsigned int to_hop)
{
	struct rp_placement placement = suspect->blank;
	struct rp_link *link = &placement.link;

	link->is_known = true;
	link->from_hop = from_hop;
	link->to_hop = to_hop;
	link->from = address_at(tracer, link->way, flow, from_hop);
	link->to = address_at(tracer, link->way, flow, to_hop);
	rp_port_list_add(&placement.ports, rp_flow_port(tracer, link->way, flow));
	return placement;
}

void rp_record_placement(struct rp_tracer *tracer, const struct rp_placement *placement)
{
	struct rp_placement *added = rp_list_add(&tracer->setup.evidence->placements);

	if (added)
		*added = *placement;
}

void rp_record_no_placement(struct rp_tracer *tracer, const struct rp_suspect *suspect,
			    enum rp_grounds grounds)
{
	struct rp_placement placement = suspect->blank;

	placement.grounds = grounds;
	rp_port_list_add(&placement.ports,
			 rp_flow_port(tracer, placement.link.way, suspect->flows[0]));
	rp_record_placement(tracer, &placement);
}
