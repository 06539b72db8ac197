#include "cmd/metrics_bodies.h"

#include <stdlib.h>

static void free_figures(struct rp_figures *figures)
{
	if (figures)
		rp_figures_free(figures);
	free(figures);
}

static void free_text(struct metrics_body *body)
{
	free(body->exposition.text);
	body->exposition = (struct exposition){ 0 };
}

bool metrics_bodies_publish(struct metrics_bodies *bodies, const struct rp_figures *figures)
{
	struct rp_figures *copy = malloc(sizeof(*copy));

	if (!copy || !rp_figures_copy(copy, figures)) {
		free(copy);
		return false;
	}
	free_figures(atomic_exchange(&bodies->unrendered, copy));
	return true;
}

static void render_if_published(struct metrics_bodies *bodies)
{
	unsigned int unread = bodies->newest;
	struct rp_figures *figures;
	struct metrics_body *body;

	if (bodies->bodies[unread].readers)
		unread = 1 - unread;
	body = &bodies->bodies[unread];
	if (body->readers)
		return;
	figures = atomic_exchange(&bodies->unrendered, NULL);
	if (!figures)
		return;
	body->exposition.bytes = 0;
	metrics_render(&body->exposition, figures);
	free_figures(figures);
	if (body->exposition.lacks_memory)
		free_text(body);
	bodies->newest = unread;
}

struct metrics_body *metrics_bodies_hold(struct metrics_bodies *bodies)
{
	struct metrics_body *body;

	render_if_published(bodies);
	body = &bodies->bodies[bodies->newest];
	if (!body->exposition.text)
		return NULL;
	body->readers++;
	return body;
}

void metrics_bodies_release(struct metrics_bodies *bodies, struct metrics_body *body)
{
	body->readers--;
	if (!body->readers && body != &bodies->bodies[bodies->newest])
		free_text(body);
}

void metrics_bodies_free(struct metrics_bodies *bodies)
{
	struct metrics_body *body;

	free_figures(atomic_exchange(&bodies->unrendered, NULL));
	RP_FOR_EACH(body, bodies->bodies)
		free_text(body);
}
