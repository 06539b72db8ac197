/* The routes of one direction as the rows of a tree, before they are laid out on a page. */
#pragma once

#include "render/trace_routes.h"

#define TREE_INDENT_BYTES (4 * (RP_HOPS_MAX + 2) + 1)

/* A run of points without a branch. */
struct tree_row {
	char indent[TREE_INDENT_BYTES]; /* the lines of the branches that it lies within */
	bool is_branch;			/* and not the trunk */
	bool is_last_branch;
	const struct route *route; /* one that has the points */
	unsigned int first_hop, end_hop;

	/* If routes end in this row: how many, and their sums. More than one are folded. */
	unsigned int paths;
	unsigned int ports;
	struct rp_tries probes;
	uint64_t least_rtt_ns, most_rtt_ns;
};

struct tree {
	RP_LIST(struct tree_row) rows;
	bool has_folds;
	bool all_arrive;

	/* The last part of all routes that arrive, from @tail_hop on. Without one, its length is 0.
	 */
	struct route tail;
	unsigned int tail_hop;
};

/* Cuts the tail off @routes. False if memory ran out. The caller frees the rows either way. */
bool tree_build(struct tree *tree, struct routes *routes);
