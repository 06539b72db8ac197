/* Between a struct and JSON, by a table of keys. Private to host/. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "host/snapshot_schema.h"

/* Adds the members of @from to @object, and returns that. */
json_t *rp_keys_write(const struct rp_key *keys, const void *from, json_t *object);

/* @place is where @object is in its file, like "ports[2]."; a failure names it. */
int rp_keys_read(const struct rp_key *keys, const json_t *object, void *into, const char *place,
		 struct rp_error *err);

void rp_keys_tidy(const struct rp_key *keys, void *item);
