/* The paths of a trace, as text, as JSON and as a picture. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "evidence/report.h"
#include "evidence/trace.h"

/* A tree for each traced direction, in which the links of the findings are marked. */
void trace_print(FILE *out, const struct rp_trace *trace, const struct rp_report *report);

/* Adds "paths". */
void trace_add_json(json_t *document, const struct rp_trace *trace);

/* A whole SVG document, with the verdict as its caption. False if memory ran out. */
bool trace_plot_draw(FILE *out, const struct rp_trace *trace, const struct rp_report *report);
