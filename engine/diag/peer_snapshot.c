#include "diag/peer_snapshot.h"

#include <stdlib.h>

#include "base/random.h"
#include "base/stop.h"
#include "diag/probers.h"
#include "host/process.h"
#include "host/snapshot_pieces.h"

#define FETCH_NS	(20 * RP_SECOND)
#define SILENCE_NS	(5 * RP_SECOND)
#define QUESTION_GAP_NS (500 * RP_US)

struct fetch {
	struct rp_diag_state *state;
	uint32_t run;
	uint16_t questions; /* it numbers them, so that a capture has no two alike */
	uint64_t end_ns, answered_ns;
	enum rp_snapshot_state at_peer;
	struct rp_snapshot_pieces pieces;
};

static void take_datagram(void *context, const void *payload, uint32_t bytes, uint8_t traffic_class)
{
	struct fetch *fetch = context;
	struct rp_path_probe answer;

	(void)traffic_class;
	if (!rp_path_probe_read(payload, bytes, &answer))
		return;
	if (answer.kind != RP_PATH_SNAPSHOT_ANSWER || answer.run != fetch->run)
		return;
	fetch->answered_ns = rp_now();
	fetch->at_peer = answer.piece.state;
	if (answer.piece.state == RP_SNAPSHOT_READY)
		rp_snapshot_pieces_add(&fetch->pieces, answer.id, &answer.piece);
}

static bool is_over(const struct fetch *fetch)
{
	if (fetch->at_peer == RP_SNAPSHOT_NOT_SHARED || fetch->at_peer == RP_SNAPSHOT_FAILED)
		return true;
	if (rp_snapshot_pieces_are_complete(&fetch->pieces) || rp_stop_requested())
		return true;
	return rp_now() >= rp_min(fetch->end_ns, fetch->answered_ns + SILENCE_NS);
}

static void listen_for(struct fetch *fetch, uint64_t ns)
{
	struct rp_channel *channel = fetch->state->channel;
	uint64_t deadline_ns = rp_now() + ns;

	do
		channel->ops->poll(channel);
	while (rp_now() < deadline_ns && !is_over(fetch));
}

static void ask_for_piece(struct fetch *fetch, uint32_t index, const struct rp_conditions *way)
{
	const struct rp_diag_state *state = fetch->state;
	struct rp_path path = rp_scope_path(&state->scope, way);
	const struct rp_path_probe question = {
		.kind = RP_PATH_SNAPSHOT_QUESTION,
		.run = fetch->run,
		.id = (uint16_t)index,
		.window_first = fetch->questions++,
		.return_port = rp_scope_port(&state->scope, RP_BACK, way->port[RP_BACK]),
		.qpn = state->channel->own_qpn,
		.traffic_class = rp_path_traffic_class(&path),
	};
	uint8_t payload[RP_PATH_PROBE_BYTES];
	struct rp_packet pkt;

	rp_path_probe_packet(&path, rp_serve_prober_qpn(state->serve), &question, payload,
			     sizeof(payload), &pkt);
	state->channel->ops->send(state->channel, &pkt);
}

/* Every other question takes a random path, in case the one that has worked is the faulty one. */
static void ask_for_missing_pieces(struct fetch *fetch, uint64_t *random)
{
	uint32_t count = (uint32_t)rp_max(rp_snapshot_piece_count(&fetch->pieces), 1);

	for (uint32_t i = 0; i < count && !is_over(fetch); i++) {
		struct rp_conditions way = fetch->state->serve->working;

		if (rp_bit_is_set(fetch->pieces.arrived, i))
			continue;
		if (rp_random_chance(random, 0.5)) {
			way.port[RP_THERE] = (uint16_t)rp_random_below(random, RP_PORTS_MAX);
			way.port[RP_BACK] = (uint16_t)rp_random_below(random, RP_PORTS_MAX);
		}
		ask_for_piece(fetch, i, &way);
		listen_for(fetch, QUESTION_GAP_NS);
	}
}

static enum rp_fetch_result fetch_into(struct fetch *fetch, struct rp_host *host)
{
	struct rp_channel_user user = { .take_datagram = take_datagram, .context = fetch };
	uint64_t random = fetch->run;

	rp_channel_add_user(fetch->state->channel, &user);
	while (!is_over(fetch)) {
		ask_for_missing_pieces(fetch, &random);
		listen_for(fetch, rp_patience_for(fetch->state->serve->rtt_ns));
	}
	rp_channel_remove_user(fetch->state->channel, &user);

	if (fetch->at_peer == RP_SNAPSHOT_NOT_SHARED)
		return RP_FETCH_NOT_SHARED;
	if (fetch->at_peer == RP_SNAPSHOT_FAILED)
		return RP_FETCH_FAILED_AT_PEER;
	if (!rp_snapshot_pieces_are_complete(&fetch->pieces))
		return RP_FETCH_INCOMPLETE;
	if (!rp_snapshot_unpack(&fetch->pieces, host))
		return RP_FETCH_INVALID;
	return RP_FETCH_DONE;
}

void rp_fetch_peer_snapshot(struct rp_diag_state *state, struct rp_peer_snapshot *snapshot)
{
	struct fetch *fetch;

	snapshot->result = RP_FETCH_NO_SERVER;
	if (!state->serve)
		return;
	snapshot->result = RP_FETCH_INCOMPLETE;
	fetch = calloc(1, sizeof(*fetch));
	if (!fetch)
		return;
	fetch->state = state;
	fetch->run = (uint32_t)rp_process_entropy();
	fetch->answered_ns = rp_now();
	fetch->end_ns = rp_now() + FETCH_NS;
	fetch->at_peer = RP_SNAPSHOT_BEING_TAKEN;
	snapshot->result = fetch_into(fetch, &snapshot->host);
	free(fetch);
}
