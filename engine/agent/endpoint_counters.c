/* The error and pause counters of an open NIC. */
#include <bsd/string.h>

#include "agent/endpoint.h"
#include "host/counters.h"

static int add_counters(const struct rp_counters *counters, uint32_t nic, struct rp_reply *reply)
{
	bool has_kind[RP_COUNTED_KINDS + 1] = { false };

	RP_EACH(counter, counters->list)
		has_kind[rp_counter_kind(counter)] = true;
	for (enum rp_counted kind = 0; kind < RP_COUNTED_KINDS; kind++) {
		struct rp_nic_counter *added;

		if (!has_kind[kind])
			continue;
		added = rp_list_add(&reply->counters);
		if (!added)
			return -ENOMEM;
		added->nic = nic;
		added->kind = kind;
		added->value = rp_counters_most(counters, kind);
	}
	return 0;
}

int rp_endpoint_read_counters(const struct rp_endpoint *end, struct rp_reply *reply)
{
	struct rp_rdma_port port = { .number = end->nic->port };
	struct rp_counters counters = { 0 };
	char netdev[RP_NETDEV_NAME_BYTES];
	int failure;

	strlcpy(port.device, end->nic->device, sizeof(port.device));
	/* The address may be on a VLAN, which has no counters of its own. */
	if (!port.device[0] || !rp_rdma_netdev(&port, netdev))
		strlcpy(netdev, end->nic->netdev, sizeof(netdev));
	rp_counters_read_netdev(&counters, netdev);
	rp_counters_read_rdma(&counters, &port);
	failure = add_counters(&counters, end->index, reply);
	rp_list_free(&counters.list.any);
	return failure;
}
