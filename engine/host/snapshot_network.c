/* The interfaces and addresses of a snapshot. */
#include <bsd/string.h>
#include <linux/rtnetlink.h>

#include "host/dcb.h"
#include "host/function.h"
#include "host/netdev.h"
#include "host/netlink.h"
#include "host/snapshot.h"
#include "host/sysfs.h"

#define DUMP_TRIES 50

static uint64_t ipv4_setting(const char *netdev, const char *name)
{
	return rp_max(rp_sysfs_number("/proc/sys/net/ipv4/conf/all/%s", name).value,
		      rp_sysfs_number("/proc/sys/net/ipv4/conf/%s/%s", netdev, name).value);
}

static void describe(const struct rp_netdev *link, struct rp_host_netdev *netdev)
{
	struct rp_function function = rp_function_of_netdev(link->name);

	strlcpy(netdev->name, link->name, sizeof(netdev->name));
	strlcpy(netdev->kind, link->kind, sizeof(netdev->kind));
	if_indextoname(link->parent, netdev->parent);
	if_indextoname(link->master, netdev->master);
	netdev->vlan = link->vlan;
	netdev->mtu = link->mtu;
	netdev->up = link->up;
	netdev->carrier = link->up && link->carrier;
	strlcpy(netdev->pci, function.pci, sizeof(netdev->pci));
	strlcpy(netdev->driver, function.driver, sizeof(netdev->driver));
	rp_sysfs_read(netdev->port_name, sizeof(netdev->port_name),
		      "/sys/class/net/%s/phys_port_name", link->name);
	rp_sysfs_read(netdev->switch_id, sizeof(netdev->switch_id),
		      "/sys/class/net/%s/phys_switch_id", link->name);
	netdev->answers_any_arp = link->ethernet && !link->no_arp &&
				  !ipv4_setting(link->name, "arp_ignore") &&
				  !ipv4_setting(link->name, "arp_filter");
	netdev->rp_filter = (uint32_t)ipv4_setting(link->name, "rp_filter");
	netdev->vrf_table = link->vrf_table;
	if (function.pci[0])
		rp_dcb_query(netdev);
}

static int read_link(const struct nlmsghdr *message, void *context)
{
	struct rp_host_netdev *netdev = rp_list_add(&((struct rp_host *)context)->netdevs);
	struct rp_netlink_attrs attrs = rp_netlink_attrs(message, sizeof(struct ifinfomsg));
	struct rp_netdev link;

	if (!netdev)
		return MNL_CB_ERROR;
	rp_netdev_read(message, &link);
	describe(&link, netdev);
	netdev->group = (uint32_t)rp_netlink_number(attrs.of[IFLA_GROUP]).value;
	return MNL_CB_OK;
}

static int read_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct rp_netlink_attrs attrs = rp_netlink_attrs(message, sizeof(*header));
	int own_address = attrs.of[IFA_LOCAL] ? IFA_LOCAL : IFA_ADDRESS;
	char name[IF_NAMESIZE] = "";

	if (header->ifa_family == AF_INET || header->ifa_family == AF_INET6)
		if_indextoname(header->ifa_index, name);
	RP_EACH(netdev, ((struct rp_host *)context)->netdevs) {
		struct rp_host_address *address;

		if (strcmp(netdev->name, name) != 0)
			continue;
		address = rp_list_add(&netdev->addresses);
		if (!address)
			return MNL_CB_ERROR;
		address->ip = rp_netlink_gid(attrs.of[own_address]);
		address->prefix = header->ifa_prefixlen;
	}
	return MNL_CB_OK;
}

static int dump_all(struct rp_host *host)
{
	int result = rp_netlink_dump(RTM_GETLINK, sizeof(struct ifinfomsg), read_link, host);

	if (!result)
		result = rp_netlink_dump(RTM_GETADDR, sizeof(struct ifaddrmsg), read_address, host);
	if (!result)
		result = rp_snapshot_routes(host);
	if (!result)
		result = rp_snapshot_rules(host);
	return result;
}

/* The kernel interrupts a dump whose list changes meanwhile, as when containers come and go. */
int rp_snapshot_network(struct rp_host *host)
{
	int result = dump_all(host);

	for (int tries = 1; result == -EINTR && tries < DUMP_TRIES; tries++) {
		rp_host_forget_network(host);
		result = dump_all(host);
	}
	return result;
}
