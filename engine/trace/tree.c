/*
 * Sorts the flows by their hops, one hop after the other, and works out how many more each router
 * must answer before a further next hop is ruled out.
 */
#include <math.h>

#include "trace/state.h"

#define DEAD_FLOW_PROBES  2
#define INNER_HOP_CAUTION 16
#define SPRAYED_FLOWS	  2 /* one flow that has moved may only have met a change of routes */

/* One hop of the tree while it is made. */
struct step {
	struct rp_tracer *tracer;
	enum rp_way way;
	struct rp_side *side;
	struct rp_tree *tree;
	unsigned int hop;
	uint16_t first_parent, first_child;
};

/* So many flows that have shown @seen next hops rule out one more, if the hash is even. */
static unsigned int flows_needed(unsigned int seen, double doubt)
{
	double one_more = seen + 1;

	return (unsigned int)ceil(log(doubt / one_more) / log(seen / one_more));
}

const struct rp_node *rp_tree_node(const struct rp_tree *tree, uint32_t flow, unsigned int hop)
{
	uint16_t index = tree->node_of[hop][flow];

	return index == RP_NO_NODE ? NULL : &tree->nodes[index];
}

static bool is_shared(const struct rp_tree *tree, unsigned int hop)
{
	return tree->shared_hop && hop >= tree->shared_hop;
}

static uint16_t find_or_add_child(const struct step *step, uint16_t parent_index,
				  const struct rp_flow_hop *at)
{
	struct rp_tree *tree = step->tree;
	struct rp_node *parent = &tree->nodes[parent_index];

	for (uint16_t i = parent->first_child; i != RP_NO_NODE; i = tree->nodes[i].next_sibling) {
		struct rp_flow_hop *known = &tree->nodes[i].at;

		if (known->state != at->state)
			continue;
		if (!is_shared(tree, step->hop) && !rp_gid_equal(&known->address, &at->address))
			continue;
		if (!known->rtt_ns)
			*known = *at;
		if (at->rtt_ns)
			known->rtt_ns = rp_min(known->rtt_ns, at->rtt_ns);
		return i;
	}
	tree->nodes[tree->count] = (struct rp_node){ .at = *at,
						     .parent = parent_index,
						     .first_child = RP_NO_NODE,
						     .next_sibling = parent->first_child,
						     .hop = (uint8_t)step->hop };
	parent->first_child = tree->count;
	parent->children++;
	return tree->count++;
}

static bool may_lead_on(const struct step *step, uint32_t flow)
{
	struct rp_tries probes = step->tracer->setup.results->of[step->way][flow].probes;

	for (unsigned int hop = step->hop + 1; hop <= RP_HOPS_MAX; hop++)
		if (step->side->flows[flow].hops[hop].answers)
			return true;
	return probes.answered || probes.asked < DEAD_FLOW_PROBES;
}

/* The node from which @flow goes on to this hop, or NULL. */
static struct rp_node *parent_of(const struct step *step, uint32_t flow)
{
	uint16_t index = step->tree->node_of[step->hop - 1][flow];

	if (index == RP_NO_NODE || step->tree->nodes[index].is_last)
		return NULL;
	return &step->tree->nodes[index];
}

static void sort_measured_flows(const struct step *step)
{
	struct rp_tree *tree = step->tree;

	for (uint32_t flow = 0; flow < step->tracer->setup.flows; flow++) {
		struct rp_flow_hop at = step->side->flows[flow].hops[step->hop];
		struct rp_node *parent = parent_of(step, flow);
		uint16_t child;

		if (!parent)
			continue;
		parent->flows++;
		if (at.state == RP_HOP_UNKNOWN)
			continue;
		/* Where a hop has several addresses, one of them may have lost its way back. */
		if (at.state == RP_HOP_SILENT && step->hop == tree->shared_hop &&
		    may_lead_on(step, flow))
			at.state = RP_HOP_ANSWERS;
		parent->measured++;
		child = find_or_add_child(step, (uint16_t)(parent - tree->nodes), &at);
		tree->node_of[step->hop][flow] = child;
		tree->nodes[child].leads_on |= may_lead_on(step, flow);
		tree->nodes[child].has_arrivals |=
			rp_flow_always_arrives(step->tracer, step->way, flow);
		tree->branches[step->hop] |= parent->children > 1;
	}
}

static bool leads_to_receiver(const struct rp_tree *tree, const struct rp_node *parent)
{
	for (uint16_t i = parent->first_child; i != RP_NO_NODE; i = tree->nodes[i].next_sibling)
		if (tree->nodes[i].at.state == RP_HOP_RECEIVER)
			return true;
	return false;
}

static unsigned int count_addresses(const struct step *step)
{
	const struct rp_flow *flows = step->side->flows;
	unsigned int count = 0;

	for (uint32_t flow = 0; flow < step->tracer->setup.flows; flow++) {
		const struct rp_flow_hop *at = &flows[flow].hops[step->hop];
		bool is_new = at->state == RP_HOP_ANSWERS;

		for (uint32_t other = 0; is_new && other < flow; other++)
			is_new = !rp_gid_equal(&flows[other].hops[step->hop].address, &at->address);
		count += is_new;
	}
	return count;
}

/* The flows that took the same next hop as an earlier one of their node. */
static unsigned int count_repeats(const struct step *step)
{
	unsigned int repeats = 0;

	for (uint16_t i = step->first_parent; i < step->first_child; i++)
		repeats += step->tree->nodes[i].measured - step->tree->nodes[i].children;
	return repeats;
}

/* A mistake before the last router would put flows on wrong paths, so that takes more. */
static unsigned int repeats_needed(const struct step *step, double doubt)
{
	if (step->hop + 1 < step->side->receiver_hop)
		doubt /= INNER_HOP_CAUTION;
	return flows_needed(1, doubt) - 1;
}

/* They must be its first flows. Any that answer would leave out those of a silent router. */
static unsigned int count_first_measured(const struct step *step, const struct rp_node *parent,
					 unsigned int count)
{
	unsigned int measured = 0;

	for (uint32_t flow = 0; count && flow < step->tracer->setup.flows; flow++) {
		if (parent_of(step, flow) != parent)
			continue;
		measured += step->side->flows[flow].hops[step->hop].state != RP_HOP_UNKNOWN;
		count--;
	}
	return measured;
}

static void ask_ancestors_for_flows(struct rp_tree *tree, const struct rp_node *node)
{
	for (uint16_t i = node->parent; i != RP_NO_NODE; i = tree->nodes[i].parent)
		tree->nodes[i].must_supply = true;
}

/*
 * The last router may send one error a second for all paths together. If no router before such a
 * hop has shown a second next hop, they are taken to be alike, and their flows count together.
 */
static void count_missing_flows(const struct step *step, struct rp_node *parent)
{
	struct rp_tree *tree = step->tree;
	double doubt = 1 - step->tracer->setup.evidence->confidence;
	unsigned int parents = (unsigned int)rp_max(step->first_child - step->first_parent, 2);
	bool is_limited = step->side->levels[step->hop].is_limited;
	bool is_sprayed = step->hop == tree->sprayed_hop;
	unsigned int seen = is_sprayed ? count_addresses(step) : parent->children;
	unsigned int needed = flows_needed((unsigned int)rp_max(seen, 1), doubt / parents);
	unsigned int measured = count_first_measured(step, parent, needed);

	if (leads_to_receiver(tree, parent) || measured == needed)
		return;
	if (step->hop == step->side->receiver_hop && !parent->measured) {
		parent->missing = 1;
		return;
	}
	if (is_limited && !tree->branches[step->hop] && !is_sprayed) {
		parent->missing =
			!parent->measured || count_repeats(step) < repeats_needed(step, doubt);
		if (!tree->limited_hop && parent->measured < flows_needed(1, doubt))
			tree->limited_hop = step->hop;
		return;
	}
	parent->missing = (uint16_t)(needed - measured);
	if (parent->flows < needed)
		ask_ancestors_for_flows(tree, parent);
}

/* Where each router has only one next hop, the flows that were not measured take it too. */
static void infer_other_flows(const struct step *step)
{
	if (step->tree->branches[step->hop])
		return;
	for (uint32_t flow = 0; flow < step->tracer->setup.flows; flow++) {
		const struct rp_node *parent = parent_of(step, flow);
		uint16_t *child = &step->tree->node_of[step->hop][flow];

		if (!parent || parent->children != 1 || *child != RP_NO_NODE)
			continue;
		if (!parent->missing || !step->tree->is_strict)
			*child = parent->first_child;
	}
}

static bool goes_in_a_circle(const struct step *step, const struct rp_node *node)
{
	const struct rp_tree *tree = step->tree;

	if (!rp_may_be_in_loop(step->side, step->hop) || node->has_arrivals)
		return false;
	for (uint16_t i = node->parent; i != 0 && !rp_gid_is_zero(&node->at.address);
	     i = tree->nodes[i].parent)
		if (rp_gid_equal(&tree->nodes[i].at.address, &node->at.address))
			return true;
	return false;
}

static bool is_silent_for_good(const struct step *step, const struct rp_node *node)
{
	unsigned int silent_hops = 0;

	if (!node->leads_on)
		return true;
	if (step->side->receiver_hop)
		return step->hop >= step->side->receiver_hop;
	for (; node->at.state == RP_HOP_SILENT; node = &step->tree->nodes[node->parent])
		silent_hops++;
	return silent_hops >= RP_SILENT_HOPS_MAX;
}

static void find_end(const struct step *step, struct rp_node *node)
{
	node->is_last = true;
	if (node->at.state == RP_HOP_RECEIVER)
		node->end = RP_PATH_ARRIVES;
	else if (node->at.state == RP_HOP_SILENT && is_silent_for_good(step, node))
		node->end = RP_PATH_STOPS;
	else if (node->at.state == RP_HOP_ANSWERS && goes_in_a_circle(step, node))
		node->end = RP_PATH_LOOPS;
	else if (step->hop == RP_HOPS_MAX)
		node->end = RP_PATH_UNFINISHED;
	else
		node->is_last = false;
}

static void add_hop(const struct step *step)
{
	struct rp_tree *tree = step->tree;

	sort_measured_flows(step);
	for (uint16_t i = step->first_parent; i < step->first_child; i++) {
		if (tree->nodes[i].is_last)
			continue;
		count_missing_flows(step, &tree->nodes[i]);
		if (tree->nodes[i].missing && !tree->doubtful_hop)
			tree->doubtful_hop = step->hop;
	}
	infer_other_flows(step);
	for (uint16_t i = step->first_child; i < tree->count; i++)
		find_end(step, &tree->nodes[i]);
}

static void sort_flows(struct rp_tracer *tracer, enum rp_way way)
{
	struct rp_side *side = &tracer->sides[way];
	struct rp_tree *tree = &side->tree;
	struct step step = { .tracer = tracer, .way = way, .side = side, .tree = tree };

	memset(tree->node_of, 0xff, sizeof(tree->node_of));
	memset(tree->branches, 0, sizeof(tree->branches));
	tree->doubtful_hop = 0;
	tree->limited_hop = 0;
	tree->nodes[0] = (struct rp_node){ .parent = RP_NO_NODE, .first_child = RP_NO_NODE };
	tree->count = 1;
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		if (!side->flows[flow].is_unusable)
			tree->node_of[0][flow] = 0;
	for (step.hop = 1; step.hop <= RP_HOPS_MAX; step.hop++) {
		step.first_parent = step.first_child;
		step.first_child = tree->count;
		add_hop(&step);
	}
}

static unsigned int first_varying_hop(const struct rp_tracer *tracer, const struct rp_side *side)
{
	for (unsigned int hop = 1; hop <= RP_HOPS_MAX; hop++) {
		unsigned int varied = 0;

		for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
			varied += side->flows[flow].hops[hop].has_varied;
		if (varied >= SPRAYED_FLOWS)
			return hop;
	}
	return 0;
}

/* After a silent hop, flows of many routers are mixed, so their addresses show nothing. */
static bool follows_an_answer(const struct rp_tree *tree, const struct rp_node *node,
			      unsigned int hop)
{
	return node->hop == hop && node->at.state == RP_HOP_ANSWERS &&
	       tree->nodes[node->parent].at.state == RP_HOP_ANSWERS;
}

/* A router that answers from its way back to the sender shows every address after every hop. */
static bool has_unrelated_addresses(const struct rp_tree *tree, unsigned int hop)
{
	const struct rp_node *end = tree->nodes + tree->count;
	bool one_has_several = false, several_have_one = false;

	for (const struct rp_node *a = tree->nodes + 1; a < end; a++) {
		for (const struct rp_node *b = a + 1; follows_an_answer(tree, a, hop) && b < end;
		     b++) {
			if (!follows_an_answer(tree, b, hop))
				continue;
			one_has_several |= a->parent == b->parent;
			several_have_one |= rp_gid_equal(&a->at.address, &b->at.address);
		}
	}
	return one_has_several && several_have_one;
}

void rp_tree_build(struct rp_tracer *tracer, enum rp_way way)
{
	struct rp_side *side = &tracer->sides[way];
	struct rp_tree *tree = &side->tree;
	unsigned int last_router = (unsigned int)rp_excess(side->receiver_hop, 1);

	tree->sprayed_hop = first_varying_hop(tracer, side);
	tree->shared_hop = tree->sprayed_hop;
	sort_flows(tracer, way);
	if (tree->shared_hop || !has_unrelated_addresses(tree, last_router))
		return;
	tree->shared_hop = last_router;
	sort_flows(tracer, way);
}
