/*
 * A run of lat or bw beside an earlier one. The figures and settings of both are read from their
 * JSON, so that the same code decides what they mean.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"
#include "base/list.h"
#include "base/phrase.h"
#include "evidence/report.h"

#define FIGURE_COUNT 26

/* The part of a result that a figure describes. */
enum figure_part {
	PART_IDLE,   /* lat without a load */
	PART_LOADED, /* lat under --load */
	PART_STREAM, /* bw */
	PART_SEARCH, /* bw --search */
};

enum figure_unit {
	UNIT_NS,
	UNIT_GBPS,
	UNIT_MPPS,
	UNIT_PERCENT,
};

enum figure_use {
	USE_SHOWN,
	USE_SHOWN_IF_BOTH,
	USE_JUDGED,
	USE_JUDGED_IF_MEASURED,	 /* by this run */
	USE_JUDGED_IF_UNCOUNTED, /* if neither run of raw frames knows what arrived */
};

struct figure_spec {
	const char *key, *label;
	enum figure_part part;
	const char *path;     /* keys with dots between them */
	const char *share_of; /* the path of the whole, for UNIT_PERCENT */
	enum figure_unit unit;
	enum figure_use use;
};

extern const struct figure_spec figure_specs[FIGURE_COUNT];

struct figure_value {
	bool is_known;
	double value;
};

/* Those of one size. */
struct figures {
	uint32_t bytes;
	unsigned int parts; /* RP_BIT() of each enum figure_part */
	bool is_uncounted;  /* raw frames, of which nobody counted the arrivals */
	bool has_few_samples;
	uint64_t results; /* more than 1 with --run_infinitely */
	struct figure_value of[FIGURE_COUNT];
};

/* NULL if there is no such value. */
json_t *json_at(const json_t *object, const char *path);

/* Reads one element of "results". Returns NULL, or the path of a value that cannot be right. */
const char *figures_read(const json_t *result, bool is_lat, struct figures *figures);

struct baseline {
	struct rp_phrase name;
	json_t *document; /* without its results; NULL without --baseline */
	RP_LIST(struct figures) sizes;
};

/* @command is "lat" or "bw". Fails if the file has nothing that such a run could be compared with.
 */
int baseline_load(struct baseline *baseline, const char *path, const char *command, bool searches,
		  struct rp_error *err);

/* These two return NULL if it has none. */
const struct figures *baseline_of_size(const struct baseline *baseline, uint32_t bytes);
const char *baseline_first_cause(const struct baseline *baseline);
bool baseline_has_note(const struct baseline *baseline, const char *topic);

struct setting_spec {
	const char *path, *label;
};

struct setting_difference {
	const struct setting_spec *setting;
	json_t *before, *now; /* owned; @before is NULL if the baseline does not record it */
};

struct comparison {
	struct baseline baseline;
	RP_LIST(struct figures)
	sizes; /* of this run. With several results, the worst of each figure */
	RP_LIST(struct setting_difference) settings;
	bool is_incomplete; /* memory ran out */
};

/* One figure in both runs. */
struct figure_pair {
	const struct figure_spec *figure;
	struct figure_value before, now;
	struct figure_value change; /* in percent of @before */
	bool is_shown, is_judged;
};

/* The judged figure that did worst. One that could not be compared counts as the worst. */
struct regression {
	const struct figure_spec *figure;
	bool is_known;
	double percent; /* below 0 for an improvement */
};

static inline bool figure_is_a_rate(const struct figure_spec *figure)
{
	return figure->unit == UNIT_GBPS || figure->unit == UNIT_MPPS;
}

/* @before may be NULL. */
struct figure_pair figures_pair(const struct figures *before, const struct figures *now,
				unsigned int index);

/* Takes the figures of one result of this run. */
struct regression comparison_add(struct comparison *comparison, const struct figures *now);
bool comparison_has_size(const struct comparison *comparison, uint32_t bytes);

/* @document is that of this run. */
void comparison_add_settings(struct comparison *comparison, const json_t *document);
void comparison_add_notes(const struct comparison *comparison, struct rp_report *report);

/* Prints nothing without a baseline. */
void comparison_print(FILE *out, const struct comparison *comparison);
json_t *comparison_json(const struct comparison *comparison);

/* Frees its baseline too, also after a failure to load that. */
void comparison_free(struct comparison *comparison);
