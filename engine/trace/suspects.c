/* Which faults are to be placed, and on which flows. */
#include <math.h>

#include "trace/state.h"

#define VANISHING_LOSS	  0.97
#define OTHER_PATH_LOSSES 3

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

static bool may_have_several_links(const struct rp_suspect *suspect)
{
	return suspect->blank.cause == RP_CAUSE_BAD_PATH && !suspect->form.is_large &&
	       !suspect->blank.is_from_routers;
}

static struct rp_tries probes_of(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow)
{
	return tracer->setup.results->of[way][flow].probes;
}

/* The flow that the user has named comes first, then those that were refused, then the worst. */
static uint32_t priority_of(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow)
{
	if (tracer->setup.evidence->is_of_one_flow && flow == 0)
		return UINT32_MAX;
	if (tracer->sides[way].flows[flow].refusal.reason)
		return UINT32_MAX - 1;
	return 1 + rp_tries_lost(probes_of(tracer, way, flow));
}

/* Adds a copy of @suspect, with the first few of those flows. */
static void add_with_flows(struct rp_tracer *tracer, struct rp_suspect suspect,
			   const bool has_fault[RP_PORTS_MAX])
{
	enum rp_way way = suspect.blank.link.way;
	uint32_t priorities[RP_PORTS_MAX] = { 0 };

	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		if (has_fault[flow])
			priorities[flow] = priority_of(tracer, way, flow);
	while (suspect.flow_count < RP_SUSPECT_FLOWS) {
		uint16_t best = 0;

		for (uint16_t flow = 0; flow < tracer->setup.flows; flow++)
			if (priorities[flow] > priorities[best])
				best = flow;
		if (!priorities[best])
			break;
		priorities[best] = 0;
		suspect.flows[suspect.flow_count++] = best;
	}
	if (!suspect.flow_count || tracer->suspect_count == RP_SUSPECTS_MAX)
		return;
	if (tracer->setup.evidence->is_of_one_flow && suspect.flows[0] != 0)
		return;
	tracer->sides[way].flows[suspect.flows[0]].is_needed = true;
	tracer->suspects[tracer->suspect_count++] = suspect;
}

/* The same for one of several links of a finding, which has a loss of its own. */
static void add_part(struct rp_tracer *tracer, const struct rp_suspect *whole,
		     const bool has_fault[RP_PORTS_MAX])
{
	struct rp_suspect part = { .blank = whole->blank,
				   .form = whole->form,
				   .is_on_some_paths = true,
				   .has_direction = whole->has_direction };
	struct rp_tries probes = { 0 };

	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		if (has_fault[flow])
			rp_tries_add(&probes, probes_of(tracer, whole->blank.link.way, flow));
	part.blank.probes = probes;
	part.loss = rp_ratio(rp_tries_lost(probes), probes.asked);
	part.method = part.loss >= VANISHING_LOSS ? &rp_vanishing_method : &rp_loss_method;
	add_with_flows(tracer, part, has_fault);
}

/* True if far more of those flows have lost everything than the loss of the rest explains. */
static bool has_dead_and_lossy_flows(const struct rp_tracer *tracer, enum rp_way way,
				     const bool has_fault[RP_PORTS_MAX])
{
	struct rp_tries lossy = { 0 };
	double expected = 0;
	uint32_t dead = 0;

	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		if (has_fault[flow] && probes_of(tracer, way, flow).answered)
			rp_tries_add(&lossy, probes_of(tracer, way, flow));
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++) {
		struct rp_tries probes = probes_of(tracer, way, flow);

		if (!has_fault[flow])
			continue;
		dead += !probes.answered;
		expected += pow(rp_ratio(rp_tries_lost(lossy), lossy.asked), probes.asked);
	}
	return lossy.answered >= OTHER_PATH_LOSSES && dead >= 3 * expected + 3;
}

static void add_dead_and_lossy_parts(struct rp_tracer *tracer, const struct rp_suspect *whole,
				     const bool has_fault[RP_PORTS_MAX])
{
	bool is_dead[RP_PORTS_MAX] = { 0 }, is_lossy[RP_PORTS_MAX] = { 0 };

	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++) {
		is_lossy[flow] =
			has_fault[flow] && probes_of(tracer, whole->blank.link.way, flow).answered;
		is_dead[flow] = has_fault[flow] && !is_lossy[flow];
	}
	add_part(tracer, whole, is_dead);
	add_part(tracer, whole, is_lossy);
}

void rp_add_suspect(struct rp_tracer *tracer, const struct rp_finding *finding, enum rp_way way,
		    bool is_from_routers)
{
	const struct rp_port_list *ports = rp_finding_ports(finding, way);
	double loss = finding->sent.value ? rp_ratio(finding->lost.value, finding->sent.value) : 1;
	bool needs_class =
		finding->cause == RP_CAUSE_CLASS_DROP || finding->cause == RP_CAUSE_REMARKED;
	const struct rp_suspect suspect = {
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
	bool has_fault[RP_PORTS_MAX] = { 0 };

	if (!tracer->sides[way].is_traced || !suspect.method)
		return;
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		has_fault[flow] =
			!ports->count || rp_port_list_has(ports, rp_flow_port(tracer, way, flow));
	if (may_have_several_links(&suspect) && ports->count &&
	    has_dead_and_lossy_flows(tracer, way, has_fault))
		add_dead_and_lossy_parts(tracer, &suspect, has_fault);
	else
		add_with_flows(tracer, suspect, has_fault);
}

static bool has_several_addresses(const struct rp_tree *tree, const struct rp_node *node)
{
	for (const struct rp_node *other = tree->nodes; other < tree->nodes + tree->count; other++)
		if (other->hop == node->hop && !rp_gid_equal(&other->at.address, &node->at.address))
			return true;
	return false;
}

/* False only if their paths are known, and have no hop in common that other flows avoid. */
static bool may_share_a_link(const struct rp_side *side, uint32_t a, uint32_t b)
{
	for (unsigned int hop = 1; hop < side->receiver_hop; hop++) {
		const struct rp_node *ours = rp_tree_node(&side->tree, a, hop);
		const struct rp_node *theirs = rp_tree_node(&side->tree, b, hop);

		if (!ours || !theirs)
			return true;
		if (ours->is_last)
			return ours == theirs;
		if (rp_gid_equal(&ours->at.address, &theirs->at.address) &&
		    has_several_addresses(&side->tree, ours))
			return true;
	}
	return side->tree.shared_hop ||
	       rp_tree_node(&side->tree, a, side->receiver_hop - 1) ==
		       rp_tree_node(&side->tree, b, side->receiver_hop - 1);
}

static bool is_explained(const struct rp_tracer *tracer, enum rp_way way, uint32_t flow)
{
	for (unsigned int i = 0; i < tracer->suspect_count; i++) {
		const struct rp_suspect *suspect = &tracer->suspects[i];

		if (suspect->blank.link.way != way || suspect->method == &rp_rewrite_method)
			continue;
		if (!suspect->is_on_some_paths ||
		    may_share_a_link(&tracer->sides[way], suspect->flows[0], flow))
			return true;
	}
	return false;
}

static const struct rp_suspect *find_lossy_suspect(const struct rp_tracer *tracer, enum rp_way way)
{
	for (unsigned int i = 0; i < tracer->suspect_count; i++) {
		const struct rp_suspect *suspect = &tracer->suspects[i];

		if (suspect->blank.link.way == way && suspect->method == &rp_loss_method &&
		    may_have_several_links(suspect))
			return suspect;
	}
	return NULL;
}

/* The experiment takes two links with a similar loss for one fault. Their paths tell them apart. */
void rp_suspect_other_lossy_paths(struct rp_tracer *tracer, enum rp_way way)
{
	const struct rp_suspect *whole = find_lossy_suspect(tracer, way);
	const struct rp_side *side = &tracer->sides[way];
	unsigned int hop = (unsigned int)rp_excess(side->receiver_hop, 1);

	for (uint32_t flow = 0; whole && hop && flow < tracer->setup.flows; flow++) {
		const struct rp_node *node = rp_tree_node(&side->tree, flow, hop);
		struct rp_tries probes = probes_of(tracer, way, flow);
		bool has_fault[RP_PORTS_MAX] = { 0 };

		if (!node || !probes.answered || rp_tries_lost(probes) < OTHER_PATH_LOSSES ||
		    is_explained(tracer, way, flow))
			continue;
		for (uint32_t other = 0; other < tracer->setup.flows; other++)
			has_fault[other] = rp_tree_node(&side->tree, other, hop) == node;
		add_part(tracer, whole, has_fault);
	}
}

void rp_suspect_finding(struct rp_tracer *tracer, const struct rp_finding *finding)
{
	if (finding->direction != RP_REVERSE)
		rp_add_suspect(tracer, finding, RP_THERE, false);
	if (finding->direction == RP_REVERSE || finding->direction == RP_BOTH)
		rp_add_suspect(tracer, finding, RP_BACK, false);
}
