/* Reading the kernel's counters of a NIC. Neither needs root. */
#pragma once

#include "host/rdma.h"

/* Adds the error counters of 'ethtool -S'; for a bond, those of its members. */
void rp_counters_read_netdev(struct rp_counters *counters, const char *netdev);

/* Adds those of the port's hw_counters. */
void rp_counters_read_rdma(struct rp_counters *counters, const struct rp_rdma_port *port);

/* All frames so far, in both directions: the kernel's on @netdev, and the RDMA engine's. */
uint64_t rp_counters_traffic(const char *netdev, const struct rp_rdma_port *port);

/* All frames so far for which @netdev had no room in its ring, or the kernel in its backlog. */
uint64_t rp_counters_receive_overruns(const char *netdev);

/* Reads both kinds, once the driver's cache of them has expired. The caller frees the list. */
struct rp_counters rp_counters_read_fresh(const char *netdev, const struct rp_rdma_port *port);
