/* Draws the graph of each direction from left to right, with the verdict below them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "render/svg_text.h"
#include "render/trace.h"
#include "render/trace_graph.h"

/* In pixels. */
#define LEAST_WIDTH   1000
#define MARGIN	      28
#define LEAST_GAP     72
#define MOST_GAP      200
#define BOX_HEIGHT    32
#define BOX_PADDING   8
#define ROW_HEIGHT    38
#define LINE_HEIGHT   19
#define LABEL_COLUMN  7.3 /* the labels have a font of fixed width */
#define PROSE_COLUMN  7.6
#define LEGEND_INDENT 52

#define LABEL_COLUMNS_MAX 40 /* an IPv6 address is never cut */

#define STYLE                                                                                      \
	"<style>.title{font-weight:bold}.label{font-family:monospace;font-size:12px;"              \
	"text-anchor:middle}.address{fill:#555}"                                                   \
	".host{fill:#dcebf7;stroke:#0b62a4;stroke-width:2}.router{fill:#f4f8fb;stroke:#0b62a4}"    \
	".unknown{fill:white;stroke:#6b6b6b;stroke-dasharray:3 3}"                                 \
	".link{fill:none;stroke:#9aa5ad}"                                                          \
	".losing{fill:none;stroke:#d95f02;stroke-width:2;stroke-dasharray:6 4}"                    \
	".bad{fill:none;stroke:#c4161c;stroke-width:4}"                                            \
	".cross{fill:white;stroke:#c4161c;stroke-width:2.5}</style>\n"

static const char *const edge_classes[EDGE_KINDS] = { "link", "losing", "bad" };

/* One direction, and where its layers lie. */
struct panel {
	struct routes routes;
	struct graph graph;
	double widths[GRAPH_LAYERS_MAX];
	double gap;
	double top;
	unsigned int rows;
};

struct sheet {
	FILE *out;
	double width;
	double y; /* below all that has been drawn */
};

struct label {
	struct rp_phrase first, second;
};

/* The most bytes of @text that fit into @columns, in whole characters. */
static size_t bytes_within(const char *text, size_t columns)
{
	size_t bytes = 0;
	size_t used = 0;

	for (; text[bytes]; bytes++) {
		used += byte_columns((uint8_t)text[bytes]);
		if (used > columns)
			break;
	}
	return bytes;
}

static struct rp_phrase shorten(const char *text)
{
	if (text_columns(text) <= LABEL_COLUMNS_MAX)
		return rp_phrase("%s", text);
	return rp_phrase("%.*s...", (int)bytes_within(text, LABEL_COLUMNS_MAX - 3), text);
}

static struct label label_of(const struct panel *panel, const struct graph_node *node)
{
	const struct route_point *point = &node->point;
	struct label label = { 0 };
	const char *name;

	if (node->merged > 1) {
		label.first = rp_phrase("%u addresses", node->merged);
		label.second = rp_phrase("show no fault");
	} else if (point->kind == POINT_ADDRESS || point->kind == POINT_RECEIVER) {
		name = rp_hop_name(&panel->routes.trace->names, &point->address);
		label.first = rp_phrase("%s", rp_gid_text(&point->address).s);
		if (name) {
			label.second = label.first;
			label.first = shorten(name);
		}
	} else {
		label.first = shorten(point_words(&panel->routes, point->kind, node->layer).s);
	}
	return label;
}

/* Returns the width of its boxes without the gaps between them. */
static double measure_layers(struct panel *panel)
{
	double sum = 0;

	RP_EACH(node, panel->graph.nodes) {
		struct label label = label_of(panel, node);
		size_t columns = rp_max(text_columns(label.first.s), text_columns(label.second.s));
		double width = (double)rp_max(columns, 3) * LABEL_COLUMN + 2 * BOX_PADDING;

		if (node->merged)
			panel->widths[node->layer] = fmax(panel->widths[node->layer], width);
	}
	for (unsigned int layer = 0; layer < panel->graph.layers; layer++) {
		panel->rows = (unsigned int)rp_max(panel->rows, panel->graph.rows[layer]);
		sum += panel->widths[layer];
	}
	return sum;
}

/* Returns the width of the sheet that it needs. */
static double measure_panel(struct panel *panel)
{
	double fixed = measure_layers(panel) + 2 * MARGIN;
	double gaps = fmax(panel->graph.layers - 1.0, 1);

	panel->gap = fmin(fmax((LEAST_WIDTH - fixed) / gaps, LEAST_GAP), MOST_GAP);
	return fixed + gaps * panel->gap;
}

static double left_of(const struct panel *panel, unsigned int layer)
{
	double left = MARGIN;

	for (unsigned int i = 0; i < layer; i++)
		left += panel->widths[i] + panel->gap;
	return left;
}

static double middle_of(const struct panel *panel, const struct graph_node *node)
{
	double rows_above = (panel->rows - panel->graph.rows[node->layer]) / 2.0 + node->row;

	return panel->top + (rows_above + 0.5) * ROW_HEIGHT;
}

static void draw_text(FILE *out, const char *class, double x, double y, const char *text,
		      size_t bytes)
{
	fprintf(out, "<text class='%s' x='%.1f' y='%.1f'>", class, x, y);
	svg_print_text(out, text, bytes);
	fputs("</text>\n", out);
}

/* Prose has a proportional font, in which a capital takes up to two columns. */
static size_t bytes_of_line(const char *text, size_t columns)
{
	size_t bytes = bytes_within(text, columns);
	size_t capitals = 0;

	for (size_t i = 0; i < bytes; i++)
		if (text[i] >= 'A' && text[i] <= 'Z')
			capitals++;
	return bytes_within(text, columns - rp_min(capitals, columns / 2));
}

static void draw_paragraph(struct sheet *sheet, const char *class, double left, const char *text)
{
	size_t columns = (size_t)((sheet->width - MARGIN - left) / PROSE_COLUMN);

	while (*text) {
		size_t bytes = bytes_of_line(text, columns);
		const char *gap = memrchr(text, ' ', bytes + 1);

		if (text[bytes] && gap)
			bytes = (size_t)(gap - text);
		sheet->y += LINE_HEIGHT;
		draw_text(sheet->out, class, left, sheet->y, text, bytes);
		text += bytes;
		text += strspn(text, " ");
	}
}

static const char *box_class(const struct graph_node *node)
{
	if (node->layer == 0 || node->point.kind == POINT_RECEIVER)
		return "host";
	if (node->point.kind == POINT_ADDRESS || node->point.kind == POINT_SHARED)
		return "router";
	return "unknown";
}

static void draw_node(FILE *out, const struct panel *panel, const struct graph_node *node)
{
	struct label label = label_of(panel, node);
	double width = panel->widths[node->layer];
	double left = left_of(panel, node->layer);
	double x = left + width / 2;
	double y = middle_of(panel, node);

	fprintf(out, "<rect class='%s' x='%.1f' y='%.1f' width='%.1f' height='%d' rx='4'/>\n",
		box_class(node), left, y - BOX_HEIGHT / 2.0, width, BOX_HEIGHT);
	if (label.second.s[0]) {
		draw_text(out, "label title", x, y - 2, label.first.s, strlen(label.first.s));
		draw_text(out, "label address", x, y + 11, label.second.s, strlen(label.second.s));
	} else {
		draw_text(out, "label", x, y + 4, label.first.s, strlen(label.first.s));
	}
}

static void draw_cross(FILE *out, double x, double y)
{
	fprintf(out, "<circle class='cross' cx='%.1f' cy='%.1f' r='9'/>", x, y);
	fprintf(out, "<path class='cross' d='M%.1f %.1fm-4 -4l8 8m0 -8l-8 8'/>\n", x, y);
}

/* A path that is shorter than the others passes below the layers that it does not have. */
static void draw_edge(FILE *out, const struct panel *panel, const struct graph_edge *edge)
{
	const struct graph_node *from = &panel->graph.nodes.at[edge->from];
	const struct graph_node *to = &panel->graph.nodes.at[edge->to];
	double start_x = left_of(panel, from->layer + 1) - panel->gap;
	double start_y = middle_of(panel, from);
	double end_x = left_of(panel, to->layer);
	double end_y = middle_of(panel, to);
	double middle_y = (start_y + end_y) / 2;

	fprintf(out, "<path class='%s' d='M%.1f %.1f", edge_classes[edge->kind], start_x, start_y);
	if (to->layer > from->layer + 1) {
		middle_y = panel->top + panel->rows * ROW_HEIGHT + 6;
		fprintf(out, "L%.1f %.1fH%.1f", start_x + panel->gap, middle_y, end_x - panel->gap);
	}
	fprintf(out, "L%.1f %.1f'/>\n", end_x, end_y);
	if (edge->kind == EDGE_BAD)
		draw_cross(out, (start_x + end_x) / 2, middle_y);
}

static void draw_legend_line(struct sheet *sheet, enum edge_kind kind, const char *text)
{
	double y = sheet->y + LINE_HEIGHT - 4;

	fprintf(sheet->out, "<path class='%s' d='M%d %.1fh40'/>\n", edge_classes[kind], MARGIN, y);
	if (kind == EDGE_BAD)
		draw_cross(sheet->out, MARGIN + 20, y);
	draw_paragraph(sheet, "legend", MARGIN + LEGEND_INDENT, text);
	sheet->y += 3;
}

static void draw_legend(struct sheet *sheet, const struct panel *panel)
{
	RP_EACH(marked, panel->routes.marked) {
		char text[LINK_TEXT_BYTES];

		describe_link(text, panel->routes.trace, marked->finding);
		draw_legend_line(sheet, EDGE_BAD, text);
	}
	RP_EACH(edge, panel->graph.edges) {
		if (edge->kind == EDGE_LOSING) {
			draw_legend_line(sheet, EDGE_LOSING,
					 "Only paths that lose probes cross this link.");
			return;
		}
	}
}

static void draw_panel(struct sheet *sheet, struct panel *panel)
{
	const struct routes *routes = &panel->routes;

	draw_paragraph(sheet, "title", MARGIN,
		       rp_phrase("%s: %s", way_label(routes->way), routes_heading(routes).s).s);
	panel->top = sheet->y + 12;
	for (enum edge_kind kind = EDGE_PLAIN; kind < EDGE_KINDS; kind++)
		RP_EACH(edge, panel->graph.edges)
			if (edge->kind == kind)
				draw_edge(sheet->out, panel, edge);
	RP_EACH(node, panel->graph.nodes)
		if (node->merged)
			draw_node(sheet->out, panel, node);
	sheet->y = panel->top + panel->rows * ROW_HEIGHT + 12;
	draw_legend(sheet, panel);
	sheet->y += LINE_HEIGHT;
}

static void draw_verdict(struct sheet *sheet, const struct rp_finding *verdict)
{
	struct rp_phrase heading = rp_phrase("Verdict: %s", rp_cause_layer(verdict->cause));

	if (rp_cause_name(verdict->cause))
		heading = rp_phrase("%s/%s (%s)", heading.s, rp_cause_name(verdict->cause),
				    rp_confidence_name(verdict->confidence));
	draw_paragraph(sheet, "title", MARGIN, heading.s);
	draw_paragraph(sheet, "caption", MARGIN, verdict->summary);
}

/* The height comes first in the document and is known last, so the body is drawn into memory. */
static bool draw_document(FILE *out, struct panel *panels, size_t count,
			  const struct rp_report *report)
{
	struct sheet sheet = { .width = LEAST_WIDTH, .y = 12 };
	char *body = NULL;
	size_t bytes = 0;
	bool is_whole;

	sheet.out = open_memstream(&body, &bytes);
	if (!sheet.out)
		return false;
	for (size_t i = 0; i < count; i++)
		sheet.width = fmax(sheet.width, measure_panel(&panels[i]));
	for (size_t i = 0; i < count; i++)
		draw_panel(&sheet, &panels[i]);
	draw_verdict(&sheet, report->findings.count ? report->findings.at : &report->verdict);
	sheet.y += MARGIN;
	is_whole = !ferror(sheet.out);
	if (fclose(sheet.out) != 0)
		is_whole = false;
	if (is_whole)
		fprintf(out,
			"<svg xmlns='http://www.w3.org/2000/svg' width='%.0f' height='%.0f' "
			"viewBox='0 0 %.0f %.0f' font-family='sans-serif' font-size='13' "
			"fill='#222'>\n%s<rect width='100%%' height='100%%' "
			"fill='white'/>\n%s</svg>\n",
			sheet.width, sheet.y, sheet.width, sheet.y, STYLE, body);
	free(body);
	return is_whole;
}

bool trace_plot_draw(FILE *out, const struct rp_trace *trace, const struct rp_report *report)
{
	struct panel panels[RP_WAYS] = { 0 };
	bool has_memory = true;
	size_t count = 0;

	for (enum rp_way way = RP_THERE; way < RP_WAYS && has_memory; way++) {
		struct panel *panel = &panels[count];

		if (!trace->maps[way].is_traced)
			continue;
		count++;
		has_memory = routes_build(&panel->routes, trace, way, report);
		if (has_memory)
			has_memory = graph_build(&panel->graph, &panel->routes);
	}
	if (has_memory)
		has_memory = draw_document(out, panels, count, report);
	for (size_t i = 0; i < count; i++) {
		graph_free(&panels[i].graph);
		routes_free(&panels[i].routes);
	}
	return has_memory;
}
