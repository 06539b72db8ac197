#include "link.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/random.h"
#include "fabric.h"
#include "flights.h"
#include "port/queue.h"
#include "wire/build.h"
#include "wire/bytes.h"

#define IPV4_CHECKSUM_AT 10
#define QUOTE_BYTES	 48
#define HICCUP_CHANCE	 0.02
#define OVERTAKEN_NS	 (20 * RP_US)

/*
 * An empty poll takes us to the next arrival. The engine's timers are unknown here, so it goes at
 * most one step, which grows with the time for which we have sent nothing.
 */
#define POLL_NS		  RP_US
#define SHORTEST_STEP_NS  (250 * RP_US)
#define LONGEST_STEP_NS	  (5 * RP_MS)
#define STEPS_PER_SILENCE 16

/* A tick looks at all of the server's 1,024 slots, so it is kept rare. */
#define SERVER_TICK_NS (100 * RP_MS)
#define LONGEST_RUN_NS (600 * RP_SECOND)

uint64_t simulated_ns = START_NS;

static struct {
	struct rp_server *server;
	struct rp_queue *receivers[WAYS];
	void (*tap)(const uint8_t *frame, uint32_t bytes);
	struct flights flights[WAYS];
} wire;

static struct run {
	const struct scenario *scenario; /* NULL between runs */
	uint64_t dice;
	uint64_t hiccup_end_ns, backlog_end_ns;
	uint64_t next_tick_ns;
	bool server_is_busy;
} run;

static bool chance(double probability)
{
	return rp_random_chance(&run.dice, probability);
}

/* When the peer gets round to a frame that reaches it at @arrival_ns. */
static uint64_t peer_takes_at(uint64_t arrival_ns)
{
	const struct noise *noise = &run.scenario->noise;
	uint64_t taken_ns;

	if (noise->hiccup_ns && chance(HICCUP_CHANCE)) {
		uint64_t hiccup_ns = rp_random(&run.dice) % noise->hiccup_ns;

		run.hiccup_end_ns = rp_max(run.hiccup_end_ns, arrival_ns + hiccup_ns);
	}
	taken_ns = rp_max(arrival_ns, run.hiccup_end_ns);
	if (taken_ns < noise->peer_stall.start_ns || taken_ns >= run.backlog_end_ns)
		return taken_ns;
	run.backlog_end_ns += noise->backlog_ns_per_frame;
	return run.backlog_end_ns;
}

static void launch(enum way way, const uint8_t *frame, uint32_t bytes, uint64_t delay_ns)
{
	const struct noise *noise = &run.scenario->noise;
	uint64_t due_ns = simulated_ns + delay_ns;

	if (way == THERE)
		due_ns = peer_takes_at(due_ns);
	if (chance(noise->duplicates))
		flights_add(&wire.flights[way], frame, bytes, due_ns);
	if (chance(noise->overtaking))
		due_ns += OVERTAKEN_NS;
	flights_add(&wire.flights[way], frame, bytes, due_ns);
}

/* It comes from the nearest switch, so it crosses no faulty link. */
static void send_pause(void)
{
	struct rp_packet pause = {
		.headers = RP_ETHERNET | RP_BIT(RP_CONTROL) | RP_BIT(RP_PAUSE),
		.pause = { .opcode = RP_CONTROL_PAUSE, .quanta = UINT16_MAX },
	};
	uint8_t frame[RP_FRAME_MIN_BYTES];
	uint32_t bytes = rp_frame_build(&pause, frame, sizeof(frame));

	flights_add(&wire.flights[BACK], frame, bytes, simulated_ns + POLL_NS);
}

static void send_icmp_error(const uint8_t *refused, const struct rp_packet *pkt,
			    const struct passage *there)
{
	static const struct {
		uint8_t type, code;
	} errors[][2] = {
		[RP_ICMP_HOP_LIMIT] = { { RP_ICMP_TIME_EXCEEDED, 0 },
					{ RP_ICMPV6_TIME_EXCEEDED, 0 } },
		[RP_ICMP_PORT_CLOSED] = { { RP_ICMP_UNREACHABLE, 3 },
					  { RP_ICMPV6_UNREACHABLE, 4 } },
	};
	struct rp_path path = rp_path_back(pkt);
	uint8_t frame[RP_FRAME_MAX_BYTES];
	struct rp_packet error;
	struct passage back;
	uint32_t bytes;

	rp_icmp_echo(&path, 0, 0, &error);
	error.icmp.type = errors[there->refusal][run.scenario->ipv6].type;
	error.icmp.code = errors[there->refusal][run.scenario->ipv6].code;
	error.payload = refused + pkt->ip_at;
	error.payload_bytes = QUOTE_BYTES;
	bytes = rp_frame_build(&error, frame, sizeof(frame));
	back = fabric_pass(BACK, &error, bytes);
	if (!back.is_lost)
		launch(BACK, frame, bytes, there->delay_ns + back.delay_ns);
}

/* The ICRC does not cover the class. The IPv4 checksum is patched as in RFC 1624. */
static void set_class(uint8_t *frame, const struct rp_packet *pkt, uint8_t dscp, uint8_t ecn)
{
	uint8_t *ip = frame + pkt->ip_at;
	uint32_t tos = (uint32_t)dscp << 2 | ecn;
	uint32_t old_word = (uint32_t)rp_load_be(ip, 2);
	uint32_t sum;

	if (!rp_packet_has(pkt, RP_IPV4)) {
		rp_store_be(ip, 2, (old_word & 0xf00f) | tos << 4);
		return;
	}
	ip[1] = (uint8_t)tos;
	sum = (uint32_t)(pkt->ip.checksum ^ 0xffff) + (old_word ^ 0xffff) +
	      (uint32_t)rp_load_be(ip, 2);
	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	rp_store_be(ip + IPV4_CHECKSUM_AT, 2, (uint16_t)~sum);
}

/* The real server plays every kind of peer. The others never see what only it would answer. */
static bool peer_ignores(const struct rp_packet *pkt)
{
	if (run.scenario->peer == PEER_SERVE)
		return false;
	return rp_packet_has(pkt, RP_DETH) && pkt->bth.dqpn != RP_CM_QPN;
}

static bool peer_withholds(const struct rp_packet *pkt)
{
	bool is_cnp = rp_packet_has(pkt, RP_BTH) && pkt->bth.opcode == RP_CNP;

	return is_cnp && scenario_fault(run.scenario, FAULT_MARKS_WITHOUT_CNP);
}

/* Linux sends every CM message from one port, and over IPv4 in class 0. */
static void answer_as_linux(uint8_t *frame, struct rp_packet *pkt)
{
	if (!rp_packet_has(pkt, RP_BTH) || pkt->bth.dqpn != RP_CM_QPN)
		return;
	pkt->udp.sport = run.scenario->qp1_port;
	if (rp_packet_has(pkt, RP_IPV4))
		pkt->ip.dscp = 0;
	rp_frame_overwrite(pkt, frame, false);
	rp_frame_parse(frame, pkt->icrc_at + RP_ICRC_BYTES, pkt);
}

static void carry(enum way way, const struct rte_mbuf *sent)
{
	uint8_t frame[RP_FRAME_MAX_BYTES];
	uint32_t bytes = sent->data_len;
	struct passage passage;
	struct rp_packet pkt;

	/* The sender counts on finding its buffer as it left it. */
	memcpy(frame, rte_pktmbuf_mtod(sent, const uint8_t *), bytes);
	rp_frame_parse(frame, bytes, &pkt);
	if (way == BACK && peer_withholds(&pkt))
		return;
	if (way == BACK && run.scenario->qp1_port)
		answer_as_linux(frame, &pkt);
	if (run.scenario->noise.router && rp_packet_has(&pkt, RP_BTH))
		bytes = (uint32_t)rp_max(pkt.icrc_at + RP_ICRC_BYTES, RP_FRAME_MIN_BYTES);

	passage = fabric_pass(way, &pkt, bytes);
	if (passage.draws_pause)
		send_pause();
	if (passage.refusal && rp_packet_has(&pkt, RP_UDP))
		send_icmp_error(frame, &pkt, &passage);
	if (passage.is_lost || (way == THERE && peer_ignores(&pkt)))
		return;
	if (rp_packet_has_gids(&pkt) && (passage.dscp != pkt.ip.dscp || passage.ecn != pkt.ip.ecn))
		set_class(frame, &pkt, passage.dscp, passage.ecn);
	if (passage.is_damaged)
		frame[pkt.icrc_at - 1] ^= 0x10;
	launch(way, frame, bytes, passage.delay_ns);
}

static void carry_all(enum way way, struct rte_mbuf **frames, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		if (run.scenario)
			carry(way, frames[i]);
		rte_pktmbuf_free(frames[i]);
	}
}

/* Fills @frames with those that are due, and returns how many. */
static uint16_t deliver(enum way way, struct rte_mbuf **frames, uint16_t room)
{
	struct flights *flights = &wire.flights[way];
	uint16_t count = 0;

	while (count < room && flights_next_ns(flights) <= simulated_ns) {
		struct rte_mbuf *buffer = rte_pktmbuf_alloc(wire.receivers[way]->rx_pool);
		struct flight flight;

		if (!buffer)
			break;
		flight = flights_take(flights);
		memcpy(rte_pktmbuf_append(buffer, (uint16_t)flight.bytes), flight.frame,
		       flight.bytes);
		free(flight.frame);
		frames[count++] = buffer;
	}
	return count;
}

static void tap_all(struct rte_mbuf *const *frames, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++)
		wire.tap(rte_pktmbuf_mtod(frames[i], uint8_t *), frames[i]->data_len);
}

static void let_server_work(void)
{
	run.server_is_busy = flights_next_ns(&wire.flights[THERE]) <= simulated_ns;
	if (simulated_ns >= run.next_tick_ns &&
	    !span_holds(run.scenario->noise.peer_stall, simulated_ns)) {
		rp_server_tick(wire.server, simulated_ns);
		run.next_tick_ns = simulated_ns + SERVER_TICK_NS;
		run.server_is_busy = true;
	}
	while (run.server_is_busy)
		rp_server_poll(wire.server);
}

/* The server works until @end_ns or, if we are awake, until a frame reaches us. */
static void pass_time(uint64_t end_ns, bool is_awake)
{
	uint64_t next_ns;

	do {
		next_ns = rp_min(end_ns, flights_next_ns(&wire.flights[THERE]));
		if (is_awake)
			next_ns = rp_min(next_ns, flights_next_ns(&wire.flights[BACK]));
		simulated_ns = rp_max(next_ns, simulated_ns + POLL_NS);
		let_server_work();
		if (is_awake && flights_next_ns(&wire.flights[BACK]) <= simulated_ns)
			return;
	} while (simulated_ns < end_ns);
}

/* A stall strikes at the worst moment: after an empty poll, and before the clock is read. */
static void wait_a_step(void)
{
	struct span stall = run.scenario->noise.our_stall;
	uint64_t silence_ns = simulated_ns - rp_max(fabric_ledger()->last_sent_ns[THERE], START_NS);
	uint64_t step_ns = rp_max(silence_ns / STEPS_PER_SILENCE, SHORTEST_STEP_NS);

	pass_time(simulated_ns + rp_min(step_ns, LONGEST_STEP_NS), true);
	if (span_holds(stall, simulated_ns))
		pass_time(stall.start_ns + stall.ns, false);
	if (simulated_ns > START_NS + LONGEST_RUN_NS) {
		fprintf(stderr, "The run of seed %" PRIu64 " does not end.\n", run.scenario->seed);
		abort();
	}
}

/* A ring port receives what it has sent. That goes on the link, and what is due takes its place. */
static uint16_t on_our_poll(uint16_t port, uint16_t queue, struct rte_mbuf **frames, uint16_t sent,
			    uint16_t room, void *context)
{
	uint16_t count;

	(void)port, (void)queue, (void)context;
	tap_all(frames, sent);
	carry_all(THERE, frames, sent);
	count = deliver(BACK, frames, room);
	tap_all(frames, count);
	if (!count && sent < room && run.scenario)
		wait_a_step();
	return count;
}

static uint16_t on_server_poll(uint16_t port, uint16_t queue, struct rte_mbuf **frames,
			       uint16_t sent, uint16_t room, void *context)
{
	uint16_t count;

	(void)port, (void)queue, (void)context;
	carry_all(BACK, frames, sent);
	count = deliver(THERE, frames, room);
	run.server_is_busy = count > 0 || sent == room;
	return count;
}

void link_attach(struct rp_port *ours, struct rp_server *server,
		 void (*tap)(const uint8_t *frame, uint32_t bytes))
{
	wire.server = server;
	wire.tap = tap;
	wire.receivers[THERE] = server->via->queue;
	wire.receivers[BACK] = ours->queues;
	rte_eth_add_rx_callback(wire.receivers[THERE]->port_id, 0, on_server_poll, NULL);
	rte_eth_add_rx_callback(wire.receivers[BACK]->port_id, 0, on_our_poll, NULL);
}

void link_start(const struct scenario *s)
{
	simulated_ns = START_NS;
	run = (struct run){
		.scenario = s,
		.dice = ~s->hash_seeds[THERE],
		.backlog_end_ns = s->noise.peer_stall.start_ns + s->noise.peer_stall.ns,
	};
	fabric_reset(s);
}

void link_stop(void)
{
	struct rp_burst burst;

	run.scenario = NULL;
	for (enum way way = THERE; way < WAYS; way++)
		flights_clear(&wire.flights[way]);

	/* What we sent after our last poll is still in the ring. */
	rp_queue_receive(wire.receivers[BACK], &burst);
}
