#include "render/fabric_html_fold.h"

#include <stdlib.h>

#include "render/fabric_html_nodes.h"

#define PLAIN_BOXES_MAX 16 /* in a column */

static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left;
	const struct node *b = *(struct node *const *)right;

	if (a->group != b->group)
		return compare_counts(a->group, b->group);
	return compare_counts(a->rank, b->rank);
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

	prepare_nodes(folder);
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
