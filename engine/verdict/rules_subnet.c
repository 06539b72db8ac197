/* Whether the peer's ARP requests and packets are taken on the interface that they are meant for.
 */
#include "base/shell.h"
#include "evidence/routing.h"
#include "verdict/host_rules.h"

/* Another interface that is in a subnet of ours, and would answer ARP for our address. */
struct overlap {
	const struct rp_host_netdev *netdev; /* NULL if there is none */
	const struct rp_host_address *ours, *theirs;
};

static bool may_answer_for(const struct rp_host_netdev *other, const struct rp_host_netdev *ours)
{
	bool in_same_vrf = !strcmp(other->master, ours->master);

	return other != ours && other->carrier && other->answers_any_arp && in_same_vrf;
}

/* With a @gid, only the subnet of that GID counts. */
static struct overlap find_overlap(const struct rp_host *host, const struct rp_host_netdev *ours,
				   const struct rp_host_gid *gid)
{
	RP_EACH(other, host->netdevs) {
		if (!may_answer_for(other, ours))
			continue;
		RP_EACH(address, ours->addresses) {
			bool is_in_use = !gid || rp_subnet_holds(address, &gid->gid);

			if (!rp_gid_is_ipv4(&address->ip) || !is_in_use)
				continue;
			RP_EACH(theirs, other->addresses)
				if (rp_subnet_holds(theirs, &address->ip))
					return (struct overlap){ other, address, theirs };
		}
	}
	return (struct overlap){ 0 };
}

static const char *netdev_in_use(const struct rp_end *end)
{
	if (end->own_route)
		return end->own_route->netdev;
	if (end->gid)
		return end->gid->netdev;
	return end->port->netdev;
}

#define ARP_REMEDY "sysctl net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2"

RP_END_RULE(rp_rule_shared_subnet)
{
	bool peer_is_ipv6 = rp_end_has_peer(end) && !rp_gid_is_ipv4(&end->question.peer);
	const struct rp_host_netdev *ours;
	struct rp_phrase route = { "" };
	struct rp_phrase addresses;
	struct rp_finding *finding;
	struct overlap overlap;

	if (!end->port || peer_is_ipv6)
		return false;
	ours = rp_host_netdev(end->host, netdev_in_use(end));
	overlap = find_overlap(end->host, ours, end->gid);
	if (!overlap.netdev)
		return false;
	addresses = rp_phrase("%s has %s/%u, and %s has %s/%u.", ours->name,
			      rp_gid_text(&overlap.ours->ip).s, overlap.ours->prefix,
			      overlap.netdev->name, rp_gid_text(&overlap.theirs->ip).s,
			      overlap.theirs->prefix);
	if (!rp_end_has_peer(end) && (end->is_rail || !end->question.device[0])) {
		rp_report_note(report, "shared-subnet",
			       "%s Each interface answers ARP for both addresses. Add PEER to see "
			       "which one the route takes.",
			       addresses.s);
		return false;
	}
	if (end->route)
		route = rp_phrase(" The route to %s takes %s.", rp_gid_text(&end->question.peer).s,
				  end->route->netdev);
	finding = rp_report_add_finding(report, RP_CAUSE_SHARED_SUBNET, RP_LIKELY,
					"%s and %s are in the same subnet.%s", ours->name,
					overlap.netdev->name, route.s);
	rp_finding_cite(finding, "%s", addresses.s);
	rp_finding_cite(finding,
			"%s answers ARP for both addresses, so the peer may send to the wrong MAC. "
			"ping still works then, but RDMA does not.",
			overlap.netdev->name);
	rp_finding_cite(finding, "This is harmless if the two interfaces are on separate links. "
				 "Run 'ip neigh' on the peer to see which MAC it uses.");
	rp_finding_advise(
		finding,
		"Give each interface a subnet of its own. Or run '" ARP_REMEDY
		"', and give each address its own routing table ('ip rule add from ...').");
	return true;
}

/* True if rp_filter drops what comes from @sender to the end's GID. */
static bool is_filtered(const struct rp_end *end, const struct rp_gid *sender)
{
	const struct rp_host_netdev *ours = rp_host_netdev(end->host, end->gid->netdev);
	const struct rp_host_route *back;

	if (ours->rp_filter == RP_FILTER_OFF || !rp_gid_is_ipv4(sender))
		return false;
	back = rp_route_back(end->host, sender, &end->gid->gid, ours->name);
	if (!back)
		return true;
	return ours->rp_filter == RP_FILTER_STRICT && strcmp(back->netdev, ours->name) != 0;
}

/* Who asks for our MAC: the gateway or the peer, or without a peer any neighbour. Zero if none. */
static struct rp_gid next_hop(const struct rp_end *end)
{
	struct rp_gid neighbour = end->gid->gid;
	const struct rp_host_route *route;

	if (end->own_route && rp_gid_is_zero(&end->own_route->gateway))
		return end->question.peer;
	if (end->own_route)
		return end->own_route->gateway;
	neighbour.bytes[sizeof(neighbour.bytes) - 1] ^= 1;
	route = rp_route_from(end->host, &neighbour, &end->gid->gid, end->gid->netdev);
	if (rp_end_has_peer(end) || !route || !rp_gid_is_zero(&route->gateway))
		return (struct rp_gid){ 0 };
	return neighbour;
}

static bool runs_in_kernel(const struct rp_host_port *port)
{
	return !strcmp(port->driver, "rxe");
}

static void explain_filter(const struct rp_end *end, const struct rp_gid *sender,
			   struct rp_report *report)
{
	const struct rp_host_netdev *ours = rp_host_netdev(end->host, end->gid->netdev);
	const struct rp_host_route *back =
		rp_route_back(end->host, sender, &end->gid->gid, ours->name);
	struct rp_phrase from = rp_phrase("its own subnet");
	enum rp_cause cause = RP_CAUSE_ROUTE_NOT_RDMA;
	struct rp_finding *finding;

	if (rp_end_has_peer(end))
		from = rp_phrase("%s", rp_gid_text(sender).s);
	if (back && rp_gid_is_zero(&back->gateway))
		cause = RP_CAUSE_SHARED_SUBNET;
	finding = rp_report_add_finding(
		report, cause, rp_proven_if(rp_end_has_peer(end) && runs_in_kernel(end->port)),
		"rp_filter drops the packets that %s gets from %s.", ours->name, from.s);
	if (back)
		rp_finding_cite(
			finding, "%s has rp_filter=%u, and the route back from %s takes %s.",
			ours->name, ours->rp_filter, rp_gid_text(&end->gid->gid).s, back->netdev);
	else
		rp_finding_cite(finding, "%s has rp_filter=%u, and there is no route back from %s.",
				ours->name, ours->rp_filter, rp_gid_text(&end->gid->gid).s);
	if (runs_in_kernel(end->port))
		rp_finding_cite(finding,
				"The filter drops both ARP requests and Soft-RoCE's packets.");
	else
		rp_finding_cite(finding,
				"The NIC takes RoCE past the filter, but ARP requests are "
				"dropped. So RDMA works only while the peer remembers our MAC.");
	rp_finding_advise(
		finding,
		"Give the address a routing table of its own ('ip rule add from %s lookup "
		"TABLE'), with the routes of %s. Or switch the filter off with 'sysctl "
		"net/ipv4/conf/all/rp_filter=0 net/ipv4/conf/%s/rp_filter=0'.",
		rp_gid_text(&end->gid->gid).s, ours->name, rp_shell_word(ours->name).s);
}

RP_END_RULE(rp_rule_reverse_filter)
{
	const struct rp_gid *peer = &end->question.peer;
	struct rp_gid hop;

	if (!end->gid || !rp_gid_is_ipv4(&end->gid->gid) || rp_host_owner(end->host, peer))
		return false;
	hop = next_hop(end);
	if (is_filtered(end, &hop)) {
		explain_filter(end, &hop, report);
		return true;
	}
	if (!end->own_route || !is_filtered(end, peer))
		return false;
	if (runs_in_kernel(end->port)) {
		explain_filter(end, peer, report);
		return true;
	}
	rp_report_note(
		report, "rp-filter",
		"rp_filter drops the IP packets that %s gets from %s, so ping and TCP fail on "
		"that interface. The NIC takes RoCE past the filter.",
		end->gid->netdev, rp_gid_text(peer).s);
	return false;
}
