/* What the far end does with the frames of one burst. */
#include "serve/server.h"

#include "base/random.h"
#include "port/queue.h"
#include "serve/cores.h"
#include "serve/listener.h"
#include "wire/field.h"
#include "wire/icrc.h"

/* Timing a burst delays its answers by some nanoseconds, so only a few are timed. */
#define BURSTS_PER_TIMING 8

void rp_server_init(struct rp_server *server, struct rp_iface_queue *via,
		    const struct rp_faults *faults)
{
	memset(server, 0, sizeof(*server));
	server->via = server->reflector.via = via;
	server->faults = *faults;
	server->has_faults =
		faults->mtu ||
		faults->loss + faults->reverse_loss + faults->duplicate + faults->reorder > 0;
	rp_path_ethernet(&via->iface->path, &server->reflector.flow.headers);
}

/* Like a Linux bridge port, the simulated switch has room for a VLAN tag, used or not. */
static void drop_some(struct rp_server *server, struct rp_burst *burst, double loss)
{
	uint32_t mtu = server->faults.mtu;
	struct rp_burst kept = { .count = 0 };

	for (unsigned int i = 0; i < burst->count; i++) {
		bool too_long =
			mtu && rp_burst_bytes(burst, i) > mtu + RP_ETH_BYTES + RP_VLAN_BYTES;

		if (too_long)
			continue;
		if (!rp_random_chance(&server->random, loss))
			rp_burst_move(&kept, burst, i);
	}
	rp_burst_free(burst);
	*burst = kept;
}

static void state_hold(struct rp_server *server)
{
	uint64_t held_ns = 0;

	if (server->arrival_ns)
		held_ns = rp_now() - server->arrival_ns;
	if (held_ns && server->answered)
		rp_client_count_hold(server->answered, held_ns);
	server->answered = NULL;
	rp_reflector_state_hold(&server->reflector, held_ns);
}

static void flush(struct rp_server *server, struct rp_burst *out)
{
	state_hold(server);
	if (rp_unlikely(server->has_faults))
		drop_some(server, out, server->faults.reverse_loss);
	if (out->count)
		rp_queue_send(server->via->queue, out);
}

static void append(struct rp_server *server, struct rp_burst *out, struct rp_packet *pkt)
{
	if (out->count == RP_BURST)
		flush(server, out);
	rp_queue_append(server->via->queue, out, pkt);
}

static void notify_congestion(struct rp_server *server, const struct rp_qp *qp,
			      struct rp_burst *out)
{
	struct rp_packet cnp;

	rp_qp_cnp(qp, &cnp);
	append(server, out, &cnp);
	server->cnps_sent++;
}

static void answer_path_probe(struct rp_server *server, const struct rp_packet *pkt,
			      const uint8_t *data, uint32_t bytes, struct rp_burst *out)
{
	const struct rp_iface *iface = server->via->iface;
	struct rp_path_question question = {
		.payload = data,
		.payload_bytes = bytes,
		.traffic_class = (uint8_t)(pkt->ip.dscp << 2 | pkt->ip.ecn),
		.back = rp_path_back(pkt),
		.our_qpn = server->responders[0].qp.local_qpn,
		.now_ns = rp_now(),
	};
	uint8_t payload[RP_PMTU_MAX];
	struct rp_packet answer;

	question.back.hop_limit = iface->path.hop_limit;
	question.our_pmtu = rp_path_pmtu_within(&question.back, iface->port->mtu);
	if (rp_path_answer(&server->path_answers, &question, payload, &answer))
		append(server, out, &answer);
}

static bool is_hello(const struct rp_packet *pkt, struct rp_cm_message *message)
{
	return rp_cm_read(pkt, message) && message->kind == RP_CM_REQ &&
	       rp_cm_is_for_port(message, RP_HELLO_PORT);
}

static void take_datagram(struct rp_server *server, const struct rp_packet *pkt,
			  struct rp_burst *out)
{
	struct rp_cm_message message;

	if (!server->answers_cm)
		return;
	if (rp_packet_is_path_probe(pkt) && pkt->bth.dqpn == server->responders[0].qp.local_qpn)
		answer_path_probe(server, pkt, pkt->payload, pkt->payload_bytes, out);
	else if (is_hello(pkt, &message))
		answer_path_probe(server, pkt, message.private_data, RP_CM_PRIVATE_BYTES, out);
	else
		rp_listener_take(server->via, server->clients, pkt);
}

/* The damage may lie in either the QKey or the QPN, so one of them is enough. */
static bool may_be_path_probe(const struct rp_server *server, const struct rp_packet *pkt)
{
	if (server->responders && pkt->bth.dqpn == server->responders[0].qp.local_qpn)
		return true;
	return rp_packet_is_path_probe(pkt);
}

static void count_damage(struct rp_server *server, const uint8_t *frame,
			 const struct rp_packet *pkt)
{
	if (!rp_packet_has(pkt, RP_DETH)) {
		if (server->clients)
			rp_clients_count_damage(server->clients, frame, pkt);
	} else if (may_be_path_probe(server, pkt) && !rp_icrc_valid(frame, pkt)) {
		rp_path_answers_count_damage(&server->path_answers, &pkt->ip.src);
	}
}

static void take_icmp_error(struct rp_server *server, const struct rp_packet *pkt)
{
	struct rp_roce_error error;

	if (rp_roce_error_parse(pkt, &error))
		rp_hop_errors_take(&server->path_answers.errors, &error, rp_now());
}

static void send_replies(struct rp_server *server, uint32_t index, struct rp_burst *out)
{
	struct rp_responder *responder = &server->responders[index];
	struct rp_packet reply;

	server->via->queue->stalled = false;
	while (rp_responder_has_reply(responder) && !server->via->queue->stalled) {
		rp_responder_reply(responder, &reply);
		append(server, out, &reply);
	}
	if (server->clients)
		server->answered = &server->clients->of[index];
}

/* Returns how many of the @count frames after @pkt's it has executed as well. */
static unsigned int take_successors(struct rp_server *server, uint32_t index,
				    const struct rp_packet *pkt, const struct rp_frame_ref *frames,
				    unsigned int count)
{
	if (!count || !rp_responder_takes_successors(pkt) || server->faults.cnp > 0)
		return 0;
	count = rp_count_successors(pkt, frames, count);
	count = rp_responder_receive_successors(&server->responders[index], pkt, frames, count);
	if (server->clients)
		rp_client_add_packets(&server->clients->of[index], count);
	server->frames += count;
	return count;
}

/* @pkt is frames[0]. Returns how many of the @following frames it has dealt with too. */
static unsigned int respond(struct rp_server *server, const struct rp_packet *pkt,
			    const struct rp_frame_ref *frames, unsigned int following,
			    struct rp_burst *out)
{
	uint32_t index = pkt->bth.dqpn - server->responders[0].qp.local_qpn;
	struct rp_responder *responder;
	uint64_t executed;
	bool congested;

	if (rp_unlikely(rp_packet_has(pkt, RP_DETH))) {
		take_datagram(server, pkt, out);
		return 0;
	}
	if (index >= server->responder_count || !rp_qp_owns(&server->responders[index].qp, pkt))
		return 0;
	if (server->clients)
		rp_client_count(&server->clients->of[index], pkt);
	responder = &server->responders[index];
	responder->qp.path.dst_mac = pkt->eth.src;
	if (server->mirrors && !rp_opcode_is_request(&rp_opcodes[pkt->bth.opcode])) {
		rp_requester_receive(&server->mirrors[index].transfer.requester, pkt, rp_now());
		return 0;
	}
	congested =
		pkt->ip.ecn == RP_ECN_CE || rp_random_chance(&server->random, server->faults.cnp);
	if (rp_unlikely(congested) && !responder->failed && pkt->bth.opcode != RP_CNP)
		notify_congestion(server, &responder->qp, out);
	executed = responder->counters.packets;
	rp_responder_receive(responder, pkt);
	if (rp_responder_has_reply(responder))
		send_replies(server, index, out);
	if (congested || responder->counters.packets == executed)
		return 0;
	return take_successors(server, index, pkt, frames, following);
}

static void handle(struct rp_server *server, struct rp_burst *in)
{
	struct rp_frame_ref frames[RP_BURST];
	unsigned int count = in->count;
	struct rp_burst out;
	bool raw = false;

	out.count = 0;
	for (unsigned int i = 0; i < count; i++)
		frames[i] = (struct rp_frame_ref){ rp_burst_frame(in, i), rp_burst_bytes(in, i) };
	for (unsigned int i = 0; i < count; i++) {
		const uint8_t *frame = frames[i].at;
		const struct rp_packet *pkt;
		enum rp_parse_result parsed =
			rp_predictor_parse(&server->predictor, frame, frames[i].bytes, &pkt);
		bool is_roce = server->responders && rp_packet_has(pkt, RP_BTH);

		if (server->other_count && rp_server_hand_over(server, in, i, pkt)) {
			raw |= !is_roce;
			continue;
		}
		server->frames++;
		if (rp_unlikely(out.count >= RP_BURST - 1))
			flush(server, &out);
		if (!is_roce && rp_reflector_take(&server->reflector, in, i, pkt, &out))
			raw = true;
		else if (!parsed && rp_iface_sort(server->via, frame, pkt) && server->responders)
			i += respond(server, pkt, &frames[i], count - i - 1, &out);
		else if (!parsed && rp_packet_has(pkt, RP_BTH))
			count_damage(server, frame, pkt);
		else if (!parsed)
			take_icmp_error(server, pkt);
	}
	flush(server, &out);
	if (server->other_count)
		rp_server_deliver(server);
	if (raw)
		rp_reflector_clock(&server->reflector, rp_now());
	rp_burst_free(in);
}

/* Overtaking happens within a burst, and the duplicates follow it. */
static void handle_with_faults(struct rp_server *server, struct rp_burst *in)
{
	const struct rp_faults *faults = &server->faults;
	struct rp_burst again = { .count = 0 };

	drop_some(server, in, faults->loss);
	for (unsigned int i = 0; i < in->count; i++) {
		if (rp_random_chance(&server->random, faults->duplicate))
			rp_burst_copy(&again, in, i);
		if (i && rp_random_chance(&server->random, faults->reorder))
			rp_burst_swap(in, i - 1, i);
	}
	handle(server, in);
	handle(server, &again);
}

/* A burst that was waiting when the last one was done shows that this core had no time to spare. */
static void count_busy_time(struct rp_server *server)
{
	uint64_t now = rp_now();

	if (server->busy_until_ns)
		server->clients->busy[server->via->queue->index].ns += now - server->busy_until_ns;
	server->busy_until_ns = now;
}

unsigned int rp_server_poll(struct rp_server *server)
{
	struct rp_burst in;
	unsigned int count = rp_queue_receive(server->via->queue, &in);

	if (!count) {
		server->busy_until_ns = 0;
		return 0;
	}
	server->arrival_ns = 0;
	if (rp_unlikely(server->bursts % BURSTS_PER_TIMING == 0))
		server->arrival_ns = rp_now();
	if (rp_unlikely(server->has_faults))
		handle_with_faults(server, &in);
	else if (rp_reflector_echo_expected(&server->reflector, &in, server->arrival_ns))
		server->frames++;
	else
		handle(server, &in);
	server->bursts++;
	if (server->clients)
		count_busy_time(server);
	return count;
}
