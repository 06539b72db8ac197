#include "script.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"

#define PLACING_TRIES 1000

void insist(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "watched: %s\n", what);
	exit(1);
}

uint64_t number_at(const json_t *object, const char *key)
{
	return (uint64_t)json_number_value(json_object_get(object, key));
}

static void join_host(struct world *world, uint32_t host)
{
	struct rp_task_report report = { 0 };

	tasks_report(&world->tasks, host, &report);
	rp_watch_join(world->watch, host, &report);
}

void join_hosts(struct world *world, uint32_t count)
{
	for (uint32_t host = 0; host < count; host++)
		join_host(world, host);
}

void list_peers(struct world *world, uint32_t peers)
{
	struct rp_listed_peer *listed = calloc(peers, sizeof(*listed));

	insist(listed, "there is no memory");
	for (uint32_t i = 0; i < peers; i++)
		listed[i].address = clos_address(&world->clos, NICS_PER_HOST + i, 0);
	rp_watch_list_peers(world->watch, listed, peers);
	free(listed);
}

static bool is_word(const json_t *action, const char *key, const char *word)
{
	const char *value = json_string_value(json_object_get(action, key));

	return value && !strcmp(value, word);
}

static bool is_placed_as_asked(const struct world *world, const json_t *action,
			       const struct fault *fault)
{
	bool is_at_nic = fault->from < world->clos.nics || fault->to < world->clos.nics;

	if (is_word(action, "on", "nic"))
		return is_at_nic;
	if (is_word(action, "on", "link"))
		return !is_at_nic;
	return true;
}

static void place_new_fault(struct world *world, const json_t *action, struct fault *fault)
{
	*fault = (struct fault){ .kind = FAULT_CABLE,
				 .both_ways = json_is_true(json_object_get(action, "both_ways")) };
	if (is_word(action, "kind", "mtu"))
		fault->kind = FAULT_MTU;
	if (is_word(action, "kind", "switch"))
		fault->kind = FAULT_SWITCH;
	if (is_word(action, "kind", "busy-host"))
		fault->kind = FAULT_BUSY_HOST;
	fault->hits_errors = rp_random_chance(&world->random, 0.5);
	for (int i = 0; i < PLACING_TRIES; i++) {
		clos_place_fault(&world->clos, &world->random, fault);
		if (is_placed_as_asked(world, action, fault))
			break;
	}
	if (is_word(action, "on", "peer")) {
		struct path path;

		fault->to = NICS_PER_HOST + (uint32_t)number_at(action, "peer");
		clos_route(&world->clos, fault->to, 0, 0, &path);
		fault->from = path.nodes[1];
	}
}

static void add_fault(struct world *world, const json_t *action)
{
	insist(world->clos.fault_count < FAULTS_MAX, "the script has too many faults at once");
	if (!is_word(action, "on", "the-same"))
		place_new_fault(world, action, &world->last_fault);
	world->last_fault.loss = json_number_value(json_object_get(action, "loss"));
	world->clos.faults[world->clos.fault_count++] = world->last_fault;
}

static void carry_out(struct world *world, const json_t *action)
{
	uint32_t host = (uint32_t)number_at(action, "host");

	if (is_word(action, "do", "break"))
		add_fault(world, action);
	else if (is_word(action, "do", "repair"))
		world->clos.fault_count = 0;
	else if (is_word(action, "do", "background"))
		world->clos.background = json_number_value(json_object_get(action, "loss"));
	else if (is_word(action, "do", "reroute"))
		world->clos.seed++;
	else if (is_word(action, "do", "kill"))
		rp_watch_lose_task(world->watch, host, RP_TASK_DIED);
	else if (is_word(action, "do", "join"))
		join_host(world, host);
	else if (is_word(action, "do", "list"))
		list_peers(world, (uint32_t)number_at(action, "peers"));
	else if (is_word(action, "do", "pause"))
		world->now_ns += number_at(action, "seconds") * RP_SECOND;
	else
		insist(false, "the script has an unknown action");
}

void follow_script(struct world *world, const json_t *actions)
{
	for (; world->next_action < json_array_size(actions); world->next_action++) {
		const json_t *action = json_array_get(actions, world->next_action);
		double seconds = rp_ratio(world->now_ns - world->start_ns, RP_SECOND);

		if (json_number_value(json_object_get(action, "at")) > seconds)
			return;
		carry_out(world, action);
	}
}
