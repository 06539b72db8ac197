/* Unaligned integers in network byte order. */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/util.h"

/* @bytes is 1 to 8. With a constant width these compile to one or two moves. */
static RP_ALWAYS_INLINE uint64_t rp_load_be(const uint8_t *at, unsigned int bytes)
{
	uint64_t value = 0;

	if (bytes == 3)
		return (uint64_t)at[0] << 16 | (uint64_t)at[1] << 8 | at[2];
	memcpy(&value, at, bytes);
	return be64toh(value) >> (64 - 8 * bytes);
}

static RP_ALWAYS_INLINE void rp_store_be(uint8_t *at, unsigned int bytes, uint64_t value)
{
	value = htobe64(value << (64 - 8 * bytes));
	memcpy(at, &value, bytes);
}

/* The ICRC is the one little-endian number in a frame. */
static inline uint32_t rp_load_le32(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return le32toh(value);
}

static inline void rp_store_le32(uint8_t *at, uint32_t value)
{
	value = htole32(value);
	memcpy(at, &value, sizeof(value));
}
