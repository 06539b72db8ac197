/* What a poll loop tells of its progress while it runs, and keeps of its rate over time. */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

#define RP_SERIES_BINS 256
#define RP_METER_TICKS 8 /* a reader may be this many seconds late */

/* Counts in equal intervals. When the run outgrows them, neighbours merge. */
struct rp_series {
	unsigned int shift; /* an interval is 2^shift ns */
	uint64_t bins[RP_SERIES_BINS];
};

/* Totals at the end of a second. */
struct rp_tick {
	_Atomic uint64_t sent;
	_Atomic uint64_t received; /* RP_NEVER until the peer has said */
};

/* The loop writes it. Any thread may read the atomic members. */
struct rp_meter {
	_Atomic uint64_t done; /* frames or messages */
	_Atomic uint64_t tick_count;
	struct rp_tick ticks[RP_METER_TICKS];
	uint64_t next_tick_ns;
	struct rp_series series;
};

void rp_meter_clear(struct rp_meter *meter);
void rp_meter_tick(struct rp_meter *meter, uint64_t sent, uint64_t received);

void rp_series_coarsen(struct rp_series *series);
void rp_series_add(struct rp_series *sum, struct rp_series more);

/* The most that was done in a second, judged by the best eighth of a run of @elapsed_ns. */
double rp_series_peak(struct rp_series series, uint64_t elapsed_ns);

static inline struct rp_tick *rp_meter_last_tick(struct rp_meter *meter)
{
	return &meter->ticks[(meter->tick_count - 1) % RP_METER_TICKS];
}

static inline void rp_meter_progress(struct rp_meter *meter, uint64_t done)
{
	atomic_store_explicit(&meter->done, done, memory_order_relaxed);
}

/* Notes that @done are done after @elapsed_ns. Returns true if rp_meter_tick() is due. */
static inline bool rp_meter_count(struct rp_meter *meter, uint64_t elapsed_ns, uint64_t done)
{
	struct rp_series *series = &meter->series;

	while (rp_unlikely(elapsed_ns >> series->shift >= RP_SERIES_BINS))
		rp_series_coarsen(series);
	series->bins[elapsed_ns >> series->shift] +=
		done - atomic_load_explicit(&meter->done, memory_order_relaxed);
	rp_meter_progress(meter, done);
	return elapsed_ns >= meter->next_tick_ns;
}
