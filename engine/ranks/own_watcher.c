#include "ranks/own_watcher.h"

#include <stdlib.h>

#include "base/background.h"
#include "base/time.h"

#define RESTART_GAP_NS RP_SECOND
#define ENDING_NS      (5 * RP_SECOND)

struct rp_own_watcher {
	struct rp_background background;
	uint64_t started_ns;

	/* These belong to the background while it runs. */
	struct rp_watcher watcher;
	struct rp_member *member;
};

/* If it fails, the hub sees a task that has died. */
static void work(void *context)
{
	struct rp_own_watcher *own = context;
	struct rp_error unused;

	rp_watcher_work(&own->watcher, own->member, &unused);
	rp_member_leave(own->member);
	own->member = NULL;
}

static bool start_thread(struct rp_own_watcher *own)
{
	own->started_ns = rp_time_ns(CLOCK_MONOTONIC);
	return rp_background_start(&own->background, "rdmapkt-task", work, own);
}

struct rp_own_watcher *rp_own_watcher_start(struct rp_member *member, struct rp_survey survey)
{
	struct rp_own_watcher *own = calloc(1, sizeof(*own));

	if (!own) {
		rp_member_leave(member);
		return NULL;
	}
	own->member = member;
	if (rp_watcher_open(&own->watcher, survey) && start_thread(own))
		return own;
	rp_own_watcher_end(own);
	return NULL;
}

void rp_own_watcher_tend(struct rp_own_watcher *own, struct rp_hub *hub)
{
	struct rp_error unused;

	if (!rp_background_finish(&own->background, 0))
		return;
	if (rp_time_ns(CLOCK_MONOTONIC) < own->started_ns + RESTART_GAP_NS)
		return;
	if (!own->member && rp_hub_connect_own_task(hub, &own->member, &unused))
		return;
	start_thread(own);
}

/* A task that hangs keeps this memory. */
void rp_own_watcher_end(struct rp_own_watcher *own)
{
	if (!own || !rp_background_finish(&own->background, ENDING_NS))
		return;
	rp_member_leave(own->member);
	rp_watcher_close(&own->watcher);
	free(own);
}
