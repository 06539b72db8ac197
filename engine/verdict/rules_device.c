/* Whether one end's RDMA device can do RoCE at all. */
#include "base/shell.h"
#include "evidence/advice.h"
#include "verdict/host_rules.h"

static const struct rdma_module {
	const char *driver, *module;
} rdma_modules[] = {
	{ "mlx5_core", "mlx5_ib" }, { "mlx4_core", "mlx4_ib" }, { "bnxt_en", "bnxt_re" },
	{ "ice", "irdma" },	    { "qede", "qedr" },
};

static const char *module_for(const struct rp_host_netdev *netdev)
{
	const struct rdma_module *row;

	RP_FOR_EACH(row, rdma_modules)
		if (!strcmp(row->driver, netdev->driver))
			return row->module;
	return NULL;
}

/* The netdev on which the user most likely expects an RDMA device. */
static const struct rp_host_netdev *likeliest_netdev(const struct rp_end *end)
{
	if (end->named)
		return end->named;
	if (end->route)
		return rp_host_netdev(end->host, end->route->netdev);
	RP_EACH(netdev, end->host->netdevs)
		if (module_for(netdev))
			return netdev;
	return rp_host_netdev(end->host, "");
}

static void advise_no_device(const struct rp_end *end, const struct rp_host_netdev *netdev,
			     struct rp_finding *finding)
{
	const struct rp_host_port *other = NULL;
	const struct rp_host_gid *entry = rp_host_best_gid(end->host, NULL, &other);
	const char *name = netdev->name[0] ? netdev->name : "NETDEV";

	if (module_for(netdev))
		rp_finding_advise(
			finding,
			"Load the RDMA driver with 'modprobe %s'. If no device appears, RDMA is "
			"off in the NIC's firmware, or hidden from this container.",
			module_for(netdev));
	else if (entry)
		rp_finding_advise(finding, "Use %s, whose RDMA device is %s.", entry->netdev,
				  other->device);
	else
		rp_finding_advise(finding,
				  "In a container, pass in the host's RDMA device and its "
				  "interface. Without an RDMA NIC, start Soft-RoCE with 'rdma link "
				  "add rxe0 type rxe netdev %s'.",
				  rp_shell_word(name).s);
}

RP_END_RULE(rp_rule_no_device)
{
	const struct rp_host_netdev *netdev = likeliest_netdev(end);
	bool named_netdev_has_none = end->named && !end->port;
	struct rp_finding *finding;

	if (end->host->ports.count && !named_netdev_has_none)
		return false;
	if (end->host->ports.count) {
		finding = rp_report_add_finding(report, RP_CAUSE_NOT_ROCE, RP_PROVEN,
						"%s has no RDMA device.", netdev->name);
		rp_finding_cite(finding,
				"/sys/class/infiniband lists no device for that interface.");
	} else {
		finding = rp_report_add_finding(report, RP_CAUSE_NOT_ROCE, RP_PROVEN,
						"This host has no RDMA device.");
		rp_finding_cite(finding, "/sys/class/infiniband lists no device.");
	}
	if (end->route && !end->named)
		rp_finding_cite(finding, "The route to %s takes %s.",
				rp_gid_text(&end->question.peer).s, netdev->name);
	if (netdev->driver[0])
		rp_finding_cite(finding, "The driver of %s is %s.", netdev->name, netdev->driver);
	advise_no_device(end, netdev, finding);
	return true;
}

static const struct fabric {
	const char *name, *evidence, *next_step;
} fabrics[] = {
	[RP_IWARP] = {
		"iWARP", "iWARP runs over TCP, and cannot talk to a RoCE peer.",
		"Between two iWARP ends, look for the fault with TCP's tools (ss, tcpdump). "
		"For RoCE, use a device that supports it.",
	},
	[RP_INFINIBAND] = {
		"InfiniBand", "The port's link layer is InfiniBand, not Ethernet.",
		"Use InfiniBand's tools (ibstat, ibdiagnet), or set the port's link type to "
		"Ethernet in the NIC's firmware.",
	},
	[RP_OTHER_FABRIC] = {
		"a protocol of its own", "The device is not a channel adapter on Ethernet.",
		"Use the tools of the device's vendor. For RoCE, use a device that supports it.",
	},
};

RP_END_RULE(rp_rule_not_roce)
{
	const struct rp_host_port *port = end->port;
	const struct rp_host_port *other = NULL;
	struct rp_finding *finding;

	if (!port || port->fabric == RP_ROCE)
		return false;
	/* A shared subnet breaks iWARP too, and a user of iWARP knows that it is not RoCE. */
	if (port->fabric == RP_IWARP && rp_report_finding(report, RP_CAUSE_SHARED_SUBNET))
		return false;
	finding =
		rp_report_add_finding(report, RP_CAUSE_NOT_ROCE, RP_PROVEN, "%s uses %s, not RoCE.",
				      rp_host_port_text(port).s, fabrics[port->fabric].name);
	rp_finding_cite(finding, "%s", fabrics[port->fabric].evidence);
	rp_host_best_gid(end->host, NULL, &other);
	if (other)
		rp_finding_advise(finding, "For RoCE, use %s.", rp_host_port_text(other).s);
	else
		rp_finding_advise(finding, "%s", fabrics[port->fabric].next_step);
	return true;
}

const struct rp_host_port *rp_subfunction_of(const struct rp_host *host,
					     const struct rp_host_port *manager)
{
	RP_EACH(port, host->ports)
		if (port->sf_number.set && port->gid_slots && !strcmp(port->pci, manager->pci))
			return port;
	return NULL;
}

static void explain_representor(const struct rp_end *end, struct rp_report *report)
{
	const struct rp_host_port *port = end->port;
	const struct rp_host_port *other = rp_subfunction_of(end->host, port);
	const struct rp_host_gid *entry = rp_host_best_gid(end->host, other, &other);
	const char *netdev = end->named ? end->named->name : port->netdev;
	struct rp_phrase device = rp_phrase("%s", port->device);
	struct rp_finding *finding;

	if (port == end->host->ports.at)
		device = rp_phrase("%s, the default device,", port->device);
	finding = rp_report_add_finding(
		report, RP_CAUSE_REPRESENTOR, RP_PROVEN,
		"%s has no GIDs. It represents the ports of the NIC's embedded switch.", device.s);
	rp_finding_cite(finding,
			"Its GID table has length 0, and its interface %s belongs to that switch.",
			netdev);
	rp_finding_cite(finding, "It supports only raw packet QPs. Any other QP fails with 'Failed "
				 "to modify QP to INIT, ret=95'.");
	if (entry)
		rp_finding_advise(finding,
				  "Use the device of the %s %s instead, with '-d %s -x %u'.",
				  other->sf_number.set ? "subfunction" : "interface", other->netdev,
				  rp_shell_word(other->device).s, entry->index);
	else
		rp_finding_advise(finding,
				  "Create a subfunction ('devlink port add pci/%s flavour pcisf') "
				  "or a VF. Give it the address, and use its RDMA device.",
				  rp_shell_word(port->pci).s);
}

RP_END_RULE(rp_rule_no_gid_table)
{
	const struct rp_host_port *port = end->port;
	struct rp_finding *finding;

	if (!port || port->gid_slots || port->fabric != RP_ROCE)
		return false;
	if (rp_host_is_switch_manager(end->host, port)) {
		explain_representor(end, report);
		return true;
	}
	finding = rp_report_add_finding(report, RP_CAUSE_NO_GID, RP_PROVEN, "%s has no GID table.",
					port->device);
	rp_finding_cite(finding, "Either RoCE is switched off on this function, or the function "
				 "manages an embedded switch (see 'devlink dev eswitch show').");
	rp_finding_advise(finding, "To switch RoCE on, run '%s'. The reload interrupts the link.",
			  rp_roce_switch_commands(port->pci, port->auxiliary, true).s);
	return true;
}

RP_END_RULE(rp_rule_port_down)
{
	const struct rp_host_netdev *netdev;
	struct rp_finding *finding;

	if (!end->port || rp_host_port_active(end->port))
		return false;
	netdev = rp_host_netdev(end->host, end->port->netdev);
	finding = rp_report_add_finding(report, RP_CAUSE_LINK_DOWN, RP_PROVEN,
					"%s is %s, not ACTIVE.", rp_host_port_text(end->port).s,
					end->port->state);
	if (!netdev->name[0]) {
		rp_finding_cite(finding, "Its interface is not in this network namespace.");
		rp_finding_advise(finding,
				  "Run 'rdmapkt doctor' in the namespace that has the interface.");
		return true;
	}
	if (!netdev->up) {
		rp_finding_cite(finding, "Its interface %s is switched off.", netdev->name);
		rp_finding_advise(finding, "Bring the interface up with 'ip link set %s up'.",
				  rp_shell_word(netdev->name).s);
		return true;
	}
	if (netdev->carrier)
		rp_finding_cite(finding, "Its interface %s is up, and has a carrier.",
				netdev->name);
	else
		rp_finding_cite(finding, "Its interface %s is up, but has no carrier.",
				netdev->name);
	rp_finding_advise(
		finding,
		"Check the cable, the optic and the switch port. 'ethtool %s' may name the reason.",
		rp_shell_word(netdev->name).s);
	return true;
}
