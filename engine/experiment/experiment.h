/*
 * One randomised experiment. A survey sends probes from many source ports and of two sizes, in
 * random order. If any is lost, fresh probes like the lost ones are compared with controls that
 * differ in one factor. What that explains leaves the scope, and the survey goes on with the rest.
 */
#pragma once

#include "evidence/evidence.h"
#include "experiment/prober.h"

enum rp_experiment_aim {
	RP_AIM_ALL_LOSS,
	RP_AIM_SIZE, /* the probes are not RoCE, so only size and bursts say anything */
};

/* What became of the single probes from one source port, in its own direction if that is known. */
struct rp_port_result {
	struct rp_tries probes;
	uint64_t least_rtt_ns; /* 0 if none was answered */
};

struct rp_port_results {
	struct rp_port_result of[RP_WAYS][RP_PORTS_MAX];
};

struct rp_experiment_plan {
	enum rp_experiment_aim aim;
	uint32_t probes;       /* of the survey */
	uint32_t least_probes; /* for these it may take until @end_ns, on a slow path */
	uint64_t end_ns;
	struct rp_port_results *ports; /* if set, it adds to these */
};

/* Adds its results to @evidence, and narrows @scope. False without memory. */
bool rp_experiment_run(struct rp_prober *prober, struct rp_scope *scope,
		       const struct rp_experiment_plan *plan, struct rp_evidence *evidence);
