/* The requester and the responder together, over a simulated link with seeded faults. */
#include "base/random.h"
#include "rc/requester.h"
#include "rc/responder.h"
#include "unit.h"

#define LINK_SLOTS 4096
#define TICK_NS	   RP_US
#define TICKS_MAX  5000000

struct link {
	struct rp_packet slots[LINK_SLOTS];
	uint64_t head, tail, frames;
	double loss, duplication, reordering;
	uint64_t period; /* every so many frames one is lost; 0: none */
	uint64_t random;
};

static struct link there, back;

static void enqueue(struct link *link, const struct rp_packet *pkt)
{
	struct rp_packet *last = &link->slots[(link->tail - 1) % LINK_SLOTS];
	bool overtakes =
		link->tail > link->head && rp_random_chance(&link->random, link->reordering);

	if (link->tail - link->head == LINK_SLOTS)
		return;
	link->slots[link->tail++ % LINK_SLOTS] = overtakes ? *last : *pkt;
	if (overtakes)
		*last = *pkt;
}

static void transmit(struct link *link, struct rp_packet *pkt)
{
	static const uint8_t zeros[RP_PMTU_MAX];

	if ((link->period && ++link->frames % link->period == 0) ||
	    rp_random_chance(&link->random, link->loss))
		return;
	pkt->payload = zeros;
	enqueue(link, pkt);
	if (rp_random_chance(&link->random, link->duplication))
		enqueue(link, pkt);
}

static const struct rp_packet *deliver(struct link *link)
{
	return link->head < link->tail ? &link->slots[link->head++ % LINK_SLOTS] : NULL;
}

static void tick(struct rp_requester *rq, struct rp_responder *rs, uint64_t now)
{
	struct rp_request requests[16];
	unsigned int count = rp_requester_next(rq, now, requests, RP_COUNT(requests));
	const struct rp_packet *arrived;
	struct rp_packet pkt;

	for (unsigned int i = 0; i < count; i++) {
		rp_requester_packet(rq, &requests[i], &pkt);
		transmit(&there, &pkt);
	}
	if ((arrived = deliver(&there)))
		rp_responder_receive(rs, arrived);
	while (rp_responder_has_reply(rs)) {
		rp_responder_reply(rs, &pkt);
		transmit(&back, &pkt);
	}
	if ((arrived = deliver(&back)))
		rp_requester_receive(rq, arrived, now);
}

/* Every message must complete, and the responder must have executed each byte exactly once. */
static struct rp_rc_counters transfer(enum rp_verb verb, uint32_t bytes, uint64_t messages,
				      uint32_t psn, uint32_t retry_count)
{
	static uint8_t memory[1 << 16];
	struct rp_qp qp = test_qp(psn, 256);
	struct rp_work work = {
		.verb = verb,
		.message_bytes = bytes,
		.depth = 16,
		.window = 100,
		.timeout_ns = 500 * TICK_NS,
		.retry_count = retry_count,
	};
	struct rp_requester rq;
	struct rp_responder rs;

	there.head = there.tail = back.head = back.tail = 0;
	rp_requester_init(&rq, &qp, &work);
	rp_responder_init(&rs, &qp, memory, sizeof(memory));
	rp_requester_post(&rq, messages);
	for (uint64_t i = 1; i < TICKS_MAX && rp_requester_busy(&rq); i++)
		tick(&rq, &rs, i * TICK_NS);

	assert_int_equal(rq.status, RP_RC_OK);
	assert_int_equal(rp_requester_completed(&rq), messages);
	assert_int_equal(rs.counters.bytes, messages * bytes);
	assert_int_equal(rs.qp.psn, rp_requester_psn(&rq));
	if (verb != RP_VERB_READ) {
		assert_int_equal(rs.counters.messages, messages);
		assert_int_equal(rq.counters.packets - rq.counters.resends, rs.counters.packets);
	}
	return rq.counters;
}

static const enum rp_verb verbs[] = { RP_VERB_WRITE, RP_VERB_SEND, RP_VERB_READ };

TEST(a_clean_link_needs_no_resend_and_few_acks)
{
	there = back = (struct link){ 0 };
	for (size_t i = 0; i < RP_COUNT(verbs); i++) {
		struct rp_rc_counters counters = transfer(verbs[i], 5000, 100, 0xffff00, 7);

		assert_int_equal(counters.resends + counters.timeouts + counters.read_gaps, 0);
		assert_true(counters.answers[RP_ANSWER_ACK] < 400);
	}
}

TEST(random_loss_duplication_and_reordering)
{
	uint64_t random = 1, resends = 0;

	for (int round = 0; round < 900; round++) {
		uint32_t bytes = (uint32_t)(rp_random(&random) % (1u << rp_random(&random) % 15));
		uint32_t psn = rp_psn_add(0, -(rp_random(&random) % 300));
		struct link *links[] = { &there, &back };

		for (size_t i = 0; i < RP_COUNT(links); i++) {
			links[i]->period = 0;
			links[i]->random = rp_random(&random);
			links[i]->loss = (double)(rp_random(&random) % 4) * 0.04;
			links[i]->duplication = (double)(rp_random(&random) % 2) * 0.03;
			links[i]->reordering = (double)(rp_random(&random) % 2) * 0.03;
		}
		resends += transfer(verbs[round % 3], bytes, 30, psn, 30).resends;
	}
	assert_true(resends > 10000);
}

/* Plain go-back-N loses the same packet for ever when it resends a multiple of the period. */
TEST(periodic_loss_cannot_trap_it)
{
	for (uint64_t period = 3; period <= 50; period++) {
		for (size_t i = 0; i < RP_COUNT(verbs); i++) {
			there = back = (struct link){ .period = period };
			transfer(verbs[i], 256 * 2 * (uint32_t)period, 4, 0, 7);
		}
	}
}

RUN_TESTS(CASE(a_clean_link_needs_no_resend_and_few_acks),
	  CASE(random_loss_duplication_and_reordering), CASE(periodic_loss_cannot_trap_it))
