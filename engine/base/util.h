/* Small things that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RP_FOR_EACH(item, array)                                                                   \
	for ((item) = (array); (item) < (array) + RP_COUNT(array); (item)++)

#define RP_ALWAYS_INLINE	   inline __attribute__((always_inline))
#define RP_PRINTF(format_at, args) __attribute__((format(printf, format_at, args)))
#define rp_unlikely(condition)	   __builtin_expect(!!(condition), 0)

/* Times are nanoseconds throughout. */
#define RP_US	  UINT64_C(1000)
#define RP_MS	  UINT64_C(1000000)
#define RP_SECOND UINT64_C(1000000000)
#define RP_NEVER  UINT64_MAX

static inline uint64_t rp_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t rp_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* @a minus @b, or 0. */
static inline uint64_t rp_excess(uint64_t a, uint64_t b)
{
	return a - rp_min(a, b);
}

/* part / whole, and 0 where there is no whole. */
static inline double rp_ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* A number that may have been left out. */
struct rp_maybe {
	bool set;
	uint64_t value;
};

static inline struct rp_maybe rp_some(uint64_t value)
{
	return (struct rp_maybe){ .set = true, .value = value };
}

static inline uint64_t rp_or(struct rp_maybe maybe, uint64_t fallback)
{
	return maybe.set ? maybe.value : fallback;
}
