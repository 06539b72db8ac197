/* The requester, against answers written by hand. */
#include "rc/requester.h"
#include "unit.h"

#define TIMEOUT (10 * RP_MS)

static struct rp_requester rq;
static struct rp_request out[64];

static void start(enum rp_verb verb, uint32_t bytes, uint32_t psn, uint64_t messages)
{
	struct rp_qp qp = test_qp(psn, 1024);
	struct rp_work work = {
		.verb = verb,
		.message_bytes = bytes,
		.depth = 8,
		.window = 10,
		.timeout_ns = TIMEOUT,
		.retry_count = 3,
	};

	rp_requester_init(&rq, &qp, &work);
	rp_requester_post(&rq, messages);
}

static unsigned int next(uint64_t now)
{
	return rp_requester_next(&rq, now, out, RP_COUNT(out));
}

static void answer(uint8_t syndrome, uint32_t psn, uint64_t now)
{
	struct rp_packet pkt = { .bth = { .opcode = RP_ACK, .psn = psn },
				 .aeth.syndrome = syndrome };

	rp_requester_receive(&rq, &pkt, now);
}

static void respond(uint32_t psn, uint32_t bytes)
{
	struct rp_packet pkt = { .bth = { .opcode = RP_READ_RESPONSE_MIDDLE, .psn = psn },
				 .payload_bytes = bytes };

	rp_requester_receive(&rq, &pkt, 0);
}

static struct rp_packet packet(unsigned int i)
{
	struct rp_packet pkt;

	rp_requester_packet(&rq, &out[i], &pkt);
	return pkt;
}

TEST(a_message_is_cut_at_the_path_mtu)
{
	start(RP_VERB_WRITE, 2049, 0xffffff, 1);
	assert_int_equal(next(0), 3);
	assert_int_equal(packet(0).bth.opcode, RP_WRITE_FIRST);
	assert_int_equal(packet(0).reth.length, 2049);
	assert_int_equal(packet(1).bth.opcode, RP_WRITE_MIDDLE);
	assert_int_equal(packet(1).bth.psn, 0);
	assert_int_equal(packet(1).payload_bytes, 1024);
	assert_false(packet(1).bth.ackreq);
	assert_int_equal(packet(2).bth.opcode, RP_WRITE_LAST);
	assert_int_equal(packet(2).payload_bytes, 1);
	assert_true(packet(2).bth.ackreq);

	start(RP_VERB_SEND, 0, 0, 1);
	assert_int_equal(next(0), 1);
	assert_int_equal(packet(0).bth.opcode, RP_SEND_ONLY);
}

TEST(the_window_and_the_depth_hold_it_back)
{
	start(RP_VERB_WRITE, 4096, 100, 50);
	assert_int_equal(next(0), 10);
	assert_int_equal(next(0), 0);
	answer(RP_SYNDROME_ACK, 105, 0);
	assert_int_equal(rp_requester_completed(&rq), 1);
	assert_int_equal(next(0), 6);

	start(RP_VERB_WRITE, 1, 100, 50);
	assert_int_equal(next(0), 8);
}

TEST(stale_and_foreign_acks_change_nothing)
{
	start(RP_VERB_WRITE, 1, 100, 3);
	next(0);
	answer(RP_SYNDROME_ACK, 99, 0);
	answer(RP_SYNDROME_ACK, 103, 0);
	answer(RP_SYNDROME_SEQUENCE, 5000, 0);
	assert_int_equal(rq.acked, 0);
	assert_int_equal(next(0), 0);
}

TEST(a_sequence_nak_acknowledges_and_rewinds)
{
	start(RP_VERB_SEND, 1, 0xfffffe, 6);
	next(0);
	answer(RP_SYNDROME_SEQUENCE, 1, 0);
	assert_int_equal(rp_requester_completed(&rq), 3);
	assert_int_equal(next(0), 3);
	assert_int_equal(out[0].psn, 1);
	assert_int_equal(rq.counters.resends, 3);
}

TEST(timeouts_resend_one_packet_back_off_and_give_up)
{
	static const uint64_t expiries[] = { TIMEOUT, 3 * TIMEOUT, 7 * TIMEOUT };

	start(RP_VERB_WRITE, 4096, 7, 2);
	next(0);
	for (size_t i = 0; i < RP_COUNT(expiries); i++) {
		assert_int_equal(next(expiries[i] - 1), 0);
		assert_int_equal(next(expiries[i]), 1);
		assert_true(out[0].psn == 7 && out[0].ackreq);
	}
	assert_int_equal(next(11 * TIMEOUT), 0);
	assert_int_equal(rq.status, RP_RC_RETRY_EXCEEDED);
	assert_int_equal(rq.counters.timeouts, 4);
}

TEST(the_ack_for_a_resend_may_cover_all_that_was_sent)
{
	start(RP_VERB_WRITE, 4096, 7, 2);
	next(0);
	next(TIMEOUT);
	answer(RP_SYNDROME_ACK, 14, TIMEOUT);
	assert_false(rp_requester_busy(&rq));
	assert_int_equal(next(100 * TIMEOUT), 0);
	assert_int_equal(rq.counters.timeouts, 1);
}

TEST(an_rnr_nak_is_waited_out_but_not_for_ever)
{
	uint64_t now = 1, wait = rp_syndrome_rnr_ns(0x3b);

	start(RP_VERB_SEND, 1, 0, 4);
	next(now);
	for (; rq.status == RP_RC_OK; now += wait) {
		answer(0x3b, 2, now);
		answer(RP_SYNDROME_SEQUENCE, 2, now);
		assert_int_equal(next(now + wait - 1), 0);
		assert_int_equal(next(now + wait), rq.status == RP_RC_OK);
	}
	assert_int_equal(rq.status, RP_RC_RNR_EXCEEDED);
	assert_in_range(now, RP_RNR_PATIENCE_NS, RP_RNR_PATIENCE_NS + 2 * wait);
	assert_int_equal(rq.counters.timeouts, 0);
	assert_int_equal(rp_requester_completed(&rq), 2);
}

TEST(a_fatal_nak_ends_it)
{
	start(RP_VERB_WRITE, 1, 0, 20);
	next(0);
	answer(RP_SYNDROME_REMOTE_ACCESS, 1, 0);
	assert_int_equal(rq.status, RP_RC_REFUSED);
	assert_int_equal(rp_requester_completed(&rq), 1);
	assert_int_equal(next(TIMEOUT), 0);
}

TEST(reads_stay_within_the_peers_limit_and_need_their_data)
{
	start(RP_VERB_READ, 2048, 0, 10);
	assert_int_equal(next(0), 4);
	assert_int_equal(out[3].psn, 6);
	answer(RP_SYNDROME_ACK, 7, 0);
	assert_int_equal(rq.acked, 0);
	respond(0, 512);
	assert_int_equal(rq.status, RP_RC_BAD_RESPONSE);
}

TEST(a_gap_in_the_responses_is_asked_for_once)
{
	start(RP_VERB_READ, 5000, 10, 1);
	next(0);
	respond(10, 1024);
	respond(12, 1024);
	assert_int_equal(next(0), 1);
	assert_int_equal(packet(0).bth.psn, 11);
	assert_int_equal(packet(0).reth.addr, 0x10000 + 1024);
	assert_int_equal(packet(0).reth.length, 5000 - 1024);
	respond(13, 1024);
	respond(14, 904);
	assert_int_equal(next(0), 0);

	respond(12, 1024); /* the second attempt has the same gap */
	assert_int_equal(next(0), 1);
	assert_int_equal(packet(0).reth.length, 1024);
	assert_int_equal(rq.counters.read_gaps, 2);
}

RUN_TESTS(CASE(a_message_is_cut_at_the_path_mtu), CASE(the_window_and_the_depth_hold_it_back),
	  CASE(stale_and_foreign_acks_change_nothing),
	  CASE(a_sequence_nak_acknowledges_and_rewinds),
	  CASE(timeouts_resend_one_packet_back_off_and_give_up),
	  CASE(the_ack_for_a_resend_may_cover_all_that_was_sent),
	  CASE(an_rnr_nak_is_waited_out_but_not_for_ever), CASE(a_fatal_nak_ends_it),
	  CASE(reads_stay_within_the_peers_limit_and_need_their_data),
	  CASE(a_gap_in_the_responses_is_asked_for_once))
