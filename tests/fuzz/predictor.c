/* Two frames in a row: the first half of the input, and that with the second half XORed in. */
#include "wire/predictor.h"

#include <zlib.h>

#include "fuzz.h"
#include "wire/crc.h"
#include "wire/icrc.h"
#include "wire/successors.h"

static void check(struct rp_predictor *predictor, const uint8_t *frame, uint32_t bytes)
{
	const struct rp_packet *predicted;
	struct rp_packet plain;
	enum rp_parse_result result = rp_frame_parse(frame, bytes, &plain);

	require(rp_predictor_parse(predictor, frame, bytes, &predicted) == result);
	require(predicted->headers == plain.headers);
	require(predicted->payload == plain.payload);
	require(predicted->payload_bytes == plain.payload_bytes);
	if (result != RP_PARSE_OK || !rp_packet_has(&plain, RP_BTH))
		return;
	require(predicted->bth.dqpn == plain.bth.dqpn && predicted->bth.psn == plain.bth.psn);
	require(rp_gid_equal(&predicted->ip.src, &plain.ip.src));
	require(predicted->icrc_at == plain.icrc_at);
}

static void check_successor(const uint8_t *first, const uint8_t *second, uint32_t bytes)
{
	const struct rp_frame_ref frames[] = { { first, bytes }, { second, bytes } };
	struct rp_packet pkt;

	if (rp_frame_parse(first, bytes, &pkt) || !rp_packet_has(&pkt, RP_BTH))
		return;
	if (!rp_count_successors(&pkt, frames, 1))
		return;
	require(rp_frame_parse(second, bytes, &pkt) == RP_PARSE_OK);
	require(rp_icrc_valid(second, &pkt));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rp_predictor predictor;
	uint32_t bytes = (uint32_t)(size + 1) / 2;
	uint8_t *frame;

	if (!size)
		return 0;
	frame = malloc(bytes);
	require(frame);
	memcpy(frame, data, bytes);
	memset(&predictor, 0, sizeof(predictor));
	check(&predictor, frame, bytes);
	check(&predictor, frame, bytes);
	for (size_t i = bytes; i < size; i++)
		frame[i - bytes] ^= data[i];
	check(&predictor, frame, bytes);
	check_successor(data, frame, bytes);
	require(rp_crc32(0, frame, bytes) == crc32(0, frame, bytes));
	free(frame);
	return 0;
}
