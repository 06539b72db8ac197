/* Which flows the map asks next. A router may answer only the first, so the order matters. */
#include <stdlib.h>

#include "trace/state.h"

#define SILENT_ROUNDS	2
#define DOUBTFUL_ROUNDS 4
#define SUPPLY_FLOWS	16
#define CHECKING_FLOWS	16
#define REPEATED_FLOWS	8 /* two routers that share every flow would hide once in 256 times */

/* A lower rank goes first. Between these two come the flows of routers that lack some. */
enum rank {
	RANK_NEEDED,
	RANK_REPEAT = 3,
	RANK_SUPPLY = 2 * RP_PORTS_MAX,
	RANK_SPARE,
	RANK_UNWANTED,
};

struct choice {
	unsigned int rank;
	uint16_t flow;
};

static int compare_choices(const void *first, const void *second)
{
	const struct choice *a = first, *b = second;

	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return a->flow - b->flow;
}

/* @place counts the flows of @parent that come before this one, and are not measured either. */
static unsigned int rank_of_unknown(const struct rp_tracer *tracer, bool hop_branches,
				    const struct rp_node *parent, unsigned int place)
{
	if (place < parent->missing)
		return 1 + parent->measured + place;
	if (hop_branches && parent->must_supply && place < SUPPLY_FLOWS)
		return RANK_SUPPLY;
	/* A spare flow adds its probes to the count of a path, or checks what is inferred. */
	if (tracer->wants_spare_flows &&
	    (hop_branches || parent->measured + place < CHECKING_FLOWS))
		return RANK_SPARE;
	return RANK_UNWANTED;
}

/* Only a flow that is asked twice shows whether it keeps its path. */
static unsigned int count_repeats_wanted(const struct rp_tracer *tracer,
					 const struct rp_round *round)
{
	const struct rp_side *side = &tracer->sides[round->way];
	unsigned int repeated = 0;

	if (!side->tree.branches[round->hop])
		return 0;
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		repeated += side->flows[flow].hops[round->hop].answers > 1;
	return (unsigned int)rp_excess(REPEATED_FLOWS, repeated);
}

void rp_plan_map_round(struct rp_tracer *tracer, struct rp_round *round)
{
	const struct rp_side *side = &tracer->sides[round->way];
	unsigned int repeats = count_repeats_wanted(tracer, round);
	struct choice choices[RP_PORTS_MAX];
	uint16_t places[RP_NODES] = { 0 };
	size_t count = 0;

	for (uint16_t flow = 0; flow < tracer->setup.flows; flow++) {
		const struct rp_node *parent = rp_tree_node(&side->tree, flow, round->hop - 1);
		const struct rp_flow_hop *at = &side->flows[flow].hops[round->hop];
		unsigned int rank = RANK_UNWANTED;

		if (!parent || parent->is_last)
			continue;
		if (at->state == RP_HOP_UNKNOWN && side->flows[flow].is_needed) {
			rank = RANK_NEEDED;
		} else if (at->state == RP_HOP_UNKNOWN) {
			rank = rank_of_unknown(tracer, side->tree.branches[round->hop], parent,
					       places[parent - side->tree.nodes]++);
		} else if (at->answers == 1 && at->silent_rounds < SILENT_ROUNDS && repeats) {
			rank = RANK_REPEAT;
			repeats--;
		}
		if (rank != RANK_UNWANTED)
			choices[count++] = (struct choice){ rank, flow };
	}
	qsort(choices, count, sizeof(*choices), compare_choices);
	round->form = rp_plain_form(tracer);
	round->is_spare = count && choices[0].rank == RANK_SPARE;
	for (size_t i = 0; i < count && (round->is_spare || choices[i].rank != RANK_SPARE); i++)
		rp_round_add(tracer, round, choices[i].flow);
}

static bool has_answers_at(const struct rp_tracer *tracer, const struct rp_round *round)
{
	for (uint32_t flow = 0; flow < tracer->setup.flows; flow++)
		if (tracer->sides[round->way].flows[flow].hops[round->hop].answers)
			return true;
	return false;
}

/* Among routers that answer, a lost probe or error would make a path of its own. */
static void count_silence(struct rp_tracer *tracer, const struct rp_round *round, uint16_t index)
{
	struct rp_tries probes = tracer->setup.results->of[round->way][index].probes;
	struct rp_flow *flow = &tracer->sides[round->way].flows[index];
	struct rp_flow_hop *at = &flow->hops[round->hop];
	bool is_doubtful = probes.answered && has_answers_at(tracer, round);

	at->silent_rounds++;
	if (at->state != RP_HOP_UNKNOWN ||
	    at->silent_rounds < (is_doubtful ? DOUBTFUL_ROUNDS : SILENT_ROUNDS))
		return;
	if (is_doubtful && 2 * probes.answered < probes.asked && !flow->is_needed)
		flow->is_unusable = true;
	else
		at->state = RP_HOP_SILENT;
}

/* A router that only limits its errors answers at least one probe of a round after a rest. */
void rp_learn_from_map_round(struct rp_tracer *tracer, const struct rp_round *round)
{
	if (round->answered || !round->is_rested || round->is_spare)
		return;
	for (unsigned int i = 0; i < round->count; i++)
		count_silence(tracer, round, round->flows[i]);
}
