/* The short cuts of the receive path, each beside the plain way to the same result. */
#include <stdlib.h>
#include <zlib.h>

#include "base/random.h"
#include "rc/responder.h"
#include "unit.h"
#include "wire/build.h"
#include "wire/crc.h"
#include "wire/icrc.h"
#include "wire/layout.h"
#include "wire/predictor.h"

/* Each buffer has its exact length, so that the sanitizer sees a read past either end. */
TEST(the_crc_is_zlibs_at_every_length)
{
	uint64_t random = 1;

	for (size_t bytes = 1; bytes <= RP_FRAME_MAX_BYTES; bytes++) {
		uint32_t before = (uint32_t)rp_random(&random);
		uint8_t *data = malloc(bytes);

		assert_non_null(data);
		rp_random_fill(bytes, data, bytes);
		assert_int_equal(rp_crc32(before, data, bytes), crc32(before, data, (uInt)bytes));
		free(data);
	}
}

static void assert_same_parse(struct rp_predictor *predictor, const uint8_t *frame, uint32_t bytes)
{
	struct rp_packet plain;
	const struct rp_packet *predicted;
	enum rp_parse_result result = rp_frame_parse(frame, bytes, &plain);

	assert_int_equal(rp_predictor_parse(predictor, frame, bytes, &predicted), result);
	assert_int_equal(predicted->headers, plain.headers);
	assert_ptr_equal(predicted->payload, plain.payload);
	assert_int_equal(predicted->payload_bytes, plain.payload_bytes);
	for (int header = 0; header < RP_HEADER_COUNT; header++) {
		uint8_t ours[64], theirs[64];

		if (!rp_packet_has(&plain, header))
			continue;
		rp_header_store(header, predicted, ours);
		rp_header_store(header, &plain, theirs);
		assert_memory_equal(ours, theirs, rp_layouts[header].bytes);
	}
	if (result == RP_PARSE_OK && rp_packet_has(&plain, RP_BTH))
		assert_int_equal(predicted->icrc_at, plain.icrc_at);
}

/* IPv4, IPv6 and RoCEv1, each without and with a tag. */
static struct rp_qp qp_of(unsigned int layout, uint32_t psn)
{
	struct rp_qp qp = test_qp(psn, 256);

	qp.path.tagged = layout & 1;
	qp.path.rocev1 = layout / 2 == 2;
	if (layout / 2 == 1) {
		qp.path.sgid.bytes[0] = 0xfd;
		qp.path.dgid.bytes[0] = 0xfd;
	}
	return qp;
}

static uint32_t build(unsigned int layout, uint8_t opcode, uint8_t *frame)
{
	struct rp_qp qp = qp_of(layout, 0);
	struct rp_packet pkt;

	rp_qp_packet(&qp, opcode, 0, &pkt);
	pkt.payload_bytes = 6;
	return rp_frame_build(&pkt, frame, RP_FRAME_MAX_BYTES);
}

TEST(any_changed_bit_gives_the_parsers_result)
{
	static struct rp_predictor predictor;
	uint8_t frame[RP_FRAME_MAX_BYTES];

	for (unsigned int layout = 0; layout < 6; layout++) {
		for (unsigned int opcode = 0; opcode <= RP_CNP; opcode++) {
			uint32_t bytes = build(layout, (uint8_t)opcode, frame);

			for (uint32_t bit = 0; bit < 8 * bytes; bit += 1 + opcode % 3) {
				assert_same_parse(&predictor, frame, bytes);
				frame[bit / 8] ^= 1 << bit % 8;
				assert_same_parse(&predictor, frame, bytes);
				frame[bit / 8] ^= 1 << bit % 8;
			}
			for (uint32_t shorter = 0; shorter < bytes; shorter++)
				assert_same_parse(&predictor, frame, shorter);
		}
	}
}

/* The parser would overwrite the mark, so it stays only if the parser is skipped. */
TEST(a_packet_in_order_skips_the_parser)
{
	static struct rp_predictor predictor;
	uint8_t frame[RP_FRAME_MAX_BYTES];
	const struct rp_packet *pkt;

	for (unsigned int layout = 0; layout < 6; layout++) {
		uint32_t bytes = build(layout, RP_WRITE_ONLY, frame);

		rp_predictor_parse(&predictor, frame, bytes, &pkt);
		rp_predictor_parse(&predictor, frame, bytes, &pkt);
		((struct rp_packet *)pkt)->bth.pkey = 7;
		frame[pkt->bth_at + 11] = 1;
		rp_predictor_parse(&predictor, frame, bytes, &pkt);
		assert_int_equal(pkt->bth.psn, 1);
		assert_int_equal(pkt->bth.pkey, 7);
	}
}

#define STREAM 12

static struct {
	uint8_t bytes[STREAM][400];
	struct rp_frame_ref frames[STREAM];
} stream;

/* Either a message for each packet, or the start of one that may end within the stream. */
static void build_stream(const struct rp_qp *qp, uint64_t *random)
{
	bool is_one_message = rp_random_chance(random, 0.5);
	uint32_t bytes = is_one_message ? qp->pmtu : rp_random_below(random, 4) * 33;
	uint8_t payload[256];

	for (uint32_t i = 0; i < STREAM; i++) {
		uint8_t middle = i ? RP_WRITE_MIDDLE : RP_WRITE_FIRST;
		struct rp_packet pkt;

		rp_qp_packet(qp, is_one_message ? middle : RP_WRITE_ONLY, rp_psn_add(qp->psn, i),
			     &pkt);
		rp_random_fill(rp_random(random), payload, sizeof(payload));
		pkt.payload = payload;
		pkt.payload_bytes = bytes;
		pkt.ip.id = (uint16_t)rp_random(random);
		pkt.bth.ackreq = rp_random_chance(random, 0.05);
		pkt.reth.rkey = qp->rkey + rp_random_chance(random, 0.02);
		pkt.reth.addr = qp->addr + rp_random_below(random, 4096);
		pkt.reth.length = bytes + rp_random_chance(random, 0.02);
		if (is_one_message) {
			pkt.reth.addr = qp->addr;
			pkt.reth.length = 256 * (8 + rp_random_below(random, 8));
		}
		stream.frames[i].at = stream.bytes[i];
		stream.frames[i].bytes =
			rp_frame_build(&pkt, stream.bytes[i], sizeof(stream.bytes[i]));
		if (rp_random_chance(random, 0.05))
			stream.bytes[i][rp_random_below(random, stream.frames[i].bytes)] ^= 4;
	}
}

/* Returns how many packets went as successors. */
static unsigned int receive_stream(struct rp_responder *rs, bool takes_successors)
{
	unsigned int successors = 0;

	for (unsigned int i = 0; i < STREAM; i++) {
		const struct rp_frame_ref *frames = &stream.frames[i];
		uint64_t executed = rs->counters.packets;
		struct rp_packet pkt;
		unsigned int count;

		if (rp_frame_parse(frames->at, frames->bytes, &pkt) ||
		    !rp_packet_has(&pkt, RP_BTH) || !rp_icrc_valid(frames->at, &pkt))
			continue;
		rp_responder_receive(rs, &pkt);
		if (!takes_successors || rs->counters.packets == executed ||
		    !rp_responder_takes_successors(&pkt))
			continue;
		count = rp_count_successors(&pkt, frames, STREAM - i - 1);
		count = rp_responder_receive_successors(rs, &pkt, frames, count);
		successors += count;
		i += count;
	}
	return successors;
}

TEST(successors_have_the_effect_of_packets_taken_one_by_one)
{
	static uint8_t memories[2][4096];
	unsigned int successors[6] = { 0 };
	uint64_t random = 1;

	for (unsigned int round = 0; round < 6000; round++) {
		struct rp_qp qp = qp_of(round % 6, rp_psn_add(0, -(round % 20)));
		struct rp_responder plain, fast;

		build_stream(&qp, &random);
		rp_responder_init(&plain, &qp, memories[0], sizeof(memories[0]));
		rp_responder_init(&fast, &qp, memories[1], sizeof(memories[1]));
		receive_stream(&plain, false);
		successors[round % 6] += receive_stream(&fast, true);
		assert_memory_equal(memories[0], memories[1], sizeof(memories[0]));
		assert_memory_equal(&plain.counters, &fast.counters, sizeof(plain.counters));
		assert_int_equal(plain.qp.psn, fast.qp.psn);
		assert_int_equal(plain.msn, fast.msn);
		assert_int_equal(plain.failed, fast.failed);
	}
	for (size_t layout = 0; layout < RP_COUNT(successors); layout++)
		assert_true(successors[layout] > 4000);
}

RUN_TESTS(CASE(successors_have_the_effect_of_packets_taken_one_by_one),
	  CASE(the_crc_is_zlibs_at_every_length), CASE(any_changed_bit_gives_the_parsers_result),
	  CASE(a_packet_in_order_skips_the_parser))
