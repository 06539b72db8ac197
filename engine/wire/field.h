/* Fields by name, such as "bth.psn". The table itself is wire/layout.h. */
#pragma once

#include "wire/packet.h"

enum rp_field_kind {
	RP_FIELD_NUMBER,
	RP_FIELD_DERIVED, /* a number that the builder works out: a type, length or checksum */
	RP_FIELD_MAC,
	RP_FIELD_GID, /* 32 bits wide for an IPv4 address */
};

struct rp_field {
	const char *name;
	enum rp_field_kind kind;
	uint16_t at_bit; /* from the most significant bit of the header's first byte */
	uint16_t bits;
	uint16_t member; /* offset in struct rp_packet */
	uint16_t member_bytes;
};

struct rp_layout {
	const char *name;
	const struct rp_field *fields;
	unsigned int field_count;
	unsigned int bytes;
};

const struct rp_layout *rp_header_layout(enum rp_header header);

/* The total length of a set of headers, given as RP_BIT()s. */
uint32_t rp_headers_bytes(uint32_t headers);

/* The field of that name, in any letter case, in one of @headers; or NULL. */
const struct rp_field *rp_field_find(uint32_t headers, const char *name);

/* Decimal for numbers, the usual notation for addresses. */
struct rp_addr_text rp_field_text(const struct rp_field *field, const struct rp_packet *pkt);

/* False, with @pkt unchanged, if @text is not a value that fits the field. */
bool rp_field_parse(const struct rp_field *field, struct rp_packet *pkt, const char *text);

static RP_ALWAYS_INLINE bool rp_field_is_number(const struct rp_field *field)
{
	return field->kind == RP_FIELD_NUMBER || field->kind == RP_FIELD_DERIVED;
}

/* The rest is for numbers only. */
static RP_ALWAYS_INLINE uint64_t rp_field_max(const struct rp_field *field)
{
	return UINT64_MAX >> (64 - field->bits);
}

static RP_ALWAYS_INLINE uint64_t rp_field_get(const struct rp_field *field,
					      const struct rp_packet *pkt)
{
	const void *member = (const uint8_t *)pkt + field->member;

	switch (field->member_bytes) {
	case 1:
		return *(const uint8_t *)member;
	case 2:
		return *(const uint16_t *)member;
	case 4:
		return *(const uint32_t *)member;
	default:
		return *(const uint64_t *)member;
	}
}

static RP_ALWAYS_INLINE void rp_field_set(const struct rp_field *field, struct rp_packet *pkt,
					  uint64_t value)
{
	void *member = (uint8_t *)pkt + field->member;

	switch (field->member_bytes) {
	case 1:
		*(uint8_t *)member = (uint8_t)value;
		break;
	case 2:
		*(uint16_t *)member = (uint16_t)value;
		break;
	case 4:
		*(uint32_t *)member = (uint32_t)value;
		break;
	default:
		*(uint64_t *)member = value;
	}
}
