/* Finds the hop probe that an ICMP error or a REJ answers, and records what that shows. */
#include "agent/tracer.h"
#include "base/time.h"

#define PATIENCE_MAX_NS	       (400 * RP_MS)
#define COUNTED_REJECTS_NEEDED 2 /* one may be late, or for another program */
#define CODE_NO_ROUTE	       0 /* in ICMP and in ICMPv6 */

static bool is_about(const struct rp_sent_hop_probe *probe, const struct rp_roce_error *error)
{
	const struct rp_flow_key *key = &probe->flow->order->flow;

	return key->sport == error->sport && rp_gid_equal(&key->peer, &error->dgid);
}

static struct rp_sent_hop_probe *find_by_id(struct rp_hop_tracer *tracer, uint64_t id)
{
	struct rp_sent_hop_probe *probe = &tracer->probes[id % RP_HOP_PROBES_KEPT];

	if (!probe->flow || probe->id != id || probe->is_answered)
		return NULL;
	return probe;
}

/* The latest of that flow, unless the error could as well be about another hop. */
static struct rp_sent_hop_probe *find_by_port(struct rp_hop_tracer *tracer,
					      const struct rp_roce_error *error, uint64_t now_ns)
{
	struct rp_sent_hop_probe *latest = NULL;

	for (uint16_t age = 1; age <= RP_HOP_PROBES_KEPT; age++) {
		struct rp_sent_hop_probe *probe =
			find_by_id(tracer, (uint16_t)(tracer->next_id - age));

		if (!probe || !is_about(probe, error))
			continue;
		if (!latest) {
			latest = probe;
			if (now_ns >= probe->sent_ns + 2 * RP_AMBIGUOUS_NS)
				return NULL;
		} else if (probe->hop != latest->hop &&
			   latest->sent_ns < probe->sent_ns + RP_AMBIGUOUS_NS) {
			return NULL;
		}
	}
	return latest;
}

static void end_flight(struct rp_hop_tracer *tracer, struct rp_traced_flow *flow, uint8_t hop)
{
	tracer->base.due_ns = 0;
	if (flow->flying_hop != hop)
		return;
	flow->flying_hop = 0;
	if (tracer->counted_flow == flow)
		tracer->counted_flow = NULL;
}

static void take_router(struct rp_traced_flow *flow, uint8_t hop, const struct rp_gid *router)
{
	struct rp_traced_peer *peer = flow->peer;
	struct rp_gid *known;

	rp_count_up(&flow->hops[hop].answers);
	peer->farthest_router = (uint8_t)rp_max(peer->farthest_router, hop);
	if (peer->reached_at <= hop) {
		peer->reached_at = 0;
		peer->is_length_checked = false;
	}
	if (!rp_hop_is_wanted(flow, hop))
		return;
	known = &flow->result->hops[hop - 1];
	if (rp_gid_is_zero(known))
		*known = *router;
	else if (!rp_gid_equal(known, router))
		flow->result->is_sprayed = true;
}

static void take_peer(struct rp_traced_flow *flow, uint8_t hop)
{
	struct rp_traced_peer *peer = flow->peer;

	if (!flow->reached_at || hop < flow->reached_at)
		flow->reached_at = hop;
	if (hop <= peer->farthest_router || (peer->reached_at && hop >= peer->reached_at))
		return;
	peer->reached_at = hop;
	peer->is_length_checked = false;
}

/*
 * A router looks for a route before it looks at the hop limit, so this one is at @hop if the hop
 * before has a route. It checks sizes and filters afterwards, so those errors name no new hop.
 */
static bool lacks_route_at(const struct rp_traced_flow *flow, uint8_t hop,
			   const struct rp_icmp_error *icmp)
{
	if (icmp->reason != RP_ICMP_NO_ROUTE || icmp->code != CODE_NO_ROUTE)
		return false;
	if (hop == 1)
		return true;
	if (!rp_hop_is_wanted(flow, hop - 1u) || !flow->hops[hop - 1].answers)
		return false;
	return !flow->hops[hop - 1].refusals &&
	       !rp_gid_equal(&flow->result->hops[hop - 2], &icmp->from);
}

static void take_refusal(struct rp_traced_flow *flow, uint8_t hop, const struct rp_icmp_error *icmp)
{
	if (lacks_route_at(flow, hop, icmp))
		take_router(flow, hop, &icmp->from);
	rp_count_up(&flow->hops[hop].refusals);
}

/* Without a quoted PSN, a very late error would put its router at a second hop. */
static bool is_at_other_hop(const struct rp_traced_flow *flow, uint8_t hop,
			    const struct rp_gid *router)
{
	for (unsigned int other = 1; other <= RP_CLUSTER_HOPS_MAX; other++)
		if (other != hop && rp_gid_equal(&flow->result->hops[other - 1], router))
			return true;
	return false;
}

static void take_error_of(struct rp_hop_tracer *tracer, struct rp_sent_hop_probe *probe,
			  const struct rp_roce_error *error, uint64_t now_ns)
{
	const struct rp_icmp_error *icmp = &error->icmp;
	struct rp_traced_flow *flow = probe->flow;

	if (icmp->reason == RP_ICMP_HOP_LIMIT) {
		if (!error->psn.set && is_at_other_hop(flow, probe->hop, &icmp->from))
			return;
		take_router(flow, probe->hop, &icmp->from);
		tracer->last_errors_ns[probe->hop] = now_ns;
		tracer->patience_ns =
			rp_max(tracer->patience_ns,
			       rp_min(2 * (now_ns - probe->sent_ns), PATIENCE_MAX_NS));
	} else if (rp_gid_equal(&icmp->from, &error->dgid)) {
		take_peer(flow, probe->hop);
	} else {
		take_refusal(flow, probe->hop, icmp);
	}
	probe->is_answered = true;
	end_flight(tracer, flow, probe->hop);
}

void rp_hop_take_error(struct rp_job *job, const struct rp_roce_error *error)
{
	struct rp_hop_tracer *tracer = (struct rp_hop_tracer *)job;
	uint64_t now_ns = rp_time_ns(CLOCK_MONOTONIC);
	struct rp_sent_hop_probe *probe = NULL;

	/* Our own kernel reports that it has found no MAC as a router would. */
	if (rp_gid_equal(&error->icmp.from, &tracer->end->nic->address))
		return;
	if (error->psn.set) {
		probe = find_by_id(tracer, error->psn.value);
	} else if (error->icmp.reason == RP_ICMP_HOP_LIMIT) {
		tracer->has_short_quotes = true;
		probe = find_by_port(tracer, error, now_ns);
	}
	if (probe && is_about(probe, error))
		take_error_of(tracer, probe, error, now_ns);
}

void rp_hop_take_reject(struct rp_job *job, uint64_t transaction, uint64_t arrived_ns)
{
	struct rp_hop_tracer *tracer = (struct rp_hop_tracer *)job;
	struct rp_sent_hop_probe *probe = find_by_id(tracer, (uint16_t)transaction);

	(void)arrived_ns;
	if (!probe || transaction >> 32 != tracer->key)
		return;
	probe->is_answered = true;
	take_peer(probe->flow, probe->hop);
	end_flight(tracer, probe->flow, probe->hop);
}

void rp_hop_take_counted_reject(struct rp_hop_tracer *tracer)
{
	struct rp_traced_flow *flow = tracer->counted_flow;
	uint8_t hop = flow->flying_hop;

	rp_count_up(&flow->hops[hop].counted_rejects);
	if (flow->hops[hop].counted_rejects >= COUNTED_REJECTS_NEEDED)
		take_peer(flow, hop);
	end_flight(tracer, flow, hop);
}
