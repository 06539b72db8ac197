/* What trace and diag need for a trace: its evidence, and the routers' names. */
#pragma once

#include "cmd/outcome.h"
#include "diag/diag.h"
#include "host/hop_names.h"

struct tracing {
	struct rp_trace_evidence evidence;
	struct rp_name_finder *names;
};

/* Reads --names. Call tracing_end() after a failure too. */
enum status tracing_begin(struct tracing *tracing, struct outcome *outcome);

struct rp_diag_tracing tracing_for_diag(struct tracing *tracing);

/* After the run, and before it is judged. It waits a moment for a resolver. */
void tracing_take_names(struct tracing *tracing);

void tracing_end(struct tracing *tracing);
