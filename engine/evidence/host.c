#include "evidence/host.h"

const char *const rp_fabric_names[] = { "RoCE", "iWARP", "InfiniBand", "other", NULL };
const char *const rp_access_names[] = {
	"ok", "no-module", "no-file", "denied", "no-provider", NULL
};
const char *const rp_trust_names[] = { "unknown", "pcp", "dscp", NULL };
const char *const rp_route_type_names[] = { "unicast", "throw", "reject", NULL };
const char *const rp_rule_action_names[] = { "lookup",	"lookup-vrf", "goto",
					     "nothing", "reject",     NULL };
const char *const rp_job_view_names[] = { "shared", "seen", "hidden", NULL };

void rp_host_forget_network(struct rp_host *host)
{
	RP_EACH(netdev, host->netdevs) {
		rp_list_free(&netdev->addresses.any);
		rp_list_free(&netdev->dscp_map.any);
	}
	rp_list_free(&host->netdevs.any);
	rp_list_free(&host->routes.any);
	rp_list_free(&host->rules.any);
	rp_list_free(&host->lookups.any);
}

void rp_host_free(struct rp_host *host)
{
	RP_EACH(port, host->ports)
		rp_list_free(&port->gids.any);
	rp_list_free(&host->ports.any);
	rp_host_forget_network(host);
	rp_list_free(&host->process.qps.any);
	rp_list_free(&host->counters.list.any);
}

/* An empty name matches nothing, not even another empty name. */
static bool same(const char *a, const char *b)
{
	return a[0] && !strcmp(a, b);
}

const struct rp_host_netdev *rp_host_netdev(const struct rp_host *host, const char *name)
{
	static const struct rp_host_netdev none;

	RP_EACH(netdev, host->netdevs)
		if (same(netdev->name, name))
			return netdev;
	return &none;
}

const struct rp_host_netdev *rp_host_owner(const struct rp_host *host, const struct rp_gid *ip)
{
	RP_EACH(netdev, host->netdevs)
		RP_EACH(address, netdev->addresses)
			if (rp_gid_equal(&address->ip, ip))
				return netdev;
	return NULL;
}

bool rp_gid_is_configured(const struct rp_gid *gid)
{
	const struct rp_host_address ipv4_link_local = { RP_GID_IPV4(169, 254, 0, 0), 16 };

	return !rp_gid_is_link_local(gid) && !rp_subnet_holds(&ipv4_link_local, gid);
}

bool rp_port_has_address(const struct rp_host_port *port)
{
	RP_EACH(entry, port->gids)
		if (entry->netdev[0] && rp_gid_is_configured(&entry->gid))
			return true;
	return false;
}

bool rp_port_is_elsewhere(const struct rp_host_port *port)
{
	RP_EACH(entry, port->gids)
		if (entry->netdev[0])
			return false;
	return port->fabric == RP_ROCE && port->gid_slots && !port->netdev[0];
}

const struct rp_host_gid *rp_port_gid_at(const struct rp_host_port *port, uint64_t index)
{
	RP_EACH(entry, port->gids)
		if (entry->index == index)
			return entry;
	return NULL;
}

bool rp_port_carries(const struct rp_host_port *port, const struct rp_host_netdev *netdev)
{
	RP_EACH(entry, port->gids)
		if (same(entry->netdev, netdev->name))
			return true;
	return same(port->netdev, netdev->name) || same(port->netdev, netdev->parent);
}

const struct rp_host_port *rp_host_carrier(const struct rp_host *host, const char *netdev)
{
	const struct rp_host_netdev *carried = rp_host_netdev(host, netdev);
	const struct rp_host_port *found = NULL;

	RP_EACH(port, host->ports) {
		if (!rp_port_carries(port, carried))
			continue;
		if (port->gid_slots && !rp_host_active_member(host, port))
			return port;
		found = port;
	}
	return found;
}

const struct rp_host_netdev *rp_host_vrf(const struct rp_host *host, const char *netdev)
{
	const struct rp_host_netdev *master =
		rp_host_netdev(host, rp_host_netdev(host, netdev)->master);

	if (strcmp(master->kind, "vrf") != 0)
		return NULL;
	return master;
}

static bool is_bond(const struct rp_host_netdev *netdev)
{
	return !strcmp(netdev->kind, "bond") || !strcmp(netdev->kind, "team");
}

const struct rp_host_netdev *rp_host_nic(const struct rp_host *host,
					 const struct rp_host_port *port)
{
	const struct rp_host_netdev *netdev = rp_host_netdev(host, port->netdev);

	if (!is_bond(netdev))
		return netdev;
	RP_EACH(member, host->netdevs)
		if (same(member->master, netdev->name))
			return member;
	return netdev;
}

const struct rp_host_netdev *rp_host_bond(const struct rp_host *host,
					  const struct rp_host_port *port)
{
	const struct rp_host_netdev *netdev = rp_host_netdev(host, port->netdev);

	if (!is_bond(netdev))
		netdev = rp_host_netdev(host, netdev->master);
	if (!is_bond(netdev))
		return NULL;
	return netdev;
}

const struct rp_host_port *rp_host_active_member(const struct rp_host *host,
						 const struct rp_host_port *port)
{
	const struct rp_host_netdev *bond = rp_host_bond(host, port);

	if (!bond || rp_port_has_address(port))
		return NULL;
	RP_EACH(other, host->ports)
		if (rp_port_has_address(other) && rp_host_bond(host, other) == bond)
			return other;
	return NULL;
}

bool rp_subnet_holds(const struct rp_host_address *subnet, const struct rp_gid *ip)
{
	size_t bits = subnet->prefix;
	size_t whole_bytes, extra_bits;

	if (rp_gid_is_ipv4(&subnet->ip) != rp_gid_is_ipv4(ip))
		return false;
	if (rp_gid_is_ipv4(ip))
		bits += (size_t)8 * RP_GID_IPV4_AT;
	bits = rp_min(bits, 8 * sizeof(*ip));
	whole_bytes = bits / 8;
	extra_bits = bits % 8;
	if (memcmp(&subnet->ip, ip, whole_bytes) != 0)
		return false;
	if (!extra_bits)
		return true;
	return subnet->ip.bytes[whole_bytes] >> (8 - extra_bits) ==
	       ip->bytes[whole_bytes] >> (8 - extra_bits);
}

bool rp_names_a_representor(const char *port_name)
{
	return strstr(port_name, "pf");
}

bool rp_host_is_switch_manager(const struct rp_host *host, const struct rp_host_port *port)
{
	const struct rp_host_netdev *own = rp_host_netdev(host, port->netdev);

	/* An uplink has a switch ID in legacy mode too, so only representors tell. */
	RP_EACH(netdev, host->netdevs) {
		bool on_same_switch =
			same(netdev->pci, port->pci) || same(netdev->switch_id, own->switch_id);

		if (rp_names_a_representor(netdev->port_name) && on_same_switch)
			return !port->gid_slots && !port->sf_number.set;
	}
	return false;
}
