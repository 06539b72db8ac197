/* The RDMA ports of a snapshot. */
#include <bsd/string.h>

#include "host/function.h"
#include "host/rdma.h"
#include "host/rdma_netlink.h"
#include "host/snapshot.h"
#include "host/sysfs.h"
#include "host/verbs.h"
#include "wire/path.h"

/* What the drivers take off a netdev's MTU before they choose a RoCE MTU. */
static uint32_t mtu_overhead(const struct rp_host_port *port)
{
	if (!strcmp(port->driver, "rxe"))
		return 80;
	if (!strcmp(port->driver, "ice") || port->fabric == RP_IWARP)
		return 0;
	return 96;
}

static void derive_mtu(const struct rp_host *host, struct rp_host_port *port)
{
	uint32_t netdev_mtu = rp_host_netdev(host, port->netdev)->mtu;

	port->mtu_derived = true;
	if (port->fabric != RP_ROCE && port->fabric != RP_IWARP)
		return;
	for (uint32_t mtu = RP_PMTU_MIN; mtu <= RP_PMTU_MAX; mtu *= 2)
		if (mtu + mtu_overhead(port) <= netdev_mtu)
			port->active_mtu = mtu;
}

/* Returns NULL if the device cannot be opened, and port->access then says why. */
static struct ibv_context *open_device(const struct rp_host *host, struct rp_host_port *port)
{
	struct ibv_context *context;

	if (port->access != RP_ACCESS_OK)
		return NULL;
	context = rp_verbs_open(port->device);
	if (context)
		return context;
	/* What we lack says nothing of a job with other files, or with devices of its own. */
	if (host->process.files == RP_VIEW_SEEN || host->process.network_entered)
		return NULL;
	if (errno == EPERM || errno == EACCES)
		port->access = RP_ACCESS_DENIED;
	else
		port->access = RP_ACCESS_NO_PROVIDER;
	return NULL;
}

/* The active MTU is not in sysfs. */
static void ask_verbs(const struct rp_host *host, struct rp_host_port *port)
{
	struct ibv_context *context = open_device(host, port);
	struct ibv_port_attr attributes = { 0 };

	if (context && !ibv_query_port(context, (uint8_t)port->number, &attributes))
		port->active_mtu = rp_pmtu_of_code(attributes.active_mtu);
	else
		derive_mtu(host, port);
	if (context)
		ibv_close_device(context);
}

static int read_gids(const struct rp_rdma_port *rdma, struct rp_host_port *port)
{
	for (;
	     rp_sysfs_exists(RP_RDMA_PORT "/gids/%u", rdma->device, rdma->number, port->gid_slots);
	     port->gid_slots++) {
		struct rp_host_gid entry = { 0 }, *kept;

		/* What the others keep in this table is not an address. */
		if (port->fabric != RP_ROCE || !rp_rdma_gid(rdma, port->gid_slots, &entry))
			continue;
		kept = rp_list_add(&port->gids);
		if (!kept)
			return -ENOMEM;
		*kept = entry;
	}
	return 0;
}

static void read_port(const struct rp_rdma_port *rdma, struct rp_host_port *port)
{
	struct rp_function function = rp_function_of_rdma(rdma->device);
	const char *driver = function.driver;
	const char *space;
	char state[32];

	strlcpy(port->device, rdma->device, sizeof(port->device));
	port->number = rdma->number;
	port->fabric = rp_rdma_fabric(rdma);
	rp_rdma_netdev(rdma, port->netdev);
	strlcpy(port->pci, function.pci, sizeof(port->pci));
	strlcpy(port->auxiliary, function.auxiliary, sizeof(port->auxiliary));
	port->sf_number = function.sf_number;
	if (rp_rdma_is_soft_roce(rdma))
		driver = "rxe";
	else if (!driver[0] && port->fabric == RP_IWARP)
		driver = "siw";
	strlcpy(port->driver, driver, sizeof(port->driver));
	rp_sysfs_read(port->firmware, sizeof(port->firmware), RP_RDMA_DEVICES "/%s/fw_ver",
		      rdma->device);
	rp_sysfs_read(port->node_guid, sizeof(port->node_guid), RP_RDMA_DEVICES "/%s/node_guid",
		      rdma->device);
	rp_sysfs_read(state, sizeof(state), RP_RDMA_PORT "/state", rdma->device, rdma->number);
	space = strchr(state, ' '); /* the file reads like "4: ACTIVE" */
	strlcpy(port->state, space ? space + 1 : "UNKNOWN", sizeof(port->state));
	port->access = rp_rdma_access(rdma->device, port->device_file, sizeof(port->device_file));
}

/* sysfs names the netdevs of every namespace, and one of ours may have the same name. */
static bool has_own_netdev(const struct rp_host *host, const struct rp_rdma_port *rdma,
			   const struct rp_host_port *port)
{
	const struct rp_host_netdev *own = rp_host_netdev(host, port->netdev);
	char named[RP_NETDEV_NAME_BYTES];

	if (!own->name[0])
		return false;
	if (rp_host_bond(host, port) == own)
		return true;
	/* RDMA netlink names a netdev only if it is in the namespace of whoever asks. */
	if (rp_rdma_netlink_netdev(rdma, named) == 0) {
		if (named[0])
			return true;
		if (own->kind[0] || !port->pci[0])
			return false;
	}
	if (!port->pci[0])
		return true;
	if (!own->pci[0])
		return !own->kind[0];
	if (port->fabric != RP_ROCE)
		return true;
	return !strcmp(own->pci, port->pci) &&
	       !strcmp(rp_function_of_netdev(own->name).auxiliary, port->auxiliary);
}

static void forget_other_namespaces(const struct rp_host *host, const struct rp_rdma_port *rdma,
				    struct rp_host_port *port)
{
	if (!has_own_netdev(host, rdma, port))
		port->netdev[0] = '\0';
	RP_EACH(entry, port->gids) {
		/* The GID that comes from the port's MAC needs no address. */
		bool from_mac =
			rp_gid_is_link_local(&entry->gid) && !strcmp(entry->netdev, port->netdev);
		bool held = false;

		RP_EACH(address, rp_host_netdev(host, entry->netdev)->addresses)
			if (rp_gid_equal(&address->ip, &entry->gid))
				held = true;
		if (!held && !from_mac)
			entry->netdev[0] = '\0';
	}
}

int rp_snapshot_ports(struct rp_host *host)
{
	for (struct rp_rdma_port rdma = { 0 }; rp_rdma_next_port(&rdma);) {
		struct rp_host_port *port = rp_list_add(&host->ports);

		if (!port)
			return -ENOMEM;
		read_port(&rdma, port);
		if (read_gids(&rdma, port))
			return -ENOMEM;
		forget_other_namespaces(host, &rdma, port);
	}
	return 0;
}

void rp_snapshot_verbs(struct rp_host *host)
{
	RP_EACH(port, host->ports)
		ask_verbs(host, port);
}
