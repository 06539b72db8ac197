/* The matrices of loss and latency on the page of fabric. */
#include <stdlib.h>
#include <string.h>

#include "render/fabric_html_grid.h"

#define SINGLE_CELL_ROWS 64 /* with more, like cells in a row are joined to keep the page small */
#define LISTED_NICS	 4

/* In pixels. */
#define FIGURE_CELL 44.0 /* the least that has room for a figure */
#define BASELINE    3.5	 /* below the middle of a text */

static void draw_label(struct page *page, const struct row *row, const char *place)
{
	fprintf(page->out, "<text %s%s>", place, row->has_finding ? " class='blamed'" : "");
	html_text(page, "%s", row->label.s);
	fputs("<title>", page->out);
	html_nic_list(page, json_object_get(row->is, "nics"), LISTED_NICS);
	fputs("</title></text>\n", page->out);
}

static void draw_labels(struct page *page, const struct matrix *matrix)
{
	for (size_t i = 0; i < matrix->count; i++) {
		const struct row *row = &matrix->rows[i];
		double x = ((double)i + 0.5) * matrix->cell + BASELINE;
		double y = row->y + matrix->row_height / 2 + BASELINE;

		if (row->shows_label)
			draw_label(
				page, row,
				rp_phrase("x='%g' y='%g' transform='rotate(-90)'", LABEL_GAP, x).s);
		if (row->is_hidden)
			continue;
		if (row->shows_label || matrix->row_height >= LABEL_HEIGHT)
			draw_label(page, row,
				   rp_phrase("x='%g' y='%g' text-anchor='end'", -LABEL_GAP, y).s);
	}
}

/* Adds the cells from @first on that look alike to @sum, and returns the last of them. */
static size_t join_cells(const struct scale *scale, const struct row *row, size_t first,
			 struct measurement *sum)
{
	unsigned int shade = scale->shade(scale, &row->to[first]);
	size_t last = first;

	for (; last + 1 < ROWS_MAX; last++) {
		const struct measurement *next = &row->to[last + 1];

		if (!next->sent || scale->shade(scale, next) != shade)
			break;
		sum->sent += next->sent;
		sum->lost += next->lost;
		sum->least_rtt_ns = rp_min(sum->least_rtt_ns, next->least_rtt_ns);
		sum->most_rtt_ns = rp_max(sum->most_rtt_ns, next->most_rtt_ns);
	}
	return last;
}

static void draw_row(struct page *page, const struct matrix *matrix, const struct scale *scale,
		     size_t from)
{
	const struct row *row = &matrix->rows[from];
	double y = row->y;

	for (size_t to = 0; to < matrix->count; to++) {
		struct measurement measured = row->to[to];
		unsigned int shade = scale->shade(scale, &measured);
		double x = (double)to * matrix->cell;
		size_t first = to;

		if (!measured.sent)
			continue;
		if (matrix->count > SINGLE_CELL_ROWS)
			to = join_cells(scale, row, first, &measured);
		fprintf(page->out, "<path class='s%u' d='M%g %gv%gh%gV%gz'><title>", shade, x, y,
			matrix->row_height, (double)(to - first + 1) * matrix->cell, y);
		html_text(page, "%s \u2192 %s", row->tip.s, matrix->rows[first].tip.s);
		if (to > first)
			html_text(page, " and the next %zu", to - first);
		html_text(page, ": %s", scale->words(&measured).s);
		fputs("</title></path>\n", page->out);
		if (matrix->cell < FIGURE_CELL)
			continue;
		html_element(page,
			     rp_phrase("text class='figure on%u' x='%g' y='%g'", shade,
				       x + matrix->cell / 2, y + matrix->cell / 2 + BASELINE)
				     .s,
			     "%s", scale->figure(&measured).s);
	}
}

static const json_t *leaf_of(const struct page *page, const struct row *row)
{
	const json_t *first = json_array_get(json_object_get(row->is, "nics"), 0);

	return item_at(page->routers, json_array_get(page->nics, index_into(page->nics, first)),
		       "router");
}

/* The class of the line before a row, which shows where a rail or a leaf begins. */
static const char *line_before(const struct page *page, const struct matrix *matrix, size_t index)
{
	const struct row *row = &matrix->rows[index];
	const struct row *previous = row - 1;

	if (count_at(row->is, "rail") != count_at(previous->is, "rail"))
		return "rail";
	if (matrix->is_by_nic && leaf_of(page, row) != leaf_of(page, previous))
		return "leaf";
	return "grid";
}

static void draw_lines(struct page *page, const struct matrix *matrix, const char *class)
{
	fprintf(page->out, "<path class='%s' d='M0 0", class);
	for (size_t i = 1; i < matrix->count; i++) {
		double at = (double)i * matrix->cell;

		if (strcmp(line_before(page, matrix, i), class) != 0)
			continue;
		fprintf(page->out, "M%g 0v%g", at, matrix->height);
		if (!matrix->rows[i].is_hidden)
			fprintf(page->out, "M0 %gh%g", matrix->rows[i].y, matrix->width);
	}
	fputs("'/>\n", page->out);
}

static void print_legend(struct page *page, const struct scale *scale)
{
	fputs("<figcaption>", page->out);
	html_element(page, "b", "%s", scale->title);
	fputs("<p class='legend'>", page->out);
	for (unsigned int shade = 0; shade < scale->shades; shade++) {
		fprintf(page->out, "<span><i class='s%u'></i>", shade);
		html_text(page, "%s", scale->legend[shade].s);
		fputs("</span> ", page->out);
	}
	fputs("<span><i class='untested'></i>not tested</span></p></figcaption>\n", page->out);
}

static void draw_matrix(struct page *page, const struct matrix *matrix, const struct scale *scale)
{
	double width = matrix->margin + matrix->width + 1;
	double height = matrix->margin + matrix->height + 1;

	fprintf(page->out, "<figure id='%s'>", scale->id);
	print_legend(page, scale);
	fprintf(page->out, "<svg class='matrix' width='%g' viewBox='%g %g %g %g'>\n", width,
		-matrix->margin, -matrix->margin, width, height);
	fprintf(page->out,
		"<pattern id='%s-hatch' width='6' height='6' patternUnits='userSpaceOnUse'>"
		"<path class='hatch' d='M0 6L6 0'/></pattern>"
		"<rect width='%g' height='%g' fill='url(#%s-hatch)'><title>not "
		"tested</title></rect>\n",
		scale->id, matrix->width, matrix->height, scale->id);
	for (size_t from = 0; from < matrix->count; from++)
		draw_row(page, matrix, scale, from);
	draw_lines(page, matrix, "grid");
	draw_lines(page, matrix, "leaf");
	draw_lines(page, matrix, "rail");
	fprintf(page->out, "<rect class='leaf' width='%g' height='%g'/>\n", matrix->width,
		matrix->height);
	draw_labels(page, matrix);
	fputs("</svg></figure>\n", page->out);
}

static const char *grouping_words(const char *grouping)
{
	if (strcmp(grouping, "nic") == 0)
		return "one NIC";
	if (strcmp(grouping, "leaf") == 0)
		return "the NICs of one leaf";
	if (strcmp(grouping, "leaves") == 0)
		return "the NICs of several leaves";
	return "several NICs";
}

static void draw_matrices(struct page *page, struct matrix *matrix, const json_t *source)
{
	struct scale scale;

	matrix_lay_out(matrix);
	html_element(page, "p class='hint'",
		     "Rows send and columns receive. Each stands for %s, and a red label has a NIC "
		     "with a finding. A bad NIC shows as a row or a column, and a bad link colours "
		     "every pair whose paths cross it. A round trip is the median, over the flows "
		     "of a pair, of their shortest ones.",
		     grouping_words(text_at(source, "grouping")));
	fprintf(page->out, "<div class='%s'>",
		matrix->count <= SIDE_BY_SIDE_ROWS ? "pair" : "stack");
	scale_for_loss(&scale);
	draw_matrix(page, matrix, &scale);
	scale_for_latency(&scale, page, json_object_get(source, "cells"));
	if (scale.shades > 1)
		draw_matrix(page, matrix, &scale);
	else
		html_element(page, "p", "No round trip was measured.");
	fputs("</div>", page->out);
}

void html_matrices(struct page *page)
{
	const json_t *source = json_object_get(page->document, "matrix");
	struct matrix *matrix = calloc(1, sizeof(*matrix));

	if (!matrix) {
		page->lacks_memory = true;
		return;
	}
	matrix_read(page, matrix, source);
	html_open_section(page, "matrices", "Loss and latency");
	if (matrix->count && json_array_size(json_object_get(source, "cells")))
		draw_matrices(page, matrix, source);
	else
		html_element(page, "p", "No pair of NICs was probed.");
	fputs("</section>\n", page->out);
	free(matrix);
}
