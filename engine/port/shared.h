/*
 * A port that DPDK drives while the kernel goes on using it: a ConnectX. Frames reach us in three
 * ways. Rules steer ours to DPDK, a socket copies what the kernel must keep, and a sniffer copies
 * what the RDMA engine takes. Private to port/.
 */
#pragma once

#include "port/copies.h"
#include "port/reservation.h"
#include "port/sniffer.h"

struct rp_burst;

struct rp_shared {
	struct rp_steering steering;
	struct rp_copies copies;
	struct rp_sniffer *sniffer; /* NULL while there is none */
	struct rp_reservation reservation;
	uint64_t no_buffer; /* sniffed frames for which the pool had none */
};

/* Between probing the device and configuring it. Returns 0 or a negative errno. */
int rp_shared_open(struct rp_port *port);
void rp_shared_close(struct rp_shared *shared);

/* Fills @burst with what has come by the socket and the sniffer, and returns how much. */
unsigned int rp_shared_receive(struct rp_shared *shared, struct rte_mempool *pool,
			       struct rp_burst *burst);

uint64_t rp_shared_rx_dropped(struct rp_shared *shared);
