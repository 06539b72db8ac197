/* The opcode table: which headers follow the BTH, and what a packet is within its message. */
#pragma once

#include "wire/packet.h"

/* An opcode is a transport plus an operation. RC is 0, so the operations are RC's opcodes. */
enum rp_transport {
	RP_RC = 0x00,
	RP_UC = 0x20,
	RP_UD = 0x60,
	RP_TRANSPORT_MASK = 0xe0,
};

enum rp_operation {
	RP_SEND_FIRST = 0x00,
	RP_SEND_MIDDLE,
	RP_SEND_LAST,
	RP_SEND_LAST_IMM,
	RP_SEND_ONLY,
	RP_SEND_ONLY_IMM,
	RP_WRITE_FIRST,
	RP_WRITE_MIDDLE,
	RP_WRITE_LAST,
	RP_WRITE_LAST_IMM,
	RP_WRITE_ONLY,
	RP_WRITE_ONLY_IMM,
	RP_READ_REQUEST,
	RP_READ_RESPONSE_FIRST,
	RP_READ_RESPONSE_MIDDLE,
	RP_READ_RESPONSE_LAST,
	RP_READ_RESPONSE_ONLY,
	RP_ACK,
	RP_ATOMIC_ACK,
	RP_COMPARE_SWAP,
	RP_FETCH_ADD,
	RP_SEND_LAST_INV = 0x16,
	RP_SEND_ONLY_INV,
	RP_FLUSH = 0x1c,
	RP_ATOMIC_WRITE,
	RP_CNP = 0x81,
};

enum rp_verb {
	RP_VERB_NONE,
	RP_VERB_WRITE,
	RP_VERB_SEND,
	RP_VERB_READ,
	RP_VERB_ATOMIC,
	RP_VERB_FLUSH,
	RP_VERB_READ_RESPONSE,
	RP_VERB_ACK,
	RP_VERB_CNP,
};

/* A packet's place in its message, as two bits. */
enum rp_place {
	RP_MIDDLE = 0,
	RP_FIRST = 1,
	RP_LAST = 2,
	RP_ONLY = RP_FIRST | RP_LAST,
	RP_PLACE_COUNT,
};

struct rp_opcode {
	const char *name; /* NULL for an opcode that we do not know */
	uint32_t headers; /* RP_BIT() of those that follow the BTH */
	enum rp_verb verb;
	enum rp_place place;
};

extern const struct rp_opcode rp_opcodes[256];

/* The plain RC opcode for a packet of a WRITE, a SEND, a READ or a READ's response. */
uint8_t rp_opcode_for(enum rp_verb verb, enum rp_place place);

/* "WRITE", "SEND", "READ" or "atomic". */
const char *rp_verb_name(enum rp_verb verb);

static inline bool rp_opcode_is_request(const struct rp_opcode *opcode)
{
	return opcode->verb >= RP_VERB_WRITE && opcode->verb <= RP_VERB_FLUSH;
}

static inline enum rp_place rp_place_of(uint32_t index, uint32_t packets)
{
	return (index == 0 ? RP_FIRST : 0) | (index + 1 == packets ? RP_LAST : 0);
}
