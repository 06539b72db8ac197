/* Which flows are traced, and what the answers add to them. */
#include <stdlib.h>

#include "cluster/state.h"

#define TRACES_PER_FLOW	     3
#define FULL_SIZE_PER_NIC    2
#define UNKNOWN_LENGTH	     5
#define TRIES_OF_A_DEAD_FLOW 28
#define HOP_PROBES_MAX	     400 /* of one NIC, for which a step has time */
#define SLACK_NS	     (4 * RP_SECOND)

/* One host has few answers from each router, so it gives the routers longer. */
#define ONE_HOST_SLACK_NS (10 * RP_SECOND)

static unsigned int longest_path(const struct rp_cluster *cluster)
{
	unsigned int longest = 0;
	bool is_known = false;

	RP_EACH(flow, cluster->flows) {
		longest = (unsigned int)rp_max(longest, flow->length);
		is_known |= flow->knows_length;
	}
	return is_known ? longest : UNKNOWN_LENGTH;
}

static bool is_lossy(const struct rp_cluster_flow *flow)
{
	return flow->probes.lost || flow->dscp.lost || flow->ecn.lost;
}

/* All flows of a NIC have the same first hop, so that is left out. */
static uint8_t missing_hops(const struct rp_cluster_flow *flow, unsigned int longest)
{
	unsigned int length = flow->knows_length ? flow->length : longest;
	uint8_t hops = 0;

	for (unsigned int i = 1; i < length; i++)
		if (!flow->hops[i])
			hops |= 1u << i;
	return hops;
}

static bool needs_trace(const struct rp_check *check, size_t index)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];

	if (!flow->traces || index >= check->route_count)
		return true;
	if (flow->traces >= TRACES_PER_FLOW || flow->trace_has_ended || check->cluster->is_sprayed)
		return false;
	/* A watch has the time, and needs the path before the flow becomes lossy. */
	if (!is_lossy(flow) && !check->cluster->settings.is_endless)
		return false;
	return check->routes[index].has_gap;
}

static bool has_undecided_hole(const struct rp_cluster *cluster)
{
	RP_EACH(fault, cluster->faults)
		if (fault->symptom == RP_LOSES_LARGE_FRAMES && fault->rival_count)
			return true;
	return false;
}

bool rp_has_unplaced_fault(const struct rp_cluster *cluster)
{
	RP_EACH(fault, cluster->faults)
		if (fault->site.kind == RP_AT_FLOWS || fault->rival_count)
			return true;
	return false;
}

bool rp_lacks_traces(const struct rp_check *check)
{
	const struct rp_cluster *cluster = check->cluster;

	if (!rp_has_unplaced_fault(cluster))
		return false;
	if (has_undecided_hole(cluster) && check->step.pass <= TRACES_PER_FLOW)
		return true;
	for (size_t i = 0; i < cluster->flows.count; i++)
		if (cluster->flows.at[i].traces && needs_trace(check, i))
			return true;
	return false;
}

/* What is planned for one NIC so far. */
struct sender {
	uint32_t flows, flows_max, full_size_flows, first_hops, hop_probes;
	bool checks_spraying;
};

static void plan(struct rp_check *check, struct sender *sender, struct rp_planned_trace wanted)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[wanted.flow];
	struct rp_planned_trace *trace;

	if (!wanted.wanted_hops || sender->flows == sender->flows_max)
		return;
	trace = rp_check_add(check, &check->traces);
	if (!trace)
		return;
	*trace = wanted;
	sender->flows++;
	sender->hop_probes += (uint32_t)__builtin_popcount(wanted.wanted_hops);
	if (rp_flow_is_failing(flow) || wanted.is_full_size)
		sender->hop_probes += TRIES_OF_A_DEAD_FLOW;
}

static void plan_path(struct rp_check *check, struct sender *sender, uint32_t index,
		      unsigned int longest)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];
	const struct rp_nic_plan *nic = &check->nics[flow->from];
	struct rp_planned_trace trace = { .flow = index };
	bool is_routed = flow->knows_length ? flow->length : longest;

	if (!needs_trace(check, index))
		return;
	/* A few flows are enough to show how far the frames of a dead NIC get. */
	if (nic->has_delivered || sender->flows < 2)
		trace.wanted_hops = missing_hops(flow, longest);
	if (is_routed && !nic->first_hop && sender->first_hops < 2) {
		trace.wanted_hops |= 1;
		sender->first_hops++;
	}
	if (!check->step.pass && !sender->checks_spraying && flow->length > 2 && !is_lossy(flow)) {
		trace.checks_spraying = true;
		sender->checks_spraying = true;
	}
	plan(check, sender, trace);
}

/* The routers that answer for a full-size frame lie before the small MTU. */
static void plan_full_size(struct rp_check *check, struct sender *sender, uint32_t index)
{
	const struct rp_cluster_flow *flow = &check->cluster->flows.at[index];
	struct rp_planned_trace trace = { .flow = index, .is_full_size = true };

	if (!rp_flow_has_hole(flow) || flow->is_traced_at_full_size ||
	    sender->full_size_flows == FULL_SIZE_PER_NIC)
		return;
	sender->full_size_flows++;
	trace.wanted_hops = (uint8_t)((1u << flow->length) - 1);
	plan(check, sender, trace);
}

/* Lossy flows come first. Among the rest, those to one peer are kept apart. */
static int by_sender_and_urgency(const void *a, const void *b, void *flows)
{
	const struct rp_planned_trace *first = a, *second = b;
	const struct rp_cluster_flow *one = (struct rp_cluster_flow *)flows + first->flow;
	const struct rp_cluster_flow *other = (struct rp_cluster_flow *)flows + second->flow;

	if (one->from != other->from)
		return one->from < other->from ? -1 : 1;
	if ((first->wanted_hops & 1) != (second->wanted_hops & 1))
		return (second->wanted_hops & 1) - (first->wanted_hops & 1);
	if (is_lossy(one) != is_lossy(other))
		return is_lossy(other) - is_lossy(one);
	return one->sport % 8 - other->sport % 8;
}

void rp_index_traces(struct rp_check *check)
{
	struct rp_cluster *cluster = check->cluster;

	check->step.items = check->traces.count;
	qsort_r(check->traces.at, check->traces.count, sizeof(*check->traces.at),
		by_sender_and_urgency, cluster->flows.at);
	memset(check->first_item, 0, (cluster->hosts.count + 1) * sizeof(uint32_t));
	RP_EACH(trace, check->traces)
		check->first_item[cluster->nics.at[cluster->flows.at[trace->flow].from].host + 1]++;
	for (size_t host = 0; host < cluster->hosts.count; host++)
		check->first_item[host + 1] += check->first_item[host];
}

static uint64_t time_for(const struct rp_cluster *cluster, const struct sender *senders)
{
	const struct rp_cluster_settings *settings = &cluster->settings;
	uint64_t most = 0;

	for (size_t i = 0; i < cluster->nics.count; i++)
		most = rp_max(most, senders[i].hop_probes);
	most = rp_min(most, HOP_PROBES_MAX) * RP_PROBES_PER_HOP_PROBE;
	return most * RP_SECOND / settings->probes_per_second +
	       (settings->from_one_host ? ONE_HOST_SLACK_NS : SLACK_NS);
}

static void plan_flows(struct rp_check *check, struct sender *senders, enum rp_trace_choice choice,
		       bool lossy_ones)
{
	const struct rp_cluster *cluster = check->cluster;
	unsigned int longest = longest_path(cluster);
	bool wants_full_size = has_undecided_hole(cluster);

	for (uint32_t i = 0; i < cluster->flows.count; i++) {
		const struct rp_cluster_flow *flow = &cluster->flows.at[i];

		if (is_lossy(flow) != lossy_ones || !flow->sport || !flow->probes.sent)
			continue;
		if (!rp_nic_takes_part(check, flow->from))
			continue;
		if (choice == RP_TRACE_PASSING &&
		    (rp_flow_is_failing(flow) || rp_flow_has_hole(flow)))
			continue;
		if (wants_full_size && flow->traces && rp_flow_has_hole(flow))
			plan_full_size(check, &senders[flow->from], i);
		else
			plan_path(check, &senders[flow->from], i, longest);
	}
}

bool rp_plan_traces(struct rp_check *check, enum rp_trace_choice choice, uint32_t flows_per_nic)
{
	struct sender *senders =
		rp_check_array(check, check->cluster->nics.count, sizeof(*senders));

	if (!senders)
		return false;
	check->traces.count = 0;
	for (size_t i = 0; i < check->cluster->nics.count; i++)
		senders[i].flows_max = flows_per_nic;
	plan_flows(check, senders, choice, true);
	if (choice != RP_TRACE_LOSSY)
		plan_flows(check, senders, choice, false);
	check->step.limit_ns = time_for(check->cluster, senders);
	free(senders);
	if (!check->traces.count)
		return false;
	rp_index_traces(check);
	return true;
}

void rp_order_traces(struct rp_check *check, uint32_t host, struct rp_order *order)
{
	for (uint32_t i = check->first_item[host]; i < check->first_item[host + 1]; i++) {
		const struct rp_planned_trace *planned = &check->traces.at[i];
		const struct rp_cluster_flow *flow = &check->cluster->flows.at[planned->flow];
		struct rp_trace_order *trace = rp_check_add(check, &order->traces);

		if (!trace)
			return;
		trace->flow = rp_flow_key_of(check, flow);
		trace->payload_bytes = RP_SMALL_PAYLOAD_BYTES;
		if (planned->is_full_size)
			trace->payload_bytes = rp_flow_payload_bytes(check, flow);
		trace->wanted_hops = planned->wanted_hops;
		trace->knows_length = flow->knows_length;
		trace->is_lossy = flow->probes.lost && !rp_flow_has_hole(flow);
		trace->checks_spraying = planned->checks_spraying;
	}
}

static void take_full_size(struct rp_cluster_flow *flow, const struct rp_trace_result *result)
{
	flow->is_traced_at_full_size = result->has_ended;
	for (uint8_t i = 0; i < flow->length; i++)
		if (!rp_gid_is_zero(&result->hops[i]))
			flow->full_size_hops = i + 1;
}

static void take_path(struct rp_check *check, const struct rp_planned_trace *planned,
		      const struct rp_trace_result *result)
{
	struct rp_cluster_flow *flow = &check->cluster->flows.at[planned->flow];

	flow->traces++;
	flow->trace_has_ended = result->has_ended && planned->wanted_hops > 1;
	flow->was_traced_while_silent = !flow->largest_arrived;
	flow->is_sprayed |= result->is_sprayed;
	if (result->knows_length && result->length <= RP_CLUSTER_HOPS_MAX) {
		flow->knows_length = true;
		flow->length = result->length;
	}
	for (unsigned int i = 0; i < RP_CLUSTER_HOPS_MAX; i++)
		if (!rp_gid_is_zero(&result->hops[i]) && (!flow->knows_length || i < flow->length))
			flow->hops[i] = rp_add_address(check, &result->hops[i]);
	if (flow->hops[0])
		check->nics[flow->from].first_hop = flow->hops[0];
}

static void take_repeat(struct rp_check *check, const struct rp_planned_trace *planned,
			const struct rp_trace_result *result)
{
	struct rp_cluster_flow *flow = &check->cluster->flows.at[planned->flow];
	bool has_all = true;

	for (uint8_t i = 0; i < RP_CLUSTER_HOPS_MAX && !flow->moved_hop; i++) {
		if (!(planned->wanted_hops >> i & 1))
			continue;
		if (rp_gid_is_zero(&result->hops[i]))
			has_all = false;
		else if (rp_find_address(check, &result->hops[i]) != flow->hops[i])
			flow->moved_hop = i + 1;
	}
	if (has_all)
		flow->was_traced_while_silent = !flow->largest_arrived;
}

bool rp_take_traces(struct rp_check *check, uint32_t host, const struct rp_reply *reply)
{
	uint32_t first = check->first_item[host];

	if (reply->traces.count != check->first_item[host + 1] - first)
		return false;
	for (size_t i = 0; i < reply->traces.count; i++) {
		const struct rp_planned_trace *planned = &check->traces.at[first + i];

		if (planned->is_full_size)
			take_full_size(&check->cluster->flows.at[planned->flow],
				       &reply->traces.at[i]);
		else if (planned->is_repeat)
			take_repeat(check, planned, &reply->traces.at[i]);
		else
			take_path(check, planned, &reply->traces.at[i]);
	}
	return true;
}
