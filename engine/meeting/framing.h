/*
 * Messages as bytes of a stream. A frame is the sealed length and then the sealed message, so
 * that nothing is allocated for a forged length. This file does no I/O.
 */
#pragma once

#include "meeting/meeting.h"

#define RP_KEY_BYTES		32
#define RP_TAG_BYTES		16
#define RP_FRAME_HEAD_BYTES	(4 + RP_TAG_BYTES)
#define RP_FRAME_OVERHEAD_BYTES (RP_FRAME_HEAD_BYTES + RP_TAG_BYTES)

/* One direction of a connection. The count is the nonce, so no frame is valid in another place. */
struct rp_cipher {
	uint8_t key[RP_KEY_BYTES];
	uint64_t count;
};

/* @frame needs room for RP_FRAME_OVERHEAD_BYTES more than the message. */
void rp_frame_seal(struct rp_cipher *cipher, const struct rp_message *message, uint8_t *frame);

struct rp_frame_reader {
	struct rp_cipher cipher;
	uint8_t head[RP_FRAME_HEAD_BYTES];
	uint8_t *body; /* NULL while the head is read */
	size_t body_bytes, have;
	bool has_failed;
};

/* Where the next bytes belong, and how many. It never asks for bytes of the next frame. */
size_t rp_frame_reader_room(struct rp_frame_reader *reader, uint8_t **room);

/* @bytes were put there. Returns 0 with a message, -EAGAIN, or from now on -EBADMSG. */
int rp_frame_reader_advance(struct rp_frame_reader *reader, size_t bytes,
			    struct rp_message *message);

void rp_frame_reader_free(struct rp_frame_reader *reader);
