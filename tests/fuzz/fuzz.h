/* What libFuzzer calls, and the checks that several targets share. */
#pragma once

#include <stdlib.h>

#include "base/utf8.h"
#include "capture/tracker.h"
#include "verdict/judge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
	if (!holds)
		abort();
}

static inline void require_printable(const char *text, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		require((text[i] >= ' ' && text[i] <= '~') || text[i] == '\n');
}

/* It is UTF-8 without control characters. */
static inline void require_tidy(const char *text)
{
	char *copy = strdup(text);

	require(copy);
	rp_utf8_tidy(copy);
	require(!strcmp(copy, text));
	free(copy);
}

static inline void require_tidy_lines(char *text)
{
	for (char *line = strsep(&text, "\n"); line; line = strsep(&text, "\n"))
		require_tidy(line);
}

/* Judges what the tracker has, and frees it. */
static inline void judge_and_check(struct rp_tracker *tracker)
{
	static struct rp_report report;
	struct rp_evidence evidence = { .capture_summary = rp_tracker_finish(tracker) };
	const struct rp_finding *verdict = &report.verdict;

	rp_report_free(&report);
	rp_judge(&evidence, &report);
	require(verdict->summary[0] && verdict->evidence_count && verdict->next_step[0]);
	require(verdict->cause != RP_CAUSE_OK ||
		evidence.capture_summary->kinds[RP_FRAME_ROCE].count > 1);
	for (unsigned int i = 0; i < verdict->evidence_count; i++)
		require_printable(verdict->evidence[i], strlen(verdict->evidence[i]));
	for (unsigned int i = 0; i < report.findings.count; i++) {
		const struct rp_finding *finding = &report.findings.at[i];

		require(finding->frame_count && finding->frames[finding->frame_count - 1] <=
							evidence.capture_summary->frames);
	}
	RP_EACH_FLOW(flow, evidence.capture_summary)
		require(!flow->partner || (flow->partner->partner == flow &&
					   rp_flow_leads(flow) != rp_flow_leads(flow->partner)));
	rp_tracker_free(tracker);
}
