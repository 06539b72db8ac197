/* What the boxes and the links of the drawn topology share. */
#pragma once

#include "render/fabric_html_fold.h"

/* In pixels. */
#define MARGIN	     18.0
#define ROW_HEIGHT   40.0
#define BADGE_RADIUS 10.0

#define BADGES_MAX 64 /* on links */

struct point {
	double x, y;
};

struct drawing {
	struct page *page;
	struct fold fold;
	double box_width, gap, height;
	size_t nic_start_bytes, router_start_bytes; /* that all their labels share */
	struct point badges[BADGES_MAX];
	size_t badge_count;
};

static inline double left_of(const struct drawing *drawing, unsigned int column)
{
	return MARGIN + column * (drawing->box_width + drawing->gap);
}

struct rp_phrase box_name(const struct drawing *drawing, const struct fold_box *box);
void draw_badge(FILE *out, struct point at, size_t finding, bool has_more);

/* The bad ones lie on top. */
void draw_edges(const struct drawing *drawing);

/* Puts the number of its finding on each bad edge. */
void number_edges(struct drawing *drawing);
