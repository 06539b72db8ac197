/* A device that DPDK can open, and what the kernel has on it. Nothing here starts DPDK. */
#pragma once

#include "base/error.h"
#include "evidence/evidence.h"
#include "host/function.h"
#include "host/netdev.h"
#include "host/rdma.h"
#include "port/profile.h"

struct rp_device {
	char name[64];	    /* for people */
	char eal_name[64];  /* of the vdev, the PCI function or the subfunction */
	char eal_args[448]; /* its device arguments, each with a comma in front */
	const struct rp_profile *profile;
	uint32_t mtu; /* the most that it can carry; the open port may know better */
	unsigned int queues;
	uint32_t rx_depth;	    /* frames that a receive ring holds; 0: the default */
	uint32_t slot_bytes, slots; /* of af_packet's rings */
	bool is_loopback;
	bool has_few_frames; /* no more than one burst is ever on its way, so small rings do */

	struct rp_netdev netdev; /* with the addresses and routes; index 0: the kernel has none */
	struct rp_netdev link;	 /* the same, or the one below it if that is a VLAN */
	struct rp_maybe tag;	 /* of that VLAN, if adding it falls to us */
	struct rp_rdma_port rdma;
	struct rp_function function;
	bool has_sniffer; /* its RDMA device can copy the RoCE frames that it keeps from software */
};

/* The netdev that packet sockets are bound to. It is the one below a VLAN whose tag we add. */
static inline const struct rp_netdev *rp_device_socket_netdev(const struct rp_device *device)
{
	return device->tag.set ? &device->link : &device->netdev;
}

/* @spec is what EAL's --vdev takes. */
int rp_device_from_vdev(const char *spec, struct rp_device *device, struct rp_error *err);

/* The same, keeping an RDMA port that @device names already. */
int rp_device_read_vdev(const char *spec, struct rp_device *device, struct rp_error *err);

/* The two ends of a link within this process. Open the far one first. */
void rp_device_loopback(struct rp_device *near, struct rp_device *far);

/* Sets the number of queues and sizes the driver's buffers. @rx_depth may be 0 for the default. */
void rp_device_size(struct rp_device *device, unsigned int queues, uint32_t rx_depth);

/* True unless we know that no wire is behind it. */
bool rp_device_is_physical(const struct rp_device *device);

struct rp_nic_names rp_device_nic(const struct rp_device *device);

/* Looks for what would make a driver fail with only EPERM as its reason. False if there is any. */
bool rp_device_check(const struct rp_device *device, struct rp_port_evidence *evidence);
