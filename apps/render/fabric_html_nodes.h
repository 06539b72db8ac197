/* Decides which NICs and routers may share a box of the topology, and in which order they come. */
#pragma once

#include "render/fabric_html_fold.h"

/* A NIC or a router. The routers come first. */
struct node {
	const json_t *is;
	unsigned int column;
	size_t rank;   /* its place in the order of the drawing */
	size_t parent; /* in the search for connected routers */
	size_t group;  /* the nodes of a column with the same one may share a box */
	bool is_singled_out;
	size_t box;
};

struct folder {
	const struct page *page;
	struct fold *fold;
	struct node *nodes;
	struct node **order;
	size_t routers, count;
	size_t singled_out[FOLD_COLUMNS_MAX];
	size_t unknown_boxes[FOLD_COLUMNS_MAX];
};

/* NULL unless the index at @key is that of a router, or with nic_at() of a NIC. */
static inline struct node *router_at(const struct folder *folder, const json_t *object,
				     const char *key)
{
	size_t index = index_into(folder->page->routers, json_object_get(object, key));

	return index == NO_ITEM ? NULL : &folder->nodes[index];
}

static inline struct node *nic_at(const struct folder *folder, const json_t *object,
				  const char *key)
{
	size_t index = index_into(folder->page->nics, json_object_get(object, key));

	return index == NO_ITEM ? NULL : &folder->nodes[folder->routers + index];
}

static inline struct node *start_of(const struct folder *folder, const json_t *link)
{
	struct node *nic = nic_at(folder, link, "from_nic");

	return nic ? nic : router_at(folder, link, "from_router");
}

static inline struct node *end_of(const struct folder *folder, const json_t *link)
{
	struct node *nic = nic_at(folder, link, "to_nic");

	return nic ? nic : router_at(folder, link, "to_router");
}

/* Reads and ranks them, and singles out those at a fault. */
void prepare_nodes(struct folder *folder);

void group_routers(struct folder *folder, unsigned int tier);

/* By the boxes of their leaves, which must be made first. */
void group_nics(struct folder *folder);
