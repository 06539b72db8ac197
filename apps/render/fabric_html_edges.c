/* The links in the topology on the page of fabric. */
#include <math.h>

#include "render/fabric_html_topology.h"

/* A cubic Bezier curve. Within one column it leaves to the right, and comes back. */
static void curve_of(const struct drawing *drawing, const struct fold_edge *edge,
		     struct point curve[4])
{
	const struct fold_box *left = &drawing->fold.boxes.at[edge->left];
	const struct fold_box *right = &drawing->fold.boxes.at[edge->right];

	curve[0] = (struct point){ left_of(drawing, left->column) + drawing->box_width, left->y };
	curve[1] = (struct point){ curve[0].x + drawing->gap / 2, left->y };
	curve[3] = (struct point){ left_of(drawing, right->column), right->y };
	curve[2] = (struct point){ curve[3].x - drawing->gap / 2, right->y };
	if (left->column == right->column) {
		curve[3].x = curve[0].x;
		curve[2].x = curve[1].x;
	}
}

/* @next is the neighbour of @tip among the points of the curve. */
static void draw_arrow(FILE *out, struct point tip, struct point next)
{
	fprintf(out, "<path class='arrow' d='M%g %gl%g -6v12z'/>", tip.x, tip.y,
		copysign(12, next.x - tip.x));
}

static void draw_edge(const struct drawing *drawing, const struct fold_edge *edge)
{
	const struct fold_box *boxes = drawing->fold.boxes.at;
	FILE *out = drawing->page->out;
	struct point curve[4];

	curve_of(drawing, edge, curve);
	if (edge->finding != NO_ITEM)
		fputs("<path class='link bad'", out);
	else
		fprintf(out, "<path class='link' stroke-width='%.1f'",
			fmin(0.7 + 0.3 * log2((double)edge->links), 3));
	fprintf(out, " d='M%g %gC%g %g %g %g %g %g'>", curve[0].x, curve[0].y, curve[1].x,
		curve[1].y, curve[2].x, curve[2].y, curve[3].x, curve[3].y);
	html_element(drawing->page, "title", "%s between %s and %s",
		     html_count(edge->links, "link").s, box_name(drawing, &boxes[edge->left]).s,
		     box_name(drawing, &boxes[edge->right]).s);
	fputs("</path>\n", out);
	if (edge->is_bad_to_left)
		draw_arrow(out, curve[0], curve[1]);
	if (edge->is_bad_to_right)
		draw_arrow(out, curve[3], curve[2]);
}

static struct point point_on(const struct point curve[4], double t)
{
	double u = 1 - t;
	double weights[4] = { u * u * u, 3 * u * u * t, 3 * u * t * t, t * t * t };
	struct point point = { 0 };

	for (size_t i = 0; i < RP_COUNT(weights); i++) {
		point.x += weights[i] * curve[i].x;
		point.y += weights[i] * curve[i].y;
	}
	return point;
}

static bool has_room_for_badge(const struct drawing *drawing, struct point at)
{
	for (size_t i = 0; i < drawing->badge_count; i++)
		if (hypot(at.x - drawing->badges[i].x, at.y - drawing->badges[i].y) <
		    2 * BADGE_RADIUS + 2)
			return false;
	return drawing->badge_count < BADGES_MAX;
}

/* A link that finds no free place stays without a number. The table below has it. */
static void number_edge(struct drawing *drawing, const struct fold_edge *edge)
{
	static const double places[] = { 0.5, 0.25, 0.75, 0.32, 0.68, 0.4, 0.6 };
	struct point curve[4];
	size_t first = 0;

	curve_of(drawing, edge, curve);
	/* Steep links all cross in the middle, where a number could belong to any of them. */
	if (fabs(curve[3].y - curve[0].y) > 4 * ROW_HEIGHT)
		first = 1;
	for (size_t i = first; i < RP_COUNT(places); i++) {
		struct point at = point_on(curve, places[i]);

		if (has_room_for_badge(drawing, at)) {
			drawing->badges[drawing->badge_count++] = at;
			draw_badge(drawing->page->out, at, edge->finding, edge->has_more_findings);
			return;
		}
	}
}

void draw_edges(const struct drawing *drawing)
{
	RP_EACH(edge, drawing->fold.edges)
		if (edge->finding == NO_ITEM)
			draw_edge(drawing, edge);
	RP_EACH(edge, drawing->fold.edges)
		if (edge->finding != NO_ITEM)
			draw_edge(drawing, edge);
}

void number_edges(struct drawing *drawing)
{
	RP_EACH(edge, drawing->fold.edges)
		if (edge->finding != NO_ITEM)
			number_edge(drawing, edge);
}
