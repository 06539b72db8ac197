#include "render/trace_graph.h"

#define ROWS_NEVER_FOLDED 20
#define NO_NODE		  SIZE_MAX

/* Silent hops and dead ends may be different places, unless they follow the same one. */
static bool is_node_of(const struct graph_node *node, const struct route_point *point,
		       size_t before)
{
	if (!points_are_alike(&node->point, point))
		return false;
	if (point->kind == POINT_ADDRESS || point->kind == POINT_SHARED ||
	    point->kind == POINT_RECEIVER)
		return true;
	return node->before == before && node->point.follows_bad_link == point->follows_bad_link;
}

/* Adds the node if it is new. NO_NODE if memory ran out. */
static size_t find_node(struct graph *graph, const struct route *route, unsigned int hop,
			size_t before)
{
	const struct route_point *point = &route->points[hop];
	unsigned int layer = hop;
	struct graph_node *node;

	if (point->kind == POINT_RECEIVER)
		layer = graph->layers - 1;
	for (size_t i = 0; i < graph->nodes.count; i++)
		if (graph->nodes.at[i].layer == layer &&
		    is_node_of(&graph->nodes.at[i], point, before))
			return i;
	node = rp_list_add(&graph->nodes);
	if (!node)
		return NO_NODE;
	*node = (struct graph_node){
		.point = *point,
		.layer = layer,
		.before = before,
		.is_healthy = true,
		.shown_as = graph->nodes.count - 1,
		.merged = 1,
	};
	return node->shown_as;
}

static bool add_nodes(struct graph *graph, const struct route *route)
{
	size_t node = NO_NODE;

	for (unsigned int hop = 0; hop < route->length; hop++) {
		node = find_node(graph, route, hop, node);
		if (node == NO_NODE)
			return false;
		if (!route_is_healthy(route))
			graph->nodes.at[node].is_healthy = false;
	}
	return true;
}

/* The healthy nodes of a crowded layer become one, in its last row. */
static void arrange_layer(struct graph *graph, unsigned int layer)
{
	struct graph_node *fold = NULL;
	unsigned int count = 0;

	RP_EACH(node, graph->nodes)
		if (node->layer == layer)
			count++;
	RP_EACH(node, graph->nodes) {
		if (node->layer != layer)
			continue;
		if (count <= ROWS_NEVER_FOLDED || !node->is_healthy ||
		    node->point.kind == POINT_RECEIVER) {
			node->row = graph->rows[layer]++;
		} else if (!fold) {
			fold = node;
		} else {
			node->shown_as = fold->shown_as;
			node->merged = 0;
			fold->merged++;
		}
	}
	if (fold)
		fold->row = graph->rows[layer]++;
}

static bool add_edge(struct graph *graph, struct graph_edge wanted)
{
	struct graph_edge *added;

	RP_EACH(edge, graph->edges) {
		if (edge->from != wanted.from || edge->to != wanted.to)
			continue;
		if (edge->kind != EDGE_BAD && wanted.kind != EDGE_LOSING)
			edge->kind = wanted.kind;
		return true;
	}
	added = rp_list_add(&graph->edges);
	if (!added)
		return false;
	*added = wanted;
	return true;
}

static bool add_edges(struct graph *graph, const struct route *route)
{
	size_t from = find_node(graph, route, 0, NO_NODE);

	for (unsigned int hop = 1; hop < route->length; hop++) {
		size_t to = find_node(graph, route, hop, from);
		struct graph_edge edge = {
			.from = graph->nodes.at[from].shown_as,
			.to = graph->nodes.at[to].shown_as,
		};

		if (route->points[hop].follows_bad_link)
			edge.kind = EDGE_BAD;
		else if (rp_tries_lost(route->path->probes))
			edge.kind = EDGE_LOSING;
		if (!add_edge(graph, edge))
			return false;
		from = to;
	}
	return true;
}

bool graph_build(struct graph *graph, const struct routes *routes)
{
	*graph = (struct graph){ 0 };
	RP_EACH(route, routes->list)
		graph->layers = (unsigned int)rp_max(graph->layers, route->length);
	RP_EACH(route, routes->list)
		if (!add_nodes(graph, route))
			return false;
	for (unsigned int layer = 0; layer < graph->layers; layer++)
		arrange_layer(graph, layer);
	RP_EACH(route, routes->list)
		if (!add_edges(graph, route))
			return false;
	return true;
}

void graph_free(struct graph *graph)
{
	rp_list_free(&graph->nodes.any);
	rp_list_free(&graph->edges.any);
}
