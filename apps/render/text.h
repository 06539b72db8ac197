/* Text for people. */
#pragma once

#include <stdio.h>

#include "cli/wrap.h"
#include "evidence/report.h"

/* Prints "label  text", with the text wrapped in a column of its own. */
void text_line(FILE *out, const char *label, const char *format, ...) RP_PRINTF(3, 4);

/* The label alone, for a text that must not be wrapped. */
void text_label(FILE *out, const char *label);

/* The notes and findings. With @verdict, also an "ok" or "undetermined" where there is none. */
void text_report(FILE *out, const struct rp_report *report, bool verdict);

/* One line: so many ACKs, NAKs of each kind, and CNPs. */
void text_answers(FILE *out, const char *label, const uint64_t answers[RP_ANSWER_COUNT],
		  uint64_t cnps);

/* One line, if an rdmapkt has said what it received. @with_hold adds how long it took. */
void text_arrivals(FILE *out, const struct rp_cm_evidence *cm, bool with_hold);

/* The two halves of text_report(). */
void text_notes(FILE *out, const struct rp_report *report);
void text_findings(FILE *out, const struct rp_report *report, bool verdict);

void text_step(FILE *out, const struct rp_step_result *result);
