/* The responder, against what Linux's Soft-RoCE answers to the same requests. */
#include "rc/responder.h"
#include "unit.h"

#define PMTU	256
#define SILENCE (-1)

static struct rp_responder rs;
static struct rp_packet reply;
static uint8_t memory[1000];

static void start(uint32_t psn)
{
	struct rp_qp qp = test_qp(psn, PMTU);

	memset(memory, 0, sizeof(memory));
	rp_responder_init(&rs, &qp, memory, sizeof(memory));
}

static struct rp_packet request(uint8_t opcode, uint32_t psn, uint32_t payload, uint32_t length)
{
	static uint8_t sevens[2 * PMTU];
	struct rp_packet pkt;

	memset(sevens, 7, sizeof(sevens));
	rp_qp_packet(&rs.qp, opcode, psn, &pkt);
	pkt.bth.ackreq = 1;
	pkt.reth.addr = rs.qp.addr;
	pkt.reth.rkey = rs.qp.rkey;
	pkt.reth.length = length;
	pkt.payload = sevens;
	pkt.payload_bytes = payload;
	return pkt;
}

/* The syndrome of the first reply. */
static int offer(struct rp_packet pkt)
{
	rp_responder_receive(&rs, &pkt);
	if (!rp_responder_has_reply(&rs))
		return SILENCE;
	rp_responder_reply(&rs, &reply);
	return reply.aeth.syndrome;
}

TEST(a_write_lands_in_memory_across_the_wrap)
{
	struct rp_packet first;

	start(0xffffff);
	first = request(RP_WRITE_FIRST, 0xffffff, PMTU, PMTU + 3);
	first.reth.addr += 10;
	first.bth.ackreq = 0;
	assert_int_equal(offer(first), SILENCE);
	assert_int_equal(offer(request(RP_WRITE_LAST, 0, 3, 0)), RP_SYNDROME_ACK);
	assert_true(reply.bth.psn == 0 && reply.aeth.msn == 1);
	for (size_t i = 0; i < sizeof(memory); i++)
		assert_int_equal(memory[i], i >= 10 && i < 10 + PMTU + 3 ? 7 : 0);
}

TEST(a_duplicate_draws_the_last_psn_and_is_not_executed)
{
	start(50);
	assert_int_equal(offer(request(RP_WRITE_ONLY, 3, 2 * PMTU, 2 * PMTU)), RP_SYNDROME_ACK);
	assert_int_equal(reply.bth.psn, 49);
	assert_int_equal(memory[0], 0);
}

TEST(a_gap_draws_one_nak)
{
	start(50);
	assert_int_equal(offer(request(RP_SEND_ONLY, 52, 0, 0)), RP_SYNDROME_SEQUENCE);
	assert_int_equal(reply.bth.psn, 50);
	assert_int_equal(offer(request(RP_SEND_ONLY, 53, 0, 0)), SILENCE);
	assert_int_equal(offer(request(RP_SEND_ONLY, 50, 0, 0)), RP_SYNDROME_ACK);
	assert_int_equal(offer(request(RP_SEND_ONLY, 53, 0, 0)), RP_SYNDROME_SEQUENCE);
}

TEST(a_read_is_answered_and_replayed)
{
	static const uint8_t opcodes[] = { RP_READ_RESPONSE_MIDDLE, RP_READ_RESPONSE_LAST };

	start(5);
	for (int attempt = 0; attempt < 2; attempt++) {
		offer(request(RP_READ_REQUEST, 5, 0, 2 * PMTU + 1));
		assert_int_equal(reply.bth.opcode, RP_READ_RESPONSE_FIRST);
		for (size_t i = 0; i < RP_COUNT(opcodes); i++) {
			rp_responder_reply(&rs, &reply);
			assert_true(reply.bth.opcode == opcodes[i] && reply.bth.psn == 6 + i);
		}
		assert_true(reply.payload == memory + 2 * PMTU && reply.payload_bytes == 1);
		assert_false(rp_responder_has_reply(&rs));
		assert_int_equal(rs.qp.psn, 8);
	}
	assert_int_equal(offer(request(RP_READ_REQUEST, 7, 0, 2 * PMTU)), SILENCE);
}

static void assert_fatal(struct rp_packet pkt, int syndrome)
{
	start(0);
	assert_int_equal(offer(pkt), syndrome);
	assert_int_equal(offer(request(RP_WRITE_ONLY, 0, 0, 0)), SILENCE);
	for (size_t i = 0; i < sizeof(memory); i++)
		assert_int_equal(memory[i], 0);
}

TEST(malformed_requests_are_fatal)
{
	start(0);
	assert_fatal(request(RP_WRITE_ONLY, 0, PMTU + 4, PMTU + 4), RP_SYNDROME_INVALID_REQUEST);
	assert_fatal(request(RP_WRITE_ONLY, 0, 8, 4), RP_SYNDROME_INVALID_REQUEST);
	assert_fatal(request(RP_WRITE_FIRST, 0, PMTU - 4, 600), RP_SYNDROME_INVALID_REQUEST);
	assert_fatal(request(RP_WRITE_FIRST, 0, PMTU, 4), RP_SYNDROME_INVALID_REQUEST);
	assert_fatal(request(RP_WRITE_MIDDLE, 0, PMTU, 0), RP_SYNDROME_INVALID_REQUEST);
	assert_fatal(request(RP_ATOMIC_WRITE, 0, 0, 0), RP_SYNDROME_INVALID_REQUEST);
}

TEST(only_the_granted_memory_can_be_reached)
{
	static const uint64_t offsets[] = { (uint64_t)-1, sizeof(memory) - 3, UINT64_C(1) << 63 };
	struct rp_packet pkt;

	start(0);
	for (size_t i = 0; i < RP_COUNT(offsets); i++) {
		pkt = request(RP_WRITE_ONLY, 0, 4, 4);
		pkt.reth.addr += offsets[i];
		assert_fatal(pkt, RP_SYNDROME_REMOTE_ACCESS);
	}
	assert_fatal(request(RP_READ_REQUEST, 0, 0, sizeof(memory) + 1), RP_SYNDROME_REMOTE_ACCESS);
	pkt = request(RP_WRITE_ONLY, 0, 4, 4);
	pkt.reth.rkey++;
	assert_fatal(pkt, RP_SYNDROME_REMOTE_ACCESS);

	start(0);
	pkt.reth.length = pkt.payload_bytes = 0;
	assert_int_equal(offer(pkt), RP_SYNDROME_ACK);
}

TEST(what_is_not_for_this_qp_meets_silence)
{
	struct rp_packet pkt;

	start(0);
	assert_int_equal(offer(request(RP_UC | RP_SEND_ONLY, 0, 0, 0)), SILENCE);
	assert_int_equal(offer(request(RP_ACK, 0, 0, 0)), SILENCE);
	pkt = request(RP_SEND_ONLY, 0, 0, 0);
	pkt.bth.pkey = 0x8001;
	assert_int_equal(offer(pkt), SILENCE);
	assert_int_equal(offer(request(RP_SEND_ONLY, 0, 0, 0)), RP_SYNDROME_ACK);
}

RUN_TESTS(CASE(a_write_lands_in_memory_across_the_wrap),
	  CASE(a_duplicate_draws_the_last_psn_and_is_not_executed), CASE(a_gap_draws_one_nak),
	  CASE(a_read_is_answered_and_replayed), CASE(malformed_requests_are_fatal),
	  CASE(only_the_granted_memory_can_be_reached), CASE(what_is_not_for_this_qp_meets_silence))
