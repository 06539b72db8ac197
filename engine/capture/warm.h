/* Private to capture/. */
#pragma once

#include "base/util.h"

#define RP_CACHE_LINE_BYTES 64

/*
 * Brings these bytes into this core's cache. That is far faster in one sweep than line by line on
 * demand. It reads them, because a CPU may drop hints to prefetch that come so fast.
 */
static inline void rp_warm(const void *start, size_t bytes)
{
	const volatile uint8_t *all = start;

	for (size_t at = 0; at < bytes; at += RP_CACHE_LINE_BYTES)
		(void)all[at];
}
