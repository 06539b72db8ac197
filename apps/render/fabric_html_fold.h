/*
 * Folds the topology of fabric into a few boxes for each tier. What a finding blames keeps a box of
 * its own. The other routers share one with the rest of their pod or plane.
 */
#pragma once

#include "base/list.h"
#include "evidence/cluster.h"
#include "render/fabric_html.h"

#define FOLD_COLUMNS_MAX (RP_CLUSTER_HOPS_MAX + 1) /* the NICs, and then each tier */
#define FOLD_SAMPLE	 4

struct fold_box {
	unsigned int column;
	size_t members; /* NICs or routers; 0 if it stands for unknown ends of links */
	const json_t *sample[FOLD_SAMPLE]; /* the first members */
	size_t finding;			   /* the first that blames a member; or NO_ITEM */
	size_t blamed;			   /* members */
	size_t leaf;			   /* of NICs: the box of their leaf; or NO_ITEM */
	double y;			   /* of its middle, once it is laid out */
};

/* All links between two boxes, of which @left is not in a later column than @right. */
struct fold_edge {
	size_t left, right;
	size_t links;
	size_t finding; /* the first that blames one of them; or NO_ITEM */
	bool has_more_findings;
	bool is_bad_to_left, is_bad_to_right;
};

struct fold {
	RP_LIST(struct fold_box) boxes; /* those of a column are in their order */
	RP_LIST(struct fold_edge) edges;
	unsigned int columns;
};

/* Returns false without memory. The caller frees @fold in either case. */
bool fold_build(struct fold *fold, const struct page *page);
void fold_free(struct fold *fold);
