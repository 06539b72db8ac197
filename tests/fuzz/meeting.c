/*
 * A member and the hub shake hands and send a frame each, while the input changes the bytes between
 * them and cuts them into pieces. Whatever an end accepts must be what the other end sent.
 */
#include <string.h>

#include "fuzz.h"
#include "meeting/handshake.h"

#define PLAIN_BYTES_MAX 255

struct input {
	const uint8_t *data;
	size_t size;
	size_t piece_bytes;
};

static uint8_t take_byte(struct input *input)
{
	if (input->size == 0)
		return 0;
	input->size--;
	return *input->data++;
}

/* Returns whether a byte has changed. */
static bool tamper(struct input *input, uint8_t *bytes, size_t count)
{
	bool has_changed = false;

	for (size_t i = 0; i < count; i++) {
		uint8_t change = take_byte(input);

		bytes[i] ^= change;
		has_changed |= change != 0;
	}
	return has_changed;
}

static bool pass_packet(struct input *input, struct rp_handshake *from, struct rp_handshake *to)
{
	bool has_changed = tamper(input, from->out, from->out_bytes);

	for (size_t at = 0; at < from->out_bytes && to->admission == RP_ADMISSION_PENDING;) {
		uint8_t *room;
		size_t bytes = rp_handshake_room(to, &room);

		require(bytes > 0 && room + bytes <= to->in + sizeof(to->in));
		bytes = rp_min(bytes, rp_min(input->piece_bytes, from->out_bytes - at));
		memcpy(room, from->out + at, bytes);
		rp_handshake_advance(to, bytes);
		at += bytes;
	}
	from->out_bytes = 0;
	return has_changed;
}

static int read_frame(const struct input *input, struct rp_frame_reader *reader,
		      const uint8_t *frame, size_t frame_bytes, struct rp_message *message)
{
	int result = -EAGAIN;

	for (size_t at = 0; result == -EAGAIN;) {
		uint8_t *room;
		size_t bytes = rp_min(rp_frame_reader_room(reader, &room), input->piece_bytes);

		require(bytes > 0 && at + bytes <= frame_bytes);
		memcpy(room, frame + at, bytes);
		result = rp_frame_reader_advance(reader, bytes, message);
		at += bytes;
	}
	return result;
}

static void pass_frame(struct input *input, struct rp_handshake *from,
		       const struct rp_handshake *to)
{
	uint8_t plain[PLAIN_BYTES_MAX], frame[PLAIN_BYTES_MAX + RP_FRAME_OVERHEAD_BYTES];
	struct rp_message sent = { plain, take_byte(input) }, received = { 0 };
	size_t frame_bytes = sent.bytes + RP_FRAME_OVERHEAD_BYTES;
	struct rp_frame_reader reader = { .cipher = to->receiving };

	memset(plain, 'x', sizeof(plain));
	rp_frame_seal(&from->sending, &sent, frame);
	if (!tamper(input, frame, frame_bytes)) {
		require(read_frame(input, &reader, frame, frame_bytes, &received) == 0);
		require(received.bytes == sent.bytes && !memcmp(received.data, plain, sent.bytes));
		free(received.data);
	}
	/* It is changed, or else it is a replay. */
	require(read_frame(input, &reader, frame, frame_bytes, &received) == -EBADMSG);
	rp_frame_reader_free(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct rp_launch launch = { .rank = 1, .ranks = 4 };
	static const struct rp_secret secret = { { 1 } };
	struct input input = { .data = data, .size = size };
	struct rp_handshake member, hub;
	struct rp_error err;
	bool has_changed;

	require(rp_meeting_start_sodium(&err) == 0);
	input.piece_bytes = 1 + take_byte(&input);
	rp_handshake_start_member(&member, &launch, &secret,
				  &(struct rp_handshake_entropy){ .scalar = { 3 } });
	rp_handshake_start_hub(&hub, &launch, &secret,
			       &(struct rp_handshake_entropy){ .scalar = { 5 } });
	has_changed = pass_packet(&input, &member, &hub);
	has_changed |= pass_packet(&input, &hub, &member);
	has_changed |= pass_packet(&input, &member, &hub);
	require((hub.admission == RP_ADMISSION_PROVEN) == !has_changed);
	if (hub.admission == RP_ADMISSION_PROVEN)
		rp_handshake_decide(&hub, RP_ADMISSION_GRANTED);
	has_changed |= pass_packet(&input, &hub, &member);
	require((member.admission == RP_ADMISSION_GRANTED) == !has_changed);
	if (has_changed)
		return 0;
	pass_frame(&input, &member, &hub);
	pass_frame(&input, &hub, &member);
	return 0;
}
