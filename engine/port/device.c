#include "port/device.h"

#include <bsd/string.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/process.h"
#include "port/af_packet.h"
#include "port/devargs.h"
#include "wire/packet.h"

/*
 * One memif buffer must hold any frame: DPDK 22.11 leaves a stale "more follows" flag in a slot
 * that once began a chain. An odd number of cache lines spreads the slots over the cache.
 */
#define MEMIF_BUFFER_BYTES (151 * 64)

/* For a port with few frames. The ring of af_packet also gets the host's own traffic. */
#define FEW_MEMIF_SLOTS_LOG2 7
#define FEW_AF_PACKET_BYTES  (8u << 20)

/* Adds "key=@fallback" unless the user has set that key. Returns the value in force. */
static uint32_t default_argument(struct rp_device *device, const char *key, uint32_t fallback)
{
	char text[48];

	if (rp_devargs_get(device->eal_args, key, text, sizeof(text)))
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

static uint32_t af_packet_slots(const struct rp_device *device)
{
	uint32_t slots = rp_af_packet_slots(device->slot_bytes, device->queues, device->rx_depth);

	if (!device->has_few_frames || !device->slot_bytes)
		return slots;
	return (uint32_t)rp_min(slots, FEW_AF_PACKET_BYTES / device->slot_bytes);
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
		device->slots = default_argument(device, "framecnt", af_packet_slots(device));
		default_argument(device, "qpairs", queues);
		limit_frames(device, rp_af_packet_slot_payload(slot));
	} else if (device->profile == &rp_profile_af_xdp) {
		default_argument(device, "queue_count", queues);
	} else if (device->profile == &rp_profile_memif) {
		limit_frames(device, default_argument(device, "bsize", MEMIF_BUFFER_BYTES));
		if (device->is_loopback && device->has_few_frames)
			default_argument(device, "rsize", FEW_MEMIF_SLOTS_LOG2);
	}
}

static void find_rdma_port(struct rp_device *device)
{
	char master[IF_NAMESIZE];

	if (rp_rdma_port_of(device->link.name, &device->rdma))
		return;
	if (if_indextoname(device->link.master, master))
		rp_rdma_port_of(master, &device->rdma);
}

/* A VLAN's hardware is that of the netdev below it, and a bond's that of its RDMA device. */
static void find_hardware(struct rp_device *device)
{
	if (rp_netdev_get(device->netdev.parent, &device->link))
		device->link = device->netdev;
	if (!device->rdma.device[0])
		find_rdma_port(device);
	device->function = rp_function_of_rdma(device->rdma.device);
	if (!device->function.pci[0])
		device->function = rp_function_of_netdev(device->link.name);
}

static int attach_netdev(struct rp_device *device, const char *name, struct rp_error *err)
{
	char names[160];

	if (rp_netdev_get(if_nametoindex(name), &device->netdev) || !device->netdev.ethernet) {
		rp_netdev_names(names, sizeof(names));
		return rp_fail(err, ENODEV,
			       "'%s' is not an Ethernet interface, RDMA device or PCI address of "
			       "this host. Its Ethernet interfaces are: %s.",
			       name, names);
	}
	if (device->profile == &rp_profile_af_xdp && device->netdev.mtu > device->mtu)
		return rp_fail(err, EMSGSIZE,
			       "%s has MTU %u, but af_xdp carries at most %u bytes. Use --driver "
			       "af_packet instead.",
			       name, device->netdev.mtu, device->mtu);
	strlcpy(device->name, device->netdev.name, sizeof(device->name));
	device->mtu = (uint32_t)rp_min(device->mtu, device->netdev.mtu);
	find_hardware(device);
	return 0;
}

/* Finds the kernel interface that a vdev sends on, if it has one. */
static bool find_iface_argument(const struct rp_device *device, char *iface, size_t size)
{
	if (device->profile->sharing == RP_SHARE_NOTHING)
		return false;
	if (rp_devargs_get(device->eal_args, "iface", iface, size))
		return true;
	return rp_devargs_get(device->eal_args, "tx_iface", iface, size);
}

int rp_device_read_vdev(const char *spec, struct rp_device *device, struct rp_error *err)
{
	size_t name_bytes = strcspn(spec, ",");
	char iface[64];

	if (!name_bytes || name_bytes >= sizeof(device->eal_name) ||
	    strlen(spec) > sizeof(device->eal_args) - 96)
		return rp_fail(err, EINVAL, "'%.60s' is not a vdev. Write it like net_null0.",
			       spec);
	if (!rp_devargs_are_valid(spec + name_bytes))
		return rp_fail(err, EINVAL,
			       "DPDK cannot parse the device arguments '%.200s'. Give at most 32, "
			       "as KEY=VALUE with commas between them.",
			       spec + name_bytes + 1);
	strlcpy(device->eal_name, spec, name_bytes + 1);
	strlcpy(device->name, device->eal_name, sizeof(device->name));
	strlcpy(device->eal_args, spec + name_bytes, sizeof(device->eal_args));
	device->profile = rp_profile_of_vdev(spec);
	device->mtu = device->profile->mtu;
	if (!find_iface_argument(device, iface, sizeof(iface)))
		return 0;
	if (attach_netdev(device, iface, err))
		return -ENODEV;
	return 0;
}

int rp_device_from_vdev(const char *spec, struct rp_device *device, struct rp_error *err)
{
	*device = (struct rp_device){ .function.numa_node = -1 };
	return rp_device_read_vdev(spec, device, err);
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
		ends[i]->is_loopback = true;
	}
}

bool rp_device_is_physical(const struct rp_device *device)
{
	return device->profile->on_a_bus || (!device->profile->closed && !device->link.software);
}

struct rp_nic_names rp_device_nic(const struct rp_device *device)
{
	struct rp_nic_names nic;

	strlcpy(nic.netdev, device->link.name, sizeof(nic.netdev));
	strlcpy(nic.rdma_device, device->rdma.device, sizeof(nic.rdma_device));
	strlcpy(nic.pci, device->function.pci, sizeof(nic.pci));
	strlcpy(nic.auxiliary, device->function.auxiliary, sizeof(nic.auxiliary));
	strlcpy(nic.driver, device->function.driver, sizeof(nic.driver));
	return nic;
}

static bool needs_rdma_device(const struct rp_device *device)
{
	if (device->profile == &rp_profile_mlx5)
		return true;
	return device->has_sniffer && rp_rdma_takes_roce(&device->rdma);
}

bool rp_device_check(const struct rp_device *device, struct rp_port_evidence *evidence)
{
	char *file = evidence->device_file;

	if (device->netdev.index) {
		evidence->lacks_net_raw = !rp_process_has_capability(CAP_NET_RAW);
		/* Probing an mlx5 would bring it up, which is not ours to do. */
		evidence->link_down = !device->netdev.up || !device->link.up;
	}
	if (needs_rdma_device(device))
		evidence->access =
			rp_rdma_access(device->rdma.device, file, sizeof(evidence->device_file));
	else if (!strcmp(device->function.driver, "vfio-pci"))
		evidence->access = rp_function_vfio_access(&device->function, file,
							   sizeof(evidence->device_file));
	return !evidence->lacks_net_raw && !evidence->link_down && !evidence->access;
}
