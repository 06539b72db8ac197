#include "port/device.h"

#include <bsd/string.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_pci.h>

#include "host/process.h"
#include "host/sysfs.h"
#include "port/af_packet.h"
#include "wire/packet.h"

#define PCI "/sys/bus/pci/devices"

/*
 * One memif buffer must hold any frame: DPDK 22.11 leaves a stale "more follows" flag in a slot
 * that once began a chain. An odd number of cache lines spreads the slots over the cache.
 */
#define MEMIF_BUFFER_BYTES (151 * 64)

/* Copies the value of "key=" in the device's arguments. */
static bool argument(const struct rp_device *device, const char *key, char *value, size_t size)
{
	char pattern[32];
	const char *at;

	snprintf(pattern, sizeof(pattern), ",%s=", key);
	at = strstr(device->eal_args, pattern);
	if (!at)
		return false;
	at += strlen(pattern);
	snprintf(value, size, "%.*s", (int)strcspn(at, ","), at);
	return true;
}

/* Adds "key=@fallback" unless the user has set that key. Returns the value in force. */
static uint32_t default_argument(struct rp_device *device, const char *key, uint32_t fallback)
{
	char text[48];

	if (argument(device, key, text, sizeof(text)))
		return (uint32_t)strtoul(text, NULL, 10);
	snprintf(text, sizeof(text), ",%s=%" PRIu32, key, fallback);
	strlcat(device->eal_args, text, sizeof(device->eal_args));
	return fallback;
}

static void limit_frames(struct rp_device *device, uint32_t frame_bytes)
{
	uint32_t overhead = RP_ETH_BYTES + RP_VLAN_BYTES;

	device->mtu = (uint32_t)rp_min(device->mtu, rp_max(frame_bytes, overhead) - overhead);
}

/* What the user has set in a --vdev stands. */
void rp_device_size(struct rp_device *device, unsigned int queues, uint32_t rx_depth)
{
	device->queues = queues;
	device->rx_depth = rx_depth;
	if (device->profile == &rp_profile_af_packet) {
		uint32_t slot = default_argument(device, "framesz", rp_af_packet_slot(device->mtu));

		default_argument(device, "blocksz", (uint32_t)rp_max(slot, (size_t)getpagesize()));
		device->slot_bytes = slot;
		device->slots = default_argument(device, "framecnt",
						 rp_af_packet_slots(slot, queues, rx_depth));
		default_argument(device, "qpairs", queues);
		limit_frames(device, rp_af_packet_slot_payload(slot));
	} else if (device->profile == &rp_profile_af_xdp) {
		default_argument(device, "queue_count", queues);
	} else if (device->profile == &rp_profile_memif) {
		limit_frames(device, default_argument(device, "bsize", MEMIF_BUFFER_BYTES));
	}
}

static int numa_node_of(const char *bus, const char *name, const char *below)
{
	char text[16];

	if (!rp_sysfs_read(text, sizeof(text), "%s/%s%s/numa_node", bus, name, below))
		return -1;
	return (int)strtol(text, NULL, 10);
}

static int attach_netdev(struct rp_device *device, const char *name, struct rp_error *err)
{
	char names[160];

	if (rp_netdev_get(if_nametoindex(name), &device->netdev) || !device->netdev.ethernet) {
		rp_netdev_names(names, sizeof(names));
		return rp_fail(err, ENODEV,
			       "'%s' is not an Ethernet interface, RDMA device or PCI address of "
			       "this host; its Ethernet interfaces are: %s",
			       name, names);
	}
	if (device->profile == &rp_profile_af_xdp && device->netdev.mtu > device->mtu)
		return rp_fail(
			err, EMSGSIZE,
			"%s has MTU %u, and af_xdp carries at most %u; use --driver af_packet",
			name, device->netdev.mtu, device->mtu);
	strlcpy(device->name, device->netdev.name, sizeof(device->name));
	device->mtu = (uint32_t)rp_min(device->mtu, device->netdev.mtu);
	device->numa_node = numa_node_of("/sys/class/net", name, "/device");
	if (!device->rdma.device[0])
		rp_rdma_port_of(name, &device->rdma);
	return 0;
}

static int read_vdev(const char *spec, struct rp_device *device, struct rp_error *err)
{
	size_t name_bytes = strcspn(spec, ",");
	char iface[64];

	if (!name_bytes || name_bytes >= sizeof(device->eal_name) ||
	    strlen(spec) > sizeof(device->eal_args) - 96)
		return rp_fail(err, EINVAL, "'%.60s' is not a vdev; write it like net_null0", spec);
	strlcpy(device->eal_name, spec, name_bytes + 1);
	strlcpy(device->name, device->eal_name, sizeof(device->name));
	strlcpy(device->eal_args, spec + name_bytes, sizeof(device->eal_args));
	device->profile = rp_profile_of_vdev(spec);
	device->mtu = device->profile->mtu;
	if (device->profile->sharing != RP_SHARE_NOTHING &&
	    (argument(device, "iface", iface, sizeof(iface)) ||
	     argument(device, "tx_iface", iface, sizeof(iface))) &&
	    attach_netdev(device, iface, err))
		return -ENODEV;
	return 0;
}

int rp_device_from_vdev(const char *spec, struct rp_device *device, struct rp_error *err)
{
	*device = (struct rp_device){ .numa_node = -1 };
	return read_vdev(spec, device, err);
}

static int use_netdev(const char *name, enum rp_driver driver, struct rp_device *device,
		      struct rp_error *err)
{
	char spec[128];

	if (driver == RP_DRIVER_NATIVE)
		return rp_fail(
			err, EBUSY,
			"--driver native needs a PCI function that is bound to vfio-pci, and "
			"%s belongs to the kernel; leave --driver out",
			name);
	if (strchr(name, ','))
		return rp_fail(err, EINVAL, "-d takes one device, not '%s'", name);
	snprintf(spec, sizeof(spec), "net_%s0,iface=%.63s",
		 driver == RP_DRIVER_AF_XDP ? "af_xdp" : "af_packet", name);
	return read_vdev(spec, device, err);
}

static int use_pci(const struct rte_pci_addr *address, enum rp_driver driver,
		   struct rp_device *device, struct rp_error *err)
{
	char name[PCI_PRI_STR_SIZE], bound[64], netdev[IF_NAMESIZE];

	rte_pci_device_name(address, name, sizeof(name));
	if (!rp_sysfs_exists(PCI "/%s", name))
		return rp_fail(err, ENODEV, "there is no PCI function %s; lspci -D lists them",
			       name);
	if (rp_sysfs_entry(netdev, sizeof(netdev), 0, PCI "/%s/net", name))
		return use_netdev(netdev, driver, device, err);

	rp_sysfs_link_name(bound, sizeof(bound), PCI "/%s/driver", name);
	if (strcmp(bound, "vfio-pci") != 0 && !strstr(bound, "uio"))
		return rp_fail(
			err, ENODEV,
			"%s has no netdev and is not bound to vfio-pci; if it is a NIC, bind "
			"it with: dpdk-devbind.py -b vfio-pci %s",
			name, name);
	if (driver != RP_DRIVER_AUTO && driver != RP_DRIVER_NATIVE)
		return rp_fail(err, EINVAL,
			       "%s is bound to %s and has no netdev; leave --driver out", name,
			       bound);
	strlcpy(device->name, name, sizeof(device->name));
	strlcpy(device->eal_name, name, sizeof(device->eal_name));
	device->profile = &rp_profile_native;
	device->mtu = device->profile->mtu;
	device->numa_node = numa_node_of(PCI, name, "");
	return 0;
}

int rp_device_find(const char *name, unsigned int ib_port, enum rp_driver driver,
		   struct rp_device *device, struct rp_error *err)
{
	struct rte_pci_addr address;
	char netdev[IF_NAMESIZE];

	*device = (struct rp_device){ .numa_node = -1 };
	if (rp_rdma_device_exists(name)) {
		strlcpy(device->rdma.device, name, sizeof(device->rdma.device));
		device->rdma.number = ib_port;
		if (!rp_rdma_netdev(&device->rdma, netdev))
			return rp_fail(err, ENODEV,
				       "%s has no Ethernet port %u; choose the port with -i, or "
				       "give -d the netdev that 'rdma link' shows",
				       name, ib_port);
		return use_netdev(netdev, driver, device, err);
	}
	if (strchr(name, ':') && !rte_pci_addr_parse(name, &address))
		return use_pci(&address, driver, device, err);
	return use_netdev(name, driver, device, err);
}

void rp_device_loopback(struct rp_device *near, struct rp_device *far)
{
	uint64_t unique = rp_process_entropy();
	struct rp_device *ends[] = { near, far };
	struct rp_error unused;
	char spec[96];

	for (size_t i = 0; i < RP_COUNT(ends); i++) {
		snprintf(spec, sizeof(spec), "net_memif%zu,role=%s,socket=/rdmapkt-%" PRIx64, i,
			 ends[i] == far ? "server" : "client", unique);
		rp_device_from_vdev(spec, ends[i], &unused);
		strlcpy(ends[i]->name, "loopback", sizeof(ends[i]->name));
	}
}

bool rp_device_is_physical(const struct rp_device *device)
{
	return !device->profile->closed && !device->netdev.software;
}

bool rp_device_is_deaf_to_roce(const struct rp_device *device)
{
	struct rp_gid_entry first;

	/* With RoCE switched off a function has no GIDs, and passes the frames on. */
	return rp_rdma_is_hardware(&device->rdma) && rp_rdma_gid(&device->rdma, 0, &first);
}
