#include "serve/server.h"

#include "base/random.h"
#include "base/stop.h"
#include "port/queue.h"
#include "serve/listener.h"
#include "wire/field.h"
#include "wire/icrc.h"

#define POLLS_PER_TIMER_CHECK 256
#define LINGER_NS	      (100 * RP_MS) /* in case our answer to a BYE is lost */

/* While idle, it looks whether a client has had to share its core. */
#define IDLE_NS		 RP_MS
#define LOOK_INTERVAL_NS (20 * RP_MS)

#define TICK_NS (5 * RP_MS)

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

static void flush(struct rp_server *server, struct rp_burst *out)
{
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

static void count_damage(struct rp_server *server, const uint8_t *frame,
			 const struct rp_packet *pkt)
{
	if (!rp_packet_has(pkt, RP_DETH)) {
		if (server->clients)
			rp_clients_count_damage(server->clients, frame, pkt);
	} else if (rp_packet_is_path_probe(pkt) && !rp_icrc_valid(frame, pkt)) {
		rp_path_answers_count_damage(&server->path_answers, &pkt->ip.src);
	}
}

static void take_icmp_error(struct rp_server *server, const struct rp_packet *pkt)
{
	struct rp_roce_error error;

	if (rp_roce_error_parse(pkt, &error))
		rp_hop_errors_take(&server->path_answers.errors, &error, rp_now());
}

static void respond(struct rp_server *server, const struct rp_packet *pkt, struct rp_burst *out)
{
	uint32_t index = pkt->bth.dqpn - server->responders[0].qp.local_qpn;
	struct rp_responder *responder;
	struct rp_packet reply;
	bool congested;

	if (rp_unlikely(rp_packet_has(pkt, RP_DETH))) {
		take_datagram(server, pkt, out);
		return;
	}
	if (index >= server->responder_count || !rp_qp_owns(&server->responders[index].qp, pkt))
		return;
	if (server->clients)
		rp_client_count(&server->clients->of[index], pkt);
	responder = &server->responders[index];
	responder->qp.path.dst_mac = pkt->eth.src;
	if (server->mirrors && !rp_opcode_is_request(&rp_opcodes[pkt->bth.opcode])) {
		rp_requester_receive(&server->mirrors[index].transfer.requester, pkt, rp_now());
		return;
	}
	congested =
		pkt->ip.ecn == RP_ECN_CE || rp_random_chance(&server->random, server->faults.cnp);
	if (rp_unlikely(congested) && !responder->failed && pkt->bth.opcode != RP_CNP)
		notify_congestion(server, &responder->qp, out);
	rp_responder_receive(responder, pkt);
	server->via->queue->stalled = false;
	while (rp_responder_has_reply(responder) && !server->via->queue->stalled) {
		rp_responder_reply(responder, &reply);
		append(server, out, &reply);
	}
}

static RP_ALWAYS_INLINE void handle(struct rp_server *server, struct rp_burst *in)
{
	struct rp_burst out;
	struct rp_packet pkt;
	bool raw = false;

	out.count = 0;
	for (unsigned int i = 0; i < in->count; i++) {
		const uint8_t *frame = rp_burst_frame(in, i);
		enum rp_parse_result parsed = rp_frame_parse(frame, rp_burst_bytes(in, i), &pkt);

		if (rp_unlikely(out.count >= RP_BURST - 1))
			flush(server, &out);
		if (!(server->responders && rp_packet_has(&pkt, RP_BTH)) &&
		    rp_reflector_take(&server->reflector, in, i, &pkt, &out))
			raw = true;
		else if (!parsed && rp_iface_sort(server->via, frame, &pkt) && server->responders)
			respond(server, &pkt, &out);
		else if (!parsed && rp_packet_has(&pkt, RP_BTH))
			count_damage(server, frame, &pkt);
		else if (!parsed)
			take_icmp_error(server, &pkt);
	}
	flush(server, &out);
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

void rp_server_poll(struct rp_server *server)
{
	struct rp_burst in;

	if (!rp_queue_receive(server->via->queue, &in))
		return;
	if (rp_unlikely(server->has_faults))
		handle_with_faults(server, &in);
	else
		handle(server, &in);
}

void rp_server_host(struct rp_server *server, struct rp_clients *clients)
{
	server->clients = clients;
	server->responders = clients->responders;
	server->responder_count = RP_CLIENTS_MAX;
	clients->refusal = server->faults.nak;
	clients->traits = server->faults.traits;
}

void rp_server_tick(struct rp_server *server, uint64_t now_ns)
{
	if (!server->clients || now_ns - server->ticked_ns < TICK_NS)
		return;
	server->ticked_ns = now_ns;
	if (server->clients->served)
		rp_listener_tick(server->clients, now_ns);
	if (server->perftest)
		rp_perftest_server_tick(server->perftest, now_ns);
}

void rp_server_close(struct rp_server *server)
{
	if (server->perftest)
		rp_perftest_server_close(server->perftest);
	server->perftest = NULL;
	if (!server->clients)
		return;
	for (uint64_t deadline = rp_now() + LINGER_NS * 3;
	     rp_listener_close(server->clients) && rp_now() < deadline;)
		rp_server_poll(server);
	for (unsigned int i = 0; i < RP_CLIENTS_MAX; i++)
		rp_clients_remove(server->clients, i);
}

static bool perftest_client_done(const struct rp_reflector_run *run,
				 const struct rp_server_limits *limits, uint64_t now)
{
	return run->frames.received && (run->frames.received >= limits->perftest_frames ||
					now - run->first_ns >= limits->perftest_duration_ns);
}

enum rp_server_end rp_server_run(struct rp_server *server, const struct rp_server_limits *limits)
{
	const struct rp_reflector *reflector = &server->reflector;
	uint64_t start = rp_now(), looked_ns = 0, runs = reflector->run_count;

	while (!rp_stop_requested()) {
		uint64_t now, quiet_ns;

		for (int i = 0; i < POLLS_PER_TIMER_CHECK; i++)
			rp_server_poll(server);
		now = rp_now();
		rp_server_tick(server, now);
		quiet_ns = now - rp_max(reflector->last_received_ns, start);
		if (quiet_ns >= IDLE_NS && now - looked_ns >= LOOK_INTERVAL_NS) {
			server->via->queue->yields |= rp_core_is_contested();
			looked_ns = now;
		}
		if (now - start >= limits->duration_ns ||
		    (limits->ends_with_run && reflector->run_count != runs) ||
		    perftest_client_done(&reflector->perftest_run, limits, now))
			break;
		if (limits->one_client && reflector->client_left) {
			if (quiet_ns >= LINGER_NS)
				break;
		} else if (reflector->last_received_ns) {
			if (quiet_ns >= limits->silence_ns)
				return RP_SERVER_CLIENT_GONE;
		} else if (quiet_ns >= limits->wait_ns) {
			return RP_SERVER_NO_CLIENT;
		}
	}
	return RP_SERVER_DONE;
}
