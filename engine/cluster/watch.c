/* The order of the steps. A turn sends one round, judges the window, and may trace a few flows. */
#include <stdlib.h>

#include "cluster/watch_state.h"

#define TURN_MIN_NS	    RP_SECOND
#define SLACK_NS	    (2 * RP_SECOND)
#define TURNS_PER_COUNTERS  8
#define OVERRUN_ROUNDS_KEPT 16

struct rp_watch *rp_watch_open(struct rp_cluster *cluster)
{
	struct rp_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return NULL;
	cluster->settings.is_endless = true;
	watch->cluster = cluster;
	watch->measured.cluster = cluster;
	watch->ranks = (uint32_t)cluster->hosts.count;
	watch->joining = calloc(watch->ranks, sizeof(*watch->joining));
	watch->check = rp_check_open(cluster);
	if (!watch->joining || !watch->check) {
		rp_watch_close(watch);
		return NULL;
	}
	watch->check->step = (struct rp_check_step){ .stage = RP_STAGE_END, .kind = RP_ORDER_END };
	return watch;
}

void rp_watch_close(struct rp_watch *watch)
{
	if (!watch)
		return;
	for (uint32_t rank = 0; watch->joining && rank < watch->ranks; rank++)
		rp_task_report_free(&watch->joining[rank].report);
	if (watch->check)
		rp_free_check(watch->check);
	rp_free_window(watch);
	rp_list_free(&watch->measured.counters.any);
	rp_list_free(&watch->new_peers.any);
	rp_list_free(&watch->kept_flows.any);
	free(watch->joining);
	free(watch);
}

static void set_step(struct rp_watch *watch, enum rp_stage stage, enum rp_order_kind kind)
{
	watch->check->step.stage = stage;
	watch->check->step.kind = kind;
}

static void end_turn(struct rp_watch *watch)
{
	struct rp_check *check = watch->check;

	check->trials.count = 0;
	rp_slide_window(watch);
	/* The new probes could blur the faults of the last turn, if those have just changed. */
	if (!watch->cluster->lacked_memory)
		rp_follow_faults(watch);
	if (!watch->cluster->lacked_memory) {
		rp_follow_listed_flows(watch);
		rp_count_window(watch);
		rp_judge_flows(check);
	}
	if (!watch->cluster->lacked_memory)
		rp_follow_faults(watch);
	set_step(watch, RP_STAGE_END, RP_ORDER_END);
	check->step.limit_ns = rp_excess(watch->turn_began_ns + TURN_MIN_NS, watch->now_ns);
}

static void begin_probes(struct rp_watch *watch)
{
	struct rp_check *check = watch->check;
	uint64_t rate = watch->cluster->settings.probes_per_second;

	watch->turn++;
	watch->turn_began_ns = watch->now_ns;
	set_step(watch, RP_STAGE_PROBES, RP_ORDER_SEND);
	if (!watch->cluster->lacked_memory)
		rp_plan_turn(watch);
	if (!rp_begin_round(check)) {
		end_turn(watch);
		return;
	}
	check->step.limit_ns = rp_steady_probes(watch) * RP_SECOND / rate + SLACK_NS;
}

static void begin_rail_round(struct rp_watch *watch)
{
	set_step(watch, RP_STAGE_RAILS, RP_ORDER_SEND);
	if (rp_begin_round(watch->check))
		return;
	if (!watch->cluster->lacked_memory)
		rp_renew_flows(watch);
	begin_probes(watch);
}

static void begin_turn(struct rp_watch *watch)
{
	if (rp_enrolment_is_due(watch)) {
		rp_begin_enrolment(watch);
		set_step(watch, RP_STAGE_OPEN, RP_ORDER_OPEN);
		watch->check->step.limit_ns = RP_OPENING_NS;
		return;
	}
	if (!rp_rotation_is_due(watch)) {
		begin_probes(watch);
		return;
	}
	rp_begin_rotation(watch);
	begin_rail_round(watch);
}

/* What the verdict says about a busy host is to be about the recent turns. */
static void forget_last_turn(struct rp_watch *watch)
{
	watch->measured.has_new_nics = false;
	watch->measured.counters.count = 0;
	RP_EACH(host, watch->cluster->hosts)
		host->longest_stall_ns = 0;
	RP_EACH(nic, watch->cluster->nics) {
		if (nic->rounds < OVERRUN_ROUNDS_KEPT)
			continue;
		nic->rounds /= 2;
		nic->overrun_rounds /= 2;
	}
}

static void continue_after_judging(struct rp_watch *watch)
{
	forget_last_turn(watch);
	if (rp_plan_path_upkeep(watch))
		set_step(watch, RP_STAGE_PATHS, RP_ORDER_TRACE);
	else
		begin_turn(watch);
}

static void begin_collecting(struct rp_watch *watch)
{
	watch->check->step.kind = RP_ORDER_COLLECT;
	watch->check->step.limit_ns = RP_LINGER_NS;
	if (watch->cluster->settings.from_one_host)
		watch->check->step.limit_ns = 0;
}

static void take_next_step(struct rp_watch *watch)
{
	struct rp_check *check = watch->check;

	switch (check->step.kind) {
	case RP_ORDER_OPEN:
		rp_finish_enrolment(watch);
		begin_rail_round(watch);
		break;
	case RP_ORDER_SEND:
		begin_collecting(watch);
		break;
	case RP_ORDER_COLLECT:
		rp_end_round(check);
		if (check->step.stage == RP_STAGE_RAILS)
			begin_rail_round(watch);
		else
			end_turn(watch);
		break;
	case RP_ORDER_TRACE:
		rp_forget_moved_paths(watch);
		begin_turn(watch);
		break;
	default:
		continue_after_judging(watch);
	}
}

struct rp_check_step rp_watch_next(struct rp_watch *watch, uint64_t now_ns)
{
	watch->now_ns = now_ns;
	if (!watch->cluster->lacked_memory)
		take_next_step(watch);
	if (watch->cluster->lacked_memory)
		return (struct rp_check_step){ .stage = RP_STAGE_END, .kind = RP_ORDER_END };
	return watch->check->step;
}

/* A host with probes for suspects sends faster, so that the round takes no longer. */
static uint64_t rate_of(const struct rp_watch *watch, uint32_t host)
{
	const struct rp_check *check = watch->check;
	uint64_t rate = watch->cluster->settings.probes_per_second;
	uint64_t steady = rp_steady_probes(watch), most = steady;

	/* No probes leave meanwhile, so traces must not take longer at a low rate. */
	if (check->step.stage == RP_STAGE_PATHS)
		rate = rp_max(rate, RP_WATCH_PROBES_PER_SECOND);
	if (check->step.stage != RP_STAGE_PROBES)
		return rate * RP_RAISED_RATE_HALVES / 2;
	for (uint32_t nic = check->first_nic[host]; nic < check->first_nic[host + 1]; nic++)
		most = rp_max(most, check->nics[nic].budget);
	return rate * most / steady;
}

/* The event of a new fault is to have fresh ones. */
static bool wants_counters(const struct rp_watch *watch)
{
	if (watch->measured.has_new_nics || watch->turn == watch->new_fault_turn + 2)
		return true;
	return watch->turn % TURNS_PER_COUNTERS == 0;
}

void rp_watch_order(struct rp_watch *watch, uint32_t host, struct rp_order *order)
{
	rp_check_order(watch->check, host, order);
	order->probes_per_second = (uint32_t)rp_min(rate_of(watch, host), RP_PROBES_PER_SECOND_MAX);
	if (order->kind == RP_ORDER_COLLECT && watch->check->step.stage == RP_STAGE_PROBES)
		order->wants_counters = wants_counters(watch);
}

bool rp_watch_take(struct rp_watch *watch, uint32_t host, const struct rp_reply *reply)
{
	if (!rp_check_take(watch->check, host, reply))
		return false;
	RP_EACH(counter, reply->counters) {
		uint32_t nic = rp_nic_of_host(watch->check, host, counter->nic);
		struct rp_nic_counter *kept;

		if (nic == RP_NO_INDEX || counter->kind >= RP_COUNTED_KINDS)
			continue;
		kept = rp_check_add(watch->check, &watch->measured.counters);
		if (kept)
			*kept = (struct rp_nic_counter){ nic, counter->kind, counter->value };
	}
	return true;
}

const struct rp_turn *rp_watch_turn(const struct rp_watch *watch)
{
	return &watch->measured;
}

unsigned int rp_watch_route(const struct rp_watch *watch, uint32_t flow,
			    uint32_t links[RP_ROUTE_LINKS_MAX])
{
	const struct rp_route_links *route = &watch->check->routes[flow];

	memcpy(links, route->at, sizeof(route->at));
	return route->count;
}
