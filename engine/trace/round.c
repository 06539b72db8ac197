/* Sends hop probes, and matches them with what comes back. The server sends those of the way back.
 */
#include "base/stop.h"
#include "peer/cm_client.h"
#include "trace/state.h"
#include "wire/path_probe.h"

#define GAP_NS		    (250 * RP_US)
#define PATIENCE_MIN_NS	    (30 * RP_MS)
#define PATIENCE_MAX_NS	    (400 * RP_MS)
#define SERVER_POLL_NS	    (3 * RP_MS)
#define SERVER_IDLE_POLL_NS (50 * RP_MS) /* for errors that come after their round */
#define SERVER_GREETINGS    20
#define GREETING_NS	    (50 * RP_MS)

/* An error without a PSN fits any probe of its flow that has waited less than this. */
#define AMBIGUOUS_NS	  (500 * RP_MS)
#define LONG_AMBIGUOUS_NS (2500 * RP_MS) /* once one has come late */
#define LATE_NS		  (80 * RP_MS)

static struct rp_path path_to_peer(const struct rp_tracer *tracer, uint16_t flow, bool is_marked)
{
	const struct rp_conditions conditions = { .port[RP_THERE] = flow, .is_marked = is_marked };

	return rp_scope_path(tracer->setup.scope, &conditions);
}

static struct rp_path working_path(const struct rp_tracer *tracer)
{
	const struct rp_conditions *working = &tracer->setup.working;

	return path_to_peer(tracer, working->port[RP_THERE], working->is_marked);
}

/* Its answer would take the way back that works. */
static struct rp_path_probe blank_question(const struct rp_tracer *tracer, uint32_t id)
{
	struct rp_path working = working_path(tracer);

	return (struct rp_path_probe){
		.kind = RP_PATH_QUESTION,
		.run = tracer->run,
		.id = (uint16_t)id,
		.return_port = rp_flow_port(tracer, RP_BACK, tracer->setup.working.port[RP_BACK]),
		.qpn = tracer->setup.channel->own_qpn,
		.traffic_class = rp_path_traffic_class(&working),
	};
}

/* Without a server it goes to a QP that does not exist, in case it reaches the peer. */
static int send_question(const struct rp_tracer *tracer, const struct rp_path *path,
			 const struct rp_path_probe *question, bool is_large)
{
	const struct rp_tracer_setup *setup = &tracer->setup;
	uint32_t payload_bytes = is_large ? setup->pmtu : RP_PATH_PROBE_BYTES;
	uint32_t qpn = setup->server_qpn ? setup->server_qpn : rp_unused_qpns(1);
	uint8_t payload[RP_PMTU_MAX];
	struct rp_packet pkt;

	rp_path_probe_packet(path, qpn, question, payload, payload_bytes, &pkt);
	return setup->channel->ops->send(setup->channel, &pkt);
}

static int send_there(const struct rp_tracer *tracer, uint32_t id)
{
	const struct rp_hop_probe *probe = &tracer->probes[id];
	struct rp_path path = path_to_peer(tracer, probe->flow, probe->form.is_marked);
	struct rp_path_probe question = blank_question(tracer, id);

	path.hop_limit = probe->hop;
	if (tracer->setup.server_qpn || probe->form.is_large)
		return send_question(tracer, &path, &question, probe->form.is_large);
	return rp_channel_send_request(tracer->setup.channel, &path,
				       (uint64_t)tracer->run << 32 | id);
}

static int send_back(const struct rp_tracer *tracer, uint32_t id)
{
	const struct rp_hop_probe *probe = &tracer->probes[id];
	struct rp_path in_its_class = path_to_peer(tracer, 0, probe->form.is_marked);
	struct rp_path_probe question = blank_question(tracer, id);
	struct rp_path path = working_path(tracer);

	question.return_port = rp_flow_port(tracer, RP_BACK, probe->flow);
	question.traffic_class = rp_path_traffic_class(&in_its_class);
	question.hop_limit = probe->hop;
	return send_question(tracer, &path, &question, probe->form.is_large);
}

static void ask_server_for_error(struct rp_tracer *tracer)
{
	struct rp_path_probe question = blank_question(tracer, 0);
	struct rp_path path = working_path(tracer);

	question.kind = RP_PATH_ERROR_QUESTION;
	question.window_first = tracer->next_server_error;
	tracer->server_asked_ns = rp_now();
	send_question(tracer, &path, &question, false);
}

static struct rp_flow_hop *hop_of(struct rp_tracer *tracer, const struct rp_hop_probe *probe)
{
	return &tracer->sides[probe->way].flows[probe->flow].hops[probe->hop];
}

static void count_answer(struct rp_tracer *tracer, const struct rp_hop_probe *probe)
{
	struct rp_flow_hop *hop = hop_of(tracer, probe);

	if (hop->misses && !hop->answers)
		tracer->sides[probe->way].levels[probe->hop].is_limited = true;
	hop->answers++;
	tracer->slowest_answer_ns = rp_max(tracer->slowest_answer_ns, rp_now() - probe->sent_ns);
}

static void take_arrival(struct rp_tracer *tracer, uint32_t id)
{
	struct rp_hop_probe *probe = &tracer->probes[id % RP_HOP_PROBES_MAX];
	struct rp_side *side = &tracer->sides[probe->way];

	if (id >= tracer->probe_count || probe->outcome != RP_HOP_PROBE_PENDING)
		return;
	probe->outcome = RP_HOP_PROBE_ARRIVED;
	count_answer(tracer, probe);
	if (hop_of(tracer, probe)->state != RP_HOP_ANSWERS)
		hop_of(tracer, probe)->state = RP_HOP_RECEIVER;
	if (!side->receiver_hop || probe->hop < side->receiver_hop)
		side->receiver_hop = probe->hop;
}

static void take_expiry(struct rp_tracer *tracer, struct rp_hop_probe *probe,
			const struct rp_roce_error *error)
{
	struct rp_flow_hop *hop = hop_of(tracer, probe);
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

static uint64_t ambiguous_since(const struct rp_tracer *tracer)
{
	return rp_excess(rp_now(), tracer->may_mismatch ? LONG_AMBIGUOUS_NS : AMBIGUOUS_NS);
}

/* The latest probe of that port, unless one with another hop limit fits too. */
static struct rp_hop_probe *find_by_port(struct rp_tracer *tracer, enum rp_way way,
					 const struct rp_roce_error *error)
{
	uint64_t since_ns = ambiguous_since(tracer);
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
		take_arrival(tracer, (uint32_t)(probe - tracer->probes));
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
	ask_server_for_error(tracer);
}

static void take_datagram(void *context, const void *payload, uint32_t bytes, uint8_t traffic_class)
{
	struct rp_tracer *tracer = context;
	struct rp_path_probe answer;

	(void)traffic_class;
	if (!rp_path_probe_read(payload, bytes, &answer) || answer.run != tracer->run)
		return;
	if (answer.kind == RP_PATH_ANSWER)
		take_arrival(tracer, answer.id);
	else if (answer.kind == RP_PATH_ERROR_ANSWER)
		take_server_error(tracer, &answer);
}

static void take_reject(void *context, uint64_t transaction)
{
	struct rp_tracer *tracer = context;

	if (transaction >> 32 == tracer->run)
		take_arrival(tracer, (uint32_t)transaction);
}

void rp_round_listen(struct rp_tracer *tracer, bool is_on)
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

void rp_round_poll(struct rp_tracer *tracer)
{
	if (tracer->sides[RP_BACK].is_traced &&
	    rp_now() >= tracer->server_asked_ns + SERVER_IDLE_POLL_NS + tracer->setup.rtt_ns)
		ask_server_for_error(tracer);
	tracer->setup.channel->ops->poll(tracer->setup.channel);
}

static void poll_until(struct rp_tracer *tracer, uint64_t deadline_ns)
{
	do
		rp_round_poll(tracer);
	while (rp_now() < deadline_ns && !rp_stop_requested());
}

bool rp_round_server_can_trace(struct rp_tracer *tracer)
{
	for (int i = 0; i < SERVER_GREETINGS && !tracer->server_has_answered; i++) {
		uint64_t deadline_ns = rp_now() + GREETING_NS;

		ask_server_for_error(tracer);
		while (!tracer->server_has_answered && rp_now() < deadline_ns &&
		       !rp_stop_requested())
			poll_until(tracer, 0);
	}
	return tracer->server_has_answered;
}

static bool would_be_ambiguous(const struct rp_tracer *tracer, const struct rp_round *round,
			       uint16_t flow)
{
	uint64_t since_ns = ambiguous_since(tracer);

	for (uint32_t id = tracer->probe_count; id > 0; id--) {
		const struct rp_hop_probe *probe = &tracer->probes[id - 1];

		if (probe->sent_ns < since_ns)
			break;
		if (probe->way == round->way && probe->flow == flow && probe->hop != round->hop &&
		    probe->outcome == RP_HOP_PROBE_PENDING)
			return true;
	}
	return false;
}

void rp_round_add(const struct rp_tracer *tracer, struct rp_round *round, uint16_t flow)
{
	const struct rp_side *side = &tracer->sides[round->way];
	unsigned int most = side->levels[round->hop].needs_one_at_once ? 1 : RP_ROUND_PROBES;

	if (round->count == most || side->flows[flow].is_unusable)
		return;
	if (tracer->has_short_quotes && would_be_ambiguous(tracer, round, flow))
		round->must_wait = true;
	round->flows[round->count++] = flow;
}

static void send_probe(struct rp_tracer *tracer, struct rp_round *round, uint16_t flow)
{
	uint32_t id = tracer->probe_count++;
	int failure;

	tracer->probes[id] = (struct rp_hop_probe){ .way = round->way,
						    .flow = flow,
						    .hop = (uint8_t)round->hop,
						    .form = round->form,
						    .sent_ns = rp_now() };
	failure = round->way == RP_THERE ? send_there(tracer, id) : send_back(tracer, id);
	if (failure)
		round->is_rested = false;
	if (failure == -EADDRINUSE && round->way == RP_THERE)
		tracer->sides[RP_THERE].flows[flow].is_unusable = true;
}

static unsigned int count_pending(const struct rp_round *round)
{
	unsigned int pending = 0;

	for (unsigned int i = 0; i < round->count; i++)
		pending += round->probes[i].outcome == RP_HOP_PROBE_PENDING;
	return pending;
}

/* Always 0 unless arrivals can only be counted. */
static uint64_t count_arrivals(const struct rp_tracer *tracer)
{
	struct rp_channel *channel = tracer->setup.channel;

	if (tracer->setup.server_qpn || !channel->ops->count_rejects)
		return 0;
	return channel->ops->count_rejects(channel);
}

static void await_answers(struct rp_tracer *tracer, const struct rp_round *round, uint64_t arrivals)
{
	uint64_t slowest_ns = rp_max(tracer->slowest_answer_ns, tracer->setup.rtt_ns);
	uint64_t patience_ns = rp_min(PATIENCE_MIN_NS + slowest_ns, PATIENCE_MAX_NS);
	uint64_t sent_ns = rp_now();

	for (bool overdue = false; !overdue && !rp_stop_requested();) {
		overdue = rp_now() >= rp_max(sent_ns, tracer->server_error_ns) + patience_ns ||
			  rp_now() >= sent_ns + 2 * PATIENCE_MAX_NS;
		if (round->way == RP_BACK &&
		    rp_now() >= tracer->server_asked_ns + SERVER_POLL_NS + tracer->setup.rtt_ns)
			ask_server_for_error(tracer);
		poll_until(tracer, 0);
		if (count_pending(round) <= count_arrivals(tracer) - arrivals)
			return;
	}
}

/* A count shows which probes arrived only if they all did. A late REJ must not shorten the path. */
static void credit_counted_arrivals(struct rp_tracer *tracer, const struct rp_round *round,
				    uint64_t arrivals)
{
	struct rp_side *side = &tracer->sides[round->way];

	if (!arrivals || round->hop < side->receiver_hop)
		return;
	if (arrivals < count_pending(round)) {
		side->levels[round->hop].needs_one_at_once = true;
		return;
	}
	for (unsigned int i = 0; i < round->count; i++)
		take_arrival(tracer, (uint32_t)(round->probes - tracer->probes) + i);
}

void rp_round_run(struct rp_tracer *tracer, struct rp_round *round)
{
	uint64_t arrivals = count_arrivals(tracer), sent_ns;

	round->probes = &tracer->probes[tracer->probe_count];
	round->count = (unsigned int)rp_min(round->count, RP_HOP_PROBES_MAX - tracer->probe_count);
	for (unsigned int i = 0; i < round->count; i++) {
		send_probe(tracer, round, round->flows[i]);
		if (!round->is_train)
			poll_until(tracer, rp_now() + GAP_NS);
	}
	sent_ns = rp_now();
	await_answers(tracer, round, arrivals);
	/* Silence counts only if the server has run since the last probe, and so has sent them. */
	if (round->way == RP_BACK && tracer->server_answered_ns < sent_ns + PATIENCE_MIN_NS / 2)
		round->is_rested = false;
	credit_counted_arrivals(tracer, round, count_arrivals(tracer) - arrivals);
	for (unsigned int i = 0; i < round->count; i++) {
		if (rp_hop_probe_is_answered(&round->probes[i]))
			round->answered++;
		else if (rp_form_equal(round->form, rp_plain_form(tracer)))
			hop_of(tracer, &round->probes[i])->misses++;
	}
}
