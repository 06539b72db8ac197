/* Places a fault that loses every frame of its kind, after the last router that answers for one. */
#include "trace/state.h"

#define SILENT_ROUNDS 2

/* A large frame must not reach a peer that does not expect it. */
static unsigned int last_hop_to_ask(const struct rp_tracer *tracer,
				    const struct rp_suspect *suspect, struct rp_reach reach)
{
	unsigned int receiver_hop = rp_side_of(tracer, suspect)->receiver_hop;

	if (suspect->form.is_large && !tracer->setup.server_qpn)
		return (unsigned int)rp_excess(receiver_hop, 1);
	if (reach.hop < receiver_hop)
		return receiver_hop;
	return (unsigned int)rp_min(reach.hop + RP_SILENT_HOPS_MAX, RP_HOPS_MAX);
}

static bool is_open(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
		    unsigned int index, unsigned int hop)
{
	const struct rp_flow *flow = &rp_side_of(tracer, suspect)->flows[suspect->flows[index]];
	struct rp_reach reach;

	if (suspect->silent_rounds[index][hop] >= SILENT_ROUNDS || flow->is_unusable)
		return false;
	if (rp_refusal_is_placed(suspect, flow))
		return false;
	reach = rp_reach_of(tracer, suspect, suspect->flows[index]);
	return !reach.has_arrived && hop > reach.hop &&
	       hop <= last_hop_to_ask(tracer, suspect, reach);
}

static void plan(struct rp_tracer *tracer, struct rp_suspect *suspect, struct rp_round *round)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);
	unsigned int looping = rp_find_looping_flow(tracer, suspect);

	round->form = suspect->form;
	if (looping < suspect->flow_count) {
		if (round->hop == rp_next_hop_of_loop(side, suspect, looping))
			rp_round_add(tracer, round, suspect->flows[looping]);
		return;
	}
	for (unsigned int i = 0; i < suspect->flow_count; i++)
		if (is_open(tracer, suspect, i, round->hop))
			rp_round_add(tracer, round, suspect->flows[i]);
}

/* In a loop, a router may have spent its one error on the same frames at another hop. */
static void learn(struct rp_suspect *suspect, const struct rp_round *round)
{
	if (round->answered)
		suspect->answered_ns = rp_now();
	if (!round->is_rested || rp_now() < suspect->answered_ns + RP_SECOND)
		return;
	for (unsigned int i = 0; i < suspect->flow_count; i++)
		for (unsigned int j = 0; j < round->count; j++)
			if (round->flows[j] == suspect->flows[i])
				suspect->silent_rounds[i][round->hop]++;
}

static bool is_settled(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
		       unsigned int index)
{
	for (unsigned int hop = 1; hop <= RP_HOPS_MAX; hop++)
		if (is_open(tracer, suspect, index, hop))
			return false;
	return !rp_side_of(tracer, suspect)->flows[suspect->flows[index]].is_unusable;
}

/* On the way down, one router answers from another address for each link that leads to it. */
static bool is_same_link(const struct rp_side *side, const struct rp_link *a,
			 const struct rp_link *b)
{
	if (a->from_hop != b->from_hop)
		return false;
	if (a->from_hop > 2 || side->tree.sprayed_hop || rp_gid_is_zero(&a->from) ||
	    rp_gid_is_zero(&b->from))
		return true;
	return rp_gid_equal(&a->from, &b->from) &&
	       (rp_gid_equal(&a->to, &b->to) || a->from_hop == 2 || rp_gid_is_zero(&a->to) ||
		rp_gid_is_zero(&b->to));
}

struct groups {
	struct rp_placement of[RP_SUSPECT_FLOWS];
	unsigned int count;
	bool passes_all_routers;
};

static void add_to_groups(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			  uint16_t flow, struct groups *groups)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);
	struct rp_reach reach = rp_reach_of(tracer, suspect, flow);
	bool may_be_way_back = !suspect->has_direction && reach.hop + 1 == side->receiver_hop;
	struct rp_placement placement;

	if (reach.has_arrived || may_be_way_back) {
		groups->passes_all_routers = true;
		return;
	}
	if (!reach.hop && (!suspect->has_direction || suspect->is_on_some_paths))
		return;
	placement = rp_placement_after(tracer, suspect, flow, reach.hop);
	for (unsigned int i = 0; i < groups->count; i++) {
		if (!is_same_link(side, &groups->of[i].link, &placement.link))
			continue;
		if (rp_gid_is_zero(&groups->of[i].link.from))
			groups->of[i].link = placement.link;
		rp_port_list_add(&groups->of[i].ports, placement.ports.at[0]);
		return;
	}
	groups->of[groups->count++] = placement;
}

/* Where a few frames get through, they would pass for a second link. */
static void keep_largest_group(struct groups *groups)
{
	for (unsigned int i = 1; i < groups->count; i++)
		if (groups->of[i].ports.count > groups->of[0].ports.count)
			groups->of[0] = groups->of[i];
	groups->count = (unsigned int)rp_min(groups->count, 1);
}

/* What looks like the last router may be an earlier one, on a path that is longer. */
static void allow_for_longer_path(struct groups *groups)
{
	for (unsigned int i = 0; i < groups->count; i++) {
		struct rp_link *link = &groups->of[i].link;

		if (groups->of[i].grounds != RP_ROUTER_DOES_NOT_FORWARD)
			continue;
		groups->of[i].grounds = RP_NOTHING_ANSWERS_BEYOND;
		link->from = link->to;
		link->to = (struct rp_gid){ 0 };
		link->from_hop++;
		link->to_hop++;
	}
}

static void place(struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	unsigned int flows = tracer->setup.evidence->is_of_one_flow ? 1 : suspect->flow_count;
	unsigned int looping = rp_find_looping_flow(tracer, suspect);
	struct groups groups = { .count = 0 };

	if (looping < suspect->flow_count) {
		rp_place_loop(tracer, suspect, suspect->flows[looping]);
		return;
	}
	for (unsigned int i = 0; i < flows; i++)
		if (rp_place_refusal(tracer, suspect, suspect->flows[i]))
			return;
	for (unsigned int i = 0; i < flows; i++)
		if (is_settled(tracer, suspect, i))
			add_to_groups(tracer, suspect, suspect->flows[i], &groups);
	if (suspect->loss < RP_DEAD_LOSS || !suspect->is_on_some_paths)
		keep_largest_group(&groups);
	if (groups.count == 1)
		rp_move_to_refusing_router(tracer, suspect, &groups.of[0]);
	else
		allow_for_longer_path(&groups);
	for (unsigned int i = 0; i < groups.count; i++)
		rp_record_placement(tracer, &groups.of[i]);
	if (!groups.count)
		rp_record_no_placement(tracer, suspect,
				       groups.passes_all_routers ? RP_ALL_ROUTERS_ARE_PASSED
								 : RP_TOO_FEW_ANSWERS);
}

const struct rp_method rp_vanishing_method = {
	.plan = plan,
	.learn = learn,
	.place = place,
	.needs_all_errors = true,
};
