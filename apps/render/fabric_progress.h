/* The lines that rank 0 prints while fabric runs. Each @context is a struct fabric_progress. */
#pragma once

#include <stdio.h>

#include "cluster/check.h"

struct fabric_progress {
	FILE *out;
	const struct rp_cluster *cluster;
	uint32_t ranks;
};

void fabric_show_joining(void *context, uint32_t joined, uint64_t waited_ns);
void fabric_show_joined(void *context, uint32_t joined);
void fabric_show_step(void *context, const struct rp_check_step *step);
