/* From the name that a user gives to the device that DPDK opens. Nothing here starts DPDK. */
#pragma once

#include "base/error.h"
#include "host/netdev.h"
#include "host/rdma.h"
#include "port/profile.h"

enum rp_driver {
	RP_DRIVER_AUTO,
	RP_DRIVER_NATIVE,
	RP_DRIVER_AF_PACKET,
	RP_DRIVER_AF_XDP,
};

struct rp_device {
	char name[64];	    /* for people */
	char eal_name[64];  /* of the vdev, or a PCI address */
	char eal_args[448]; /* its device arguments, each with a comma in front */
	const struct rp_profile *profile;
	uint32_t mtu; /* the most that it can carry; the open port may know better */
	int numa_node;
	unsigned int queues;
	uint32_t rx_depth;	    /* frames that a receive ring holds; 0: the default */
	uint32_t slot_bytes, slots; /* of af_packet's rings */
	struct rp_netdev netdev;    /* index 0: the kernel has none for it */
	struct rp_rdma_port rdma;
};

/* @name is an RDMA device (of which @ib_port counts from 1), a netdev or a PCI address. */
int rp_device_find(const char *name, unsigned int ib_port, enum rp_driver driver,
		   struct rp_device *device, struct rp_error *err);

/* @spec is what EAL's --vdev takes. */
int rp_device_from_vdev(const char *spec, struct rp_device *device, struct rp_error *err);

/* The two ends of a link within this process. Open the far one first. */
void rp_device_loopback(struct rp_device *near, struct rp_device *far);

/* Sets the number of queues and sizes the driver's buffers. @rx_depth may be 0 for the default. */
void rp_device_size(struct rp_device *device, unsigned int queues, uint32_t rx_depth);

/* True unless we know that no wire is behind it. */
bool rp_device_is_physical(const struct rp_device *device);

/* True if an RDMA NIC sits between us and the wire and keeps the RoCE frames for itself. */
bool rp_device_is_deaf_to_roce(const struct rp_device *device);
