/* Where decode and analyze get their frames: a file, a pipe or a live port. */
#pragma once

#include "capture/reader.h"
#include "capture/tracker.h"
#include "capture/writer.h"
#include "cli/commands.h"
#include "evidence/report.h"
#include "port/tap.h"

/* Large; starts as zeros. */
struct source {
	/* Gets each frame of the wanted hosts, after the tracker. True has --pcap keep it. */
	bool (*take)(struct source *source, struct rp_frame *frame);
	void *context;
	unsigned int operand; /* that names its file */
	bool is_silent;	      /* take() prints nothing, and may run on another thread */

	const struct options *opt;
	const char *name;
	uint64_t frames, first_ns; /* of all that were read */
	struct rp_evidence evidence;
	struct rp_report report;
	struct rp_error err;

	/* Private. */
	struct rp_reader reader;
	struct rp_tap tap;
	struct rp_tracker *tracker; /* far from @reader, which another core writes to meanwhile */
	struct rp_capture_writer *writer;
	uint64_t deadline_ns, link_check_ns;
	bool had_link;
};

/* If it cannot, it says why. Close it in any case. */
enum status source_open(struct source *source, const struct options *opt);

/* Reads to the end, and fills source->evidence.capture_summary and source->report. */
void source_read(struct source *source);

/* The two halves of that, for a file. A frame lasts until the next call, and take() is not used. */
bool source_next(struct source *source, struct rp_frame *frame);
void source_finish(struct source *source, const char *damage);

bool source_is_same(const struct source *source, const struct source *other);
bool source_can_be_read_again(const struct source *source);

/* Returns @status, unless --pcap is incomplete. */
enum status source_close(struct source *source, enum status status);

/* Fails, with source->err set, if writing to @path would destroy the capture being read. */
int source_check_output(struct source *source, const char *option, const char *path);

/*
 * Zeroed room for a struct that holds sources, to be released with free(). Without memory it says
 * so and returns NULL. They are too large to be static, because lat locks all static data.
 */
void *source_allocate(size_t bytes);
