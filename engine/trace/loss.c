/*
 * Places a link that loses some frames. Link N leads to hop N. The loss of all flows shows which
 * links the bad ones share. Where several fit, trains of hop probes decide. A router that limits
 * its errors answers the start of a train and not its end, so a gap before the last answer is a
 * probe that did not get that far.
 */
#include <math.h>

#include "base/statistics.h"
#include "trace/state.h"

#define BACKGROUND_LOSS 0.002
#define TRAIN_MIN	8
#define TRAIN_MAX	16

/* Addresses may mislead, so what the flows share makes no link more than 20 times less likely. */
#define SHARING_LOG_ODDS_MAX  3.0
#define WHOLE_ROUTER_LOG_ODDS 1.5 /* against a router that loses on all its links */
#define COMMON_LINK_LOG_ODDS  9.0 /* against a link that the good flows cross too */

#define SETTLED_DOUBT  0.001
#define PLAUSIBLE_ODDS 0.5 /* against the best link; the result spans all such links */

/* Trains from end to end must show the loss too. A policer, for one, takes only their ends. */
#define CHECK_LOSSES	 10
#define CHECK_PROBES_MAX 800

struct chances {
	double of[RP_HOPS_MAX + 1]; /* by link */
};

static unsigned int length_of(const struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	return rp_length_of(rp_side_of(tracer, suspect), suspect->flows[0]);
}

static double log_odds_of_loss(const struct rp_suspect *suspect, struct rp_tries probes)
{
	return rp_log_likelihood_ratio(rp_tries_lost(probes), probes.answered,
				       fmax(suspect->loss, 2 * BACKGROUND_LOSS), BACKGROUND_LOSS);
}

static bool has_same_address(const struct rp_tree *tree, uint32_t a, uint32_t b, unsigned int hop)
{
	const struct rp_node *first = rp_tree_node(tree, a, hop);
	const struct rp_node *second = rp_tree_node(tree, b, hop);

	return first && second && rp_gid_equal(&first->at.address, &second->at.address);
}

struct sharing {
	struct rp_tries probes;
	uint32_t flows, other_flows;
};

/* Of the flows whose whole path is known, those that have the suspect's addresses at both hops. */
static struct sharing flows_through(const struct rp_tracer *tracer,
				    const struct rp_suspect *suspect, unsigned int first_hop,
				    unsigned int second_hop)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);
	enum rp_way way = suspect->blank.link.way;
	struct sharing sharing = { 0 };

	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++) {
		if (!rp_tree_node(&side->tree, flow, rp_length_of(side, flow) - 1))
			continue;
		if (has_same_address(&side->tree, suspect->flows[0], flow, first_hop) &&
		    has_same_address(&side->tree, suspect->flows[0], flow, second_hop)) {
			rp_tries_add(&sharing.probes, tracer->setup.results->of[way][flow].probes);
			sharing.flows++;
		} else {
			sharing.other_flows++;
		}
	}
	return sharing;
}

/* The address of a hop may stand for its router, or for the link that leads to it. */
static double log_odds_by_sharing(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
				  unsigned int link)
{
	struct sharing both = flows_through(tracer, suspect, link - 1, link);
	struct sharing into = flows_through(tracer, suspect, link, link);
	struct sharing out_of = flows_through(tracer, suspect, link - 1, link - 1);
	double best = fmax(log_odds_of_loss(suspect, both.probes),
			   log_odds_of_loss(suspect, into.probes));

	return fmax(best, log_odds_of_loss(suspect, out_of.probes) - WHOLE_ROUTER_LOG_ODDS);
}

static bool touches_silent_hop(const struct rp_flow *flow, unsigned int link)
{
	return flow->hops[link].state == RP_HOP_SILENT ||
	       flow->hops[link - 1].state == RP_HOP_SILENT;
}

/* Every flow crosses the first link and the last, so those fit only where the others do not. */
static void weigh_sharing(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			  struct chances *log_odds)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);
	const struct rp_flow *flow = &side->flows[suspect->flows[0]];
	unsigned int last = rp_length_of(side, suspect->flows[0]);
	double of_all = log_odds_of_loss(suspect, flows_through(tracer, suspect, 0, 0).probes);
	double best = of_all;

	for (unsigned int link = 2; link < last; link++) {
		log_odds->of[link] = log_odds_by_sharing(tracer, suspect, link);
		best = fmax(best, log_odds->of[link]);
	}
	for (unsigned int link = 2; link < last; link++) {
		log_odds->of[link] = fmax(log_odds->of[link] - best, -SHARING_LOG_ODDS_MAX);
		if (touches_silent_hop(flow, link))
			log_odds->of[link] = 0;
	}
	log_odds->of[1] = fmax(of_all - best, -COMMON_LINK_LOG_ODDS);
	log_odds->of[last] = log_odds->of[1];
	if (!suspect->has_direction) /* the last link then stands for the way back too */
		log_odds->of[last] = fmax(log_odds->of[last], -SHARING_LOG_ODDS_MAX);
}

static bool can_check_trains(const struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	if (tracer->setup.server_qpn)
		return true;
	return !tracer->setup.channel->ops->count_rejects && !suspect->form.is_large;
}

static bool check_is_open(const struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	const struct rp_train_counts *check = &suspect->trains[length_of(tracer, suspect)];

	if (!can_check_trains(tracer, suspect) || check->sent >= CHECK_PROBES_MAX)
		return false;
	return rp_tries_lost(check->probes) < CHECK_LOSSES &&
	       suspect->loss * check->sent < 3 * CHECK_LOSSES;
}

static bool trains_show_loss(const struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	const struct rp_train_counts *check = &suspect->trains[length_of(tracer, suspect)];

	return !can_check_trains(tracer, suspect) || log_odds_of_loss(suspect, check->probes) > 0;
}

static struct chances weigh_links(const struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	unsigned int last = length_of(tracer, suspect);
	double best = -INFINITY, sum = 0;
	struct chances chances = { 0 };

	weigh_sharing(tracer, suspect, &chances);
	for (unsigned int link = 1; link <= last; link++) {
		for (unsigned int hop = link; hop < last && trains_show_loss(tracer, suspect);
		     hop++)
			chances.of[link] += log_odds_of_loss(suspect, suspect->trains[hop].probes);
		best = fmax(best, chances.of[link]);
	}
	for (unsigned int link = 1; link <= last; link++) {
		chances.of[link] = exp(chances.of[link] - best);
		sum += chances.of[link];
	}
	for (unsigned int link = 1; link <= last; link++)
		chances.of[link] /= sum;
	return chances;
}

/* True while the fault may lie on either side of that hop. */
static bool is_open(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
		    unsigned int hop)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);
	struct chances chances = weigh_links(tracer, suspect);
	double before = 0;

	if (side->flows[suspect->flows[0]].hops[hop].state == RP_HOP_SILENT)
		return false;
	for (unsigned int link = 1; link <= hop; link++)
		before += chances.of[link];
	return fmin(before, 1 - before) > SETTLED_DOUBT;
}

/* An error without a PSN is told from the next only by its port, so each probe needs its own. A
 * flow that has lost nothing may take another member of a bond. */
static void add_train(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
		      struct rp_round *round)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);
	const struct rp_node *node = rp_tree_node(&side->tree, suspect->flows[0], round->hop);
	uint64_t length =
		rp_min(TRAIN_MIN + 2 * suspect->trains[round->hop].latest_answers, TRAIN_MAX);

	if (!tracer->has_short_quotes || round->hop == rp_length_of(side, suspect->flows[0])) {
		for (uint64_t i = 0; i < length; i++)
			rp_round_add(tracer, round, suspect->flows[0]);
		return;
	}
	for (uint16_t flow = 0; node && flow < tracer->setup.flows && round->count < length; flow++)
		if (rp_tree_node(&side->tree, flow, round->hop) == node &&
		    rp_tries_lost(tracer->setup.results->of[round->way][flow].probes))
			rp_round_add(tracer, round, flow);
}

static bool can_be_placed(const struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);

	return rp_length_of(side, suspect->flows[0]) && !side->tree.sprayed_hop &&
	       rp_tree_node(&side->tree, suspect->flows[0],
			    rp_length_of(side, suspect->flows[0]) - 1);
}

/* Heavy loss can make a router look silent to the map, so a train asks it once more. */
static bool needs_first_train(const struct rp_side *side, const struct rp_suspect *suspect,
			      unsigned int hop)
{
	return hop < rp_length_of(side, suspect->flows[0]) &&
	       !side->flows[suspect->flows[0]].hops[hop].answers &&
	       suspect->trains[hop].sent < 4 * TRAIN_MIN;
}

static bool wants_train(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
			unsigned int hop)
{
	const struct rp_side *side = rp_side_of(tracer, suspect);

	if (needs_first_train(side, suspect, hop))
		return true;
	/* The whole map waits for the first router's errors. */
	if (hop == 1 && side->tree.nodes[0].missing)
		return false;
	if (hop > rp_length_of(side, suspect->flows[0]) || !can_be_placed(tracer, suspect))
		return false;
	if (hop == rp_length_of(side, suspect->flows[0]))
		return check_is_open(tracer, suspect);
	if (!check_is_open(tracer, suspect) && !trains_show_loss(tracer, suspect))
		return false;
	return is_open(tracer, suspect, hop);
}

static void plan(struct rp_tracer *tracer, struct rp_suspect *suspect, struct rp_round *round)
{
	round->form = suspect->form;
	round->is_train = true;
	if (wants_train(tracer, suspect, round->hop))
		add_train(tracer, suspect, round);
}

static void learn(struct rp_suspect *suspect, const struct rp_round *round)
{
	struct rp_train_counts *counts = &suspect->trains[round->hop];
	unsigned int length = round->count;

	while (length && !rp_hop_probe_is_answered(&round->probes[length - 1]))
		length--;
	rp_tries_add(&counts->probes, (struct rp_tries){ length, round->answered });
	counts->sent += round->count;
	counts->latest_answers = round->answered;
}

/* Only answers prove. They show how far frames get, and the good flows clear the last link. */
static bool is_proven(const struct rp_tracer *tracer, const struct rp_suspect *suspect,
		      const struct rp_link *link)
{
	unsigned int last = length_of(tracer, suspect);
	double log_odds = log_odds_of_loss(suspect, suspect->trains[link->from_hop].probes);
	struct chances by_sharing = { 0 };

	if (link->to_hop != link->from_hop + 1 ||
	    log_odds > log(SETTLED_DOUBT) + SHARING_LOG_ODDS_MAX / 2)
		return false;
	if (!can_check_trains(tracer, suspect) || !trains_show_loss(tracer, suspect) ||
	    rp_has_longer_paths(tracer, link->way))
		return false;
	weigh_sharing(tracer, suspect, &by_sharing);
	return link->to_hop == last ||
	       (link->to_hop + 1 == last && by_sharing.of[last] <= -COMMON_LINK_LOG_ODDS);
}

static void place_by_chances(struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	unsigned int last = length_of(tracer, suspect);
	struct chances chances = weigh_links(tracer, suspect);
	unsigned int first_link = 0, last_link = 0;
	struct rp_placement placement;
	struct sharing sharing;
	double best = 0;

	for (unsigned int link = 1; link <= last; link++)
		best = fmax(best, chances.of[link]);
	for (unsigned int link = 1; link <= last; link++) {
		if (chances.of[link] < PLAUSIBLE_ODDS * best)
			continue;
		if (!first_link)
			first_link = link;
		last_link = link;
	}
	if (first_link == 1 && last_link == last) {
		rp_record_no_placement(tracer, suspect, RP_TOO_FEW_ANSWERS);
		return;
	}
	if (last_link == last && !suspect->has_direction) {
		rp_record_no_placement(tracer, suspect, RP_ALL_ROUTERS_ARE_PASSED);
		return;
	}
	placement =
		rp_placement_between(tracer, suspect, suspect->flows[0], first_link - 1, last_link);
	sharing = flows_through(tracer, suspect, first_link - 1, rp_min(last_link, last - 1));
	placement.grounds = RP_LOSS_BEGINS;
	placement.link.is_proven = is_proven(tracer, suspect, &placement.link);
	if (suspect->is_on_some_paths) {
		placement.flows_on_link = sharing.flows;
		placement.flows_elsewhere = sharing.other_flows;
	}
	if (trains_show_loss(tracer, suspect)) {
		placement.at_from = suspect->trains[first_link - 1].probes;
		placement.at_to = suspect->trains[last_link].probes;
	}
	rp_record_placement(tracer, &placement);
}

static void place(struct rp_tracer *tracer, const struct rp_suspect *suspect)
{
	if (rp_place_refusal(tracer, suspect, suspect->flows[0]))
		return;
	if (rp_side_of(tracer, suspect)->tree.sprayed_hop)
		rp_record_no_placement(tracer, suspect, RP_FRAMES_ARE_SPRAYED);
	else if (!can_be_placed(tracer, suspect))
		rp_record_no_placement(tracer, suspect, RP_TOO_FEW_ANSWERS);
	else
		place_by_chances(tracer, suspect);
}

const struct rp_method rp_loss_method = { .plan = plan, .learn = learn, .place = place };
