/* Repeatable pseudo-random numbers (SplitMix64). Any value of *state is a good seed. */
#pragma once

#include "base/util.h"

static inline uint64_t rp_random(uint64_t *state)
{
	uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
	return z ^ z >> 31;
}

/* True with the given probability, from 0 to 1. */
static inline bool rp_random_chance(uint64_t *state, double probability)
{
	return probability > 0 && (double)(rp_random(state) >> 11) * 0x1p-53 < probability;
}

/* A number from 0 to @limit - 1. */
static inline uint32_t rp_random_below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)((rp_random(state) >> 32) * limit >> 32);
}

static inline void rp_random_shuffle(uint64_t *state, uint16_t *items, uint32_t count)
{
	for (uint32_t left = count; left > 1; left--) {
		uint32_t chosen = rp_random_below(state, left);
		uint16_t last = items[left - 1];

		items[left - 1] = items[chosen];
		items[chosen] = last;
	}
}

static inline void rp_random_shuffle_indexes(uint64_t *state, uint32_t *items, uint32_t count)
{
	for (uint32_t left = count; left > 1; left--) {
		uint32_t chosen = rp_random_below(state, left);
		uint32_t last = items[left - 1];

		items[left - 1] = items[chosen];
		items[chosen] = last;
	}
}

static inline void rp_random_fill(uint64_t seed, uint8_t *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		bytes[i] = (uint8_t)rp_random(&seed);
}
