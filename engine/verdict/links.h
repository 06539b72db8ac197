/* What a trace adds to the findings and the verdict. Private to verdict/. */
#pragma once

#include "evidence/placement.h"
#include "verdict/rules.h"

/* The first that belongs to @finding in that direction, or NULL. */
const struct rp_placement *rp_placement_of(const struct rp_evidence *ev,
					   const struct rp_finding *finding, enum rp_way way);

/* "from leaf0 (10.0.0.1) to 10.128.3.2", or "after 10.0.0.1". */
struct rp_phrase rp_link_text(const struct rp_evidence *ev, const struct rp_link *link);

/* Gives the findings their links, and adds those that only the routers' errors show. */
void rp_add_links(const struct rp_evidence *ev, struct rp_report *report);

/* In trace_findings.c. With one flow, the faults of other flows become notes. */
void rp_keep_faults_of_flow(const struct rp_evidence *ev, struct rp_report *report);
void rp_add_router_finding(const struct rp_evidence *ev, const struct rp_placement *placement,
			   struct rp_report *report);

/* In trace_verdict.c, for the command trace. */
void rp_add_trace_notes(const struct rp_evidence *ev, struct rp_report *report);
void rp_declare_trace_verdict(const struct rp_evidence *ev, struct rp_report *report);

/* In rules_marks.c. */
struct rp_finding *rp_add_remarked(const struct rp_rewrite *rewrite, enum rp_confidence confidence,
				   const char *where, struct rp_report *report);

static inline bool rp_is_trace_command(const struct rp_evidence *ev)
{
	return ev->trace && ev->trace->is_the_command;
}
