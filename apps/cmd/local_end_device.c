/* Finding the device, and what on this host explains it if that cannot be used. */
#include <bsd/string.h>

#include "cmd/local_end.h"
#include "host/process.h"
#include "host/snapshot.h"
#include "verdict/judge.h"

static enum status refuse_own_address(struct local_end *local)
{
	const char *other_way = local->opt->command == TRACE ? "" : ", or try --loopback";

	return outcome_fail(local->outcome, "%s is this host. Name another host%s.",
			    rp_gid_text(&local->opt->address.dgid).s, other_way);
}

/* Without -d, the route to the peer decides. Without a peer, it is the first RDMA device. */
static enum status default_device(struct local_end *local, char name[RP_RDMA_NAME_BYTES])
{
	const struct rp_gid *dgid = &local->opt->address.dgid;
	struct rp_rdma_port first = { 0 };
	struct rp_route route;
	bool has_route;

	if (rp_gid_is_zero(dgid)) {
		if (!rp_rdma_next_port(&first))
			return outcome_fail(local->outcome, "This host has no RDMA device to use "
							    "by default. Name a port with -d.");
		strlcpy(name, first.device, RP_RDMA_NAME_BYTES);
		return STATUS_OK;
	}
	has_route = !rp_gid_is_link_local(dgid) && rp_route_get(dgid, 0, &route) == 0;
	if (!has_route || !if_indextoname(route.netdev_index, name))
		return outcome_fail(local->outcome,
				    "This host has no route that says which port leads to %s. Name "
				    "the port with -d.",
				    rp_gid_text(dgid).s);
	return STATUS_OK;
}

static enum status look_up(struct local_end *local, const char *name)
{
	const struct options *opt = local->opt;
	const struct rp_lookup lookup = {
		.name = name,
		.ib_port = (unsigned int)rp_or(opt->port.ib_port, 1),
		.driver = opt->port.driver.value,
		.for_latency = local->needs.low_latency,
		.avoids_mlx5 = local->needs.leaves_kernel_undisturbed,
		.gid_index = opt->address.gid_index,
		.peer = opt->address.dgid,
		.tagged = opt->address.vlan.set,
	};
	int result = rp_device_find(&lookup, &local->device, &local->outcome->err);

	if (result == -EPROTONOSUPPORT)
		local_end_explain(local, RP_CAUSE_NOT_ROCE);
	if (result)
		return STATUS_CANNOT_RUN;
	return STATUS_OK;
}

enum status local_end_find_device(struct local_end *local)
{
	const struct port_options *port = &local->opt->port;
	const struct rp_gid *dgid = &local->opt->address.dgid;
	char chosen[RP_RDMA_NAME_BYTES];

	if (port->loopback) {
		rp_device_loopback(&local->device, &local->far_device);
		return STATUS_OK;
	}
	if (port->vdev) {
		if (rp_device_from_vdev(port->vdev, &local->device, &local->outcome->err))
			return STATUS_CANNOT_RUN;
		return STATUS_OK;
	}
	if (!port->device && rp_host_address_owner(dgid))
		return refuse_own_address(local);
	if (!port->device && default_device(local, chosen))
		return STATUS_CANNOT_RUN;
	if (look_up(local, port->device ? port->device : chosen))
		return STATUS_CANNOT_RUN;
	/* Another port of this host is a valid peer, because a cable may join the two. */
	if (local->device.netdev.index && rp_host_address_owner(dgid) == local->device.netdev.index)
		return refuse_own_address(local);
	return STATUS_OK;
}

void local_end_check_own_address(const struct local_end *local, const struct rp_gid *peer,
				 struct rp_evidence *evidence)
{
	/* A port that the kernel does not have is as good as another host. */
	if (!local->by_verbs && (!local->device.netdev.index || local->iface.answers_echoes))
		return;
	/* Another link may have the same link-local address. */
	if (!rp_gid_is_link_local(peer))
		if_indextoname(rp_host_address_owner(peer), evidence->peer_netdev);
}

void local_end_explain(struct local_end *local, enum rp_cause suspect)
{
	struct rp_report trial = { 0 };
	const struct rp_finding *finding;
	struct rp_evidence evidence = { .here.host = &local->host };
	struct rp_question *question = &evidence.here.question;
	struct rp_error unused;

	if (!local->device.rdma.device[0] || !local->outcome->err.text[0])
		return;
	strlcpy(question->device, local->device.rdma.device, sizeof(question->device));
	question->port = rp_some(local->device.rdma.number);
	question->gid_index = local->opt->address.gid_index;
	if (!local->host.taken[0] && rp_snapshot_take(&local->host, &unused))
		return;
	if (rp_end_choose(&evidence.here, &unused))
		return;
	rp_judge(&evidence, &trial);
	finding = rp_report_finding(&trial, suspect);
	if (finding) {
		rp_report_copy_finding(&local->outcome->report, finding);
		local->outcome->err.text[0] = '\0';
	}
	rp_report_free(&trial);
}

void local_end_explain_port(struct local_end *local)
{
	struct rp_port_evidence *port = &local->outcome->evidence.port;

	port->must_lock_bytes = rp_port_locked_bytes(&local->device);
	port->may_lock_bytes = rp_process_lockable_bytes();
	if (port->must_lock_bytes > port->may_lock_bytes)
		local->outcome->err.text[0] = '\0';
	else if (local->device.profile->on_a_bus)
		local_end_explain(local, RP_CAUSE_NO_CAPABILITY);
}
