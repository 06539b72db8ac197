/* Places a fault that loses every frame of its kind, after the last router that answers for one. */
#include "trace/state.h"

#define SILENT_ROUNDS  2
#define AGREEING_FLOWS 3
#define DEAD_LOSS      0.995

/* How far the suspect's frames get on one flow. */
struct reach {
	unsigned int hop;
	bool has_arrived;
};

static const struct rp_side *side_of(const struct rp_tracer *tracer,
				     const struct rp_suspect *suspect)
{
	return &tracer->sides[suspect->blank.link.way];
}

static struct reach reach_of(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			     uint16_t flow)
{
	struct reach reach = { 0 };

	for (uint32_t id = 0; id < tracer->probe_count; id++) {
		const struct rp_hop_probe *probe = &tracer->probes[id];

		if (probe->way != suspect->blank.link.way || probe->flow != flow ||
		    !rp_form_equal(probe->form, suspect->form))
			continue;
		reach.has_arrived |= probe->outcome == RP_HOP_PROBE_ARRIVED;
		if (probe->outcome == RP_HOP_PROBE_EXPIRED)
			reach.hop = (unsigned int)rp_max(reach.hop, probe->hop);
	}
	return reach;
}

static unsigned int refusing_hop(const struct rp_flow *flow)
{
	return rp_find_hop(flow, &flow->refusal.from, RP_HOPS_MAX + 1);
}

static bool is_refused(const struct rp_suspect *suspect, const struct rp_flow *flow)
{
	if (flow->refusal.reason == RP_ICMP_TOO_BIG)
		return suspect->form.is_large;
	return flow->refusal.reason != RP_ICMP_NONE;
}

/* The index of the first of the suspect's flows that goes in a circle; or their count. */
static unsigned int find_looping_flow(const struct rp_tracer *tracer,
				      const struct rp_suspect *suspect)
{
	unsigned int i = 0;

	while (i < suspect->flow_count &&
	       !rp_flow_loops(tracer, suspect->blank.link.way, suspect->flows[i]))
		i++;
	return i;
}

/* The routers of a loop are at many hops and share their errors, so one hop is asked at a time. */
static unsigned int next_hop_of_loop(const struct rp_side *side, const struct rp_suspect *suspect,
				     unsigned int index)
{
	const struct rp_flow *flow = &side->flows[suspect->flows[index]];

	for (unsigned int hop = 1; hop < rp_first_repeated_hop(flow); hop++)
		if (!flow->hops[hop].answers &&
		    suspect->silent_rounds[index][hop] < 3 * SILENT_ROUNDS)
			return hop;
	return 0;
}

/* A large frame must not reach a peer that does not expect it. */
static unsigned int last_hop_to_ask(const struct rp_tracer *tracer,
				    const struct rp_suspect *suspect, struct reach reach)
{
	unsigned int receiver_hop = side_of(tracer, suspect)->receiver_hop;

	if (suspect->form.is_large && !tracer->setup.server_qpn)
		return (unsigned int)rp_excess(receiver_hop, 1);
	if (reach.hop < receiver_hop)
		return receiver_hop;
	return (unsigned int)rp_min(reach.hop + RP_SILENT_HOPS_MAX, RP_HOPS_MAX);
}

static bool is_open(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
		    unsigned int index, unsigned int hop)
{
	const struct rp_flow *flow = &side_of(tracer, suspect)->flows[suspect->flows[index]];
	struct reach reach;

	if (suspect->silent_rounds[index][hop] >= SILENT_ROUNDS || flow->is_unusable)
		return false;
	if (is_refused(suspect, flow) && refusing_hop(flow))
		return false;
	reach = reach_of(tracer, suspect, suspect->flows[index]);
	return !reach.has_arrived && hop > reach.hop &&
	       hop <= last_hop_to_ask(tracer, suspect, reach);
}

static void plan(struct rp_tracer *tracer, struct rp_suspect *suspect, struct rp_round *round)
{
	const struct rp_side *side = side_of(tracer, suspect);
	unsigned int looping = find_looping_flow(tracer, suspect);

	round->form = suspect->form;
	if (looping < suspect->flow_count) {
		if (round->hop == next_hop_of_loop(side, suspect, looping))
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

/* Where small frames pass, the map may know the next hop from other flows. */
static void fill_in_next_hop(const struct rp_tracer *tracer, uint16_t flow, struct rp_link *link)
{
	const struct rp_tree *tree = &tracer->sides[link->way].tree;
	const struct rp_node *node = rp_tree_node(tree, flow, rp_min(link->to_hop, RP_HOPS_MAX));

	if (node && rp_gid_is_zero(&link->to))
		link->to = node->at.address;
}

bool rp_place_refusal(struct rp_tracer *tracer, const struct rp_suspect *suspect, uint16_t index)
{
	const struct rp_flow *flow = &side_of(tracer, suspect)->flows[index];
	unsigned int hop = refusing_hop(flow);
	struct rp_placement placement;

	if (!is_refused(suspect, flow))
		return false;
	/* Linux looks for a route before it looks at the hop limit. */
	if (!hop)
		hop = reach_of(tracer, suspect, index).hop +
		      (flow->refusal.reason == RP_ICMP_NO_ROUTE);
	placement = rp_placement_between(tracer, suspect, index, hop, hop + 1);
	placement.grounds = RP_ROUTER_REFUSES;
	placement.icmp = flow->refusal;
	placement.link.from = flow->refusal.from;
	placement.link.is_proven = true;
	if (!refusing_hop(flow) || side_of(tracer, suspect)->tree.sprayed_hop)
		placement.link.to = (struct rp_gid){ 0 };
	else if (suspect->form.is_large)
		fill_in_next_hop(tracer, index, &placement.link);
	rp_record_placement(tracer, &placement);
	return true;
}

static bool is_on_a_good_path(const struct rp_path_map *map, unsigned int hop,
			      const struct rp_gid *address)
{
	RP_EACH(path, map->paths)
		if (path->end == RP_PATH_ARRIVES &&
		    rp_gid_equal(&path->hops[hop - 1].address, address))
			return true;
	return false;
}

/* The wrong turn is the first step of the circle that no good path takes. */
static void place_loop(struct rp_tracer *tracer, const struct rp_suspect *suspect, uint16_t index)
{
	const struct rp_path_map *map =
		&tracer->setup.evidence->trace.maps[suspect->blank.link.way];
	const struct rp_flow *flow = &side_of(tracer, suspect)->flows[index];
	unsigned int end = rp_first_repeated_hop(flow);
	unsigned int hop = rp_find_hop(flow, &flow->hops[end].address, end);
	struct rp_placement placement;
	bool is_short = end == hop + 2;

	if (hop == 1 || is_on_a_good_path(map, hop, &flow->hops[hop].address))
		hop = end - 1;
	while (hop + 1 < end && is_on_a_good_path(map, hop + 1, &flow->hops[hop + 1].address))
		hop++;
	placement = rp_placement_between(tracer, suspect, index, hop, hop + 1);
	placement.grounds = RP_ROUTE_LOOPS;
	placement.link.is_proven = is_short && !rp_gid_is_zero(&placement.link.from) &&
				   !rp_gid_is_zero(&placement.link.to);
	rp_record_placement(tracer, &placement);
}

static bool is_silent_at(const struct rp_traced_path *path, unsigned int hop)
{
	return hop <= path->hop_count && rp_gid_is_zero(&path->hops[hop - 1].address);
}

/*
 * A router that never answers would hide a fault behind it. The good paths show that the last
 * router answers. For any other, only the opposite direction can show that.
 */
static bool next_router_would_answer(const struct rp_tracer *tracer, const struct rp_link *link)
{
	const struct rp_path_map *maps = tracer->setup.evidence->trace.maps;
	const struct rp_path_map *opposite = &maps[!link->way];
	unsigned int receiver_hop = tracer->sides[link->way].receiver_hop;
	unsigned int opposite_hop = (unsigned int)rp_excess(receiver_hop, link->to_hop);

	if (!opposite_hop)
		return false;
	RP_EACH(path, maps[link->way].paths)
		if (path->end == RP_PATH_ARRIVES && is_silent_at(path, link->to_hop))
			return false;
	if (opposite_hop == 1)
		return true;
	RP_EACH(path, opposite->paths)
		if (path->hop_count < opposite_hop || is_silent_at(path, opposite_hop))
			return false;
	return opposite->is_traced &&
	       (opposite->is_complete || opposite->doubtful_hop > opposite_hop);
}

/* True if the suspect's flows all have one address at @hop, although other flows have others. */
static bool flows_agree_at(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			   unsigned int hop)
{
	const struct rp_side *side = side_of(tracer, suspect);
	const struct rp_gid *address = &side->flows[suspect->flows[0]].hops[hop].address;
	unsigned int agreeing = 0;

	for (unsigned int i = 0; i < suspect->flow_count; i++) {
		const struct rp_flow_hop *at = &side->flows[suspect->flows[i]].hops[hop];

		if (at->answers && !rp_gid_equal(&at->address, address))
			return false;
		agreeing += at->answers > 0;
	}
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++) {
		const struct rp_flow_hop *at = &side->flows[flow].hops[hop];

		if (at->state == RP_HOP_ANSWERS && !rp_gid_equal(&at->address, address))
			return agreeing >= rp_min(AGREEING_FLOWS, suspect->flow_count);
	}
	return false;
}

/* The last link carries the good flows too. So if the bad ones came one way, that way is bad. */
static bool is_lost_in_last_router(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
				   unsigned int hop)
{
	if (hop + 1 != side_of(tracer, suspect)->receiver_hop || hop < 2 ||
	    !suspect->is_on_some_paths)
		return false;
	if (rp_has_longer_paths(tracer, RP_THERE) || rp_has_longer_paths(tracer, RP_BACK))
		return false;
	return flows_agree_at(tracer, suspect, hop) || flows_agree_at(tracer, suspect, hop - 1);
}

static bool is_always_silent(const struct rp_path_map *map, unsigned int hop)
{
	bool has_good_path = false;

	RP_EACH(path, map->paths) {
		if (path->end == RP_PATH_ARRIVES && !is_silent_at(path, hop))
			return false;
		has_good_path |= path->end == RP_PATH_ARRIVES;
	}
	return has_good_path;
}

static bool silence_may_mislead(const struct rp_tracer *tracer, enum rp_way way)
{
	if (way == RP_BACK && tracer->server_is_shared)
		return true;
	return tracer->sides[way].tree.sprayed_hop || rp_has_longer_paths(tracer, way);
}

static struct rp_placement placement_after(const struct rp_tracer *tracer,
					   const struct rp_suspect *suspect, uint16_t flow,
					   unsigned int hop)
{
	struct rp_placement placement = rp_placement_between(tracer, suspect, flow, hop, hop + 1);
	bool plain_frames_pass = !rp_form_equal(suspect->form, rp_plain_form(tracer));
	struct rp_link *link = &placement.link;

	if (is_lost_in_last_router(tracer, suspect, hop)) {
		placement = rp_placement_between(tracer, suspect, flow, hop - 1, hop);
		placement.grounds = RP_ROUTER_DOES_NOT_FORWARD;
		return placement;
	}
	placement.grounds = RP_NOTHING_ANSWERS_BEYOND;
	while (is_always_silent(&tracer->setup.evidence->trace.maps[link->way], link->to_hop))
		link->to_hop++;
	if (plain_frames_pass)
		fill_in_next_hop(tracer, flow, link);
	link->is_proven = !rp_gid_is_zero(&link->to) ||
			  (!plain_frames_pass && next_router_would_answer(tracer, link));
	if (link->to_hop > hop + 1 || suspect->loss < DEAD_LOSS ||
	    silence_may_mislead(tracer, link->way))
		link->is_proven = false;
	return placement;
}

static bool is_settled(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
		       unsigned int index)
{
	for (unsigned int hop = 1; hop <= RP_HOPS_MAX; hop++)
		if (is_open(tracer, suspect, index, hop))
			return false;
	return !side_of(tracer, suspect)->flows[suspect->flows[index]].is_unusable;
}

/* On the way down, one router answers from another address for each link that leads to it. */
static bool is_same_link(const struct rp_side *side, const struct rp_link *a,
			 const struct rp_link *b)
{
	if (a->from_hop != b->from_hop)
		return false;
	if (a->from_hop > 2 || side->tree.sprayed_hop)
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
	const struct rp_side *side = side_of(tracer, suspect);
	struct reach reach = reach_of(tracer, suspect, flow);
	bool may_be_way_back = !suspect->has_direction && reach.hop + 1 == side->receiver_hop;
	struct rp_placement placement;

	if (reach.has_arrived || may_be_way_back) {
		groups->passes_all_routers = true;
		return;
	}
	if (!reach.hop && (!suspect->has_direction || suspect->is_on_some_paths))
		return;
	placement = placement_after(tracer, suspect, flow, reach.hop);
	for (unsigned int i = 0; i < groups->count; i++) {
		if (!is_same_link(side, &groups->of[i].link, &placement.link))
			continue;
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

/* A router at the last hop may instead be on a longer path, with another link of the list after it.
 */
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

/* Linux says only rarely that it has no route, and then does not answer for the hop limit either.
 */
static void move_to_refusing_router(const struct rp_tracer *tracer,
				    const struct rp_suspect *suspect,
				    struct rp_placement *placement)
{
	const struct rp_icmp_error *error = tracer->setup.earlier_error;
	struct rp_link *link = &placement->link;

	if (link->way != RP_THERE || suspect->form.is_large || !rp_gid_is_zero(&link->to))
		return;
	if (error->reason != RP_ICMP_NO_ROUTE && error->reason != RP_ICMP_PROHIBITED)
		return;
	if (!rp_gid_equal(&error->from, &link->from))
		link->from_hop++;
	link->to_hop = link->from_hop + 1;
	link->from = error->from;
	link->is_proven = false;
	placement->grounds = RP_ROUTER_REFUSES;
	placement->icmp = *error;
}

static void place(struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	unsigned int flows = tracer->setup.evidence->is_of_one_flow ? 1 : suspect->flow_count;
	unsigned int looping = find_looping_flow(tracer, suspect);
	struct groups groups = { .count = 0 };

	if (looping < suspect->flow_count) {
		place_loop(tracer, suspect, suspect->flows[looping]);
		return;
	}
	for (unsigned int i = 0; i < flows; i++)
		if (rp_place_refusal(tracer, suspect, suspect->flows[i]))
			return;
	for (unsigned int i = 0; i < flows; i++)
		if (is_settled(tracer, suspect, i))
			add_to_groups(tracer, suspect, suspect->flows[i], &groups);
	if (suspect->loss < DEAD_LOSS || !suspect->is_on_some_paths)
		keep_largest_group(&groups);
	if (groups.count == 1)
		move_to_refusing_router(tracer, suspect, &groups.of[0]);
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
