/* The paths of one direction as the tree and the plot show them: from end to end, with marks. */
#pragma once

#include "evidence/report.h"
#include "evidence/trace.h"

enum point_kind {
	POINT_ADDRESS, /* the sender, or a router that answered */
	POINT_SHARED,
	POINT_SILENT,
	POINT_RECEIVER, /* this and all that follow end a route */
	POINT_STOPS,
	POINT_LOOPS,
	POINT_UNFINISHED,
	POINT_JOINS, /* in the tree, it stands for the last part that the routes have in common */
};

struct route_point {
	enum point_kind kind;
	struct rp_gid address; /* zero unless it has exactly one */
	bool follows_bad_link;
};

struct route {
	const struct rp_traced_path *path;
	struct route_point points[RP_HOPS_MAX + 2]; /* by hop; 0 is the sender */
	unsigned int length;
};

/* A finding whose link lies on some route. */
struct marked_link {
	const struct rp_finding *finding;
};

struct routes {
	const struct rp_trace *trace;
	const struct rp_path_map *map;
	enum rp_way way;
	RP_LIST(struct route) list; /* those that begin alike are next to each other */
	RP_LIST(struct marked_link) marked;
};

/* False if memory ran out. Call routes_free() either way. */
bool routes_build(struct routes *routes, const struct rp_trace *trace, enum rp_way way,
		  const struct rp_report *report);
void routes_free(struct routes *routes);

/* Whether two points are the same place, however they are reached. */
bool points_are_alike(const struct route_point *a, const struct route_point *b);

/* It arrives, loses nothing and crosses no bad link. */
bool route_is_healthy(const struct route *route);

/* "16 paths from A to B", or that there are no routers. */
struct rp_phrase routes_heading(const struct routes *routes);

/* A point that has no single address, in words. */
struct rp_phrase point_words(const struct routes *routes, enum point_kind kind, unsigned int hop);

#define LINK_TEXT_BYTES 512

/* A sentence that names the cause of @finding and the two ends of its link. */
void describe_link(char text[LINK_TEXT_BYTES], const struct rp_trace *trace,
		   const struct rp_finding *finding);

/* The columns that valid UTF-8 takes in a font of fixed width. */
size_t text_columns(const char *text);

/* The first byte of a character stands for all of it. East Asian ones and emoji are wide. */
static inline size_t byte_columns(uint8_t byte)
{
	if ((byte & 0xc0) == 0x80)
		return 0;
	if (byte >= 0xe3)
		return 2;
	return 1;
}

static inline const char *way_name(enum rp_way way)
{
	return rp_direction_name(way == RP_THERE ? RP_FORWARD : RP_REVERSE);
}

static inline const char *way_label(enum rp_way way)
{
	return way == RP_THERE ? "Forward" : "Reverse";
}

/* @hop counts from 1. */
static inline bool hop_is_sprayed(const struct rp_path_map *map, unsigned int hop)
{
	return map->sprayed_hop && map->sprayed_hop <= hop;
}
