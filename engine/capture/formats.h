/* What the readers of pcap and pcapng share. Private to reader.c and pcapng.c. */
#pragma once

#include "capture/reader.h"
#include "wire/bytes.h"

#define RP_PCAPNG_SECTION 0x0a0d0d0a

#define RP_CUT_OFF "the file is cut off within a record"
#define RP_DAMAGED "the next record has an impossible length"

/* A length beyond @limit comes from damage, since no capture tool keeps so much of a frame. */
#define RP_TOO_LONG(limit)                                                                         \
	"the next record is longer than the limit of " limit ", so the file is damaged there. "    \
	"Copy or record it again"

bool rp_pcapng_next(struct rp_reader *reader, struct rp_record *record);

/* A number of 2, 4 or 8 bytes in the file's byte order. */
static RP_ALWAYS_INLINE uint64_t rp_reader_load(const struct rp_reader *reader, const uint8_t *at,
						unsigned int bytes)
{
	uint64_t value = rp_load_be(at, bytes);

	if (reader->big_endian)
		return value;
	return __builtin_bswap64(value) >> (64 - 8 * bytes);
}

/* Ends the file, and returns false. A pipe that we stopped waiting for is not damaged. */
static inline bool rp_reader_fail(struct rp_reader *reader, const char *damage)
{
	if (!reader->in.given_up)
		reader->damage = reader->in.damage ? reader->in.damage : damage;
	return false;
}

/* The same where a record should begin, which is a proper place to end. */
static inline bool rp_reader_finish(struct rp_reader *reader)
{
	const uint8_t *rest = rp_input_peek(&reader->in, 1);

	if (rest)
		return rp_reader_fail(reader, RP_CUT_OFF);
	return rp_reader_fail(reader, NULL);
}
