/* The local end of trace on a port that the kernel has. It sends by UDP socket, without DPDK. */
#include <bsd/string.h>

#include "cli/signals.h"
#include "cmd/local_end.h"

static bool has_roce(const struct local_end *local)
{
	const struct rp_rdma_port *rdma = &local->device.rdma;

	return rdma->device[0] && rp_rdma_has_gid_table(rdma) && rp_rdma_fabric(rdma) == RP_ROCE;
}

static enum status use_rdma_device(struct local_end *local)
{
	const struct rp_end *end = &local->outcome->evidence.here;
	enum status status = local_end_find_verbs(local);

	if (status)
		return status;
	if (local->iface.path.rocev1)
		return outcome_fail(local->outcome,
				    "GID %u is for RoCEv1, which no router forwards. Give -x a "
				    "RoCEv2 GID that 'rdmapkt doctor' lists.",
				    end->gid->index);
	local->verbs.netdev_index = if_nametoindex(end->gid->netdev);
	local->verbs.context = rp_verbs_open(end->port->device);
	if (!local->verbs.context)
		return outcome_fail(
			local->outcome,
			"%s cannot be opened (%s). Install its verbs provider, which is "
			"in the package ibverbs-providers.",
			end->port->device, strerror(errno));
	return STATUS_OK;
}

static enum status choose_source(struct local_end *local, const struct rp_route *route)
{
	struct rp_path *path = &local->iface.path;
	const struct rp_netdev *netdev = &local->device.netdev;

	local->iface.sgid_origin = "given";
	if (rp_gid_is_zero(&path->sgid)) {
		local->iface.sgid_origin = "kernel";
		path->sgid = route->source;
	}
	if (rp_gid_is_zero(&path->sgid))
		return outcome_fail(
			local->outcome,
			"%s has no %s address. Give it one, or name another port with -d.",
			netdev->name, rp_gid_family_name(&path->dgid));
	if (!rp_host_address_owner(&path->sgid) ||
	    rp_gid_is_ipv4(&path->sgid) != rp_gid_is_ipv4(&path->dgid))
		return outcome_fail(local->outcome,
				    "--sgid %s is not an %s address of this host. Leave it out.",
				    rp_gid_text(&path->sgid).s, rp_gid_family_name(&path->dgid));
	return STATUS_OK;
}

static enum status use_plain_netdev(struct local_end *local)
{
	const struct rp_addressing *given = &local->opt->address;
	const struct rp_netdev *netdev = &local->device.netdev;
	struct rp_evidence *evidence = &local->outcome->evidence;
	struct rp_route route;

	signals_catch();
	rp_clock_calibrate(rp_clock_mark());
	evidence->by_verbs = true;
	evidence->port.mtu = netdev->mtu;
	local->port.mtu = netdev->mtu;
	local->verbs.netdev_index = netdev->index;
	local->iface.path = rp_address_given(given, netdev->vlan);
	if (given->gid_index.set)
		return outcome_fail(local->outcome,
				    "-x cannot be used, because %s has no GID table. Use --sgid to "
				    "give the address.",
				    netdev->name);
	if (!rp_netdev_has_link(netdev->index)) {
		evidence->port.link_down = true;
		return STATUS_SEE_EVIDENCE;
	}
	if (rp_route_get(&given->dgid, netdev->index, &route))
		return outcome_fail(local->outcome,
				    "This host has no route to %s through %s. Add one, or name "
				    "another port with -d.",
				    rp_gid_text(&given->dgid).s, netdev->name);
	evidence->neighbour.ip = rp_gid_is_zero(&route.gateway) ? given->dgid : route.gateway;
	return choose_source(local, &route);
}

enum status local_end_find_sockets(struct local_end *local)
{
	const char *option = options_needing_dpdk(local->opt);
	bool uses_rdma = local->by_verbs || has_roce(local);
	enum status status;

	if (option)
		return outcome_fail(local->outcome,
				    "%s is only for a port that is bound to DPDK. On %s, trace "
				    "follows the kernel's routes, so leave it out.",
				    option, local->device.name);
	local->by_verbs = true;
	status = uses_rdma ? use_rdma_device(local) : use_plain_netdev(local);
	local->device.profile = &rp_profile_sockets;
	local->outcome->evidence.path = local->iface.path;
	return status;
}
