/* The short cuts of the receive path, each beside the plain way to the same result. */
#include <stdlib.h>
#include <zlib.h>

#include "base/random.h"
#include "unit.h"
#include "wire/build.h"
#include "wire/crc.h"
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

static uint32_t build(unsigned int layout, uint8_t opcode, uint8_t *frame)
{
	struct rp_qp qp = test_qp(0, 256);
	struct rp_packet pkt;

	qp.path.tagged = layout & 1;
	qp.path.rocev1 = layout / 2 == 2;
	if (layout / 2 == 1) {
		qp.path.sgid.bytes[0] = 0xfd;
		qp.path.dgid.bytes[0] = 0xfd;
	}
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

RUN_TESTS(CASE(the_crc_is_zlibs_at_every_length), CASE(any_changed_bit_gives_the_parsers_result),
	  CASE(a_packet_in_order_skips_the_parser))
