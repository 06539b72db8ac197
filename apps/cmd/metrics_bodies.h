/*
 * Hands monitor's figures to the server's thread without a lock, and keeps their rendered text
 * while it is being sent.
 */
#pragma once

#include <stdatomic.h>

#include "render/metrics.h"

struct metrics_body {
	struct exposition exposition;
	unsigned int readers;
};

/* All zeros is an empty one. */
struct metrics_bodies {
	struct rp_figures *_Atomic unrendered;
	struct metrics_body bodies[2];
	unsigned int newest;
};

/* Any thread may call this. False without memory. */
bool metrics_bodies_publish(struct metrics_bodies *bodies, const struct rp_figures *figures);

/*
 * The latest figures as text, or NULL without memory. While both bodies have readers, it returns
 * the newer one, so slow readers cost freshness and no memory. Only for the server's thread.
 */
struct metrics_body *metrics_bodies_hold(struct metrics_bodies *bodies);
void metrics_bodies_release(struct metrics_bodies *bodies, struct metrics_body *body);

void metrics_bodies_free(struct metrics_bodies *bodies);
