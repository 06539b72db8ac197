#include "port/lookup.h"

#include <bsd/string.h>

#include <rte_pci.h>

#include "host/sysfs.h"

#define VENDOR_BROADCOM 0x14e4

/*
 * By default the driver also takes over the embedded switch, if the function manages one, with a
 * rule that comes before those of OVS.
 */
#define MLX5_ARGS ",dv_esw_en=0"

/* Copy a small frame into its descriptor, and ring the doorbell through write combining. */
#define MLX5_LATENCY_ARGS ",txqs_min_inline=0,sq_db_nc=0"

static bool is_representor(const struct rp_device *device)
{
	char port_name[32];

	rp_sysfs_read(port_name, sizeof(port_name), "/sys/class/net/%s/phys_port_name",
		      device->link.name);
	return rp_names_a_representor(port_name);
}

static int use_mlx5(const struct rp_lookup *lookup, struct rp_device *device, struct rp_error *err)
{
	const struct rp_function *function = &device->function;

	if (device->netdev.vlan.set && lookup->tagged)
		return rp_fail(err, EINVAL, "%s has a VLAN tag already; use -d %s with --vlan",
			       device->netdev.name, device->link.name);
	device->profile = &rp_profile_mlx5;
	device->tag = device->netdev.vlan;
	strlcpy(device->eal_name, function->auxiliary[0] ? function->auxiliary : function->pci,
		sizeof(device->eal_name));
	snprintf(device->eal_args, sizeof(device->eal_args), ",class=eth" MLX5_ARGS "%s",
		 lookup->for_latency ? MLX5_LATENCY_ARGS : "");
	return 0;
}

static int refuse_native(const struct rp_device *device, struct rp_error *err)
{
	struct rp_nic nic = rp_device_nic(device);

	if (rp_nic_is_mlx5(&nic))
		return rp_fail(err, ENODEV, "--driver native: %s %s", device->name,
			       is_representor(device)
				       ? "is a representor; name the function that it stands for"
				       : "has no RDMA device, which DPDK needs; modprobe mlx5_ib");
	if (!nic.pci[0])
		return rp_fail(
			err, ENODEV,
			"--driver native needs a PCI function, and %s is none; leave --driver out",
			device->name);
	return rp_fail(err, EBUSY, "--driver native: %s is bound to %s. To change that: %s",
		       nic.pci, nic.driver, rp_binding_advice(&nic).s);
}

static int use_netdev(const struct rp_lookup *lookup, const char *name, struct rp_device *device,
		      struct rp_error *err)
{
	bool any = lookup->driver == RP_DRIVER_AUTO, native = lookup->driver == RP_DRIVER_NATIVE;
	const char *driver = lookup->driver == RP_DRIVER_AF_XDP ? "af_xdp" : "af_packet";
	struct rp_nic nic;

	if (strchr(name, ','))
		return rp_fail(err, EINVAL, "-d takes one device, not '%s'", name);
	if (rp_device_read_vdev(rp_phrase("net_%s0,iface=%.63s", driver, name).s, device, err))
		return -ENODEV;
	nic = rp_device_nic(device);
	if ((any || native) && rp_nic_is_mlx5(&nic) && !is_representor(device) &&
	    rp_function_of_rdma(device->rdma.device).pci[0])
		return use_mlx5(lookup, device, err);
	return native ? refuse_native(device, err) : 0;
}

/* The VLAN that the GID is on, or that leads to the peer; else the port's own netdev stays. */
static void prefer_vlan(const struct rp_lookup *lookup, const struct rp_rdma_port *port,
			char netdev[IF_NAMESIZE])
{
	struct rp_host_gid entry;
	struct rp_route route = { 0 };
	struct rp_netdev vlan;

	if (lookup->gid_index.set &&
	    rp_rdma_gid(port, (unsigned int)lookup->gid_index.value, &entry))
		route.netdev_index = if_nametoindex(entry.netdev);
	else if (!rp_gid_is_zero(&lookup->peer))
		rp_route_get(&lookup->peer, 0, &route);
	if (!lookup->tagged && !rp_netdev_get(route.netdev_index, &vlan) && vlan.parent &&
	    vlan.parent == if_nametoindex(netdev))
		strlcpy(netdev, vlan.name, IF_NAMESIZE);
}

static int use_rdma(const struct rp_lookup *lookup, struct rp_device *device, struct rp_error *err)
{
	char netdev[IF_NAMESIZE];

	strlcpy(device->rdma.device, lookup->name, sizeof(device->rdma.device));
	device->rdma.number = lookup->ib_port;
	if (rp_rdma_fabric(&device->rdma) == RP_INFINIBAND)
		return rp_fail(err, EPROTONOSUPPORT,
			       "%s is InfiniBand; name an Ethernet port with -d", lookup->name);
	if (!rp_rdma_netdev(&device->rdma, netdev))
		return rp_fail(
			err, ENODEV,
			"%s has no Ethernet port %u; choose the port with -i, or give -d the "
			"netdev that 'rdma link' shows",
			lookup->name, lookup->ib_port);
	prefer_vlan(lookup, &device->rdma, netdev);
	return use_netdev(lookup, netdev, device, err);
}

static int use_pci(const struct rp_lookup *lookup, const struct rte_pci_addr *address,
		   struct rp_device *device, struct rp_error *err)
{
	struct rp_function *function = &device->function;
	char name[PCI_PRI_STR_SIZE], netdev[IF_NAMESIZE];

	rte_pci_device_name(address, name, sizeof(name));
	*function = rp_function_at(name);
	if (!function->pci[0])
		return rp_fail(err, ENODEV, "there is no PCI function %s; lspci -D lists them",
			       name);
	if (rp_function_netdev(function, lookup->ib_port - 1, netdev))
		return use_netdev(lookup, netdev, device, err);
	if (!strcmp(function->driver, "mlx5_core"))
		return rp_fail(
			err, ENODEV,
			"%s has no netdev in this network namespace; run where its netdev is",
			name);
	if (strcmp(function->driver, "vfio-pci") != 0 && !strstr(function->driver, "uio"))
		return rp_fail(
			err, ENODEV,
			"%s has no netdev here and is bound to %s; if it is a NIC that nothing "
			"else uses: modprobe vfio-pci; dpdk-devbind.py -b vfio-pci %s",
			name, function->driver[0] ? function->driver : "no driver", name);
	if (lookup->driver != RP_DRIVER_AUTO && lookup->driver != RP_DRIVER_NATIVE)
		return rp_fail(err, EINVAL,
			       "%s is bound to %s and has no netdev; leave --driver out", name,
			       function->driver);
	strlcpy(device->name, name, sizeof(device->name));
	strlcpy(device->eal_name, name, sizeof(device->eal_name));
	device->profile =
		function->vendor == VENDOR_BROADCOM ? &rp_profile_bnxt : &rp_profile_native;
	device->mtu = device->profile->mtu;
	return 0;
}

int rp_device_find(const struct rp_lookup *lookup, struct rp_device *device, struct rp_error *err)
{
	struct rte_pci_addr address;

	*device = (struct rp_device){ .function.numa_node = -1 };
	if (rp_rdma_device_exists(lookup->name))
		return use_rdma(lookup, device, err);
	if (strchr(lookup->name, ':') && !rte_pci_addr_parse(lookup->name, &address))
		return use_pci(lookup, &address, device, err);
	return use_netdev(lookup, lookup->name, device, err);
}
