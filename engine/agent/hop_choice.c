/*
 * Which hop of a flow to ask, how often, and when. A Linux router sends one source 6 errors at once
 * and then one a second, so a hop counts as silent only if it also fails while its tier is at rest.
 */
#include "agent/tracer.h"

#define ERROR_REFILL_NS	   (1050 * RP_MS)
#define SPRAYING_ANSWERS   3
#define REFUSALS_MAX	   2
#define SILENT_HOPS_AT_END 2

struct effort {
	uint8_t tries, fair_tries;
	uint64_t rest_ns;
};

static const struct effort ordinary = { .tries = 6, .fair_tries = 2, .rest_ns = 600 * RP_MS };
static const struct effort lossy = { .tries = 24, .fair_tries = 8, .rest_ns = 135 * RP_MS };
static const struct effort behind_silence = { .tries = 3, .fair_tries = 1, .rest_ns = 550 * RP_MS };
static const struct effort for_length = { .tries = RP_TRIES_FOR_LENGTH, .rest_ns = 100 * RP_MS };

static const struct effort *effort_for(const struct rp_traced_flow *flow, unsigned int hop)
{
	if (!rp_hop_is_wanted(flow, hop))
		return &for_length;
	if (!flow->order->is_lossy)
		return &ordinary;
	for (unsigned int nearer = 1; nearer < hop; nearer++)
		if (rp_hop_is_wanted(flow, nearer) && !flow->hops[nearer].answers)
			return &behind_silence;
	return &lossy;
}

static bool has_ended(const struct rp_traced_flow *flow, unsigned int hop)
{
	const struct rp_traced_hop *state = &flow->hops[hop];
	const struct effort *effort = effort_for(flow, hop);

	if (state->answers >= SPRAYING_ANSWERS)
		return true;
	if (state->answers && (!flow->order->checks_spraying || flow->result->is_sprayed))
		return true;
	return state->silences >= effort->tries && state->fair_silences >= effort->fair_tries;
}

/* A REJ shows only that the path is no longer, so one hop less is tried too. */
static bool decides_length(const struct rp_traced_flow *flow, unsigned int hop)
{
	const struct rp_traced_peer *peer = flow->peer;

	if (flow->order->knows_length || flow->order->flow.peer_qpn ||
	    rp_peer_length_is_known(peer))
		return false;
	if (hop == RP_CLUSTER_HOPS_MAX + 1)
		return flow->hops[hop - 1].answers;
	return flow->reached_at == peer->reached_at && hop + 1 == flow->reached_at;
}

static bool is_beyond_peer(const struct rp_traced_flow *flow, unsigned int hop)
{
	if (flow->reached_at && hop >= flow->reached_at)
		return true;
	return !flow->order->knows_length && flow->peer->reached_at &&
	       hop >= flow->peer->reached_at;
}

static uint64_t ready_time_ns(const struct rp_hop_tracer *tracer, const struct rp_traced_flow *flow,
			      unsigned int hop)
{
	uint64_t ready_ns = flow->hops[hop].ready_ns;

	if (tracer->has_short_quotes && flow->silent_hop && flow->silent_hop != hop)
		return rp_max(ready_ns, flow->silent_sent_ns + RP_AMBIGUOUS_NS);
	return ready_ns;
}

struct rp_hop_choice rp_hop_choose(const struct rp_hop_tracer *tracer,
				   const struct rp_traced_flow *flow, uint64_t now_ns)
{
	bool has_known_end = flow->order->knows_length || flow->peer->reached_at;
	struct rp_hop_choice best = { .ready_ns = RP_NEVER };
	unsigned int unanswered = 0;

	for (uint8_t hop = 1; hop < RP_HOPS && !is_beyond_peer(flow, hop); hop++) {
		uint64_t ready_ns = rp_max(ready_time_ns(tracer, flow, hop), now_ns);

		if (!rp_hop_is_wanted(flow, hop) && !decides_length(flow, hop))
			continue;
		if (flow->hops[hop].refusals >= REFUSALS_MAX)
			break;
		if (!has_ended(flow, hop) && ready_ns < best.ready_ns)
			best = (struct rp_hop_choice){ .hop = hop, .ready_ns = ready_ns };
		if (best.hop && flow->order->is_lossy)
			break;
		unanswered++;
		if (flow->hops[hop].answers)
			unanswered = 0;
		if (!has_known_end && unanswered == SILENT_HOPS_AT_END)
			break;
	}
	return best;
}

void rp_hop_take_silence(const struct rp_hop_tracer *tracer, struct rp_traced_flow *flow)
{
	uint8_t hop = flow->flying_hop;
	struct rp_traced_hop *state = &flow->hops[hop];
	const struct effort *effort = effort_for(flow, hop);
	bool is_fair = flow->sent_ns >= tracer->last_errors_ns[hop] + ERROR_REFILL_NS;

	rp_count_up(&state->silences);
	if (is_fair)
		rp_count_up(&state->fair_silences);
	if (!flow->order->is_lossy)
		state->counted_rejects = 0;
	state->ready_ns = flow->sent_ns + effort->rest_ns;
	if (!is_fair && (effort == &ordinary || state->silences >= effort->tries))
		state->ready_ns = flow->sent_ns + ERROR_REFILL_NS;
	flow->silent_hop = hop;
	flow->silent_sent_ns = flow->sent_ns;
	flow->flying_hop = 0;
}
