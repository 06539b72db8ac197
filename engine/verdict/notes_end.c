/* What is worth knowing of a host that was looked at. */
#include "base/shell.h"
#include "verdict/host_rules.h"

/* Most tools take the first device unless told otherwise. */
static void note_default_device(const struct rp_end *end, struct rp_report *report)
{
	const struct rp_host_port *first = end->host->ports.at;

	if (end->gid && first != end->port && rp_host_is_switch_manager(end->host, first))
		rp_report_note(report, "representor",
			       "%s, the default device, has no GIDs. It represents the NIC's "
			       "embedded switch, and QPs on it fail with error 95. Always name %s, "
			       "the device of %s.",
			       first->device, end->port->device, end->port->netdev);
}

static void note_iwarp(const struct rp_host *host, struct rp_report *report)
{
	struct rp_phrase devices = { "" };

	RP_EACH(port, host->ports)
		if (port->fabric == RP_IWARP)
			rp_phrase_add(&devices, "%s", port->device);
	if (devices.s[0] && !rp_report_finding(report, RP_CAUSE_NOT_ROCE))
		rp_report_note(report, "iwarp",
			       "This host runs iWARP on %s. iWARP is TCP, not RoCE, so it cannot "
			       "talk to a RoCE peer.",
			       devices.s);
}

static void note_own_address(const struct rp_end *end, struct rp_report *report)
{
	const struct rp_host_netdev *owner = rp_host_owner(end->host, &end->question.peer);
	const struct rp_host_port *port;
	struct rp_phrase place;

	if (!owner || rp_gid_is_link_local(&end->question.peer))
		return;
	port = rp_host_carrier(end->host, owner->name);
	place = rp_phrase("%s", owner->name);
	if (port && port != end->port)
		place = rp_phrase("another port, %s (%s)", rp_host_port_text(port).s, owner->name);
	rp_report_note(report, "own-address",
		       "The peer %s is this host's own address, on %s. The kernel routes it "
		       "internally, so ping proves nothing, and RDMA between two ports may fail. "
		       "Give each port a VRF or a network namespace of its own.",
		       rp_gid_text(&end->question.peer).s, place.s);
}

/* Returns whether it has made the note. */
static bool note_binding(const struct rp_end *end, struct rp_report *report)
{
	const struct rp_host_netdev *vrf;
	struct rp_phrase reason = rp_phrase("Only the policy rules lead to this peer.");

	if (!end->own_route || !end->gid || rp_host_owner(end->host, &end->question.peer))
		return false;
	if (end->route && !strcmp(end->own_route->netdev, end->route->netdev))
		return false;
	vrf = rp_host_vrf(end->host, end->own_route->netdev);
	if (vrf)
		reason = rp_phrase("%s is in the VRF %s, so run perftest with 'ip vrf exec %s'.",
				   end->own_route->netdev, vrf->name, rp_shell_word(vrf->name).s);
	else if (end->route)
		reason = rp_phrase("The kernel prefers %s for %s.", end->route->netdev,
				   rp_gid_text(&end->question.peer).s);
	rp_report_note(report, "route",
		       "%s An rdma_cm program uses %s only if it binds to %s, the address of %s.",
		       reason.s, end->port->device, rp_gid_text(&end->gid->gid).s,
		       end->own_route->netdev);
	return true;
}

static void note_link_local(const struct rp_end *end, struct rp_report *report)
{
	const struct rp_host_gid *best;

	if (!end->gid || rp_gid_is_configured(&end->gid->gid))
		return;
	best = rp_host_best_gid(end->host, end->port, NULL);
	if (rp_gid_is_configured(&best->gid))
		rp_report_note(report, "link-local",
			       "The GID %s is link-local, so it cannot cross a router. %s can.",
			       rp_gid_text(&end->gid->gid).s, rp_host_gid_text(best).s);
	else
		rp_report_note(report, "link-local",
			       "The GID %s is link-local, so it cannot cross a router. For a GID "
			       "that can, give %s an IP address.",
			       rp_gid_text(&end->gid->gid).s, end->gid->netdev);
}

static void note_soft_roce_in_vrf(const struct rp_host *host, struct rp_report *report)
{
	struct rp_phrase devices = { "" };

	RP_EACH(port, host->ports)
		if (!strcmp(port->driver, "rxe") && rp_host_vrf(host, port->netdev))
			rp_phrase_add(&devices, "%s", port->device);
	if (devices.s[0])
		rp_report_note(
			report, "vrf",
			"Soft-RoCE (%s) is on an interface in a VRF. On Linux 6.1, it gets no "
			"answers there even if the program binds. If that happens, take the "
			"interface out of the VRF, and use a policy rule instead.",
			devices.s);
}

static void note_zero_guids(const struct rp_rails *rails, struct rp_report *report)
{
	struct rp_phrase devices = { "" };

	RP_EACH(rail, rails->list) {
		const struct rp_host_port *port = rail->here.port;

		if (port && port->node_guid[0] && !port->node_guid[strspn(port->node_guid, "0:")])
			rp_phrase_add(&devices, "%s", port->device);
	}
	if (devices.s[0])
		rp_report_note(
			report, "node-guid",
			"The node_guid of %s is all zeros, so rping and other programs that use "
			"rdma_cm fail on it. For a VF, set its MAC on the host ('ip link set PF "
			"vf N mac MAC'), and then bind its driver again.",
			devices.s);
}

static void note_process(const struct rp_end *end, struct rp_report *report)
{
	const struct rp_host *host = end->host;

	if (end->port && host->rdma_cm != RP_ACCESS_OK)
		rp_report_note(report, "rdma-cm",
			       RP_RDMA_CM_FILE
			       " cannot be opened, so rping and other programs that "
			       "use rdma_cm will fail. %s",
			       rp_rdma_cm_remedy(host->rdma_cm));
	if (end->port && !host->process.net_raw && !host->process.pid.set)
		rp_report_note(report, "no-capability",
			       "Without CAP_NET_RAW, raw_ethernet_lat says 'Unable to create QP', "
			       "and rdmapkt cannot run lat or bw. Use sudo for those. Jobs do not "
			       "need this capability, and nor do rdmapkt's ping, diag, trace and "
			       "fabric.");
}

static void note_namespaces(const struct rp_host_process *process, struct rp_report *report)
{
	if (process->other_network)
		rp_report_note(
			report, "namespace",
			"The job has a network namespace of its own, which doctor may not "
			"enter. So the routes and GIDs here are not the job's. Run doctor with "
			"sudo, or inside the job's container.");
	if (process->network_entered)
		rp_report_note(report, "namespace",
			       "The job has a network namespace of its own. The interfaces, routes "
			       "and GIDs here are the job's, so run any command for them after "
			       "'nsenter -n -t %" PRIu64 "'.",
			       process->pid.value);
	if (process->files == RP_VIEW_HIDDEN)
		rp_report_note(
			report, "namespace",
			"The job has mounts of its own, which doctor may not look at. So the "
			"job's device files and its libibverbs were not judged. Run doctor "
			"with sudo, or inside the job's container.");
	if (process->files == RP_VIEW_SEEN && !process->qps.count)
		rp_report_note(
			report, "namespace",
			"The job has mounts of its own. Its device files were judged, but not "
			"its libibverbs, nor a cgroup's limits on devices. To judge those, run "
			"doctor inside the job's container.");
}

void rp_add_end_notes(const struct rp_rails *rails, struct rp_report *report)
{
	const struct rp_end *first = &rails->list.at->here;

	note_default_device(first, report);
	note_iwarp(first->host, report);
	note_own_address(first, report);
	if (!report->findings.count) {
		RP_EACH(rail, rails->list)
			note_link_local(&rail->here, report);
		/* One rail stands for all that are set up in this way. */
		RP_EACH(rail, rails->list)
			if (note_binding(&rail->here, report))
				break;
	}
	note_soft_roce_in_vrf(first->host, report);
	note_zero_guids(rails, report);
	note_process(first, report);
	note_namespaces(&first->host->process, report);
}
