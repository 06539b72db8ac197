/* A failure that a person must act on: one line with the value at fault and the remedy. */
#pragma once

#include <errno.h>

#include "base/util.h"

struct rp_error {
	char text[512];
};

void rp_error_set(struct rp_error *err, const char *format, ...) RP_PRINTF(2, 3);

/* Fills @err and yields the negative errno: `return rp_fail(err, EINVAL, "...")`. */
#define rp_fail(err, code, ...) (rp_error_set(err, __VA_ARGS__), -(code))
