#include "render/fabric_html_grid.h"

#include <math.h>

#include "render/trace_routes.h"

#define LABEL_COLUMNS_MAX 28
#define TIP_COLUMNS_MAX	  80

/* In pixels. */
#define SMALL_GRID   384.0
#define LARGE_GRID   768.0
#define LARGEST_CELL 56.0
#define LABEL_COLUMN 6.1

static void read_row(const struct page *page, struct row *row, const json_t *item,
		     size_t shared_bytes)
{
	const json_t *index;
	size_t i;

	row->is = item;
	row->label = html_shorten(text_at(item, "label"), shared_bytes, LABEL_COLUMNS_MAX);
	row->tip = html_shorten(text_at(item, "label"), shared_bytes, TIP_COLUMNS_MAX);
	json_array_foreach(json_object_get(item, "nics"), i, index) {
		const json_t *nic = json_array_get(page->nics, index_into(page->nics, index));

		if (finding_of(page, nic) != NO_ITEM)
			row->has_finding = true;
	}
}

void matrix_read(const struct page *page, struct matrix *matrix, const json_t *source)
{
	const json_t *rows = json_object_get(source, "rows");
	size_t shared_bytes = html_shared_start(rows);
	const json_t *cell;
	size_t i;

	matrix->count = rp_min(json_array_size(rows), ROWS_MAX);
	matrix->is_by_nic = strcmp(text_at(source, "grouping"), "nic") == 0;
	matrix->has_one_host =
		flag_at(json_object_get(page->document, "settings"), "from_one_host");
	for (i = 0; i < matrix->count; i++)
		read_row(page, &matrix->rows[i], json_array_get(rows, i), shared_bytes);
	json_array_foreach(json_object_get(source, "cells"), i, cell) {
		uint64_t from = count_at(cell, "from");
		uint64_t to = count_at(cell, "to");

		if (from >= matrix->count || to >= matrix->count)
			continue;
		matrix->rows[from].sends = true;
		matrix->rows[from].to[to] = (struct measurement){
			.sent = count_at(cell, "sent"),
			.lost = count_at(cell, "lost"),
			.least_rtt_ns = count_at(cell, "rtt_ns"),
			.most_rtt_ns = count_at(cell, "rtt_ns"),
		};
	}
}

static void label_if_there_is_room(struct matrix *matrix, size_t row)
{
	size_t reach = (size_t)ceil(LABEL_HEIGHT / matrix->cell) - 1;

	for (size_t i = rp_excess(row, reach); i <= row + reach && i < matrix->count; i++)
		if (matrix->rows[i].shows_label)
			return;
	matrix->rows[row].shows_label = true;
}

/* From one host, the other NICs send nothing, and their rows would all be empty. */
static void place_rows(struct matrix *matrix)
{
	matrix->row_height = matrix->cell;
	if (matrix->has_one_host)
		matrix->row_height = fmax(matrix->cell, 2 * LABEL_HEIGHT);
	for (struct row *row = matrix->rows; row < matrix->rows + matrix->count; row++) {
		row->is_hidden = matrix->has_one_host && !row->sends;
		row->y = matrix->height;
		if (!row->is_hidden)
			matrix->height += matrix->row_height;
	}
}

void matrix_lay_out(struct matrix *matrix)
{
	double grid = matrix->count <= SIDE_BY_SIDE_ROWS ? SMALL_GRID : LARGE_GRID;
	size_t columns = 0;

	matrix->cell = fmin(floor(grid / (double)matrix->count), LARGEST_CELL);
	matrix->width = (double)matrix->count * matrix->cell;
	place_rows(matrix);
	for (size_t i = 0; i < matrix->count; i++) {
		columns = rp_max(columns, text_columns(matrix->rows[i].label.s));
		if (matrix->rows[i].has_finding)
			label_if_there_is_room(matrix, i);
	}
	for (size_t i = 0; i < matrix->count; i++)
		label_if_there_is_room(matrix, i);
	matrix->margin = ceil((double)columns * LABEL_COLUMN + 2 * LABEL_GAP);
}
