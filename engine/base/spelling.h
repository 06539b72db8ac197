/* Names as people type them: in any letter case, with '-' and '_' alike, and with mistakes. */
#pragma once

#include "base/util.h"

bool rp_spelt_alike(const char *typed, const char *name);

/* The search for one name among many. Starts with only @typed set. */
struct rp_spelling {
	const char *typed;
	char nearest[64];
	unsigned int distance;
};

/* True if @name is what was typed. If not, it may become the nearest. */
bool rp_spelling_is(struct rp_spelling *spelling, const char *name);

/* True if the nearest name differs so little that it was probably meant. */
bool rp_spelling_is_close(const struct rp_spelling *spelling);
