/* The rows and cells of the matrices on the page of fabric, and where they lie. */
#pragma once

#include "render/fabric_html_scale.h"

#define ROWS_MAX	  128
#define SIDE_BY_SIDE_ROWS 24

/* In pixels. */
#define LABEL_HEIGHT 12.0
#define LABEL_GAP    6.0

struct row {
	const json_t *is;
	struct rp_phrase label, tip; /* both shortened */
	bool has_finding, shows_label, sends;
	bool is_hidden; /* it is only a column */
	double y;
	struct measurement to[ROWS_MAX];
};

struct matrix {
	struct row rows[ROWS_MAX];
	size_t count;
	bool is_by_nic, has_one_host;
	double cell, row_height, width, height, margin;
};

/* @matrix starts as all zeros. */
void matrix_read(const struct page *page, struct matrix *matrix, const json_t *source);

/* It needs at least one row. */
void matrix_lay_out(struct matrix *matrix);
