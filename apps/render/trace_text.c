/* Lays out the tree of a trace: the hops on the left, and the figures of each path on the right. */
#include <string.h>

#include "render/text.h"
#include "render/trace.h"
#include "render/trace_tree.h"

#define WIDTH		100
#define MARGIN		"  "
#define GAP		2
#define BAD_LINK	"=X=>"
#define ADDRESSES_SHOWN 8

enum figure {
	LOSS,
	ROUND_TRIP,
	PORTS,
	FIGURES,
};

static const char *const headings[FIGURES] = { "Lost", "Round trip", "Source ports" };

/* From the most to the least that a row can show. */
static const struct style {
	bool has_addresses; /* beside the names */
	unsigned int ports;
} styles[] = { { true, 3 }, { true, 2 }, { false, 3 }, { false, 2 } };

struct page {
	FILE *out;
	const struct routes *routes;
	const struct tree *tree;
	const struct style *style;
	size_t hops_width;
	size_t widths[FIGURES];
	size_t column;
};

/* Parallel links lead to one router, so only their addresses tell them apart. */
static bool has_namesake(const struct page *page, const struct tree_row *row, const char *name)
{
	const struct route_point *own = &row->route->points[row->first_hop];

	RP_EACH(other, page->tree->rows) {
		const struct route_point *point = &other->route->points[other->first_hop];
		const char *other_name;

		if (other->first_hop != row->first_hop || points_are_alike(point, own))
			continue;
		if (!points_are_alike(point - 1, own - 1))
			continue;
		other_name = rp_hop_name(&page->routes->trace->names, &point->address);
		if (other_name && strcmp(other_name, name) == 0)
			return true;
	}
	return false;
}

static bool name_is_enough(const struct page *page, const struct tree_row *row, unsigned int hop,
			   const char *name)
{
	if (page->style->has_addresses || !row->is_branch || !row->paths)
		return false;
	return hop != row->first_hop || !has_namesake(page, row, name);
}

/* Empty if the point needs no mention. */
static struct rp_phrase point_text(const struct page *page, const struct tree_row *row,
				   unsigned int hop)
{
	const struct rp_hop_names *names = &page->routes->trace->names;
	const struct route_point *point = &row->route->points[hop];
	const char *name;

	if (point->kind == POINT_JOINS) {
		if (!point->follows_bad_link && hop != row->first_hop)
			return (struct rp_phrase){ "" };
		if (!point->follows_bad_link)
			return rp_phrase("(no other hop)");
		point = &page->tree->tail.points[page->tree->tail_hop];
	}
	if (point->kind == POINT_SILENT)
		return point_words(page->routes, point->kind, hop);
	if (point->kind != POINT_ADDRESS && point->kind != POINT_RECEIVER)
		return rp_phrase("(%s)", point_words(page->routes, point->kind, hop).s);
	name = rp_hop_name(names, &point->address);
	if (name && name_is_enough(page, row, hop, name))
		return rp_phrase("%s", name);
	return rp_hop_text(names, &point->address);
}

/* What stands before a point: a branch of the tree, or an arrow. */
static const char *lead_in(const struct page *page, const struct tree_row *row, unsigned int hop,
			   bool is_bad)
{
	if (hop == 0 && !row->is_branch)
		return "";
	if (hop != row->first_hop)
		return is_bad ? " " BAD_LINK " " : " -> ";
	if (!row->is_branch)
		return page->tree->all_arrive ? "then " : "then, if a path arrives, ";
	if (row->is_last_branch)
		return is_bad ? "`" BAD_LINK " " : "`-> ";
	return is_bad ? "+" BAD_LINK " " : "+-> ";
}

/* A row has a piece for each point, and a last one for the paths that it folds. */
static struct rp_phrase piece_text(const struct page *page, const struct tree_row *row,
				   unsigned int hop)
{
	struct rp_phrase text = { "" };
	bool is_bad = false;

	if (hop < row->end_hop) {
		text = point_text(page, row, hop);
		is_bad = row->route->points[hop].follows_bad_link;
	} else if (row->paths > 1) {
		text = rp_phrase("[%u paths]", row->paths);
	}
	if (!text.s[0])
		return text;
	return rp_phrase("%s%s", lead_in(page, row, hop, is_bad), text.s);
}

static struct rp_phrase ports_text(const struct rp_port_list *ports, unsigned int most)
{
	struct rp_phrase text = { "" };

	if (!ports->count)
		return rp_phrase("-");
	for (unsigned int i = 0; i < rp_min(ports->count, most); i++)
		rp_phrase_add(&text, "%u", ports->at[i]);
	if (ports->count <= most)
		return text;
	return rp_phrase("%s +%u", text.s, ports->count - most);
}

static struct rp_phrase round_trip_text(const struct tree_row *row)
{
	struct rp_phrase least = rp_phrase_time(row->least_rtt_ns);
	struct rp_phrase most = rp_phrase_time(row->most_rtt_ns);

	if (!row->most_rtt_ns)
		return rp_phrase("-");
	if (strcmp(least.s, most.s) == 0)
		return least;
	return rp_phrase("%s to %s", least.s, most.s);
}

static struct rp_phrase figure_text(const struct page *page, const struct tree_row *row,
				    enum figure figure)
{
	if (figure == ROUND_TRIP)
		return round_trip_text(row);
	if (figure == PORTS && row->paths > 1)
		return rp_phrase_count(row->ports, "port");
	if (figure == PORTS)
		return ports_text(&row->route->path->ports, page->style->ports);
	if (!row->probes.asked)
		return rp_phrase("-");
	return rp_phrase("%u of %u", rp_tries_lost(row->probes), row->probes.asked);
}

static size_t hops_columns(const struct page *page, const struct tree_row *row)
{
	size_t columns = strlen(MARGIN) + strlen(row->indent);

	for (unsigned int hop = row->first_hop; hop <= row->end_hop; hop++)
		columns += text_columns(piece_text(page, row, hop).s);
	return columns;
}

/* Sets the widths. Returns whether each path fits on one line. */
static bool try_style(struct page *page, const struct style *style)
{
	size_t room = WIDTH;
	size_t needed = 0;

	page->style = style;
	for (enum figure figure = LOSS; figure < FIGURES; figure++) {
		size_t width = strlen(headings[figure]);

		RP_EACH(row, page->tree->rows)
			if (row->paths)
				width = rp_max(width, strlen(figure_text(page, row, figure).s));
		page->widths[figure] = width;
		room -= GAP + width;
	}
	RP_EACH(row, page->tree->rows)
		if (row->paths)
			needed = rp_max(needed, hops_columns(page, row));
	page->hops_width = rp_min(needed, room);
	return needed <= room;
}

static void choose_style(struct page *page)
{
	const struct style *style;

	RP_FOR_EACH(style, styles)
		if (try_style(page, style))
			return;
}

static void put(struct page *page, const char *text)
{
	fputs(text, page->out);
	page->column += text_columns(text);
}

static void begin_line(struct page *page, const char *indent)
{
	page->column = 0;
	put(page, MARGIN);
	put(page, indent);
}

static void continue_row(struct page *page, const struct tree_row *row)
{
	fputc('\n', page->out);
	begin_line(page, row->indent);
	if (row->is_branch)
		put(page, row->is_last_branch ? "   " : "|  ");
}

static void print_figures(const struct page *page, const char *loss, const char *round_trip,
			  const char *ports)
{
	size_t loss_end = page->hops_width + GAP + page->widths[LOSS];

	fprintf(page->out, "%*s%*s%*s%s\n", (int)(loss_end - page->column), loss,
		(int)(GAP + page->widths[ROUND_TRIP]), round_trip, GAP, "", ports);
}

static void print_row(struct page *page, const struct tree_row *row)
{
	size_t room = row->paths ? page->hops_width : WIDTH;

	begin_line(page, row->indent);
	for (unsigned int hop = row->first_hop; hop <= row->end_hop; hop++) {
		struct rp_phrase piece = piece_text(page, row, hop);

		if (!piece.s[0])
			continue;
		if (hop > row->first_hop && page->column + text_columns(piece.s) > room)
			continue_row(page, row);
		put(page, piece.s);
	}
	if (!row->paths) {
		fputc('\n', page->out);
		return;
	}
	if (page->column > room)
		continue_row(page, row);
	print_figures(page, figure_text(page, row, LOSS).s, figure_text(page, row, ROUND_TRIP).s,
		      figure_text(page, row, PORTS).s);
}

static void print_tree(struct page *page)
{
	const struct tree *tree = page->tree;
	const struct tree_row tail = {
		.route = &tree->tail,
		.first_hop = tree->tail_hop,
		.end_hop = tree->tail.length,
	};

	choose_style(page);
	print_figures(page, headings[LOSS], headings[ROUND_TRIP], headings[PORTS]);
	RP_EACH(row, tree->rows)
		print_row(page, row);
	if (tree->tail.length)
		print_row(page, &tail);
}

static void print_shared_hop(FILE *out, const struct routes *routes, unsigned int hop)
{
	const struct rp_address_set *set = &routes->map->shared[hop - 1];
	struct rp_phrase list = { "" };
	size_t shown = 0;

	for (; shown < rp_min(set->addresses.count, ADDRESSES_SHOWN); shown++) {
		struct rp_phrase next =
			rp_hop_text(&routes->trace->names, &set->addresses.at[shown]);

		if (strlen(list.s) + strlen(next.s) > sizeof(list.s) - sizeof(",  and 99999 more"))
			break;
		rp_phrase_add(&list, "%s", next.s);
	}
	if (shown < set->addresses.count)
		list = rp_phrase("%s and %zu more", list.s, set->addresses.count - shown);
	text_line(out, "", "Hop %u answers from %s.", hop, list.s);
}

static void print_legend(FILE *out, const struct routes *routes, const struct tree *tree)
{
	for (unsigned int hop = 1; hop <= RP_HOPS_MAX; hop++)
		if (routes->map->shared[hop - 1].addresses.count > 1)
			print_shared_hop(out, routes, hop);
	if (tree->has_folds)
		text_line(out, MARGIN "[ ]",
			  "These paths show no fault. Use --json to see each one.");
	RP_EACH(marked, routes->marked) {
		char text[LINK_TEXT_BYTES];

		describe_link(text, routes->trace, marked->finding);
		text_line(out, MARGIN BAD_LINK, "%s", text);
	}
}

static void print_direction(FILE *out, const struct rp_trace *trace, enum rp_way way,
			    const struct rp_report *report)
{
	struct routes routes;
	struct tree tree = { 0 };
	struct page page = { .out = out, .routes = &routes, .tree = &tree };

	fputc('\n', out);
	if (routes_build(&routes, trace, way, report) && tree_build(&tree, &routes)) {
		text_line(out, way_label(way), "%s", routes_heading(&routes).s);
		if (tree.rows.count)
			print_tree(&page);
		print_legend(out, &routes, &tree);
	} else {
		text_line(out, way_label(way), "There is no memory to show the paths. Free some.");
	}
	rp_list_free(&tree.rows.any);
	routes_free(&routes);
}

void trace_print(FILE *out, const struct rp_trace *trace, const struct rp_report *report)
{
	for (enum rp_way way = RP_THERE; way < RP_WAYS; way++)
		if (trace->maps[way].is_traced)
			print_direction(out, trace, way, report);
}
