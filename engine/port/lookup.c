#include "port/lookup.h"

#include <bsd/string.h>

#include <rte_pci.h>

#include "base/shell.h"
#include "evidence/advice.h"
#include "port/compat.h"

#define VENDOR_BROADCOM 0x14e4

/*
 * By default the driver also takes over the embedded switch, if the function manages one, with a
 * rule that comes before those of OVS. And it takes its flow tables, 34 MiB for the first, from
 * the memory that we have sized for buffers.
 */
#define MLX5_ARGS ",dv_esw_en=0,sys_mem_en=1"

/* Copy a small frame into its descriptor, and ring the doorbell through write combining. */
#define MLX5_LATENCY_ARGS ",txqs_min_inline=0," RP_MLX5_DOORBELL_ARG "=0"

/* DPDK's driver takes the function's own netdev, or its bond. It is no use to one on top. */
static bool is_the_functions_own(const struct rp_device *device)
{
	char own[IF_NAMESIZE];
	unsigned int index;

	if (!rp_rdma_netdev(&device->rdma, own))
		return false;
	index = if_nametoindex(own);
	if (!index || (index != device->link.index && index != device->link.master))
		return false;
	return rp_function_of_netdev(device->link.name).pci[0] ||
	       !strcmp(device->link.kind, "bond");
}

static void use_mlx5(const struct rp_lookup *lookup, struct rp_device *device)
{
	const struct rp_function *function = &device->function;
	const char *name = function->auxiliary[0] ? function->auxiliary : function->pci;

	device->profile = &rp_profile_mlx5;
	strlcpy(device->eal_name, name, sizeof(device->eal_name));
	snprintf(device->eal_args, sizeof(device->eal_args), ",class=eth" MLX5_ARGS "%s",
		 lookup->for_latency ? MLX5_LATENCY_ARGS : "");
}

/*
 * On such a port, DPDK's frames reach the wire only by a rule in the embedded switch, which is not
 * ours to change.
 */
static bool manages_a_switch(const struct rp_device *device)
{
	return rp_function_has_representors(&device->function) ||
	       rp_rdma_has_representor_ports(device->rdma.device);
}

static int refuse_switch_manager(const struct rp_device *device, struct rp_error *err)
{
	return rp_fail(err, ENOTSUP,
		       "--driver native cannot send on %s, which manages an embedded switch. Leave "
		       "--driver out, or give -d a subfunction or VF that 'rdmapkt doctor' lists.",
		       device->name);
}

static bool wants_mlx5(const struct rp_lookup *lookup, const struct rp_device *device)
{
	if (lookup->driver == RP_DRIVER_AUTO)
		return !lookup->avoids_mlx5 && !manages_a_switch(device);
	return lookup->driver == RP_DRIVER_NATIVE;
}

/* The driver and the sniffer both work below a VLAN, so we add its tag ourselves. */
static int use_connectx(const struct rp_lookup *lookup, struct rp_device *device,
			struct rp_error *err)
{
	if (lookup->driver == RP_DRIVER_NATIVE && manages_a_switch(device))
		return refuse_switch_manager(device, err);
	if (device->netdev.vlan.set && lookup->tagged)
		return rp_fail(
			err, EINVAL,
			"%s already has a VLAN tag. To set another with --vlan, use -d %s instead.",
			device->netdev.name, rp_shell_word(device->link.name).s);
	device->tag = device->netdev.vlan;
	device->has_sniffer = true;
	if (wants_mlx5(lookup, device))
		use_mlx5(lookup, device);
	else
		snprintf(device->eal_args, sizeof(device->eal_args), ",iface=%s",
			 device->link.name);
	return 0;
}

static int refuse_native(const struct rp_device *device, struct rp_error *err)
{
	struct rp_nic_names nic = rp_device_nic(device);

	if (rp_nic_is_mlx5(&nic))
		return rp_fail(err, ENODEV,
			       "--driver native needs the netdev of an mlx5 RDMA device, and %s is "
			       "not one. Name a netdev that is not a representor, macvlan or "
			       "bridge, or run 'modprobe mlx5_ib'.",
			       device->name);
	if (!nic.pci[0])
		return rp_fail(err, ENODEV,
			       "--driver native needs a PCI function, and %s is not one. Leave "
			       "--driver out.",
			       device->name);
	return rp_fail(err, EBUSY, "--driver native cannot use %s while it is bound to %s. %s",
		       nic.pci, nic.driver, rp_binding_advice(&nic).s);
}

static int use_netdev(const struct rp_lookup *lookup, const char *name, struct rp_device *device,
		      struct rp_error *err)
{
	const char *driver = lookup->driver == RP_DRIVER_AF_XDP ? "af_xdp" : "af_packet";
	struct rp_nic_names nic;
	bool connectx;

	if (strchr(name, ','))
		return rp_fail(err, EINVAL,
			       "-d takes one device, but '%s' is a list. Name only one.", name);
	if (rp_device_read_vdev(rp_phrase("net_%s0,iface=%.63s", driver, name).s, device, err))
		return -ENODEV;
	nic = rp_device_nic(device);
	connectx = rp_nic_is_mlx5(&nic) && is_the_functions_own(device) &&
		   rp_function_of_rdma(device->rdma.device).pci[0];
	if (connectx && lookup->driver != RP_DRIVER_AF_XDP)
		return use_connectx(lookup, device, err);
	if (lookup->driver == RP_DRIVER_NATIVE)
		return refuse_native(device, err);
	return 0;
}

/* The GID or the route may be on a VLAN or a macvlan, and in a container that is all there is. */
static void prefer_upper(const struct rp_lookup *lookup, const struct rp_rdma_port *port,
			 char netdev[IF_NAMESIZE])
{
	struct rp_route route = { 0 };
	unsigned int upper = 0;

	if (lookup->gid_index.set)
		upper = rp_rdma_gid_holder(port, (unsigned int)lookup->gid_index.value);
	else if (!rp_gid_is_zero(&lookup->peer) && !rp_route_get(&lookup->peer, 0, &route))
		upper = rp_rdma_find_holder(port, route.netdev_index);
	if (!upper && !if_nametoindex(netdev))
		upper = rp_rdma_find_holder(port, 0);
	if (upper && !lookup->tagged)
		if_indextoname(upper, netdev);
}

static int use_rdma(const struct rp_lookup *lookup, struct rp_device *device, struct rp_error *err)
{
	char netdev[IF_NAMESIZE];
	enum rp_fabric fabric;

	strlcpy(device->rdma.device, lookup->name, sizeof(device->rdma.device));
	device->rdma.number = lookup->ib_port;
	fabric = rp_rdma_fabric(&device->rdma);
	if (fabric != RP_ROCE && fabric != RP_IWARP)
		return rp_fail(err, EPROTONOSUPPORT,
			       "%s is not on Ethernet. Name an Ethernet port with -d.",
			       lookup->name);
	if (!rp_rdma_netdev(&device->rdma, netdev))
		return rp_fail(err, ENODEV,
			       "%s has no Ethernet port %u. Choose the port with -i, or give -d "
			       "the netdev that 'rdma link' shows.",
			       lookup->name, lookup->ib_port);
	prefer_upper(lookup, &device->rdma, netdev);
	if (!if_nametoindex(netdev))
		return rp_fail(err, ENODEV,
			       "%s runs on %s, which is not in this network namespace. Run rdmapkt "
			       "in the namespace of that netdev.",
			       lookup->name, netdev);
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
		return rp_fail(
			err, ENODEV,
			"This host has no PCI function %s. 'lspci -D' lists those that it has.",
			name);
	if (rp_function_netdev(function, lookup->ib_port - 1, netdev))
		return use_netdev(lookup, netdev, device, err);
	if (!strcmp(function->driver, "mlx5_core"))
		return rp_fail(err, ENODEV,
			       "%s has no netdev in this network namespace. Run rdmapkt in the "
			       "namespace of its netdev.",
			       name);
	if (strcmp(function->driver, "vfio-pci") != 0 && !strstr(function->driver, "uio"))
		return rp_fail(
			err, ENODEV,
			"%s has no netdev here and is bound to %s. If it is a NIC that nothing "
			"else uses, run 'modprobe vfio-pci; dpdk-devbind.py -b vfio-pci %s'.",
			name, function->driver[0] ? function->driver : "no driver", name);
	if (lookup->driver != RP_DRIVER_AUTO && lookup->driver != RP_DRIVER_NATIVE)
		return rp_fail(err, EINVAL,
			       "%s is bound to %s and has no netdev. Leave --driver out.", name,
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
