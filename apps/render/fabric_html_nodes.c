#include "render/fabric_html_nodes.h"

#include <stdlib.h>

#define SINGLED_OUT_MAX 16 /* in a column, because of findings */
#define NICS_OF_FINDING 3  /* that are singled out, if it lists many */

static void read_nodes(struct folder *folder)
{
	for (size_t i = 0; i < folder->count; i++) {
		struct node *node = &folder->nodes[i];

		node->rank = i;
		if (i < folder->routers) {
			node->is = json_array_get(folder->page->routers, i);
			node->column = (unsigned int)rp_min(rp_max(count_at(node->is, "tier"), 1),
							    FOLD_COLUMNS_MAX - 1);
		} else {
			node->is = json_array_get(folder->page->nics, i - folder->routers);
		}
		if (node->column >= folder->fold->columns)
			folder->fold->columns = node->column + 1;
	}
}

static int compare_routers(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left;
	const struct node *b = *(struct node *const *)right;

	if (a->rank != b->rank)
		return compare_counts(a->rank, b->rank);
	return strverscmp(text_at(a->is, "label"), text_at(b->is, "label"));
}

/* Leaves are in the order of their first NICs, as in the matrices. The others follow by name. */
static void rank_routers(struct folder *folder)
{
	for (size_t i = 0; i < folder->routers; i++) {
		folder->nodes[i].rank = NO_ITEM;
		folder->order[i] = &folder->nodes[i];
	}
	for (size_t i = folder->routers; i < folder->count; i++) {
		struct node *leaf = router_at(folder, folder->nodes[i].is, "router");

		if (leaf)
			leaf->rank = rp_min(leaf->rank, i);
	}
	qsort(folder->order, folder->routers, sizeof(struct node *), compare_routers);
	for (size_t i = 0; i < folder->routers; i++)
		folder->order[i]->rank = i;
}

static void single_out(struct folder *folder, struct node *node)
{
	if (!node || node->is_singled_out || folder->singled_out[node->column] == SINGLED_OUT_MAX)
		return;
	node->is_singled_out = true;
	folder->singled_out[node->column]++;
}

static void single_out_places(struct folder *folder)
{
	const json_t *finding;
	size_t i;

	json_array_foreach(folder->page->findings, i, finding)
		single_out(folder, router_at(folder, json_object_get(finding, "switch"), "index"));
	RP_EACH(link, folder->page->bad_links) {
		single_out(folder, start_of(folder, link->is));
		single_out(folder, end_of(folder, link->is));
	}
	json_array_foreach(folder->page->findings, i, finding) {
		const json_t *nics = json_object_get(finding, "nics");

		for (size_t n = 0; n < NICS_OF_FINDING; n++)
			single_out(folder, nic_at(folder, json_array_get(nics, n), "index"));
	}
}

static size_t root_of(struct node *nodes, size_t index)
{
	while (nodes[index].parent != index) {
		nodes[index].parent = nodes[nodes[index].parent].parent;
		index = nodes[index].parent;
	}
	return index;
}

/* Groups the routers that the links within the tiers @lowest to @highest connect. */
static void group_connected(struct folder *folder, unsigned int lowest, unsigned int highest)
{
	struct node *nodes = folder->nodes;
	const json_t *link;
	size_t i;

	for (i = 0; i < folder->routers; i++)
		nodes[i].parent = i;
	json_array_foreach(folder->page->links, i, link) {
		const struct node *from = router_at(folder, link, "from_router");
		const struct node *to = router_at(folder, link, "to_router");
		size_t a, b;

		if (!from || !to || rp_min(from->column, to->column) < lowest ||
		    rp_max(from->column, to->column) > highest)
			continue;
		a = root_of(nodes, (size_t)(from - nodes));
		b = root_of(nodes, (size_t)(to - nodes));
		if (nodes[a].rank < nodes[b].rank)
			nodes[b].parent = a;
		else
			nodes[a].parent = b;
	}
	for (i = 0; i < folder->routers; i++)
		nodes[i].group = nodes[root_of(nodes, i)].rank;
}

/* The top of three or more tiers joins all pods, so it is grouped by plane. */
void group_routers(struct folder *folder, unsigned int tier)
{
	if (tier <= 2)
		group_connected(folder, 1, 2);
	else if (tier + 1 == folder->fold->columns)
		group_connected(folder, tier - 1, tier);
	else
		group_connected(folder, 1, tier);
}

void group_nics(struct folder *folder)
{
	for (size_t i = folder->routers; i < folder->count; i++) {
		const struct node *leaf = router_at(folder, folder->nodes[i].is, "router");

		folder->nodes[i].group = leaf ? leaf->box : NO_ITEM;
	}
}

void prepare_nodes(struct folder *folder)
{
	read_nodes(folder);
	rank_routers(folder);
	single_out_places(folder);
}
