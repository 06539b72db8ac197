/*
 * Sends RoCE frames with small hop limits, maps the paths from the routers' ICMP errors, and places
 * the faults that an experiment has found. docs/trace.md has the method.
 */
#pragma once

#include "evidence/placement.h"
#include "evidence/report.h"
#include "experiment/experiment.h"
#include "peer/channel.h"

/* What these pointers lead to may change until rp_tracer_finish(). */
struct rp_tracer_setup {
	struct rp_channel *channel;
	const struct rp_scope *scope;
	const struct rp_port_results *results;
	const struct rp_icmp_error *earlier_error; /* about a frame with the full hop limit */
	uint16_t flows;				   /* source ports in each direction */
	uint32_t server_qpn;	      /* of 'rdmapkt serve'; 0 if the peer does not run it */
	struct rp_conditions working; /* under which a probe has been answered */
	uint32_t pmtu;
	uint64_t rtt_ns;
	struct rp_trace_evidence *evidence;

	/* It is told of each router that answers, perhaps more than once. */
	void (*found_router)(void *context, const struct rp_gid *address);
	void *context;
};

struct rp_tracer;

/* NULL without memory. */
struct rp_tracer *rp_tracer_open(const struct rp_tracer_setup *setup);
void rp_tracer_close(struct rp_tracer *tracer);

/* Takes the errors that the routers send at once. They recover while the experiment runs. */
void rp_tracer_begin(struct rp_tracer *tracer);

/* Completes the map, places the findings of @report, and fills in the evidence. */
void rp_tracer_finish(struct rp_tracer *tracer, const struct rp_report *report, uint64_t end_ns);
