/* Whether one end's routes lead to the peer through an RDMA device. */
#include "base/shell.h"
#include "evidence/routing.h"
#include "verdict/host_rules.h"

static struct rp_addr_text peer_text(const struct rp_end *end)
{
	return rp_gid_text(&end->question.peer);
}

static const char *representor_of(const struct rp_host *host, const struct rp_host_port *sf)
{
	struct rp_phrase suffix = rp_phrase("sf%" PRIu64, sf->sf_number.value);

	RP_EACH(netdev, host->netdevs) {
		const char *at = strstr(netdev->port_name, suffix.s);
		bool has_suffix = at && !strcmp(at, suffix.s);
		bool on_same_function = !netdev->pci[0] || !strcmp(netdev->pci, sf->pci);

		if (has_suffix && on_same_function)
			return netdev->name;
	}
	return "its representor";
}

static void advise_subfunction(const struct rp_end *end, const struct rp_host_port *manager,
			       struct rp_finding *finding)
{
	const struct rp_host_port *sf = rp_subfunction_of(end->host, manager);
	const char *uplink = end->route->netdev;

	rp_finding_cite(finding,
			"%s is a port of the NIC's embedded switch, and its device %s has no GIDs.",
			uplink, manager->device);
	if (!sf) {
		rp_finding_advise(finding,
				  "Create a subfunction or a VF on pci/%s. Move the address from "
				  "%s to it, and bridge its representor to %s.",
				  manager->pci, uplink, uplink);
		return;
	}
	rp_finding_cite(finding, "RDMA runs on the subfunction %s (%s), which lacks that address.",
			sf->netdev, sf->device);
	rp_finding_advise(
		finding,
		"Move the address from %s to %s, and put %s and %s in one bridge ('ovs-vsctl "
		"add-port'). Then run 'rdmapkt doctor' again to get the GID index on %s.",
		uplink, sf->netdev, representor_of(end->host, sf), uplink, sf->device);
}

/* A way to the peer through an RDMA port, which the kernel does not take. */
struct alternative {
	const struct rp_host_port *port; /* NULL if there is none */
	const struct rp_host_route *route;
	bool lacks_rule; /* so not even a program that binds gets it */
};

static struct alternative alternative_on(const struct rp_end *end, const struct rp_host_port *port)
{
	struct alternative way = { .port = port };

	if (!port->gid_slots || rp_host_active_member(end->host, port))
		return way;
	way.route = rp_route_through(end->host, &end->question.peer, port);
	if (way.route)
		return way;
	way.route = rp_route_in_any_table(end->host, &end->question.peer, port);
	way.lacks_rule = true;
	return way;
}

/* The longest prefix wins, so a port on the peer's own link comes first. */
static bool is_better(const struct alternative *way, const struct alternative *best)
{
	if (!way->route || !best->route)
		return way->route;
	if (way->lacks_rule != best->lacks_rule)
		return best->lacks_rule;
	return way->route->to.prefix > best->route->to.prefix;
}

static struct alternative find_alternative(const struct rp_end *end)
{
	struct alternative best = { 0 };

	RP_EACH(port, end->host->ports) {
		struct alternative way = alternative_on(end, port);

		if (is_better(&way, &best))
			best = way;
	}
	return best;
}

/* The address that a program would bind to, to take that way. */
static struct rp_phrase source_text(const struct rp_end *end, const struct alternative *way)
{
	if (!rp_gid_is_zero(&way->route->source))
		return rp_phrase("%s", rp_gid_text(&way->route->source).s);
	RP_EACH(address, rp_host_netdev(end->host, way->route->netdev)->addresses)
		if (rp_gid_same_scope(&address->ip, &end->question.peer))
			return rp_phrase("%s", rp_gid_text(&address->ip).s);
	return rp_phrase("ADDRESS");
}

static struct rp_phrase route_command(const struct rp_end *end, const struct rp_host_route *route)
{
	if (rp_gid_is_zero(&route->gateway))
		return rp_phrase("ip route add %s dev %s", peer_text(end).s,
				 rp_shell_word(route->netdev).s);
	return rp_phrase("ip route add %s via %s dev %s", peer_text(end).s,
			 rp_gid_text(&route->gateway).s, rp_shell_word(route->netdev).s);
}

static void advise_rule(const struct rp_end *end, const struct alternative *way,
			struct rp_finding *finding)
{
	const struct rp_host_route *route = way->route;
	const char *ip = rp_gid_is_ipv4(&end->question.peer) ? "ip" : "ip -6";
	struct rp_phrase source = source_text(end, way);

	if (route->table == RP_MAIN_TABLE) {
		rp_finding_cite(finding,
				"The main table has a route to the peer through %s, but a policy "
				"rule or a better route overrides it for %s.",
				route->netdev, source.s);
		rp_finding_advise(finding,
				  "Run '%s rule' and '%s route get %s from %s oif %s' to see which "
				  "one does, and correct that.",
				  ip, ip, peer_text(end).s, source.s,
				  rp_shell_word(route->netdev).s);
		return;
	}
	rp_finding_cite(finding,
			"Table %u has a route to the peer through %s, but no 'ip rule' leads there "
			"from %s.",
			route->table, route->netdev, source.s);
	rp_finding_advise(finding,
			  "Add the missing rule with '%s rule add from %s lookup %u'. For programs "
			  "that bind to no address, also run '%s'.",
			  ip, source.s, route->table, route_command(end, route).s);
}

static void advise_vrf(const struct rp_end *end, const struct alternative *way,
		       const struct rp_host_netdev *vrf, struct rp_finding *finding)
{
	rp_finding_cite(finding,
			"%s, the interface of %s, is in the VRF %s, which has a route to the peer. "
			"A program that binds to no address looks outside that VRF.",
			way->route->netdev, way->port->device, vrf->name);
	rp_finding_advise(finding,
			  "Make the application bind to %s (rping -I), and check again with '-d "
			  "%s'. Start a program that also opens sockets to the peer, as perftest "
			  "does, with 'ip vrf exec %s'.",
			  source_text(end, way).s, rp_shell_word(way->port->device).s,
			  rp_shell_word(vrf->name).s);
}

static void advise_new_route(const struct rp_end *end, struct rp_finding *finding)
{
	const struct rp_host_port *port = end->port;
	const struct rp_host_netdev *vrf = NULL;

	if (!port)
		rp_host_best_gid(end->host, NULL, &port);
	if (port)
		vrf = rp_host_vrf(end->host, port->netdev);
	if (vrf)
		rp_finding_advise(
			finding,
			"%s is in the VRF %s, which has no route to the peer. Add one with "
			"'ip route add %s via GATEWAY vrf %s', and make the application "
			"bind to the address of %s.",
			port->netdev, vrf->name, peer_text(end).s, rp_shell_word(vrf->name).s,
			port->netdev);
	else
		rp_finding_advise(
			finding,
			"Use the peer's address on the RDMA network. If this is that address, give "
			"the RDMA interface an address and a route to the peer.");
}

static void cite_filter(const struct rp_end *end, const struct alternative *way,
			struct rp_finding *finding)
{
	const char *netdev = way->route->netdev;
	const struct rp_host_route *back =
		rp_route_back(end->host, &end->question.peer, &way->route->source, netdev);

	if (rp_gid_is_ipv4(&end->question.peer) && back && strcmp(back->netdev, netdev) != 0 &&
	    rp_host_netdev(end->host, netdev)->rp_filter == RP_FILTER_STRICT)
		rp_finding_cite(
			finding,
			"%s has rp_filter=1, which drops the peer's packets while the route "
			"takes %s. So binding alone is not enough.",
			netdev, back->netdev);
}

static void advise_alternative(const struct rp_end *end, struct alternative other,
			       struct rp_finding *finding)
{
	const struct rp_host_netdev *vrf;
	const char *netdev;

	if (!other.route) {
		advise_new_route(end, finding);
		return;
	}
	if (other.lacks_rule) {
		advise_rule(end, &other, finding);
		return;
	}
	netdev = other.route->netdev;
	vrf = rp_host_vrf(end->host, netdev);
	if (vrf) {
		advise_vrf(end, &other, vrf, finding);
		return;
	}
	if (rp_gid_is_zero(&other.route->gateway)) {
		rp_finding_cite(finding,
				"%s, the interface of %s, is in the peer's subnet too, but the "
				"kernel prefers the other interface.",
				netdev, other.port->device);
	} else {
		rp_finding_cite(finding,
				"%s, the interface of %s, has a route to the peer too, but the "
				"kernel does not prefer it.",
				netdev, other.port->device);
	}
	cite_filter(end, &other, finding);
	rp_finding_advise(
		finding,
		"Add a route through that interface with '%s'. Or make the "
		"application bind to the address of %s (rping -I), and check again with '-d %s'.",
		route_command(end, other.route).s, netdev, rp_shell_word(other.port->device).s);
}

#define NEEDS_ROUTE "RoCE needs a route to find the next hop's MAC."

static void explain_no_route(const struct rp_end *end, struct rp_report *report)
{
	const struct rp_host_port *other = NULL;
	struct rp_phrase through = { "" };
	struct alternative own = { 0 };
	struct rp_finding *finding;
	bool needs_gateway;

	if (end->port) {
		through = rp_phrase(" through %s", rp_host_port_text(end->port).s);
		own = alternative_on(end, end->port);
	}
	needs_gateway = own.route && !rp_gid_is_zero(&own.route->gateway);
	finding = rp_report_add_finding(report, RP_CAUSE_ROUTE_NOT_RDMA,
					rp_proven_if(!end->port || needs_gateway),
					"There is no route to %s%s.", peer_text(end).s, through.s);
	if (end->route) {
		other = rp_host_carrier(end->host, end->route->netdev);
		rp_finding_cite(finding, "The kernel's route takes %s.", end->route->netdev);
	}
	if (end->port)
		rp_finding_cite(finding, NEEDS_ROUTE
				" Without one, it can reach only an IPv4 peer on the same link.");
	else
		rp_finding_cite(finding, NEEDS_ROUTE);
	if (own.route)
		advise_alternative(end, own, finding);
	else if (end->is_rail)
		rp_finding_advise(
			finding,
			"Put both ends of this rail in one subnet, or give %s a route to the "
			"other end. If the two ports are not meant to talk, leave them out with "
			"NCCL_IB_HCA.",
			rp_host_port_text(end->port).s);
	else if (end->port && other && other != end->port && other->gid_slots)
		rp_finding_advise(finding, "Use %s, or give %s an address and a route to the peer.",
				  rp_host_port_text(other).s, end->port->netdev);
	else
		advise_alternative(end, find_alternative(end), finding);
}

RP_END_RULE(rp_rule_route)
{
	bool device_is_named = end->question.device[0];
	const struct rp_host_port *taken;
	struct rp_finding *finding;

	if (!rp_end_needs_route(end))
		return false;
	/* What is wrong with a device that the user has named comes first. */
	if (device_is_named && (!end->port->gid_slots || !rp_host_port_active(end->port)))
		return false;
	/* A QP's route is looked up by its GID's address and netdev, so any such route will do. */
	if (end->own_route && (device_is_named || end->port->gid_slots))
		return false;
	/* The kernel delivers to its own addresses without a route. */
	if (end->port && end->port->gid_slots && rp_host_owner(end->host, &end->question.peer))
		return false;
	if (!end->route || (end->port && end->port->gid_slots)) {
		explain_no_route(end, report);
		return true;
	}
	taken = rp_host_carrier(end->host, end->route->netdev);
	if (taken && !rp_host_is_switch_manager(end->host, taken))
		return false;
	finding = rp_report_add_finding(report, RP_CAUSE_ROUTE_NOT_RDMA, RP_PROVEN,
					"The route to %s takes %s, which %s.", peer_text(end).s,
					end->route->netdev,
					taken ? "cannot do RDMA" : "has no RDMA device");
	rp_finding_cite(finding, "ping can use that route, but rping and other rdma_cm programs "
				 "fail with 'ADDR_ERROR, error -19'.");
	if (taken)
		advise_subfunction(end, taken, finding);
	else
		advise_alternative(end, find_alternative(end), finding);
	return true;
}
