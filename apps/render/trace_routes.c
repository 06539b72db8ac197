#include "render/trace_routes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How well a route fits a link. Only the routes that fit best are marked. */
enum fit {
	FIT_NONE,
	FIT_UNFINISHED, /* it reaches the link, and was traced no further */
	FIT_SILENT,	/* where the link ends, it has a hop without an address, as the link has */
	FIT_ENDS,	/* it reaches the link, and ends there */
	FIT_EXACT,
};

static const enum point_kind last_points[] = {
	[RP_PATH_ARRIVES] = POINT_RECEIVER,
	[RP_PATH_STOPS] = POINT_STOPS,
	[RP_PATH_LOOPS] = POINT_LOOPS,
	[RP_PATH_UNFINISHED] = POINT_UNFINISHED,
};

static const struct rp_gid *receiver(const struct routes *routes)
{
	if (routes->way == RP_THERE)
		return &routes->trace->ends[RP_BACK];
	return &routes->trace->ends[RP_THERE];
}

static void fill_route(struct route *route, const struct routes *routes,
		       const struct rp_traced_path *path)
{
	struct route_point *last = &route->points[path->hop_count + 1];

	route->path = path;
	route->length = path->hop_count + 2;
	route->points[0].address = routes->trace->ends[routes->way];
	for (unsigned int i = 0; i < path->hop_count; i++) {
		struct route_point *point = &route->points[i + 1];

		if (routes->map->shared[i].addresses.count)
			point->kind = POINT_SHARED;
		else if (rp_gid_is_zero(&path->hops[i].address))
			point->kind = POINT_SILENT;
		else
			point->address = path->hops[i].address;
	}
	last->kind = last_points[path->end];
	if (last->kind == POINT_RECEIVER)
		last->address = *receiver(routes);
}

/* A zero @address fits a hop that has no single one. */
static bool has_at(const struct routes *routes, const struct route *route, unsigned int hop,
		   const struct rp_gid *address)
{
	if (hop == 0)
		return true;
	if (hop >= route->length || route->points[hop].kind > POINT_RECEIVER)
		return false;
	if (route->points[hop].kind == POINT_SHARED)
		RP_EACH(shared, routes->map->shared[hop - 1].addresses)
			if (rp_gid_equal(shared, address))
				return true;
	return rp_gid_equal(&route->points[hop].address, address);
}

static bool is_silent_after(const struct route *route, unsigned int hop)
{
	for (hop++; hop + 1 < route->length; hop++)
		if (route->points[hop].kind != POINT_SILENT)
			return false;
	return true;
}

static enum fit fit_of(const struct routes *routes, const struct route *route,
		       const struct rp_link *link)
{
	bool has_far_end = has_at(routes, route, link->to_hop, &link->to);

	if (!has_at(routes, route, link->from_hop, &link->from))
		return FIT_NONE;
	if (has_far_end && !rp_gid_is_zero(&link->to))
		return FIT_EXACT;
	if (route->path->end != RP_PATH_ARRIVES && is_silent_after(route, link->from_hop)) {
		if (route->path->end == RP_PATH_UNFINISHED)
			return FIT_UNFINISHED;
		return FIT_ENDS;
	}
	if (has_far_end)
		return FIT_SILENT;
	return FIT_NONE;
}

/* Returns whether any route has the link. */
static bool mark_link(struct routes *routes, const struct rp_link *link)
{
	uint64_t last_hop = rp_max(link->to_hop, link->from_hop + 1);
	enum fit best = FIT_NONE;

	RP_EACH(route, routes->list)
		best = (enum fit)rp_max(best, fit_of(routes, route, link));
	if (best == FIT_NONE)
		return false;
	RP_EACH(route, routes->list) {
		if (fit_of(routes, route, link) != best)
			continue;
		for (unsigned int hop = link->from_hop + 1; hop <= last_hop && hop < route->length;
		     hop++)
			route->points[hop].follows_bad_link = true;
	}
	return true;
}

static int compare_points(const struct route_point *a, const struct route_point *b)
{
	int order = memcmp(&a->address, &b->address, sizeof(a->address));

	if (a->kind != b->kind)
		return (int)a->kind - (int)b->kind;
	if (order)
		return order;
	return a->follows_bad_link - b->follows_bad_link;
}

static int compare_routes(const void *a, const void *b)
{
	const struct route *left = a;
	const struct route *right = b;

	for (unsigned int hop = 0; hop < rp_min(left->length, right->length); hop++) {
		int order = compare_points(&left->points[hop], &right->points[hop]);

		if (order)
			return order;
	}
	return (left->path > right->path) - (left->path < right->path);
}

bool routes_build(struct routes *routes, const struct rp_trace *trace, enum rp_way way,
		  const struct rp_report *report)
{
	*routes = (struct routes){ .trace = trace, .map = &trace->maps[way], .way = way };
	RP_EACH(path, routes->map->paths) {
		struct route *route = rp_list_add(&routes->list);

		if (!route)
			return false;
		fill_route(route, routes, path);
	}
	RP_EACH(finding, report->findings) {
		struct marked_link *marked;

		if (!finding->link.is_known || finding->link.way != way)
			continue;
		if (!mark_link(routes, &finding->link))
			continue;
		marked = rp_list_add(&routes->marked);
		if (!marked)
			return false;
		marked->finding = finding;
	}
	if (routes->list.count)
		qsort(routes->list.at, routes->list.count, sizeof(struct route), compare_routes);
	return true;
}

void routes_free(struct routes *routes)
{
	rp_list_free(&routes->list.any);
	rp_list_free(&routes->marked.any);
}

bool points_are_alike(const struct route_point *a, const struct route_point *b)
{
	return a->kind == b->kind && rp_gid_equal(&a->address, &b->address);
}

bool route_is_healthy(const struct route *route)
{
	for (unsigned int hop = 0; hop < route->length; hop++)
		if (route->points[hop].follows_bad_link)
			return false;
	return route->path->end == RP_PATH_ARRIVES && !rp_tries_lost(route->path->probes);
}

static bool is_flat(const struct rp_path_map *map)
{
	RP_EACH(path, map->paths)
		if (path->hop_count || path->end != RP_PATH_ARRIVES)
			return false;
	return true;
}

struct rp_phrase routes_heading(const struct routes *routes)
{
	const struct rp_trace *trace = routes->trace;
	struct rp_phrase from = rp_hop_text(&trace->names, &trace->ends[routes->way]);
	struct rp_phrase to = rp_hop_text(&trace->names, receiver(routes));

	if (!routes->list.count)
		return rp_phrase("No path was found from %s to %s.", from.s, to.s);
	if (is_flat(routes->map))
		return rp_phrase("There are no routers between %s and %s.", from.s, to.s);
	return rp_phrase("%s from %s to %s", rp_phrase_count(routes->list.count, "path").s, from.s,
			 to.s);
}

struct rp_phrase point_words(const struct routes *routes, enum point_kind kind, unsigned int hop)
{
	static const char *const words[] = {
		[POINT_SILENT] = "*",
		[POINT_STOPS] = "nothing answers",
		[POINT_LOOPS] = "goes round in a loop",
		[POINT_UNFINISHED] = "time ran out",
	};
	size_t count;

	if (kind != POINT_SHARED)
		return rp_phrase("%s", words[kind]);
	count = routes->map->shared[hop - 1].addresses.count;
	if (count == 1)
		return rp_hop_text(&routes->trace->names,
				   routes->map->shared[hop - 1].addresses.at);
	if (hop_is_sprayed(routes->map, hop))
		return rp_phrase("sprayed over %zu addresses", count);
	return rp_phrase("one of %zu addresses", count);
}

static struct rp_phrase link_end_text(const struct rp_trace *trace, const struct rp_gid *address)
{
	if (rp_gid_is_zero(address))
		return rp_phrase("a hop that is not known");
	return rp_hop_text(&trace->names, address);
}

void describe_link(char text[LINK_TEXT_BYTES], const struct rp_trace *trace,
		   const struct rp_finding *finding)
{
	const struct rp_link *link = &finding->link;
	const char *certainty = link->is_proven ? "is" : "is likely";

	snprintf(text, LINK_TEXT_BYTES, "The fault %s/%s %s between %s and %s.",
		 rp_cause_layer(finding->cause), rp_cause_name(finding->cause), certainty,
		 link_end_text(trace, &link->from).s, link_end_text(trace, &link->to).s);
}

size_t text_columns(const char *text)
{
	size_t columns = 0;

	for (; *text; text++)
		columns += byte_columns((uint8_t)*text);
	return columns;
}
