/* The order of the steps. */
#include <stdlib.h>

#include "base/random.h"
#include "cluster/state.h"

#define FOLLOW_UPS_MAX 4
#define VERBS_NS       (10 * RP_SECOND)

void *rp_check_array(struct rp_check *check, size_t count, size_t item_bytes)
{
	void *array = calloc(rp_max(count, 1), item_bytes);

	if (!array)
		check->cluster->lacked_memory = true;
	return array;
}

void *rp_check_append(struct rp_check *check, struct rp_list *list, size_t item_bytes)
{
	void *item = rp_list_append(list, item_bytes);

	if (!item)
		check->cluster->lacked_memory = true;
	return item;
}

void rp_free_check(struct rp_check *check)
{
	rp_free_addresses(check);
	rp_list_free(&check->trials.any);
	rp_list_free(&check->outcomes.any);
	rp_list_free(&check->traces.any);
	rp_list_free(&check->suspicions.any);
	free(check->nics);
	free(check->first_nic);
	free(check->first_on_machine);
	free(check->first_item);
	free(check->trial_of_slot);
	free(check->routes);
	free(check);
}

struct rp_check *rp_check_open(struct rp_cluster *cluster)
{
	struct rp_check *check = calloc(1, sizeof(*check));

	if (!check)
		return NULL;
	check->cluster = cluster;
	check->random = cluster->settings.seed;
	check->run = rp_random(&check->random);
	check->first_nic = rp_check_array(check, cluster->hosts.count + 1, sizeof(uint32_t));
	check->first_item = rp_check_array(check, cluster->hosts.count + 1, sizeof(uint32_t));
	if (!cluster->lacked_memory)
		rp_enrol_nics(check);
	if (!cluster->lacked_memory)
		return check;
	rp_free_check(check);
	return NULL;
}

static void set_order(struct rp_check *check, enum rp_order_kind kind, uint64_t limit_ns)
{
	check->step.kind = kind;
	check->step.limit_ns = limit_ns;
}

void rp_judge_flows(struct rp_check *check)
{
	rp_map_links(check);
	if (!check->cluster->lacked_memory)
		rp_find_faults(check);
}

void rp_finish_opening(struct rp_check *check)
{
	rp_link_nics_of_machines(check);
	if (check->cluster->lacked_memory)
		return;
	rp_label_rails(check);
	if (check->cluster->settings.from_one_host)
		rp_plan_listed_rail_probes(check);
	else
		rp_plan_rail_probes(check);
}

void rp_finish_rails(struct rp_check *check)
{
	if (check->cluster->settings.from_one_host) {
		rp_plan_listed_flows(check);
		return;
	}
	rp_settle_rails(check);
	rp_forget_flows(check);
	rp_plan_flows(check);
}

static enum rp_stage after_paths(struct rp_check *check)
{
	rp_judge_flows(check);
	if (check->step.pass == FOLLOW_UPS_MAX || check->cluster->lacked_memory)
		return RP_STAGE_WRITES;
	check->step.pass++;
	rp_plan_follow_up(check);
	rp_check_coverage(check, !check->cluster->settings.from_one_host);
	if (check->trials.count || rp_lacks_traces(check))
		return RP_STAGE_PROBES;
	return RP_STAGE_WRITES;
}

/* Plans the stage that follows the present one. */
static enum rp_stage next_stage(struct rp_check *check)
{
	if (check->cluster->lacked_memory)
		return RP_STAGE_END;
	switch (check->step.stage) {
	case RP_STAGE_OPEN:
		rp_finish_opening(check);
		return RP_STAGE_RAILS;
	case RP_STAGE_RAILS:
		rp_finish_rails(check);
		return RP_STAGE_PROBES;
	case RP_STAGE_PROBES:
		rp_plan_sizes(check);
		return RP_STAGE_SIZES;
	case RP_STAGE_SIZES:
		return RP_STAGE_PATHS;
	case RP_STAGE_PATHS:
		return after_paths(check);
	default:
		return RP_STAGE_END;
	}
}

/* False if the present stage has nothing to do, or nothing more. */
static bool begin_order(struct rp_check *check)
{
	switch (check->step.stage) {
	case RP_STAGE_PATHS:
		check->step.kind = RP_ORDER_TRACE;
		return rp_plan_traces(check, RP_TRACE_ALL, RP_TRACES_PER_NIC_MAX);
	case RP_STAGE_WRITES:
		set_order(check, RP_ORDER_MAKE_QP, VERBS_NS);
		return rp_plan_writes(check);
	case RP_STAGE_END:
		set_order(check, RP_ORDER_END, 0);
		return true;
	default:
		check->step.kind = RP_ORDER_SEND;
		return rp_begin_round(check);
	}
}

/* False if the last order has ended its stage. */
static bool continue_stage(struct rp_check *check)
{
	switch (check->step.kind) {
	case RP_ORDER_SEND:
		set_order(check, RP_ORDER_COLLECT, RP_LINGER_NS);
		return true;
	case RP_ORDER_COLLECT:
		rp_end_round(check);
		return begin_order(check);
	case RP_ORDER_MAKE_QP:
		set_order(check, RP_ORDER_CONNECT, VERBS_NS);
		return true;
	case RP_ORDER_CONNECT:
		set_order(check, RP_ORDER_WRITE, VERBS_NS);
		return true;
	case RP_ORDER_WRITE:
		return begin_order(check);
	default:
		return false;
	}
}

struct rp_check_step rp_check_next(struct rp_check *check)
{
	if (!check->has_begun) {
		check->has_begun = true;
		check->step.items = check->cluster->nics.count;
		set_order(check, RP_ORDER_OPEN, RP_OPENING_NS);
		return check->step;
	}
	for (bool has_order = continue_stage(check); !has_order; has_order = begin_order(check))
		check->step.stage = next_stage(check);
	return check->step;
}

void rp_check_order(struct rp_check *check, uint32_t host, struct rp_order *order)
{
	const struct rp_cluster_settings *settings = &check->cluster->settings;

	*order = (struct rp_order){
		.kind = check->step.kind,
		.run = check->run,
		.round = check->round,
		.traffic_class = settings->traffic_class,
		.probes_per_second = settings->probes_per_second,
		.limit_ns = check->step.limit_ns,
	};
	if (order->kind == RP_ORDER_OPEN)
		rp_order_opening(check, host, order);
	else if (order->kind == RP_ORDER_SEND)
		rp_order_trials(check, host, order);
	else if (order->kind == RP_ORDER_TRACE)
		rp_order_traces(check, host, order);
	else if (check->step.stage == RP_STAGE_WRITES)
		rp_order_writes(check, host, order);
}

bool rp_check_take(struct rp_check *check, uint32_t host, const struct rp_reply *reply)
{
	struct rp_cluster_host *sender = &check->cluster->hosts.at[host];

	if (reply->kind != check->step.kind)
		return false;
	sender->longest_stall_ns = rp_max(sender->longest_stall_ns, reply->longest_stall_ns);
	switch (reply->kind) {
	case RP_ORDER_OPEN:
		return rp_take_opening(check, host, reply);
	case RP_ORDER_SEND:
		return rp_take_trials(check, host, reply);
	case RP_ORDER_COLLECT:
		return rp_take_tallies(check, host, reply);
	case RP_ORDER_TRACE:
		return rp_take_traces(check, host, reply);
	case RP_ORDER_END:
		return false;
	default:
		return rp_take_writes(check, host, reply);
	}
}

static int by_value(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

/* Each item has a NIC in its upper half and a time in its lower one. */
static void set_round_trips(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;
	uint64_t *items = rp_check_array(check, cluster->flows.count, sizeof(*items));
	size_t count = 0;

	if (!items)
		return;
	RP_EACH(flow, cluster->flows) {
		uint64_t nic = cluster->settings.from_one_host ? flow->to : flow->from;

		if (flow->rtt_ns)
			items[count++] = nic << 32 | flow->rtt_ns;
	}
	qsort(items, count, sizeof(*items), by_value);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && items[end] >> 32 == items[first] >> 32)
			end++;
		cluster->nics.at[items[first] >> 32].rtt_ns = (uint32_t)items[(first + end) / 2];
	}
	free(items);
}

void rp_check_finish(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;

	/* Those flows also try the rails that are not meant to reach each other. */
	if (check->step.stage == RP_STAGE_RAILS)
		rp_forget_flows(check);
	if (check->step.stage < RP_STAGE_WRITES && !cluster->lacked_memory)
		rp_judge_flows(check);
	if (!cluster->lacked_memory)
		rp_check_coverage(check, false);
	rp_sum_up_nics(cluster);
	set_round_trips(check);
	rp_free_check(check);
}
