/* The task of monitor at rank 0, in a thread. It joins again whenever it has been dropped. */
#pragma once

#include "ranks/watcher.h"

struct rp_own_watcher;

/* Takes @member, also after a failure. NULL without memory. */
struct rp_own_watcher *rp_own_watcher_start(struct rp_member *member, struct rp_survey survey);

/* Call it between steps, in the hub's thread. It gives the task a new connection if it needs one.
 */
void rp_own_watcher_tend(struct rp_own_watcher *own, struct rp_hub *hub);

/* Close the hub first. @own may be NULL. */
void rp_own_watcher_end(struct rp_own_watcher *own);
