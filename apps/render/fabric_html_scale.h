/* The colours of a matrix on the page of fabric, and what they mean. */
#pragma once

#include "render/fabric_html.h"

#define SHADES_MAX 6

/* One cell of a matrix, or several in a row. */
struct measurement {
	uint64_t sent, lost;
	uint64_t least_rtt_ns, most_rtt_ns; /* 0 if there is none */
};

/* Shade 0 is for no loss, or for no round trip. The style sheet has a class for each shade. */
struct scale {
	const char *id, *title;
	unsigned int shades;
	struct rp_phrase legend[SHADES_MAX];
	uint64_t starts_ns[SHADES_MAX]; /* of latency */

	unsigned int (*shade)(const struct scale *scale, const struct measurement *measured);
	struct rp_phrase (*figure)(const struct measurement *measured); /* that fits into a cell */
	struct rp_phrase (*words)(const struct measurement *measured);
};

void scale_for_loss(struct scale *scale);
void scale_for_latency(struct scale *scale, struct page *page, const json_t *cells);
