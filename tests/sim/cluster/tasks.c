#include "tasks.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"

#define ERRORS_AT_ONCE 6 /* and then one a second, as Linux sends them on IPv4 */
#define ROUTERS_MET    4096
#define TRIES	       6
#define LOSSY_TRIES    24
#define LATER_TRIES    2

static void *add(struct rp_list *list, size_t item_bytes)
{
	void *item = rp_list_append(list, item_bytes);

	if (!item)
		abort();
	return item;
}

#define ADD(list) add(&(list).any, sizeof(*(list).at))

void tasks_report(const struct tasks *tasks, uint32_t host, struct rp_task_report *report)
{
	snprintf(report->name, sizeof(report->name), "n%u", host);
	for (uint32_t i = 0; i < NICS_PER_HOST; i++) {
		struct rp_nic *nic = ADD(report->nics);

		*nic = (struct rp_nic){
			.port = 1, .is_usable = true, .mtu = 9000, .roce_mtu = 4096
		};
		snprintf(nic->device, sizeof(nic->device), "mlx5_%u", i);
		nic->address = clos_address(tasks->clos, host * NICS_PER_HOST + i, 0);
	}
}

/* The share of its arrivals for which a busy host has no room. */
static double overrun_of(const struct clos *clos, uint32_t host)
{
	for (unsigned int i = 0; i < clos->fault_count; i++)
		if (clos->faults[i].kind == FAULT_BUSY_HOST && clos->faults[i].from == host)
			return clos->faults[i].loss;
	return 0;
}

/* A real task reports its drops even if the host is idle again when it is asked. */
static void remember_overrun(struct rp_reply *collected)
{
	if (!collected->nics.count)
		((struct rp_nic_state *)ADD(collected->nics))->has_overrun = true;
}

static bool route(const struct tasks *tasks, uint32_t host, const struct rp_flow_key *flow,
		  struct path *path)
{
	return clos_route(tasks->clos, host * NICS_PER_HOST + flow->nic, clos_node_of(&flow->peer),
			  flow->sport, path);
}

/* A peer without a task answers on one path. */
static void send_requests(struct tasks *tasks, const struct path *there,
			  const struct rp_trial *trial, struct rp_trial_result *result)
{
	double chance = clos_chance(tasks->clos, there, there->count - 1, trial->payload_bytes);
	struct path back;

	clos_route(tasks->clos, there->nodes[there->count - 1], there->nodes[0], 0, &back);
	chance *= clos_chance(tasks->clos, &back, back.count - 1, trial->payload_bytes);
	for (unsigned int i = 0; i < trial->probes; i++)
		result->answered |= (uint64_t)rp_random_chance(&tasks->random, chance) << i;
	if (result->answered)
		result->rtt_ns = (8 + 3 * there->count) * RP_US;
}

static void send_trial(struct tasks *tasks, uint32_t host, const struct rp_trial *trial,
		       struct rp_trial_result *result)
{
	uint32_t receiver = clos_node_of(&trial->flow.peer);
	struct rp_slot_tally tally = { .nic = receiver % NICS_PER_HOST, .slot = trial->slot };
	double chance = 1 - overrun_of(tasks->clos, receiver / NICS_PER_HOST);
	struct path path;

	result->sent = UINT64_MAX >> (RP_TRIAL_PROBES_MAX - trial->probes);
	if (!route(tasks, host, &trial->flow, &path))
		return;
	if (!trial->flow.peer_qpn) {
		send_requests(tasks, &path, trial, result);
		return;
	}
	if (chance < 1)
		remember_overrun(&tasks->collected[receiver / NICS_PER_HOST]);
	chance *= clos_chance(tasks->clos, &path, path.count - 1, trial->payload_bytes);
	for (unsigned int i = 0; i < trial->probes; i++)
		tally.arrived |= (uint64_t)rp_random_chance(&tasks->random, chance) << i;
	if (!tally.arrived)
		return;
	tally.hops = (uint8_t)(path.count - 2);
	result->rtt_ns = (8 + 3 * path.count) * RP_US + rp_random_below(&tasks->random, 4 * RP_US);
	*(struct rp_slot_tally *)ADD(tasks->collected[receiver / NICS_PER_HOST].tallies) = tally;
}

static uint64_t send_trials(struct tasks *tasks, uint32_t host, const struct rp_order *order,
			    struct rp_reply *reply)
{
	uint64_t probes[NICS_PER_HOST] = { 0 }, most = 0;

	RP_EACH(trial, order->trials) {
		send_trial(tasks, host, trial, ADD(reply->trials));
		probes[trial->flow.nic] += trial->probes;
		most = rp_max(most, probes[trial->flow.nic]);
	}
	return most * RP_SECOND / order->probes_per_second;
}

/* What one NIC may still send and be sent within one order. */
struct allowance {
	uint64_t probes;
	uint32_t errors_of_each;
	uint8_t errors[ROUTERS_MET];
};

static bool ask_hop(struct tasks *tasks, struct allowance *left, const struct path *path,
		    unsigned int hop, uint32_t payload_bytes)
{
	uint8_t *errors;

	left->probes--;
	if (hop > path->count - 2)
		return false;
	if (!rp_random_chance(&tasks->random, clos_chance(tasks->clos, path, hop, payload_bytes)))
		return false;
	errors = &left->errors[(path->nodes[hop] - tasks->clos->nics) % ROUTERS_MET];
	if (*errors >= left->errors_of_each)
		return false;
	++*errors;
	return rp_random_chance(&tasks->random, clos_chance_of_error(tasks->clos, path, hop));
}

static void trace(struct tasks *tasks, uint32_t host, const struct rp_trace_order *order,
		  struct allowance *left, struct rp_trace_result *result)
{
	unsigned int tries = order->is_lossy ? LOSSY_TRIES : TRIES;
	struct path path;

	route(tasks, host, &order->flow, &path);
	for (unsigned int hop = 1; hop <= RP_CLUSTER_HOPS_MAX; hop++) {
		bool has_answered = false;

		if (!(order->wanted_hops >> (hop - 1) & 1))
			continue;
		if (!order->flow.peer_qpn && hop > path.count - 2)
			break;
		for (unsigned int i = 0; i < tries && !has_answered; i++) {
			if (!left->probes)
				return;
			has_answered = ask_hop(tasks, left, &path, hop, order->payload_bytes);
		}
		if (has_answered)
			result->hops[hop - 1] =
				clos_address(tasks->clos, path.nodes[hop], path.nodes[hop - 1]);
		else
			tries = LATER_TRIES;
	}
	if (!order->flow.peer_qpn && clos_chance(tasks->clos, &path, path.count - 1, 0) > 0.5) {
		result->knows_length = true;
		result->length = (uint8_t)(path.count - 2);
	}
	result->has_ended = true;
}

static uint64_t trace_all(struct tasks *tasks, uint32_t host, const struct rp_order *order,
			  struct rp_reply *reply)
{
	uint64_t gap_ns = RP_PROBES_PER_HOP_PROBE * RP_SECOND / order->probes_per_second;
	uint64_t probes = order->limit_ns / gap_ns, most = 0;
	struct allowance left = { 0 };
	uint32_t nic = RP_NO_INDEX;

	RP_EACH(one, order->traces) {
		if (one->flow.nic != nic)
			left = (struct allowance){ .probes = probes,
						   .errors_of_each = ERRORS_AT_ONCE +
								     order->limit_ns / RP_SECOND };
		nic = one->flow.nic;
		trace(tasks, host, one, &left, ADD(reply->traces));
		most = rp_max(most, probes - left.probes);
	}
	return most * gap_ns;
}

static void describe_nics(const struct tasks *tasks, uint32_t host, struct rp_reply *reply)
{
	for (uint32_t i = 0; i < NICS_PER_HOST; i++) {
		struct rp_nic_state *state = ADD(reply->nics);

		state->nic = i;
		state->qpn = 100 + i;
		state->has_overrun =
			overrun_of(tasks->clos, host) > 0 || tasks->collected[host].nics.count;
	}
	rp_list_free(&tasks->collected[host].nics.any);
}

uint64_t tasks_carry_out(struct tasks *tasks, uint32_t host, const struct rp_order *order,
			 struct rp_reply *reply)
{
	*reply = (struct rp_reply){ .kind = order->kind };
	if (order->kind == RP_ORDER_SEND)
		return send_trials(tasks, host, order, reply);
	if (order->kind == RP_ORDER_TRACE)
		return trace_all(tasks, host, order, reply);
	if (order->kind == RP_ORDER_OPEN || order->kind == RP_ORDER_COLLECT)
		describe_nics(tasks, host, reply);
	if (order->kind == RP_ORDER_COLLECT) {
		reply->tallies.any = tasks->collected[host].tallies.any;
		tasks->collected[host].tallies.any = (struct rp_list){ 0 };
		return order->limit_ns / RP_LINGERS_MAX;
	}
	for (size_t i = 0; i < order->writes.count; i++)
		ADD(reply->writes);
	return 0;
}
