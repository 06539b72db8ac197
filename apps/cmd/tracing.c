#include "cmd/tracing.h"

#include "verdict/judge.h"

#define DEFAULT_CONFIDENCE 0.95
#define RESOLVER_NS	   (300 * RP_MS) /* it has been asked while the trace ran */

enum status tracing_begin(struct tracing *tracing, struct outcome *outcome)
{
	const struct trace_options *given = &outcome->opt->trace;

	tracing->evidence.confidence = DEFAULT_CONFIDENCE;
	if (given->confidence.set)
		tracing->evidence.confidence = given->confidence.value;
	if (rp_name_finder_open(&tracing->names, given->names_file, !given->is_numeric,
				&outcome->err))
		return STATUS_CANNOT_RUN;
	return STATUS_OK;
}

static void ask_for_name(void *context, const struct rp_gid *address)
{
	struct tracing *tracing = context;

	rp_name_finder_ask(tracing->names, address);
}

struct rp_diag_tracing tracing_for_diag(struct tracing *tracing)
{
	return (struct rp_diag_tracing){ .evidence = &tracing->evidence,
					 .judge = rp_judge,
					 .found_router = ask_for_name,
					 .context = tracing };
}

void tracing_take_names(struct tracing *tracing)
{
	struct rp_trace *trace = &tracing->evidence.trace;

	if (!trace->maps[RP_THERE].is_traced)
		return;
	for (enum rp_way way = 0; way < RP_WAYS; way++)
		rp_name_finder_ask(tracing->names, &trace->ends[way]);
	rp_name_finder_collect(tracing->names, RESOLVER_NS, &trace->names);
}

void tracing_end(struct tracing *tracing)
{
	rp_name_finder_close(tracing->names);
	rp_trace_evidence_free(&tracing->evidence);
}
