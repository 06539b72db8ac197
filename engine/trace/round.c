/* Sends the probes of one round, and waits for their answers. */
#include "base/stop.h"
#include "trace/state.h"

#define GAP_NS		    (250 * RP_US)
#define PATIENCE_MIN_NS	    (30 * RP_MS)
#define PATIENCE_MAX_NS	    (400 * RP_MS)
#define SERVER_POLL_NS	    (3 * RP_MS)
#define SERVER_IDLE_POLL_NS (50 * RP_MS) /* for errors that come after their round */
#define SERVER_GREETINGS    20
#define GREETING_NS	    (50 * RP_MS)

void rp_round_poll(struct rp_tracer *tracer)
{
	if (tracer->sides[RP_BACK].is_traced &&
	    rp_now() >= tracer->server_asked_ns + SERVER_IDLE_POLL_NS + tracer->setup.rtt_ns)
		rp_ask_server_for_error(tracer);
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

		rp_ask_server_for_error(tracer);
		while (!tracer->server_has_answered && rp_now() < deadline_ns &&
		       !rp_stop_requested())
			poll_until(tracer, 0);
	}
	return tracer->server_has_answered;
}

static bool would_be_ambiguous(const struct rp_tracer *tracer, const struct rp_round *round,
			       uint16_t flow)
{
	uint64_t since_ns = rp_ambiguous_since(tracer);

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
	failure = rp_send_hop_probe(tracer, id);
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
			rp_ask_server_for_error(tracer);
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
		rp_take_arrival(tracer, (uint32_t)(round->probes - tracer->probes) + i);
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
			rp_hop_of(tracer, &round->probes[i])->misses++;
	}
}
