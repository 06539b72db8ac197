/* The routes of one direction as a graph with a layer for each hop. Equal hops are one node. */
#pragma once

#include "render/trace_routes.h"

#define GRAPH_LAYERS_MAX (RP_HOPS_MAX + 2)

struct graph_node {
	struct route_point point;
	unsigned int layer;
	size_t before;	     /* the node by which it was first reached */
	bool is_healthy;     /* as are all routes through it */
	size_t shown_as;     /* itself, or the node into which it is folded */
	unsigned int merged; /* the nodes that it is shown for; 0 if another is shown for it */
	unsigned int row;
};

/* In the order in which they are drawn. */
enum edge_kind {
	EDGE_PLAIN,
	EDGE_LOSING, /* every route over it loses probes */
	EDGE_BAD,
	EDGE_KINDS,
};

struct graph_edge {
	size_t from, to;
	enum edge_kind kind;
};

struct graph {
	RP_LIST(struct graph_node) nodes;
	RP_LIST(struct graph_edge) edges;
	unsigned int layers;
	unsigned int rows[GRAPH_LAYERS_MAX];
};

/* False if memory ran out. Call graph_free() either way. */
bool graph_build(struct graph *graph, const struct routes *routes);
void graph_free(struct graph *graph);
