/* The local end through this host's own RDMA stack, instead of DPDK. */
#include <bsd/string.h>

#include "cli/signals.h"
#include "cmd/local_end.h"
#include "host/counters.h"
#include "host/process.h"
#include "host/snapshot.h"

static int look_at_host(struct local_end *local)
{
	const struct options *opt = local->opt;
	struct rp_question *question = &local->host.question;
	struct rp_end *end = &local->outcome->evidence.here;

	question->device[0] = '\0';
	if (opt->port.device)
		strlcpy(question->device, opt->port.device, sizeof(question->device));
	question->port = opt->port.ib_port;
	question->gid_index = opt->address.gid_index;
	question->peer = opt->address.dgid;
	if (rp_snapshot_take(&local->host, &local->outcome->err))
		return -EIO;
	*end = (struct rp_end){ .host = &local->host, .question = *question };
	if (rp_end_choose(end, &local->outcome->err))
		return -ENODEV;
	if (rp_gid_is_zero(&opt->address.sgid) || !end->port ||
	    (end->gid && rp_gid_equal(&end->gid->gid, &opt->address.sgid)))
		return 0;
	end->gid = NULL;
	RP_EACH(entry, end->port->gids)
		if (rp_gid_equal(&entry->gid, &opt->address.sgid) && !question->gid_index.set)
			end->gid = entry;
	if (!end->gid)
		return rp_fail(&local->outcome->err, ENOENT,
			       "--sgid %s is not a GID of %s, or not the one that -x names. "
			       "'rdmapkt doctor' lists the GIDs.",
			       rp_gid_text(&opt->address.sgid).s, end->port->device);
	return 0;
}

/* A port without RoCE may have been chosen on purpose, and then the RDMA setup does not matter. */
static bool does_rdma(const struct local_end *local)
{
	struct rp_rdma_port first = { 0 };

	if (local->opt->port.device)
		return local->device.rdma.device[0] && rp_rdma_has_gid_table(&local->device.rdma);
	if (local->opt->port.vdev)
		return false;
	return rp_rdma_next_port(&first);
}

void local_end_survey(struct local_end *local)
{
	const struct options *opt = local->opt;
	/* With an address, a tag or a gateway of our own, we go a way that no application does. */
	bool as_the_kernel = local->device.netdev.index && !local->iface.answers_echoes &&
			     !opt->address.vlan.set && rp_gid_is_zero(&opt->address.gateway) &&
			     rp_mac_is_zero(&opt->address.dst_mac);

	if (!as_the_kernel || !does_rdma(local))
		return;
	if (look_at_host(local)) {
		local->outcome->evidence.here.host = NULL;
		local->outcome->err.text[0] = '\0';
	}
}

static struct rp_counters read_counters(const struct local_end *local)
{
	return rp_counters_read_fresh(local->outcome->evidence.here.port->netdev,
				      &local->device.rdma);
}

static void adopt(struct local_end *local, const struct rp_end *end)
{
	const struct rp_host_netdev *netdev = rp_host_netdev(&local->host, end->gid->netdev);
	const struct rp_host_route *route = end->own_route;
	struct rp_path *path = &local->iface.path;

	local->device = (struct rp_device){ .profile = &rp_profile_verbs,
					    .rdma.number = end->port->number };
	strlcpy(local->device.name, end->port->device, sizeof(local->device.name));
	strlcpy(local->device.rdma.device, end->port->device, sizeof(local->device.rdma.device));
	strlcpy(local->outcome->evidence.port.name, end->gid->netdev,
		sizeof(local->outcome->evidence.port.name));
	local->port.mtu = netdev->mtu;
	local->outcome->evidence.port.mtu = netdev->mtu;
	*path = rp_address_given(&local->opt->address, netdev->vlan);
	path->sgid = end->gid->gid;
	path->rocev1 = end->gid->version == 1;
	local->iface.sgid_origin = "GID table";
	local->outcome->evidence.neighbour.ip = path->dgid;
	if (route && !rp_gid_is_zero(&route->gateway))
		local->outcome->evidence.neighbour.ip = route->gateway;
	local->outcome->evidence.path = *path;
	local->outcome->evidence.pmtu = end->port->active_mtu;
}

enum status local_end_find_verbs(struct local_end *local)
{
	const struct rp_end *end = &local->outcome->evidence.here;

	signals_catch();
	local->outcome->evidence.by_verbs = true;
	if (look_at_host(local))
		return STATUS_CANNOT_RUN;
	if (end->port && end->port->access != RP_ACCESS_OK)
		return STATUS_CANNOT_RUN;
	if (end->gid && local->host.rdma_cm != RP_ACCESS_OK)
		return STATUS_CANNOT_RUN;
	if (!end->port || !end->gid || !rp_host_port_active(end->port))
		return local->outcome->gives_verdict ? STATUS_SEE_EVIDENCE : STATUS_CANNOT_RUN;
	adopt(local, end);
	rp_clock_calibrate(rp_clock_mark());
	local->port.marks = read_counters(local);
	local->has_counters = true;
	return STATUS_OK;
}

void local_end_close_verbs(struct local_end *local)
{
	rp_verbs_cm_close(&local->verbs);
	if (!local->has_counters)
		return;
	local->outcome->evidence.counters = read_counters(local);
	rp_counters_subtract(&local->outcome->evidence.counters, &local->port.marks);
}
