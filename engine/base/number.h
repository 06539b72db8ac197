/* Numbers as people type them. Each parser takes the whole of @text or returns false. */
#pragma once

#include "base/util.h"

/* Decimal, 0x hex or leading-0 octal, as perftest reads them. No sign. */
bool rp_parse_integer(const char *text, uint64_t *value);

/* An integer with an optional K, M or G (powers of 1024), which "iB" or "B" may follow. */
bool rp_parse_size(const char *text, uint64_t *bytes);

/* A decimal and a unit: ns, us, ms, s or m. Without one it counts @bare_unit_ns; 0 refuses that. */
bool rp_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns);

/* A finite decimal that is not negative. */
bool rp_parse_decimal(const char *text, double *value);

/* "5%" or "0.05", giving 0 to 1. */
bool rp_parse_share(const char *text, double *share);

/* Any percentage with its sign, like 250%. */
bool rp_parse_percent(const char *text, double *share);
