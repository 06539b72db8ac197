#include "capture/input.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define WAIT_MS	    100
#define GZIP_WINDOW (16 + MAX_WBITS)

static size_t read_some(struct rp_input *in, uint8_t *to, size_t room)
{
	struct pollfd watch = { .fd = in->fd, .events = POLLIN };
	ssize_t got;

	for (int wait_ms = 0; poll(&watch, 1, wait_ms) <= 0; wait_ms = WAIT_MS) {
		in->given_up = in->keep_waiting && !in->keep_waiting(in->context);
		if (in->given_up)
			return 0;
	}
	got = read(in->fd, to, room);
	if (got < 0) {
		in->damage = strerror(errno);
		return 0;
	}
	return (size_t)got;
}

/* A file may be several gzip members in a row. */
static size_t inflate_some(struct rp_input *in, uint8_t *to, size_t room)
{
	z_stream *zlib = &in->zlib;

	zlib->next_out = to;
	zlib->avail_out = (uInt)room;
	while (zlib->avail_out == room && !in->damage) {
		int result = inflate(zlib, Z_NO_FLUSH);

		if (result == Z_BUF_ERROR) {
			zlib->next_in = in->raw;
			zlib->avail_in = (uInt)read_some(in, in->raw, sizeof(in->raw));
			if (zlib->avail_in)
				continue;
			if (in->within_member && !in->given_up && !in->damage)
				in->damage = "the gzip data is cut off";
			break;
		}
		in->within_member = result == Z_OK;
		if (result == Z_STREAM_END)
			result = inflateReset(zlib);
		if (result != Z_OK)
			in->damage = "the gzip data is damaged";
	}
	return room - zlib->avail_out;
}

static void begin(struct rp_input *in)
{
	in->begun = true;
	in->bytes = in->own;
	while (in->end < 2 && !in->ended) {
		size_t got = read_some(in, in->bytes + in->end, sizeof(in->raw) - in->end);

		in->end += got;
		in->ended = !got;
	}
	if (in->end < 2 || in->bytes[0] != 0x1f || in->bytes[1] != 0x8b)
		return;
	memcpy(in->raw, in->bytes, in->end);
	in->zlib.next_in = in->raw;
	in->zlib.avail_in = (uInt)in->end;
	in->end = 0;
	in->packed = inflateInit2(&in->zlib, GZIP_WINDOW) == Z_OK;
	in->ended = !in->packed;
	if (!in->packed)
		in->damage = strerror(ENOMEM);
}

void rp_input_move(struct rp_input *in, uint8_t *buffer)
{
	if (in->end > in->at)
		memmove(buffer, in->bytes + in->at, in->end - in->at);
	in->bytes = buffer;
	in->end -= in->at;
	in->at = 0;
}

bool rp_input_fill(struct rp_input *in, size_t bytes)
{
	if (!in->begun)
		begin(in);
	rp_input_move(in, in->bytes);
	while (in->end < bytes && !in->ended) {
		/* Small pieces are still in the cache when they are parsed. */
		size_t room = rp_min(RP_INPUT_ROOM - in->end, 2 * sizeof(in->raw));
		size_t got;

		if (in->packed)
			got = inflate_some(in, in->bytes + in->end, room);
		else
			got = read_some(in, in->bytes + in->end, room);
		in->end += got;
		in->ended = !got;
	}
	return in->end >= bytes;
}

bool rp_input_skip(struct rp_input *in, size_t bytes)
{
	while (bytes > in->end - in->at) {
		bytes -= in->end - in->at;
		in->at = in->end;
		if (!rp_input_fill(in, 1))
			return false;
	}
	in->at += bytes;
	return true;
}

void rp_input_end(struct rp_input *in)
{
	if (in->packed)
		inflateEnd(&in->zlib);
	in->packed = false;
}
