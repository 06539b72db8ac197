/* Probes that 'rdmapkt serve' answers: as our own frames, or by UDP socket and a UD QP. */
#include <stdlib.h>

#include "base/random.h"
#include "base/stop.h"
#include "diag/probers.h"
#include "host/process.h"
#include "host/roce_socket.h"
#include "peer/cm_client.h"
#include "wire/path_probe.h"

#define BURST_FRAMES 32

#define HELLOS_PER_ROUND 8
#define HELLO_ROUNDS	 6
#define KNOWN_ROUNDS	 24 /* where its CM has said that it is an rdmapkt */
#define HELLO_WAIT_NS	 (100 * RP_MS)
#define FIRST_HELLO_ID	 RP_PATH_PROBE_IDS

struct serve_prober {
	struct rp_prober base;
	struct rp_channel *channel;
	struct rp_channel_user user;

	uint32_t run;
	uint32_t peer_qpn, peer_pmtu, epoch; /* from the answer to a hello */
	uint32_t first_unasked;		     /* no earlier ID needs the server's record */

	struct hello {
		struct rp_conditions conditions;
		uint64_t sent_ns;
	} hellos[KNOWN_ROUNDS * HELLOS_PER_ROUND];
	uint32_t hello_count;
};

static struct serve_prober *serve_of(struct rp_prober *prober)
{
	return (struct serve_prober *)prober;
}

static struct rp_path_probe question_for(const struct serve_prober *serve, uint32_t id,
					 const struct rp_conditions *conditions,
					 const struct rp_path *path)
{
	return (struct rp_path_probe){
		.kind = RP_PATH_QUESTION,
		.run = serve->run,
		.id = (uint16_t)id,
		.window_first = (uint16_t)serve->first_unasked,
		.return_port = rp_scope_port(serve->base.scope, RP_BACK, conditions->port[RP_BACK]),
		.qpn = serve->channel->own_qpn,
		.traffic_class = rp_path_traffic_class(path),
	};
}

static bool needs_record(const struct rp_sample *sample)
{
	return sample->reception == RP_RECEPTION_UNKNOWN && sample->outcome != RP_VOID;
}

static void send_probe(struct rp_prober *prober, uint32_t id)
{
	struct serve_prober *serve = serve_of(prober);
	struct rp_sample *samples = prober->log->samples;
	struct rp_path path = rp_prober_path(prober, id);
	uint32_t payload_bytes =
		samples[id].conditions.frame_bytes - rp_path_probe_frame_bytes(&path, 0);
	uint8_t payload[RP_PMTU_MAX];
	struct rp_path_probe question;
	struct rp_packet pkt;
	int failure;

	while (serve->first_unasked < id && !needs_record(&samples[serve->first_unasked]))
		serve->first_unasked++;
	question = question_for(serve, id, &samples[id].conditions, &path);
	rp_path_probe_packet(&path, serve->peer_qpn, &question, payload, payload_bytes, &pkt);
	failure = serve->channel->ops->send(serve->channel, &pkt);
	if (failure == -EADDRINUSE)
		samples[id].outcome = RP_VOID;
	else if (failure && !rp_roce_socket_path_is_down(failure))
		rp_prober_count_unsent(prober, id, -failure);
}

/* That the server lacks a probe counts only if this one left so much later that it cannot overtake.
 */
static void take_record(struct serve_prober *serve, const struct rp_path_probe *answer)
{
	const struct rp_log *log = serve->base.log;
	uint64_t asked_ns = log->samples[answer->id].sent_ns;

	for (uint32_t i = 0; i < RP_PATH_PROBE_WINDOW; i++) {
		uint32_t id = answer->window_first + i;
		struct rp_sample *sample = &log->samples[rp_min(id, answer->id)];

		if (id >= answer->id)
			return;
		if (id < serve->first_unasked || !needs_record(sample))
			continue;
		if (rp_bit_is_set(answer->window, i))
			sample->reception = RP_RECEIVED;
		else if (sample->sent_ns + log->patience_ns <= asked_ns)
			sample->reception = RP_NOT_RECEIVED;
	}
}

static void take_hello_answer(struct serve_prober *serve, const struct rp_path_probe *answer)
{
	uint32_t index = answer->id - FIRST_HELLO_ID;

	if (serve->peer_qpn || index >= serve->hello_count || !rp_pmtu_valid(answer->pmtu))
		return;
	serve->peer_qpn = answer->qpn;
	serve->peer_pmtu = answer->pmtu;
	serve->epoch = answer->epoch;
	serve->base.working = serve->hellos[index].conditions;
	serve->base.rtt_ns = rp_now() - serve->hellos[index].sent_ns;
}

static void take_datagram(void *context, const void *payload, uint32_t bytes, uint8_t traffic_class)
{
	struct serve_prober *serve = context;
	struct rp_log *log = serve->base.log;
	struct rp_path_probe answer;
	struct rp_sample *sample;

	if (!rp_path_probe_read(payload, bytes, &answer) || answer.kind != RP_PATH_ANSWER ||
	    answer.run != serve->run)
		return;
	if (answer.id >= FIRST_HELLO_ID) {
		take_hello_answer(serve, &answer);
		return;
	}
	if (!log) {
		serve->base.answers_after_end++;
		return;
	}
	sample = rp_log_answer(log, answer.id, rp_now());
	if (!sample)
		return;
	sample->has_class[RP_THERE] = true;
	sample->has_class[RP_BACK] = true;
	sample->arrived_class[RP_THERE] = answer.traffic_class;
	sample->arrived_class[RP_BACK] = traffic_class;
	serve->base.damaged_at_peer = (uint32_t)rp_max(serve->base.damaged_at_peer, answer.damaged);
	serve->base.unsent_by_peer = (uint32_t)rp_max(serve->base.unsent_by_peer, answer.unsent);
	if (answer.epoch != serve->epoch) { /* its record of the earlier probes is gone */
		serve->epoch = answer.epoch;
		serve->first_unasked = log->count;
	}
	take_record(serve, &answer);
}

static void poll_answers(struct rp_prober *prober)
{
	struct rp_channel *channel = serve_of(prober)->channel;

	channel->ops->poll(channel);
}

static void close_prober(struct rp_prober *prober)
{
	struct serve_prober *serve = serve_of(prober);

	rp_channel_remove_user(serve->channel, &serve->user);
	free(serve);
}

static void send_hello(struct serve_prober *serve, const struct rp_conditions *conditions)
{
	struct rp_path path = rp_scope_path(serve->base.scope, conditions);
	struct rp_cm_message request = rp_cm_request(&path, RP_HELLO_PORT, RP_PMTU_MIN);
	struct rp_path_probe question =
		question_for(serve, FIRST_HELLO_ID + serve->hello_count, conditions, &path);
	uint8_t mad[RP_MAD_BYTES];
	struct rp_packet pkt;

	request.transaction = rp_process_entropy();
	request.local_id = (uint32_t)rp_process_entropy() | 1;
	request.guid = rp_cm_own_guid();
	request.qpn = rp_unused_qpns(1);
	rp_path_probe_write(&question, request.private_data);
	rp_cm_packet(&path, &request, mad, &pkt);
	serve->hellos[serve->hello_count++] = (struct hello){ *conditions, rp_now() };
	serve->channel->ops->send(serve->channel, &pkt);
}

static void await_hello_answer(struct serve_prober *serve, uint64_t wait_ns)
{
	uint64_t deadline_ns = rp_now() + wait_ns;

	for (bool overdue = false; !overdue && !serve->peer_qpn;) {
		overdue = rp_now() >= deadline_ns || rp_stop_requested();
		poll_answers(&serve->base);
	}
}

/* The first hello takes the path that was asked for, and the others take any. */
static bool greet(struct serve_prober *serve, unsigned int rounds)
{
	struct rp_conditions conditions = { .is_marked = true };
	uint64_t random = serve->run;

	for (unsigned int i = 0; i < rounds * HELLOS_PER_ROUND; i++) {
		if (serve->peer_qpn || rp_stop_requested())
			break;
		send_hello(serve, &conditions);
		await_hello_answer(serve, HELLO_WAIT_NS / HELLOS_PER_ROUND);
		conditions.port[RP_THERE] = (uint16_t)rp_random_below(&random, RP_PORTS_MAX);
		conditions.port[RP_BACK] = (uint16_t)rp_random_below(&random, RP_PORTS_MAX);
		conditions.is_marked = rp_random_chance(&random, 0.5);
	}
	await_hello_answer(serve, HELLO_WAIT_NS);
	return serve->peer_qpn;
}

uint32_t rp_serve_prober_qpn(const struct rp_prober *prober)
{
	return ((const struct serve_prober *)prober)->peer_qpn;
}

struct rp_prober *rp_serve_prober_open(struct rp_diag_state *state)
{
	static const struct rp_prober_ops ops = {
		.send = send_probe,
		.poll = poll_answers,
		.close = close_prober,
	};
	struct rp_channel *channel = rp_diag_channel(state);
	struct serve_prober *serve;
	unsigned int rounds = state->evidence->cm.by_rdmapkt ? KNOWN_ROUNDS : HELLO_ROUNDS;
	uint32_t pmtu;

	if (!channel || !channel->own_qpn)
		return NULL;
	serve = calloc(1, sizeof(*serve));
	if (!serve)
		return NULL;
	serve->channel = channel;
	serve->user = (struct rp_channel_user){ .take_datagram = take_datagram, .context = serve };
	rp_channel_add_user(channel, &serve->user);
	serve->run = (uint32_t)rp_process_entropy();
	serve->base = (struct rp_prober){
		.ops = &ops,
		.kind = RP_BY_SERVE,
		.ports = { RP_PORTS_MAX, RP_PORTS_MAX },
		.smallest_frame_bytes = rp_path_probe_frame_bytes(state->path, RP_PATH_PROBE_BYTES),
		.size_direction = RP_BOTH,
		.burst_frames = BURST_FRAMES,
		.gap_ns = RP_PROBE_GAP_NS,
		.asks_for_receptions = true,
		.scope = &state->scope,
	};
	if (!greet(serve, rounds)) {
		close_prober(&serve->base);
		return NULL;
	}
	pmtu = (uint32_t)rp_min(state->evidence->pmtu, serve->peer_pmtu);
	serve->base.largest_frame_bytes = rp_path_probe_frame_bytes(state->path, pmtu);
	return &serve->base;
}
