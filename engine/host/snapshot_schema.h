/* The layout of a snapshot as JSON: one table, from which it is written, read and checked. */
#pragma once

#include "evidence/host.h"

enum rp_key_type {
	RP_KEY_TEXT,
	RP_KEY_BOOL,
	RP_KEY_U32,
	RP_KEY_U64,
	RP_KEY_MAYBE, /* null if it is not set */
	RP_KEY_GID,   /* null if it is zero */
	RP_KEY_WORD,  /* an enum, by its name */
	RP_KEY_OBJECT,
	RP_KEY_LIST, /* of objects */
};

struct rp_key {
	const char *name; /* NULL ends a table */
	enum rp_key_type type;
	size_t offset;
	size_t bytes; /* of a text, or of a list's item */
	const char *const *words;
	const struct rp_key *keys;
	unsigned int since; /* the first version that has it; 0 for every version */
	bool is_optional;   /* it is left out while it is zero; not for a text, object or list */
};

/* Of struct rp_host. */
extern const struct rp_key rp_snapshot_keys[];
