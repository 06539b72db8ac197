/* Matches what comes back with the hop probes. */
#include "trace/state.h"
#include "wire/path_probe.h"

#define AMBIGUOUS_NS	  (500 * RP_MS)
#define LONG_AMBIGUOUS_NS (2500 * RP_MS) /* once one has come late */
#define LATE_NS		  (80 * RP_MS)

struct rp_flow_hop *rp_hop_of(struct rp_tracer *tracer, const struct rp_hop_probe *probe)
{
	return &tracer->sides[probe->way].flows[probe->flow].hops[probe->hop];
}

static void count_answer(struct rp_tracer *tracer, const struct rp_hop_probe *probe)
{
	struct rp_flow_hop *hop = rp_hop_of(tracer, probe);

	if (hop->misses && !hop->answers)
		tracer->sides[probe->way].levels[probe->hop].is_limited = true;
	hop->answers++;
	tracer->slowest_answer_ns = rp_max(tracer->slowest_answer_ns, rp_now() - probe->sent_ns);
}

void rp_take_arrival(struct rp_tracer *tracer, uint32_t id)
{
	struct rp_hop_probe *probe = &tracer->probes[id % RP_HOP_PROBES_MAX];
	struct rp_side *side = &tracer->sides[probe->way];

	if (id >= tracer->probe_count || probe->outcome != RP_HOP_PROBE_PENDING)
		return;
	probe->outcome = RP_HOP_PROBE_ARRIVED;
	count_answer(tracer, probe);
	if (rp_hop_of(tracer, probe)->state != RP_HOP_ANSWERS)
		rp_hop_of(tracer, probe)->state = RP_HOP_RECEIVER;
	if (!side->receiver_hop || probe->hop < side->receiver_hop)
		side->receiver_hop = probe->hop;
}

static void take_expiry(struct rp_tracer *tracer, struct rp_hop_probe *probe,
			const struct rp_roce_error *error)
{
	struct rp_flow_hop *hop = rp_hop_of(tracer, probe);
	uint64_t rtt_ns = error->rtt_ns ? error->rtt_ns : rp_now() - probe->sent_ns;

	probe->outcome = RP_HOP_PROBE_EXPIRED;
	count_answer(tracer, probe);
	if (hop->state != RP_HOP_ANSWERS) {
		hop->state = RP_HOP_ANSWERS;
		hop->address = error->icmp.from;
		hop->rtt_ns = rtt_ns;
	}
	hop->rtt_ns = rp_min(hop->rtt_ns, rtt_ns);
	hop->has_varied |= !rp_gid_equal(&hop->address, &error->icmp.from);
	if (probe->form.is_marked)
		hop->traffic_class = error->traffic_class;
	tracer->setup.evidence->has_classes[probe->way] |= error->traffic_class.set;
}

static bool may_have_drawn(const struct rp_tracer *tracer, const struct rp_hop_probe *probe,
			   enum rp_way way, const struct rp_roce_error *error)
{
	return probe->way == way && probe->outcome == RP_HOP_PROBE_PENDING &&
	       rp_flow_port(tracer, way, probe->flow) == error->sport;
}

uint64_t rp_ambiguous_since(const struct rp_tracer *tracer)
{
	return rp_excess(rp_now(), tracer->may_mismatch ? LONG_AMBIGUOUS_NS : AMBIGUOUS_NS);
}

/* The latest probe of that port, unless one with another hop limit fits too. */
static struct rp_hop_probe *find_by_port(struct rp_tracer *tracer, enum rp_way way,
					 const struct rp_roce_error *error)
{
	uint64_t since_ns = rp_ambiguous_since(tracer);
	struct rp_hop_probe *found = NULL;

	for (uint32_t id = tracer->probe_count; id > 0; id--) {
		struct rp_hop_probe *probe = &tracer->probes[id - 1];

		if (probe->sent_ns < since_ns)
			break;
		if (!may_have_drawn(tracer, probe, way, error))
			continue;
		if (found && found->hop != probe->hop)
			return NULL;
		if (!found)
			found = probe;
	}
	if (!found || (way == RP_THERE ? rp_now() - found->sent_ns : error->rtt_ns) >= LATE_NS)
		tracer->may_mismatch = true;
	return found;
}

static struct rp_hop_probe *find_probe(struct rp_tracer *tracer, enum rp_way way,
				       const struct rp_roce_error *error)
{
	uint64_t id = error->psn.value;

	if (!error->psn.set) {
		tracer->has_short_quotes = true;
		return find_by_port(tracer, way, error);
	}
	if (id >= tracer->probe_count || !may_have_drawn(tracer, &tracer->probes[id], way, error))
		return NULL;
	return &tracer->probes[id];
}

static void take_error_of(struct rp_tracer *tracer, enum rp_way way,
			  const struct rp_roce_error *error)
{
	struct rp_hop_probe *probe = find_probe(tracer, way, error);
	const struct rp_gid *receiver = &tracer->setup.evidence->trace.ends[!way];

	if (!probe)
		return;
	if (rp_gid_equal(&error->icmp.from, receiver)) {
		rp_take_arrival(tracer, (uint32_t)(probe - tracer->probes));
		return;
	}
	tracer->setup.found_router(tracer->setup.context, &error->icmp.from);
	if (error->icmp.reason == RP_ICMP_HOP_LIMIT) {
		take_expiry(tracer, probe, error);
		return;
	}
	probe->outcome = RP_HOP_PROBE_REFUSED;
	tracer->sides[way].flows[probe->flow].refusal = error->icmp;
}

static void take_error(void *context, const struct rp_roce_error *error)
{
	struct rp_tracer *tracer = context;

	if (rp_gid_equal(&error->dgid, &tracer->setup.scope->asked.dgid))
		take_error_of(tracer, RP_THERE, error);
}

/* A question may have been repeated, so its answer counts only if it leads further. */
static void take_server_error(struct rp_tracer *tracer, const struct rp_path_probe *answer)
{
	bool is_new = (int16_t)(answer->window_first - tracer->next_server_error) > 0;

	tracer->server_answered_ns = rp_now();
	tracer->server_is_shared |= answer->has_other_tracer;
	if (tracer->server_has_answered && !is_new)
		return;
	tracer->server_has_answered = true;
	tracer->next_server_error = answer->window_first;
	if (!answer->error.icmp.reason)
		return;
	tracer->server_error_ns = rp_now();
	take_error_of(tracer, RP_BACK, &answer->error);
	rp_ask_server_for_error(tracer);
}

static void take_datagram(void *context, const void *payload, uint32_t bytes, uint8_t traffic_class)
{
	struct rp_tracer *tracer = context;
	struct rp_path_probe answer;

	(void)traffic_class;
	if (!rp_path_probe_read(payload, bytes, &answer) || answer.run != tracer->run)
		return;
	if (answer.kind == RP_PATH_ANSWER)
		rp_take_arrival(tracer, answer.id);
	else if (answer.kind == RP_PATH_ERROR_ANSWER)
		take_server_error(tracer, &answer);
}

static void take_reject(void *context, uint64_t transaction)
{
	struct rp_tracer *tracer = context;

	if (transaction >> 32 == tracer->run)
		rp_take_arrival(tracer, (uint32_t)transaction);
}

void rp_listen(struct rp_tracer *tracer, bool is_on)
{
	struct rp_channel *channel = tracer->setup.channel;

	channel->ops->hear_errors(channel, is_on);
	if (!is_on) {
		rp_channel_remove_user(channel, &tracer->user);
		return;
	}
	tracer->user = (struct rp_channel_user){ .take_datagram = take_datagram,
						 .take_reject = take_reject,
						 .take_error = take_error,
						 .context = tracer };
	rp_channel_add_user(channel, &tracer->user);
}
