#include "host/rdma.h"

#include "host/sysfs.h"

#define DEVICES "/sys/class/infiniband"
#define PORT	DEVICES "/%s/ports/%u"

bool rp_rdma_first_device(char name[RP_RDMA_NAME_BYTES])
{
	return rp_sysfs_entry(name, RP_RDMA_NAME_BYTES, 0, DEVICES);
}

bool rp_rdma_device_exists(const char *name)
{
	return !strchr(name, '/') && rp_sysfs_exists(DEVICES "/%s/ports", name);
}

bool rp_rdma_gid(const struct rp_rdma_port *port, unsigned int index, struct rp_gid_entry *entry)
{
	char text[64];

	if (!rp_sysfs_read(text, sizeof(text), PORT "/gids/%u", port->device, port->number,
			   index) ||
	    !rp_gid_parse(text, &entry->gid) || rp_gid_is_zero(&entry->gid))
		return false;
	rp_sysfs_read(text, sizeof(text), PORT "/gid_attrs/types/%u", port->device, port->number,
		      index);
	entry->rocev1 = !strcmp(text, "IB/RoCE v1");
	rp_sysfs_read(entry->netdev, sizeof(entry->netdev), PORT "/gid_attrs/ndevs/%u",
		      port->device, port->number, index);
	return true;
}

bool rp_rdma_netdev(const struct rp_rdma_port *port, char netdev[IF_NAMESIZE])
{
	if (!rp_sysfs_exists(PORT, port->device, port->number))
		return false;
	/* GID 0 is the port's own. A function with RoCE switched off has no GIDs. */
	return rp_sysfs_read(netdev, IF_NAMESIZE, PORT "/gid_attrs/ndevs/0", port->device,
			     port->number) ||
	       rp_sysfs_entry(netdev, IF_NAMESIZE, port->number - 1, DEVICES "/%s/device/net",
			      port->device);
}

bool rp_rdma_port_of(const char *netdev, struct rp_rdma_port *port)
{
	char name[IF_NAMESIZE];

	for (unsigned int i = 0; rp_sysfs_entry(port->device, sizeof(port->device), i, DEVICES);
	     i++)
		for (port->number = 1; rp_rdma_netdev(port, name); port->number++)
			if (!strcmp(name, netdev))
				return true;
	return false;
}

bool rp_rdma_is_hardware(const struct rp_rdma_port *port)
{
	/* Soft-RoCE names its netdev in a "parent" file. */
	return port->device[0] && !rp_sysfs_exists(DEVICES "/%s/parent", port->device);
}
