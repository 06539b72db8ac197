/* The results of lat and bw as plain data, and the ways to show them. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/list.h"
#include "cli/options.h"
#include "measure/result.h"
#include "measure/search.h"
#include "render/baseline.h"
#include "wire/raw.h"

#define RESULTS_MAX 24

/* One of the user's limits, compared with one result. */
struct threshold {
	const char *name; /* the option, without its dashes */
	const char *unit;
	double limit;
	bool is_maximum;
	bool is_measured; /* what was not measured cannot pass */
	double measured;
	uint32_t bytes;
	uint64_t misses;		  /* 0 if it was met; above 1 only with --run_infinitely */
	const struct figure_spec *figure; /* the worst one, for --max-regression; may be NULL */
};

struct results {
	const struct options *opt;
	const char *device_name, *driver_name;
	const char *rdma_device_name; /* empty if there is none */
	bool uses_sniffer;
	uint32_t path_mtu;	       /* for RoCE */
	struct rp_raw_headers headers; /* for raw frames */

	uint32_t sizes[RESULTS_MAX];
	unsigned int size_count;
	bool sweeps; /* there is a result for each of several sizes */

	uint64_t count;
	struct rp_result first[RESULTS_MAX]; /* later ones are only added to the total */
	struct rp_result total;
	struct rp_histogram rtt; /* of the latest counted run */
	struct rp_distribution cnp_delay_ns;
	struct rp_search search; /* of the latest size */

	/* With lat. The counts are of all results, and include the idle probes of --load. */
	uint64_t samples, nic_samples;
	uint64_t nic_clock_khz;	     /* 0 if the NIC gives no timestamps */
	struct rp_histogram nic_rtt; /* of the latest counted run */

	/* With lat --load. */
	uint32_t load_bytes;
	uint8_t load_dscp;
	struct rp_histogram idle_rtt;

	RP_LIST(struct threshold) thresholds;
	struct comparison comparison; /* with --baseline */
};

/* One way of showing results on stdout. Only row() is required. */
struct view {
	void (*begin)(const struct results *all);
	void (*row)(const struct results *all, const struct rp_result *result);
	void (*end)(const struct results *all);
};

extern const struct view lat_view, bw_view, search_view;

/* Each adds its command's own keys to the object that json_result() made. */
void lat_add_json(json_t *object, const struct rp_result *result);
void bw_add_json(json_t *object, const struct rp_result *result);

/* What bw --search and lat --load add to those. */
void search_add_json(json_t *object, const struct results *all, const struct rp_result *result);
void load_add_json(json_t *object, const struct results *all, const struct rp_result *result);

void search_print_trial(FILE *out, const struct rp_search *search, uint32_t bytes,
			const struct rp_rate_trial *trial);

/* What the load of @result was, and what became of it. */
struct rp_phrase load_phrase(const struct results *all, const struct rp_result *result);

/* Which clocks are behind the times of lat: as a line, in a few words, and as keys. */
void clocks_print(const struct results *all);
const char *clocks_name(const struct results *all);
void clocks_add_json(json_t *object, const struct rp_nic_times *nic);

/* The lines under a table: answers and resends, or where raw frames were lost. */
void totals_print(const struct results *all);

/* The lines about DCQCN's cuts and the time until a CNP, if there were any. */
void congestion_print(const struct results *all);

/* The rate of @result in equal intervals, at most @most of them. */
struct rate_over_time {
	double interval_seconds;
	unsigned int count;
	double per_second[RP_SERIES_BINS]; /* frames or messages */
};

struct rate_over_time rate_over_time(const struct rp_result *result, unsigned int most);
json_t *rate_over_time_json(const struct rp_result *result);

/* Before them, it prints any comparison with a baseline. */
void thresholds_print(const struct results *all);
json_t *thresholds_json(const struct results *all);

void plot_results(FILE *out, const struct results *all);
