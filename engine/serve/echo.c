#include "serve/echo.h"

#include "port/queue.h"

#define STAMP_RUN_AT	  4
#define STAMP_SEQUENCE_AT 8

void rp_echo_frame(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		   const struct rp_packet *pkt, struct rp_burst *out)
{
	struct rp_mac *macs = (struct rp_mac *)rp_burst_frame(in, i);

	macs[0] = pkt->eth.src;
	macs[1] = reflector->flow.headers.eth.src;
	rp_burst_move(out, in, i);
	reflector->echoes++;
}

static uint8_t *held_field_of(uint8_t *frame, uint32_t frame_bytes, uint32_t stamp_at)
{
	if (stamp_at + RP_STAMP_BYTES + RP_HELD_BYTES > frame_bytes)
		return NULL;
	return frame + stamp_at + RP_STAMP_BYTES;
}

void rp_echo_probe(struct rp_reflector *reflector, struct rp_burst *in, unsigned int i,
		   const struct rp_packet *pkt, struct rp_burst *out)
{
	struct rp_expected_probe *expected = &reflector->expected;
	uint8_t *frame = rp_burst_frame(in, i);
	uint32_t bytes = rp_burst_bytes(in, i), stamp_at = (uint32_t)(pkt->payload - frame);
	uint32_t sequence_at = stamp_at + STAMP_SEQUENCE_AT;
	bool expects_more = in->count == 1 && sequence_at <= RP_EXPECTED_BYTES;

	if (expects_more)
		memcpy(expected->probe, frame, sequence_at);
	frame[stamp_at + RP_STAMP_KIND_AT] = RP_STAMP_ECHO;
	if (pkt->headers & RP_IP_HEADERS)
		rp_raw_swap_ip(frame, pkt);
	reflector->held_field = held_field_of(frame, bytes, stamp_at);
	rp_echo_frame(reflector, in, i, pkt, out);
	if (!expects_more)
		return;
	memcpy(expected->echo, frame, sequence_at);
	expected->frame_bytes = bytes;
	expected->sequence_at = sequence_at;
	expected->has_ip = pkt->headers & RP_IP_HEADERS;
	expected->is_counted = rp_load_be(pkt->payload + STAMP_RUN_AT, 4) != RP_RUN_UNCOUNTED;
}

void rp_reflector_state_hold(struct rp_reflector *reflector, uint64_t held_ns)
{
	if (held_ns && reflector->held_field)
		rp_store_be(reflector->held_field, RP_HELD_BYTES, rp_min(held_ns, UINT32_MAX));
	reflector->held_field = NULL;
}

/* A memcpy() of variable length shows in a round trip on memif, so frames without IP avoid it. */
static void make_expected_echo(const struct rp_expected_probe *expected, uint8_t *frame)
{
	if (rp_unlikely(expected->has_ip)) {
		memcpy(frame, expected->echo, expected->sequence_at);
		return;
	}
	memcpy(frame, expected->echo, 2 * sizeof(struct rp_mac));
	frame[expected->sequence_at - STAMP_SEQUENCE_AT + RP_STAMP_KIND_AT] = RP_STAMP_ECHO;
}

bool rp_reflector_echo_expected(struct rp_reflector *reflector, struct rp_burst *in,
				uint64_t arrival_ns)
{
	const struct rp_expected_probe *expected = &reflector->expected;
	uint8_t *frame = rp_burst_frame(in, 0);
	uint32_t sequence;

	if (in->count != 1 || !expected->frame_bytes ||
	    rp_burst_bytes(in, 0) != expected->frame_bytes)
		return false;
	if (memcmp(frame, expected->probe, expected->sequence_at) != 0)
		return false;
	sequence = (uint32_t)rp_load_be(frame + expected->sequence_at, 4);
	make_expected_echo(expected, frame);
	if (rp_unlikely(arrival_ns)) {
		reflector->held_field = held_field_of(frame, expected->frame_bytes,
						      expected->sequence_at - STAMP_SEQUENCE_AT);
		rp_reflector_state_hold(reflector, rp_now() - arrival_ns);
	}
	rp_queue_send(reflector->via->queue, in);

	reflector->frames++;
	reflector->echoes++;
	if (expected->is_counted) {
		reflector->unclocked = true;
		if (rp_sequence_take(&reflector->current->frames, sequence))
			reflector->current->echoed++;
	}
	rp_reflector_clock(reflector, rp_now());
	return true;
}
