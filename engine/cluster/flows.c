/* Making flows, and what their counts say. */
#include "cluster/state.h"

#define PROBES_FOR_A_HOLE 8

uint32_t rp_add_flow(struct rp_check *check, uint32_t from, uint32_t to)
{
	struct rp_cluster_flow *flow = rp_check_add(check, &check->cluster->flows);
	struct rp_nic_plan *sender = &check->nics[from];

	if (!flow)
		return RP_NO_INDEX;
	flow->from = from;
	flow->to = to;
	flow->is_recent = true;
	flow->sport = RP_FIRST_SOURCE_PORT | (sender->next_port & RP_SOURCE_PORT_MASK);
	sender->next_port++;
	sender->flows++;
	return (uint32_t)(flow - check->cluster->flows.at);
}

void rp_forget_flows(struct rp_check *check)
{
	rp_list_free(&check->cluster->flows.any);
	check->live_rails = 0;
	for (size_t i = 0; i < check->cluster->nics.count; i++) {
		check->nics[i].flows = 0;
		check->nics[i].has_delivered = false;
		check->nics[i].has_received = false;
	}
}

struct rp_flow_key rp_flow_key_of(const struct rp_check *check, const struct rp_cluster_flow *flow)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;

	return (struct rp_flow_key){ .nic = nics[flow->from].index_on_host,
				     .peer = nics[flow->to].is.address,
				     .peer_qpn = nics[flow->to].qpn,
				     .sport = flow->sport };
}

/* The RoCE MTU of a peer without a task is not known. */
uint16_t rp_flow_payload_bytes(const struct rp_check *check, const struct rp_cluster_flow *flow)
{
	const struct rp_cluster_nic *nics = check->cluster->nics.at;
	uint32_t bytes = nics[flow->from].is.roce_mtu;

	if (nics[flow->to].is.roce_mtu)
		bytes = (uint32_t)rp_min(bytes, nics[flow->to].is.roce_mtu);
	return (uint16_t)rp_min(rp_max(bytes, RP_PMTU_MIN), RP_PMTU_MAX);
}

bool rp_flow_is_silent(const struct rp_cluster_flow *flow)
{
	return flow->probes.sent && flow->probes.lost == flow->probes.sent;
}

bool rp_flow_has_hole(const struct rp_cluster_flow *flow)
{
	if (flow->probes.sent < PROBES_FOR_A_HOLE || !rp_flow_is_silent(flow))
		return false;
	return flow->small.sent && 2 * flow->small.lost <= flow->small.sent;
}

bool rp_flow_is_failing(const struct rp_cluster_flow *flow)
{
	uint32_t sent = flow->probes.sent + flow->small.sent;
	uint32_t lost = flow->probes.lost + flow->small.lost;

	return sent && !rp_flow_has_hole(flow) && 4 * lost >= 3 * sent;
}

unsigned int rp_flow_last_answer(const struct rp_cluster_flow *flow)
{
	unsigned int hop = RP_CLUSTER_HOPS_MAX;

	while (hop && !flow->hops[hop - 1])
		hop--;
	return hop;
}

bool rp_flow_is_cut(const struct rp_cluster_flow *flow)
{
	if (!flow->trace_has_ended || !rp_flow_is_failing(flow))
		return false;
	return !flow->knows_length || rp_flow_last_answer(flow) < flow->length;
}
