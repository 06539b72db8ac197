#include "peer/address.h"

#include <linux/filter.h>
#include <unistd.h>

#include "host/socket.h"
#include "wire/neighbour.h"

#define RESOLVE_TRIES 20
#define VERIFY_TRIES  5

/* For ports that lead nowhere: locally administered MACs, and addresses meant for examples. */
static struct rp_mac made_up_mac(bool far)
{
	return (struct rp_mac){ { 2, 0, 0, 0, 0, far ? 2 : 1 } };
}

static struct rp_gid made_up_gid(bool far, bool ipv6)
{
	uint8_t host = far ? 2 : 1;

	return ipv6 ? (struct rp_gid){ { 0x20, 0x01, 0x0d, 0xb8, [15] = host } }
		    : RP_GID_IPV4(192, 0, 2, host);
}

static bool is_ipv6(const struct rp_gid *gid)
{
	return !rp_gid_is_zero(gid) && !rp_gid_is_ipv4(gid);
}

static int take_gid_index(struct rp_endpoint *ep, unsigned int index, struct rp_error *err)
{
	const struct rp_device *device = &ep->port->device;
	struct rp_host_gid entry;

	if (!device->rdma.device[0])
		return rp_fail(err, EINVAL,
			       "-x %u: %s has no GID table; give the address with --sgid", index,
			       device->name);
	if (!rp_rdma_gid(&device->rdma, index, &entry))
		return rp_fail(err, ENOENT,
			       "-x %u: %s has no such GID; 'rdmapkt doctor' lists those it has",
			       index, device->rdma.device);
	if (entry.netdev[0] && strcmp(entry.netdev, device->netdev.name) != 0 && !ep->path.tagged)
		return rp_fail(err, EINVAL, "-x %u: that GID is on %s; use -d %s --sgid %s", index,
			       entry.netdev, entry.netdev, rp_gid_text(&entry.gid).s);
	if (!rp_gid_is_zero(&ep->path.sgid) && !rp_gid_equal(&ep->path.sgid, &entry.gid))
		return rp_fail(err, EINVAL, "-x %u is %s, and --sgid says otherwise; give only one",
			       index, rp_gid_text(&entry.gid).s);
	ep->path.sgid = entry.gid;
	ep->path.rocev1 |= entry.version == 1;
	return 0;
}

static bool take_kernel_address(struct rp_endpoint *ep, bool ipv6)
{
	const struct rp_netdev *netdev = &ep->port->device.netdev;
	struct rp_gid like = ep->path.dgid;
	struct rp_route route;

	if (!netdev->index)
		return false;
	if (rp_gid_is_zero(&like))
		like = made_up_gid(true, ipv6);
	if (!rp_netdev_address_like(netdev, &like, &ep->path.sgid))
		return false;
	/* Of several addresses, the kernel's routes know the right one. */
	if (!rp_gid_is_zero(&ep->path.dgid) && !rp_route_get(&like, netdev->index, &route) &&
	    !rp_gid_is_zero(&route.source) && !route.local)
		ep->path.sgid = route.source;
	return true;
}

static int choose_sgid(struct rp_endpoint *ep, const struct rp_addressing *given, bool needs_ip,
		       struct rp_origins *origins, struct rp_error *err)
{
	struct rp_path *path = &ep->path;

	if (given->gid_index.set) {
		origins->sgid = "GID table";
		return take_gid_index(ep, (unsigned int)given->gid_index.value, err);
	}
	if (!rp_gid_is_zero(&path->sgid)) {
		origins->sgid = "given";
	} else if (!needs_ip) {
		return 0;
	} else if (take_kernel_address(ep, given->ipv6)) {
		origins->sgid = "kernel";
	} else if (ep->port->device.profile->closed) {
		origins->sgid = "made up";
		path->sgid = made_up_gid(given->serving, is_ipv6(&path->dgid));
	} else if (is_ipv6(&path->dgid)) {
		origins->sgid = "from our MAC";
		path->sgid = rp_gid_link_local(&path->src_mac);
	} else {
		return rp_fail(
			err, EADDRNOTAVAIL,
			"%s has no IPv4 address; give rdmapkt a free one of its own with --sgid",
			ep->port->device.name);
	}
	return 0;
}

/* Decides whether the address is ours to answer for, and makes sure that nobody else has it. */
static int claim_address(struct rp_endpoint *ep, bool given, struct rp_error *err)
{
	const struct rp_device *device = &ep->port->device;
	const struct rp_gid *sgid = &ep->path.sgid;
	unsigned int kernels = device->netdev.index ? rp_host_address_owner(sgid) : 0;
	struct rp_netdev owner;

	/* Our ARP would draw that interface's traffic to this one. */
	if (given && kernels && kernels != device->netdev.index &&
	    (!ep->path.tagged || device->tag.set) && !rp_gid_is_link_local(sgid) &&
	    !rp_netdev_get(kernels, &owner) && owner.ethernet)
		return rp_fail(err, EADDRINUSE,
			       "%s is on %s; use -d %s, or give --sgid a free address",
			       rp_gid_text(sgid).s, owner.name, owner.name);

	if (kernels)
		ep->address_mac = ep->port->mac;
	if (!kernels && !device->profile->closed && rp_endpoint_ask(ep, sgid, 1))
		return rp_fail(err, EADDRINUSE, "%s is in use by %s; give --sgid a free address",
			       rp_gid_text(sgid).s, rp_mac_text(&ep->neighbour.mac).s);
	ep->answers_echoes = !kernels;
	ep->answers_neighbours = !kernels || (ep->path.tagged && !device->tag.set) ||
				 device->profile->sharing == RP_SHARE_TAKES;
	return 0;
}

struct rp_path rp_address_given(const struct rp_addressing *given, struct rp_maybe tag)
{
	return (struct rp_path){
		.src_mac = given->src_mac,
		.dst_mac = given->dst_mac,
		.sgid = given->sgid,
		.dgid = given->dgid,
		.rocev1 = given->rocev1,
		.tagged = given->vlan.set || given->pcp.set || tag.set,
		.vlan = (uint16_t)rp_or(given->vlan, tag.value),
		.pcp = (uint8_t)given->pcp.value,
		.dscp = (uint8_t)given->dscp.value,
		.ecn = (uint8_t)rp_or(given->ecn, RP_ECN_ECT0),
		.sport = (uint16_t)given->sport.value,
		.flow_label = (uint32_t)given->flow_label.value,
		.hop_limit = (uint8_t)rp_or(given->hop_limit, RP_HOP_LIMIT),
	};
}

static int check_families(const struct rp_path *path, struct rp_error *err)
{
	if (!rp_gid_is_zero(&path->dgid) && is_ipv6(&path->sgid) != is_ipv6(&path->dgid))
		return rp_fail(err, EINVAL,
			       "our GID %s is %s and the peer's, %s, is not; use one family",
			       rp_gid_text(&path->sgid).s, rp_gid_family_name(&path->sgid),
			       rp_gid_text(&path->dgid).s);
	return 0;
}

int rp_address_make_up(const struct rp_addressing *given, struct rp_path *path,
		       struct rp_error *err)
{
	bool ipv6 = is_ipv6(&given->sgid) || is_ipv6(&given->dgid);

	if (given->gid_index.set)
		return rp_fail(err, EINVAL,
			       "-x needs a port's GID table; give the address with --sgid");
	*path = rp_address_given(given, (struct rp_maybe){ 0 });
	path->src_mac = rp_mac_is_zero(&path->src_mac) ? made_up_mac(false) : path->src_mac;
	path->dst_mac = rp_mac_is_zero(&path->dst_mac) ? made_up_mac(true) : path->dst_mac;
	path->sgid = rp_gid_is_zero(&path->sgid) ? made_up_gid(false, ipv6) : path->sgid;
	path->dgid = rp_gid_is_zero(&path->dgid) ? made_up_gid(true, ipv6) : path->dgid;
	return check_families(path, err);
}

int rp_address_local(struct rp_endpoint *ep, struct rp_port *port,
		     const struct rp_addressing *given, bool needs_ip, struct rp_origins *origins,
		     struct rp_error *err)
{
	bool closed = port->device.profile->closed;
	struct rp_path *path = &ep->path;
	struct rp_mac group;
	int result;

	*ep = (struct rp_endpoint){ .port = port,
				    .queue = port->queues,
				    .path = rp_address_given(given, port->device.tag) };
	*origins = (struct rp_origins){ 0 };
	if (rp_mac_is_zero(&path->src_mac))
		path->src_mac = closed ? made_up_mac(given->serving) : port->mac;
	ep->address_mac = path->src_mac;
	if (closed && needs_ip && !given->serving && rp_gid_is_zero(&path->dgid))
		path->dgid = made_up_gid(true, given->ipv6 || is_ipv6(&path->sgid));
	result = choose_sgid(ep, given, needs_ip, origins, err);
	if (result)
		return result;

	group = rp_neighbour_group_mac(&path->sgid);
	if (rp_port_listen(port, &path->src_mac, is_ipv6(&path->sgid) ? &group : NULL, err))
		return -EPERM;
	if (!origins->sgid)
		return 0;
	if (given->peer_announces && is_ipv6(&path->sgid) != is_ipv6(&path->dgid))
		path->dgid = (struct rp_gid){ 0 };
	if (check_families(path, err))
		return -EINVAL;
	return claim_address(ep, !rp_gid_is_zero(&given->sgid), err);
}

void rp_address_take_all(struct rp_endpoint *ep, struct rp_origins *origins)
{
	const struct rp_device *device = &ep->port->device;

	if (device->profile->closed && !origins->sgid) {
		origins->sgid = "made up";
		ep->path.sgid = made_up_gid(true, false);
		ep->answers_neighbours = ep->answers_echoes = true;
	}
	if (!device->netdev.index || ep->answers_echoes || ep->path.vlan != device->tag.value)
		return;
	ep->alias_count = rp_netdev_addresses(&device->netdev, ep->aliases, RP_ENDPOINT_ALIASES);
	if (origins->sgid || !ep->alias_count)
		return;
	origins->sgid = "kernel";
	ep->path.sgid = ep->aliases[0];
	ep->address_mac = ep->port->mac;
	ep->answers_neighbours = device->profile->sharing == RP_SHARE_TAKES;
}

static struct rp_gid next_hop(const struct rp_endpoint *ep, const struct rp_addressing *given)
{
	unsigned int netdev_index = ep->port->device.netdev.index;
	struct rp_route route;

	if (!rp_gid_is_zero(&given->gateway))
		return given->gateway;
	/* The kernel's routes say nothing about a VLAN that it has no interface for. */
	if (netdev_index && ep->path.vlan == ep->port->device.tag.value &&
	    !rp_route_get(&ep->path.dgid, netdev_index, &route) && !rp_gid_is_zero(&route.gateway))
		return route.gateway;
	return ep->path.dgid;
}

void rp_address_assume_remote(struct rp_endpoint *ep, struct rp_origins *origins)
{
	bool given = !rp_mac_is_zero(&ep->path.dst_mac);

	origins->next_hop = ep->path.dgid;
	origins->dst_mac = given ? "given" : "made up";
	if (!given)
		ep->path.dst_mac = made_up_mac(true);
}

bool rp_address_remote(struct rp_endpoint *ep, const struct rp_addressing *given, bool verify,
		       struct rp_origins *origins, struct rp_evidence *evidence)
{
	const struct rp_device *device = &ep->port->device;
	struct rp_path *path = &ep->path;
	const struct rp_gid *hop = &origins->next_hop;

	origins->next_hop = rp_gid_is_zero(&path->dgid) ? path->dgid : next_hop(ep, given);
	path->dst_mac = given->dst_mac;
	if (!rp_mac_is_zero(&path->dst_mac)) {
		origins->dst_mac = "given";
	} else if (device->profile->closed &&
		   (device->profile->mute || rp_gid_is_zero(&given->dgid))) {
		rp_address_assume_remote(ep, origins);
		return true;
	} else if (device->netdev.index &&
		   rp_netdev_static_neighbour(&device->netdev, hop, &path->dst_mac)) {
		origins->dst_mac = "kernel";
	} else {
		origins->dst_mac = rp_gid_is_ipv4(hop) ? "ARP" : "ND";
		if (rp_endpoint_ask(ep, hop, RESOLVE_TRIES))
			path->dst_mac = ep->neighbour.mac;
		evidence->neighbour = ep->neighbour;
		return ep->neighbour.answered;
	}
	if (verify && !rp_gid_is_zero(hop)) {
		rp_endpoint_ask(ep, hop, VERIFY_TRIES);
		evidence->neighbour = ep->neighbour;
	}
	return true;
}

int rp_address_hold_port(const struct rp_port *port, const struct rp_gid *ip, uint16_t udp_port)
{
	struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program = { .len = 1, .filter = &drop_all };
	unsigned int netdev_index = port->device.netdev.index;
	struct sockaddr_storage name;
	socklen_t bytes =
		rp_gid_to_sockaddr(ip ? ip : &(struct rp_gid){ 0 }, udp_port, netdev_index, &name);
	int fd, on = 1;

	if (!netdev_index || (ip && !rp_host_address_owner(ip)))
		return -1;
	fd = socket(name.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	/* A second instance holds it too. */
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
	if (!bind(fd, (struct sockaddr *)&name, bytes))
		return fd;
	close(fd);
	return -1;
}
