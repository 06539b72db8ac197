/* The kernel's RDMA devices, from sysfs. */
#pragma once

#include <net/if.h>

#include "base/error.h"
#include "wire/addr.h"

#define RP_RDMA_NAME_BYTES 64

struct rp_rdma_port {
	char device[RP_RDMA_NAME_BYTES]; /* empty: none */
	unsigned int number;		 /* from 1 */
};

struct rp_gid_entry {
	struct rp_gid gid;
	bool rocev1;
	char netdev[IF_NAMESIZE];
};

/* The name of the host's first RDMA device, if it has any. */
bool rp_rdma_first_device(char name[RP_RDMA_NAME_BYTES]);

bool rp_rdma_device_exists(const char *name);

/* The netdev that carries @port. */
bool rp_rdma_netdev(const struct rp_rdma_port *port, char netdev[IF_NAMESIZE]);

/* The RDMA port that @netdev carries. */
bool rp_rdma_port_of(const char *netdev, struct rp_rdma_port *port);

/* True for a NIC, which takes RoCE frames before software sees them; false for Soft-RoCE. */
bool rp_rdma_is_hardware(const struct rp_rdma_port *port);

/* False for a slot of the GID table that is empty or does not exist. */
bool rp_rdma_gid(const struct rp_rdma_port *port, unsigned int index, struct rp_gid_entry *entry);
