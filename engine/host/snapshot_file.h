/* A snapshot as a JSON file. docs/doctor.md describes the format. "-" is stdin or stdout. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "evidence/host.h"

/* In the version that it came in, so that what an older file does not know stays unknown. */
json_t *rp_snapshot_json(const struct rp_host *host);

/* An earlier file at @path stays as it was unless the new one is complete. */
int rp_snapshot_save(const struct rp_host *host, const char *path, struct rp_error *err);

/* Also takes the output of 'doctor --json'. Free @host after a failure too. */
int rp_snapshot_load(struct rp_host *host, const char *path, struct rp_error *err);

/* The same for a text in memory, which messages call @name. */
int rp_snapshot_parse(struct rp_host *host, const char *name, const uint8_t *text, size_t bytes,
		      struct rp_error *err);

/* Replaces control characters and broken UTF-8 in any name, for a terminal and for JSON. */
void rp_snapshot_tidy(struct rp_host *host);
