/* Numbers that depend on the connection, such as "2 * pmtu + 100". */
#pragma once

#include "base/error.h"

enum rp_symbol {
	RP_SYMBOL_PSN, /* the first of the flow */
	RP_SYMBOL_PMTU,
	RP_SYMBOL_RKEY,
	RP_SYMBOL_ADDR,
	RP_SYMBOL_DQPN,
	RP_SYMBOL_SQPN,
	RP_SYMBOL_UNUSED_QPN,
	RP_SYMBOL_PORT,	    /* of the peer's listener */
	RP_SYMBOL_ORIGINAL, /* what the flow's first atomic found */
	RP_SYMBOLS,
};

/* A sum. Its arithmetic wraps. */
struct rp_value {
	uint64_t constant;
	uint64_t times[RP_SYMBOLS];
};

/* Terms with + and - between them, each a number, a symbol, or a product of the two. */
int rp_value_parse(const char *text, struct rp_value *value, struct rp_error *err);

bool rp_value_is_constant(const struct rp_value *value);
uint64_t rp_value_of(const struct rp_value *value, const uint64_t symbols[RP_SYMBOLS]);
