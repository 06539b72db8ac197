/* Sends the hop probes of one NIC. Each flow has one in flight at most, so that a port names it. */
#include <stdlib.h>

#include "agent/peer_set.h"
#include "agent/tracer.h"
#include "base/random.h"
#include "base/time.h"

#define FIRST_PATIENCE_NS (100 * RP_MS)
#define REJECT_POLL_NS	  (5 * RP_MS)
#define UNSENT_MAX	  4

/* What one look at all flows has found. */
struct survey {
	struct rp_traced_flow *first, *first_untried; /* that are ready */
	uint64_t due_ns;			      /* RP_NEVER if all have ended */
};

static bool may_draw_counted_reject(const struct rp_hop_tracer *tracer,
				    const struct rp_traced_flow *flow, uint8_t hop)
{
	if (!tracer->counts_rejects || flow->order->flow.peer_qpn || flow->order->knows_length)
		return false;
	return hop > flow->peer->farthest_router;
}

static int send_frame(struct rp_hop_tracer *tracer, const struct rp_trace_order *order, uint8_t hop,
		      uint16_t id)
{
	struct rp_endpoint *end = tracer->end;
	struct rp_path path = rp_endpoint_path(end, &order->flow.peer, order->flow.sport);
	const struct rp_fabric_probe probe = { .kind = RP_FABRIC_HOP_PROBE,
					       .traffic_class = end->traffic_class };

	path.hop_limit = hop;
	if (!order->flow.peer_qpn)
		return rp_endpoint_send_request(end, &path, (uint64_t)tracer->key << 32 | id);
	return rp_endpoint_send_probe(end, &path, order->flow.peer_qpn, probe, order->payload_bytes,
				      id);
}

static void send_probe(struct rp_hop_tracer *tracer, struct rp_traced_flow *flow, uint8_t hop)
{
	bool is_counted = may_draw_counted_reject(tracer, flow, hop);
	uint16_t id = tracer->next_id;
	int failure;

	if (is_counted)
		rp_endpoint_new_rejects(tracer->end);
	failure = send_frame(tracer, flow->order, hop, id);
	rp_endpoint_keep_pace(tracer->end);
	flow->sent_ns = rp_time_ns(CLOCK_MONOTONIC);
	if (failure) {
		flow->unsent++;
		flow->hops[hop].ready_ns = flow->sent_ns + tracer->patience_ns;
		return;
	}
	flow->unsent = 0;
	flow->flying_hop = hop;
	if (is_counted)
		tracer->counted_flow = flow;
	tracer->next_id++;
	tracer->probes[id % RP_HOP_PROBES_KEPT] = (struct rp_sent_hop_probe){
		.flow = flow, .id = id, .hop = hop, .sent_ns = flow->sent_ns
	};
}

static void check_length(const struct rp_traced_flow *flow)
{
	struct rp_traced_peer *peer = flow->peer;

	if (!flow->reached_at || flow->reached_at != peer->reached_at)
		return;
	if (flow->hops[flow->reached_at - 1].silences >= RP_TRIES_FOR_LENGTH)
		peer->is_length_checked = true;
}

static void survey_flow(struct rp_hop_tracer *tracer, struct rp_traced_flow *flow, uint64_t now_ns,
			struct survey *survey)
{
	const struct rp_traced_hop *state;
	struct rp_hop_choice choice;

	if (flow->flying_hop && now_ns < flow->sent_ns + tracer->patience_ns) {
		survey->due_ns = rp_min(survey->due_ns, flow->sent_ns + tracer->patience_ns);
		return;
	}
	if (flow->flying_hop)
		rp_hop_take_silence(tracer, flow);
	if (tracer->counted_flow == flow)
		tracer->counted_flow = NULL;
	check_length(flow);
	choice = rp_hop_choose(tracer, flow, now_ns);
	if (!choice.hop || flow->unsent >= UNSENT_MAX)
		return;
	if (tracer->counted_flow && may_draw_counted_reject(tracer, flow, choice.hop))
		choice.ready_ns = rp_max(choice.ready_ns, now_ns + REJECT_POLL_NS);
	survey->due_ns = rp_min(survey->due_ns, choice.ready_ns);
	if (choice.ready_ns > now_ns)
		return;
	state = &flow->hops[choice.hop];
	if (!survey->first)
		survey->first = flow;
	if (!survey->first_untried && !state->silences)
		survey->first_untried = flow;
}

static uint64_t step(struct rp_job *job, uint64_t now_ns)
{
	struct rp_hop_tracer *tracer = (struct rp_hop_tracer *)job;
	struct survey survey = { .due_ns = RP_NEVER };
	struct rp_traced_flow *chosen;

	if (tracer->counted_flow && rp_endpoint_new_rejects(tracer->end).value)
		rp_hop_take_counted_reject(tracer);
	RP_EACH(flow, tracer->flows)
		survey_flow(tracer, flow, now_ns, &survey);
	if (tracer->counted_flow)
		survey.due_ns = rp_min(survey.due_ns, now_ns + REJECT_POLL_NS);
	if (!survey.first || now_ns < tracer->end->pace.next_ns)
		return rp_max(survey.due_ns, tracer->end->pace.next_ns);

	/* Half of the turns are kept for new hops, or flows that wait for one router take them all.
	 */
	chosen = survey.first;
	if (survey.first_untried && tracer->next_id % 2)
		chosen = survey.first_untried;
	send_probe(tracer, chosen, rp_hop_choose(tracer, chosen, now_ns).hop);
	return tracer->end->pace.next_ns;
}

static void complete_result(const struct rp_hop_tracer *tracer, const struct rp_traced_flow *flow,
			    uint64_t now_ns)
{
	const struct rp_traced_peer *peer = flow->peer;
	struct rp_trace_result *result = flow->result;

	result->has_ended = !rp_hop_choose(tracer, flow, now_ns).hop;
	if (flow->order->flow.peer_qpn || !rp_peer_length_is_known(peer))
		return;
	if (flow->reached_at && flow->reached_at < peer->reached_at)
		return;
	result->knows_length = true;
	result->length = peer->reached_at - 1;
}

static void close_job(struct rp_job *job, uint64_t now_ns)
{
	struct rp_hop_tracer *tracer = (struct rp_hop_tracer *)job;

	RP_EACH(flow, tracer->flows)
		if (flow->peer)
			complete_result(tracer, flow, now_ns);
	rp_list_free(&tracer->flows.any);
	free(tracer->peers);
	free(tracer);
}

static bool add_flows(struct rp_hop_tracer *tracer, const struct rp_order *order,
		      struct rp_reply *reply, struct rp_peer_set *peers)
{
	for (size_t i = 0; i < order->traces.count; i++) {
		const struct rp_trace_order *trace = &order->traces.at[i];
		struct rp_traced_flow *flow;

		if (trace->flow.nic != tracer->end->index || !trace->flow.sport)
			continue;
		flow = rp_list_add(&tracer->flows);
		if (!flow || !rp_peer_set_add(peers, &trace->flow.peer))
			return false;
		flow->order = trace;
		flow->result = &reply->traces.at[i];
	}
	tracer->peers = calloc(rp_peer_set_finish(peers) + 1, sizeof(*tracer->peers));
	if (!tracer->peers)
		return false;
	RP_EACH(flow, tracer->flows)
		flow->peer = &tracer->peers[rp_peer_set_number(peers, &flow->order->flow.peer)];
	return true;
}

bool rp_traces_start(struct rp_endpoint *end, const struct rp_order *order, struct rp_reply *reply)
{
	static const struct rp_job_ops ops = { .step = step,
					       .close = close_job,
					       .take_reject = rp_hop_take_reject,
					       .take_error = rp_hop_take_error };
	struct rp_hop_tracer *tracer = calloc(1, sizeof(*tracer));
	struct rp_peer_set peers = { 0 };
	bool has_memory;

	if (!tracer)
		return false;
	tracer->base.ops = &ops;
	tracer->end = end;
	tracer->key = (uint32_t)rp_random(&end->random);
	tracer->next_id = (uint16_t)rp_random(&end->random);
	tracer->patience_ns = FIRST_PATIENCE_NS;
	tracer->counts_rejects = end->context && rp_endpoint_new_rejects(end).set;
	end->jobs.at[end->jobs.count++] = &tracer->base;
	has_memory = add_flows(tracer, order, reply, &peers);
	rp_peer_set_free(&peers);
	return has_memory;
}
