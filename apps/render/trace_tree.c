#include "render/trace_tree.h"

#include <bsd/string.h>

#define PATHS_NEVER_FOLDED 16
#define ROWS_WANTED	   40

/* Routes that are alike before @hop. */
struct branch {
	const struct route *first, *end;
	unsigned int hop;
	unsigned int level; /* the forks before it */
};

struct growth {
	struct tree *tree;
	unsigned int open_levels; /* healthy branches are folded at all later forks */
	bool is_out_of_memory;
};

static const struct route_point *from_end(const struct route *route, unsigned int count)
{
	return &route->points[route->length - count];
}

static bool arrives(const struct route *route)
{
	return route->path->end == RP_PATH_ARRIVES;
}

/* Routes may differ in the link by which they enter the common part, but in none within it. */
static unsigned int common_last_points(const struct route *a, const struct route *b)
{
	unsigned int count = 1;

	while (count + 1 < rp_min(a->length, b->length)) {
		const struct route_point *before = from_end(a, count + 1);

		if (from_end(a, count)->follows_bad_link != from_end(b, count)->follows_bad_link)
			break;
		if (!points_are_alike(before, from_end(b, count + 1)))
			break;
		if (before->kind == POINT_SHARED && a->length != b->length)
			break;
		count++;
	}
	return count;
}

static void cut_tail(struct tree *tree, struct routes *routes)
{
	const struct route *model = NULL;
	unsigned int count = RP_HOPS_MAX + 1;
	size_t arriving = 0;

	RP_EACH(route, routes->list) {
		if (!arrives(route))
			continue;
		if (!model)
			model = route;
		count = (unsigned int)rp_min(count, common_last_points(model, route));
		arriving++;
	}
	tree->all_arrive = arriving == routes->list.count;
	if (arriving < 2)
		return;
	tree->tail = *model;
	tree->tail_hop = model->length - count;
	RP_EACH(route, routes->list) {
		if (!arrives(route))
			continue;
		route->length -= count - 1;
		route->points[route->length - 1].kind = POINT_JOINS;
	}
	tree->tail.points[tree->tail_hop].follows_bad_link = false;
}

static bool go_on_alike(const struct route *a, const struct route *b, unsigned int hop)
{
	if (hop + 1 == a->length) /* each route has a row of its own, even if it repeats another */
		return false;
	return points_are_alike(&a->points[hop], &b->points[hop]) &&
	       a->points[hop].follows_bad_link == b->points[hop].follows_bad_link;
}

/* The branch of @fork that begins with the route @first. It is empty after the last. */
static struct branch branch_at(const struct branch *fork, const struct route *first)
{
	struct branch branch = { first, first, fork->hop, fork->level + 1 };

	if (first == fork->end)
		return branch;
	branch.end++;
	while (branch.end < fork->end && go_on_alike(first, branch.end, fork->hop))
		branch.end++;
	return branch;
}

static bool is_healthy(const struct branch *branch)
{
	for (const struct route *route = branch->first; route < branch->end; route++)
		if (!route_is_healthy(route))
			return false;
	return true;
}

static void add_figures(struct tree_row *row, const struct branch *branch)
{
	for (const struct route *route = branch->first; route < branch->end; route++) {
		const struct rp_traced_path *path = route->path;

		row->paths++;
		row->ports += path->ports.count;
		rp_tries_add(&row->probes, path->probes);
		if (path->rtt_ns && (!row->least_rtt_ns || path->rtt_ns < row->least_rtt_ns))
			row->least_rtt_ns = path->rtt_ns;
		row->most_rtt_ns = rp_max(row->most_rtt_ns, path->rtt_ns);
	}
}

static void add_row(struct growth *growth, const struct tree_row *row)
{
	struct tree_row *added = rp_list_add(&growth->tree->rows);

	if (!added) {
		growth->is_out_of_memory = true;
		return;
	}
	*added = *row;
	if (row->paths > 1)
		growth->tree->has_folds = true;
}

/* The row of the healthy branches of @fork. It has no paths if they are not folded. */
static struct tree_row fold_branches(const struct growth *growth, const struct branch *fork)
{
	struct tree_row fold = { .is_branch = true, .is_last_branch = true, .route = fork->first };

	if (fork->level < growth->open_levels)
		return fold;
	for (struct branch branch = branch_at(fork, fork->first); branch.first < fork->end;
	     branch = branch_at(fork, branch.end))
		if (is_healthy(&branch))
			add_figures(&fold, &branch);
	if (fold.paths == 1)
		fold.paths = 0;
	return fold;
}

/* Each call goes at least one hop further than its caller. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void grow(struct growth *growth, struct branch fork, struct tree_row row)
{
	struct tree_row child = { .is_branch = true };
	struct tree_row fold;

	row.route = fork.first;
	row.first_hop = fork.hop;
	while (fork.hop < fork.first->length && branch_at(&fork, fork.first).end == fork.end)
		fork.hop++;
	row.end_hop = fork.hop;
	if (fork.hop == fork.first->length ||
	    (fork.level >= growth->open_levels && is_healthy(&fork))) {
		add_figures(&row, &fork);
		add_row(growth, &row);
		return;
	}
	add_row(growth, &row);

	strlcpy(child.indent, row.indent, sizeof(child.indent));
	if (row.is_branch)
		strlcat(child.indent, row.is_last_branch ? "    " : "|   ", sizeof(child.indent));
	fold = fold_branches(growth, &fork);
	for (struct branch branch = branch_at(&fork, fork.first); branch.first < fork.end;
	     branch = branch_at(&fork, branch.end)) {
		if (fold.paths && is_healthy(&branch))
			continue;
		child.is_last_branch = !fold.paths && branch.end == fork.end;
		grow(growth, branch, child);
	}
	if (fold.paths) {
		strlcpy(fold.indent, child.indent, sizeof(fold.indent));
		add_row(growth, &fold);
	}
}

bool tree_build(struct tree *tree, struct routes *routes)
{
	struct growth growth = { .tree = tree, .open_levels = RP_HOPS_MAX + 2 };
	struct branch trunk = { .first = routes->list.at };

	*tree = (struct tree){ 0 };
	if (!routes->list.count)
		return true;
	trunk.end = trunk.first + routes->list.count;
	cut_tail(tree, routes);
	grow(&growth, trunk, (struct tree_row){ 0 });
	if (routes->list.count <= PATHS_NEVER_FOLDED)
		return !growth.is_out_of_memory;
	while (tree->rows.count > ROWS_WANTED && growth.open_levels > 0) {
		growth.open_levels--;
		rp_list_free(&tree->rows.any);
		grow(&growth, trunk, (struct tree_row){ 0 });
	}
	return !growth.is_out_of_memory;
}
