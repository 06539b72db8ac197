/* A short text that is put together piece by piece, and passed by value. */
#pragma once

#include "base/util.h"

struct rp_phrase {
	char s[400];
};

/* So `rp_phrase("port %u", n).s` can be an argument of printf. */
struct rp_phrase rp_phrase(const char *format, ...) RP_PRINTF(1, 2);

/* Appends an item, after a comma unless it is the first. A list that overflows ends in "...". */
void rp_phrase_add(struct rp_phrase *phrase, const char *format, ...) RP_PRINTF(2, 3);

/* A time in ns, us, ms or s, to three digits. */
struct rp_phrase rp_phrase_time(uint64_t ns);

/* The start of a text from a file, with all but printable ASCII escaped. */
struct rp_phrase rp_phrase_quote(const char *text);

/* "1 frame" or "2 frames". */
struct rp_phrase rp_phrase_count(uint64_t count, const char *noun);

/* A number of bytes, in the largest binary unit that holds it. */
struct rp_phrase rp_phrase_bytes(uint64_t bytes);
