/* What happens to a simulated cluster while monitor watches it. */
#pragma once

#include <jansson.h>

#include "monitor/monitor.h"
#include "tasks.h"

struct world {
	struct clos clos;
	struct tasks tasks;
	struct rp_cluster cluster;
	struct rp_watch *watch;
	uint64_t random;
	uint64_t start_ns, now_ns;
	struct fault last_fault; /* it stays after its repair */
	size_t next_action;
};

void insist(bool condition, const char *what);
uint64_t number_at(const json_t *object, const char *key);

/* Lets the first @count hosts join, and lists @peers NICs of the others. */
void join_hosts(struct world *world, uint32_t count);
void list_peers(struct world *world, uint32_t peers);

/* Carries out the actions whose time has come. They are sorted by their "at", in seconds. */
void follow_script(struct world *world, const json_t *actions);
