#include "peer/address.h"

#include <linux/filter.h>
#include <unistd.h>

#include "base/shell.h"
#include "host/socket.h"
#include "wire/neighbour.h"

/* For ports that lead nowhere: an address that is meant for examples. */
static struct rp_gid made_up_gid(bool far, bool ipv6)
{
	uint8_t host = far ? 2 : 1;

	if (ipv6)
		return (struct rp_gid){ { 0x20, 0x01, 0x0d, 0xb8, [15] = host } };
	return RP_GID_IPV4(192, 0, 2, host);
}

static bool is_ipv6(const struct rp_gid *gid)
{
	return !rp_gid_is_zero(gid) && !rp_gid_is_ipv4(gid);
}

static int take_gid_index(struct rp_iface *iface, unsigned int index, struct rp_error *err)
{
	const struct rp_device *device = &iface->port->device;
	struct rp_host_gid entry;

	if (!device->rdma.device[0])
		return rp_fail(err, EINVAL,
			       "-x %u cannot be used, because %s has no GID table. Use --sgid to "
			       "give the address.",
			       index, device->name);
	if (!rp_rdma_gid(&device->rdma, index, &entry))
		return rp_fail(err, ENOENT,
			       "-x %u names no GID of %s. Run 'rdmapkt doctor' to list its GIDs.",
			       index, device->rdma.device);
	if (entry.netdev[0] && strcmp(entry.netdev, device->netdev.name) != 0 &&
	    !iface->path.tagged)
		return rp_fail(err, EINVAL,
			       "-x %u names a GID that is on %s. Use '-d %s --sgid %s' instead.",
			       index, entry.netdev, rp_shell_word(entry.netdev).s,
			       rp_gid_text(&entry.gid).s);
	if (!rp_gid_is_zero(&iface->path.sgid) && !rp_gid_equal(&iface->path.sgid, &entry.gid))
		return rp_fail(err, EINVAL,
			       "-x %u names the GID %s, but --sgid names another. Give only one of "
			       "the two options.",
			       index, rp_gid_text(&entry.gid).s);
	iface->path.sgid = entry.gid;
	iface->path.rocev1 |= entry.version == 1;
	return 0;
}

static bool take_kernel_address(struct rp_iface *iface, bool ipv6)
{
	const struct rp_netdev *netdev = &iface->port->device.netdev;
	struct rp_gid like = iface->path.dgid;
	struct rp_route route;

	if (!netdev->index)
		return false;
	if (rp_gid_is_zero(&like))
		like = made_up_gid(true, ipv6);
	if (!rp_netdev_address_like(netdev, &like, &iface->path.sgid))
		return false;
	/* Of several addresses, the kernel's routes know the right one. */
	if (rp_gid_is_zero(&iface->path.dgid))
		return true;
	if (rp_route_get(&like, netdev->index, &route))
		return true;
	if (!rp_gid_is_zero(&route.source) && !route.local)
		iface->path.sgid = route.source;
	return true;
}

static int choose_sgid(struct rp_iface *iface, const struct rp_addressing *given, bool needs_ip,
		       struct rp_error *err)
{
	struct rp_path *path = &iface->path;

	if (given->gid_index.set) {
		iface->sgid_origin = "GID table";
		return take_gid_index(iface, (unsigned int)given->gid_index.value, err);
	}
	if (!rp_gid_is_zero(&path->sgid)) {
		iface->sgid_origin = "given";
	} else if (!needs_ip) {
		return 0;
	} else if (take_kernel_address(iface, given->ipv6)) {
		iface->sgid_origin = "kernel";
	} else if (iface->port->device.profile->closed) {
		iface->sgid_origin = "made up";
		path->sgid = made_up_gid(given->serving, is_ipv6(&path->dgid));
	} else if (is_ipv6(&path->dgid)) {
		iface->sgid_origin = "from our MAC";
		path->sgid = rp_gid_link_local(&path->src_mac);
	} else {
		return rp_fail(err, EADDRNOTAVAIL,
			       "%s has no IPv4 address. Use --sgid to give rdmapkt a free address "
			       "of its own.",
			       iface->port->device.name);
	}
	return 0;
}

/* True if the kernel has our address on another Ethernet interface, which is then @owner. */
static bool is_on_other_netdev(const struct rp_iface *iface, unsigned int owner_index,
			       struct rp_netdev *owner)
{
	const struct rp_device *device = &iface->port->device;
	bool adds_own_tag = iface->path.tagged && !device->tag.set;

	if (!owner_index || owner_index == device->netdev.index)
		return false;
	if (adds_own_tag || rp_gid_is_link_local(&iface->path.sgid))
		return false;
	if (rp_netdev_get(owner_index, owner))
		return false;
	return owner->ethernet;
}

/* Decides whether the address is ours to answer for, and makes sure that nobody else has it. */
static int claim_address(struct rp_iface *iface, bool given, struct rp_error *err)
{
	const struct rp_device *device = &iface->port->device;
	const struct rp_gid *sgid = &iface->path.sgid;
	unsigned int owner_index = device->netdev.index ? rp_host_address_owner(sgid) : 0;
	struct rp_iface_queue via = rp_iface_queue(iface, 0, NULL);
	struct rp_neighbour_evidence other = { 0 };
	struct rp_netdev owner;

	/* Our ARP would draw that interface's traffic to this one. */
	if (given && is_on_other_netdev(iface, owner_index, &owner))
		return rp_fail(
			err, EADDRINUSE,
			"The address %s is on %s. Use '-d %s', or give --sgid a free address.",
			rp_gid_text(sgid).s, owner.name, rp_shell_word(owner.name).s);

	if (owner_index)
		iface->address_mac = iface->port->mac;
	if (!owner_index && !device->profile->closed)
		other = rp_iface_ask(&via, sgid, RP_NEIGHBOUR_INTERVAL_NS);
	if (other.answered)
		return rp_fail(err, EADDRINUSE,
			       "The address %s is in use by %s. Give --sgid a free address.",
			       rp_gid_text(sgid).s, rp_mac_text(&other.mac).s);
	iface->answers_echoes = !owner_index;
	iface->answers_neighbours = !owner_index || (iface->path.tagged && !device->tag.set) ||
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
			       "Our GID %s is %s, but the peer's GID %s is not. Use addresses of "
			       "one family.",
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
			       "-x needs a port with a GID table. Use --sgid to give the address.");
	*path = rp_address_given(given, (struct rp_maybe){ 0 });
	if (rp_mac_is_zero(&path->src_mac))
		path->src_mac = rp_made_up_mac(false);
	if (rp_mac_is_zero(&path->dst_mac))
		path->dst_mac = rp_made_up_mac(true);
	if (rp_gid_is_zero(&path->sgid))
		path->sgid = made_up_gid(false, ipv6);
	if (rp_gid_is_zero(&path->dgid))
		path->dgid = made_up_gid(true, ipv6);
	return check_families(path, err);
}

int rp_address_local(struct rp_iface *iface, struct rp_port *port,
		     const struct rp_addressing *given, bool needs_ip, struct rp_error *err)
{
	bool closed = port->device.profile->closed;
	struct rp_path *path = &iface->path;
	struct rp_mac group;
	int result;

	*iface = (struct rp_iface){ .port = port,
				    .path = rp_address_given(given, port->device.tag) };
	if (rp_mac_is_zero(&path->src_mac))
		path->src_mac = closed ? rp_made_up_mac(given->serving) : port->mac;
	iface->address_mac = path->src_mac;
	if (closed && needs_ip && !given->serving && rp_gid_is_zero(&path->dgid))
		path->dgid = made_up_gid(true, given->ipv6 || is_ipv6(&path->sgid));
	result = choose_sgid(iface, given, needs_ip, err);
	if (result)
		return result;
	if (given->label_follows_port && given->sport.set && is_ipv6(&path->sgid))
		rp_path_set_port(path, path->sport);

	group = rp_neighbour_group_mac(&path->sgid);
	if (rp_port_listen(port, &path->src_mac, is_ipv6(&path->sgid) ? &group : NULL, err))
		return -EPERM;
	if (!iface->sgid_origin)
		return 0;
	if (given->peer_announces && is_ipv6(&path->sgid) != is_ipv6(&path->dgid))
		path->dgid = (struct rp_gid){ 0 };
	if (check_families(path, err))
		return -EINVAL;
	return claim_address(iface, !rp_gid_is_zero(&given->sgid), err);
}

void rp_address_take_all(struct rp_iface *iface)
{
	const struct rp_device *device = &iface->port->device;

	if (device->profile->closed && !iface->sgid_origin) {
		iface->sgid_origin = "made up";
		iface->path.sgid = made_up_gid(true, false);
		iface->answers_neighbours = iface->answers_echoes = true;
	}
	if (!device->netdev.index || iface->answers_echoes || iface->path.vlan != device->tag.value)
		return;
	iface->alias_count = rp_netdev_addresses(&device->netdev, iface->aliases, RP_IFACE_ALIASES);
	if (iface->sgid_origin || !iface->alias_count)
		return;
	iface->sgid_origin = "kernel";
	iface->path.sgid = iface->aliases[0];
	iface->address_mac = iface->port->mac;
	iface->answers_neighbours = device->profile->sharing == RP_SHARE_TAKES;
}

void rp_address_choose_source(struct rp_iface *iface, struct rp_peer *peer)
{
	struct rp_route route;

	if (!iface->sgid_origin || strcmp(iface->sgid_origin, "kernel") != 0)
		return;
	if (rp_route_get(&peer->path.dgid, iface->port->device.netdev.index, &route))
		return;
	if (route.local || rp_gid_is_zero(&route.source))
		return;
	if (!rp_iface_has_address(iface, &route.source)) {
		if (iface->alias_count == RP_IFACE_ALIASES)
			return;
		iface->aliases[iface->alias_count++] = route.source;
	}
	peer->path.sgid = route.source;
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
