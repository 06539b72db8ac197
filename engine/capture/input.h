/* The bytes of a file or a pipe, gunzipped if need be. It never waits for more than is asked for.
 */
#pragma once

#include <zlib.h>

#include "base/util.h"

#define RP_INPUT_PEEK_MAX (1u << 20)
#define RP_INPUT_ROOM	  (RP_INPUT_PEEK_MAX + (1u << 16))

struct rp_input {
	int fd;

	/* Called while a pipe is empty, a few times a second. False ends the input. May be NULL. */
	bool (*keep_waiting)(void *context);
	void *context;

	const char *damage; /* why it ended early, or NULL */
	bool given_up;

	/* Private. */
	size_t at, end;
	bool begun, ended, packed, within_member;
	z_stream zlib;
	uint8_t raw[1 << 16];
	uint8_t *bytes; /* in @own, unless it has been moved */
	uint8_t own[RP_INPUT_ROOM];
};

bool rp_input_fill(struct rp_input *in, size_t bytes);

/* The next @bytes, which stay until the next peek or skip; NULL if there are not so many. */
static inline const uint8_t *rp_input_peek(struct rp_input *in, size_t bytes)
{
	if (in->end - in->at < bytes) {
		if (!rp_input_fill(in, bytes))
			return NULL;
	}
	return in->bytes + in->at;
}

/* False if there are not so many. What was peeked at stays, if that is all it skips. */
bool rp_input_skip(struct rp_input *in, size_t bytes);

/* Goes on in @buffer, of at least RP_INPUT_ROOM bytes. That may be @in->own. */
void rp_input_move(struct rp_input *in, uint8_t *buffer);

/*
 * Leaves what has been skipped in the caller's buffer, and goes on behind it. Returns that place.
 * The caller must move the input before it goes on, if less than RP_INPUT_ROOM bytes follow there.
 */
static inline const uint8_t *rp_input_keep(struct rp_input *in)
{
	in->bytes += in->at;
	in->end -= in->at;
	in->at = 0;
	return in->bytes;
}

/* Leaves the descriptor open. */
void rp_input_end(struct rp_input *in);
