/* What a live command has observed, and how it ends: the report, the document and the exit status.
 */
#pragma once

#include <jansson.h>

#include "cli/commands.h"
#include "evidence/report.h"

/*
 * A step of a command returns STATUS_OK to go on. Otherwise it leaves a message in @err, or
 * evidence from which a finding follows, and its status goes to outcome_finish().
 */
struct outcome {
	const struct options *opt;
	FILE *progress;	  /* stdout; stderr under --json; nowhere under perftest's layout */
	json_t *document; /* for the command to add to; printed under --json */
	struct rp_evidence evidence;
	struct rp_report report;
	struct rp_error err;
	struct rp_error late_error; /* it makes the status 2 too, but the report is still printed */
	bool gives_verdict;	    /* finding nothing is a result too: ok or undetermined */

	/* If set, it is called once the evidence is judged, before the report is printed. */
	void (*show_results)(struct outcome *outcome);

	/* Likewise, after the report is printed and the document is complete. */
	void (*save_results)(struct outcome *outcome);
};

void outcome_begin(struct outcome *outcome, const struct command *command,
		   const struct options *opt);

/* Judges the evidence, prints the report, frees it, and returns the exit status. */
enum status outcome_finish(struct outcome *outcome, enum status status);

#define outcome_fail(outcome, ...) (rp_error_set(&(outcome)->err, __VA_ARGS__), STATUS_CANNOT_RUN)
