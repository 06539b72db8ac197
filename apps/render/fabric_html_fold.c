#include "render/fabric_html_fold.h"

#include <stdlib.h>

#define PLAIN_BOXES_MAX 16 /* in a column */
#define SINGLED_OUT_MAX 16 /* in a column, because of findings */
#define NICS_OF_FINDING 3  /* that are singled out, if it lists many */

/* A NIC or a router. The routers come first. */
struct node {
	const json_t *is;
	unsigned int column;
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
static struct node *router_at(const struct folder *folder, const json_t *object, const char *key)
{
	size_t index = index_into(folder->page->routers, json_object_get(object, key));

	return index == NO_ITEM ? NULL : &folder->nodes[index];
}

static struct node *nic_at(const struct folder *folder, const json_t *object, const char *key)
{
	size_t index = index_into(folder->page->nics, json_object_get(object, key));

	return index == NO_ITEM ? NULL : &folder->nodes[folder->routers + index];
}

static struct node *start_of(const struct folder *folder, const json_t *link)
{
	struct node *nic = nic_at(folder, link, "from_nic");

	return nic ? nic : router_at(folder, link, "from_router");
}

static struct node *end_of(const struct folder *folder, const json_t *link)
{
	struct node *nic = nic_at(folder, link, "to_nic");

	return nic ? nic : router_at(folder, link, "to_router");
}

static void read_nodes(struct folder *folder)
{
	for (size_t i = 0; i < folder->count; i++) {
		struct node *node = &folder->nodes[i];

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
		nodes[rp_max(a, b)].parent = rp_min(a, b);
	}
	for (i = 0; i < folder->routers; i++)
		nodes[i].group = root_of(nodes, i);
}

/* The top of three or more tiers joins all pods, so it is grouped by plane. */
static void group_routers(struct folder *folder, unsigned int tier)
{
	if (tier <= 2)
		group_connected(folder, 1, 2);
	else if (tier + 1 == folder->fold->columns)
		group_connected(folder, tier - 1, tier);
	else
		group_connected(folder, 1, tier);
}

static void group_nics(struct folder *folder)
{
	for (size_t i = folder->routers; i < folder->count; i++) {
		const struct node *leaf = router_at(folder, folder->nodes[i].is, "router");

		folder->nodes[i].group = leaf ? leaf->box : NO_ITEM;
	}
}

static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left;
	const struct node *b = *(struct node *const *)right;

	if (a->group != b->group)
		return compare_counts(a->group, b->group);
	return compare_counts((uintptr_t)a, (uintptr_t)b);
}

/* Returns NO_ITEM without memory. */
static size_t add_box(struct fold *fold, unsigned int column)
{
	struct fold_box *box = rp_list_add(&fold->boxes);

	if (!box)
		return NO_ITEM;
	*box = (struct fold_box){ .column = column, .finding = NO_ITEM, .leaf = NO_ITEM };
	if (column >= fold->columns)
		fold->columns = column + 1;
	return fold->boxes.count - 1;
}

static void add_member(struct folder *folder, const struct node *node)
{
	struct fold_box *box = &folder->fold->boxes.at[node->box];
	size_t finding = finding_of(folder->page, node->is);

	if (box->members < FOLD_SAMPLE)
		box->sample[box->members] = node->is;
	box->members++;
	if (finding != NO_ITEM)
		box->blamed++;
	box->finding = rp_min(box->finding, finding);
	if (node->column == 0)
		box->leaf = node->group;
}

static bool starts_group(struct node *const *order, size_t index)
{
	return index == 0 || order[index]->group != order[index - 1]->group;
}

static bool fold_column(struct folder *folder, unsigned int column)
{
	struct node **order = folder->order;
	size_t count = 0, groups = 0, groups_in_box = 1;
	size_t shared_box = NO_ITEM;

	for (size_t i = 0; i < folder->count; i++)
		if (folder->nodes[i].column == column)
			order[count++] = &folder->nodes[i];
	qsort(order, count, sizeof(struct node *), compare_nodes);
	for (size_t i = 0; i < count; i++)
		groups += starts_group(order, i);
	if (column > 0 && groups > PLAIN_BOXES_MAX)
		groups_in_box = (groups + PLAIN_BOXES_MAX - 1) / PLAIN_BOXES_MAX;
	groups = 0;
	for (size_t i = 0; i < count; i++) {
		if (starts_group(order, i) && groups++ % groups_in_box == 0)
			shared_box = NO_ITEM;
		if (order[i]->is_singled_out || count <= PLAIN_BOXES_MAX) {
			order[i]->box = add_box(folder->fold, column);
		} else {
			if (shared_box == NO_ITEM)
				shared_box = add_box(folder->fold, column);
			order[i]->box = shared_box;
		}
		if (order[i]->box == NO_ITEM)
			return false;
		add_member(folder, order[i]);
	}
	return true;
}

/* The box of @node. An unknown end goes beside the @other end, and above it if a tier is there. */
static size_t box_of_end(struct folder *folder, const struct node *node, const struct node *other)
{
	unsigned int column;

	if (node)
		return node->box;
	column = other->column + 1;
	if (column > 2 && column >= folder->fold->columns)
		column = other->column - 1;
	if (folder->unknown_boxes[column] == NO_ITEM)
		folder->unknown_boxes[column] = add_box(folder->fold, column);
	return folder->unknown_boxes[column];
}

static struct fold_edge *edge_between(struct fold *fold, size_t from, size_t to)
{
	struct fold_edge wanted = { rp_min(from, to), rp_max(from, to), .finding = NO_ITEM };
	struct fold_edge *added;

	if (fold->boxes.at[wanted.left].column > fold->boxes.at[wanted.right].column) {
		wanted.left = rp_max(from, to);
		wanted.right = rp_min(from, to);
	}
	RP_EACH(edge, fold->edges)
		if (edge->left == wanted.left && edge->right == wanted.right)
			return edge;
	added = rp_list_add(&fold->edges);
	if (added)
		*added = wanted;
	return added;
}

static bool add_link(struct folder *folder, const json_t *link)
{
	const struct node *start = start_of(folder, link);
	const struct node *end = end_of(folder, link);
	size_t finding = finding_of(folder->page, link);
	struct fold_edge *edge;
	size_t from, to;

	if (!start && !end)
		return true;
	from = box_of_end(folder, start, end);
	to = box_of_end(folder, end, start);
	if (from == NO_ITEM || to == NO_ITEM)
		return false;
	edge = edge_between(folder->fold, from, to);
	if (!edge)
		return false;
	edge->links++;
	if (finding == NO_ITEM)
		return true;
	if (edge->finding != NO_ITEM && edge->finding != finding)
		edge->has_more_findings = true;
	edge->finding = rp_min(edge->finding, finding);
	if (lacks_direction(folder->page, finding))
		return true;
	if (to == edge->right)
		edge->is_bad_to_right = true;
	else
		edge->is_bad_to_left = true;
	return true;
}

static bool fold_nodes(struct folder *folder)
{
	const json_t *link;
	size_t i;

	read_nodes(folder);
	single_out_places(folder);
	for (unsigned int tier = 1; tier < folder->fold->columns; tier++) {
		group_routers(folder, tier);
		if (!fold_column(folder, tier))
			return false;
	}
	group_nics(folder);
	if (!fold_column(folder, 0))
		return false;
	for (i = 0; i < FOLD_COLUMNS_MAX; i++)
		folder->unknown_boxes[i] = NO_ITEM;
	json_array_foreach(folder->page->links, i, link)
		if (!add_link(folder, link))
			return false;
	return true;
}

bool fold_build(struct fold *fold, const struct page *page)
{
	struct folder folder = { .page = page, .fold = fold };
	bool has_memory = false;

	*fold = (struct fold){ 0 };
	folder.routers = json_array_size(page->routers);
	folder.count = folder.routers + json_array_size(page->nics);
	folder.nodes = calloc(folder.count + 1, sizeof(struct node));
	folder.order = calloc(folder.count + 1, sizeof(struct node *));
	if (folder.nodes && folder.order)
		has_memory = fold_nodes(&folder);
	free(folder.order);
	free(folder.nodes);
	return has_memory;
}

void fold_free(struct fold *fold)
{
	rp_list_free(&fold->boxes.any);
	rp_list_free(&fold->edges.any);
}
