/* The topology on the page of fabric: the NICs at the left, and then a column for each tier. */
#include "render/fabric_html_topology.h"

#include <math.h>
#include <string.h>

/* In pixels. */
#define WIDTH	       1020.0
#define HEADING_HEIGHT 30.0
#define LEAST_GAP      84.0
#define NARROWEST_BOX  128.0
#define WIDEST_BOX     216.0
#define BOX_HEIGHT     32.0
#define LABEL_COLUMN   6.7

/* Gives the next rows to the boxes of NICs on @leaf, and returns how many are then taken. */
static double place_nics(struct fold *fold, size_t leaf, double rows)
{
	RP_EACH(box, fold->boxes) {
		if (box->column == 0 && box->leaf == leaf) {
			box->y = rows + 0.5;
			rows++;
		}
	}
	return rows;
}

/* Puts each leaf beside its NICs. Returns the number of rows. */
static double place_leaves(struct fold *fold)
{
	double rows = 0;

	for (size_t i = 0; i < fold->boxes.count; i++) {
		struct fold_box *box = &fold->boxes.at[i];
		double first = rows;

		rows = place_nics(fold, i, rows);
		if (box->column == 1) {
			rows = fmax(rows, first + 1);
			box->y = (first + rows) / 2;
		}
	}
	return place_nics(fold, NO_ITEM, rows);
}

static void lay_out(struct drawing *drawing)
{
	struct fold *fold = &drawing->fold;
	double rows[FOLD_COLUMNS_MAX] = { 0 };
	double gaps = fmax(fold->columns - 1.0, 1);
	double room = WIDTH - 2 * MARGIN;
	double most_rows = 1;

	rows[0] = rows[1] = place_leaves(fold);
	RP_EACH(box, fold->boxes) {
		if (box->column > 1) {
			box->y = rows[box->column] + 0.5;
			rows[box->column]++;
		}
		most_rows = fmax(most_rows, rows[box->column]);
	}
	RP_EACH(box, fold->boxes)
		box->y =
			HEADING_HEIGHT + round(box->y / rows[box->column] * most_rows * ROW_HEIGHT);
	drawing->height = HEADING_HEIGHT + most_rows * ROW_HEIGHT;
	drawing->box_width = floor((room - gaps * LEAST_GAP) / (gaps + 1));
	drawing->box_width = fmin(fmax(drawing->box_width, NARROWEST_BOX), WIDEST_BOX);
	drawing->gap = fmax(floor((room - (gaps + 1) * drawing->box_width) / gaps), LEAST_GAP);
}

void draw_badge(FILE *out, struct point at, size_t finding, bool has_more)
{
	fprintf(out,
		"<a class='mark' href='#finding-%zu'><circle cx='%.0f' cy='%.0f' r='%g'/>"
		"<text x='%.0f' y='%.0f'>%zu%s</text></a>\n",
		finding + 1, at.x, at.y, BADGE_RADIUS, at.x, at.y + 4, finding + 1,
		has_more ? "+" : "");
}

static struct rp_phrase first_label(const struct drawing *drawing, const struct fold_box *box,
				    size_t columns)
{
	size_t shared_bytes = box->column ? drawing->router_start_bytes : drawing->nic_start_bytes;

	return html_shorten(text_at(box->sample[0], "label"), shared_bytes, columns);
}

static size_t columns_of_box(const struct drawing *drawing)
{
	return (size_t)((drawing->box_width - 2 * BADGE_RADIUS) / LABEL_COLUMN);
}

struct rp_phrase box_name(const struct drawing *drawing, const struct fold_box *box)
{
	if (!box->members)
		return rp_phrase("unknown");
	if (box->members == 1)
		return first_label(drawing, box, columns_of_box(drawing));
	if (box->column == 0)
		return html_count(box->members, "NIC");
	return rp_phrase("%s %s", html_number(box->members).s,
			 box->column == 1 ? "leaves" : "switches");
}

static struct rp_phrase box_detail(const struct drawing *drawing, const struct fold_box *box)
{
	const json_t *first = box->sample[0];
	const char *address = text_at(first, "address");

	if (!box->members)
		return rp_phrase("no trace shows it");
	if (box->members > 1 && box->blamed)
		return rp_phrase("%s with a finding", html_number(box->blamed).s);
	if (box->members > 1)
		return rp_phrase("%s, \u2026",
				 first_label(drawing, box, columns_of_box(drawing) - 3).s);
	if (count_at(first, "nics"))
		return html_count(count_at(first, "nics"), "NIC");
	if (strstr(text_at(first, "label"), address))
		return rp_phrase("%s", "");
	return rp_phrase("%s", address);
}

static void print_members(struct page *page, const struct fold_box *box)
{
	fputs("<title>", page->out);
	if (!box->members)
		html_text(page, "The ends of links that no trace shows");
	for (size_t i = 0; i < rp_min(box->members, FOLD_SAMPLE); i++)
		html_text(page, "%s%s", i ? ", " : "", text_at(box->sample[i], "label"));
	if (box->members > FOLD_SAMPLE)
		html_text(page, " and %s more", html_number(box->members - FOLD_SAMPLE).s);
	fputs("</title>", page->out);
}

static void draw_line_of_text(const struct drawing *drawing, const char *class, double x, double y,
			      const char *text)
{
	html_element(drawing->page, rp_phrase("text class='%s' x='%g' y='%g'", class, x, y).s, "%s",
		     html_shorten(text, 0, columns_of_box(drawing)).s);
}

static void draw_rectangle(const struct drawing *drawing, double left, double middle)
{
	fprintf(drawing->page->out, "<rect x='%g' y='%g' width='%g' height='%g' rx='4'/>", left,
		middle - BOX_HEIGHT / 2, drawing->box_width, BOX_HEIGHT);
}

static const char *box_class(const struct fold_box *box)
{
	if (box->finding != NO_ITEM)
		return "box bad";
	if (!box->members)
		return "box unknown";
	return box->column ? "box" : "box nic";
}

static void draw_box(const struct drawing *drawing, const struct fold_box *box)
{
	struct rp_phrase detail = box_detail(drawing, box);
	double left = left_of(drawing, box->column);
	double x = left + drawing->box_width / 2;
	FILE *out = drawing->page->out;

	fprintf(out, "<g class='%s'>", box_class(box));
	print_members(drawing->page, box);
	if (box->members > 1)
		draw_rectangle(drawing, left + 3, box->y + 3);
	draw_rectangle(drawing, left, box->y);
	if (detail.s[0]) {
		draw_line_of_text(drawing, "name", x, box->y - 2, box_name(drawing, box).s);
		draw_line_of_text(drawing, "detail", x, box->y + 11, detail.s);
	} else {
		draw_line_of_text(drawing, "name", x, box->y + 4, box_name(drawing, box).s);
	}
	if (box->finding != NO_ITEM)
		draw_badge(out, (struct point){ left - 2, box->y - 8 }, box->finding, false);
	fputs("</g>\n", out);
}

static void draw_heading(const struct drawing *drawing, unsigned int column)
{
	struct rp_phrase heading = rp_phrase("Tier %u", column);
	size_t members = 0;

	if (column < 2)
		heading = rp_phrase("%s", column ? "Leaves" : "NICs");
	RP_EACH(box, drawing->fold.boxes)
		if (box->column == column)
			members += box->members;
	if (members)
		heading = rp_phrase("%s (%s)", heading.s, html_number(members).s);
	draw_line_of_text(drawing, "heading", left_of(drawing, column) + drawing->box_width / 2, 16,
			  heading.s);
}

static void draw(struct drawing *drawing)
{
	struct fold *fold = &drawing->fold;
	double width;

	lay_out(drawing);
	width = left_of(drawing, fold->columns) - drawing->gap + MARGIN;
	fprintf(drawing->page->out,
		"<figure><svg class='topology' width='%g' viewBox='0 0 %g %g'>\n", width, width,
		drawing->height);
	for (unsigned int column = 0; column < fold->columns; column++)
		draw_heading(drawing, column);
	draw_edges(drawing);
	RP_EACH(box, fold->boxes)
		draw_box(drawing, box);
	number_edges(drawing);
	fputs("</svg></figure>\n", drawing->page->out);
}

/* Without this, a drawing that has nothing red in it would pass for a healthy fabric. */
static void print_unplaced(struct page *page)
{
	bool is_open = false;
	const json_t *finding;
	size_t i;

	json_array_foreach(page->findings, i, finding) {
		if (!json_object_get(finding, "flows") || json_object_get(finding, "link") ||
		    json_object_get(finding, "switch") || json_object_get(finding, "nic"))
			continue;
		if (!is_open)
			fputs("<p id='unplaced'>These findings have no single place in the "
			      "drawing:",
			      page->out);
		is_open = true;
		html_text(page, " ");
		html_badge(page, i);
	}
	if (is_open)
		fputs("</p>\n", page->out);
}

void html_topology(struct page *page)
{
	struct drawing drawing = {
		.page = page,
		.nic_start_bytes = html_shared_start(page->nics),
		.router_start_bytes = html_shared_start(page->routers),
	};

	html_open_section(page, "topology", "Topology");
	if (!json_array_size(page->routers)) {
		html_element(page, "p",
			     "The traces show no router, so there is no topology to draw.");
	} else if (fold_build(&drawing.fold, page)) {
		html_element(page, "p class='hint'",
			     "This is what the traces show, so a switch with several addresses may "
			     "appear more than once. A stack of boxes stands for several NICs or "
			     "switches, and a line for all links between two boxes. Faults are red "
			     "and have the number of their finding. An arrow points the way that "
			     "the affected frames travel.");
		draw(&drawing);
		print_unplaced(page);
	} else {
		page->lacks_memory = true;
	}
	html_bad_links(page);
	fputs("</section>\n", page->out);
	fold_free(&drawing.fold);
}
