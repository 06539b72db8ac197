/*
 * RoCE answers that reach a port through a sniffer, beside the frames that its driver delivers.
 * Private to port/.
 */
#pragma once

#include "port/reservation.h"
#include "port/sniffer.h"

struct rp_burst;

struct rp_sniffed {
	struct rp_sniffer *sniffer;
	struct rp_reservation reservation;
	uint64_t no_buffer;   /* sniffed frames for which the pool had no buffer */
	uint64_t from_kernel; /* frames that the kernel received meanwhile */
};

/* NULL if the sniffer is refused, or the port is too busy. @roce_rx tells the outcome. */
struct rp_sniffed *rp_sniffed_open(const struct rp_device *device, struct rp_sniffer_config config,
				   struct rp_roce_rx_evidence *roce_rx);
void rp_sniffed_close(struct rp_sniffed *sniffed);

/* Fills @burst with the sniffed frames for our QPs, and returns how many there are. */
unsigned int rp_sniffed_receive(struct rp_sniffed *sniffed, struct rte_mempool *pool,
				struct rp_burst *burst);

/*
 * Takes a burst that came through the kernel, and removes the RoCE frames. Should the NIC pass
 * those on after all, the sniffer has them too. Returns how many frames are left.
 */
unsigned int rp_sniffed_remove_roce(struct rp_sniffed *sniffed, struct rp_burst *burst);

uint64_t rp_sniffed_dropped(const struct rp_sniffed *sniffed);
